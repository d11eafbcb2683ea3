//! Removes the directories of deleted topics, and of replicas that have moved to other brokers.
//! Only a record in the metadata permits that. A partition's absence from it does not.

use futures_util::{StreamExt, stream};
use skidway_cluster::{Image, RemovedReplica, TopicId};
use skidway_storage::{Error as StorageError, PartitionId};

use super::Reconciler;
use crate::core::CoreId;
use crate::view::Slot;

/// The orders that have been carried out.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Removals {
    pub(super) topics: Vec<TopicId>,
    pub(super) replicas: Vec<RemovedReplica>,
}

impl Reconciler {
    pub(super) async fn delete_removed(&mut self, image: &Image) -> Removals {
        let node = self.node.id;
        let ordered = Removals {
            topics: image.deleted_topics(node).collect(),
            replicas: image.removed_replicas(node).collect(),
        };
        if ordered == Removals::default() {
            return ordered;
        }
        let is_doomed = |id: PartitionId| {
            let topic = TopicId(id.topic);
            image.is_deleted(node, topic) || image.removed_replica(node, topic, id.index).is_some()
        };
        let doomed = self.listed().filter(|&(_, _, id)| is_doomed(id));
        let deletions = doomed.map(async |(dir, name, id)| {
            let owner = self.view.owner(TopicId(id.topic), id.index).unwrap_or(CoreId(0));
            let partition = name.to_string();
            let name = name.clone();
            let deleted = self.node.cores[owner.0].ask(async move |core| {
                core.delete_partition(id, dir, &name).await.map(|()| (dir, name))
            });
            deleted.await.unwrap_or(Err(StorageError::Closed)).map_err(|error| (partition, error))
        });
        let outcomes: Vec<_> =
            stream::iter(deletions).buffer_unordered(self.at_once()).collect().await;

        // A directory that is not here may still hold some of them.
        let mut all_gone = !self.lacks_a_directory;
        for outcome in outcomes {
            match outcome {
                Ok((dir, name)) => drop(self.listings[dir].remove(&name)),
                Err((partition, error)) => {
                    tracing::error!(partition, %error, "cannot delete a partition");
                    all_gone = false;
                }
            }
        }
        if all_gone { ordered } else { Removals::default() }
    }

    pub(super) fn forget_topic(&mut self, topic: TopicId) {
        for (index, &slot) in (0..).zip(&*self.view.slots.remove(&topic).unwrap_or_default()) {
            self.vacate(topic, index, slot);
        }
    }

    /// Notes that this node is no longer to have a replica that was in `slot`.
    pub(super) fn vacate(&mut self, topic: TopicId, index: i32, slot: Slot) {
        self.unusable.remove(&(topic, index));
        if let Slot::Here(place) = slot {
            self.counts[place.core.0][place.dir] -= 1;
        }
    }
}
