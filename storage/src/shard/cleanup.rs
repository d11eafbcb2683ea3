//! The rounds of retention and compaction. Each takes one log at a time, to leave the disk to
//! producers, and they run apart, so that a long pass of the cleaner does not let the disk fill.

use std::rc::Rc;
use std::time::Duration;

use futures_lite::future;
use tokio::sync::oneshot;

use super::Shared;
use crate::{CleanerSettings, Error, Log, Result};

/// A shorter interval would spin, and a longer one overflow the clock.
pub(super) fn bounded(interval: Duration) -> Duration {
    interval.clamp(Duration::from_millis(10), Duration::from_secs(1 << 32))
}

impl Shared {
    pub(super) async fn expire(&self) -> Result<()> {
        let (runtime, mut wait) = (&self.host.runtime, self.settings.retention_delay);
        loop {
            self.while_healthy(runtime.sleep_until(runtime.now() + bounded(wait))).await?;
            wait = self.settings.retention_interval;
            self.retention_due.set(Some(runtime.now() + bounded(wait)));
            self.visit_each(self.all_logs(), Log::expire).await?;
            self.retention_due.set(None);
        }
    }

    /// Whether a round has outlasted its interval, so that producers may be filling the disk faster.
    pub(crate) fn is_retention_behind(&self) -> bool {
        self.retention_due.get().is_some_and(|due| self.host.runtime.now() > due)
    }

    pub(crate) fn request_cleaning(&self, log: &Rc<Log>) {
        if self.settings.cleaner.is_some() && self.health.check().is_ok() {
            self.to_clean.add(log, || self.host.runtime.now());
        }
    }

    pub(super) async fn clean(&self, settings: CleanerSettings) -> Result<()> {
        let runtime = &*self.host.runtime;
        let mut next_look = runtime.now() + bounded(settings.interval);
        loop {
            let timeout = async {
                runtime.sleep_until(next_look).await;
                Vec::new()
            };
            let mut logs =
                self.while_healthy(future::or(self.to_clean.next(runtime), timeout)).await?;
            if runtime.now() >= next_look {
                logs = self.all_logs();
                self.visit_each(logs.iter().cloned(), Log::roll_if_overdue).await?;
                next_look = runtime.now() + bounded(settings.interval);
            }
            let rate = |log: Rc<Log>| Some((log.cleaning_plan()?.dirty_ratio, log));
            let mut due: Vec<_> = logs.into_iter().filter_map(rate).collect();
            due.sort_by(|(one, _), (other, _)| other.total_cmp(one));
            let dirtiest_first = due.into_iter().map(|(_, log)| log);
            self.visit_each(dirtiest_first, async |log| log.clean(settings).await).await?;
        }
    }

    pub(crate) async fn off_core<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let (done, outcome) = oneshot::channel();
        (self.host.off_core)(Box::new(move || drop(done.send(work()))));
        outcome.await.expect("a job runs to its end")
    }

    pub(super) fn all_logs(&self) -> Vec<Rc<Log>> {
        self.logs.borrow().values().cloned().collect()
    }

    pub(super) async fn visit_each(
        &self,
        logs: impl IntoIterator<Item = Rc<Log>>,
        work: impl AsyncFn(&Rc<Log>) -> Result<()>,
    ) -> Result<()> {
        for log in logs {
            match work(&log).await {
                Err(Error::Closed) => self.health.check()?,
                outcome => outcome?,
            }
        }
        Ok(())
    }
}
