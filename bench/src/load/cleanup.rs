//! Asks the brokers how much they keep, to show that retention or compaction ran in the window.

use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use skidway_client::request::{EARLIEST, LATEST};

use super::Run;
use crate::workload::Cleanup;

/// The topic at one moment. Retention shows in its offsets, and compaction only in its bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stock {
    written: u64,
    kept: u64,
}

impl Stock {
    /// `None` if the workload expects no cleanup.
    pub(super) fn take(run: &Run<'_>) -> Result<Option<Self>> {
        Ok(match run.workload.cleanup {
            Cleanup::None => None,
            Cleanup::Retention => {
                let (start, end) = (run.topic.offsets(EARLIEST)?, run.topic.offsets(LATEST)?);
                Some(Self { written: end, kept: end.saturating_sub(start) })
            }
            Cleanup::Compaction => {
                let written = run.sent_bytes.load(Relaxed);
                Some(Self { written, kept: run.topic.stored_bytes()? })
            }
        })
    }

    /// What has been removed since `first`, as a share of what has been written since.
    pub(super) fn removed_share(self, first: Self) -> f64 {
        let written = self.written.saturating_sub(first.written) as f64;
        let grown = self.kept as f64 - first.kept as f64;
        ((written - grown) / written.max(1.0)).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_went_within_the_window_counts() {
        let first = Stock { written: 1000, kept: 100 };
        let shares =
            [300, 250, 100, 0].map(|kept| Stock { written: 1200, kept }.removed_share(first));
        assert_eq!(shares, [0.0, 0.25, 1.0, 1.5]);
    }
}
