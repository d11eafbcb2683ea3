//! Writes a response as one line, which is equal for two brokers exactly when they agree.
//!
//! A field at kafka-protocol's default is left out. What two correct brokers cannot be expected to
//! share becomes a placeholder in angle brackets, and lists whose order means nothing are sorted.

use std::collections::HashMap;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    self as m, BrokerId, GroupId, ProducerId, TopicName, api_versions_response as versions,
    create_topics_response as create, delete_topics_response as delete, fetch_response as fetch,
    list_offsets_response as list, metadata_response as metadata,
    offset_for_leader_epoch_response as epochs, produce_response as produce,
};
use kafka_protocol::protocol::StrBytes;
use skidway_storage::batch::{self, Batch, Codec, Header, Malformed, Record, TimestampType};
use uuid::Uuid;
use uuid::fmt::Hyphenated;

pub(crate) use self::raw::Raw;
use crate::batches::now_ms;

/// A time this close to the present came from a clock.
const RECENT_MS: u64 = 10 * 60 * 1000;
/// Longer keys and values are shown by length and checksum.
const MAX_QUOTED_BYTES: usize = 16;

/// What is particular to one broker's run of one scenario.
#[derive(Debug, Default)]
pub(crate) struct Context {
    pub(super) port: u16,
    /// Starts the name of each of the scenario's topics and groups.
    pub(super) prefix: String,
    pub(super) topics: HashMap<Uuid, TopicName>,
    /// The scenario's names for strings that the broker made up.
    pub(super) aliases: HashMap<String, String>,
}

pub(crate) trait Show {
    fn show(&self, context: &Context) -> String;
}

macro_rules! plainly {
    ($($type:ty),*) => {$(
        impl Show for $type {
            fn show(&self, _: &Context) -> String {
                format!("{self:?}")
            }
        }
    )*};
}

plainly!(bool, i8, i16, i32, i64, usize, BrokerId);

/// Lists each struct's fields. `field: function` shows that field through the function.
macro_rules! by_field {
    ($($type:ty { $($field:ident $(: $how:ident)?),* $(,)? })*) => {$(
        impl Show for $type {
            fn show(&self, context: &Context) -> String {
                let default = Self::default();
                let mut fields = Vec::new();
                $(if self.$field != default.$field {
                    let shown = by_field!(@how $($how)?)(&self.$field, context);
                    fields.push(format!("{}: {shown}", stringify!($field)));
                })*
                format!("{{{}}}", fields.join(", "))
            }
        }
    )*};
    (@how) => { Show::show };
    (@how $how:ident) => { $how };
}

mod admin;
mod cleanup;
mod cluster;
mod consumer_groups;
mod groups;
mod raw;
mod security;
mod transactions;

by_field! {
    m::ApiVersionsResponse {
        error_code: error, api_keys: any_order, throttle_time_ms, supported_features: any_order,
        finalized_features_epoch: chosen, finalized_features: any_order, zk_migration_ready,
    }
    versions::ApiVersion { api_key, min_version, max_version }
    versions::SupportedFeatureKey { name, min_version, max_version }
    versions::FinalizedFeatureKey { name, min_version_level, max_version_level }

    m::MetadataResponse {
        error_code: error, throttle_time_ms, brokers, cluster_id: text, controller_id,
        topics: any_order, cluster_authorized_operations,
    }
    metadata::MetadataResponseBroker { node_id, host, port: port, rack }
    metadata::MetadataResponseTopic {
        name, topic_id, error_code: error, is_internal, partitions: any_order,
        topic_authorized_operations,
    }
    metadata::MetadataResponsePartition {
        partition_index, error_code: error, leader_id, leader_epoch, replica_nodes, isr_nodes,
        offline_replicas,
    }

    m::ProduceResponse { responses: any_order, throttle_time_ms, node_endpoints }
    produce::TopicProduceResponse { name, topic_id, partition_responses: any_order }
    produce::PartitionProduceResponse {
        index, error_code: error, base_offset, log_append_time_ms: time, log_start_offset,
        record_errors, error_message: text, current_leader,
    }
    produce::BatchIndexAndErrorMessage { batch_index, batch_index_error_message: text }
    produce::LeaderIdAndEpoch { leader_id, leader_epoch }
    produce::NodeEndpoint { node_id, host, port: port, rack }

    m::FetchResponse {
        error_code: error, throttle_time_ms, session_id: chosen, responses, node_endpoints,
    }
    fetch::FetchableTopicResponse { topic, topic_id, partitions }
    fetch::PartitionData {
        partition_index, error_code: error, high_watermark, last_stable_offset, log_start_offset,
        diverging_epoch, current_leader, snapshot_id, aborted_transactions, preferred_read_replica,
        records,
    }
    fetch::AbortedTransaction { producer_id, first_offset }
    fetch::EpochEndOffset { epoch, end_offset }
    fetch::LeaderIdAndEpoch { leader_id, leader_epoch }
    fetch::NodeEndpoint { node_id, host, port: port, rack }
    fetch::SnapshotId { end_offset, epoch }

    m::ListOffsetsResponse { throttle_time_ms, topics: any_order }
    list::ListOffsetsTopicResponse { name, partitions: any_order }
    list::ListOffsetsPartitionResponse {
        partition_index, error_code: error, timestamp: time, offset, leader_epoch,
    }

    m::OffsetForLeaderEpochResponse { throttle_time_ms, topics: any_order }
    epochs::OffsetForLeaderTopicResult { topic, partitions: any_order }
    epochs::EpochEndOffset { partition, error_code: error, leader_epoch, end_offset }

    m::InitProducerIdResponse {
        error_code: error, throttle_time_ms, producer_id: allotted, producer_epoch,
    }

    m::CreateTopicsResponse { throttle_time_ms, topics: any_order }
    create::CreatableTopicResult {
        name, topic_id, error_code: error, error_message: text, topic_config_error_code: error,
        num_partitions, replication_factor, configs,
    }
    create::CreatableTopicConfigs { name, value, read_only, config_source, is_sensitive }

    m::DeleteTopicsResponse { throttle_time_ms, responses: any_order }
    delete::DeletableTopicResult { name, topic_id, error_code: error, error_message: text }
}

fn error(code: &i16, _: &Context) -> String {
    ResponseError::try_from_code(*code).map_or_else(String::new, |error| format!("{error:?}"))
}

/// Kafka lists these in the order of a hash table, so no client relies on any.
fn any_order<T: Show>(items: &[T], context: &Context) -> String {
    let mut shown: Vec<_> = items.iter().map(|item| item.show(context)).collect();
    shown.sort();
    format!("[{}]", shown.join(", "))
}

fn text(text: &Option<StrBytes>, _: &Context) -> String {
    match text.as_deref() {
        None => "null".into(),
        Some("") => "\"\"".into(),
        Some(_) => "<text>".into(),
    }
}

fn port(port: &i32, context: &Context) -> String {
    if *port == i32::from(context.port) { "<port>".into() } else { port.to_string() }
}

fn is_recent(time: i64) -> bool {
    time.abs_diff(now_ms()) < RECENT_MS
}

fn time(time: &i64, _: &Context) -> String {
    if is_recent(*time) { "<now>".into() } else { time.to_string() }
}

/// Bytes that are not record batches.
fn opaque(bytes: &[u8], _: &Context) -> String {
    quote(Some(bytes))
}

fn chosen<T>(_: &T, _: &Context) -> String {
    "<chosen>".into()
}

fn allotted(id: &ProducerId, _: &Context) -> String {
    if id.0 >= 0 { "<allotted>".into() } else { id.0.to_string() }
}

impl Show for Uuid {
    fn show(&self, context: &Context) -> String {
        let name = context.topics.get(self);
        name.map_or_else(|| "<new id>".into(), |name| format!("<id of {}>", name.show(context)))
    }
}

impl Show for StrBytes {
    fn show(&self, context: &Context) -> String {
        if let Some(alias) = context.aliases.get(self.as_str()) {
            return format!("<{alias}>");
        }
        let text = self.strip_prefix(&context.prefix).unwrap_or(self);
        match text.split_at_checked(text.len().saturating_sub(Hyphenated::LENGTH)) {
            Some((start, end)) if Uuid::try_parse(end).is_ok() => format!("{start:?}<uuid>"),
            _ => format!("{text:?}"),
        }
    }
}

impl Show for ProducerId {
    fn show(&self, context: &Context) -> String {
        let number = self.0.to_string();
        context.aliases.get(&number).map_or(number, |alias| format!("<{alias}>"))
    }
}

impl Show for TopicName {
    fn show(&self, context: &Context) -> String {
        self.0.show(context)
    }
}

impl Show for GroupId {
    fn show(&self, context: &Context) -> String {
        self.0.show(context)
    }
}

impl<T: Show> Show for Option<T> {
    fn show(&self, context: &Context) -> String {
        self.as_ref().map_or_else(|| "null".into(), |value| value.show(context))
    }
}

impl<T: Show> Show for Vec<T> {
    fn show(&self, context: &Context) -> String {
        let shown: Vec<_> = self.iter().map(|item| item.show(context)).collect();
        format!("[{}]", shown.join(", "))
    }
}

/// Record batches. They are shown inflated, since two compressors never agree byte for byte.
impl Show for Bytes {
    fn show(&self, context: &Context) -> String {
        let shown = batch::batches(self).map(|batch| {
            match batch.and_then(|batch| show_batch(&batch, context)) {
                Ok(shown) => shown,
                Err(Malformed::Incomplete) => "part of a batch".into(),
                Err(malformed) => format!("unreadable: {malformed}"),
            }
        });
        format!("[{}]", shown.collect::<Vec<_>>().join(", "))
    }
}

fn show_batch(batch: &Batch<'_>, context: &Context) -> Result<String, Malformed> {
    batch.verify_crc()?;
    let header = batch.header();
    let mut parts = vec![
        format!("{}..={}", header.base_offset, header.last_offset()),
        format!("epoch {}", header.leader_epoch.0),
        format!("max time {}", time(&header.max_timestamp, context)),
    ];
    let Header { producer_id: id, producer_epoch: epoch, base_sequence: sequence, .. } = *header;
    let unusual = [
        (header.codec() != Codec::None, header.codec().to_string()),
        (header.timestamp_type() == TimestampType::LogAppendTime, "LogAppendTime".into()),
        (
            (id, epoch, sequence) != (-1, -1, -1),
            format!("producer ({}, {epoch}, {sequence})", ProducerId(id).show(context)),
        ),
        (header.is_transactional(), "transactional".into()),
        (header.is_control(), "control".into()),
    ];
    parts.extend(unusual.into_iter().filter_map(|(applies, part)| applies.then_some(part)));
    batch.for_each_record(|record| parts.push(show_record(record, context)))?;
    Ok(format!("({})", parts.join("; ")))
}

fn show_record(record: Record<'_>, context: &Context) -> String {
    let Record { offset, timestamp, key, value, headers } = record;
    let mut shown =
        format!("{offset}@{} {}={}", time(&timestamp, context), quote(key), quote(value));
    shown.extend(headers.map(|(key, value)| format!(" {}:{}", quote(Some(key)), quote(value))));
    shown
}

fn quote(bytes: Option<&[u8]>) -> String {
    match bytes {
        None => "null".into(),
        Some(short) if short.len() <= MAX_QUOTED_BYTES => format!("'{}'", short.escape_ascii()),
        Some(long) => format!("{} bytes #{:08x}", long.len(), crc32c::crc32c(long)),
    }
}

impl<A: Show, B: Show> Show for (A, B) {
    fn show(&self, context: &Context) -> String {
        format!("{} and {}", self.0.show(context), self.1.show(context))
    }
}
