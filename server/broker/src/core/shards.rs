//! What the main thread has a core do to its share of each log directory.

use std::cell::LazyCell;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;

use rustix::process::{getpid, setpriority_process};
use rustix::thread::{gettid, sched_getaffinity, sched_setaffinity};
use skidway_storage::disk::Uring;
use skidway_storage::{
    Counts, Error, Host, Job, LeaderEpoch, Listed, PartitionId, Replayed, Result, Shard,
    ShardSettings,
};

use super::replica::log_settings;
use super::{Core, Replica, ReplicaSettings};

/// The cleaner's thread gives way to a core at once, and still gets a tenth of a busy CPU.
const CLEANER_NICENESS: i32 = 10;

/// A partition for a core to serve.
pub(crate) struct Assignment {
    pub(crate) id: PartitionId,
    pub(crate) dir: usize,
    pub(crate) name: String,
    /// `None` if it is to be made.
    pub(crate) found: Option<Listed>,
    pub(crate) epoch: LeaderEpoch,
    pub(crate) settings: ReplicaSettings,
}

impl Core {
    /// For one core to do on behalf of all.
    pub(crate) async fn replay(&self, dir: usize, settings: &ShardSettings) -> Result<Replayed> {
        let root = &self.node.settings.log_dirs[dir];
        skidway_storage::replay(
            Rc::new(Uring),
            &self.executor,
            root,
            self.node.cores.len(),
            settings,
        )
        .await
    }

    /// Gives a future of the shard's end.
    pub(crate) async fn open_shard(
        &self,
        dir: usize,
        settings: ShardSettings,
    ) -> Result<impl Future<Output = Error> + use<>> {
        let instruments = self.instruments.clone();
        let host = Host {
            core: self.id.0,
            disk: Rc::new(Uring),
            runtime: Rc::new(self.executor.clone()),
            cache: self.cache.clone(),
            on_sync: Rc::new(move |took, bytes, window| {
                instruments.borrow_mut().note_sync(took, bytes, window)
            }),
            off_core: cleaner_thread(self.id.0),
        };
        let shard = Rc::new(Shard::open(host, &self.node.settings.log_dirs[dir], settings).await?);
        self.shards.borrow_mut().insert(dir, shard.clone());
        Ok(shard.ended())
    }

    pub(crate) async fn take_offline(&self, dir: usize, cause: Error) {
        if let Some(shard) = self.shards.borrow().get(&dir) {
            shard.go_offline(cause);
        }
        let has_failed = |replica: &Replica| {
            replica.log().check().is_err_and(|error| !matches!(error, Error::Closed))
        };
        let failed: Vec<_> = self
            .replicas
            .borrow()
            .iter()
            .filter(|(_, it)| has_failed(it))
            .map(|(&id, _)| id)
            .collect();
        for id in failed {
            self.replicator.remove(id).await;
        }
    }

    /// True if its log was there, and undamaged.
    pub(crate) async fn serve_partition(&self, partition: Assignment) -> Result<bool> {
        let Assignment { id, dir, name, found, epoch, settings } = partition;
        let (shard, log_settings) = (self.shard(dir)?, log_settings(&settings.topic));
        let log = match found {
            Some(found) => shard.open_log(&name, found, epoch, log_settings).await?,
            None => shard.create_log(&name, id, log_settings).await?,
        };
        let is_intact = found.is_some() && !log.was_damaged();
        let replicated = skidway_replication::Replica::new(id, name, shard, log, settings.policy);
        let replica =
            Rc::new(Replica::new(replicated.clone(), self.tiering.clone(), &settings.topic));
        self.replicas.borrow_mut().insert(id, replica);
        self.replicator.add(replicated);
        Ok(is_intact)
    }

    pub(crate) async fn delete_partition(
        &self,
        id: PartitionId,
        dir: usize,
        name: &str,
    ) -> Result<()> {
        self.replicas.borrow_mut().remove(&id);
        self.replicator.remove(id).await;
        self.shard(dir)?.delete_log(name).await
    }

    /// Closes those that are online.
    pub(crate) async fn close_shards(&self) -> Result<()> {
        self.replicator.stop().await;
        let shards: Vec<_> = self.shards.take().into_values().collect();
        let online = shards.iter().filter(|shard| shard.check().is_ok());
        futures_util::future::join_all(online.map(|shard| shard.close()))
            .await
            .into_iter()
            .collect()
    }

    pub(crate) fn storage_counts(&self) -> Counts {
        let mut counts = Counts::default();
        self.shards.borrow().values().for_each(|shard| counts += shard.counts());
        counts
    }

    pub(super) fn shard(&self, dir: usize) -> Result<Rc<Shard>> {
        self.shards.borrow().get(&dir).cloned().ok_or(Error::Closed)
    }
}

/// Starts with its first job, and ends with the shard. Without it, jobs run on the core.
fn cleaner_thread(core: usize) -> Rc<dyn Fn(Job)> {
    let jobs = LazyCell::new(move || {
        let (jobs, queue) = mpsc::channel::<Job>();
        let work = move || {
            // It was born on its core's CPU, and may use any that the process may.
            let placed = sched_getaffinity(Some(getpid()))
                .and_then(|cpus| sched_setaffinity(None, &cpus))
                .and(setpriority_process(Some(gettid()), CLEANER_NICENESS));
            if let Err(error) = placed {
                tracing::warn!(%error, "the cleaner's thread may hold up its core");
            }
            queue.into_iter().for_each(|job| job());
        };
        if let Err(error) = thread::Builder::new().name(format!("cleaner-{core}")).spawn(work) {
            tracing::warn!(%error, "cannot start the cleaner's thread");
        }
        jobs
    });
    Rc::new(move |job| jobs.send(job).unwrap_or_else(|mpsc::SendError(job)| job()))
}
