//! Makes the partitions on this node's disks, their settings and their roles match the metadata,
//! then publishes the [`View`].

mod delete;
mod moves;
mod open;
mod reports;
mod runs;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::join_all;
use kafka_protocol::ResponseError;
use skidway_cluster::{Image, Topic, TopicChange, TopicId};
use skidway_config::Flush;
use skidway_replication::Run;
use skidway_storage::{Error as StorageError, Listed, PartitionId};
use tokio::sync::{oneshot, watch};

pub(crate) use self::moves::MoveOrder;
use self::open::Creation;
use self::reports::Reports;
pub(crate) use self::runs::{boot_id, check_run_version, take_run};
use crate::Error;
use crate::core::ReplicaSettings;
use crate::node::Node;
use crate::runtime::yield_if_needed;
use crate::view::{Place, Slot, View};

/// How many partitions each core opens or deletes at once. Each takes dozens of calls in turn.
const AT_ONCE_PER_CORE: usize = 32;

/// At a start, when no append waits behind those calls.
const AT_ONCE_PER_IDLE_CORE: usize = 128;

/// The partitions' directories in one log directory, by name.
pub(crate) type Listing = BTreeMap<String, Result<Listed, StorageError>>;

/// What the cores have it do, between one image and the next.
pub(crate) enum Errand {
    /// A log directory, by its place in `log.dirs`, has failed on some core.
    TakeOffline(usize, StorageError),
    Move(Vec<MoveOrder>, oneshot::Sender<Vec<Result<(), ResponseError>>>),
    /// A replica's copy in another log directory is level, or has failed.
    EndMove(PartitionId),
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
    /// The replicas that did not open, or whose directory has failed.
    unusable: BTreeSet<(TopicId, i32)>,
    /// `None` until the broker has registered.
    run: Option<Run>,
    reports: watch::Sender<Reports>,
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
            unusable: BTreeSet::new(),
            run: None,
            reports: reports::start(node.clone()),
            node,
        }
    }

    pub(crate) fn unusable(&self) -> &BTreeSet<(TopicId, i32)> {
        &self.unusable
    }

    /// Opens what the last process left, with no roles yet. Gives the replicas whose logs were
    /// there and undamaged, each with its log directory.
    pub(crate) async fn recover(&mut self, image: Arc<Image>) -> Vec<(PartitionId, usize)> {
        self.warn_of_strays(&image);
        self.node.warn_of_invalid_settings(&image);
        let creation = match (self.lacks_a_directory, self.view.online.contains(&false)) {
            (false, _) => Creation::Any,
            (true, false) => Creation::Replicated,
            (true, true) => Creation::None,
        };
        self.delete_removed(&image).await;
        self.settle_arrivals(&image).await;
        let changed = self.adopt(image);
        self.open(&changed, creation).await
    }

    /// `image` shows that this process has registered under `broker_epoch`.
    pub(crate) async fn begin(
        &mut self,
        image: Arc<Image>,
        broker_epoch: i64,
    ) -> Result<(), Error> {
        self.run = Some(Run::new(broker_epoch, boot_id()));
        self.note_timed(&Vec::from_iter(self.view.image.topics().cloned()));
        self.write_run().await?;
        self.follow(image).await
    }

    pub(crate) async fn follow(&mut self, image: Arc<Image>) -> Result<(), Error> {
        // First, since a new topic may have the name of a deleted one.
        let removals = self.delete_removed(&image).await;
        let changed = self.adopt(image);
        if self.note_timed(&changed) {
            self.write_run().await?;
        }
        // Before anything is opened, so that a failover waits for no disk.
        self.apply(&changed).await;
        self.open(&changed, Creation::Any).await;
        self.node.view.send_replace(self.view.clone());
        self.report(Some(removals));
        Ok(())
    }

    pub(crate) async fn run(&mut self, errand: Errand) -> Result<(), Error> {
        match errand {
            Errand::TakeOffline(dir, cause) => return self.take_offline(dir, cause),
            Errand::Move(orders, reply) => drop(reply.send(self.begin_moves(orders).await)),
            Errand::EndMove(id) => self.end_move(id).await,
        }
        Ok(())
    }

    /// Takes a log directory offline on every core, once it has failed on one.
    fn take_offline(&mut self, dir: usize, cause: StorageError) -> Result<(), Error> {
        if !std::mem::replace(&mut self.view.online[dir], false) {
            return Ok(());
        }
        let root = &self.node.settings.log_dirs[dir];
        tracing::error!(dir = ?root, %cause, "a log directory is offline until the next start");
        runs::withdraw(root.clone());
        for core in &self.node.cores {
            let cause = cause.clone();
            core.tell(async move |core| core.take_offline(dir, cause).await);
        }
        for (&topic, slots) in &self.view.slots {
            let lost = places(slots).filter(|(_, place)| place.dir == dir);
            self.unusable.extend(lost.map(|(index, _)| (topic, index)));
        }
        self.listings[dir].clear();
        self.lacks_a_directory = true;
        // The rest of the view may be half made.
        self.node.view.send_modify(|view| view.online.clone_from(&self.view.online));
        self.report(None);
        if self.view.online.contains(&true) { Ok(()) } else { Err(Error::AllOffline(cause)) }
    }

    /// Gives the topics whose settings or replicas may differ from the last image's.
    fn adopt(&mut self, image: Arc<Image>) -> Vec<Arc<Topic>> {
        let earlier = std::mem::replace(&mut self.view.image, image.clone());
        self.view.settings = Arc::new(self.node.settings_in(&image));
        let throttles = self.view.settings.throttles();
        self.node.throttles.set_rates(throttles.leader, throttles.follower, throttles.between_dirs);
        let rates = self.view.settings.tiering_rates();
        self.node.tiering_throttles.copy.set_rate(rates.copy);
        self.node.tiering_throttles.fetch.set_rate(rates.fetch);

        let has_other_defaults = [None, Some(self.node.id)]
            .into_iter()
            .any(|broker| image.broker_settings(broker) != earlier.broker_settings(broker));
        let mut changed = Vec::new();
        for change in image.changes_since(&earlier) {
            match change {
                TopicChange::Added(topic) => changed.push(topic.clone()),
                TopicChange::Changed { old, new } => {
                    self.node.history.note_change(self.node.id, old, new);
                    let [before, now] =
                        [old, new].map(|topic| topic.partitions.iter().map(|it| &it.replicas));
                    if old.settings != new.settings || before.ne(now) {
                        changed.push(new.clone());
                    }
                }
                TopicChange::Removed(topic) => self.forget_topic(topic.id),
            }
        }
        if has_other_defaults { image.topics().cloned().collect() } else { changed }
    }

    /// True if the run has changed.
    fn note_timed(&mut self, topics: &[Arc<Topic>]) -> bool {
        let Some(run) = &mut self.run else { return false };
        let is_here =
            |topic: &Topic| topic.partitions.iter().any(|it| it.replicas.contains(&self.node.id));
        let is_timed =
            |topic: &Topic| self.view.settings.topic(&topic.settings).flush != Flush::Synced;
        let timed = topics.iter().filter(|topic| is_here(topic) && is_timed(topic));
        timed.filter(|topic| run.add_timed(topic.id)).count() > 0
    }

    /// Gives the open partitions of these topics their settings, and then all partitions their roles.
    async fn apply(&self, topics: &[Arc<Topic>]) {
        let Some(Run { broker_epoch, .. }) = self.run else { return };
        let mut by_core = Vec::from_iter(self.node.cores.iter().map(|_| Vec::new()));
        for topic in topics {
            let settings = ReplicaSettings::of(topic, self.node.id, &self.view.settings);
            for (index, place) in places(self.view.slots_of(topic.id)) {
                by_core[place.core.0]
                    .push((PartitionId { topic: topic.id.0, index }, settings(index)));
            }
        }
        let applied = self.node.cores.iter().zip(by_core).map(|(core, partitions)| {
            let image = self.view.image.clone();
            core.ask(async move |core| {
                for (id, settings) in partitions {
                    core.reconfigure(id, settings);
                    yield_if_needed().await;
                }
                core.replicator.apply(image, broker_epoch);
            })
        });
        join_all(applied).await;
    }

    fn warn_of_strays(&self, image: &Image) {
        for (dir, name, id) in self.listed() {
            let topic = TopicId(id.topic);
            if image.topic_by_id(topic).is_none() && !image.is_deleted(self.node.id, topic) {
                let dir = self.node.settings.log_dirs[dir].join(name);
                tracing::warn!(?dir, "leaving alone a partition that is not in the metadata");
            }
        }
    }

    /// Each partition's directory that is known, after the log directory that has it.
    fn listed(&self) -> impl Iterator<Item = (usize, &String, PartitionId)> {
        self.listings.iter().enumerate().flat_map(|(dir, listing)| {
            listing
                .iter()
                .filter_map(move |(name, found)| Some((dir, name, found.as_ref().ok()?.id)))
        })
    }

    fn at_once(&self) -> usize {
        let per_core = if self.run.is_some() { AT_ONCE_PER_CORE } else { AT_ONCE_PER_IDLE_CORE };
        per_core * self.node.cores.len()
    }
}

/// The partitions that are open here, by index.
fn places(slots: &[Slot]) -> impl Iterator<Item = (i32, Place)> {
    (0..).zip(slots).filter_map(|(index, slot)| Some((index, slot.place()?)))
}
