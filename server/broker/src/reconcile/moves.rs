//! Moves replicas between this broker's log directories. A replica stays on its core.

use std::sync::Arc;

use kafka_protocol::ResponseError;
use skidway_cluster::{Image, TopicId};
use skidway_storage::{PartitionId, arrival_dir_name, partition_dir_name};

use super::Reconciler;
use crate::view::{Place, Slot};

/// A partition, and a place in `log.dirs`.
pub(crate) type MoveOrder = (PartitionId, usize);

impl Reconciler {
    /// An order for where a replica already is cancels its move.
    pub(super) async fn begin_moves(
        &self,
        orders: Vec<MoveOrder>,
    ) -> Vec<Result<(), ResponseError>> {
        let mut outcomes = Vec::new();
        for (id, dir) in orders {
            outcomes.push(self.begin_move(id, dir).await);
        }
        outcomes
    }

    async fn begin_move(&self, id: PartitionId, dir: usize) -> Result<(), ResponseError> {
        let (place, name) = self.find(id).ok_or(ResponseError::ReplicaNotAvailable)?;
        let is_taken = dir != place.dir && self.listings[dir].contains_key(&name);
        if !self.view.online[dir] || !self.view.online[place.dir] || is_taken {
            return Err(ResponseError::KafkaStorageError);
        }
        let target = (dir != place.dir).then_some(dir);
        let begun =
            self.node.cores[place.core.0].ask(async move |core| core.begin_move(id, target));
        begun.await.unwrap_or(Err(ResponseError::ReplicaNotAvailable))
    }

    pub(super) async fn end_move(&mut self, id: PartitionId) {
        let Some((from, name)) = self.find(id) else { return };
        let ended = self.node.cores[from.core.0].ask(async move |core| core.end_move(id).await);
        let Ok(Some(dir)) = ended.await else { return };

        let (topic, to) = (TopicId(id.topic), Place { dir, ..from });
        self.listings[from.dir].remove(&name);
        self.listings[to.dir].insert(name, Ok(id.into()));
        self.counts[from.core.0][from.dir] -= 1;
        self.counts[to.core.0][to.dir] += 1;
        let mut slots = self.view.slots_of(topic).to_vec();
        slots[id.index as usize] = Slot::Here(to);
        self.view.slots.insert(topic, Arc::from(slots));
        self.node.view.send_replace(self.view.clone());
    }

    /// Ends the moves that a crash cut short after their copies were complete. The original counts
    /// for as long as it exists, so nothing is decided while it may be in an absent directory.
    pub(super) async fn settle_arrivals(&mut self, image: &Image) {
        let arrivals = self.listed().filter(|&(_, name, id)| *name == arrival_dir_name(id));
        for (dir, id) in Vec::from_iter(arrivals.map(|(dir, _, id)| (dir, id))) {
            let Some(topic) = image.topic_by_id(TopicId(id.topic)) else { continue };
            let name = partition_dir_name(&topic.name, id.index);
            let has_original = self.listings.iter().any(|listing| listing.contains_key(&name));
            if !has_original && self.lacks_a_directory {
                continue;
            }
            let promoted = (!has_original).then_some(name);
            let to = promoted.clone();
            let settled =
                self.node.cores[0].ask(async move |core| core.settle_arrival(id, dir, to).await);
            // A failure takes the directory offline.
            if let Ok(Ok(())) = settled.await {
                let found = self.listings[dir].remove(&arrival_dir_name(id));
                self.listings[dir].extend(promoted.zip(found));
            }
        }
    }

    fn find(&self, id: PartitionId) -> Option<(Place, String)> {
        let topic = self.view.image.topic_by_id(TopicId(id.topic))?;
        let place = self.view.slots_of(topic.id).get(id.index as usize)?.place()?;
        Some((place, partition_dir_name(&topic.name, id.index)))
    }
}
