//! Compacts a log, as [`crate::compaction`] decides.
//!
//! Producers must not notice. So the cleaner has one small disk call in flight at a time, syncs as
//! it goes, and leaves all work on records to a thread that gives way to the core.

mod pass;
pub(super) mod transfer;

use std::rc::Rc;
use std::time::{Duration, Instant};

use self::pass::Pass;
use super::{Log, Phase};
use crate::compaction::Plan;
use crate::{CleanerSettings, Error, Offset, Result};

/// How long a log is left alone after a pass has failed.
const RETRY_AFTER: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(super) struct Cleaning {
    /// Where the last pass would have got to, had its keys all fitted.
    goal: Offset,
    retry_at: Option<Instant>,
    /// Set if retention has come by during this pass.
    pub(super) delays_retention: bool,
}

impl Log {
    /// `None` unless a pass is due.
    pub(crate) fn cleaning_plan(&self) -> Option<Plan> {
        let (state, runtime) = (self.state.borrow(), &self.shard.host.runtime);
        let compaction = state.settings.compaction.filter(|_| state.phase == Phase::Open)?;
        if state.cleaning.retry_at.is_some_and(|retry_at| runtime.now() < retry_at) {
            return None;
        }
        let (limit, goal) = (state.sealed_before.min(state.stable_end()), state.cleaning.goal);
        Plan::new(&state.summary, &state.bounds, &compaction, limit, goal, runtime.wall_clock_ms())
    }

    /// Seals the active segment if its first record has waited the maximum lag.
    pub(crate) async fn roll_if_overdue(self: &Rc<Self>) -> Result<()> {
        let Some(compaction) = self.settings().compaction else { return Ok(()) };
        let started_ms = self.state.borrow().summary.active().started_ms;
        let age_ms = self.shard.host.runtime.wall_clock_ms().saturating_sub(started_ms);
        if age_ms > compaction.max_lag_ms { self.seal_active().await } else { Ok(()) }
    }

    /// Makes one pass, if one is due. One that meets damage stops there, and leaves it as it is.
    pub(crate) async fn clean(self: &Rc<Self>, settings: CleanerSettings) -> Result<()> {
        match self.make_pass(settings).await {
            Ok(()) => self.consider_cleaning(),
            Err(error) if matches!(error, Error::Closed) || self.check().is_err() => {
                self.check()?
            }
            Err(error) => {
                tracing::error!(%error, "a log cannot be compacted, and will be tried again later");
                let retry_at = self.shard.host.runtime.now() + RETRY_AFTER;
                self.state.borrow_mut().cleaning.retry_at = Some(retry_at);
            }
        }
        let has_delayed = self.state.borrow().cleaning.delays_retention;
        if has_delayed { self.expire().await } else { Ok(()) }
    }

    /// What made the last pass fail may be over.
    pub(super) fn resume_cleaning(self: &Rc<Self>) {
        self.state.borrow_mut().cleaning.retry_at = None;
        self.consider_cleaning();
    }

    pub(crate) fn consider_cleaning(self: &Rc<Self>) {
        if self.state.borrow().settings.compaction.is_some() {
            self.shard.request_cleaning(self);
        }
    }

    /// Ends a pass once its topic is no longer to be compacted, before it swaps anything more in.
    fn check_compacted(&self) -> Result<()> {
        self.settings().compaction.map(drop).ok_or(Error::Closed)
    }

    async fn make_pass(self: &Rc<Self>, settings: CleanerSettings) -> Result<()> {
        let _turn = self.shard.host.cache.cleaning.lock().await;
        let _in_use = self.enter().await?;
        let _reshaping = self.reshaping.lock().await;
        let Some((plan, compaction)) = self.cleaning_plan().zip(self.settings().compaction) else {
            return Ok(());
        };
        if !plan.dirty.is_empty() {
            self.state.borrow_mut().cleaning.goal = plan.dirty.end;
        }
        let (bytes_before, dirty) = (self.size_bytes(), plan.dirty);
        let first_dirty = Pass::run(self, settings, compaction, dirty.clone()).await?;
        if first_dirty > dirty.start {
            self.change_bounds(|bounds| bounds.first_dirty = first_dirty).await?;
        }
        let bytes = self.size_bytes();
        tracing::debug!(dir = ?self.dir.path(), %first_dirty, bytes_before, bytes, "compacted a log");
        Ok(())
    }
}
