//! Who takes over, and when leadership returns.

use skidway_cluster::{ElectLeaders, Election, Maintain, NodeId, Owner, Standing, TopicError};

use crate::controller::*;
use crate::transcript::{Story, maintain};

/// Only broker 1 has all that is committed, and it is gone.
const STRANDED: &str = "
    isr 1   => leader 1 isr 1
    fence 1 => leaderless eligible 1";

#[test]
fn the_first_replica_in_sync_takes_over() {
    Story::new("1234", 1).play(
        "isr 134         => leader 1 isr 134 epoch 0
         fence 1         => leader 3 isr 34 epoch 1
         disk fails on 3 => leader 4 isr 4 offline 3 epoch 2",
    );
}

#[test]
fn an_eligible_replica_takes_over_and_one_that_fell_behind_never_does() {
    Story::new("123", 2).play(
        "isr 13    => leader 1 isr 13
         isr 1     => leader 1 isr 1 eligible 3
         fence 1   => leader 3 isr 3 eligible 1
         fence 3   => leaderless eligible 13
         maintain  => leaderless eligible 13
         unfence 1 => leader 1 isr 1 eligible 3",
    );
}

#[test]
fn a_stopping_leader_stays_until_another_can_take_over() {
    Story::new("123", 1).play(
        "stop 1    => leader 2 isr 23
         isr 2     => leader 2 isr 2
         stop 2    => leader 2 isr 2
         unfence 2 => leader 2 isr 2
         isr 23    => leader 3 isr 3",
    );
}

#[test]
fn only_a_restart_brings_back_a_broker_that_began_to_stop() {
    Story::new("1", 1).play(
        "stop 1            => leader 1 isr 1
         fence 1           => leaderless eligible 1
         unfence 1         => leaderless eligible 1
         stop 1            => leaderless eligible 1
         restart 1 cleanly => leader 1 isr 1",
    );
}

#[test]
fn the_preferred_leader_returns_once_it_is_in_sync_and_has_settled() {
    Story::new("123", 2).play(
        "fence 1              => leader 2 isr 23 epoch 1
         restart 1 whole      => leader 2 isr 23
         maintain settled 123 => leader 2 isr 23
         isr 123              => leader 2 isr 123
         maintain settled 23  => leader 2 isr 123
         maintain settled 123 => leader 1 isr 123 epoch 2
         maintain settled 123 => leader 1 isr 123 epoch 2",
    );
}

#[test]
fn without_automatic_rebalancing_it_returns_when_asked() {
    let mut story = Story::new("123", 2);
    story.play(
        "elect preferred => error 84 leader 1 isr 123
         fence 1         => leader 2 isr 23
         unfence 1       => leader 2 isr 23
         elect preferred => error 80 leader 2 isr 23
         isr 123         => leader 2 isr 123",
    );
    story.controller.run(Maintain { returns_leaders: false, settled: nodes(&[1]), ..maintain() });
    story.play("elect preferred => leader 1 isr 123 epoch 2");
}

#[test]
fn an_unclean_election_takes_the_longest_known_log_and_ends_all_claims() {
    Story::new("123", 1).play("elect unclean => error 84 leader 1 isr 123").play(STRANDED).play(
        "report 2 0      => leaderless eligible 1
         report 3 00     => leaderless eligible 1
         elect unclean   => leader 3 isr 3
         fence 3         => leaderless eligible 3
         restart 1 whole => leaderless eligible 3",
    );
}

#[test]
fn an_unclean_election_needs_a_replica_that_is_there() {
    Story::new("12", 1).play(STRANDED).play(
        "disk fails on 2 => leaderless eligible 1 offline 2
         elect unclean   => error 83 leaderless eligible 1 offline 2",
    );
}

#[test]
fn a_topic_that_allows_it_elects_uncleanly_once_the_living_have_reported() {
    Story::new("123", 1).play(STRANDED).play(
        "set unclean.leader.election.enable true => leaderless eligible 1
         report 2 0  => leaderless eligible 1
         maintain    => leaderless eligible 1
         report 3 00 => leaderless eligible 1
         maintain    => leader 3 isr 3",
    );
}

#[test]
fn the_topic_then_all_brokers_then_the_controller_say_whether_to_elect_uncleanly() {
    for (on_topic, on_brokers, on_controller, elects) in [
        (None, None, false, false),
        (None, None, true, true),
        (None, Some("false"), true, false),
        (None, Some("TRUE"), false, true),
        (Some("false"), Some("true"), true, false),
    ] {
        let mut story = Story::new("12", 1);
        story.play(STRANDED).play("report 2 0 => leaderless eligible 1");
        for (owner, value) in
            [(Owner::Topic("t".into()), on_topic), (Owner::Broker(None), on_brokers)]
        {
            if let Some(value) = value {
                story.controller.set(owner, "unclean.leader.election.enable", value);
            }
        }
        story.controller.run(Maintain { elects_unclean: on_controller, ..maintain() });
        let case = (on_topic, on_brokers, on_controller);
        assert_eq!(story.partition().leader, elects.then_some(NodeId(2)), "{case:?}");
    }
}

#[test]
fn a_request_for_all_partitions_lists_only_those_that_needed_an_election() {
    let mut controller = Controller::with_brokers(2);
    controller.add(topic_with("t", assigned(&[(0, &[1, 2]), (1, &[2, 1])])));
    controller.stand(2, Standing::Fenced);

    let reply = controller.run(ElectLeaders { election: Election::Preferred, partitions: None });
    assert_eq!(reply, [("t".into(), vec![(1, Err(TopicError::PreferredLeaderNotAvailable))])]);
}
