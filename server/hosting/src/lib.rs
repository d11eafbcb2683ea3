//! Runs a coordinator on each partition of the two internal topics that a core leads, and carries
//! transactions between them and the partitions. Like replication, on which it stands, it reaches the
//! machine only through a runtime and a [`Host`], so it runs unchanged in a simulation.
//!
//! A transaction's way:
//!
//! 1. `admission`: before its first batch, a partition has the coordinator confirm that it belongs.
//! 2. `transactions`: the coordinator records each partition, and at the end its decision.
//! 3. `delivery`: once that is committed, the coordinator sends each partition a marker.
//! 4. `markers`: the partition appends it. When all are committed, the transaction is complete.

mod admission;
mod delivery;
mod groups;
mod hosted;
mod log;
mod markers;
mod questions;
mod succession;
mod transactions;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use skidway_cluster::Image;
use skidway_config::{GroupSettings, TransactionSettings};
use skidway_coordinator::{Coordinator, Error, Result, Transactions, partition_for};
use skidway_replication::{CommitError, Replica, Replicator, Term};
use skidway_storage::{Durability, PartitionId, Runtime, by_deadline};

pub use self::admission::{Applicant, Pass};
pub use self::hosted::{Held, Hosted, Machine};
pub use self::markers::Order;
use self::markers::Written;

#[async_trait(?Send)]
pub trait Host {
    /// One that the cluster has never given out. `None` while it has no controller.
    async fn producer_id(&self) -> Option<i64>;

    /// Of each partition that this node leads, on whichever core.
    async fn high_watermarks(&self, partitions: Vec<PartitionId>) -> Vec<Option<i64>>;

    async fn yield_if_needed(&self);
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub groups: GroupSettings,
    pub transactions: TransactionSettings,
}

pub type Roster<M> = RefCell<BTreeMap<PartitionId, Rc<Hosted<M>>>>;

/// One core's coordinators.
pub struct Hosting {
    host: Rc<dyn Host>,
    runtime: Rc<dyn Runtime>,
    replicator: Rc<Replicator>,
    settings: Settings,
    groups: Roster<Coordinator>,
    transactions: Roster<Transactions>,
    written: RefCell<BTreeMap<PartitionId, Written>>,
}

/// The partition whose leader coordinates a group, or a transactional id.
pub fn coordinating_partition<M: Machine>(image: &Image, id: &str) -> Option<PartitionId> {
    let topic = image.topic(M::TOPIC)?;
    Some(PartitionId { topic: topic.id.0, index: partition_for(id, topic.partitions.len()) })
}

/// For every replica of a topic. A decision that a power cut took back would leave half of a
/// transaction committed.
pub fn durability(topic: &str, configured: Durability) -> Durability {
    if topic == Transactions::TOPIC { Durability::Synced } else { configured }
}

impl Hosting {
    pub fn start(
        host: Rc<dyn Host>,
        runtime: Rc<dyn Runtime>,
        replicator: Rc<Replicator>,
        settings: Settings,
    ) -> Rc<Self> {
        let (groups, transactions, written) = Default::default();
        let hosting =
            Rc::new(Self { host, runtime, replicator, settings, groups, transactions, written });
        let follower = hosting.clone();
        hosting.spawn(async move {
            loop {
                follower.replicator.term_began().await;
                follower.follow(false);
            }
        });
        hosting
    }

    /// Starts to load it, if that has not begun.
    pub fn coordinator<M: Machine>(self: &Rc<Self>, id: PartitionId) -> Result<Rc<Hosted<M>>> {
        let mut all = M::roster(self).borrow_mut();
        if let Some(hosted) = all.get(&id).filter(|hosted| hosted.check().is_ok()) {
            return Ok(hosted.clone());
        }
        let (replica, term) = self.leader(id).map_err(|_| Error::NotCoordinator)?;
        term.check().map_err(|_| Error::CoordinatorNotAvailable)?;
        let hosted = Hosted::start(self.clone(), id, replica, term);
        all.insert(id, hosted.clone());
        Ok(hosted)
    }

    /// Those that have been started. Some may be loading, or have stopped.
    pub fn running<M: Machine>(&self) -> Vec<Rc<Hosted<M>>> {
        M::roster(self).borrow().values().cloned().collect()
    }

    /// To be called whenever the replicator has acted on an image, so that sessions end, offsets
    /// expire and transactions are finished even if nobody asks.
    pub fn follow(self: &Rc<Self>, has_lost_a_topic: bool) {
        self.written
            .borrow_mut()
            .retain(|&id, written| written.is_current(&self.replicator.image(), id));
        self.start_all::<Transactions>();
        for groups in self.start_all::<Coordinator>().into_iter().filter(|_| has_lost_a_topic) {
            let host = self.host.clone();
            self.spawn(async move {
                host.yield_if_needed().await;
                groups.ask(Coordinator::forget_deleted_topics).await.ok();
            });
        }
    }

    fn start_all<M: Machine>(self: &Rc<Self>) -> Vec<Rc<Hosted<M>>> {
        M::roster(self).borrow_mut().retain(|_, hosted| hosted.check().is_ok());
        let image = self.replicator.image();
        let Some(topic) = image.topic(M::TOPIC) else { return Vec::new() };
        let ids = (0..topic.partitions.len() as i32)
            .map(|index| PartitionId { topic: topic.id.0, index });
        ids.filter_map(|id| self.coordinator(id).ok()).collect()
    }

    fn leader(&self, id: PartitionId) -> Result<(Rc<Replica>, Rc<Term>)> {
        let replica = self.replicator.replica(id).filter(|it| it.log().check().is_ok());
        let term = replica.as_ref().and_then(|replica| replica.term());
        replica.zip(term).ok_or(Error::NotLeaderOrFollower)
    }

    fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.runtime.spawn(Box::pin(task));
    }

    async fn sleep(&self, duration: Duration) {
        self.runtime.sleep_until(self.runtime.now() + duration).await;
    }

    async fn within<T>(&self, patience: Duration, work: impl Future<Output = T>) -> Option<T> {
        by_deadline(&*self.runtime, self.runtime.now() + patience, work).await
    }
}

/// None of them says whether the records will be committed.
pub fn commit_error(error: CommitError) -> Error {
    match error {
        CommitError::Deposed => Error::NotLeaderOrFollower,
        CommitError::TooFewInSync => Error::NotEnoughReplicasAfterAppend,
        CommitError::Storage(error) => storage_error(error),
    }
}

/// For an append that has not taken place.
fn refusal(error: CommitError) -> Error {
    match error {
        CommitError::TooFewInSync => Error::NotEnoughReplicas,
        other => commit_error(other),
    }
}

/// Both are retriable, and neither says whether an append took place.
pub fn storage_error(error: skidway_storage::Error) -> Error {
    match error {
        skidway_storage::Error::Closed => Error::NotLeaderOrFollower,
        _ => Error::KafkaStorageError,
    }
}
