//! Opens the replicas that the metadata gives this node, and chooses their directories and cores.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use skidway_cluster::{Partition, Topic, TopicId};
use skidway_storage::{
    Error as StorageError, LeaderEpoch, Listed, PartitionId, arrival_dir_name, partition_dir_name,
};

use super::Reconciler;
use crate::core::{Assignment, CoreId, ReplicaSettings};
use crate::view::{Place, Slot};

/// Which partitions are made anew if they cannot be found.
#[derive(Clone, Copy)]
pub(super) enum Creation {
    Any,
    /// A log directory has left `log.dirs`. What it held can be copied from other replicas.
    Replicated,
    /// They may be in a log directory that is offline.
    None,
}

impl Reconciler {
    /// Brings these topics' slots up to date. Gives the replicas whose logs it found undamaged,
    /// each with its log directory.
    pub(super) async fn open(
        &mut self,
        topics: &[Arc<Topic>],
        creation: Creation,
    ) -> Vec<(PartitionId, usize)> {
        let (mut assignments, mut slots) = (Vec::new(), BTreeMap::new());
        for topic in topics {
            slots.insert(topic.id, self.assign(topic, creation, &mut assignments));
        }
        let openings = assignments.into_iter().map(async |(place, assignment)| {
            let (id, name) = (assignment.id, assignment.name.clone());
            let opened = self.node.cores[place.core.0]
                .ask(async move |core| core.serve_partition(assignment).await);
            (place, id, name, opened.await.unwrap_or(Err(StorageError::Closed)))
        });
        let outcomes: Vec<_> =
            stream::iter(openings).buffer_unordered(self.at_once()).collect().await;

        let mut intact = Vec::new();
        for (place, id, name, outcome) in outcomes {
            match outcome {
                Ok(is_intact) => {
                    intact.extend(is_intact.then_some((id, place.dir)));
                    self.listings[place.dir].insert(name, Ok(id.into()));
                    slots.entry(TopicId(id.topic)).or_default()[id.index as usize] =
                        Slot::Here(place);
                }
                Err(cause) => {
                    self.counts[place.core.0][place.dir] -= 1;
                    self.give_up(id, &name, &cause.to_string());
                }
            }
        }
        self.view.slots.extend(slots.into_iter().map(|(topic, slots)| (topic, Arc::from(slots))));
        intact
    }

    /// Gives the topic's slots. Those that it adds to `assignments` count as failed until they open.
    fn assign(
        &mut self,
        topic: &Topic,
        creation: Creation,
        assignments: &mut Vec<(Place, Assignment)>,
    ) -> Vec<Slot> {
        let live = self.view.settings.clone();
        let settings = ReplicaSettings::of(topic, self.node.id, &live);
        let mut slots = self.view.slots_of(topic.id).to_vec();
        slots.resize(topic.partitions.len(), Slot::Elsewhere);
        for ((index, partition), slot) in (0..).zip(&topic.partitions).zip(&mut slots) {
            if !partition.replicas.contains(&self.node.id) {
                self.vacate(topic.id, index, std::mem::replace(slot, Slot::Elsewhere));
            } else if *slot == Slot::Elsewhere {
                *slot = Slot::Failed;
                let id = PartitionId { topic: topic.id.0, index };
                let name = partition_dir_name(&topic.name, index);
                match self.choose_dir(&name, id, creation.allows(partition)) {
                    Ok((dir, found)) => {
                        let (epoch, settings) =
                            (LeaderEpoch(partition.leader_epoch), settings(index));
                        let place = Place { core: self.choose_core(dir), dir };
                        assignments
                            .push((place, Assignment { id, dir, name, found, epoch, settings }));
                    }
                    Err(cause) => self.give_up(id, &name, &cause),
                }
            }
        }
        slots
    }

    fn give_up(&mut self, id: PartitionId, name: &str, cause: &str) {
        tracing::error!(partition = name, "a partition is offline: {cause}");
        self.unusable.insert((TopicId(id.topic), id.index));
    }

    /// The log directory that has the partition, with what was found there, or else the emptiest.
    fn choose_dir(
        &self,
        name: &str,
        id: PartitionId,
        may_create: bool,
    ) -> Result<(usize, Option<Listed>), String> {
        let (mut holders, mut free) = (Vec::new(), Vec::new());
        for (dir, listing) in
            self.listings.iter().enumerate().filter(|&(dir, _)| self.view.online[dir])
        {
            match listing.get(name) {
                Some(&Ok(found)) if found.id == id => holders.push((dir, found)),
                Some(Ok(_)) => {}
                Some(Err(error)) => return Err(error.to_string()),
                None => free.push(dir),
            }
        }
        let emptiest = free.into_iter().min_by_key(|&dir| {
            let is_cordoned = self.view.settings.is_cordoned(&self.node.settings.log_dirs[dir]);
            (is_cordoned, self.counts.iter().map(|core| core[dir]).sum::<usize>())
        });
        match (&holders[..], emptiest) {
            (&[(dir, found)], _) => Ok((dir, Some(found))),
            ([_, _, ..], _) => Err("several log directories have it; remove all but one".into()),
            ([], _) if !may_create || self.has_arrival(id) => {
                Err("it may be in a log directory that is missing or offline".into())
            }
            ([], None) => Err("another topic's directory has its name; move that away".into()),
            ([], Some(dir)) => {
                if self.run.is_none() {
                    tracing::warn!(
                        partition = name,
                        "a partition has no directory, so it starts empty"
                    );
                }
                Ok((dir, None))
            }
        }
    }

    fn has_arrival(&self, id: PartitionId) -> bool {
        self.listings.iter().any(|listing| listing.contains_key(&arrival_dir_name(id)))
    }

    /// The core with the fewest partitions, and among those the fewest in this directory.
    fn choose_core(&mut self, dir: usize) -> CoreId {
        let load =
            |&core: &usize| (self.counts[core].iter().sum::<usize>(), self.counts[core][dir]);
        let core = (0..self.counts.len()).min_by_key(load).expect("there is a core");
        self.counts[core][dir] += 1;
        CoreId(core)
    }
}

impl Creation {
    fn allows(self, partition: &Partition) -> bool {
        match self {
            Self::Any => true,
            Self::Replicated => partition.replicas.len() > 1,
            Self::None => false,
        }
    }
}
