//! What a broker keeps when it returns, and who leads when nobody is known to hold everything.

use skidway_cluster::{MAX_REPORTED_EPOCHS, NodeId, RegisterBroker};

use crate::controller::*;
use crate::transcript::Story;

#[test]
fn a_follower_stays_in_sync_only_with_proof_that_it_lost_nothing() {
    Story::new("123", 2).play(
        "restart 2 cleanly  => leader 1 isr 123
         restart 2 whole    => leader 1 isr 123
         restart 2 unproven => leader 1 isr 13
         restart 3 offline  => leader 1 isr 1 doubted 3 offline 3 epoch 0",
    );
}

#[test]
fn a_leader_that_restarts_hands_over_if_it_can() {
    Story::new("123", 2).play(
        "restart 1 whole    => leader 2 isr 123 epoch 1
         restart 2 unproven => leader 1 isr 13 epoch 2",
    );
}

#[test]
fn a_leader_that_goes_on_after_a_crash_does_so_in_a_new_epoch() {
    Story::new("12", 1).play(
        "isr 1             => leader 1 isr 1 epoch 0
         restart 1 cleanly => leader 1 isr 1 epoch 0
         restart 1 whole   => leader 1 isr 1 epoch 1",
    );
    Story::new("1", 1).play(
        "restart 1 unproven => leader 1 isr 1 epoch 1
         fence 1            => leaderless eligible 1 epoch 2
         restart 1 unproven => leader 1 isr 1 epoch 3",
    );
}

#[test]
fn a_registration_that_arrives_twice_counts_once() {
    let mut story = Story::new("1", 1);
    let registration = RegisterBroker { clean: false, ..register(1) };
    let epoch = story.controller.run(registration.clone());
    let image = story.controller.image.clone();
    assert_eq!((story.controller.run(registration), &story.controller.image), (epoch, &image));
}

#[test]
fn the_last_in_sync_does_not_lead_after_a_loss_while_another_is_eligible() {
    Story::new("123", 2).play(
        "fence 3            => leader 1 isr 12
         fence 2            => leader 1 isr 1 eligible 2
         fence 1            => leaderless eligible 12
         restart 1 unproven => leaderless eligible 2 doubted 1
         restart 3 whole    => leaderless eligible 2 doubted 1
         report 1 0         => leaderless eligible 2 doubted 1
         report 3 0         => leaderless eligible 2 doubted 1
         restart 2 whole    => leader 2 isr 2 doubted 1
         isr 12             => leader 2 isr 12",
    );
}

/// Power is cut to all three, and they return before the controller misses them.
const POWER_CUT: &str = "
    restart 1 unproven => leader 2 isr 23
    restart 2 unproven => leader 3 isr 3 doubted 2
    restart 3 unproven => leaderless doubted 23";

#[test]
fn after_a_power_cut_the_longest_log_leads_though_the_shortest_reports_first() {
    Story::new("123", 2).play(POWER_CUT).play(
        "report 2 0   => leaderless doubted 23
         report 1 00  => leaderless doubted 23
         report 3 000 => leader 3 isr 3 doubted 2",
    );
}

#[test]
fn a_replica_that_lost_its_claim_leads_if_it_continues_the_others() {
    for log in ["000", "001"] {
        Story::new("123", 2).play(POWER_CUT).play(&format!(
            "report 2 -     => leaderless doubted 23
             report 3 00    => leaderless doubted 23
             report 1 {log} => leader 1 isr 1 doubted 23"
        ));
    }
}

#[test]
fn a_later_epoch_counts_for_more_than_a_longer_tail() {
    Story::new("123", 2).play(POWER_CUT).play(
        "report 1 0    => leaderless doubted 23
         report 2 0000 => leaderless doubted 23
         report 3 01   => leader 3 isr 3 doubted 2",
    );
}

/// Broker 1 writes a record in epoch 0, and broker 2 another at that offset in epoch 1. Broker 1
/// then leads again, and commits its own without writing anything new.
#[test]
fn a_brief_leaders_record_does_not_replace_an_older_one_that_was_committed_later() {
    Story::new("123", 2).play(
        "restart 1 whole    => leader 2 isr 123 epoch 1
         fence 2            => leader 1 isr 13 epoch 2
         restart 1 unproven => leader 3 isr 3 doubted 1
         restart 3 unproven => leaderless doubted 13
         restart 2 unproven => leaderless doubted 13
         report 2 01        => leaderless doubted 13
         report 1 00        => leaderless doubted 13
         report 3 00        => leader 1 isr 1 doubted 3",
    );
}

#[test]
fn every_doubted_replica_is_waited_for_and_no_other_that_is_away() {
    Story::new("123", 2).play(POWER_CUT).play(
        "fence 1      => leaderless doubted 23
         fence 3      => leaderless doubted 23
         report 2 00  => leaderless doubted 23
         unfence 3    => leaderless doubted 23
         report 3 0   => leader 2 isr 2 doubted 3",
    );
}

#[test]
fn a_report_ends_with_the_process_that_made_it() {
    Story::new("123", 2).play(POWER_CUT).play(
        "report 3 000       => leaderless doubted 23
         fence 3            => leaderless doubted 23
         report 1 0         => leaderless doubted 23
         report 2 00        => leaderless doubted 23
         restart 3 unproven => leaderless doubted 23
         report 3 0         => leader 2 isr 2 doubted 3",
    );
}

#[test]
fn a_report_from_another_leader_epoch_or_process_is_ignored() {
    let mut story = Story::new("123", 2);
    let early = story.report(NodeId(2), "0");
    let of_a_past_process = story.play(POWER_CUT).report(NodeId(3), "0");
    story.play("restart 3 unproven => leaderless doubted 23");
    let broker_epoch = story.controller.image.broker(NodeId(2)).unwrap().epoch;

    story.controller.run(skidway_cluster::ReportLogEnds { broker_epoch, ..early });
    story.controller.run(of_a_past_process);
    assert_eq!(story.partition().reports, []);
}

#[test]
fn only_the_latest_epochs_of_a_report_are_kept() {
    let mut story = Story::new("123", 2);
    story.play(POWER_CUT).play("report 1 0123456789 => leaderless doubted 23");
    let kept = &story.partition().reports[0].epoch_starts;
    assert_eq!((kept.len(), kept.last()), (MAX_REPORTED_EPOCHS, Some(&(9, 9))));
}

#[test]
fn a_broker_is_unregistered_only_once_it_is_fenced_and_loses_its_claims() {
    Story::new("12", 2).play(
        "unregister 2    => error 42 leader 1 isr 12
         fence 2         => leader 1 isr 1 eligible 2
         unregister 2    => leader 1 isr 1 doubted 2
         unregister 2    => error 102 leader 1 isr 1 doubted 2
         restart 2 whole => leader 1 isr 1 doubted 2
         isr 12          => leader 1 isr 12",
    );
}
