//! A group's committed offsets.

use std::time::Duration;

use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::{GroupId, OffsetCommitRequest, OffsetFetchRequest};

use crate::cluster::{Answers, Offsets, by_topic, check};
use crate::request::text;
use crate::{Cluster, Failure, TopicPartition};

impl Cluster {
    /// Of every partition that has one.
    pub fn committed_offsets(&mut self, group: &str) -> Result<Offsets, Failure> {
        let request =
            OffsetFetchRequest::default().with_group_id(GroupId(text(group))).with_topics(None);
        self.retrying(|cluster| {
            let response = cluster.ask_coordinator(group, &request, Duration::ZERO)?;
            check(response.error_code)?;
            let mut offsets = Offsets::new();
            for topic in &response.topics {
                for answer in &topic.partitions {
                    check(answer.error_code)?;
                    if answer.committed_offset >= 0 {
                        let partition = TopicPartition::new(&topic.name, answer.partition_index);
                        offsets.insert(partition, answer.committed_offset);
                    }
                }
            }
            Ok(offsets)
        })
    }

    /// Commits from outside the group, which a coordinator allows only while it has no members.
    pub fn set_offsets(&mut self, group: &str, offsets: &Offsets) -> Result<Answers<()>, Failure> {
        self.commit(group, "", -1, offsets)
    }

    pub(super) fn commit(
        &mut self,
        group: &str,
        member_id: &str,
        generation: i32,
        offsets: &Offsets,
    ) -> Result<Answers<()>, Failure> {
        let topics = by_topic(offsets, |partition, &offset| {
            OffsetCommitRequestPartition::default()
                .with_partition_index(partition.index)
                .with_committed_offset(offset)
        });
        let topics = topics.map(|(name, partitions)| {
            OffsetCommitRequestTopic::default().with_name(name).with_partitions(partitions)
        });
        let request = OffsetCommitRequest::default()
            .with_group_id(GroupId(text(group)))
            .with_member_id(text(member_id))
            .with_generation_id_or_member_epoch(generation)
            .with_topics(topics.collect());
        self.retrying(|cluster| {
            let mut answers: Answers<()> =
                offsets.keys().map(|it| (it.clone(), Err(Failure::Unanswered))).collect();
            for topic in cluster.ask_coordinator(group, &request, Duration::ZERO)?.topics {
                for answer in &topic.partitions {
                    let partition = TopicPartition::new(&topic.name, answer.partition_index);
                    match check(answer.error_code) {
                        Err(failure) if failure.is_transient() => return Err(failure),
                        settled => _ = answers.entry(partition).and_modify(|it| *it = settled),
                    }
                }
            }
            Ok(answers)
        })
    }
}
