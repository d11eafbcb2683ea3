//! Writing batches, reading them, and finding offsets.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::produce_response::PartitionProduceResponse;
use kafka_protocol::messages::{
    BrokerId, FetchRequest, FetchResponse, ListOffsetsRequest, ListOffsetsResponse, ProduceRequest,
    ProduceResponse,
};

use super::leaders::Share;
use super::{Answers, Cluster, Failure, Offsets, TopicPartition, by_topic, check, check_with};
use crate::request;

/// From each leader. Brokers exceed both limits for a first batch that is larger.
const FETCH_BYTES: i32 = 16 << 20;
const PARTITION_FETCH_BYTES: i32 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct ProducerId {
    pub id: i64,
    pub epoch: i16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    ReadUncommitted = 0,
    ReadCommitted = 1,
}

#[derive(Debug)]
pub struct Fetched {
    /// The first may start before the offset that was asked for, and the last may be cut short.
    pub batches: Bytes,
    /// The end of what a reader at this isolation may see.
    pub end_offset: i64,
    /// The first offset and the producer of each aborted transaction that the batches touch.
    pub aborted: Vec<(i64, i64)>,
}

impl Cluster {
    pub fn new_producer_id(&mut self) -> Result<ProducerId, Failure> {
        self.retrying(|cluster| {
            let response = cluster.ask_any(&request::init_producer_id())?;
            check(response.error_code)?;
            Ok(ProducerId { id: response.producer_id.0, epoch: response.producer_epoch })
        })
    }

    /// Appends a batch to each partition, with acks=all. A batch may be sent more than once, so
    /// it must carry a producer id.
    pub fn produce(&mut self, batches: &BTreeMap<TopicPartition, Bytes>) -> Answers<()> {
        let timeout_ms = self.request_timeout_ms();
        let build = |share: &Share<'_>| {
            let topics = by_topic(share.iter().copied(), |partition, _| {
                PartitionProduceData::default()
                    .with_index(partition.index)
                    .with_records(Some(batches[partition].clone()))
            });
            let topics = topics.map(|(name, partitions)| {
                TopicProduceData::default().with_name(name).with_partition_data(partitions)
            });
            let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(timeout_ms);
            request.with_topic_data(topics.collect())
        };
        let read = |response: ProduceResponse| {
            let answers = response.responses.iter().flat_map(|topic| {
                let partitions = topic.partition_responses.iter();
                partitions.map(|it| (TopicPartition::new(&topic.name, it.index), appended(it)))
            });
            Ok(answers.collect())
        };
        self.ask_leaders(batches.keys().collect(), build, read)
    }

    /// Reads from each offset, and waits up to `wait` for a first record. It makes one attempt,
    /// so that a partition in trouble holds up no other.
    ///
    /// Leaders fill their answers in order, so raise `round` each time to give all a turn first.
    pub fn fetch(
        &mut self,
        offsets: &Offsets,
        isolation: Isolation,
        wait: Duration,
        round: usize,
    ) -> Answers<Fetched> {
        let build = |share: &Share<'_>| {
            let (later, first) = share.split_at(round % share.len());
            let topics = by_topic(first.iter().chain(later).copied(), |partition, epoch| {
                FetchPartition::default()
                    .with_partition(partition.index)
                    .with_current_leader_epoch(epoch)
                    .with_fetch_offset(offsets[partition])
                    .with_partition_max_bytes(PARTITION_FETCH_BYTES)
            });
            let topics = topics.map(|(name, partitions)| {
                FetchTopic::default().with_topic(name).with_partitions(partitions)
            });
            FetchRequest::default()
                .with_max_wait_ms(wait.as_millis() as i32)
                .with_min_bytes(1)
                .with_max_bytes(FETCH_BYTES)
                .with_isolation_level(isolation as i8)
                .with_topics(topics.collect())
        };
        let read = |response: FetchResponse| {
            check(response.error_code)?;
            let answers = response.responses.iter().flat_map(|topic| {
                topic.partitions.iter().map(|it| {
                    (TopicPartition::new(&topic.topic, it.partition_index), fetched(it, isolation))
                })
            });
            Ok(answers.collect())
        };
        self.ask_leaders_once(&Vec::from_iter(offsets.keys()), wait, build, read)
    }

    /// The first offset at or after a time, or -1 if there is none. The time may also be
    /// [`request::EARLIEST`] or [`request::LATEST`].
    pub fn list_offsets<'a>(
        &mut self,
        partitions: impl IntoIterator<Item = &'a TopicPartition>,
        timestamp: i64,
        isolation: Isolation,
    ) -> Answers<i64> {
        let build = |share: &Share<'_>| {
            let topics = by_topic(share.iter().copied(), |partition, epoch| {
                ListOffsetsPartition::default()
                    .with_partition_index(partition.index)
                    .with_current_leader_epoch(epoch)
                    .with_timestamp(timestamp)
            });
            let topics = topics.map(|(name, partitions)| {
                ListOffsetsTopic::default().with_name(name).with_partitions(partitions)
            });
            ListOffsetsRequest::default()
                .with_replica_id(BrokerId(-1))
                .with_isolation_level(isolation as i8)
                .with_topics(topics.collect())
        };
        let read = |response: ListOffsetsResponse| {
            let answers = response.topics.iter().flat_map(|topic| {
                topic.partitions.iter().map(|it| {
                    let offset = check(it.error_code).map(|()| it.offset);
                    (TopicPartition::new(&topic.name, it.partition_index), offset)
                })
            });
            Ok(answers.collect())
        };
        self.ask_leaders(partitions.into_iter().collect(), build, read)
    }
}

fn appended(answer: &PartitionProduceResponse) -> Result<(), Failure> {
    // What is wrong with a record says more than that its batch was refused.
    let of_a_record = answer.record_errors.first().map(|it| &it.batch_index_error_message);
    let message = of_a_record.filter(|message| message.is_some());
    check_with(answer.error_code, message.unwrap_or(&answer.error_message))
}

fn fetched(data: &PartitionData, isolation: Isolation) -> Result<Fetched, Failure> {
    check(data.error_code)?;
    let aborted = data.aborted_transactions.iter().flatten();
    Ok(Fetched {
        batches: data.records.clone().unwrap_or_default(),
        end_offset: match isolation {
            Isolation::ReadUncommitted => data.high_watermark,
            Isolation::ReadCommitted => data.last_stable_offset,
        },
        aborted: aborted.map(|it| (it.first_offset, it.producer_id.0)).collect(),
    })
}
