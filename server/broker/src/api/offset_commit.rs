//! OffsetCommit: one batch in the offsets topic, answered when it is stored.

use std::sync::Arc;

use kafka_protocol::ResponseError::UnknownTopicOrPartition;
use kafka_protocol::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_protocol::messages::{OffsetCommitRequest, OffsetCommitResponse};
use kafka_protocol::protocol::StrBytes;
use skidway_cluster::Topic;
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_coordinator::{Caller, Commit, CommitOffset, Result};

use super::coordinators::{ask_in_turn, code, kept, member};
use super::{Access, Call, Outcome};

const MEMBER_EPOCHS_SINCE: i16 = 9;

/// The commit is on its way to its coordinator when this returns, which fixes its order.
pub(super) fn start<'a>(
    call: Call<'a>,
    access: Access<'a>,
    request: OffsetCommitRequest,
) -> impl Future<Output = Outcome> {
    let (view, mut offsets) = (call.core.view(), Offsets::default());
    let right = access.check(Operation::Read, ResourceType::Group, &request.group_id);
    for topic in &request.topics {
        let right = right.and_then(|()| access.check_topic(Operation::Read, &topic.name));
        let found =
            right.and_then(|()| view.image.topic(&topic.name).ok_or(UnknownTopicOrPartition));
        for it in &topic.partitions {
            let position = (it.committed_offset, it.committed_leader_epoch);
            offsets.add(found, it.partition_index, position, &it.committed_metadata);
        }
    }
    let caller = Caller {
        member: member(&request.member_id, request.group_instance_id.as_ref()),
        generation: request.generation_id_or_member_epoch,
        knows_member_epochs: call.version >= MEMBER_EPOCHS_SINCE,
    };
    let retention_ms = Some(request.retention_time_ms).filter(|&ms| ms != -1);
    let commit = offsets.take_known().map(|offsets| Commit { caller, retention_ms, offsets });
    let outcomes = commit.map(|commit| {
        ask_in_turn(call, &request.group_id, |it, now, group| it.commit(now, group, commit))
    });

    async move {
        let outcomes = match outcomes {
            Some(outcomes) => outcomes.await,
            None => Ok(Vec::new()),
        };
        let mut codes = offsets.codes(outcomes);
        let topics = request.topics.into_iter().map(|topic| {
            let partitions = topic.partitions.iter().zip(&mut codes).map(|(partition, code)| {
                OffsetCommitResponsePartition::default()
                    .with_partition_index(partition.partition_index)
                    .with_error_code(code)
            });
            OffsetCommitResponseTopic::default()
                .with_partitions(partitions.collect())
                .with_name(topic.name)
        });
        call.reply(&OffsetCommitResponse::default().with_topics(topics.collect()))
    }
}

/// A request's offsets. Only those of partitions that exist, and that the client may read, go to the coordinator.
#[derive(Default)]
pub(super) struct Offsets {
    known: Vec<CommitOffset>,
    verdicts: Vec<Result<()>>,
}

impl Offsets {
    pub(super) fn add(
        &mut self,
        topic: Result<&Arc<Topic>>,
        partition: i32,
        (offset, leader_epoch): (i64, i32),
        metadata: &Option<StrBytes>,
    ) {
        let topic = topic.and_then(|topic| {
            let exists = (0..topic.partitions.len() as i32).contains(&partition);
            exists.then_some(topic).ok_or(UnknownTopicOrPartition)
        });
        self.verdicts.push(topic.map(drop));
        self.known.extend(topic.map(|topic| CommitOffset {
            topic: topic.name.clone(),
            topic_id: topic.id.0,
            partition,
            offset,
            leader_epoch,
            metadata: metadata.as_ref().map(kept).unwrap_or_default(),
        }));
    }

    pub(super) fn take_known(&mut self) -> Option<Vec<CommitOffset>> {
        Some(std::mem::take(&mut self.known)).filter(|known| !known.is_empty())
    }

    /// For all of them, from the coordinator's outcomes for the known ones.
    pub(super) fn codes(self, outcomes: Result<Vec<Result<()>>>) -> impl Iterator<Item = i16> {
        let (failure, mut outcomes) = (code(&outcomes), outcomes.into_iter().flatten());
        self.verdicts.into_iter().map(move |verdict| match verdict {
            Ok(()) => outcomes.next().map_or(failure, |outcome| code(&outcome)),
            Err(error) => error.code(),
        })
    }
}
