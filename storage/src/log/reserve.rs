//! Preallocates the active segment ahead of its writes, in steps that follow the log's rate.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::Log;
use crate::disk::whole_blocks;
use crate::{BytePosition, Offset, Result};

const MIN_STEP_BYTES: u64 = 256 << 10;
const MAX_STEP_BYTES: u64 = 128 << 20;

/// A step that is needed sooner than this after the last doubles, and one later than that halves.
const QUICK: Duration = Duration::from_secs(2);
const SLOW: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Reserve {
    last: Option<Step>,
}

#[derive(Clone, Copy)]
struct Step {
    segment: Offset,
    through: u64,
    bytes: u64,
    taken: Instant,
}

impl Reserve {
    /// The size to allocate, if `segment` is written up to `end` and little room is left.
    fn plan(&mut self, segment: Offset, end: u64, limit: u64, now: Instant) -> Option<u64> {
        let bytes = match self.last {
            Some(last)
                if last.segment == segment && last.through >= limit.min(end + last.bytes / 2) =>
            {
                return None;
            }
            Some(last) if now - last.taken < QUICK => last.bytes * 2,
            Some(last) if now - last.taken > SLOW => last.bytes / 2,
            Some(last) => last.bytes,
            None => 0,
        };
        let bytes = bytes.clamp(MIN_STEP_BYTES, MAX_STEP_BYTES);
        let through = whole_blocks(limit.min(end + bytes));
        self.last = Some(Step { segment, through, bytes, taken: now });
        Some(through)
    }
}

impl Log {
    pub(super) fn reserve_after(self: &Rc<Self>, segment: Offset, end: BytePosition) {
        let mut state = self.state.borrow_mut();
        let (limit, now) = (state.settings.segment_bytes, self.shard.host.runtime.now());
        if state.settings.preallocate
            && let Some(size) = state.reserve.plan(segment, end.0, limit, now)
        {
            self.in_background(self.clone().allocate(segment, end, size));
        }
    }

    async fn allocate(self: Rc<Self>, segment: Offset, end: BytePosition, size: u64) -> Result<()> {
        let _in_use = self.enter().await?;
        let allocate = async {
            // A sealed segment is trimmed under the same lock, and must stay trimmed.
            let _upkeep = self.upkeep.lock().await;
            if self.state.borrow().summary.active().base == segment
                && let Err(error) = self.dir.records(segment).allocate(size).await
            {
                tracing::warn!(%error, "writing on without preallocated space");
            }
        };
        self.shard.with_spare(size.saturating_sub(end.0), allocate).await;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The most that is ever reserved and unwritten, and how many steps it takes to write 1 GiB.
    fn write_at_rate(bytes_per_second: u64) -> (u64, usize) {
        let (mut reserve, start) = (Reserve::default(), Instant::now());
        let spare = (0..1 << 30).step_by(64 << 10).filter_map(|end| {
            let now = start + Duration::from_secs_f64(end as f64 / bytes_per_second as f64);
            Some(reserve.plan(Offset(0), end, 1 << 30, now)? - end)
        });
        spare.fold((0, 0), |(most, steps), spare| (most.max(spare), steps + 1))
    }

    #[test]
    fn a_slow_log_reserves_little_and_a_fast_one_seldom() {
        assert_eq!(write_at_rate(1000).0, MIN_STEP_BYTES);
        let (most, steps) = write_at_rate(500 << 20);
        assert_eq!(most, MAX_STEP_BYTES);
        assert!(steps < 30, "{steps} steps");
    }
}
