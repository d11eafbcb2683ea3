//! What Kafka's `VerifiableProducer` says was acknowledged, and whether the replicas agree.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kafka_protocol::error::ParseResponseErrorCode;
use serde::Deserialize;
use skidway_client::{Connection, Topic, request};
use skidway_storage::batch::batches;

use crate::broker::PATIENCE;
use crate::{Broker, wait};

/// The first at which a follower serves consumers.
const FETCH_VERSION: i16 = 11;

/// A line of its output.
#[derive(Deserialize)]
#[serde(tag = "name")]
enum Event {
    #[serde(rename = "producer_send_success")]
    Acknowledged(Ack),
    #[serde(rename = "producer_send_error")]
    Failed { message: String },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Ack {
    /// When it came, in milliseconds since 1970.
    timestamp: u64,
    partition: i32,
    /// The record's number, in the order of sending.
    value: String,
}

/// By partition, in the order in which they came.
pub(super) struct Acks(BTreeMap<i32, Vec<Ack>>);

impl Acks {
    /// Fails if the producer gave up on a record. A last line may be unfinished.
    pub(super) fn parse(output: &str) -> Result<Self> {
        let mut acks = BTreeMap::<_, Vec<_>>::new();
        for line in output.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            match serde_json::from_str(line).with_context(|| format!("cannot read {line:?}"))? {
                Event::Acknowledged(ack) => acks.entry(ack.partition).or_default().push(ack),
                Event::Failed { message } => bail!("a write failed: {message}"),
                Event::Other => {}
            }
        }
        Ok(Self(acks))
    }

    /// How many partitions have had a write acknowledged after this time.
    pub(super) fn partitions_after(&self, time: u64) -> usize {
        self.0.values().filter(|acks| acks.last().is_some_and(|ack| ack.timestamp > time)).count()
    }

    /// The longest that any partition went without one, of the silences that end in `span`.
    pub(super) fn longest_silence(&self, span: &Range<u64>) -> Duration {
        let pairs = self.0.values().flat_map(|acks| acks.windows(2));
        let silences = pairs.map(|pair| (pair[0].timestamp, pair[1].timestamp));
        let within = silences.filter(|(_, to)| span.contains(to));
        Duration::from_millis(within.map(|(from, to)| to.saturating_sub(from)).max().unwrap_or(0))
    }

    /// Fails unless all nodes serve the same bytes, which hold what was acknowledged: once, in the
    /// order of sending, and with nothing else.
    pub(super) fn verify(&self, nodes: &[Broker], topic: &Topic) -> Result<()> {
        for (&partition, acks) in &self.0 {
            let logs = nodes.iter().map(|node| read(node, topic, partition, acks.len() as i64));
            let logs = logs.collect::<Result<Vec<_>>>()?;
            let are_same = logs.iter().all(|log| *log == logs[0]);
            ensure!(are_same, "the replicas of partition {partition} differ");
            compare(acks, &logs[0]).with_context(|| format!("in partition {partition}"))?;
        }
        Ok(())
    }
}

/// All of one replica, once it serves as far as `end`.
fn read(node: &Broker, topic: &Topic, partition: i32, end: i64) -> Result<Vec<u8>> {
    let mut connection = Connection::connect(node.address())?;
    let (mut log, mut next) = (Vec::new(), 0);
    wait::until(&format!("{} to serve {end} records", node.address()), PATIENCE, || {
        let answer = connection.call(FETCH_VERSION, &request::fetch(topic, [(partition, next)]))?;
        let found = answer.responses.iter().flat_map(|topic| &topic.partitions).next();
        let found = found.context("Fetch answered for no partition")?;
        found.error_code.err().map_or(Ok(()), Err)?;
        for batch in batches(found.records.as_deref().unwrap_or_default()).map_while(Result::ok) {
            log.extend_from_slice(batch.bytes());
            next = batch.header().next_offset().0;
        }
        Ok((next >= end.max(found.high_watermark)).then_some(()))
    })?;
    Ok(log)
}

fn compare(acks: &[Ack], log: &[u8]) -> Result<()> {
    let mut stored = Vec::new();
    for batch in batches(log) {
        batch?.for_each_record(|record| stored.push(record.value.unwrap_or_default().to_vec()))?;
    }
    let stored = stored.iter().map(|value| Ok(str::from_utf8(value)?.parse()?));
    let stored = stored.collect::<Result<Vec<u64>>>()?;
    let mut sent = acks.iter().map(|ack| ack.value.parse()).collect::<Result<Vec<u64>, _>>()?;
    sent.sort_unstable();
    let agreed = sent.iter().zip(&stored).take_while(|(sent, stored)| sent == stored).count();
    let (due, found) = (sent.get(agreed), stored.get(agreed));
    ensure!(due == found, "offset {agreed} should hold record {due:?}, and holds {found:?}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use skidway_storage::batch::{Builder, Codec};

    use super::*;

    /// Each is a time and a partition, and the records are numbered from 0.
    fn output(acks: &[(u64, i32)]) -> String {
        let lines = acks.iter().zip(0..).map(|((time, partition), value): (_, u64)| {
            let ack = serde_json::json!({
                "name": "producer_send_success", "timestamp": time, "partition": partition,
                "value": value.to_string(), "offset": 0, "key": null,
            });
            format!("{ack}\n")
        });
        lines.collect()
    }

    #[test]
    fn one_silent_partition_counts_though_others_go_on() {
        let lines = output(&[(0, 0), (0, 1), (400, 1), (800, 1), (900, 0), (1000, 0), (1000, 1)]);
        let acks = Acks::parse(&(lines + "{\"unfinished")).unwrap();
        assert_eq!(acks.longest_silence(&(100..950)), Duration::from_millis(900));
        assert_eq!(acks.longest_silence(&(950..2000)), Duration::from_millis(200));
        assert_eq!([999, 1000].map(|time| acks.partitions_after(time)), [2, 0]);
    }

    #[test]
    fn a_failed_write_fails_the_run() {
        let line = "{\"name\":\"producer_send_error\",\"message\":\"Expiring\"}\n";
        assert_eq!(Acks::parse(line).err().unwrap().to_string(), "a write failed: Expiring");
    }

    #[test]
    fn a_lost_doubled_or_reordered_record_is_found() {
        let acks = Acks::parse(&output(&[(0, 0); 3])).unwrap();
        let check = |values: &[&str]| {
            let add = |batch: Builder, value: &&str| batch.record(0, None, Some(value.as_bytes()));
            let log = values.iter().fold(Builder::new(Codec::None), add).build();
            compare(&acks.0[&0], &log).is_ok()
        };
        assert!(check(&["0", "1", "2"]));
        for wrong in [&["0", "1"][..], &["0", "2", "1"], &["0", "1", "2", "2"]] {
            assert!(!check(wrong), "{wrong:?}");
        }
    }
}
