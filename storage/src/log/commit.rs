//! The high watermark, below which records are committed. Replication says how far it may go.
//! Consumers and retention stop there.

use std::rc::Rc;

use super::{Log, Mark, State};
use crate::{Offset, Result};

pub(super) struct HighWatermark {
    pub(super) offset: Offset,
    limit: Offset,
    /// Watchers have been told of the bytes before this.
    counted: Mark,
}

impl HighWatermark {
    pub(super) fn new(offset: Offset, stored: Mark) -> Self {
        Self { offset, limit: offset, counted: stored }
    }
}

impl State {
    /// Raises the high watermark as far as it may go, and tells whether it moved.
    pub(super) fn commit(&mut self) -> bool {
        let offset = self.high_watermark.limit.min(self.progress.stored.offset);
        if offset <= self.high_watermark.offset {
            return false;
        }
        let was_stable = self.stable_end();
        let Self { high_watermark, progress, tail, summary, .. } = self;
        let is_all = offset == progress.stored.offset;
        let mark = if is_all { Some(progress.stored) } else { tail.mark_before(offset) };
        // Without a mark at each end, only the disk knows how many bytes these are.
        let bytes = (mark.filter(|_| high_watermark.counted.offset == high_watermark.offset))
            .map(|mark| mark.bytes_since(high_watermark.counted));
        let was_committed = high_watermark.offset;
        summary.unsettled.settle(offset);
        high_watermark.offset = offset;
        high_watermark.counted = mark.unwrap_or(high_watermark.counted);

        self.watchers.add(bytes);
        if self.stable_end() > was_stable {
            let is_level = (was_stable, self.stable_end()) == (was_committed, offset);
            self.stable_watchers.add(bytes.filter(|_| is_level));
        }
        true
    }
}

impl Log {
    /// The offset after the last committed record. It never falls.
    pub fn high_watermark(&self) -> Offset {
        self.state.borrow().high_watermark.offset
    }

    /// From now on the high watermark follows what is stored, as far as `limit`. That is the end of
    /// a batch, or [`Offset::MAX`] for a log with no other replica to wait for.
    pub fn commit_up_to(&self, limit: Offset) {
        let mut state = self.state.borrow_mut();
        state.high_watermark.limit = limit;
        let has_moved = state.commit();
        drop(state);
        if has_moved {
            self.moved.notify_waiters();
            self.tell_observer();
        }
    }

    /// Waits until the records before `end` are committed. After an error their fate is unknown.
    /// A truncation closes the log, so it ends every such wait.
    pub async fn committed(&self, end: Offset) -> Result<()> {
        self.wait_for(|state| state.high_watermark.offset >= end).await
    }

    /// Has `observer` called, in place of any other, when the appended, stored or start offset or
    /// the high watermark moves, when damage is found and when the log ends. It may ask the log
    /// anything and call [`Self::commit_up_to`], which calls it again if that moves anything.
    pub fn observe(&self, observer: Rc<dyn Fn()>) {
        self.observer.replace(Some(observer));
    }

    pub(super) fn tell_observer(&self) {
        let observer = self.observer.borrow().clone();
        observer.inspect(|observer| observer());
    }
}
