//! Ends a transaction in one partition.
//!
//! A marker that is sent twice may arrive after the producer's next transaction has begun, and under
//! the classic protocol nothing in it tells the two apart. So a coordinator numbers its decisions
//! and addresses each marker to one leader epoch, whose leader remembers the numbers.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use skidway_cluster::{Image, TopicId};
use skidway_coordinator::{
    Coordinator, Error, OFFSETS_TOPIC, Producer, Result, TRANSACTIONS_TOPIC,
};
use skidway_replication::{Term, find};
use skidway_storage::batch::Marker;
use skidway_storage::{AppendError, Durability, LeaderEpoch, Offset, PartitionId};

use crate::{Hosting, commit_error, refusal, storage_error};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Order {
    pub producer: Producer,
    pub commits: bool,
    pub coordinator_epoch: i32,
}

/// A coordinator's epoch, and the end of its log at a decision. It rises with each transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Sequence(pub(crate) LeaderEpoch, pub(crate) Offset);

/// Each producer's last marker in one partition, under one leader epoch.
#[derive(Default)]
pub(crate) struct Written {
    epoch: LeaderEpoch,
    by_producer: BTreeMap<i64, Sequence>,
    /// The size at which to forget the producers that the log has forgotten.
    prune_at: usize,
}

impl Written {
    pub(crate) fn is_current(&self, image: &Image, id: PartitionId) -> bool {
        find(image, id).is_some_and(|(_, partition)| partition.leader_epoch == self.epoch.0)
    }
}

impl Hosting {
    /// For an operator who ends a hanging transaction. It returns once the marker is committed.
    pub async fn write_marker(self: &Rc<Self>, id: PartitionId, order: Order) -> Result<()> {
        self.mark(id, order, None).await
    }

    pub(crate) async fn mark(
        self: &Rc<Self>,
        id: PartitionId,
        order: Order,
        numbered: Option<(Sequence, LeaderEpoch)>,
    ) -> Result<()> {
        let ((_, term), image) = (self.leader(id)?, self.replicator.image());
        if numbered.is_some_and(|(_, leader_epoch)| leader_epoch != term.epoch()) {
            return Err(Error::NotLeaderOrFollower);
        }
        let append =
            || self.append_marker(id, &term, order, numbered.map(|(sequence, _)| sequence));
        match image.topic_by_id(TopicId(id.topic)).map(|topic| &*topic.name) {
            Some(TRANSACTIONS_TOPIC) => Err(Error::InvalidTopicException),
            Some(OFFSETS_TOPIC) => {
                let groups = self.coordinator::<Coordinator>(id)?;
                let end = groups.ask_in_turn(|groups, now| {
                    if append()? {
                        groups.end_transaction(now, order.producer.id, order.commits);
                    }
                    Ok(())
                });
                end.await?
            }
            _ => {
                term.log().room().await;
                append()?;
                term.committed(term.log().appended_offset()).await.map_err(commit_error)
            }
        }
    }

    /// False if the log has it already.
    fn append_marker(
        &self,
        id: PartitionId,
        term: &Term,
        order: Order,
        sequence: Option<Sequence>,
    ) -> Result<bool> {
        term.check().map_err(refusal)?;
        let (log, Order { producer, commits, coordinator_epoch }) = (term.log(), order);
        let mut all = self.written.borrow_mut();
        let written = all.entry(id).or_default();
        if written.epoch != term.epoch() {
            *written = Written { epoch: term.epoch(), ..Written::default() };
        }
        let known = log.producer(producer.id);
        let last = known.and_then(|known| known.last_marker);
        if known.is_some_and(|known| producer.epoch < known.epoch) {
            return Err(Error::InvalidProducerEpoch);
        }
        if last.is_some_and(|last| coordinator_epoch < last.coordinator_epoch) {
            return Err(Error::TransactionCoordinatorFenced);
        }
        if sequence.is_some() && sequence <= written.by_producer.get(&producer.id).copied() {
            return Ok(false);
        }

        let marker = Marker { commits, coordinator_epoch };
        let batch = marker.batch(producer.id, producer.epoch, self.runtime.wall_clock_ms());
        log.append(&batch, Durability::Synced).map_err(|error| match error {
            AppendError::Storage(error) => storage_error(error),
            _ => Error::InvalidRecord,
        })?;
        written.by_producer.extend(sequence.map(|sequence| (producer.id, sequence)));
        if written.by_producer.len() > written.prune_at {
            written.by_producer.retain(|&id, _| log.producer(id).is_some());
            written.prune_at = 2 * written.by_producer.len();
        }
        Ok(true)
    }
}
