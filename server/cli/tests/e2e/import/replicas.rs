//! Which broker's copy of a partition is taken.

use bytes::Bytes;
use skidway_client::Topic;

use super::kafka::{CLEANED, HIGH_WATERMARKS, STARTS, new_topic, stored};
use super::{Kafka, import, pair, record, records};
use crate::rig::start;

/// Broker 1 leads each partition, and `isr` are in sync.
fn three_brokers(partitions: i32, isr: &[i32]) -> ([Kafka; 3], Topic) {
    let (brokers, topic) = ([1, 2, 3].map(Kafka::broker), new_topic("events"));
    for kafka in &brokers {
        kafka.log(&[records::topic(&topic)]);
        for index in 0..partitions {
            kafka.log(&[records::partition(&topic, index, &[1, 2, 3], isr)]);
            kafka.hold(&topic, index);
        }
    }
    (brokers, topic)
}

fn records_before(end: i64) -> Vec<Bytes> {
    (0..end).map(|offset| record(offset, "v")).collect()
}

#[test]
fn after_a_power_cut_the_longest_log_in_sync_is_taken_and_checked_against_every_high_watermark() {
    let ((brokers, topic), node) = (three_brokers(5, &[1, 2]), pair().0);
    let [leader, follower, lagging] = &brokers;
    brokers.iter().for_each(Kafka::was_killed);
    for (kafka, end) in [(leader, 2), (follower, 3), (lagging, 4)] {
        kafka.segment("events-0", 0, &records_before(end));
    }
    leader.checkpoint(STARTS, &["events 0 1"]);
    // A later epoch beats a longer log, even from behind an empty segment.
    leader.log(&[records::election(&topic, 1, &[1, 2], &[])]);
    leader.segment("events-1", 0, &[record(0, "v"), stored(1, 1, &record(1, "new"))]);
    leader.segment("events-1", 2, &[]);
    follower.segment("events-1", 0, &records_before(3));
    // What follows damage does not count, and a log with a hole loses a tie.
    leader.segment("events-2", 0, &[record(0, "v"), vec![0; 100].into()]);
    leader.segment("events-3", 0, &records_before(1));
    for partition in ["events-2", "events-3"] {
        leader.segment(partition, 2, &[record(2, "v")]);
    }
    follower.segment("events-2", 0, &records_before(2));
    follower.segment("events-3", 0, &records_before(3));
    // Broker 3 has led since the metadata ends.
    leader.segment("events-4", 0, &records_before(2));
    lagging.segment("events-4", 0, &[stored(0, 1, &record(0, "new"))]);
    lagging.checkpoint("events-4/leader-epoch-checkpoint", &["1 0"]);
    leader.checkpoint(HIGH_WATERMARKS, &["events 2 3"]);

    let report = import(&brokers.each_ref(), &node).with("--accept-loss").succeeds(&[
        "Lost:\n  events-2 comes from broker 2, which lacks records that broker 1 had up to offset \
         3, after damage or a hole.\n  events-4 comes from broker 3, which was not in sync. Brokers [1, 2] were.\n  \
         events-2 ends at offset 2, but Kafka once had it up to 3.\n\n",
    ]);
    assert!(!report.contains("torn"), "{report}");
    let (_broker, mut client) = start(node);
    client.assert_serves(&topic, 0, [1, 3], &["1=v", "2=v"]);
    client.assert_serves(&topic, 1, [0, 2], &["0=v", "1=new"]);
    client.assert_serves(&topic, 2, [0, 3], &["0=v", "1=v"]);
    client.assert_serves(&topic, 3, [0, 3], &["0=v", "1=v", "2=v"]);
    client.assert_serves(&topic, 4, [0, 1], &["0=new"]);
}

#[test]
fn a_whole_log_beats_a_longer_one_with_a_hole_or_damage_and_what_it_lacks_is_a_loss() {
    let ((brokers, topic), node) = (three_brokers(6, &[1, 2]), pair().0);
    let [leader, follower, lagging] = &brokers;
    brokers.iter().for_each(Kafka::was_killed);
    for index in 0..6 {
        follower.segment(&format!("events-{index}"), 0, &records_before(3));
    }
    let [a, c, d] = [0, 2, 3].map(|offset| record(offset, "v"));
    let zeros = Bytes::from(vec![0; 100]);
    leader.segment("events-0", 0, &records_before(1));
    leader.segment("events-0", 2, &[c.clone(), d.clone()]);
    leader.segment("events-1", 0, &[a.clone(), zeros.clone(), c.clone(), d.clone()]);
    leader.segment("events-2", 0, &[a.clone(), c.slice(..30)]);
    leader.segment("events-2", 4, &[]);
    // No loss: the follower has all that these had, or they could not have been elected.
    leader.segment("events-3", 0, &[a.clone(), zeros.clone(), c.clone()]);
    lagging.segment("events-4", 0, &[a.clone(), zeros, d.clone()]);
    // A gap that the cleaner has left is no hole.
    leader.segment("events-5", 0, &[a, c, d]);
    leader.checkpoint(CLEANED, &["events 5 3"]);

    let losses = [0, 1, 2].map(|it| {
        format!(
            "events-{it} comes from broker 2, which lacks records that broker 1 had up to offset 4"
        )
    });
    let (all, losses) = (brokers.each_ref(), losses.each_ref().map(String::as_str));
    import(&all, &node).fails(&losses);
    let report = import(&all, &node).with("--accept-loss").succeeds(&losses);
    assert!((3..6).all(|it| !report.contains(&format!("events-{it}"))), "{report}");
    let (_broker, mut client) = start(node);
    for (index, end) in (0..).zip([4, 4, 4, 3, 3]) {
        client.assert_serves(&topic, index, [0, end], &["0=v", "1=v", "2=v"]);
    }
    client.assert_serves(&topic, 5, [0, 4], &["0=v", "2=v", "3=v"]);
}

#[test]
fn after_a_rolling_stop_the_eligible_replica_that_went_on_longest_is_taken() {
    let ((brokers, topic), node) = (three_brokers(3, &[1, 2, 3]), pair().0);
    let batch_bytes = record(0, "v").len() as u32;
    // The index is only a hint: it may name the last batch, no batch, or a place past the end.
    for (index, position) in [(0, 2 * batch_bytes), (1, 5), (2, u32::MAX)] {
        brokers[0].log(&[records::election(&topic, index, &[], &[1, 2])]);
        for (kafka, end) in brokers.iter().zip([3, 2, 1]) {
            kafka.segment(&format!("events-{index}"), 0, &records_before(end));
            let entry = [2, position].map(u32::to_be_bytes).concat();
            kafka.write(&format!("events-{index}/{:020}.index", 0), entry);
        }
    }
    import(&brokers.each_ref(), &node).succeeds(&[]);
    let (_broker, mut client) = start(node);
    (0..3).for_each(|index| client.assert_serves(&topic, index, [0, 3], &["0=v", "1=v", "2=v"]));
}
