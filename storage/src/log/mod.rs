//! One partition while it serves. It belongs to one core, and nothing here is shared with another.
//!
//! A batch is *appended* to the tail in memory, *written* to the journal or its segment, and
//! *synced*. It is *stored* once it is as durable as its append asked and so is every batch before
//! it, and *committed* once it is also below the high watermark. It is *filed* once it is in its
//! segment, and may leave memory once it is both stored and filed.
//!
//! State changes between awaits, never across one. The locks only order disk calls, and are
//! taken in the order that they are declared.

mod append;
mod clean;
mod commit;
mod copy;
mod lookup;
mod progress;
mod read;
mod release;
mod repair;
mod reserve;
mod retention;
mod scrub;
mod status;
mod swap;
mod tail;
mod transactions;
mod upkeep;
mod watch;
mod write;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Instant;

use tokio::sync::{Mutex, Notify, RwLock, RwLockReadGuard};

pub use self::append::{AppendError, MAX_BATCH_BYTES, Receipt};
use self::clean::Cleaning;
use self::commit::HighWatermark;
pub use self::copy::CopyError;
pub use self::lookup::Found;
use self::progress::Progress;
pub use self::read::{Batches, Limit, ReadError};
pub use self::release::Span;
pub use self::repair::{Copies, RepairError};
use self::reserve::Reserve;
pub use self::status::{Marks, SegmentState, SegmentStatus};
pub(crate) use self::tail::Mark;
use self::tail::Tail;
pub use self::transactions::MarkerHold;
use self::upkeep::Checkpointed;
pub use self::watch::Watch;
use self::watch::Watchers;
use self::write::LastBlock;
use crate::partition::{Bounds, Identity, PartitionDir, Recovered, Summary};
use crate::producers::ActiveProducer;
use crate::runtime::until;
use crate::shard::{Need, Shared};
use crate::{Error, LeaderEpoch, LogSettings, Offset, Result};

pub struct Log {
    shard: Rc<Shared>,
    /// Names its parked readers. It is renewed when their places in the files no longer hold.
    serial: Cell<u64>,
    /// A bit for each of the shard's agendas that lists it.
    pub(crate) agendas: Cell<u8>,
    need: Cell<Need>,
    identity: Identity,
    dir: PartitionDir,
    state: RefCell<State>,
    /// Wakes whoever waits for a mark to move, or for the log to end.
    moved: Notify,
    observer: RefCell<Option<Rc<dyn Fn()>>>,
    marker_holds: Rc<()>,
    /// Shared by all work on the files. Closing takes it alone.
    in_use: RwLock<()>,
    /// Held through a repair, or a pass of retention or of the cleaner, which alone change sealed segments.
    reshaping: Mutex<()>,
    /// Shared by readers of the files, and taken alone to change which segments there are.
    layout: RwLock<()>,
    /// Held to checkpoint, to change the bounds, to rebuild an index or to preallocate.
    upkeep: Mutex<Checkpointed>,
    /// Held to write to a segment.
    writer: Mutex<Option<LastBlock>>,
}

struct State {
    phase: Phase,
    settings: LogSettings,
    epoch: LeaderEpoch,
    /// As of the last append.
    summary: Summary,
    bounds: Bounds,
    /// The segments before this are trimmed, indexed, synced and in a checkpoint.
    sealed_before: Offset,
    cleaning: Cleaning,
    tail: Tail,
    progress: Progress,
    high_watermark: HighWatermark,
    /// Those who read up to the high watermark, and those who stop at the last stable offset.
    watchers: Watchers,
    stable_watchers: Watchers,
    reserve: Reserve,
    read_failure_reported: Option<Instant>,
    /// Recovery could not show that all that was once synced is still here.
    is_in_doubt: bool,
    /// Each is set while a task of that kind is under way or about to be.
    writing_directly: bool,
    filing: bool,
    checkpoint_queued: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// Takes no more appends, and syncs those that it has.
    Draining,
    Closed,
}

impl State {
    /// Every transaction that began before this has a committed marker.
    fn stable_end(&self) -> Offset {
        self.high_watermark.offset.min(self.summary.unsettled.first_offset().unwrap_or(Offset::MAX))
    }

    fn gaps_until(&self, base: Offset) -> Option<Offset> {
        self.bounds.gaps_until(base, Some(self.summary.end_of_segment(base)))
    }
}

impl Log {
    pub(crate) fn new(
        shard: Rc<Shared>,
        dir: PartitionDir,
        recovered: Recovered,
        settings: LogSettings,
    ) -> Self {
        let Recovered { identity, mut bounds, mut checkpoint, is_in_doubt, inherited } = recovered;
        let start = Mark::at(checkpoint.summary.end());
        let checkpointed = Checkpointed::new(&checkpoint, inherited);
        // An operator may have removed the oldest segments.
        bounds.start = bounds.start.max(checkpoint.summary.start());
        let committed = checkpoint.committed.max(bounds.start);
        checkpoint.summary.unsettled.settle(committed);
        let state = State {
            phase: Phase::Open,
            settings,
            epoch: checkpoint.summary.epochs.latest().unwrap_or_default(),
            sealed_before: checkpoint.summary.active().base,
            summary: checkpoint.summary,
            bounds,
            cleaning: Cleaning::default(),
            tail: Tail::new(start),
            progress: Progress::new(start),
            high_watermark: HighWatermark::new(committed, start),
            watchers: Watchers::default(),
            stable_watchers: Watchers::default(),
            reserve: Reserve::default(),
            read_failure_reported: None,
            is_in_doubt,
            writing_directly: false,
            filing: false,
            checkpoint_queued: false,
        };
        Self {
            serial: Cell::new(shard.host.cache.next_serial()),
            shard,
            agendas: Cell::new(0),
            need: Cell::new(Need::Ordinary),
            identity,
            dir,
            state: RefCell::new(state),
            moved: Notify::new(),
            observer: RefCell::default(),
            marker_holds: Rc::default(),
            in_use: RwLock::default(),
            reshaping: Mutex::default(),
            layout: RwLock::default(),
            upkeep: Mutex::new(checkpointed),
            writer: Mutex::default(),
        }
    }

    /// The first offset that may be read. Compaction does not move it.
    pub fn start_offset(&self) -> Offset {
        self.state.borrow().bounds.start
    }

    /// How far retention and [`Self::delete_before`] have come. The start is later if files were
    /// lost or [released](Self::release_before).
    pub fn deleted_before(&self) -> Offset {
        self.state.borrow().bounds.deleted_before
    }

    /// The offset after the last stored record.
    pub fn stored_offset(&self) -> Offset {
        self.state.borrow().progress.stored.offset
    }

    /// The offset of the next append.
    pub fn appended_offset(&self) -> Offset {
        self.state.borrow().summary.end()
    }

    /// No two records before this offset share a key.
    pub fn cleaned_before(&self) -> Offset {
        self.state.borrow().bounds.first_dirty
    }

    /// The offset after the last tombstone that compaction has removed. A replica that ends before
    /// this may hold a value that it would never learn is deleted.
    pub fn erased_before(&self) -> Offset {
        self.state.borrow().bounds.erased_before
    }

    /// The epoch that appends are stamped with.
    pub fn epoch(&self) -> LeaderEpoch {
        self.state.borrow().epoch
    }

    /// A log's epoch never falls, so a lower one is ignored.
    pub fn raise_epoch(&self, epoch: LeaderEpoch) {
        let mut state = self.state.borrow_mut();
        state.epoch = state.epoch.max(epoch);
    }

    pub fn settings(&self) -> LogSettings {
        self.state.borrow().settings
    }

    /// They hold from the next append on.
    pub fn set_settings(self: &Rc<Self>, settings: LogSettings) {
        self.state.borrow_mut().settings = settings;
        self.consider_cleaning();
    }

    /// Of the batches in its segments, without padding or preallocated space.
    pub fn size_bytes(&self) -> u64 {
        self.state.borrow().summary.size_bytes()
    }

    /// The idempotent producers that it remembers, by rising id.
    pub fn producers(&self) -> Vec<ActiveProducer> {
        self.state.borrow().summary.producers.active().collect()
    }

    pub fn producer(&self, id: i64) -> Option<ActiveProducer> {
        self.state.borrow().summary.producers.get(id)
    }

    /// Fails once the log is closed or its directory is offline.
    pub fn check(&self) -> Result<()> {
        self.shard.health.check()?;
        if self.state.borrow().phase == Phase::Closed { Err(Error::Closed) } else { Ok(()) }
    }

    pub(crate) fn identity(&self) -> Identity {
        self.identity
    }

    pub(crate) fn dir(&self) -> &PartitionDir {
        &self.dir
    }

    pub(crate) fn bounds(&self) -> Bounds {
        self.state.borrow().bounds.clone()
    }

    pub(crate) fn summary(&self) -> Summary {
        self.state.borrow().summary.clone()
    }

    /// Tells everyone who is waiting that [`Self::check`] now fails.
    pub(crate) fn wake_all(&self) {
        self.state.borrow_mut().watchers.wake_all();
        self.state.borrow_mut().stable_watchers.wake_all();
        self.moved.notify_waiters();
        // It may hold on to the log.
        self.observer.take().inspect(|observer| observer());
    }

    /// Keeps the files where they are. Hold one at a time.
    async fn enter(&self) -> Result<RwLockReadGuard<'_, ()>> {
        // Nobody queues behind a close, which may itself be waiting for a slow reader.
        self.check()?;
        let in_use = self.in_use.read().await;
        self.check().map(|()| in_use)
    }

    /// Takes a turn at the disk first, so that a log is never held by a reader that waits for others.
    async fn enter_to_read(&self) -> Result<impl Sized> {
        let turn = self.shard.host.cache.disk_reads.acquire().await;
        let held = (turn, self.enter().await?, self.layout.read().await);
        // A swap that failed halfway has left the files unlike the summary.
        self.shard.health.check().map(|()| held)
    }

    async fn wait_for(&self, reached: impl Fn(&State) -> bool) -> Result<()> {
        let outcome = || match reached(&self.state.borrow()) {
            true => Some(Ok(())),
            false => self.check().err().map(Err),
        };
        until(&self.moved, outcome).await
    }

    /// Work on a log that has closed meanwhile is moot, and any other failure is in `health`.
    fn in_background(&self, work: impl Future<Output = Result<()>> + 'static) {
        self.shard.host.runtime.spawn(Box::pin(async { drop(work.await) }));
    }
}
