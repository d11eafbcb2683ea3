//! Moving replicas between brokers. A partition has its old replicas and its new ones until the
//! new are in sync. Each replica that then goes stays on record until its broker has removed it.

use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::placement::check_replicas;
use super::revision::Revision;
use crate::{Command, Decision, Image, NodeId, Record, RemovedReplica, TopicError};

/// Replies with one result for each move, in order. One's failure does not stop the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReassignPartitions {
    /// By topic name.
    pub moves: Vec<(String, Vec<Move>)>,
    pub may_change_replication_factor: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Move {
    pub index: i32,
    /// `None` cancels the reassignment that is under way.
    pub target: Option<Vec<NodeId>>,
}

impl Command for ReassignPartitions {
    type Reply = Vec<Vec<Result<(), TopicError>>>;

    fn decide(self, image: &Image) -> Decision<Self::Reply> {
        let mut draft = Draft::new(image);
        let mut make = |name: &str, Move { index, target }| {
            let topic = image.topic(name).ok_or(TopicError::UnknownTopicOrPartition)?;
            let made = draft.revise(topic.id, index, |revision| match target {
                Some(target) => start(revision, target, self.may_change_replication_factor),
                None => cancel(revision),
            });
            made.unwrap_or(Err(TopicError::UnknownPartition(index)))
        };
        let reply = (self.moves.into_iter())
            .map(|(name, moves)| moves.into_iter().map(|it| make(&name, it)).collect())
            .collect();
        draft.decide(reply)
    }
}

fn start(
    revision: &mut Revision<'_>,
    target: Vec<NodeId>,
    may_change_replication_factor: bool,
) -> Result<(), TopicError> {
    check_replicas(revision.image, revision.index, &target, &revision.next.replicas)
        .map_err(TopicError::InvalidReplicaAssignment)?;
    let factor = revision.next.target().len();
    if target.len() != factor && !may_change_replication_factor {
        return Err(TopicError::InvalidReplicationFactor(format!(
            "The replication factor would change from {factor} to {}.",
            target.len()
        )));
    }
    revision.reassign(target);
    Ok(())
}

fn cancel(revision: &mut Revision<'_>) -> Result<(), TopicError> {
    let partition = &revision.next;
    if partition.reassignment.is_none() {
        return Err(TopicError::NoReassignmentInProgress);
    }
    let claims = [&partition.isr, &partition.eligible, &partition.doubted];
    let counts = |replica| claims.iter().any(|set| set.contains(&replica));
    if partition.adding().any(counts) && !revision.can_rely_on(partition.original()) {
        return Err(TopicError::InvalidReplicaAssignment(
            "Too few of the original replicas are in sync to do without the new ones.".into(),
        ));
    }
    revision.end_reassignment(partition.original().to_vec());
    Ok(())
}

/// A broker's report that these of its [removed replicas](Image::removed_replicas) are gone, and
/// durably so. It may be repeated or late: it says nothing about a later removal of the same one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForgetRemoved {
    pub broker: NodeId,
    pub replicas: Vec<RemovedReplica>,
}

impl Command for ForgetRemoved {
    type Reply = ();

    fn decide(self, image: &Image) -> Decision<()> {
        let Self { broker, replicas } = self;
        let records = (replicas.into_iter())
            .filter(|it| image.removed_replica(broker, it.topic, it.index) == Some(*it))
            .map(|it| Record::ReplicaRemovalEnded { broker, topic: it.topic, index: it.index })
            .collect();
        Decision { records, reply: () }
    }
}
