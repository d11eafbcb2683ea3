//! DescribeTopicPartitions: what Metadata says of topics, in order of name and a page at a time.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_topic_partitions_response::{
    Cursor, DescribeTopicPartitionsResponsePartition as Partition,
    DescribeTopicPartitionsResponseTopic as DescribedTopic,
};
use kafka_protocol::messages::{
    DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse, TopicName,
};
use skidway_cluster::Topic;
use skidway_cluster::acl::{Operation, ResourceType};

use super::metadata::{ENTRY_BYTES, INTERNAL_TOPICS, why_missing};
use super::topology::{broker_ids, describe_partition};
use super::{Access, Call, Outcome, text};
use crate::connection::Answer;
use crate::runtime::yield_if_needed;
use crate::view::View;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: DescribeTopicPartitionsRequest,
) -> Outcome {
    let view = call.core.view();
    let asked: BTreeSet<_> = request.topics.iter().map(|topic| topic.name.as_str()).collect();
    let (first_name, first_index) = match &request.cursor {
        None => ("", 0),
        Some(cursor) => match usize::try_from(cursor.partition_index) {
            Ok(index) if asked.is_empty() || asked.contains(cursor.topic_name.as_str()) => {
                (cursor.topic_name.as_str(), index)
            }
            _ => return refuse(call, &request),
        },
    };
    let all = view.image.topics_from(first_name).take_while(|_| asked.is_empty());
    let all = all.map(|topic| &*topic.name);
    let all = all.filter(|name| access.has(Operation::Describe, ResourceType::Topic, name));
    let (named_ones, denied): (Vec<&str>, Vec<&str>) = (asked.range(first_name..))
        .partition(|name| access.check_topic(Operation::Describe, name).is_ok());
    let names = named_ones.into_iter().chain(all);

    let limit = call.core.node.settings.max_request_partition_size_limit;
    let mut room = limit.min(request.response_partition_limit.max(1) as usize);
    let (mut response, mut bytes) = (DescribeTopicPartitionsResponse::default(), 0);
    for name in names {
        let cursor = |index| {
            Cursor::default()
                .with_topic_name(TopicName(text(name)))
                .with_partition_index(index as i32)
        };
        if room == 0 {
            response.next_cursor = Some(cursor(0));
            break;
        }
        let mut described = named(name)
            .with_topic_authorized_operations(access.operations(ResourceType::Topic, name));
        described.is_internal = INTERNAL_TOPICS.contains(&name);
        if let Some(topic) = view.image.topic(name) {
            let start = if name == first_name { first_index } else { 0 };
            let end = topic.partitions.len().min(start + room);
            described.topic_id = topic.id.0;
            described.partitions =
                (start..end).map(|index| partition(call, &view, topic, index)).collect();
            response.next_cursor = (end < topic.partitions.len()).then(|| cursor(end));
        } else {
            described.error_code = why_missing(name).code();
        }
        room -= described.partitions.len();
        bytes += name.len() + ENTRY_BYTES * (1 + described.partitions.len());
        response.topics.push(described);
        if response.next_cursor.is_some() {
            break;
        }
        yield_if_needed().await;
    }
    // As in Kafka, they come last on every page, and take none of its room.
    for name in denied {
        let error = ResponseError::TopicAuthorizationFailed;
        response.topics.push(named(name).with_error_code(error.code()));
        bytes += name.len() + ENTRY_BYTES;
    }
    Ok(Answer { memory: call.reserve(bytes).await, ..call.reply(&response)? })
}

fn refuse(call: Call<'_>, request: &DescribeTopicPartitionsRequest) -> Outcome {
    let topics = request.topics.iter();
    let topics = topics
        .map(|topic| named(&topic.name).with_error_code(ResponseError::InvalidRequest.code()));
    call.reply(&DescribeTopicPartitionsResponse::default().with_topics(topics.collect()))
}

fn named(name: &str) -> DescribedTopic {
    DescribedTopic::default().with_name(Some(TopicName(text(name))))
}

/// Unlike in Metadata, having no leader is no error.
fn partition(call: Call<'_>, view: &View, topic: &Topic, index: usize) -> Partition {
    let (described, state) =
        (describe_partition(call, view, topic, index), &topic.partitions[index]);
    Partition::default()
        .with_partition_index(described.partition_index)
        .with_leader_id(described.leader_id)
        .with_leader_epoch(described.leader_epoch)
        .with_replica_nodes(described.replica_nodes)
        .with_isr_nodes(described.isr_nodes)
        .with_offline_replicas(described.offline_replicas)
        .with_eligible_leader_replicas(Some(broker_ids(&state.eligible)))
        .with_last_known_elr(Some(broker_ids(&state.doubted)))
}
