//! When a log is cleaned and how far, and which of its segments become one.

use std::ops::Range;

use crate::partition::{Bounds, IndexKind, Segment, Summary};
use crate::{Compaction, LogSettings, Offset};

/// A draft under this fraction of a segment takes on the next one, however full that is. So the
/// number of files follows the live data, and none passes `segment_bytes` by more than this.
const SMALL_FRACTION: u64 = 8;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Plan {
    /// The records to map. With none, the pass only removes tombstones that are due.
    pub(crate) dirty: Range<Offset>,
    pub(crate) dirty_ratio: f64,
}

impl Plan {
    /// Nothing from `limit` on is touched. `goal` is where the last pass would have got to, had its
    /// keys all fitted.
    pub(crate) fn new(
        summary: &Summary,
        bounds: &Bounds,
        compaction: &Compaction,
        limit: Offset,
        goal: Offset,
        now_ms: i64,
    ) -> Option<Self> {
        let first_dirty = bounds.first_dirty.max(bounds.start);
        let mut dirty = first_dirty..first_dirty;
        let (mut clean_bytes, mut dirty_bytes) = (0, 0);
        let (mut has_due_tombstones, mut is_overdue) = (false, false);
        let sealed = summary.spans_from(bounds.start).filter(|&(_, end)| end > bounds.start);
        for (segment, end) in sealed.take_while(|&(_, end)| end <= limit) {
            if end <= first_dirty {
                clean_bytes += segment.size.0;
                has_due_tombstones |= segment.delete_horizon_ms <= now_ms;
                continue;
            }
            let min_lag_ms = compaction.min_lag_ms;
            if min_lag_ms > 0 && now_ms.saturating_sub(segment.latest_ms()) < min_lag_ms {
                break;
            }
            dirty.end = end;
            dirty_bytes += segment.size.0;
            is_overdue |= now_ms.saturating_sub(segment.started_ms) > compaction.max_lag_ms;
        }
        let dirty_ratio = dirty_bytes as f64 / (clean_bytes + dirty_bytes).max(1) as f64;
        let is_due = is_overdue || first_dirty < goal || dirty_ratio > compaction.min_dirty_ratio;
        if is_due && !dirty.is_empty() {
            return Some(Self { dirty, dirty_ratio });
        }
        has_due_tombstones.then_some(Self { dirty: first_dirty..first_dirty, dirty_ratio: 0.0 })
    }
}

/// Whether `next`, which ends at `end`, may be cleaned into the same file as `draft`.
pub(crate) fn may_merge(
    draft: &Segment,
    next: &Segment,
    end: Offset,
    settings: &LogSettings,
) -> bool {
    let bytes = draft.size.0 + next.size.0;
    let is_small = draft.size.0 <= settings.segment_bytes / SMALL_FRACTION;
    let index_fits =
        |kind| draft.index(kind).len() + next.index(kind).len() <= settings.index_bytes;
    // Retention waits for a segment's latest record, so old ones must not keep gaining new company.
    let max_span_ms = settings.retention.ms.map_or(i64::MAX, |ms| settings.segment_ms.max(ms / 8));
    (bytes <= settings.segment_bytes || (is_small && bytes <= 1 << 30))
        && IndexKind::ALL.into_iter().all(index_fits)
        && (draft.is_empty() || next.latest_ms().saturating_sub(draft.started_ms) <= max_span_ms)
        && end - draft.base <= i64::from(i32::MAX)
}
