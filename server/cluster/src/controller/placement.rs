//! Which brokers hold the replicas of new partitions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::topic_error::repeated;
use crate::{Broker, Image, NodeId, Standing, TopicError};

/// A new topic's partitions as the client asked for them, unchecked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Layout {
    /// The controller places the replicas. Any -1 has already been replaced by its default.
    Counts { partitions: i32, replication_factor: i16 },
    /// Each partition's index and replicas, in any order.
    Assigned(Vec<(i32, Vec<NodeId>)>),
    /// Counts and an assignment at once, which is refused.
    Ambiguous,
}

/// What -1 stands for in a request: `num.partitions` and `default.replication.factor`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
                 both be -1."
                    .into(),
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
    let ring = Ring::new(image, |_| true);
    if replica_count > ring.brokers.len() {
        let draining =
            if ring.brokers.len() < image.brokers().len() { " not draining" } else { "" };
        return Err(TopicError::InvalidReplicationFactor(format!(
            "The replication factor is {replication_factor}, but the cluster has {} \
             broker(s){draining}.",
            ring.brokers.len()
        )));
    }
    let leaders = Ring::of_active(image).brokers;
    if leaders.is_empty() {
        return Err(TopicError::InvalidReplicationFactor(
            "Every broker is fenced, stopping or draining.".into(),
        ));
    }
    // Carrying on from the last topic spreads the leaders of many one-partition topics too.
    let start = image.partition_count();
    let place = |turn: usize| {
        let mut replicas = vec![leaders[turn % leaders.len()].id];
        ring.extend(&mut replicas, replica_count, turn / leaders.len());
        replicas
    };
    Ok((start..start + partition_count).map(place).collect())
}

/// The brokers that take new replicas, one from each rack in turn.
pub(super) struct Ring<'a> {
    image: &'a Image,
    brokers: Vec<&'a Broker>,
}

impl<'a> Ring<'a> {
    pub(super) fn of_active(image: &'a Image) -> Self {
        Self::new(image, |broker| image.is_active(broker.id))
    }

    fn new(image: &'a Image, wanted: impl Fn(&Broker) -> bool) -> Self {
        let mut in_rack = BTreeMap::<_, usize>::new();
        let takers = image.brokers().filter(|it| wanted(it) && !image.is_draining(it.id));
        let mut ranked = Vec::from_iter(takers.map(|broker| {
            let rank = in_rack.entry(&broker.rack).or_default();
            *rank += 1;
            (*rank, &**broker)
        }));
        ranked.sort_by_key(|&(rank, broker)| (rank, &broker.rack));
        Self { image, brokers: ranked.into_iter().map(|(_, broker)| broker).collect() }
    }

    /// Adds followers, up to `count` replicas: first for a rack that has fewest, then for a broker
    /// that is active. Each `round` starts further from the leader, so that the partitions of a
    /// broker that fails go to all the others.
    pub(super) fn extend(&self, replicas: &mut Vec<NodeId>, count: usize, round: usize) {
        let mut free = self.brokers.clone();
        let after_leader = free.iter().position(|it| it.id == replicas[0]).map_or(0, |at| at + 1);
        free.rotate_left(after_leader);
        free.retain(|broker| !replicas.contains(&broker.id));
        let shift = round.checked_rem(free.len()).unwrap_or(0);
        free.rotate_left(shift);

        let mut in_rack = BTreeMap::<_, usize>::new();
        for broker in replicas.iter().filter_map(|&id| self.image.broker(id)) {
            *in_rack.entry(&broker.rack).or_default() += 1;
        }
        while replicas.len() < count {
            let cost = |it: &Broker| (in_rack.get(&it.rack), it.standing != Standing::Active);
            let Some(best) = (0..free.len()).min_by_key(|&at| cost(free[at])) else { return };
            let broker = free.remove(best);
            *in_rack.entry(&broker.rack).or_default() += 1;
            replicas.push(broker.id);
        }
    }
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
        check_new_replicas(image, *index, replicas, replica_count)?;
    }
    Ok(assignments.into_iter().map(|(_, replicas)| replicas).collect())
}

/// `present` are the replicas that the partition has already.
pub(super) fn check_replicas(
    image: &Image,
    index: i32,
    replicas: &[NodeId],
    present: &[NodeId],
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
    if let Some(broker) =
        replicas.iter().find(|id| image.is_draining(**id) && !present.contains(id))
    {
        return Err(format!("Partition {index} names broker {broker}, which is draining."));
    }
    Ok(())
}

pub(super) fn check_new_replicas(
    image: &Image,
    index: i32,
    replicas: &[NodeId],
    replica_count: usize,
) -> Result<(), String> {
    check_replicas(image, index, replicas, &[])?;
    if !replicas.iter().any(|&broker| image.is_active(broker)) {
        return Err(format!("Partition {index} names only brokers that are fenced or stopping."));
    }
    if replicas.len() != replica_count {
        return Err(format!(
            "Partition {index} has {} replica(s), but partition 0 has {replica_count}.",
            replicas.len()
        ));
    }
    Ok(())
}
