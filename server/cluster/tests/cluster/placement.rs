use skidway_cluster::{Layout, LayoutDefaults, NodeId, Partition};

use crate::controller::*;

const DEFAULTS: LayoutDefaults = LayoutDefaults { partitions: 6, replication_factor: 2 };

/// Each partition's replicas, or the error code, on brokers 1 to 3.
fn place(layout: Layout) -> Result<Vec<Vec<i32>>, i16> {
    let mut controller = Controller::with_brokers(3);
    let code = controller.create([topic_with("t", layout)])[0];
    let partitions = &controller.image.topic("t").ok_or(code)?.partitions;
    Ok(partitions.iter().map(|it| it.replicas.iter().map(|id| id.0).collect()).collect())
}

#[test]
fn minus_one_stands_for_the_default() {
    let read = |partitions, factor| Layout::from_request(partitions, factor, Vec::new(), DEFAULTS);
    assert_eq!(read(-1, -1), counts(6, 2));
    assert_eq!(read(4, -1), counts(4, 2));
    assert_eq!(read(-1, 3), counts(6, 3));
    assert_eq!(read(0, -2), counts(0, -2));
}

#[test]
fn an_assignment_needs_both_counts_to_be_minus_one() {
    let read = |partitions, factor| {
        place(Layout::from_request(partitions, factor, vec![(0, nodes(&[3]))], DEFAULTS))
    };
    assert_eq!(read(-1, -1), Ok(vec![vec![3]]));
    for (partitions, factor) in [(1, -1), (-1, 1), (1, 1), (0, 0)] {
        assert_eq!(read(partitions, factor), Err(INVALID_REQUEST), "{partitions}, {factor}");
    }
}

#[test]
fn impossible_counts_are_refused() {
    for (partitions, factor, code) in [
        (0, 1, INVALID_PARTITIONS),
        (-2, 1, INVALID_PARTITIONS),
        (i32::MIN, 1, INVALID_PARTITIONS),
        (1, 0, INVALID_REPLICATION_FACTOR),
        (1, -2, INVALID_REPLICATION_FACTOR),
        (1, 4, INVALID_REPLICATION_FACTOR),
        (1, i16::MAX, INVALID_REPLICATION_FACTOR),
        (0, 0, INVALID_REPLICATION_FACTOR),
        (0, 4, INVALID_PARTITIONS),
    ] {
        assert_eq!(place(counts(partitions, factor)), Err(code), "{partitions}, {factor}");
    }
}

#[test]
fn nothing_is_placed_before_a_broker_registers() {
    assert_eq!(Controller::default().create([topic("t")]), [INVALID_REPLICATION_FACTOR]);
}

#[test]
fn replicas_go_round_the_brokers() {
    assert_eq!(place(counts(4, 2)).unwrap(), [[1, 2], [2, 3], [3, 1], [1, 3]]);
    assert_eq!(place(counts(2, 3)).unwrap(), [[1, 2, 3], [2, 3, 1]]);
}

#[test]
fn the_leaders_of_one_partition_topics_are_spread() {
    let mut controller = Controller::with_brokers(3);
    controller.add(topic("a"));
    controller.create(["b", "c", "d"].map(topic));

    let leaders = controller.image.topics().filter_map(|topic| topic.partitions[0].leader);
    assert_eq!(Vec::from_iter(leaders), nodes(&[1, 2, 3, 1]));
}

#[test]
fn an_assignment_is_kept_as_given_in_whatever_order_its_partitions_come() {
    assert_eq!(place(assigned(&[(1, &[3, 1]), (0, &[2, 3])])).unwrap(), [[2, 3], [3, 1]]);
}

#[test]
fn faulty_assignments_are_refused() {
    for (fault, layout) in [
        ("no partitions", assigned(&[])),
        ("not from 0", assigned(&[(1, &[1])])),
        ("a negative index", assigned(&[(-1, &[1]), (0, &[1])])),
        ("a gap", assigned(&[(0, &[1]), (2, &[1])])),
        ("a partition twice", assigned(&[(0, &[1]), (0, &[2])])),
        ("no replicas", assigned(&[(0, &[])])),
        ("an unknown broker", assigned(&[(0, &[1, 9])])),
        ("a negative broker", assigned(&[(0, &[-1])])),
        ("a broker twice", assigned(&[(0, &[1, 2, 1])])),
        ("unequal replica counts", assigned(&[(0, &[1, 2]), (1, &[3])])),
    ] {
        assert_eq!(place(layout), Err(INVALID_REPLICA_ASSIGNMENT), "{fault}");
    }
}

#[test]
fn a_new_partition_is_led_by_its_first_replica_with_all_in_sync() {
    let mut controller = Controller::with_brokers(3);
    controller.add(topic_with("t", assigned(&[(0, &[3, 1])])));

    let expected = Partition {
        replicas: nodes(&[3, 1]),
        isr: nodes(&[3, 1]),
        leader: Some(NodeId(3)),
        ..Partition::default()
    };
    assert_eq!(controller.image.topic("t").unwrap().partitions, [expected]);
}
