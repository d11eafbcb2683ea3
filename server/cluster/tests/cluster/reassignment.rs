//! Moving replicas between brokers.

use skidway_cluster::{
    AlterIsr, Command, ForgetRemoved, IsrChange, Move, NodeId, Owner, ReassignPartitions, Standing,
};

use crate::controller::*;
use crate::transcript::{Story, maintain};

#[test]
fn an_old_replica_goes_only_when_the_new_one_is_in_sync() {
    Story::new("123", 2).play(
        "reassign 124 => leader 1 isr 123 replicas 1243 target 124 epoch 0
         isr 1234     => leader 1 isr 124 replicas 124 removed 3 epoch 1",
    );
}

#[test]
fn a_leader_that_is_moved_away_hands_over_to_the_first_of_the_target() {
    Story::new("123", 2).play(
        "reassign 453 => leader 1 isr 123 replicas 45312 target 453
         isr 1235     => leader 1 isr 1235 replicas 45312 target 453
         isr 12345    => leader 4 isr 345 replicas 453 removed 12 epoch 1",
    );
}

#[test]
fn a_new_order_takes_effect_at_once_and_leaves_the_leader() {
    Story::new("123", 2).play(
        "isr 1        => leader 1 isr 1 eligible 23
         reassign 321 => leader 1 isr 1 eligible 23 replicas 321 epoch 0",
    );
}

#[test]
fn it_does_not_end_below_the_minimum() {
    Story::new("123", 2).play(
        "isr 13       => leader 1 isr 13
         reassign 425 => leader 1 isr 13 replicas 42513 target 425
         isr 134      => leader 1 isr 134 replicas 42513 target 425",
    );
    Story::new("123", 3).play(
        "isr 13       => leader 1 isr 13 eligible 2
         reassign 124 => leader 1 isr 13 eligible 2 replicas 1243 target 124
         isr 134      => leader 1 isr 134 replicas 1243 target 124
         set min.insync.replicas 2 => leader 1 isr 14 replicas 124 removed 3",
    );
}

#[test]
fn fewer_replicas_must_all_be_in_sync_first() {
    Story::new("123", 1).play(
        "isr 13      => leader 1 isr 13
         reassign 12 => leader 1 isr 13 target 12
         isr 123     => leader 1 isr 12 replicas 12 removed 3",
    );
}

#[test]
fn more_replicas_do_not_stop_writes_while_they_catch_up() {
    let mut story = Story::new("1", 2);
    let minimum = |story: &Story| {
        let image = &story.controller.image;
        image.min_insync_replicas(image.topic("t").unwrap(), story.partition())
    };
    assert_eq!(minimum(story.play("reassign 123 => leader 1 isr 1 replicas 123 target 123")), 1);
    assert_eq!(minimum(story.play("isr 123 => leader 1 isr 123 replicas 123")), 2);
}

#[test]
fn a_dead_brokers_replica_can_be_replaced_even_after_it_is_unregistered() {
    Story::new("123", 2).play(
        "fence 3      => leader 1 isr 12
         unregister 3 => leader 1 isr 12
         reassign 134 => error 39 leader 1 isr 12
         reassign 124 => leader 1 isr 12 replicas 1243 target 124
         isr 124      => leader 1 isr 124 replicas 124 removed 3",
    );
}

#[test]
fn a_cancellation_restores_the_replicas_in_their_order() {
    Story::new("123", 2).play(
        "cancel             => error 85 leader 1 isr 123
         reassign 453       => leader 1 isr 123 replicas 45312 target 453
         isr 1234           => leader 1 isr 1234 replicas 45312 target 453
         maintain settled 4 => leader 4 isr 1234 replicas 45312 target 453
         cancel             => leader 1 isr 123 removed 45",
    );
}

#[test]
fn a_cancellation_never_drops_a_replica_that_the_partition_depends_on() {
    Story::new("12", 1).play(
        "reassign 34     => leader 1 isr 12 replicas 3412 target 34
         isr 13          => leader 1 isr 13 replicas 3412 target 34
         fence 1         => leader 3 isr 3 replicas 3412 target 34
         cancel          => error 39 leader 3 isr 3 replicas 3412 target 34
         fence 3         => leaderless eligible 3 replicas 3412 target 34
         cancel          => error 39 leaderless eligible 3 replicas 3412 target 34
         restart 3 whole => leader 3 isr 3 replicas 3412 target 34
         isr 23          => leader 3 isr 23 replicas 3412 target 34
         cancel          => leader 2 isr 2 removed 34",
    );
}

#[test]
fn a_second_target_replaces_the_first() {
    Story::new("12", 1).play(
        "reassign 13 => leader 1 isr 12 replicas 132 target 13
         reassign 14 => leader 1 isr 12 replicas 1432 target 14
         cancel      => leader 1 isr 12 removed 34
         reassign 13 => leader 1 isr 12 replicas 132 target 13 removed 4
         reassign 12 => leader 1 isr 12 removed 34",
    );
}

#[test]
fn a_late_report_of_a_removal_says_nothing_of_the_next() {
    let there_and_back = "reassign 12 => leader 1 isr 1 replicas 12 target 12
                          cancel      => leader 1 isr 1 removed 2";
    let removed =
        |story: &Story| Vec::from_iter(story.controller.image.removed_replicas(NodeId(2)));
    let mut story = Story::new("1", 1);
    let first = removed(story.play(there_and_back));
    let second = removed(story.play(there_and_back));

    story.controller.run(ForgetRemoved { broker: NodeId(2), replicas: first });
    assert_eq!(removed(&story), second);
    story.controller.run(ForgetRemoved { broker: NodeId(2), replicas: second });
    assert_eq!(removed(&story), []);
}

#[test]
fn deleting_the_topic_also_orders_the_removal_of_replicas_that_had_left() {
    let mut story = Story::new("12", 1);
    story.play("reassign 1 => leader 1 isr 1 replicas 1 removed 2");
    story.controller.delete([by_name("t")]);
    let image = &story.controller.image;
    assert!(image.is_deleted(NodeId(2), story.topic));
    assert_eq!(image.removed_replicas(NodeId(2)).count(), 0);
}

#[test]
fn a_faulty_move_is_refused_and_the_others_are_made() {
    let mut controller = Controller::with_brokers(4);
    controller.add(topic_with("t", assigned(&[(0, &[1, 2])])));
    for broker in [2, 4] {
        controller.set(Owner::Broker(Some(NodeId(broker))), "cordoned.log.dirs", "*");
    }
    let cases: [(&str, i32, &[i32], i16); 9] = [
        ("missing", 0, &[1, 2], UNKNOWN_TOPIC_OR_PARTITION),
        ("t", 1, &[1, 2], UNKNOWN_TOPIC_OR_PARTITION),
        ("t", -1, &[1, 2], UNKNOWN_TOPIC_OR_PARTITION),
        ("t", 0, &[], INVALID_REPLICA_ASSIGNMENT),
        ("t", 0, &[1, 1], INVALID_REPLICA_ASSIGNMENT),
        ("t", 0, &[1, 9], INVALID_REPLICA_ASSIGNMENT),
        ("t", 0, &[1, 4], INVALID_REPLICA_ASSIGNMENT),
        ("t", 0, &[1, 2, 3], INVALID_REPLICATION_FACTOR),
        ("t", 0, &[2, 3], OK),
    ];
    let moves = cases.map(|(name, index, target, _)| {
        (name.to_owned(), vec![Move { index, target: Some(nodes(target)) }])
    });
    let command = ReassignPartitions { moves: moves.into(), may_change_replication_factor: false };
    assert_eq!(codes(&controller.run(command).concat()), cases.map(|case| case.3));
    assert_eq!(controller.image.topic("t").unwrap().partitions[0].target(), nodes(&[2, 3]));
}

#[test]
fn the_offsets_topic_gains_replicas_as_brokers_join_and_no_other_does() {
    let mut controller = Controller::with_brokers(1);
    let topic = controller.add(topic_with("__consumer_offsets", counts(6, 1)));
    controller.add(topic_with("t", counts(1, 1)));

    for (joining, expected) in [(2, 2), (3, 3), (4, 3)] {
        controller.run(register(joining));
        controller.stand(joining, Standing::Fenced);
        assert_eq!(maintain().decide(&controller.image).records, []);
        controller.stand(joining, Standing::Active);
        controller.run(maintain());

        let image = controller.image.clone();
        let epoch = |id| image.broker(id).unwrap().epoch;
        let changes =
            (0..).zip(&image.topic_by_id(topic).unwrap().partitions).map(|(index, it)| {
                let isr = it.replicas.iter().map(|&id| (id, epoch(id))).collect();
                IsrChange { topic, index, partition_epoch: it.partition_epoch, isr }
            });
        let (leader, changes) = (NodeId(1), changes.collect());
        controller.run(AlterIsr { leader, broker_epoch: epoch(leader), changes });

        for partition in &controller.image.topic_by_id(topic).unwrap().partitions {
            assert_eq!((partition.isr.len(), &partition.reassignment), (expected, &None));
        }
    }
    assert_eq!(controller.image.topic("t").unwrap().partitions[0].replicas, nodes(&[1]));
}
