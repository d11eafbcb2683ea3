//! Gives a batch its place in the log, and says when it may be acknowledged.

use std::rc::Rc;
use std::time::Instant;

use bytes::BytesMut;

use super::{Log, Mark, Phase, State};
use crate::batch::{Header, Marker, Validated};
use crate::prefetch::prefetch;
use crate::producers::{SequenceError, Verdict};
use crate::shard::Need;
use crate::{Durability, Error, Offset, Result};

/// No reader buffers more than this for one batch, whatever a damaged length says.
pub const MAX_BATCH_BYTES: usize = 256 << 20;

/// Where a batch is. Nothing is promised until [`Log::stored`] or [`Log::committed`] says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub base_offset: Offset,
    pub next_offset: Offset,
    pub max_timestamp: i64,
    /// Set if the log held the batch already.
    pub is_duplicate: bool,
}

/// The batch is not in the log, and never will be.
#[derive(Clone, Debug, thiserror::Error)]
pub enum AppendError {
    #[error(transparent)]
    Sequence(#[from] SequenceError),
    #[error("the batch takes {size} bytes, and a segment takes batches of at most {limit}")]
    TooLarge { size: usize, limit: usize },
    #[error(transparent)]
    Storage(#[from] Error),
}

impl Log {
    /// Waits until the shard has memory for another append.
    pub async fn room(&self) {
        self.shard.room().await;
    }

    /// Lets it take appends for a while after the disk is too full for other logs. It is for a small
    /// log that readers need, such as that of their offsets.
    pub fn mark_essential(&self) {
        self.need.set(Need::Essential);
    }

    /// Starts to load what these batches' appends will touch. With thousands of logs, each append
    /// would otherwise wait for a dozen cache misses in turn.
    pub fn prefetch(appends: &[(Rc<Self>, Header)]) {
        // Each pass follows the pointers that the one before has asked for.
        appends.iter().for_each(|(log, _)| prefetch(&**log));
        for (log, header) in appends {
            let mut state = log.state.borrow_mut();
            prefetch(state.summary.active());
            state.summary.epochs.starts().last().inspect(|&latest| prefetch(latest));
            state.tail.prefetch(header.size);
        }
        for (log, header) in appends {
            log.state.borrow().summary.producers.prefetch(header.producer_id);
        }
    }

    /// Appends in the order of the calls. A producer's resend gets the receipt of the original.
    /// A batch that is larger than a segment gets one to itself. One of a transaction is synced.
    pub fn append(
        self: &Rc<Self>,
        batch: &Validated,
        durability: Durability,
    ) -> Result<Receipt, AppendError> {
        self.check_appendable()?;
        let mut header = *batch.header();
        if header.size > MAX_BATCH_BYTES {
            return Err(AppendError::TooLarge { size: header.size, limit: MAX_BATCH_BYTES });
        }
        let end = self.appended_offset();
        let verdict = self.state.borrow().summary.producers.check(&header, end == Offset(0))?;
        if let Verdict::Duplicate { base_offset, last_offset, timestamp } = verdict {
            return Ok(Receipt {
                base_offset,
                next_offset: last_offset + 1,
                max_timestamp: timestamp,
                is_duplicate: true,
            });
        }

        let producer_id = header.producer_id;
        if !header.is_transactional() && self.open_transaction(producer_id).is_some() {
            return Err(SequenceError::OutsideTransaction { producer_id }.into());
        }
        // Readers are waiting for a marker.
        self.shard.check_space(if header.is_control() {
            Need::Essential
        } else {
            self.need.get()
        })?;
        let epoch = self.epoch();
        (header.base_offset, header.leader_epoch) = (end, epoch);
        self.push(&header, durability, |out| batch.write_to(out, end, epoch));
        self.dispatch();
        self.tell_observer();
        let (next_offset, max_timestamp) = (header.next_offset(), header.max_timestamp);
        Ok(Receipt { base_offset: end, next_offset, max_timestamp, is_duplicate: false })
    }

    pub(super) fn check_appendable(&self) -> Result<()> {
        self.shard.health.check()?;
        if self.state.borrow().phase == Phase::Open { Ok(()) } else { Err(Error::Closed) }
    }

    pub(super) fn check_space(&self) -> Result<()> {
        self.shard.check_space(self.need.get())
    }

    /// Puts at the end of the log the batch that `write` gives. The caller then dispatches it.
    pub(super) fn push(
        self: &Rc<Self>,
        header: &Header,
        durability: Durability,
        write: impl FnOnce(&mut BytesMut),
    ) {
        let mut state = self.state.borrow_mut();
        let State { settings, summary, tail, progress, .. } = &mut *state;
        let now_ms = self.shard.host.runtime.wall_clock_ms();
        let rolls = summary.active().is_full(header, settings, self.identity.incarnation, now_ms);
        if rolls {
            summary.roll(header.base_offset);
        }
        let (segment, position) = (summary.active().base, summary.active().size);
        let bytes = tail.keep(header.size, write);
        summary.add(header, Marker::of(header, &bytes), position, settings, now_ms);

        // A power cut must not take part of a transaction, or bring one back that had ended.
        let durability = if header.is_transactional() { Durability::Synced } else { durability };
        let end = tail.push(bytes, header.next_offset(), segment, position);
        let memory = end.memory_since(progress.appended);
        progress.append(end, durability);
        drop(state);

        self.shard.counts.borrow_mut().appended_bytes += header.size as u64;
        self.shard.appended(self, memory);
        if rolls {
            self.checkpoint_soon();
        }
    }

    /// Waits until the records before `end` are written, which promises nothing yet.
    pub async fn written(&self, end: Offset) -> Result<()> {
        self.wait_for(|state| state.progress.written.offset >= end).await
    }

    /// Waits until the records before `end` are stored. After an error their fate is unknown.
    pub async fn stored(&self, end: Offset) -> Result<()> {
        self.wait_for(|state| state.progress.stored.offset >= end).await
    }

    /// Notes that all batches before `through` are in the journal or their segments.
    pub(super) fn mark_written(self: &Rc<Self>, through: Mark, now: Instant) {
        let mut state = self.state.borrow_mut();
        if through > state.progress.written {
            state.progress.mark_written(through, now);
            let is_urgent = state.phase != Phase::Open || state.progress.needs_sync_now();
            self.shard.request_sync(self, is_urgent, state.progress.sync_within(), now);
        }
        drop(state);
        self.settle(now);
    }

    /// Gives the bytes that were not synced before.
    pub(crate) fn mark_synced(self: &Rc<Self>, through: Mark, now: Instant) -> u64 {
        let bytes = self.state.borrow_mut().progress.mark_synced(through);
        self.settle(now);
        bytes
    }

    /// Stores what can be stored, and hands the cache what need not stay in memory.
    pub(crate) fn settle(self: &Rc<Self>, now: Instant) {
        if self.shard.health.check().is_err() {
            return;
        }
        let mut state = self.state.borrow_mut();
        let progress = &mut state.progress;
        let mut storable = progress.storable();
        if storable > progress.synced && self.shard.pauses_timed_acks(now) {
            storable = progress.synced;
        }
        let has_moved = progress.mark_stored(storable, now);
        let releasable = progress.stored.min(progress.filed);
        let memory = releasable.memory_since(progress.released);
        progress.released = releasable;
        state.commit();
        drop(state);

        if memory > 0 {
            self.shard.released(memory);
            self.shard.host.cache.admit(self, releasable, memory);
        }
        self.moved.notify_waiters();
        if has_moved {
            self.tell_observer();
        }
    }

    pub(crate) fn evict(&self, through: Mark) {
        self.state.borrow_mut().tail.evict(through);
    }
}
