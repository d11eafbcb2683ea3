use skidway_cluster::{CreatePartitions, Growth, MAX_CLUSTER_PARTITIONS, MAX_REQUEST_PARTITIONS};

use crate::controller::*;

fn to(name: &str, count: usize) -> Growth {
    Growth { name: name.into(), count: count as i32, assignments: None }
}

fn on(count: usize, partitions: &[&[i32]]) -> Growth {
    Growth {
        assignments: Some(partitions.iter().map(|ids| nodes(ids)).collect()),
        ..to("t", count)
    }
}

fn grow(controller: &mut Controller, topics: impl Into<Vec<Growth>>) -> Vec<i16> {
    codes(&controller.run(CreatePartitions { topics: topics.into(), validate_only: false }))
}

#[test]
fn new_partitions_follow_the_old_ones_with_as_many_replicas() {
    let mut controller = Controller::with_brokers(3);
    controller.add(topic_with("t", counts(1, 2)));
    assert_eq!(grow(&mut controller, [to("t", 3)]), [OK]);
    assert_eq!(grow(&mut controller, [on(4, &[&[3, 2]])]), [OK]);

    let partitions = &controller.image.topic("t").unwrap().partitions;
    let replicas: Vec<_> = partitions.iter().map(|partition| partition.replicas.clone()).collect();
    assert_eq!(replicas, [[1, 2], [2, 3], [3, 1], [3, 2]].map(|ids| nodes(&ids)));
    assert!(partitions.iter().all(|p| p.isr == p.replicas && p.leader == Some(p.replicas[0])));
    assert_eq!(controller.image.partition_count(), 4);
}

#[test]
fn a_request_that_is_refused_or_only_validated_changes_nothing() {
    let mut controller = Controller::with_brokers(2);
    controller.add(topic_with("t", counts(2, 1)));
    let before = controller.image.clone();
    for (growth, code) in [
        (to("missing", 3), UNKNOWN_TOPIC_OR_PARTITION),
        (to("t", 2), INVALID_PARTITIONS),
        (Growth { count: i32::MIN, ..to("t", 0) }, INVALID_PARTITIONS),
        (Growth { count: i32::MAX, ..to("t", 0) }, POLICY_VIOLATION),
        (on(4, &[&[1]]), INVALID_REPLICA_ASSIGNMENT),
        (on(3, &[&[]]), INVALID_REPLICA_ASSIGNMENT),
        (on(3, &[&[9]]), INVALID_REPLICA_ASSIGNMENT),
        (on(3, &[&[1, 2]]), INVALID_REPLICA_ASSIGNMENT),
    ] {
        assert_eq!(grow(&mut controller, [growth.clone()]), [code], "{growth:?}");
    }
    assert_eq!(grow(&mut controller, [to("t", 3), to("t", 4)]), [INVALID_REQUEST; 2]);
    let validated =
        controller.run(CreatePartitions { topics: vec![to("t", 3)], validate_only: true });
    assert_eq!(codes(&validated), [OK]);
    assert_eq!(controller.image, before);
}

#[test]
fn growth_stops_at_the_limits_of_a_request_and_of_the_cluster() {
    let mut controller = Controller::with_brokers(1);
    controller.create([topic("a"), topic("b")]);
    let both = [to("a", MAX_REQUEST_PARTITIONS + 1), to("b", 2)];
    assert_eq!(grow(&mut controller, both), [OK, POLICY_VIOLATION]);

    for steps in 2..=MAX_CLUSTER_PARTITIONS / MAX_REQUEST_PARTITIONS {
        assert_eq!(grow(&mut controller, [to("a", steps * MAX_REQUEST_PARTITIONS - 1)]), [OK]);
    }
    assert_eq!(controller.image.partition_count(), MAX_CLUSTER_PARTITIONS);
    assert_eq!(grow(&mut controller, [to("b", 2)]), [POLICY_VIOLATION]);
}
