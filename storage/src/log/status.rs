//! What a log shows of itself to an operator.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::Log;
use crate::Offset;
use crate::batch::NO_TIMESTAMP;

/// The offset at which each stage ends. `log/mod.rs` says what each means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marks {
    pub appended: Offset,
    pub written: Offset,
    pub synced: Offset,
    pub stored: Offset,
    pub filed: Offset,
    pub flushed: Offset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SegmentStatus {
    pub base: Offset,
    pub bytes: u64,
    pub state: SegmentState,
    pub max_timestamp_ms: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SegmentState {
    /// Takes the appends.
    Active,
    /// Full, and not yet sealed.
    Rolled,
    /// Trimmed, indexed, synced and in a checkpoint.
    Sealed,
    /// Sealed, and the cleaner has been through it.
    Compacted,
}

impl SegmentState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Rolled => "rolled",
            Self::Sealed => "sealed",
            Self::Compacted => "compacted",
        }
    }
}

impl Log {
    pub fn marks(&self) -> Marks {
        let progress = &self.state.borrow().progress;
        Marks {
            appended: progress.appended.offset,
            written: progress.written.offset,
            synced: progress.synced.offset,
            stored: progress.stored.offset,
            filed: progress.filed.offset,
            flushed: progress.flushed.offset,
        }
    }

    /// The bytes that are stored and not synced, and how long ago the oldest was written.
    pub fn at_risk(&self) -> (u64, Duration) {
        let age =
            |(bytes, times): (_, Range<_>)| (bytes, self.shard.host.runtime.now() - times.start);
        self.exposed().map(age).unwrap_or_default()
    }

    pub(crate) fn exposed(&self) -> Option<(u64, Range<Instant>)> {
        self.state.borrow().progress.exposed()
    }

    pub fn segment_count(&self) -> usize {
        self.state.borrow().summary.segments().len()
    }

    /// Up to `limit` of them, after the `skip` oldest.
    pub fn segments(&self, skip: usize, limit: usize) -> Vec<SegmentStatus> {
        let state = self.state.borrow();
        let page = state.summary.segments().iter().skip(skip).take(limit);
        let statuses = page.map(|segment| SegmentStatus {
            base: segment.base,
            bytes: segment.size.0,
            state: match segment.base {
                base if base == state.summary.active().base => SegmentState::Active,
                base if base >= state.sealed_before => SegmentState::Rolled,
                base if base < state.bounds.gaps_before => SegmentState::Compacted,
                _ => SegmentState::Sealed,
            },
            max_timestamp_ms: Some(segment.max_timestamp).filter(|&ms| ms != NO_TIMESTAMP),
        });
        statuses.collect()
    }
}
