//! Finds offsets by time and by leader epoch, and the indexes that help.

use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use super::{Limit, Log, ReadError};
use crate::batch::{Batch, Malformed, NO_TIMESTAMP};
use crate::partition::{IndexKind, last_offset_before, last_rise_before};
use crate::{BytePosition, Error, LeaderEpoch, Offset, Result};

const SEARCH: Limit = Limit { max_bytes: 64 << 10, at_least_one: true };

/// A committed record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    pub offset: Offset,
    pub timestamp: i64,
    pub epoch: LeaderEpoch,
}

impl Log {
    /// The first record whose timestamp is at least `timestamp`.
    pub async fn first_at_or_after(self: &Rc<Self>, timestamp: i64) -> Result<Option<Found>> {
        let mut next = Offset(0);
        while let Some(offsets) = self.candidates(next, timestamp).await? {
            let search = |batch: Batch<'_>| {
                let epoch = batch.header().leader_epoch;
                let found = batch.first_at_or_after(self.start_offset(), timestamp)?;
                Ok(found.map(|(offset, timestamp)| Found { offset, timestamp, epoch }))
            };
            match self.search(offsets, search).await? {
                ControlFlow::Break(found) => return Ok(Some(found)),
                ControlFlow::Continue(end) => next = end,
            }
        }
        Ok(None)
    }

    /// The first of the records with the greatest timestamp.
    pub async fn latest_by_time(self: &Rc<Self>) -> Result<Option<Found>> {
        let shape = || (self.start_offset(), self.state.borrow().summary.swaps);
        loop {
            let before = shape();
            let found = self.first_at_or_after(self.greatest_committed().await?).await?;
            // Retention or the cleaner may have taken that record meanwhile.
            if found.is_some() || shape() == before {
                return Ok(found);
            }
        }
    }

    async fn greatest_committed(self: &Rc<Self>) -> Result<i64> {
        let (start, end) = (self.start_offset(), self.high_watermark());
        let (mut greatest, mut partial) = (NO_TIMESTAMP, Vec::new());
        for (segment, segment_end) in self.state.borrow().summary.spans_from(start) {
            if segment.base >= start && segment.offset_of_max < end {
                greatest = greatest.max(segment.max_timestamp);
            } else if segment.base.max(start) < end {
                partial
                    .push((segment.max_timestamp, segment.base.max(start)..segment_end.min(end)));
            }
        }
        for (at_most, offsets) in partial {
            if at_most > greatest {
                greatest = greatest.max(match self.first_at_or_after(at_most).await? {
                    Some(found) => found.timestamp,
                    None => self.greatest_timestamp(offsets).await?,
                });
            }
        }
        Ok(greatest)
    }

    /// For part of a segment whose own greatest timestamp is deleted, or not yet committed.
    async fn greatest_timestamp(self: &Rc<Self>, offsets: Range<Offset>) -> Result<i64> {
        let Range { start, end } = offsets;
        let last_rise = {
            let _reading = self.enter_to_read().await?;
            let base = self.state.borrow().summary.segment(start).base;
            last_rise_before(&self.index(base, IndexKind::Times).await?, base, end)
        };
        let mut greatest = NO_TIMESTAMP;
        let raise = |batch: Batch<'_>| {
            let header = batch.header();
            if header.base_offset < start {
                batch.for_each_record(|record| {
                    if record.offset >= start {
                        greatest = greatest.max(record.timestamp);
                    }
                })?;
            } else if header.record_count > 0 {
                greatest = greatest.max(header.max_timestamp);
            }
            Ok(None::<()>)
        };
        let _ = self.search(last_rise.map_or(start, |rise| rise.max(start))..end, raise).await?;
        Ok(greatest)
    }

    /// That of the last batch that was appended, even if it has since expired.
    pub fn last_epoch(&self) -> Option<LeaderEpoch> {
        self.state.borrow().summary.epochs.latest()
    }

    /// Each epoch that has appended batches, and the offset of its first, oldest first.
    pub fn epoch_starts(&self) -> Vec<(LeaderEpoch, Offset)> {
        self.state.borrow().summary.epochs.starts().to_vec()
    }

    /// The greatest epoch of any appended batch that is at most `epoch`, and the offset after its
    /// last record. If there is none, `epoch` and the offset at which the batches begin.
    pub fn appended_end_of_epoch(&self, epoch: LeaderEpoch) -> (LeaderEpoch, Offset) {
        let summary = &self.state.borrow().summary;
        summary.epochs.last_through(epoch, summary.end())
    }

    /// The epoch of the record at `offset`, or the log's own if that record is yet to come.
    pub fn epoch_at(&self, offset: Offset) -> LeaderEpoch {
        let state = self.state.borrow();
        let epochs = &state.summary.epochs;
        let stamped = epochs.at(offset).or(epochs.earliest());
        stamped.filter(|_| offset < state.summary.end()).unwrap_or(state.epoch)
    }

    /// The greatest epoch here that is at most `epoch`, and the offset after its last record. If
    /// none is left, `epoch` and the start of the log. `None` for an epoch that is yet to come.
    pub fn end_of_epoch(&self, epoch: LeaderEpoch) -> Option<(LeaderEpoch, Offset)> {
        self.end_of_epoch_since(self.start_offset(), epoch)
    }

    /// Like [`Self::end_of_epoch`], for a log whose released records can be read from `start` on.
    pub fn end_of_epoch_since(
        &self,
        start: Offset,
        epoch: LeaderEpoch,
    ) -> Option<(LeaderEpoch, Offset)> {
        let state = self.state.borrow();
        let end = state.progress.stored.offset;
        let found = state.summary.epochs.end_of(epoch, state.epoch, end)?;
        Some(if found.1 <= start { (epoch, start) } else { found })
    }

    /// The first stretch from `from` on that the indexes say may hold a record of `timestamp` or later.
    async fn candidates(&self, from: Offset, timestamp: i64) -> Result<Option<Range<Offset>>> {
        let _reading = self.enter_to_read().await?;
        let from = from.max(self.start_offset());
        let segment = {
            let summary = &self.state.borrow().summary;
            let found =
                summary.spans_from(from).find(|(found, _)| found.max_timestamp >= timestamp);
            found.map(|(segment, end)| (segment.base, end))
        };
        let Some((base, end)) = segment.filter(|_| from < self.high_watermark()) else {
            return Ok(None);
        };
        let index = self.index(base, IndexKind::Times).await?;
        let first = last_offset_before(&index, base, timestamp).map_or(base, |older| older + 1);
        Ok(Some(first.max(from)..end))
    }

    /// Visits committed batches until one has the answer, or else tells where it stopped.
    async fn search<T>(
        self: &Rc<Self>,
        Range { start: mut next, end }: Range<Offset>,
        mut visit: impl FnMut(Batch<'_>) -> Result<Option<T>, Malformed>,
    ) -> Result<ControlFlow<T, Offset>> {
        let damaged = |cause| Error::damaged(self.dir.path(), BytePosition(0), cause);
        while next < end.min(self.high_watermark()) {
            next = match self.read(next, SEARCH).await {
                Ok(read) => {
                    for bytes in &read.batches {
                        let found = Batch::parse(bytes).and_then(&mut visit).map_err(damaged)?;
                        if let Some(found) = found {
                            return Ok(ControlFlow::Break(found));
                        }
                    }
                    read.next
                }
                Err(ReadError::OutOfRange) => self.start_offset(),
                Err(ReadError::Storage(error)) => return Err(error),
            };
        }
        Ok(ControlFlow::Continue(next))
    }

    /// All the entries of one index, rebuilt first if need be. The caller has entered to read.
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
        let (segment, is_sealed, gaps_until, interval) = {
            let state = self.state.borrow();
            let is_sealed = base < state.summary.active().base;
            (
                state.summary.segment(base).clone(),
                is_sealed,
                state.gaps_until(base),
                state.settings.index_interval_bytes,
            )
        };
        let rebuilt = if kind == IndexKind::Aborts {
            let open_before = self.state.borrow().summary.open_before(base);
            let rebuilt = self.dir.rebuild_aborts(&segment, open_before, gaps_until).await;
            let is_damage = |it: &Error| it.is_unreadable() || matches!(it, Error::Damaged { .. });
            if rebuilt.as_ref().is_err_and(is_damage) {
                // One offset is enough, since a repair reads the whole segment.
                let last = self.state.borrow().summary.end_of_segment(base) + -1;
                self.note_damage(last..last + 1);
            }
            rebuilt?
        } else {
            self.dir.rebuild_indexes(&segment, is_sealed, gaps_until, interval).await?
        };
        self.state.borrow_mut().summary.segment_mut(base).adopt(&rebuilt, kind);
        let differs =
            || Error::damaged(file.path(), BytePosition(0), "it changed as it was rebuilt");
        load().await?.ok_or_else(differs)
    }
}
