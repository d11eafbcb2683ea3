//! OffsetFetch: what groups have committed. A partition with no commit has offset -1, and no error.

use std::collections::HashSet;

use kafka_protocol::ResponseError::{self, UnstableOffsetCommit};
use kafka_protocol::messages::offset_fetch_request::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopics,
};
use kafka_protocol::messages::offset_fetch_response::{
    OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions,
    OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use kafka_protocol::messages::{OffsetFetchRequest, OffsetFetchResponse, TopicName};
use skidway_coordinator::{Caller, Text, TopicOffsets};

use super::coordinators::{ask_each, code, confirm_each, drop_repeats, kept, large_reply, member};
use super::{Call, Outcome, text};

const GROUP_ERROR_SINCE: i16 = 2;
const MANY_GROUPS_SINCE: i16 = 8;
const MEMBER_EPOCHS_SINCE: i16 = 9;

pub(super) async fn handle(call: Call<'_>, request: OffsetFetchRequest) -> Outcome {
    let must_be_stable = request.require_stable;
    let mut groups = match call.version {
        MANY_GROUPS_SINCE.. => request.groups,
        _ => vec![only_group(request)],
    };
    drop_repeats(&mut groups, |group| group.group_id.clone());
    let confirmations = match must_be_stable {
        true => confirm_each(call.core, groups.iter().map(|group| group.group_id.as_str())).await,
        false => vec![true; groups.len()],
    };
    let questions = groups.iter().zip(confirmations).map(|(group, is_confirmed)| {
        let caller = Caller {
            member: member(&group.member_id.clone().unwrap_or_default(), None),
            generation: group.member_epoch,
            knows_member_epochs: call.version >= MEMBER_EPOCHS_SINCE,
        };
        let topics = group.topics.as_deref().map(wanted);
        (group.group_id.as_str(), (caller, topics, must_be_stable, is_confirmed))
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

    let answers = groups.into_iter().zip(outcomes).map(|(group, outcome)| {
        let error_code = code(&outcome);
        let topics = outcome.unwrap_or_else(|error| match call.version {
            GROUP_ERROR_SINCE.. => Vec::new(),
            _ => blanks(&group)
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

/// Each partition once, since its metadata may be a thousand times the size of its number.
fn wanted(topics: &[OffsetFetchRequestTopics]) -> Vec<(Text, Vec<i32>)> {
    let mut seen = HashSet::new();
    let topics = topics.iter().map(|topic| {
        let partitions = topic.partition_indexes.iter().copied();
        (kept(&topic.name), partitions.filter(|&index| seen.insert((&topic.name, index))).collect())
    });
    topics.collect()
}

fn blanks(group: &OffsetFetchRequestGroup) -> Vec<TopicOffsets> {
    let topics = wanted(group.topics.as_deref().unwrap_or_default()).into_iter();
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
