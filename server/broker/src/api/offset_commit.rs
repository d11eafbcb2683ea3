//! OffsetCommit: one batch in the offsets topic, answered when it is stored.

use kafka_protocol::ResponseError::UnknownTopicOrPartition;
use kafka_protocol::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_protocol::messages::{OffsetCommitRequest, OffsetCommitResponse};
use skidway_coordinator::{Caller, Commit, CommitOffset};

use super::coordinators::{ask_in_turn, code, kept, member};
use super::{Call, Outcome};

const MEMBER_EPOCHS_SINCE: i16 = 9;

/// The commit is on its way to its coordinator when this returns, which fixes its order.
pub(super) fn start(call: Call<'_>, request: OffsetCommitRequest) -> impl Future<Output = Outcome> {
    let view = call.core.view();
    let (mut offsets, mut are_known) = (Vec::new(), Vec::new());
    for given in &request.topics {
        let topic = view.image.topic(&given.name);
        for partition in &given.partitions {
            let topic = topic.filter(|topic| {
                (0..topic.partitions.len() as i32).contains(&partition.partition_index)
            });
            are_known.push(topic.is_some());
            offsets.extend(topic.map(|topic| CommitOffset {
                topic: topic.name.clone(),
                topic_id: topic.id.0,
                partition: partition.partition_index,
                offset: partition.committed_offset,
                leader_epoch: partition.committed_leader_epoch,
                metadata: partition.committed_metadata.as_ref().map(kept).unwrap_or_default(),
            }));
        }
    }
    let caller = Caller {
        member: member(&request.member_id, request.group_instance_id.as_ref()),
        generation: request.generation_id_or_member_epoch,
        knows_member_epochs: call.version >= MEMBER_EPOCHS_SINCE,
    };
    let retention_ms = Some(request.retention_time_ms).filter(|&ms| ms != -1);
    let commit = (!offsets.is_empty()).then_some(Commit { caller, retention_ms, offsets });
    let outcomes = commit.map(|commit| {
        ask_in_turn(call, &request.group_id, |it, now, group| it.commit(now, group, commit))
    });

    async move {
        let outcomes = match outcomes {
            Some(outcomes) => outcomes.await,
            None => Ok(Vec::new()),
        };
        let (failure, mut outcomes) = (code(&outcomes), outcomes.into_iter().flatten());
        let mut codes = are_known.into_iter().map(|is_known| match is_known {
            true => outcomes.next().map_or(failure, |outcome| code(&outcome)),
            false => UnknownTopicOrPartition.code(),
        });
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
