//! What brokers say about their replicas. None of it has a reply: a broker repeats itself until
//! an image shows that it was heard. All of it is ignored under a stale broker epoch.

use serde::{Deserialize, Serialize};

use super::draft::Draft;
use crate::{Command, Decision, Image, NodeId, Report, TopicId};

/// How many of a [`LogEnd`]'s epochs are kept.
pub const MAX_REPORTED_EPOCHS: usize = 8;

/// A leader's proposals for the in-sync sets of its partitions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AlterIsr {
    pub leader: NodeId,
    pub broker_epoch: i64,
    pub changes: Vec<IsrChange>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IsrChange {
    pub topic: TopicId,
    pub index: i32,
    /// If this is the partition's epoch, the epoch rises even if nothing else changes. So any
    /// higher one tells the leader that its proposal can no longer take effect.
    pub partition_epoch: i32,
    /// Each with the broker epoch under which it caught up, or -1 if it is in sync already.
    pub isr: Vec<(NodeId, i64)>,
}

impl Command for AlterIsr {
    type Reply = ();

    fn decide(self, image: &Image) -> Decision<()> {
        let mut draft = Draft::new(image);
        if image.broker_in_epoch(self.leader, self.broker_epoch).is_none() {
            return draft.decide(());
        }
        for IsrChange { topic, index, partition_epoch, isr } in self.changes {
            draft.revise(topic, index, |revision| {
                let now = &revision.next;
                if now.leader != Some(self.leader) || now.partition_epoch != partition_epoch {
                    return;
                }
                // A broker that has registered since it caught up may have an empty disk.
                let qualifies = |&(id, epoch): &(NodeId, i64)| {
                    now.isr.contains(&id)
                        || (image.broker_in_epoch(id, epoch).is_some() && revision.is_usable(id))
                };
                let is_member = |&id: &NodeId| {
                    id == self.leader || isr.iter().any(|it| it.0 == id && qualifies(it))
                };
                let members = now.replicas.iter().copied().filter(is_member).collect();
                revision.set_isr(members);
                revision.raise_partition_epoch();
            });
        }
        draft.decide(())
    }
}

/// Where a broker's logs end, for partitions that [await](crate::Partition::awaits_report) it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReportLogEnds {
    pub broker: NodeId,
    pub broker_epoch: i64,
    pub ends: Vec<LogEnd>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogEnd {
    pub topic: TopicId,
    pub index: i32,
    /// The partition's. Under any other, the log may have changed since.
    pub leader_epoch: i32,
    /// That of the last batch that the log ever had, or -1.
    pub last_epoch: i32,
    pub end: i64,
    /// The log's latest epochs, oldest first, each with the offset of its first record.
    pub epoch_starts: Vec<(i32, i64)>,
}

impl Command for ReportLogEnds {
    type Reply = ();

    fn decide(self, image: &Image) -> Decision<()> {
        let (Self { broker, broker_epoch, ends }, mut draft) = (self, Draft::new(image));
        if image.broker_in_epoch(broker, broker_epoch).is_none() {
            return draft.decide(());
        }
        for LogEnd { topic, index, leader_epoch, last_epoch, end, mut epoch_starts } in ends {
            epoch_starts.drain(..epoch_starts.len().saturating_sub(MAX_REPORTED_EPOCHS));
            draft.revise(topic, index, |revision| {
                let partition = &mut revision.next;
                if partition.leader_epoch == leader_epoch && partition.awaits_report(broker) {
                    partition.reports.push(Report { broker, last_epoch, end, epoch_starts });
                }
            });
        }
        draft.decide(())
    }
}

/// Replicas that a broker cannot use until it starts again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReportOffline {
    pub broker: NodeId,
    pub broker_epoch: i64,
    pub partitions: Vec<(TopicId, i32)>,
}

impl Command for ReportOffline {
    type Reply = ();

    fn decide(self, image: &Image) -> Decision<()> {
        let (Self { broker, broker_epoch, partitions }, mut draft) = (self, Draft::new(image));
        if image.broker_in_epoch(broker, broker_epoch).is_none() {
            return draft.decide(());
        }
        for (topic, index) in partitions {
            draft.revise(topic, index, |revision| {
                let partition = &mut revision.next;
                if partition.replicas.contains(&broker) && !partition.offline.contains(&broker) {
                    partition.offline.push(broker);
                }
            });
        }
        draft.decide(())
    }
}
