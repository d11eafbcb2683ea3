//! Finds offsets by time and by leader epoch, and the indexes that help.

use std::rc::Rc;

use super::{Limit, Log};
use crate::batch::Batch;
use crate::partition::{IndexKind, last_offset_before};
use crate::{BytePosition, Error, LeaderEpoch, Offset, Result};

const SEARCH: Limit = Limit { max_bytes: 64 << 10, at_least_one: true };

/// A stored record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    pub offset: Offset,
    pub timestamp: i64,
    pub epoch: LeaderEpoch,
}

impl Log {
    /// The first record whose timestamp is at least `timestamp`.
    pub async fn first_at_or_after(self: &Rc<Self>, timestamp: i64) -> Result<Option<Found>> {
        let base = {
            let state = self.state.borrow();
            let mut segments = state.summary.segments().iter();
            segments.find(|segment| segment.max_timestamp >= timestamp).map(|segment| segment.base)
        };
        let Some(base) = base else { return self.check().map(|()| None) };
        let mut next = {
            let _reading = self.enter_to_read().await?;
            let index = self.index(base, IndexKind::Times).await?;
            last_offset_before(&index, base, timestamp).map_or(base, |older| older + 1)
        };
        while next < self.end_offset() {
            let read = self.read_within(next, SEARCH).await?;
            for bytes in &read.batches {
                let found = Batch::parse(bytes).and_then(|batch| {
                    let epoch = batch.header().leader_epoch;
                    let found = batch.first_at_or_after(timestamp)?;
                    Ok(found.map(|(offset, timestamp)| Found { offset, timestamp, epoch }))
                });
                let damaged = |cause| Error::damaged(self.dir.path(), BytePosition(0), cause);
                if let Some(found) = found.map_err(damaged)? {
                    return Ok(Some(found));
                }
            }
            next = read.next;
        }
        Ok(None)
    }

    /// The first of the records with the greatest timestamp.
    pub async fn latest_by_time(self: &Rc<Self>) -> Result<Option<Found>> {
        let (greatest, end) = {
            let summary = &self.state.borrow().summary;
            (summary.segments().iter().map(|segment| segment.max_timestamp).max(), summary.end())
        };
        self.stored(end).await?;
        self.first_at_or_after(greatest.unwrap_or_default()).await
    }

    /// The epoch of the record at `offset`, or the log's own if that record is yet to come.
    pub fn epoch_at(&self, offset: Offset) -> LeaderEpoch {
        let state = self.state.borrow();
        let stamped = state.summary.epochs.at(offset).filter(|_| offset < state.summary.end());
        stamped.unwrap_or(state.epoch)
    }

    /// The greatest epoch here that is at most `epoch`, and the offset after its last record.
    /// `None` for an epoch that is yet to come.
    pub fn end_of_epoch(&self, epoch: LeaderEpoch) -> Option<(LeaderEpoch, Offset)> {
        let state = self.state.borrow();
        state.summary.epochs.end_of(epoch, state.epoch, state.progress.stored.offset)
    }

    /// All the entries of one index, rebuilt first if need be. The caller has entered the log.
    pub(super) async fn index(&self, base: Offset, kind: IndexKind) -> Result<Vec<u8>> {
        let load = async || {
            let index = self.state.borrow().summary.segment(base).index(kind).clone();
            self.dir.load_index(base, kind, &index).await
        };
        if let Some(entries) = load().await? {
            return Ok(entries);
        }
        let _upkeep = self.upkeep.lock().await;
        // Another reader may have rebuilt it meanwhile.
        if let Some(entries) = load().await? {
            return Ok(entries);
        }
        let file = self.dir.index_file(base, kind);
        tracing::warn!(path = ?file.path(), "rebuilding an index that is missing or damaged");
        let (segment, is_sealed, interval) = {
            let state = self.state.borrow();
            let is_sealed = base < state.summary.active().base;
            (state.summary.segment(base).clone(), is_sealed, state.settings.index_interval_bytes)
        };
        let rebuilt = self.dir.rebuild_indexes(&segment, is_sealed, interval).await?;
        self.state.borrow_mut().summary.segment_mut(base).adopt(&rebuilt);
        let differs =
            || Error::damaged(file.path(), BytePosition(0), "it changed as it was rebuilt");
        load().await?.ok_or_else(differs)
    }
}
