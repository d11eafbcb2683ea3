//! ConsumerGroupDescribe: groups of the consumer protocol, with each member's way to its target.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError::{
    GroupAuthorizationFailed, GroupIdNotFound, InvalidGroupId, TopicAuthorizationFailed,
};
use kafka_protocol::messages::consumer_group_describe_response::{
    Assignment, DescribedGroup, Member, TopicPartitions,
};
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, TopicName,
};
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_cluster::{Image, TopicId};
use skidway_coordinator::{ConsumerDescription, Partitions, by_topic};

use super::coordinators::{allowed, ask_each, drop_repeats, large_reply};
use super::{Access, Call, Outcome, text};

const CLASSIC_MEMBER: i8 = 0;
const CONSUMER_MEMBER: i8 = 1;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: ConsumerGroupDescribeRequest,
) -> Outcome {
    let mut groups = request.group_ids;
    drop_repeats(&mut groups, Clone::clone);
    let questions = allowed(&access, Operation::Describe, &groups);
    let outcomes =
        ask_each(call.core, questions, |it, _, group, ()| Ok(it.describe_consumer(group))).await;

    let view = call.core.view();
    let groups = groups.into_iter().zip(outcomes).map(|(id, outcome)| {
        let mut group = match outcome {
            Err(error @ GroupAuthorizationFailed) => {
                DescribedGroup::default().with_error_code(error.code())
            }
            _ if id.is_empty() => DescribedGroup::default().with_error_code(InvalidGroupId.code()),
            Ok(Some(description)) if has_hidden_topic(&access, &description, &view.image) => {
                DescribedGroup::default()
                    .with_error_code(TopicAuthorizationFailed.code())
                    .with_error_message(Some("The group has a topic that the ACLs hide.".into()))
            }
            Ok(Some(description)) => describe(description, &view.image),
            Ok(None) => DescribedGroup::default()
                .with_error_code(GroupIdNotFound.code())
                .with_error_message(Some("There is no consumer group with this id.".into())),
            Err(error) => DescribedGroup::default().with_error_code(error.code()),
        };
        if request.include_authorized_operations && group.error_code == 0 {
            group.authorized_operations = access.operations(ResourceType::Group, &id);
        }
        group.with_group_id(id)
    });
    large_reply(call, &ConsumerGroupDescribeResponse::default().with_groups(groups.collect())).await
}

fn has_hidden_topic(access: &Access<'_>, group: &ConsumerDescription, image: &Image) -> bool {
    let partitions = group.members.iter().flat_map(|it| it.assigned.iter().chain(&it.target));
    let ids = BTreeSet::from_iter(partitions.map(|&(id, _)| TopicId(id)));
    let mut topics = ids.into_iter().filter_map(|id| image.topic_by_id(id));
    topics.any(|topic| access.check_topic(Operation::Describe, &topic.name).is_err())
}

fn describe(group: ConsumerDescription, image: &Image) -> DescribedGroup {
    let members = group.members.into_iter().map(|described| {
        let topics = described.topics.iter().map(|name| TopicName(text(name)));
        Member::default()
            .with_member_id(text(described.member.id))
            .with_instance_id(described.member.instance_id.map(text))
            .with_rack_id(described.rack_id.map(text))
            .with_member_epoch(described.epoch)
            .with_client_id(text(described.client_id))
            .with_client_host(text(described.client_host))
            .with_subscribed_topic_names(topics.collect())
            .with_subscribed_topic_regex(Some(text(described.pattern)))
            .with_assignment(assignment(&described.assigned, image))
            .with_target_assignment(assignment(&described.target, image))
            .with_member_type(if described.is_classic { CLASSIC_MEMBER } else { CONSUMER_MEMBER })
    });
    DescribedGroup::default()
        .with_group_state(group.state.into())
        .with_group_epoch(group.epoch)
        .with_assignment_epoch(group.assignment_epoch)
        .with_assignor_name(text(group.assignor))
        .with_members(members.collect())
}

/// A deleted topic has no name, and is left out.
fn assignment(partitions: &Partitions, image: &Image) -> Assignment {
    let topics = by_topic(partitions).into_iter().filter_map(|(id, indexes)| {
        let name = TopicName(text(&image.topic_by_id(TopicId(id))?.name));
        let topic = TopicPartitions::default().with_topic_id(id).with_topic_name(name);
        Some(topic.with_partitions(indexes))
    });
    Assignment::default().with_topic_partitions(topics.collect())
}
