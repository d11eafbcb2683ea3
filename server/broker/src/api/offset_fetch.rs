//! OffsetFetch: what groups have committed. A partition with no commit has offset -1, and no error.

use std::collections::HashSet;

use kafka_protocol::ResponseError::{self, TopicAuthorizationFailed, UnstableOffsetCommit};
use kafka_protocol::messages::offset_fetch_request::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopics,
};
use kafka_protocol::messages::offset_fetch_response::{
    OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions,
    OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use kafka_protocol::messages::{OffsetFetchRequest, OffsetFetchResponse, TopicName};
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_coordinator::{Caller, Text, TopicOffsets};

use super::coordinators::{ask_each, code, confirm_each, drop_repeats, kept, large_reply, member};
use super::{Access, Call, Outcome, text};

const GROUP_ERROR_SINCE: i16 = 2;
const MANY_GROUPS_SINCE: i16 = 8;
const MEMBER_EPOCHS_SINCE: i16 = 9;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: OffsetFetchRequest,
) -> Outcome {
    let must_be_stable = request.require_stable;
    let mut groups = match call.version {
        MANY_GROUPS_SINCE.. => request.groups,
        _ => vec![only_group(request)],
    };
    drop_repeats(&mut groups, |group| group.group_id.clone());
    let rights = Vec::from_iter(groups.iter_mut().map(|group| take_denied(&access, group)));
    let allowed = groups.iter().zip(&rights).filter(|(_, right)| must_be_stable && right.is_ok());
    let confirmations = confirm_each(call.core, allowed.map(|(group, _)| group.group_id.as_str()));
    let mut confirmations = confirmations.await.into_iter();
    let questions = groups.iter().zip(&rights).map(|(group, right)| {
        right.as_ref().map_err(|&error| error)?;
        let is_confirmed = !must_be_stable || confirmations.next() == Some(true);
        let caller = Caller {
            member: member(&group.member_id.clone().unwrap_or_default(), None),
            generation: group.member_epoch,
            knows_member_epochs: call.version >= MEMBER_EPOCHS_SINCE,
        };
        let topics = group.topics.as_deref().map(wanted);
        Ok((group.group_id.as_str(), (caller, topics, must_be_stable, is_confirmed)))
    });
    let outcomes = ask_each(call.core, questions, |it, now, group, question| {
        let (caller, topics, must_be_stable, is_confirmed) = question;
        if !is_confirmed {
            it.prove_lead();
        }
        let topics = it.fetch_offsets(now, group, &caller, topics)?.into_iter();
        let is_unstable =
            |topic: &Text, index| must_be_stable && it.is_pending(group, topic, index);
        Ok(topics
            .map(|topic| {
                describe(topic, |topic, index| {
                    is_unstable(topic, index).then_some(UnstableOffsetCommit)
                })
            })
            .collect())
    })
    .await;

    let answers = groups.into_iter().zip(rights).zip(outcomes).map(|((group, denied), outcome)| {
        let outcome = outcome.map(|mut topics: Vec<OffsetFetchResponseTopics>| {
            if group.topics.is_none() {
                topics.retain(|it| access.has(Operation::Describe, ResourceType::Topic, &it.name));
            }
            let denied = blanks(&denied.unwrap_or_default()).into_iter();
            topics.extend(denied.map(|it| describe(it, |_, _| Some(TopicAuthorizationFailed))));
            topics
        });
        let error_code = code(&outcome);
        let topics = outcome.unwrap_or_else(|error| match call.version {
            GROUP_ERROR_SINCE.. => Vec::new(),
            _ => blanks(group.topics.as_deref().unwrap_or_default())
                .into_iter()
                .map(|topic| describe(topic, |_, _| Some(error)))
                .collect(),
        });
        OffsetFetchResponseGroup::default()
            .with_group_id(group.group_id)
            .with_error_code(error_code)
            .with_topics(topics)
    });
    let mut answers: Vec<_> = answers.collect();
    let response = match call.version {
        MANY_GROUPS_SINCE.. => OffsetFetchResponse::default().with_groups(answers),
        _ => only_answer(answers.remove(0)),
    };
    large_reply(call, &response).await
}

/// Checks the right to the group, and then takes out the topics that the client may not describe.
fn take_denied(
    access: &Access<'_>,
    group: &mut OffsetFetchRequestGroup,
) -> Result<Vec<OffsetFetchRequestTopics>, ResponseError> {
    access.check(Operation::Describe, ResourceType::Group, &group.group_id)?;
    let denied = group.topics.iter_mut().flat_map(|topics| {
        topics.extract_if(.., |it| access.check_topic(Operation::Describe, &it.name).is_err())
    });
    Ok(denied.collect())
}

/// Each partition once, since its metadata may be a thousand times the size of its number.
fn wanted(topics: &[OffsetFetchRequestTopics]) -> Vec<(Text, Vec<i32>)> {
    let mut seen = HashSet::new();
    let topics = topics.iter().map(|topic| {
        let partitions = topic.partition_indexes.iter().copied();
        (kept(&topic.name), partitions.filter(|&index| seen.insert((&topic.name, index))).collect())
    });
    topics.collect()
}

fn blanks(topics: &[OffsetFetchRequestTopics]) -> Vec<TopicOffsets> {
    let topics = wanted(topics).into_iter();
    topics
        .map(|(name, partitions)| {
            (name, partitions.into_iter().map(|index| (index, None)).collect())
        })
        .collect()
}

fn describe(
    (name, partitions): TopicOffsets,
    error: impl Fn(&Text, i32) -> Option<ResponseError>,
) -> OffsetFetchResponseTopics {
    let partitions = partitions.into_iter().map(|(index, committed)| {
        let error = error(&name, index);
        let partition = OffsetFetchResponsePartitions::default()
            .with_partition_index(index)
            .with_error_code(error.map_or(0, |error| error.code()));
        match committed.filter(|_| error.is_none()) {
            Some(committed) => partition
                .with_committed_offset(committed.offset)
                .with_committed_leader_epoch(committed.leader_epoch)
                .with_metadata(Some(text(committed.metadata))),
            None => partition.with_committed_offset(-1),
        }
    });
    OffsetFetchResponseTopics::default()
        .with_name(TopicName(text(&name)))
        .with_partitions(partitions.collect())
}

/// An older request in the form of a newer one.
fn only_group(request: OffsetFetchRequest) -> OffsetFetchRequestGroup {
    let topics = request.topics.map(|topics| {
        let topics = topics.into_iter().map(|topic| {
            OffsetFetchRequestTopics::default()
                .with_name(topic.name)
                .with_partition_indexes(topic.partition_indexes)
        });
        topics.collect()
    });
    OffsetFetchRequestGroup::default().with_group_id(request.group_id).with_topics(topics)
}

/// And a newer answer in the form of an older one.
fn only_answer(group: OffsetFetchResponseGroup) -> OffsetFetchResponse {
    let topics = group.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.into_iter().map(|partition| {
            OffsetFetchResponsePartition::default()
                .with_partition_index(partition.partition_index)
                .with_committed_offset(partition.committed_offset)
                .with_committed_leader_epoch(partition.committed_leader_epoch)
                .with_metadata(partition.metadata)
                .with_error_code(partition.error_code)
        });
        OffsetFetchResponseTopic::default()
            .with_name(topic.name)
            .with_partitions(partitions.collect())
    });
    OffsetFetchResponse::default().with_error_code(group.error_code).with_topics(topics.collect())
}
