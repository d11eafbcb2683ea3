//! An idempotent producer for one topic, with one batch in flight to each partition.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use kafka_protocol::ResponseError::{MessageTooLarge, RecordListTooLarge};
use skidway_client::cluster::{ProducerId, TopicInfo};
use skidway_client::{Cluster, Failure, TopicPartition, partition_for_key};
use skidway_storage::batch::{Builder, Codec};

use super::format::Record;

/// About what a record takes in a batch beyond its line.
const RECORD_OVERHEAD_BYTES: usize = 10;

pub(super) struct Producer {
    cluster: Cluster,
    topic: Arc<TopicInfo>,
    id: ProducerId,
    codec: Codec,
    batch_bytes: usize,
    only_partition: Option<i32>,
    /// Records with no key stay with one partition for a batch's worth, as in the Java client.
    sticky: usize,
    sticky_bytes: usize,
    queues: BTreeMap<i32, Queue>,
    pub(super) acknowledged: u64,
}

#[derive(Default)]
struct Queue {
    /// Records leave once they are acknowledged.
    records: VecDeque<Record>,
    /// Of the first of them.
    sequence: i32,
    /// How many of them the batch in flight holds.
    in_flight: usize,
}

impl Producer {
    pub(super) fn new(
        mut cluster: Cluster,
        topic: &str,
        only_partition: Option<i32>,
        codec: Codec,
        batch_bytes: usize,
    ) -> Result<Self> {
        let topic = cluster.topic_or_new(topic)?;
        let last = topic.partitions.len() as i32 - 1;
        ensure!(only_partition <= Some(last), "its last partition is {last}");
        Ok(Self {
            id: cluster.new_producer_id()?,
            sticky: fastrand::usize(..topic.partitions.len()),
            sticky_bytes: 0,
            queues: BTreeMap::new(),
            acknowledged: 0,
            cluster,
            topic,
            codec,
            batch_bytes,
            only_partition,
        })
    }

    /// Learns of new partitions, which change where keys go.
    pub(super) fn refresh(&mut self) -> Result<(), Failure> {
        self.topic = self.cluster.topic(&self.topic.name)?;
        Ok(())
    }

    pub(super) fn queue(&mut self, record: Record) {
        let partition = self.only_partition.unwrap_or_else(|| match &record.key {
            Some(key) => partition_for_key(key, self.topic.partitions.len()) as i32,
            None => self.sticky_partition(size(&record)),
        });
        self.queues.entry(partition).or_default().records.push_back(record);
    }

    fn sticky_partition(&mut self, bytes: usize) -> i32 {
        self.sticky_bytes += bytes;
        if self.sticky_bytes > self.batch_bytes {
            (self.sticky, self.sticky_bytes) = (self.sticky + 1, bytes);
        }
        let count = self.topic.partitions.len();
        let mut in_turn = (self.sticky..self.sticky + count).map(|turn| turn % count);
        let led = in_turn.find(|&index| self.topic.partitions[index].leader.is_some());
        self.sticky = led.unwrap_or(self.sticky % count);
        self.sticky as i32
    }

    /// Returns once every queued record is acknowledged. After an error it must not be used again.
    pub(super) fn flush(&mut self) -> Result<()> {
        loop {
            let mut batches = BTreeMap::new();
            for (&index, queue) in self.queues.iter_mut().filter(|(_, it)| !it.records.is_empty()) {
                let builder = Builder::new(self.codec);
                let builder = builder.producer(self.id.id, self.id.epoch, queue.sequence);
                let partition = TopicPartition::new(&self.topic.name, index);
                batches.insert(partition, queue.next_batch(builder, self.batch_bytes));
            }
            if batches.is_empty() {
                return Ok(());
            }
            // Every answer is counted before any failure is reported.
            let answers = self.cluster.produce(&batches).into_iter();
            let settled = answers.map(|(partition, answer)| self.settle(&partition, answer));
            Vec::from_iter(settled).into_iter().collect::<Result<()>>()?;
        }
    }

    fn settle(&mut self, partition: &TopicPartition, answer: Result<(), Failure>) -> Result<()> {
        let queue = self.queues.get_mut(&partition.index).expect("its batch came from there");
        let count = queue.in_flight;
        match answer {
            Ok(()) => {
                queue.records.drain(..count);
                queue.sequence = queue.sequence.wrapping_add(count as i32) & i32::MAX;
                self.acknowledged += count as u64;
                Ok(())
            }
            // Nothing of it was stored, so its records can go again in smaller batches.
            Err(Failure::Refused { code: MessageTooLarge | RecordListTooLarge, .. })
                if count > 1 =>
            {
                let refused_bytes: usize = queue.records.range(..count).map(size).sum();
                self.batch_bytes = self.batch_bytes.min(refused_bytes / 2);
                Ok(())
            }
            Err(failure) => Err(failure).with_context(|| {
                let (first, last) = (queue.records[0].line, queue.records[count - 1].line);
                match count {
                    1 => format!("{partition} did not acknowledge line {first}"),
                    _ => {
                        format!("{partition} did not acknowledge its part of lines {first}-{last}")
                    }
                }
            }),
        }
    }
}

impl Queue {
    fn next_batch(&mut self, mut builder: Builder, limit_bytes: usize) -> Bytes {
        let mut bytes = 0;
        self.in_flight = 0;
        for record @ Record { timestamp, key, value, headers, .. } in &self.records {
            bytes += size(record);
            if bytes > limit_bytes && self.in_flight > 0 {
                break;
            }
            let headers = headers.iter().map(|(key, value)| (&key[..], value.as_deref()));
            let (key, value) = (key.as_deref(), value.as_deref());
            builder = builder.record_with_headers(*timestamp, key, value, headers);
            self.in_flight += 1;
        }
        builder.build()
    }
}

fn size(record: &Record) -> usize {
    record.line_bytes + RECORD_OVERHEAD_BYTES
}
