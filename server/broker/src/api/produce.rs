//! Produce: one batch for each partition, answered when all are stored.

use std::hash::RandomState;
use std::sync::Arc;

use bytes::Bytes;
use hashlink::LinkedHashMap;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_response::{
    BatchIndexAndErrorMessage, PartitionProduceResponse, TopicProduceResponse,
};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse, TopicName};
use skidway_storage::AppendError;
use skidway_storage::batch::{Header, Rejection};
use skidway_storage::producers::SequenceError;

use super::scatter::{by_topic, scatter};
use super::{Call, Outcome, text};
use crate::budget::Charge;
use crate::connection::{Answer, Hangup};
use crate::core::{Append, AppendFailure, Appended, client_error};
use crate::view::TopicKey;

const STORAGE_ERROR_SINCE: i16 = 4;
const ZSTD_SINCE: i16 = 7;
const TOPIC_IDS_SINCE: i16 = 13;

/// The batches are on their way to their cores when this returns, which fixes their order.
pub(super) fn start(
    call: Call<'_>,
    request: ProduceRequest,
    memory: Arc<Charge>,
) -> impl Future<Output = Outcome> {
    // Of two batches for one partition, Kafka takes the last.
    let mut batches = LinkedHashMap::with_hasher(RandomState::new());
    for topic in request.topic_data {
        let key = match call.version {
            TOPIC_IDS_SINCE.. => TopicKey::Id(topic.topic_id),
            _ => TopicKey::Name(topic.name.0),
        };
        for partition in topic.partition_data {
            batches.replace((key.clone(), partition.index), partition.records.unwrap_or_default());
        }
    }
    let lacks_transactional_id =
        request.transactional_id.is_none() && batches.values().any(is_transactional);

    let view = call.core.view();
    let mut partitions = Vec::with_capacity(batches.len());
    let appends = batches.into_iter().map(|((key, index), records)| {
        let route = view.route(&key, index);
        partitions.push((key, index));
        if lacks_transactional_id {
            return Err(ResponseError::TransactionalIdAuthorizationFailed);
        }
        let (core, partition) = route?;
        if !(-1..=1).contains(&request.acks) {
            return Err(ResponseError::InvalidRequiredAcks);
        }
        if is_transactional(&records) {
            return Err(ResponseError::InvalidTxnState);
        }
        Ok((core, Append { partition, records, may_be_zstd: call.version >= ZSTD_SINCE }))
    });
    let appends: Vec<_> = appends.collect();
    let outcomes = scatter(appends, move |core, batches| {
        call.core.mailbox(core).append(call.connection.admission.id, batches, memory.clone())
    });

    async move {
        let outcomes = outcomes.await;
        call.core.latencies.borrow_mut().produce.record(call.started.elapsed());
        if request.acks == 0 {
            return match outcomes.into_iter().find_map(Result::err) {
                Some(failure) => Err(Hangup::SilentProduce(failure.to_string())),
                None => Ok(Answer::default()),
            };
        }
        let partitions = partitions.into_iter().zip(outcomes).map(|((key, index), outcome)| {
            (key, outcome.map_or_else(|failure| failed(call, failure), succeeded).with_index(index))
        });
        let topics = by_topic(partitions).map(|(key, partitions)| {
            let topic = TopicProduceResponse::default().with_partition_responses(partitions);
            match key {
                TopicKey::Name(name) => topic.with_name(TopicName(name)),
                TopicKey::Id(id) => topic.with_topic_id(id),
            }
        });
        call.reply(&ProduceResponse::default().with_responses(topics.collect()))
    }
}

fn is_transactional(records: &Bytes) -> bool {
    Header::parse(records).is_ok_and(|header| header.is_transactional())
}

fn succeeded(appended: Appended) -> PartitionProduceResponse {
    PartitionProduceResponse::default()
        .with_base_offset(appended.base_offset.0)
        .with_log_append_time_ms(appended.append_time_ms.unwrap_or(-1))
        .with_log_start_offset(appended.log_start.0)
}

fn failed(call: Call<'_>, failure: AppendFailure) -> PartitionProduceResponse {
    let mut response = PartitionProduceResponse::default().with_base_offset(-1);
    // The paths in a storage error are for the operator, and the log has them.
    if !matches!(failure, AppendFailure::Refused(_) | AppendFailure::Log(AppendError::Storage(_))) {
        response.error_message = Some(text(&failure));
    }
    if let AppendFailure::Rejected(rejection) = &failure {
        let records = rejection.record_errors().iter().map(|record| {
            BatchIndexAndErrorMessage::default()
                .with_batch_index(record.index)
                .with_batch_index_error_message(Some(text(&record.message)))
        });
        response.record_errors = records.collect();
    }
    response.with_error_code(call.known_error(code(failure), STORAGE_ERROR_SINCE).code())
}

fn code(failure: AppendFailure) -> ResponseError {
    match failure {
        AppendFailure::Refused(error) => error,
        AppendFailure::Rejected(rejection) => match rejection {
            Rejection::Corrupt { .. } => ResponseError::CorruptMessage,
            Rejection::InvalidRecord { .. } => ResponseError::InvalidRecord,
            Rejection::InvalidTimestamp { .. } => ResponseError::InvalidTimestamp,
            Rejection::TooLarge { .. } => ResponseError::MessageTooLarge,
            Rejection::UnsupportedCodec { .. } => ResponseError::UnsupportedCompressionType,
            Rejection::Undecodable { .. } => ResponseError::UnknownServerError,
        },
        AppendFailure::Log(error) => match error {
            AppendError::Sequence(SequenceError::StaleEpoch { .. }) => {
                ResponseError::InvalidProducerEpoch
            }
            AppendError::Sequence(SequenceError::OutOfOrder { .. }) => {
                ResponseError::OutOfOrderSequenceNumber
            }
            AppendError::TooLarge { .. } => ResponseError::RecordListTooLarge,
            AppendError::Storage(error) => client_error(error),
        },
    }
}
