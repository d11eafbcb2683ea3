//! The common requests, each valid at every version of its API.
//!
//! These are kafka-protocol's own types, so their `with_*` methods adjust anything else.

use bytes::Bytes;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::offset_for_leader_epoch_request::{
    OffsetForLeaderPartition, OffsetForLeaderTopic,
};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{
    BrokerId, CreateTopicsRequest, DeleteTopicsRequest, FetchRequest, InitProducerIdRequest,
    ListOffsetsRequest, MetadataRequest, OffsetForLeaderEpochRequest, ProduceRequest, TopicName,
};
use kafka_protocol::protocol::StrBytes;
use uuid::Uuid;

/// For [`list_offsets`]: the offset that the next record will get.
pub const LATEST: i64 = -1;
/// For [`list_offsets`]: the first offset in the log.
pub const EARLIEST: i64 = -2;
/// For [`list_offsets`] from version 7: the record with the largest timestamp.
pub const MAX_TIMESTAMP: i64 = -3;

const CONSUMER: BrokerId = BrokerId(-1);
const TIMEOUT_MS: i32 = 30_000;
/// A consumer's default `max.partition.fetch.bytes`.
const PARTITION_MAX_BYTES: i32 = 1 << 20;

/// Produce and Fetch address a topic by name up to version 12, and by id after that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    pub name: TopicName,
    pub id: Uuid,
}

impl Topic {
    /// A topic whose id is not known, for versions that use names.
    pub fn named(name: &str) -> Self {
        Self { name: TopicName(text(name)), id: Uuid::nil() }
    }
}

/// Asks about these topics, which the broker may create.
pub fn metadata(names: &[&str]) -> MetadataRequest {
    let topic = |name| MetadataRequestTopic::default().with_name(Some(TopicName(text(name))));
    MetadataRequest::default().with_topics(Some(names.iter().copied().map(topic).collect()))
}

/// Creates a topic with one replica and these settings.
pub fn create_topic(name: &str, partitions: i32, settings: &[(&str, &str)]) -> CreateTopicsRequest {
    let setting = |&(key, value): &(&str, &str)| {
        CreatableTopicConfig::default().with_name(text(key)).with_value(Some(text(value)))
    };
    let topic = CreatableTopic::default()
        .with_name(TopicName(text(name)))
        .with_num_partitions(partitions)
        .with_replication_factor(1)
        .with_configs(settings.iter().map(setting).collect());
    CreateTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(TIMEOUT_MS)
}

/// Deletes a topic by name. The name moved in version 6, so this request suits `version` alone.
pub fn delete_topic(version: i16, name: &str) -> DeleteTopicsRequest {
    let name = TopicName(text(name));
    let request = DeleteTopicsRequest::default().with_timeout_ms(TIMEOUT_MS);
    match version {
        ..6 => request.with_topic_names(vec![name]),
        6.. => request.with_topics(vec![DeleteTopicState::default().with_name(Some(name))]),
    }
}

/// Appends records to each `(partition, records)`, with acks=all.
pub fn produce(
    topic: &Topic,
    partitions: impl IntoIterator<Item = (i32, Bytes)>,
) -> ProduceRequest {
    let partition = |(index, records)| {
        PartitionProduceData::default().with_index(index).with_records(Some(records))
    };
    let topic = TopicProduceData::default()
        .with_name(topic.name.clone())
        .with_topic_id(topic.id)
        .with_partition_data(partitions.into_iter().map(partition).collect());
    ProduceRequest::default().with_acks(-1).with_timeout_ms(TIMEOUT_MS).with_topic_data(vec![topic])
}

/// Reads up to 1 MiB from each `(partition, offset)`, without waiting and outside any session.
pub fn fetch(topic: &Topic, partitions: impl IntoIterator<Item = (i32, i64)>) -> FetchRequest {
    let partition = |(index, offset)| {
        FetchPartition::default()
            .with_partition(index)
            .with_fetch_offset(offset)
            .with_partition_max_bytes(PARTITION_MAX_BYTES)
    };
    let topic = FetchTopic::default()
        .with_topic(topic.name.clone())
        .with_topic_id(topic.id)
        .with_partitions(partitions.into_iter().map(partition).collect());
    FetchRequest::default().with_topics(vec![topic])
}

/// Asks for the first offset at or after a time, or for [`LATEST`] and its kin.
pub fn list_offsets(topic: &Topic, partition: i32, timestamp: i64) -> ListOffsetsRequest {
    let partition =
        ListOffsetsPartition::default().with_partition_index(partition).with_timestamp(timestamp);
    let topic =
        ListOffsetsTopic::default().with_name(topic.name.clone()).with_partitions(vec![partition]);
    ListOffsetsRequest::default()
        .with_replica_id(CONSUMER)
        .with_topics(vec![topic])
        .with_timeout_ms(TIMEOUT_MS)
}

/// Asks where a leader epoch ended.
pub fn offset_for_leader_epoch(
    topic: &Topic,
    partition: i32,
    leader_epoch: i32,
) -> OffsetForLeaderEpochRequest {
    let partition = OffsetForLeaderPartition::default()
        .with_partition(partition)
        .with_leader_epoch(leader_epoch);
    let topic = OffsetForLeaderTopic::default()
        .with_topic(topic.name.clone())
        .with_partitions(vec![partition]);
    OffsetForLeaderEpochRequest::default().with_replica_id(CONSUMER).with_topics(vec![topic])
}

/// Asks for a new id for an idempotent producer outside any transaction.
pub fn init_producer_id() -> InitProducerIdRequest {
    InitProducerIdRequest::default()
        .with_transactional_id(None)
        .with_transaction_timeout_ms(TIMEOUT_MS)
}

pub(crate) fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}
