//! What a leader may record of its partition's records in the object store.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::policy::is_tiered;
use crate::{
    Command, Decision, Image, MAX_SEGMENT_EPOCHS, NodeId, Record, RemoteLog, RemoteLogChange,
    RemoteSegment, StoreId, TopicId,
};

/// A report that a store has the marker with this id. Only the first has any effect.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AdoptStore(pub StoreId);

impl Command for AdoptStore {
    type Reply = ();

    fn decide(self, image: &Image) -> Decision<()> {
        let is_first = image.remote_logs().store().is_none();
        let records = is_first.then_some(Record::StoreAdopted(self.0)).into_iter().collect();
        Decision { records, reply: () }
    }
}

/// It has no effect unless `leader` leads in that epoch. It may be repeated, and has no reply: a
/// later image tells the outcome.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AlterRemoteLog {
    pub topic: TopicId,
    pub index: i32,
    pub leader: NodeId,
    pub leader_epoch: i32,
    pub alteration: Alteration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Alteration {
    /// Ends this generation, so that no upload of it can be added any more. Ending generation 0
    /// makes the remote log.
    Fence {
        generation: u64,
    },
    /// Its objects are in the store, and verified.
    Add(Arc<RemoteSegment>),
    DeleteBefore(i64),
    /// The replicas start at one offset again, after the store was given up at this one.
    Aligned {
        discarded_before: i64,
    },
}

impl Command for AlterRemoteLog {
    type Reply = ();

    fn decide(self, image: &Image) -> Decision<()> {
        let records = self.change(image).map(Record::RemoteLogChanged).into_iter().collect();
        Decision { records, reply: () }
    }
}

impl AlterRemoteLog {
    fn change(self, image: &Image) -> Option<RemoteLogChange> {
        let topic = image.topic_by_id(self.topic)?;
        let partition = topic.partitions.get(usize::try_from(self.index).ok()?)?;
        if (partition.leader, partition.leader_epoch) != (Some(self.leader), self.leader_epoch) {
            return None;
        }
        let (logs, unmade) = (image.remote_logs(), RemoteLog::default());
        let may_grow = is_tiered(&topic.settings) && !logs.is_full();
        let log = match (logs.get(self.topic, self.index), &self.alteration) {
            (Some(log), _) => log,
            (None, Alteration::Fence { .. }) if may_grow => &unmade,
            (None, _) => return None,
        };
        let same = log.unchanged(self.topic, self.index);
        let next = RemoteLogChange { generation: log.generation() + 1, ..same.clone() };
        match self.alteration {
            Alteration::Fence { generation } => (generation == log.generation()).then_some(next),
            Alteration::DeleteBefore(start) => {
                (start > log.start()).then_some(RemoteLogChange { start, ..same })
            }
            Alteration::Aligned { discarded_before } => {
                let is_due = discarded_before > 0 && discarded_before == log.discarded_before();
                is_due.then_some(RemoteLogChange { discarded_before: 0, ..same })
            }
            Alteration::Add(segment) => {
                let RemoteSegment { name, end, .. } = *segment;
                // Records may have been deleted while it was on its way.
                let follows = log.segments().next_back().is_none_or(|last| name.start >= last.end)
                    && end > name.start.max(log.start());
                let is_due = may_grow
                    && (name.leader_epoch, name.generation)
                        == (self.leader_epoch, log.generation())
                    && follows
                    && segment.epochs.len() <= MAX_SEGMENT_EPOCHS;
                is_due.then(|| RemoteLogChange { added: vec![segment], ..next })
            }
        }
    }
}

/// The records that give up all of a topic's remote segments, and any upload that is under way.
pub(super) fn emptying(image: &Image, topic: TopicId) -> impl Iterator<Item = Record> {
    image.remote_logs().of_topic(topic).map(move |(index, log)| {
        let (generation, same) = (log.generation() + 1, log.unchanged(topic, index));
        let discarded_before = log.discarded_before().max(log.end());
        let change = RemoteLogChange { generation, discarded_before, empties: true, ..same };
        Record::RemoteLogChanged(change)
    })
}

/// A report that a deleted topic's objects are gone. It may be repeated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForgetRemoteTopic(pub TopicId);

impl Command for ForgetRemoteTopic {
    type Reply = ();

    fn decide(self, image: &Image) -> Decision<()> {
        let is_due = image.remote_logs().awaits_removal(self.0);
        let records = is_due.then_some(Record::RemoteRemovalFinished(self.0)).into_iter().collect();
        Decision { records, reply: () }
    }
}
