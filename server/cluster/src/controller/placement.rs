//! Which brokers hold the replicas of new partitions.

use super::topic_error::repeated;
use crate::{Image, NodeId, TopicError};

/// A new topic's partitions as the client asked for them, unchecked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The controller places the replicas. Any -1 has already been replaced by its default.
    Counts { partitions: i32, replication_factor: i16 },
    /// Each partition's index and replicas, in any order.
    Assigned(Vec<(i32, Vec<NodeId>)>),
    /// Counts and an assignment at once, which is refused.
    Ambiguous,
}

/// What -1 stands for in a request: `num.partitions` and `default.replication.factor`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LayoutDefaults {
    pub partitions: i32,
    pub replication_factor: i16,
}

impl Layout {
    /// Reads the three fields in which a CreateTopics request gives a layout.
    pub fn from_request(
        partitions: i32,
        replication_factor: i16,
        assignments: Vec<(i32, Vec<NodeId>)>,
        defaults: LayoutDefaults,
    ) -> Self {
        let partitions = (partitions != -1).then_some(partitions);
        let replication_factor = (replication_factor != -1).then_some(replication_factor);
        if assignments.is_empty() {
            Self::Counts {
                partitions: partitions.unwrap_or(defaults.partitions),
                replication_factor: replication_factor.unwrap_or(defaults.replication_factor),
            }
        } else if partitions.is_none() && replication_factor.is_none() {
            Self::Assigned(assignments)
        } else {
            Self::Ambiguous
        }
    }

    pub(super) fn partition_count(&self) -> usize {
        match self {
            Self::Counts { partitions, .. } => usize::try_from(*partitions).unwrap_or(0),
            Self::Assigned(assignments) => assignments.len(),
            Self::Ambiguous => 0,
        }
    }

    /// The replicas of each partition, by index. Neither level is empty.
    pub(super) fn place(self, image: &Image) -> Result<Vec<Vec<NodeId>>, TopicError> {
        match self {
            Self::Counts { partitions, replication_factor } => {
                round_robin(image, partitions, replication_factor)
            }
            Self::Assigned(assignments) => {
                as_assigned(image, assignments).map_err(TopicError::InvalidReplicaAssignment)
            }
            Self::Ambiguous => Err(TopicError::InvalidRequest(
                "With an assignment, the number of partitions and the replication factor must \
                 both be -1.",
            )),
        }
    }
}

pub(super) fn round_robin(
    image: &Image,
    partitions: i32,
    replication_factor: i16,
) -> Result<Vec<Vec<NodeId>>, TopicError> {
    let Ok(replica_count @ 1..) = usize::try_from(replication_factor) else {
        return Err(TopicError::InvalidReplicationFactor(format!(
            "The replication factor must be at least 1, not {replication_factor}."
        )));
    };
    let Ok(partition_count @ 1..) = usize::try_from(partitions) else {
        return Err(TopicError::InvalidPartitions(format!(
            "The number of partitions must be at least 1, not {partitions}."
        )));
    };
    let brokers: Vec<NodeId> = image.brokers().map(|broker| broker.id).collect();
    if replica_count > brokers.len() {
        return Err(TopicError::InvalidReplicationFactor(format!(
            "The replication factor is {replication_factor}, but the cluster has {} broker(s).",
            brokers.len()
        )));
    }
    // Carrying on from the last topic spreads the leaders of many one-partition topics too.
    let start = image.partition_count();
    let replicas_from =
        |first| (first..first + replica_count).map(|turn| brokers[turn % brokers.len()]).collect();
    Ok((start..start + partition_count).map(replicas_from).collect())
}

fn as_assigned(
    image: &Image,
    mut assignments: Vec<(i32, Vec<NodeId>)>,
) -> Result<Vec<Vec<NodeId>>, String> {
    assignments.sort_by_key(|&(index, _)| index);
    let Some(replica_count) = assignments.first().map(|(_, replicas)| replicas.len()) else {
        return Err("The assignment lists no partitions.".into());
    };
    for (due, (index, replicas)) in (0..).zip(&assignments) {
        if *index != due {
            return Err(format!(
                "Partitions are numbered from 0 with no gap or repeat: expected {due}, not {index}."
            ));
        }
        check_replicas(image, *index, replicas, replica_count)?;
    }
    Ok(assignments.into_iter().map(|(_, replicas)| replicas).collect())
}

pub(super) fn check_replicas(
    image: &Image,
    index: i32,
    replicas: &[NodeId],
    replica_count: usize,
) -> Result<(), String> {
    if replicas.is_empty() {
        return Err(format!("Partition {index} has no replicas."));
    }
    if let Some(broker) = replicas.iter().find(|&&broker| image.broker(broker).is_none()) {
        return Err(format!("Partition {index} names broker {broker}, which is not registered."));
    }
    if let Some(broker) = repeated(replicas).first() {
        return Err(format!("Partition {index} names broker {broker} more than once."));
    }
    if replicas.len() != replica_count {
        return Err(format!(
            "Partition {index} has {} replica(s), but partition 0 has {replica_count}.",
            replicas.len()
        ));
    }
    Ok(())
}
