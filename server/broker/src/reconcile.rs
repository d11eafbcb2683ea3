//! Makes the partitions on this node's disks, and their settings, match the metadata, then
//! publishes the [`View`].
//!
//! Only a recorded deletion removes a directory. A partition that cannot be found is made anew
//! only if no log directory that might hold it is missing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use skidway_cluster::{ForgetDeleted, Image, Topic, TopicChange, TopicId};
use skidway_storage::{
    Error as StorageError, LeaderEpoch, Listed, PartitionId, partition_dir_name,
};

use crate::Error;
use crate::core::{Assignment, CoreId};
use crate::node::Node;
use crate::runtime::yield_if_needed;
use crate::view::{Place, View};

/// How many partitions each core opens or deletes at once.
const AT_ONCE_PER_CORE: usize = 16;

/// The partitions' directories in one log directory, by name.
pub(crate) type Listing = BTreeMap<String, Result<Listed, StorageError>>;

/// The names of the partitions in `image` that none of the listings has.
pub(crate) fn unlisted(image: &Image, listings: &[&Listing]) -> Vec<String> {
    let partitions = image.topics().flat_map(|topic| {
        (0..topic.partitions.len() as i32).map(|index| {
            (partition_dir_name(&topic.name, index), PartitionId { topic: topic.id.0, index })
        })
    });
    let is_listed = |name: &String, id| {
        listings
            .iter()
            .any(|listing| matches!(listing.get(name), Some(Ok(found)) if found.id == id))
    };
    partitions.filter(|(name, id)| !is_listed(name, *id)).map(|(name, _)| name).collect()
}

pub(crate) struct Reconciler {
    node: Arc<Node>,
    view: View,
    /// By place in `log.dirs`. Empty for one that is offline.
    listings: Vec<Listing>,
    /// How many partitions each core serves from each log directory.
    counts: Vec<Vec<usize>>,
    /// Whether a directory of this node is offline, or no longer in `log.dirs`.
    lacks_a_directory: bool,
}

impl Reconciler {
    /// A log directory that is offline has no listing.
    pub(crate) fn new(
        node: Arc<Node>,
        listings: Vec<Option<Listing>>,
        lacks_a_directory: bool,
    ) -> Self {
        let online: Vec<_> = listings.iter().map(Option::is_some).collect();
        Self {
            counts: vec![vec![0; listings.len()]; node.cores.len()],
            lacks_a_directory,
            listings: listings.into_iter().map(Option::unwrap_or_default).collect(),
            view: View { online, ..View::default() },
            node,
        }
    }

    /// Whether every partition in the metadata is being served.
    pub(crate) fn serves_all(&self) -> bool {
        self.view.places.values().all(|places| places.iter().all(Option::is_some))
    }

    /// Opens what the last process left.
    pub(crate) async fn recover(&mut self, image: Arc<Image>) -> Result<(), Error> {
        for (root, listing) in self.node.settings.log_dirs.iter().zip(&self.listings) {
            for (name, id) in
                listing.iter().filter_map(|(name, id)| Some((name, id.as_ref().ok()?.id)))
            {
                let topic = TopicId(id.topic);
                if image.topic_by_id(topic).is_none() && !image.is_deleted(self.node.id, topic) {
                    tracing::warn!(dir = ?root.join(name), "leaving alone a partition that is not in the metadata");
                }
            }
        }
        self.node.warn_of_invalid_settings(&image);
        self.advance(image, !self.lacks_a_directory).await
    }

    pub(crate) async fn follow(&mut self, image: Arc<Image>) -> Result<(), Error> {
        self.advance(image, true).await
    }

    /// Takes a log directory offline on every core, once it has failed on one.
    pub(crate) fn take_offline(&mut self, dir: usize, cause: StorageError) -> Result<(), Error> {
        if !std::mem::replace(&mut self.view.online[dir], false) {
            return Ok(());
        }
        let root = &self.node.settings.log_dirs[dir];
        tracing::error!(dir = ?root, %cause, "a log directory is offline until the next start");
        for core in &self.node.cores {
            let cause = cause.clone();
            core.tell(async move |core| core.take_offline(dir, cause));
        }
        self.listings[dir].clear();
        self.lacks_a_directory = true;
        self.node.view.send_replace(self.view.clone());
        if self.view.online.contains(&true) { Ok(()) } else { Err(Error::AllOffline(cause)) }
    }

    async fn advance(&mut self, image: Arc<Image>, may_create: bool) -> Result<(), Error> {
        // First, since a new topic may have the name of a deleted one.
        let deleted: BTreeSet<_> = image.deleted_topics(self.node.id).collect();
        let all_gone = deleted.is_empty() || self.delete(&deleted).await;

        let earlier = std::mem::replace(&mut self.view.image, image.clone());
        let defaults_changed = [None, Some(self.node.id)]
            .into_iter()
            .any(|broker| image.broker_settings(broker) != earlier.broker_settings(broker));
        self.view.settings = Arc::new(self.node.settings_in(&image));

        // Leader epochs change only when this node registers, which is before the first image.
        let (mut grown, mut altered) = (Vec::new(), Vec::new());
        for change in image.changes_since(&earlier) {
            match change {
                TopicChange::Added(topic) => grown.push(topic),
                TopicChange::Changed { old, new } => {
                    grown.extend((new.partitions.len() > old.partitions.len()).then_some(new));
                    altered.extend((new.settings != old.settings).then_some(new));
                }
                TopicChange::Removed(_) => {}
            }
        }
        self.reconfigure(if defaults_changed { image.topics().collect() } else { altered }).await;
        self.open(&grown, may_create).await;
        self.node.view.send_replace(self.view.clone());

        if !deleted.is_empty() && all_gone && !self.lacks_a_directory {
            let topics = deleted.into_iter().collect();
            self.node.quorum.forget_deleted(ForgetDeleted { broker: self.node.id, topics }).await?;
        }
        Ok(())
    }

    /// True if all their directories are gone.
    async fn delete(&mut self, topics: &BTreeSet<TopicId>) -> bool {
        let mut doomed = Vec::new();
        for (dir, listing) in self.listings.iter().enumerate() {
            for (name, id) in
                listing.iter().filter_map(|(name, id)| Some((name, id.as_ref().ok()?.id)))
            {
                if topics.contains(&TopicId(id.topic)) {
                    let owner = self.view.owner(TopicId(id.topic), id.index).unwrap_or(CoreId(0));
                    doomed.push((owner, dir, name.clone(), id));
                }
            }
        }
        let deletions = doomed.into_iter().map(async |(owner, dir, name, id)| {
            let deleted = self.node.cores[owner.0].ask(async move |core| {
                core.delete_partition(id, dir, &name).await.map(|()| (dir, name))
            });
            deleted.await.unwrap_or(Err(StorageError::Closed))
        });
        let outcomes: Vec<_> =
            stream::iter(deletions).buffer_unordered(self.at_once()).collect().await;

        for places in topics.iter().filter_map(|topic| self.view.places.remove(topic)) {
            places.iter().flatten().for_each(|place| self.counts[place.core.0][place.dir] -= 1);
        }
        let mut all_gone = true;
        for outcome in outcomes {
            match outcome {
                Ok((dir, name)) => drop(self.listings[dir].remove(&name)),
                Err(error) => {
                    tracing::error!(%error, "cannot delete a partition");
                    all_gone = false;
                }
            }
        }
        all_gone
    }

    /// Gives the open partitions of these topics the settings that are now in force.
    async fn reconfigure(&self, topics: Vec<&Arc<Topic>>) {
        let mut by_core = vec![Vec::new(); self.node.cores.len()];
        for topic in topics {
            let settings = Arc::new(self.view.settings.topic(&topic.settings));
            for (index, place) in (0..).zip(self.view.places_of(topic.id)) {
                if let Some(place) = place {
                    let id = PartitionId { topic: topic.id.0, index };
                    by_core[place.core.0].push((id, settings.clone()));
                }
            }
        }
        let cores =
            self.node.cores.iter().zip(by_core).filter(|(_, partitions)| !partitions.is_empty());
        let applied = cores.map(|(core, partitions)| {
            core.ask(async move |core| {
                for (id, settings) in partitions {
                    // One that has gone offline gets them at the next start.
                    if let Ok(replica) = core.replica(id) {
                        replica.reconfigure(&settings);
                    }
                    yield_if_needed().await;
                }
            })
        });
        join_all(applied).await;
    }

    /// Opens the partitions of these topics that the view does not have yet.
    async fn open(&mut self, topics: &[&Arc<Topic>], may_create: bool) {
        let mut assignments = Vec::new();
        let mut places = BTreeMap::new();
        for topic in topics {
            let settings = self.view.settings.topic(&topic.settings);
            let mut known = self.view.places_of(topic.id).to_vec();
            for (index, partition) in (0..).zip(&topic.partitions).skip(known.len()) {
                let (id, name) = (
                    PartitionId { topic: topic.id.0, index },
                    partition_dir_name(&topic.name, index),
                );
                match self.choose_dir(&name, id, may_create) {
                    Ok((dir, found)) => {
                        let epoch = LeaderEpoch(partition.leader_epoch);
                        let place = Place { core: self.choose_core(dir), dir };
                        assignments
                            .push((place, Assignment { id, dir, name, found, epoch, settings }));
                    }
                    Err(cause) => {
                        tracing::error!(partition = name, "a partition is offline: {cause}")
                    }
                }
            }
            known.resize(topic.partitions.len(), None);
            places.insert(topic.id, known);
        }

        let openings = assignments.into_iter().map(async |(place, assignment)| {
            let (id, name) = (assignment.id, assignment.name.clone());
            let opened = self.node.cores[place.core.0]
                .ask(async move |core| core.serve_partition(&assignment).await);
            (place, id, name, opened.await.unwrap_or(Err(StorageError::Closed)))
        });
        let outcomes: Vec<_> =
            stream::iter(openings).buffer_unordered(self.at_once()).collect().await;
        for (place, id, name, outcome) in outcomes {
            match outcome {
                Ok(()) => {
                    self.listings[place.dir].insert(name, Ok(id.into()));
                    places.entry(TopicId(id.topic)).or_default()[id.index as usize] = Some(place);
                }
                Err(cause) => {
                    tracing::error!(partition = name, "a partition is offline: {cause}");
                    self.counts[place.core.0][place.dir] -= 1;
                }
            }
        }
        self.view
            .places
            .extend(places.into_iter().map(|(topic, places)| (topic, Arc::from(places))));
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
        let emptiest = free
            .into_iter()
            .min_by_key(|&dir| self.counts.iter().map(|core| core[dir]).sum::<usize>());
        match (&holders[..], emptiest) {
            (&[(dir, found)], _) => Ok((dir, Some(found))),
            ([_, _, ..], _) => Err("several log directories have it; remove all but one".into()),
            ([], _) if !may_create => {
                Err("it may be in a log directory that is missing or offline".into())
            }
            ([], None) => Err("another topic's directory has its name; move that away".into()),
            ([], Some(dir)) => Ok((dir, None)),
        }
    }

    /// The core with the fewest partitions, and among those the fewest in this directory.
    fn choose_core(&mut self, dir: usize) -> CoreId {
        let load =
            |&core: &usize| (self.counts[core].iter().sum::<usize>(), self.counts[core][dir]);
        let core = (0..self.counts.len()).min_by_key(load).expect("there is a core");
        self.counts[core][dir] += 1;
        CoreId(core)
    }

    fn at_once(&self) -> usize {
        AT_ONCE_PER_CORE * self.node.cores.len()
    }
}
