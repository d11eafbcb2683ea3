//! Tiered storage on one broker, with a directory as its store.

mod buckets;
mod faults;
mod reading;
mod removing;

use bytes::Bytes;
use skidway_client::configs::{Edit, Resource};
use skidway_client::{DEFAULT_TIMEOUT, Topic};
use skidway_harness::Broker;

use crate::rig::store::{EARLIEST_LOCAL, Store, TIERED};
use crate::rig::{Client, KIB, Outcome, outcome, setup, start, wait_until};

const NAME: &str = "events";

/// Three of [`BATCH_BYTES`] fit a segment.
const TINY_SEGMENTS: (&str, &str) = ("internal.segment.bytes", "4096");
const BATCH_BYTES: usize = KIB;

/// The active segment stays, if it has two batches or more.
const LITTLE_LOCAL: (&str, &str) = ("local.retention.bytes", "2000");

/// Everything is sealed, uploaded and released as soon as it may be.
const NOTHING_LOCAL: (&str, &str) = ("local.retention.ms", "0");

/// Even a fetch that asks not to wait does so for the store, however busy the machine.
fn start_with(store: &Store) -> (Broker, Client) {
    start(store.equip(setup()).set("remote.fetch.max.wait.ms", DEFAULT_TIMEOUT.as_millis()))
}

#[track_caller]
fn wait_for_complaints(broker: &Broker, complaints: &[&str]) {
    for complaint in complaints {
        wait_until(&format!("it logs {complaint:?}"), || broker.stderr().contains(complaint));
    }
}

impl Client {
    #[track_caller]
    fn offset_at(&mut self, topic: &Topic, timestamp: i64) -> Outcome<i64> {
        let found = self.list_offset(topic, 0, timestamp);
        outcome(found.error_code).map(|()| found.offset)
    }

    #[track_caller]
    fn wait_for_offset(&mut self, topic: &Topic, timestamp: i64, offset: i64) {
        let condition = format!("ListOffsets gives {offset} for {timestamp}");
        wait_until(&condition, || self.offset_at(topic, timestamp) == Ok(offset));
    }

    /// A topic of eleven batches, of which the first nine are only in the store, in three segments.
    #[track_caller]
    fn create_mostly_remote(&mut self) -> (Topic, Vec<Bytes>) {
        let topic = self.create(NAME, 1, &[TIERED, TINY_SEGMENTS, LITTLE_LOCAL]);
        let sent = self.fill(&topic, 0, 11, BATCH_BYTES);
        self.wait_for_offset(&topic, EARLIEST_LOCAL, 9);
        (topic, sent)
    }

    fn change(&mut self, resource: Resource, edits: &[Edit<'_>]) -> Outcome<()> {
        outcome(self.ask(&resource.edit(edits)).responses[0].error_code)
    }

    fn change_topic(&mut self, settings: &[(&str, &str)]) -> Outcome<()> {
        let edits = Vec::from_iter(settings.iter().map(|&(name, value)| Edit::Set(name, value)));
        self.change(Resource::topic(NAME), &edits)
    }
}
