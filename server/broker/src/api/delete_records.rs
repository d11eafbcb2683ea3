//! DeleteRecords: moves partitions' start offsets forward, durably, on every replica that is in sync.

use std::collections::BTreeMap;
use std::time::Instant;

use futures_util::{StreamExt, stream};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::delete_records_response::{
    DeleteRecordsPartitionResult, DeleteRecordsTopicResult,
};
use kafka_protocol::messages::{DeleteRecordsRequest, DeleteRecordsResponse, TopicName};
use serde_json::json;
use skidway_cluster::acl::Operation;
use skidway_storage::{Offset, PartitionId, ReadError, by_deadline};

use super::metadata::INTERNAL_TOPICS;
use super::scatter::{by_topic, scatter};
use super::{Access, Call, Outcome};
use crate::core::{Core, client_error, commit_error};
use crate::runtime::yield_if_needed;
use crate::view::TopicKey;

/// Asks for all records that have been acknowledged.
const HIGH_WATERMARK: i64 = -1;

/// On each core. A partition takes two syncs, which can overlap those of others.
const PARTITIONS_AT_ONCE: usize = 8;

/// Where this replica now starts, and whether the others have followed.
type Answer = Result<(Offset, Result<(), ResponseError>), ResponseError>;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: DeleteRecordsRequest,
) -> Outcome {
    // For a partition that is named twice the last offset counts, as in Kafka.
    let mut asked = BTreeMap::new();
    for topic in request.topics {
        for partition in topic.partitions {
            asked.insert((topic.name.clone(), partition.partition_index), partition.offset);
        }
    }
    let (view, deadline) = (call.core.view(), call.deadline(request.timeout_ms));
    let mut last_topic = None;
    let questions = asked.iter().map(|((name, index), &offset)| {
        last_topic.take_if(|(last, _)| *last != name);
        last_topic.get_or_insert_with(|| (name, access.check_topic(Operation::Delete, name))).1?;
        let (core, id) = view.route(&TopicKey::Name(name.0.clone()), *index)?;
        if INTERNAL_TOPICS.contains(&name.as_str()) {
            return Err(ResponseError::InvalidTopicException);
        }
        Ok((core, (id, offset)))
    });
    let send = |owner, questions: Vec<(PartitionId, i64)>| {
        call.core.mailbox(owner).ask(async move |owner| {
            let deletions =
                questions.into_iter().map(|(id, offset)| delete(&owner, id, offset, deadline));
            stream::iter(deletions).buffered(PARTITIONS_AT_ONCE).collect().await
        })
    };
    let answers = scatter(questions, send).await;
    audit(call, asked.keys().zip(&answers));

    let partitions = asked.into_keys().zip(answers).map(|((name, index), answer)| {
        let result = DeleteRecordsPartitionResult::default().with_partition_index(index);
        let result = match answer.and_then(|(start, followed)| followed.map(|()| start)) {
            Ok(start) => result.with_low_watermark(start.0),
            Err(error) => result.with_low_watermark(-1).with_error_code(error.code()),
        };
        (name, result)
    });
    let topics = by_topic(partitions).map(|(name, partitions)| {
        DeleteRecordsTopicResult::default().with_name(name).with_partitions(partitions)
    });
    call.reply(&DeleteRecordsResponse::default().with_topics(topics.collect()))
}

fn audit<'a>(call: Call<'_>, outcomes: impl Iterator<Item = (&'a (TopicName, i32), &'a Answer)>) {
    let changed = outcomes.filter_map(|((name, index), outcome)| {
        let (start, followed) = outcome.ok()?;
        Some(((name.as_str(), followed.is_ok()), json!({ "partition": index, "before": start.0 })))
    });
    for ((name, is_sure), partitions) in by_topic(changed) {
        let error = (!is_sure).then_some("not every replica has followed");
        call.audit_change(&format!("Topic:{name}"), json!({ "partitions": partitions }), error);
    }
}

async fn delete(core: &Core, id: PartitionId, offset: i64, deadline: Instant) -> Answer {
    yield_if_needed().await;
    let replica = core.replica(id)?;
    let term = replica.term()?;
    if replica.is_only_compacted() {
        return Err(ResponseError::PolicyViolation);
    }
    let offset =
        if offset == HIGH_WATERMARK { term.log().high_watermark() } else { Offset(offset) };
    term.log().delete_before(offset).await.map_err(|error| match error {
        ReadError::OutOfRange => ResponseError::OffsetOutOfRange,
        ReadError::Storage(error) => client_error(error),
    })?;
    let (start, deleted) = (replica.whole_log().start_offset(), term.log().deleted_before());
    let followed = async {
        term.all_start_at(deleted).await.map_err(commit_error)?;
        replica.record_deletion().await.then_some(()).ok_or(ResponseError::RequestTimedOut)
    };
    let followed = by_deadline(&core.executor, deadline, followed).await;
    Ok((start, followed.unwrap_or(Err(ResponseError::RequestTimedOut))))
}
