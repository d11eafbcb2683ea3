use skidway_cluster::{ClusterId, Endpoint, FormCluster, NodeId, RegisterBroker};
use uuid::Uuid;

use crate::controller::*;

/// The leader epoch and the partition epoch of every partition, topic by topic.
fn epochs(controller: &Controller) -> Vec<(i32, i32)> {
    let partitions = controller.image.topics().flat_map(|topic| &topic.partitions);
    partitions.map(|partition| (partition.leader_epoch, partition.partition_epoch)).collect()
}

#[test]
fn a_cluster_keeps_its_first_id() {
    let mut controller = Controller::default();
    let [first, second] = [1, 2].map(|n| ClusterId(Uuid::from_u128(n)));

    assert_eq!(controller.run(FormCluster(first)), first);
    assert_eq!(controller.run(FormCluster(second)), first);
    assert_eq!(controller.image.cluster_id(), Some(first));
}

#[test]
fn a_registration_replaces_the_last_under_a_higher_epoch() {
    let mut controller = Controller::default();
    let at = |listener: &str, port| RegisterBroker {
        endpoints: [(listener.into(), Endpoint { host: "localhost".into(), port })].into(),
        ..register(1)
    };
    let first = controller.run(RegisterBroker { rack: Some("east".into()), ..at("OLD", 9092) });
    let second = controller.run(at("NEW", 9093));

    assert!(second > first);
    let broker = controller.image.broker(NodeId(1)).unwrap();
    assert_eq!((broker.epoch, &broker.rack), (second, &None));
    assert_eq!(broker.endpoints, at("NEW", 9093).endpoints);
    assert_eq!(controller.image.brokers().len(), 1);
}

#[test]
fn every_unclean_restart_raises_the_leader_epoch_even_with_one_replica() {
    let mut controller = Controller::with_brokers(1);
    controller.create([topic("a"), topic_with("b", counts(2, 1))]);

    for restarts in 1..=3 {
        controller.run(RegisterBroker { clean: false, ..register(1) });
        assert_eq!(epochs(&controller), [(restarts, restarts); 3]);
    }
    let partition = &controller.image.topic("a").unwrap().partitions[0];
    assert_eq!((partition.leader, &partition.isr), (Some(NodeId(1)), &nodes(&[1])));
}

#[test]
fn an_unclean_restart_leaves_the_epochs_of_other_leaders_alone() {
    let mut controller = Controller::with_brokers(2);
    controller.add(topic_with("a", assigned(&[(0, &[1, 2]), (1, &[2, 1])])));
    controller.add(topic_with("b", assigned(&[(0, &[1])])));

    controller.run(RegisterBroker { clean: false, ..register(2) });
    assert_eq!(epochs(&controller), [(0, 1), (1, 1), (0, 0)]);
}

#[test]
fn a_clean_restart_keeps_the_leader_epoch() {
    let mut controller = Controller::with_brokers(1);
    controller.add(topic("a"));

    controller
        .run(RegisterBroker { whole: controller.image.replicas_on(NodeId(1)), ..register(1) });
    assert_eq!(epochs(&controller), [(0, 0)]);
}
