//! What readers and coordinators need to know of the transactions in a log.

use std::ops::Range;
use std::rc::Rc;

use super::Log;
use crate::partition::{IndexKind, Open};
use crate::{Aborted, Offset, OpenTransaction, Result};

/// While one lives, a pass of the cleaner that begins removes no marker.
pub struct MarkerHold(#[expect(dead_code, reason = "only its count matters")] Rc<()>);

impl Log {
    /// Every transaction that began before this has a committed marker. It never falls.
    pub fn last_stable_offset(&self) -> Offset {
        let state = self.state.borrow();
        state.stable_end().max(state.bounds.start)
    }

    /// As of the last append.
    pub fn open_transaction(&self, producer_id: i64) -> Option<OpenTransaction> {
        self.state.borrow().summary.active().open.of(producer_id)
    }

    /// When the oldest of those began.
    pub fn open_since_ms(&self) -> Option<i64> {
        self.state.borrow().summary.active().open.iter().map(|(_, open)| open.since_ms).min()
    }

    /// For whoever copies the compacted part of the log, and needs the marker of each record that
    /// it has been given.
    pub fn hold_markers(&self) -> MarkerHold {
        MarkerHold(self.marker_holds.clone())
    }

    pub(super) fn are_markers_held(&self) -> bool {
        Rc::strong_count(&self.marker_holds) > 1
    }

    /// Those that overlap `offsets`, which are stable. Most logs answer from memory.
    pub async fn aborted(&self, offsets: Range<Offset>) -> Result<Vec<Aborted>> {
        let mut found = Vec::new();
        if self.gather_unsaved(&offsets, &mut found) {
            return Ok(found);
        }
        let _reading = self.enter_to_read().await?;
        self.aborted_on_disk(offsets).await
    }

    /// The caller keeps the segments as they are.
    pub(super) async fn aborted_on_disk(&self, offsets: Range<Offset>) -> Result<Vec<Aborted>> {
        let mut found = Vec::new();
        for base in self.segments_with_aborts(&offsets) {
            let index = self.index(base, IndexKind::Aborts).await?;
            if Aborted::gather(&index, &offsets, &mut found).is_break() {
                break;
            }
        }
        Ok(found)
    }

    /// False if a file is needed.
    fn gather_unsaved(&self, offsets: &Range<Offset>, found: &mut Vec<Aborted>) -> bool {
        let summary = &self.state.borrow().summary;
        for base in self.segments_with_aborts(offsets) {
            let segment = summary.segment(base);
            if segment.saved_aborts_until > offsets.start {
                return false;
            }
            if Aborted::gather(segment.index(IndexKind::Aborts).unsaved(), offsets, found)
                .is_break()
            {
                break;
            }
        }
        true
    }

    /// The bases of those whose markers may abort some of `offsets`.
    fn segments_with_aborts(&self, offsets: &Range<Offset>) -> Vec<Offset> {
        let (summary, mut bases) = (&self.state.borrow().summary, Vec::new());
        let began_within = |open: &Open| open.first_offset().is_some_and(|it| it < offsets.end);
        for (segment, end) in summary.spans_from(offsets.start).filter(|_| !offsets.is_empty()) {
            bases.extend((segment.aborts_until > offsets.start).then_some(segment.base));
            if end == summary.end() || (end >= offsets.end && !began_within(&segment.open)) {
                break;
            }
        }
        bases
    }
}
