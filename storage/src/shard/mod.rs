//! One core's share of one log directory: its logs, and the journal and the tasks that they share.
//!
//! | Task | Runs when | Does |
//! |---|---|---|
//! | `commit` | A log has a little to write | Gathers it from all logs into one journal frame |
//! | `sync` | An acknowledgement waits, or a timed bound nears | Syncs the journal and directly written segments |
//! | `reclaim` | The journal is half full, its memory three quarters, or it ages | Flushes logs, then frees the journal |
//! | `checkpoint` | Enough is appended, or it ages | Checkpoints logs |
//! | `expire` | Its interval has passed | Removes the segments that retention no longer keeps |
//! | `clean` | A compacted log rolls, or its interval has passed | Compacts the logs that are due |
//! | `scrub` | Its interval has passed | Reads the sealed segments slowly, and records damage |
//! | `watch_space` | Enough is appended, or appends are refused | Measures the disk's free space |
//!
//! Each starts again as soon as it is due, and an idle shard wakes only for the intervals.

mod agenda;
mod cleanup;
mod commit;
mod lifecycle;
mod scrub;
mod space;
mod sync;
mod upkeep;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::iter;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_lite::future;
use tokio::sync::{Mutex, Notify};

use self::agenda::{Agenda, Task};
pub(crate) use self::space::Need;
use self::space::Space;
use self::sync::Syncs;
pub use self::sync::UnsyncedWindow;
use crate::disk::Disk;
use crate::files::Files;
use crate::health::Health;
use crate::journal::Journal;
use crate::runtime::until;
use crate::{Cache, Counts, Error, Log, Result, Runtime, ShardSettings, names};

const MAX_BYPASS_BYTES: u64 = 1 << 20;

/// Work for the CPU that may take long.
pub type Job = Box<dyn FnOnce() + Send>;

/// What a core gives to all its shards.
#[derive(Clone)]
pub struct Host {
    /// Which core this is, from 0.
    pub core: usize,
    pub disk: Rc<dyn Disk>,
    pub runtime: Rc<dyn Runtime>,
    pub cache: Rc<Cache>,
    /// Told how long each group sync took, the bytes of the batches that it made durable, and
    /// what was at risk until then.
    pub on_sync: Rc<dyn Fn(Duration, u64, UnsyncedWindow)>,
    /// Runs a job where it takes no time from appends and reads. A shard has one at a time.
    pub off_core: Rc<dyn Fn(Job)>,
}

/// Dropping it without [`close`](Self::close) is as a crash.
pub struct Shard(Rc<Shared>);

pub(crate) struct Shared {
    pub(crate) host: Host,
    pub(crate) settings: ShardSettings,
    pub(crate) bypass_bytes: u64,
    pub(crate) health: Rc<Health>,
    /// Held to move a log's journalled batches to its segment ahead of need.
    pub(crate) filing: Mutex<()>,
    /// Of appends and reads. Files count their own writes.
    pub(crate) counts: RefCell<Counts>,
    root: PathBuf,
    files: Rc<Files>,
    journal: Journal,
    /// By the name of each one's directory.
    logs: RefCell<BTreeMap<String, Rc<Log>>>,
    dirty_bytes: Cell<u64>,
    memory_freed: Notify,
    journal_freed: Notify,
    to_journal: Agenda,
    to_reclaim: Agenda,
    to_checkpoint: Agenda,
    to_clean: Agenda,
    /// The journal's head when the latest round of reclaiming began.
    reclaiming_to: Cell<u64>,
    /// Until then, no amount of appending brings a round of checkpoints forward.
    caught_up: Cell<Instant>,
    /// While a round of retention runs, when it should have ended.
    retention_due: Cell<Option<Instant>>,
    syncs: Syncs,
    space: Space,
}

impl Shard {
    /// `root` must have been through [`replay`](crate::replay).
    pub async fn open(host: Host, root: &Path, settings: ShardSettings) -> Result<Self> {
        let health = Rc::new(Health::waiting_for_space(host.runtime.clone()));
        let (path, capacity) = (names::journal(root, host.core), settings.journal_bytes);
        let random = host.runtime.random();
        let journal =
            Journal::start(host.disk.clone(), health.clone(), path, capacity, random).await?;
        let shared = Rc::new(Shared {
            files: Files::new(host.disk.clone(), health.clone(), settings.files),
            caught_up: Cell::new(host.runtime.now()),
            host,
            settings,
            bypass_bytes: settings.bypass_bytes.min(capacity / 4).min(MAX_BYPASS_BYTES),
            health,
            filing: Mutex::default(),
            counts: RefCell::default(),
            root: root.to_owned(),
            journal,
            logs: RefCell::default(),
            dirty_bytes: Cell::new(0),
            memory_freed: Notify::new(),
            journal_freed: Notify::new(),
            to_journal: Agenda::new(Task::Commit),
            to_reclaim: Agenda::new(Task::Reclaim),
            to_checkpoint: Agenda::new(Task::Checkpoint),
            to_clean: Agenda::new(Task::Clean),
            reclaiming_to: Cell::new(0),
            retention_due: Cell::new(None),
            syncs: Syncs::new(),
            space: Space::default(),
        });
        shared.measure_space().await;
        shared.run(async |shard| shard.watch_space().await);
        shared.run(async |shard| shard.journal.prepare().await);
        shared.run(async |shard| shard.commit().await);
        shared.run(async |shard| shard.sync().await);
        shared.run(async |shard| shard.reclaim().await);
        shared.run(async |shard| shard.checkpoint().await);
        shared.run(async |shard| shard.expire_producers().await);
        shared.run(async |shard| shard.expire().await);
        if let Some(cleaner) = settings.cleaner {
            shared.run(async move |shard| shard.clean(cleaner).await);
        }
        if let Some(scrub) = settings.scrub {
            shared.run(async move |shard| shard.scrub(scrub).await);
        }
        Ok(Self(shared))
    }

    /// Waits for the shard to end, and gives the cause: [`Error::Closed`] unless it went offline.
    pub fn ended(&self) -> impl Future<Output = Error> + use<> {
        let health = self.0.health.clone();
        async move { health.failure().await }
    }

    pub fn check(&self) -> Result<()> {
        self.0.health.check()
    }

    pub fn counts(&self) -> Counts {
        let mut counts = *self.0.counts.borrow();
        counts += self.0.files.counts();
        counts += self.0.journal.counts();
        counts
    }

    /// Ends the shard at once, as when another core finds that the directory has failed.
    pub fn go_offline(&self, cause: Error) {
        self.0.end(cause);
    }
}

impl Drop for Shard {
    fn drop(&mut self) {
        self.0.end(Error::Closed);
    }
}

impl Shared {
    pub(crate) async fn room(&self) {
        let has_room = || {
            // An append that will be refused need not wait for that.
            let has_room = self.dirty_bytes.get() < self.dirty_limit() || self.health.is_stalled();
            if !has_room {
                // The limit may have fallen since the last frame.
                self.request_reclaim(iter::empty(), 0);
            }
            has_room
        };
        until(&self.memory_freed, || (has_room() || self.health.check().is_err()).then_some(()))
            .await;
    }

    fn dirty_limit(&self) -> u64 {
        self.host.cache.less_loans(self.settings.dirty_bytes)
    }

    /// Notes an append that takes `memory` bytes until [`Self::released`].
    pub(crate) fn appended(&self, log: &Rc<Log>, memory: u64) {
        self.dirty_bytes.update(|dirty| dirty + memory);
        self.host.cache.make_room(memory);
        self.request_checkpoint(log, memory);
        self.spend_space(memory);
    }

    pub(crate) fn released(&self, memory: u64) {
        self.dirty_bytes.update(|dirty| dirty - memory);
        self.memory_freed.notify_waiters();
    }

    /// Spawns one of the shard's tasks. If it fails, so does the shard.
    fn run(self: &Rc<Self>, task: impl AsyncFnOnce(&Self) -> Result<()> + 'static) {
        let shard = self.clone();
        self.host.runtime.spawn(Box::pin(async move {
            if let Err(cause) = task(&shard).await {
                shard.end(cause);
            }
        }));
    }

    /// Gives up a wait, which must hold no disk call, when the shard ends.
    async fn while_healthy<T>(&self, wait: impl Future<Output = T>) -> Result<T> {
        future::or(async { Err(self.health.failure().await) }, async { Ok(wait.await) }).await
    }

    /// Answers all who wait, and lets go of the logs, each of which holds on to the shard.
    fn end(&self, cause: Error) {
        self.health.fail(cause);
        self.host.cache.give_back(self.dirty_bytes.take());
        self.memory_freed.notify_waiters();
        self.logs.take().values().for_each(|log| log.wake_all());
        for agenda in [
            &self.to_journal,
            &self.to_reclaim,
            &self.to_checkpoint,
            &self.to_clean,
            &self.syncs.agenda,
        ] {
            agenda.take();
        }
    }
}
