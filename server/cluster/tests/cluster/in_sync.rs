//! Who is in sync, and who stays eligible.

use skidway_cluster::{AlterIsr, NodeId, Owner, RegisterBroker, SetStanding, Standing};

use crate::controller::*;
use crate::transcript::Story;

#[test]
fn the_leader_shrinks_and_grows_the_set_within_its_epoch() {
    Story::new("123", 2).play(
        "isr 12  => leader 1 isr 12 epoch 0
         isr 123 => leader 1 isr 123 epoch 0",
    );
}

#[test]
fn a_proposal_takes_effect_only_on_the_state_that_it_was_made_from() {
    Story::new("123", 1).play(
        "isr 12        => leader 1 isr 12
         delay isr 123 => leader 1 isr 12
         fence 2       => leader 1 isr 1
         unfence 2     => leader 1 isr 1
         deliver       => leader 1 isr 1",
    );
}

#[test]
fn a_proposal_that_arrives_twice_counts_once() {
    Story::new("123", 1).play(
        "delay isr 12 => leader 1 isr 123
         deliver      => leader 1 isr 12
         isr 123      => leader 1 isr 123
         deliver      => leader 1 isr 123",
    );
}

#[test]
fn only_the_leaders_present_process_may_propose() {
    let mut story = Story::new("123", 1);
    let (before, proposal) = (story.partition().clone(), story.proposal("12"));
    let broker_epoch = story.controller.image.broker(NodeId(2)).unwrap().epoch;

    story.controller.run(AlterIsr { leader: NodeId(2), broker_epoch, ..proposal.clone() });
    story.controller.run(AlterIsr { broker_epoch: proposal.broker_epoch - 1, ..proposal });
    assert_eq!(*story.partition(), before);
}

#[test]
fn a_set_always_has_its_leader_and_only_replicas() {
    Story::new("123", 1).play("isr 24 => leader 1 isr 12");
}

#[test]
fn a_refused_addition_still_tells_the_leader_that_its_proposal_is_over() {
    let mut story = Story::new("123", 1);
    let before = story.play("fence 3 => leader 1 isr 12").partition().partition_epoch;
    assert_eq!(story.play("isr 123 => leader 1 isr 12").partition().partition_epoch, before + 1);
}

#[test]
fn a_replica_that_restarted_since_it_caught_up_does_not_join() {
    Story::new("123", 2).play(
        "isr 12             => leader 1 isr 12
         delay isr 123      => leader 1 isr 12
         restart 3 unproven => leader 1 isr 12
         deliver            => leader 1 isr 12
         isr 123            => leader 1 isr 123",
    );
}

#[test]
fn a_replica_that_is_stopping_or_offline_does_not_join() {
    Story::new("123", 1).play(
        "stop 2            => leader 1 isr 13
         disk fails on 3   => leader 1 isr 1 offline 3
         isr 123           => leader 1 isr 1 offline 3
         restart 3 cleanly => leader 1 isr 1
         isr 123           => leader 1 isr 13",
    );
}

#[test]
fn those_that_leave_below_the_minimum_are_eligible_until_it_is_met_again() {
    Story::new("123", 2).play(
        "isr 12 => leader 1 isr 12
         isr 1  => leader 1 isr 1 eligible 2
         isr 13 => leader 1 isr 13
         isr 1  => leader 1 isr 1 eligible 3",
    );
}

#[test]
fn the_minimum_is_capped_at_the_number_of_replicas() {
    let mut story = Story::new("12", 3);
    story.play(
        "isr 1  => leader 1 isr 1 eligible 2
         isr 12 => leader 1 isr 12",
    );
    let image = &story.controller.image;
    assert_eq!(image.min_insync_replicas(image.topic("t").unwrap(), story.partition()), 2);
}

#[test]
fn a_lower_minimum_ends_eligibility_and_a_higher_one_gives_none_back() {
    Story::new("123", 2).play(
        "isr 1                     => leader 1 isr 1 eligible 23
         set min.insync.replicas 1 => leader 1 isr 1
         set min.insync.replicas 2 => leader 1 isr 1",
    );
}

#[test]
fn without_its_own_a_topic_has_the_greatest_minimum_among_its_brokers() {
    let mut controller = Controller::with_brokers(3);
    controller.run(RegisterBroker { min_insync_replicas: 3, ..register(2) });
    controller.add(topic_with("t", counts(1, 3)));
    controller.stand(3, Standing::Fenced);
    let state = |controller: &Controller| {
        let topic = controller.image.topic("t").unwrap();
        let partition = &topic.partitions[0];
        (controller.image.min_insync_replicas(topic, partition), partition.eligible.clone())
    };
    assert_eq!(state(&controller), (3, nodes(&[3])));

    controller.set(Owner::Broker(None), "min.insync.replicas", "2");
    assert_eq!(state(&controller), (2, nodes(&[])));
    controller.set(Owner::Broker(Some(NodeId(1))), "min.insync.replicas", "3");
    assert_eq!(state(&controller), (3, nodes(&[])));
}

#[test]
fn a_fencing_meant_for_an_earlier_process_is_ignored() {
    let mut story = Story::new("123", 2);
    let (broker, standing) = (NodeId(3), Standing::Fenced);
    let broker_epoch = story.controller.image.broker(broker).unwrap().epoch;
    story.play("restart 3 cleanly => leader 1 isr 123");
    story.controller.run(SetStanding { broker, broker_epoch, standing });
    assert!(story.controller.image.is_active(broker));
}
