//! Produce: one batch for each partition, answered when all are stored or, for acks=all, committed.

use std::hash::RandomState;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use hashlink::LinkedHashMap;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_request::TopicProduceData;
use kafka_protocol::messages::produce_response::{
    BatchIndexAndErrorMessage, LeaderIdAndEpoch, NodeEndpoint, PartitionProduceResponse,
    TopicProduceResponse,
};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_storage::AppendError;
use skidway_storage::batch::{Header, Rejection};
use skidway_storage::producers::SequenceError;

use super::internal_topics::COORDINATED;
use super::leader_hints::{Leader, LeaderHints};
use super::scatter::{by_topic, scatter};
use super::transactions::{known_refusal, protocol};
use super::{Access, Call, Outcome, text};
use crate::budget::Charge;
use crate::connection::{Answer, Hangup};
use crate::core::{Append, AppendFailure, Appended, Writer, client_error};
use crate::metrics::{Passage, Trace, Traffic};
use crate::view::TopicKey;

const STORAGE_ERROR_SINCE: i16 = 4;
const ZSTD_SINCE: i16 = 7;
const LEADER_HINTS_SINCE: i16 = 10;
const ABORTABLE_SINCE: i16 = 11;
const SECOND_PROTOCOL_SINCE: i16 = 12;
const TOPIC_IDS_SINCE: i16 = 13;

const ACKS_ALL: i16 = -1;

/// The batches are on their way to their cores when this returns, which fixes their order.
pub(super) fn start<'a>(
    call: Call<'a>,
    access: Access<'a>,
    request: ProduceRequest,
    memory: Arc<Charge>,
) -> impl Future<Output = Outcome> {
    let mut topics = request.topic_data;
    topics.retain(|topic| !topic.partition_data.is_empty());
    if has_repeats(&topics) {
        topics = without_repeats(topics);
    }
    let batches = topics.iter().flat_map(|topic| &topic.partition_data);
    let may_transact = match &request.transactional_id {
        Some(id) if access.has(Operation::Write, ResourceType::TransactionalId, id) => Ok(()),
        _ if !batches.flat_map(|batch| &batch.records).any(is_transactional) => Ok(()),
        Some(id) => access.check(Operation::Write, ResourceType::TransactionalId, id),
        None => Err(ResponseError::TransactionalIdAuthorizationFailed),
    };

    let commit_by = (request.acks == ACKS_ALL).then(|| call.deadline(request.timeout_ms));
    let writer: Option<Writer> = request
        .transactional_id
        .map(|id| (id.as_str().into(), protocol(call, SECOND_PROTOCOL_SINCE)));
    let view = call.core.view();
    let mut appends = Vec::with_capacity(topics.iter().map(|t| t.partition_data.len()).sum());
    for topic in &mut topics {
        let key = key(call, topic);
        let routes = may_transact.and_then(|()| access.routes(&view, Operation::Write, &key));
        // Coordinators are their only writers, or they would not know what these hold.
        let is_internal = view.topic(&key).is_ok_and(|topic| COORDINATED.contains(&&*topic.name));
        appends.extend(topic.partition_data.iter_mut().map(|batch| {
            let records = batch.records.take().unwrap_or_default();
            let (core, partition) = routes?.to(batch.index)?;
            if !(-1..=1).contains(&request.acks) {
                return Err(ResponseError::InvalidRequiredAcks);
            }
            if is_internal {
                return Err(ResponseError::InvalidTopicException);
            }
            let may_be_zstd = call.version >= ZSTD_SINCE;
            Ok((
                core,
                Append { partition, records, may_be_zstd, commit_by, writer: writer.clone() },
            ))
        }));
    }
    let passage = Passage::begin();
    let (connection, shared) = (call.connection.admission.id, passage.clone());
    let outcomes = scatter(appends, move |core, batches| {
        call.core.mailbox(core).append(connection, batches, memory.clone(), shared.clone())
    });

    async move {
        let awaited = Instant::now();
        let outcomes = outcomes.await;
        let mut trace = Trace { stages: passage.end(awaited), subject: None };
        count(call, &topics, &outcomes);
        if request.acks == 0 {
            return match outcomes.into_iter().find_map(Result::err) {
                Some(failure) => Err(Hangup::SilentProduce(failure.to_string())),
                None => Ok(Answer { trace, ..Answer::default() }),
            };
        }
        let (mut outcomes, mut hints) =
            (outcomes.into_iter(), LeaderHints::new(call, LEADER_HINTS_SINCE));
        let topics = topics.into_iter().map(|topic| {
            let partitions =
                topic.partition_data.iter().zip(&mut outcomes).map(|(batch, outcome)| {
                    let mut leader = LeaderIdAndEpoch::default();
                    if let Err(AppendFailure::Refused(error)) = outcome
                        && let Some(hint) = hints.hint(error, &key(call, &topic), batch.index)
                    {
                        (leader.leader_id, leader.leader_epoch) = hint;
                    }
                    let response = outcome.map_or_else(|failure| failed(call, failure), succeeded);
                    trace.consider(|| key(call, &topic), batch.index, response.error_code);
                    response.with_current_leader(leader).with_index(batch.index)
                });
            TopicProduceResponse::default()
                .with_partition_responses(partitions.collect())
                .with_name(topic.name)
                .with_topic_id(topic.topic_id)
        });
        let response = ProduceResponse::default().with_responses(topics.collect());
        let leaders = hints.leaders().map(|Leader { id, host, port, rack }| {
            NodeEndpoint::default().with_node_id(id).with_host(host).with_port(port).with_rack(rack)
        });
        Ok(Answer { trace, ..call.reply(&response.with_node_endpoints(leaders.collect()))? })
    }
}

/// Bytes and records are counted where they are appended.
fn count(
    call: Call<'_>,
    topics: &[TopicProduceData],
    outcomes: &[Result<Appended, AppendFailure>],
) {
    let (view, mut outcomes) = (call.core.view(), outcomes.iter());
    for topic in topics {
        let batches = topic.partition_data.len();
        let failed_produces =
            outcomes.by_ref().take(batches).filter(|it| it.is_err()).count() as u64;
        if let Ok(topic) = view.topic(&key(call, topic)) {
            let traffic =
                Traffic { produces: batches as u64, failed_produces, ..Traffic::default() };
            call.core.instruments.borrow_mut().count(topic.id, traffic);
        }
    }
}

fn key(call: Call<'_>, topic: &TopicProduceData) -> TopicKey {
    match call.version {
        TOPIC_IDS_SINCE.. => TopicKey::Id(topic.topic_id),
        _ => TopicKey::Name(topic.name.0.clone()),
    }
}

/// Whether a topic, or a partition within one, is named twice. No client does that.
fn has_repeats(topics: &[TopicProduceData]) -> bool {
    fn any_twice<T: Ord>(items: impl ExactSizeIterator<Item = T>) -> bool {
        items.len() > 1 && {
            let mut items: Vec<_> = items.collect();
            items.sort_unstable();
            items.array_windows().any(|[one, next]| one == next)
        }
    }
    any_twice(topics.iter().map(|topic| (&topic.name, topic.topic_id)))
        || topics.iter().any(|topic| any_twice(topic.partition_data.iter().map(|data| data.index)))
}

/// Of two batches for one partition, Kafka takes the last.
fn without_repeats(topics: Vec<TopicProduceData>) -> Vec<TopicProduceData> {
    let mut batches = LinkedHashMap::with_hasher(RandomState::new());
    for TopicProduceData { name, topic_id, partition_data, .. } in topics {
        for batch in partition_data {
            batches.replace((name.clone(), topic_id, batch.index), batch);
        }
    }
    let batches = batches.into_iter().map(|((name, id, _), batch)| ((name, id), batch));
    let topics = by_topic(batches).map(|((name, id), batches)| {
        TopicProduceData::default().with_name(name).with_topic_id(id).with_partition_data(batches)
    });
    topics.collect()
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
    response.with_error_code(call.known_error(code(call, failure), STORAGE_ERROR_SINCE).code())
}

fn code(call: Call<'_>, failure: AppendFailure) -> ResponseError {
    match failure {
        // Clients would take these for news of the partition's leader, or give up.
        AppendFailure::Refused(ResponseError::CoordinatorNotAvailable) => {
            ResponseError::NotEnoughReplicas
        }
        AppendFailure::Refused(ResponseError::ConcurrentTransactions)
            if call.version < SECOND_PROTOCOL_SINCE =>
        {
            ResponseError::NotEnoughReplicas
        }
        AppendFailure::Refused(error) => known_refusal(call, error, ABORTABLE_SINCE),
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
            AppendError::Sequence(SequenceError::StoredLongAgo { .. }) => {
                ResponseError::DuplicateSequenceNumber
            }
            AppendError::Sequence(SequenceError::OutsideTransaction { .. }) => {
                ResponseError::InvalidTxnState
            }
            AppendError::TooLarge { .. } => ResponseError::RecordListTooLarge,
            AppendError::Storage(error) => client_error(error),
        },
    }
}
