//! Keeps the older part of a log in an object store, and reads it back.
//!
//! Each core has one [`Tiering`]. Its leaders `upload` sealed segments and record them in the
//! metadata, all its replicas then `release` their own copies, and leaders `sweep` away what the
//! metadata does not record. A [`Marker`] proves that the store is the right one. What to do is decided
//! in [`plan`]. Consumers read through a [`WholeLog`].
//!
//! All of that reaches the machine only through a [`Runtime`], a [`Host`] and a [`Store`], so it runs
//! unchanged in a simulation. The real store is a [`Client`], on a thread of its own.

mod cache;
mod client;
mod error;
mod excerpt;
mod index;
pub mod keys;
mod load;
mod lookup;
mod marker;
pub mod plan;
mod read;
mod release;
mod removal;
mod rounds;
mod sweep;
mod upkeep;
mod upload;

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::LocalBoxFuture;
use skidway_cluster::{
    AdoptStore, AlterRemoteLog, Alteration, ForgetRemoteTopic, NodeId, StoreId, TopicId,
};
use skidway_replication::{Replicator, Throttle};
use skidway_storage::{LeaderEpoch, PartitionId, Runtime};

use self::cache::Cache;
pub use self::client::{Client, Counts, Health, Operation, StartError};
pub use self::error::{Error, StoreError};
use self::keys::Keys;
pub use self::marker::Marker;
pub use self::read::{Reading, Status, WholeLog};

/// It is under way from the moment that it is made, and may take effect even if it fails or is dropped.
pub type Call<T> = LocalBoxFuture<'static, Result<T, StoreError>>;

/// Keys are paths with `/` between their parts. Every call ends within a bounded time, which for a
/// listing grows with its length.
pub trait Store {
    /// Succeeds only if the store has this marker.
    fn check(&self, marker: Marker) -> Call<()>;

    /// Succeeds only once the object has been read back, and holds exactly these bytes.
    fn put(&self, key: String, pieces: Vec<Bytes>) -> Call<()>;

    fn get(&self, key: String, range: Option<Range<u64>>) -> Call<Bytes>;

    /// The names of the directories in `dir`.
    fn list(&self, dir: String) -> Call<Vec<String>>;

    /// Removes all that is under `dir`.
    fn remove(&self, dir: String) -> Call<()>;
}

/// What tiering needs of the broker around it. Only a later image tells a command's outcome. Each call
/// tries to end no sooner than the core has that image.
#[async_trait(?Send)]
pub trait Host {
    async fn adopt(&self, command: AdoptStore);

    async fn alter(&self, command: AlterRemoteLog);

    async fn forget(&self, command: ForgetRemoteTopic);

    async fn yield_if_needed(&self);
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub node: NodeId,
    /// True on one core of each broker.
    pub removes_topics: bool,
    pub interval: Duration,
    pub sweep_interval: Duration,
    /// A block is what one ranged read fetches, and a part is one object. Each ends with the batch
    /// that brings it to this size.
    pub block_bytes: usize,
    pub part_bytes: usize,
    pub cache_bytes: usize,
    pub prefetch_bytes: usize,
}

/// A broker's, which its cores share.
#[derive(Debug, Default)]
pub struct Throttles {
    pub copy: Throttle,
    pub fetch: Throttle,
}

pub struct Tiering {
    host: Rc<dyn Host>,
    runtime: Rc<dyn Runtime>,
    replicator: Rc<Replicator>,
    /// Without one, nothing is uploaded or released, and reads of what is remote fail.
    store: Option<Rc<dyn Store>>,
    /// The id of a marker that this core has put, until it knows which one the cluster adopted.
    offered: Cell<Option<StoreId>>,
    settings: Settings,
    throttles: Arc<Throttles>,
    cache: RefCell<Cache>,
    complaints: error::Complaints,
}

impl Tiering {
    pub fn start(
        host: Rc<dyn Host>,
        runtime: Rc<dyn Runtime>,
        replicator: Rc<Replicator>,
        store: Option<Rc<dyn Store>>,
        settings: Settings,
        throttles: Arc<Throttles>,
    ) -> Rc<Self> {
        let (cache, complaints) = (Cache::new(settings.cache_bytes).into(), Default::default());
        let tiering = Rc::new(Self {
            host,
            runtime,
            replicator,
            store,
            offered: Cell::new(None),
            settings,
            throttles,
            cache,
            complaints,
        });
        // Apart, so that a slow store holds up no retention, and a large deletion no upload.
        tiering.spawn(tiering.clone().run_upkeep());
        if tiering.store.is_some() {
            tiering.spawn(tiering.clone().run_rounds());
            tiering.spawn(tiering.clone().run_releases());
            if settings.removes_topics {
                tiering.spawn(tiering.clone().run_removals());
            }
        }
        tiering
    }

    fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.runtime.spawn(Box::pin(task));
    }

    async fn rest(&self) {
        self.runtime.sleep_until(self.runtime.now() + self.settings.interval).await;
    }

    /// Gives other tasks a turn, even if that time has come.
    async fn pause_until(&self, due: Instant) {
        match due > self.runtime.now() {
            true => self.runtime.sleep_until(due).await,
            false => self.host.yield_if_needed().await,
        }
    }

    fn store(&self) -> Result<&dyn Store, Error> {
        self.store.as_deref().ok_or(Error::NoStore)
    }

    fn keys(&self) -> Result<Keys, Error> {
        Keys::of(&self.replicator.image()).ok_or(Error::NotAdopted)
    }

    async fn alter(&self, id: PartitionId, epoch: LeaderEpoch, alteration: Alteration) {
        let (topic, index, leader) = (TopicId(id.topic), id.index, self.settings.node);
        let command = AlterRemoteLog { topic, index, leader, leader_epoch: epoch.0, alteration };
        self.host.alter(command).await;
    }
}
