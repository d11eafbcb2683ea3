//! Placement among racks, and around brokers that are away or leaving.

use std::collections::{BTreeMap, BTreeSet};

use skidway_cluster::{
    CreatePartitions, Growth, NodeId, Owner, Partition, RegisterBroker, Standing,
};

use crate::controller::*;

/// A letter for each broker's rack, from broker 0.
fn in_racks(racks: &str) -> Controller {
    let mut controller = Controller::default();
    for (id, rack) in (0..).zip(racks.chars()) {
        controller.run(RegisterBroker { rack: Some(rack.into()), ..register(id) });
    }
    controller
}

fn place(controller: &mut Controller, partitions: usize, factor: usize) -> Vec<Partition> {
    let name = format!("t{}", controller.image.topics().len());
    let id = controller.add(topic_with(&name, counts(partitions as i32, factor as i16)));
    controller.image.topic_by_id(id).unwrap().partitions.clone()
}

fn tally(brokers: impl IntoIterator<Item = NodeId>) -> Vec<usize> {
    let mut counts = BTreeMap::new();
    brokers.into_iter().for_each(|id| *counts.entry(id).or_default() += 1);
    counts.into_values().collect()
}

#[test]
fn every_partition_spans_as_many_racks_as_it_can_and_leaders_are_even() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let racks = Vec::from_iter((0..rng.usize(1..10)).map(|_| rng.char('a'..='d')));
        let factor = rng.usize(1..=racks.len());
        let partitions = place(&mut in_racks(&String::from_iter(&racks)), 3 * racks.len(), factor);

        for Partition { replicas, .. } in &partitions {
            let spanned = BTreeSet::from_iter(replicas.iter().map(|id| racks[id.0 as usize]));
            assert_eq!(spanned.len(), factor.min(BTreeSet::from_iter(&racks).len()), "seed {seed}");
            assert_eq!(BTreeSet::from_iter(replicas).len(), factor, "seed {seed}");
        }
        let leaders = partitions.iter().filter_map(|partition| partition.leader);
        assert_eq!(tally(leaders), vec![3; racks.len()], "seed {seed}");
    }
}

#[test]
fn in_racks_of_one_size_every_broker_gets_as_many_replicas() {
    for racks in ["aaaaa", "abc", "aabb", "aabbcc", "abcabcabc", "aabbccdd"] {
        for (factor, rounds) in [(2, 1), (2, 5), (3, 1), (3, 2), (3, 7)] {
            let partitions = place(&mut in_racks(racks), rounds * racks.len(), factor);
            let replicas = partitions.into_iter().flat_map(|partition| partition.replicas);
            assert_eq!(tally(replicas), vec![rounds * factor; racks.len()], "{racks} x{factor}");
        }
    }
}

#[test]
fn a_failed_brokers_partitions_go_to_all_the_others() {
    let mut controller = Controller::with_brokers(4);
    place(&mut controller, 36, 3);
    controller.stand(1, Standing::Fenced);
    let partitions = &controller.image.topic("t0").unwrap().partitions;
    assert_eq!(tally(partitions.iter().filter_map(|partition| partition.leader)), [12; 3]);
}

#[test]
fn a_fenced_broker_gets_replicas_only_when_the_others_are_too_few() {
    let mut controller = Controller::with_brokers(3);
    controller.stand(1, Standing::Fenced);
    assert!(place(&mut controller, 4, 2).iter().all(|it| !it.replicas.contains(&NodeId(1))));
    for Partition { replicas, isr, .. } in place(&mut controller, 4, 3) {
        assert_eq!((replicas[2], &replicas[..2]), (NodeId(1), &*isr));
    }
    let only_fenced = topic_with("t", assigned(&[(0, &[1])]));
    assert_eq!(controller.create([only_fenced]), [INVALID_REPLICA_ASSIGNMENT]);
}

#[test]
fn a_draining_broker_gets_no_replicas() {
    let mut controller = Controller::with_brokers(3);
    controller.set(Owner::Broker(Some(NodeId(2))), "cordoned.log.dirs", "*");
    place(&mut controller, 4, 2);
    let topics = vec![Growth { name: "t0".into(), count: 8, assignments: None }];
    assert_eq!(controller.run(CreatePartitions { topics, validate_only: false }), [Ok(())]);
    assert_eq!(controller.image.replicas_on(NodeId(2)), []);

    let refused = [topic_with("a", counts(1, 3)), topic_with("b", assigned(&[(0, &[1, 2])]))];
    assert_eq!(
        controller.create(refused),
        [INVALID_REPLICATION_FACTOR, INVALID_REPLICA_ASSIGNMENT]
    );
}
