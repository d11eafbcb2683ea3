//! Moving replicas and leadership between brokers.

use std::collections::BTreeMap;

use kafka_protocol::messages::alter_partition_reassignments_request::{
    ReassignablePartition, ReassignableTopic,
};
use kafka_protocol::messages::elect_leaders_request::TopicPartitions;
use kafka_protocol::messages::{
    AlterPartitionReassignmentsRequest, BrokerId, ElectLeadersRequest,
    ListPartitionReassignmentsRequest,
};

use super::{Answers, Cluster, Failure, TopicPartition, by_topic, check, check_with};

/// A move that is under way.
#[derive(Debug)]
pub struct Reassignment {
    pub original: Vec<i32>,
    pub target: Vec<i32>,
}

impl Cluster {
    pub fn reassignments(&mut self) -> Result<BTreeMap<TopicPartition, Reassignment>, Failure> {
        let request = ListPartitionReassignmentsRequest::default()
            .with_topics(None)
            .with_timeout_ms(self.request_timeout_ms());
        self.retrying(|cluster| {
            let response = cluster.ask_controller(&request)?;
            check_with(response.error_code, &response.error_message)?;
            let moves = response.topics.iter().flat_map(|topic| {
                topic.partitions.iter().map(|it| {
                    let all_but = |others: &[BrokerId]| {
                        it.replicas
                            .iter()
                            .filter(|id| !others.contains(id))
                            .map(|id| id.0)
                            .collect()
                    };
                    let (original, target) =
                        (all_but(&it.adding_replicas), all_but(&it.removing_replicas));
                    let partition = TopicPartition::new(&topic.name, it.partition_index);
                    (partition, Reassignment { original, target })
                })
            });
            Ok(moves.collect())
        })
    }

    /// Starts moving each partition to these replicas, or with `None` cancels its move. A target
    /// of another length is refused, since it may stem from metadata that showed half a move.
    pub fn reassign(
        &mut self,
        moves: &[(&TopicPartition, Option<&[i32]>)],
    ) -> Result<Answers<()>, Failure> {
        self.alter_replicas(moves, false)
    }

    /// As [`Self::reassign`], but to any number of replicas.
    pub fn resize(
        &mut self,
        moves: &[(&TopicPartition, Option<&[i32]>)],
    ) -> Result<Answers<()>, Failure> {
        self.alter_replicas(moves, true)
    }

    fn alter_replicas(
        &mut self,
        moves: &[(&TopicPartition, Option<&[i32]>)],
        may_resize: bool,
    ) -> Result<Answers<()>, Failure> {
        let topics = by_topic(moves.iter().copied(), |partition, target| {
            ReassignablePartition::default()
                .with_partition_index(partition.index)
                .with_replicas(target.map(|ids| ids.iter().copied().map(BrokerId).collect()))
        });
        let topic = |(name, all)| ReassignableTopic::default().with_name(name).with_partitions(all);
        let request = AlterPartitionReassignmentsRequest::default()
            .with_allow_replication_factor_change(may_resize)
            .with_topics(topics.map(topic).collect())
            .with_timeout_ms(self.request_timeout_ms());
        self.retrying(|cluster| {
            let response = cluster.ask_controller(&request)?;
            check_with(response.error_code, &response.error_message)?;
            let results = response.responses.iter().flat_map(|topic| {
                topic.partitions.iter().map(|it| {
                    let outcome = check_with(it.error_code, &it.error_message);
                    (TopicPartition::new(&topic.name, it.partition_index), outcome)
                })
            });
            Ok(for_each_asked(moves.iter().map(|&(partition, _)| partition), results.collect()))
        })
    }

    /// Has each partition's first replica lead.
    pub fn elect_preferred(
        &mut self,
        partitions: &[&TopicPartition],
    ) -> Result<Answers<()>, Failure> {
        let topics = by_topic(partitions.iter().map(|&it| (it, ())), |it, ()| it.index);
        let topic = |(name, all)| TopicPartitions::default().with_topic(name).with_partitions(all);
        let request = ElectLeadersRequest::default()
            .with_topic_partitions(Some(topics.map(topic).collect()))
            .with_timeout_ms(self.request_timeout_ms());
        self.retrying(|cluster| {
            let response = cluster.ask_controller(&request)?;
            check(response.error_code)?;
            let results = response.replica_election_results.iter().flat_map(|topic| {
                topic.partition_result.iter().map(|it| {
                    let outcome = check_with(it.error_code, &it.error_message);
                    (TopicPartition::new(&topic.topic, it.partition_id), outcome)
                })
            });
            Ok(for_each_asked(partitions.iter().copied(), results.collect()))
        })
    }
}

fn for_each_asked<'a>(
    asked: impl Iterator<Item = &'a TopicPartition>,
    mut results: Answers<()>,
) -> Answers<()> {
    asked.map(|it| (it.clone(), results.remove(it).unwrap_or(Err(Failure::Unanswered)))).collect()
}
