//! When a topic's appends are synced, as the broker's own count of syncs shows it.
//!
//! Whether those syncs suffice is for the simulated disk to say: a kill loses no unsynced write.

use skidway_client::Topic;
use skidway_harness::Broker;

use crate::rig::{Client, KIB, http, setup, start, wait_until};

pub(crate) const AN_HOUR: &str = "3600000";
const APPENDS: usize = 40;

/// One size that goes through the journal, and one that goes around it.
const SIZES: [usize; 2] = [10, 100 * KIB];

/// The syncs that some appends cause, one after the other so that no two can share one.
fn syncs_for(broker: &Broker, topic: &Topic, bytes: usize, at_least: usize) -> usize {
    let before = http::count(broker, "sync");
    Client::of(broker).fill(topic, 0, APPENDS, bytes);
    let since = || http::count(broker, "sync") - before;
    wait_until(&format!("{:?} has had {at_least} syncs", topic.name), || since() >= at_least);
    since()
}

#[track_caller]
pub(crate) fn assert_synced(broker: &Broker, topic: &Topic) {
    for bytes in SIZES {
        syncs_for(broker, topic, bytes, APPENDS);
    }
}

#[track_caller]
pub(crate) fn assert_timed(broker: &Broker, topic: &Topic) {
    for bytes in SIZES {
        let syncs = syncs_for(broker, topic, bytes, 0);
        assert!(syncs < APPENDS / 2, "{syncs} syncs for {APPENDS} appends of {bytes} bytes");
    }
}

#[test]
fn by_default_every_append_is_synced_unless_its_topic_is_timed() {
    let (broker, mut client) = start(setup());
    assert_timed(&broker, &client.create("timed", 1, &[("flush.ms", AN_HOUR)]));
    assert_synced(&broker, &client.create("plain", 1, &[]));
}

#[test]
fn on_a_timed_broker_a_topic_may_ask_to_be_synced_in_either_way() {
    let (broker, mut client) = start(setup().set("log.flush.interval.ms", AN_HOUR));
    assert_timed(&broker, &client.create("plain", 1, &[]));
    assert_synced(&broker, &client.create("by-time", 1, &[("flush.ms", "0")]));
    assert_synced(&broker, &client.create("by-count", 1, &[("flush.messages", "1")]));
}

#[test]
fn a_timed_append_is_synced_with_no_further_traffic() {
    let (broker, mut client) = start(setup());
    let topic = client.create("timed", 1, &[("flush.ms", "200")]);
    for bytes in SIZES {
        let before = http::count(&broker, "sync");
        client.fill(&topic, 0, 1, bytes);
        wait_until("the append is synced", || http::count(&broker, "sync") > before);
    }
}

#[test]
fn a_count_of_records_brings_a_sync_before_the_time_is_up() {
    let timed = setup().set("log.flush.interval.ms", AN_HOUR);
    let (broker, mut client) = start(timed.set("log.flush.interval.messages", 10));
    let topic = client.create("counted", 1, &[]);
    // A sync that runs late may cover more than its ten.
    let syncs = syncs_for(&broker, &topic, SIZES[0], 1);
    assert!(syncs < APPENDS / 2, "{syncs} syncs for {APPENDS} appends");
}

#[test]
fn timed_appends_that_were_never_synced_survive_a_kill() {
    let (broker, mut client) = start(setup().set("log.flush.interval.ms", AN_HOUR));
    let topic = client.create("timed", 2, &[]);
    let sent = [0, 1].map(|partition| client.fill(&topic, partition, 5, SIZES[partition as usize]));

    let (_broker, mut client) = start(broker.kill());
    for (partition, sent) in (0..).zip(&sent) {
        client.assert_log(&topic, partition, sent);
    }
}
