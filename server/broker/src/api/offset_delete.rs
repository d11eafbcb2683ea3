//! OffsetDelete: forgets a group's place in topics that it no longer reads.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError::{self, UnknownTopicOrPartition};
use kafka_protocol::messages::offset_delete_request::OffsetDeleteRequestTopic;
use kafka_protocol::messages::offset_delete_response::{
    OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};
use kafka_protocol::messages::{OffsetDeleteRequest, OffsetDeleteResponse};
use serde_json::json;
use skidway_cluster::acl::{Operation, ResourceType};

use super::coordinators::{UNSURE, ask_coordinator, code, is_unsure, kept};
use super::{Access, Call, Outcome};

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: OffsetDeleteRequest,
) -> Outcome {
    let refusal =
        |error| OffsetDeleteResponse::default().with_error_code(ResponseError::code(&error));
    if let Err(error) = access.check(Operation::Delete, ResourceType::Group, &request.group_id) {
        return call.reply(&refusal(error));
    }
    let view = call.core.view();
    let existing = |topic: &OffsetDeleteRequestTopic| {
        0..view.image.topic(&topic.name).map_or(0, |topic| topic.partitions.len() as i32)
    };
    let rights = Vec::from_iter(
        request.topics.iter().map(|it| access.check_topic(Operation::Read, &it.name)),
    );
    let allowed =
        || request.topics.iter().zip(&rights).filter_map(|(it, right)| right.is_ok().then_some(it));
    let doomed = allowed().map(|topic| {
        (
            kept(&topic.name),
            topic.partitions.iter().map(|partition| partition.partition_index).collect(),
        )
    });
    let doomed = doomed.collect();
    let outcomes = match ask_coordinator(call, &request.group_id, |it, now, group| {
        it.delete_offsets(now, group, doomed)
    })
    .await
    {
        Ok(outcomes) => outcomes,
        Err(error) => {
            call.audit_doubt(is_unsure(&error).then_some(request.group_id.as_str()), &UNSURE);
            return call.reply(&refusal(error));
        }
    };
    let deleted = allowed().zip(&outcomes).filter(|(_, outcome)| outcome.is_ok());
    let deleted = deleted.filter(|(topic, _)| !existing(topic).is_empty());
    let deleted = BTreeSet::from_iter(deleted.map(|(topic, _)| topic.name.as_str()));
    if !deleted.is_empty() {
        let group = format!("Group:{}", request.group_id.as_str());
        call.audit_change(&group, json!({ "topics": deleted }), None);
    }

    let mut outcomes = outcomes.into_iter();
    let topics = request.topics.iter().zip(&rights).map(|(topic, right)| {
        let outcome = right.and_then(|()| outcomes.next().expect("each topic has an outcome"));
        let existing = existing(topic);
        let partitions = topic.partitions.iter().map(|partition| {
            let index = partition.partition_index;
            let outcome = if right.is_err() || existing.contains(&index) {
                outcome
            } else {
                Err(UnknownTopicOrPartition)
            };
            OffsetDeleteResponsePartition::default()
                .with_partition_index(index)
                .with_error_code(code(&outcome))
        });
        OffsetDeleteResponseTopic::default()
            .with_name(topic.name.clone())
            .with_partitions(partitions.collect())
    });
    call.reply(&OffsetDeleteResponse::default().with_topics(topics.collect()))
}
