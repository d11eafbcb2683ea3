//! Lets a log's older records be kept somewhere else, of which nothing here knows.

use std::ops::Range;
use std::rc::Rc;

use super::{Log, Phase};
use crate::{Heritage, Offset, Result};

/// A segment that has records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub offsets: Range<Offset>,
    pub bytes: u64,
    /// What its age is counted from.
    pub latest_ms: i64,
    /// When its last batch came, by the broker's clock.
    pub appended_ms: i64,
    /// It is synced, and takes no more appends.
    pub is_sealed: bool,
}

impl Log {
    /// Oldest first. The first may begin before the log's start.
    pub fn spans(&self) -> Vec<Span> {
        let state = self.state.borrow();
        let segments = state.summary.spans_from(state.bounds.start);
        let spans = segments.map(|(segment, end)| Span {
            offsets: segment.base..end,
            bytes: segment.size.0,
            latest_ms: segment.latest_ms(),
            appended_ms: segment.appended_ms,
            is_sealed: end <= state.sealed_before,
        });
        spans.filter(|span| span.offsets.end > span.offsets.start.max(state.bounds.start)).collect()
    }

    /// Seals the active segment, unless it is empty.
    pub async fn seal_active(self: &Rc<Self>) -> Result<()> {
        {
            let mut state = self.state.borrow_mut();
            if state.summary.active().is_empty() || state.phase != Phase::Open {
                return Ok(());
            }
            let end = state.summary.end();
            state.summary.roll(end);
        }
        self.checkpoint().await
    }

    /// Durably moves the start to `offset`, or to the high watermark if that is less, and removes the
    /// segments before it. This is no deletion: [`Self::deleted_before`] stays, and so do the epochs.
    pub async fn release_before(self: &Rc<Self>, offset: Offset) -> Result<()> {
        let offset = offset.min(self.high_watermark());
        if offset > self.start_offset() {
            let _in_use = self.enter().await?;
            self.sync_before(offset).await?;
            self.change_bounds(|bounds| bounds.start = bounds.start.max(offset)).await?;
        }
        self.expire().await
    }

    /// What a copy of this log that begins at `start` could not learn from its batches.
    pub fn heritage(&self, start: Offset) -> Heritage {
        Heritage::of(&self.state.borrow().summary, start)
    }
}
