//! How far a log has got at each stage, and from that what it may acknowledge. Each mark ends a
//! prefix of the log with no holes, and only ever rises.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::Mark;
use crate::Durability;

pub(super) struct Progress {
    pub(super) appended: Mark,
    /// Given to a journal frame or a direct write.
    pub(super) dispatched: Mark,
    pub(super) written: Mark,
    /// What is written after this is all in the journal, so a sync of that covers it.
    pub(super) written_directly: Mark,
    pub(super) synced: Mark,
    pub(super) stored: Mark,
    pub(super) filed: Mark,
    /// Filed, and synced there.
    pub(super) flushed: Mark,
    /// Charged to the cache, no longer to the shard.
    pub(super) released: Mark,
    /// The unsynced batches that are not stored until synced.
    awaiting_sync: VecDeque<Range<Mark>>,
    /// The tightest bound on any other unsynced batch.
    sync_within: Option<Duration>,
    /// When the oldest unsynced batch was written, and the oldest that no sync has begun to cover.
    unsynced_since: Option<Instant>,
    uncovered_since: Option<Instant>,
    /// When `stored` last rose.
    stored_at: Option<Instant>,
}

impl Progress {
    pub(super) fn new(start: Mark) -> Self {
        Self {
            appended: start,
            dispatched: start,
            written: start,
            written_directly: start,
            synced: start,
            stored: start,
            filed: start,
            flushed: start,
            released: start,
            awaiting_sync: VecDeque::new(),
            sync_within: None,
            unsynced_since: None,
            uncovered_since: None,
            stored_at: None,
        }
    }

    pub(super) fn append(&mut self, end: Mark, durability: Durability) {
        let start = std::mem::replace(&mut self.appended, end);
        let covered = self.awaiting_sync.back().map_or(self.synced, |last| last.end);
        match (durability, self.awaiting_sync.back_mut()) {
            (Durability::Timed { within, max_records }, _)
                if ((end.offset - covered.offset) as u64) < max_records =>
            {
                self.sync_within = Some(self.sync_within.map_or(within, |bound| bound.min(within)));
            }
            (_, Some(last)) if last.end == start => last.end = end,
            _ => self.awaiting_sync.push_back(start..end),
        }
    }

    pub(super) fn mark_written(&mut self, through: Mark, now: Instant) {
        self.written = through;
        self.unsynced_since.get_or_insert(now);
        self.uncovered_since.get_or_insert(now);
    }

    /// Gives what the sync will cover.
    pub(super) fn begin_sync(&mut self) -> Mark {
        self.uncovered_since = None;
        self.written
    }

    /// Tells whether the mark rose.
    pub(super) fn mark_stored(&mut self, through: Mark, now: Instant) -> bool {
        let rises = through > self.stored;
        if rises {
            (self.stored, self.stored_at) = (through, Some(now));
        }
        rises
    }

    /// The bytes that are stored and not synced, from the first one's write until the last was stored.
    pub(super) fn exposed(&self) -> Option<(u64, Range<Instant>)> {
        let times = self.unsynced_since?..self.stored_at?;
        (self.stored > self.synced).then(|| (self.stored.bytes_since(self.synced), times))
    }

    /// Gives the bytes that were not synced before.
    pub(super) fn mark_synced(&mut self, through: Mark) -> u64 {
        let bytes = self.synced.max(through).bytes_since(self.synced);
        self.unsynced_since = self.uncovered_since;
        self.synced = self.synced.max(through);
        while self.awaiting_sync.pop_front_if(|batches| batches.end <= through).is_some() {}
        if self.synced == self.appended {
            self.sync_within = None;
        }
        bytes
    }

    /// Whether an acknowledgement is waiting for nothing but a sync.
    pub(super) fn needs_sync_now(&self) -> bool {
        self.awaiting_sync.front().is_some_and(|batches| batches.start < self.written)
    }

    pub(super) fn sync_within(&self) -> Option<Duration> {
        self.sync_within
    }

    /// Where `stored` may move to, as long as timed syncs are keeping up.
    pub(super) fn storable(&self) -> Mark {
        let held_back = self.awaiting_sync.front().map(|batches| batches.start.max(self.synced));
        held_back.map_or(self.written, |mark| mark.min(self.written))
    }

    pub(super) fn undispatched_bytes(&self) -> u64 {
        self.appended.bytes_since(self.dispatched)
    }
}
