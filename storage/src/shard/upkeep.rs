//! The rounds that keep a shard's journal, memory and restart time bounded.

use std::rc::Rc;
use std::time::Duration;

use super::Shared;
use crate::runtime::run_all;
use crate::{Error, Log, Result};

/// How long a journalled batch may wait for its segment.
const RECLAIM_AFTER: Duration = Duration::from_secs(30);

/// How long an appended batch may wait for a checkpoint.
const CHECKPOINT_AFTER: Duration = Duration::from_secs(60);

/// Clients catch up for this long after a recovery, before the work that it put off competes with them.
const CATCH_UP: Duration = Duration::from_secs(5);

/// One log's checkpoint takes two syncs, and so about as long as a restart takes to read this.
const CHECKPOINT_COST_BYTES: u64 = 1 << 20;

/// How much longer than `producer_expiration` an idle producer may be remembered.
const EXPIRY_SLACK: Duration = Duration::from_secs(600);

/// A round takes so many logs at once that it has about this many turns, or it would fall ever
/// further behind the appends as partitions are added.
const TURNS: usize = 64;
const MIN_LOGS_AT_ONCE: usize = 16;
const MAX_LOGS_AT_ONCE: usize = 128;

impl Shared {
    /// Notes a frame for `logs`, whose batches take `memory`.
    ///
    /// A round costs each log a write and a sync, so it starts as late as it can. It frees the
    /// journal only at its end, and memory log by log, so memory needs less room to spare.
    pub(super) fn request_reclaim<'a>(&self, logs: impl Iterator<Item = &'a Rc<Log>>, memory: u64) {
        let now = self.host.runtime.now();
        logs.for_each(|log| self.to_reclaim.add(log, || now + RECLAIM_AFTER));
        let journalled = self.journal.head() - self.reclaiming_to.get();
        if self.to_reclaim.add_bytes(memory) >= self.dirty_limit() / 4 * 3
            || journalled >= self.settings.journal_bytes / 2
        {
            self.to_reclaim.hasten(now);
        }
    }

    pub(super) async fn reclaim(&self) -> Result<()> {
        loop {
            let logs = self.while_healthy(self.to_reclaim.next(&*self.host.runtime)).await?;
            // Every frame before this is for one of these logs, or was flushed in an earlier round.
            self.reclaiming_to.set(self.journal.head());
            self.visit(&logs, Log::flush).await?;
            self.journal.release(self.reclaiming_to.get()).await?;
            self.journal_freed.notify_waiters();
        }
    }

    pub(super) fn request_checkpoint(&self, log: &Rc<Log>, bytes: u64) {
        let runtime = &self.host.runtime;
        self.to_checkpoint.add(log, || runtime.now() + CHECKPOINT_AFTER);
        let least = self.settings.checkpoint_bytes;
        let worth_it =
            (self.to_checkpoint.len() as u64 * CHECKPOINT_COST_BYTES).clamp(least, 2 * least);
        if self.to_checkpoint.add_bytes(bytes) >= worth_it {
            self.to_checkpoint.hasten(runtime.now().max(self.caught_up.get()));
        }
    }

    /// For a log whose recovery read `bytes` past its checkpoint, and wrote no new one.
    pub(super) fn defer_checkpoint(&self, log: &Rc<Log>, bytes: u64) {
        let now = self.host.runtime.now();
        self.to_checkpoint.add(log, || now + CHECKPOINT_AFTER);
        self.to_checkpoint.add_bytes(bytes);
        self.caught_up.set(now + CATCH_UP);
    }

    pub(super) async fn checkpoint(&self) -> Result<()> {
        loop {
            let logs = self.while_healthy(self.to_checkpoint.next(&*self.host.runtime)).await?;
            self.visit(&logs, Log::checkpoint).await?;
        }
    }

    pub(super) async fn expire_producers(&self) -> Result<()> {
        let (runtime, expiration) = (&self.host.runtime, self.settings.producer_expiration);
        let period = expiration.clamp(Duration::from_secs(1), EXPIRY_SLACK);
        loop {
            self.while_healthy(runtime.sleep_until(runtime.now() + period)).await?;
            let idle_since_ms = runtime.wall_clock_ms() - expiration.as_millis() as i64;
            self.logs.borrow().values().for_each(|log| log.expire_producers(idle_since_ms));
        }
    }

    /// A log that has closed is wholly in its files, and needs no visit.
    pub(super) async fn visit(
        &self,
        logs: &[Rc<Log>],
        work: impl AsyncFn(&Rc<Log>) -> Result<()>,
    ) -> Result<()> {
        let visits = logs.iter().map(async |log| match work(log).await {
            Err(Error::Closed) => self.health.check(),
            outcome => outcome,
        });
        run_all((logs.len() / TURNS).clamp(MIN_LOGS_AT_ONCE, MAX_LOGS_AT_ONCE), visits).await
    }
}
