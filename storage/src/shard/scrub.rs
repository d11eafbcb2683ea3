//! The rounds that look for rot in records which nobody reads, while another replica still has them.

use super::Shared;
use super::cleanup::bounded;
use crate::{Result, ScrubSettings};

impl Shared {
    pub(super) async fn scrub(&self, settings: ScrubSettings) -> Result<()> {
        let runtime = &self.host.runtime;
        let mut due = runtime.now() + bounded(settings.delay);
        loop {
            self.while_healthy(runtime.sleep_until(due)).await?;
            due = runtime.now() + bounded(settings.interval);
            // In no order, so that a broker which restarts often still reaches them all.
            let mut logs = self.all_logs();
            fastrand::Rng::with_seed(runtime.random()).shuffle(&mut logs);
            self.visit_each(logs, async |log| log.scrub(settings.bytes_per_second).await).await?;
        }
    }
}
