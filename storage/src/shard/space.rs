//! Keeps the disk from filling, so that there is always room to finish what was accepted, and to
//! record a deletion.
//!
//! | Free, beyond what is on its way | Goes on |
//! |---|---|
//! | `min_free_bytes` or more | Everything |
//! | Half of that or more | Appends to essential logs, and compaction |
//! | Less | Reads, retention and deletion |

use std::cell::Cell;
use std::time::Duration;

use tokio::sync::Notify;

use super::Shared;
use crate::runtime::until;
use crate::{Error, Result};

/// Between measurements while appends are refused. Otherwise only appends lead to one.
const MEASURE_EVERY: Duration = Duration::from_millis(500);

const MIN_STEP_BYTES: u64 = 16 << 10;
const MAX_STEP_BYTES: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    Ordinary,
    Essential,
}

#[derive(Default)]
pub(super) struct Space {
    appended: Cell<u64>,
    /// What was available, and what had been appended by then.
    measured: Cell<(u64, u64)>,
    /// By preallocations that are under way.
    claimed: Cell<u64>,
    is_stale: Notify,
}

impl Space {
    fn unmeasured(&self) -> u64 {
        self.appended.get() - self.measured.get().1
    }
}

impl Shared {
    pub(crate) fn check_space(&self, need: Need) -> Result<()> {
        if self.has_space(need) && !self.health.is_stalled() {
            return Ok(());
        }
        self.space.is_stale.notify_waiters();
        Err(Error::DiskFull { path: self.root.clone() })
    }

    /// Runs `allocate` only if its `bytes` are a small part of what there is to spare.
    pub(crate) async fn with_spare(&self, bytes: u64, allocate: impl Future<Output = ()>) {
        let claim = 4 * bytes;
        self.measure_space().await;
        let others = self.settings.cores as u64 * (self.space.claimed.get() + claim);
        if self.free_bytes().saturating_sub(others) >= self.settings.min_free_bytes {
            self.space.claimed.update(|claimed| claimed + claim);
            allocate.await;
            self.measure_space().await;
            self.space.claimed.update(|claimed| claimed - claim);
        }
    }

    pub(crate) async fn measure_space(&self) {
        let appended = self.space.appended.get();
        // With no measurement, it is left to a write to find the disk full.
        let available = self.host.disk.available(&self.root).await.unwrap_or(u64::MAX);
        self.space.measured.set((available, appended));
    }

    pub(super) fn spend_space(&self, bytes: u64) {
        self.space.appended.update(|appended| appended + bytes);
        if self.is_measurement_due() {
            self.space.is_stale.notify_waiters();
        }
    }

    pub(super) async fn watch_space(&self) -> Result<()> {
        let (runtime, dir) = (&self.host.runtime, &self.root);
        loop {
            let is_due = || self.is_measurement_due() || !self.has_space(Need::Ordinary);
            self.while_healthy(until(&self.space.is_stale, || is_due().then_some(()))).await?;
            self.measure_space().await;
            if self.has_space(Need::Ordinary) {
                continue;
            }
            let free_bytes = self.free_bytes();
            tracing::error!(?dir, free_bytes, "the disk is nearly full, so writes are refused");
            while !self.has_space(Need::Ordinary) {
                self.while_healthy(runtime.sleep_until(runtime.now() + MEASURE_EVERY)).await?;
                self.measure_space().await;
            }
            tracing::info!(?dir, "the disk has space again");
        }
    }

    /// All cores together go no more than a quarter of the way into the margin unmeasured.
    fn is_measurement_due(&self) -> bool {
        let unmeasured = self.space.unmeasured();
        let is_step = 4 * self.settings.cores as u64 * unmeasured >= self.settings.min_free_bytes;
        unmeasured >= if is_step { MIN_STEP_BYTES } else { MAX_STEP_BYTES }
    }

    fn has_space(&self, need: Need) -> bool {
        let least = self.settings.min_free_bytes;
        self.free_bytes() >= if need == Need::Essential { least / 2 } else { least }
    }

    /// Takes each other core to have as much unwritten as this one.
    fn free_bytes(&self) -> u64 {
        let on_its_way =
            self.space.unmeasured() + self.settings.cores as u64 * self.dirty_bytes.get();
        self.space.measured.get().0.saturating_sub(on_its_way)
    }
}
