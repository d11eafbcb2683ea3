//! Writes to every partition of a broker, and knows what each must hold.
//!
//! A record's value begins with its partition's number and its offset, so one that is lost, doubled
//! or misplaced shows.

use std::net::SocketAddr;
use std::ops::Range;
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::ProduceRequest;
use skidway_client::{Connection, Pending, Topic, request};
use skidway_storage::batch::{self, Builder, Codec};

use crate::broker::PATIENCE;
use crate::threads::join;
use crate::wall_clock::now_ms;
use crate::{topic, wait};

pub(super) const TOPIC_PARTITIONS: usize = 100;

const SMALL_BYTES: usize = 100;
/// Large enough to go straight to its segment.
const LARGE_BYTES: usize = 100_000;
const IN_FLIGHT: usize = 4;

/// One fetch reads its partitions in turn, so one reader would mostly time the disk's latency.
const READERS: usize = 8;

pub(super) struct Ledger {
    address: SocketAddr,
    topics: Vec<Topic>,
    /// Every partition has as many, all acknowledged.
    records: i64,
    bytes: u64,
}

impl Ledger {
    pub(super) fn create(address: SocketAddr, partitions: usize) -> Result<Self> {
        let mut ledger = Self { address, topics: Vec::new(), records: 0, bytes: 0 };
        let mut broker = ledger.connect()?;
        for number in 0..partitions / TOPIC_PARTITIONS {
            let name = format!("scale-{number}");
            ledger.topics.push(topic::create(&mut broker, &name, TOPIC_PARTITIONS as i32, &[])?);
        }
        Ok(ledger)
    }

    pub(super) fn connect(&self) -> Result<Connection> {
        let mut connection = Connection::connect(self.address)?;
        connection.set_timeout(PATIENCE);
        Ok(connection)
    }

    pub(super) fn records(&self) -> i64 {
        self.records
    }

    /// Puts a small record in every partition, with one request. It goes to the journal alone.
    pub(super) fn touch(&mut self) -> Result<()> {
        let topics = (0..self.topics.len()).map(|topic| self.request(topic, SMALL_BYTES));
        let topics = topics.collect::<Result<Vec<_>>>()?;
        let all = topics[0]
            .clone()
            .with_topic_data(topics.into_iter().flat_map(|it| it.topic_data).collect());
        let mut broker = self.connect()?;
        let pending = broker.send(9, &all)?;
        self.check(&mut broker, pending, self.partitions())?;
        self.note_round(SMALL_BYTES);
        Ok(())
    }

    /// Adds large records to all partitions in turn, until their values come to `bytes`.
    pub(super) fn fill(&mut self, bytes: u64, progress: impl Fn(u64)) -> Result<()> {
        let mut broker = self.connect()?;
        while self.bytes < bytes {
            progress(self.bytes);
            for topics in Vec::from_iter(0..self.topics.len()).chunks(IN_FLIGHT) {
                let send = |&topic: &usize| Ok(broker.send(9, &self.request(topic, LARGE_BYTES)?)?);
                for pending in topics.iter().map(send).collect::<Result<Vec<_>>>()? {
                    self.check(&mut broker, pending, TOPIC_PARTITIONS)?;
                }
            }
            self.note_round(LARGE_BYTES);
        }
        Ok(())
    }

    /// Fails unless every partition gives back all its records from `first` on, and has no more.
    pub(super) fn read_back(&self, first: i64) -> Result<()> {
        thread::scope(|scope| {
            let readers =
                (0..READERS).map(|reader| scope.spawn(move || self.read_share(reader, first)));
            Vec::from_iter(readers).into_iter().try_for_each(join)
        })
    }

    fn read_share(&self, reader: usize, first: i64) -> Result<()> {
        let mut broker = self.connect()?;
        for (number, topic) in self.topics.iter().enumerate().skip(reader).step_by(READERS) {
            let mut unread = vec![first..self.records; TOPIC_PARTITIONS];
            while unread.iter().any(|offsets| !offsets.is_empty()) {
                ensure!(!wait::interrupted(), "interrupted");
                let wanted = (0..).zip(&unread).filter(|(_, offsets)| !offsets.is_empty());
                let fetch = request::fetch(topic, wanted.map(|(index, it)| (index, it.start)));
                let (response, before) = (broker.call(12, &fetch)?, unread.clone());
                for data in response.responses.iter().flat_map(|topic| &topic.partitions) {
                    let index = data.partition_index as usize;
                    let mut read = || {
                        data.error_code.err().map_or(Ok(()), Err)?;
                        let end = data.high_watermark;
                        ensure!(end == self.records, "it ends at {end}, not {}", self.records);
                        let records = data.records.as_deref().unwrap_or_default();
                        take(records, number * TOPIC_PARTITIONS + index, &mut unread[index])
                    };
                    read()
                        .with_context(|| format!("cannot read {}-{index}", topic.name.as_str()))?;
                }
                ensure!(unread != before, "a fetch of {} returned nothing", topic.name.as_str());
            }
        }
        Ok(())
    }

    fn partitions(&self) -> usize {
        self.topics.len() * TOPIC_PARTITIONS
    }

    fn note_round(&mut self, value_bytes: usize) {
        self.records += 1;
        self.bytes += (self.partitions() * value_bytes) as u64;
    }

    fn request(&self, topic: usize, value_bytes: usize) -> Result<ProduceRequest> {
        let (mut value, now_ms) = (vec![b'.'; value_bytes], now_ms()?);
        let batch = |index: usize| -> (i32, Bytes) {
            let stamp = stamp(topic * TOPIC_PARTITIONS + index, self.records);
            value[..stamp.len()].copy_from_slice(&stamp);
            (index as i32, Builder::new(Codec::None).record(now_ms, None, Some(&value)).build())
        };
        Ok(request::produce(&self.topics[topic], (0..TOPIC_PARTITIONS).map(batch)))
    }

    fn check(
        &self,
        broker: &mut Connection,
        pending: Pending<ProduceRequest>,
        batches: usize,
    ) -> Result<()> {
        ensure!(!wait::interrupted(), "interrupted");
        let mut answered = 0;
        for topic in broker.receive(pending)?.responses {
            for answer in &topic.partition_responses {
                let (name, index, offset) = (topic.name.as_str(), answer.index, answer.base_offset);
                if let Some(error) = answer.error_code.err() {
                    bail!("cannot append to {name}-{index}: {error}");
                }
                ensure!(
                    offset == self.records,
                    "{name}-{index} ends at {offset}, not {}",
                    self.records
                );
                answered += 1;
            }
        }
        ensure!(answered == batches, "the broker answered for {answered} of {batches} batches");
        Ok(())
    }
}

fn stamp(partition: usize, offset: i64) -> [u8; 16] {
    ((partition as u128) << 64 | offset as u128).to_be_bytes()
}

/// Takes these records' offsets off the front of `unread`.
fn take(records: &[u8], partition: usize, unread: &mut Range<i64>) -> Result<()> {
    for batch in batch::batches(records) {
        let (batch, offset) = (batch?, unread.next().context("it has a record too many")?);
        batch.verify_crc()?;
        let mut matches = Vec::new();
        batch.for_each_record(|record| {
            let is_stamped =
                record.value.is_some_and(|it| it.starts_with(&stamp(partition, offset)));
            matches.push(is_stamped && record.offset.0 == offset);
        })?;
        ensure!(matches == [true], "offset {offset} has another record than was written there");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_another_partition_or_offset_is_noticed() {
        let batch = Builder::new(Codec::None).record(0, None, Some(&stamp(7, 0))).build();
        let mut unread = 0..2;
        take(&batch, 7, &mut unread).unwrap();
        assert_eq!(unread, 1..2);
        assert!(take(&batch, 7, &mut unread).is_err());
        assert!(take(&batch, 8, &mut (0..2)).is_err());
        assert!(take(&batch, 7, &mut (0..0)).is_err());
    }
}
