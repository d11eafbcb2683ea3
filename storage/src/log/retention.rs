//! Moves a log's start forward, and removes the segments that this leaves behind.
//!
//! The new start is durable first. Then readers who are in those segments finish, later ones are out
//! of range, and only then do the files go.

use std::rc::Rc;
use std::time::Instant;

use futures_lite::future;

use super::{Log, Phase, ReadError, State};
use crate::files::Handle;
use crate::partition::{Bounds, IndexKind};
use crate::runtime::until;
use crate::{BytePosition, Offset, Result};

/// A large file is shortened by this much at a time before it is removed. Freeing its space in one
/// call would hold a helper thread, and the file system's journal, for as long as that took.
const FREED_AT_ONCE_BYTES: u64 = 16 << 20;

impl State {
    /// The offset after the run of oldest segments that are expired, if there are any.
    fn expired_before(&self, now_ms: i64) -> Option<Offset> {
        let retention = self.settings.retention;
        let mut bytes_left = self.summary.size_bytes();
        let expired = self.summary.spans_from(Offset(0)).take_while(|&(segment, end)| {
            bytes_left -= segment.size.0;
            let reasons = [
                end <= self.bounds.start,
                retention.bytes.is_some_and(|bytes| bytes_left >= bytes),
                retention.ms.is_some_and(|ms| now_ms.saturating_sub(segment.latest_ms()) > ms),
            ];
            segment.base < end && end <= self.high_watermark.offset && reasons.contains(&true)
        });
        expired.last().map(|(_, end)| end).filter(|_| self.phase == Phase::Open)
    }
}

impl Log {
    /// Durably deletes the records before `offset`, and gives the start of the log, which never
    /// falls. Whole segments of them go with the next pass of retention.
    pub async fn delete_before(self: &Rc<Self>, offset: Offset) -> Result<Offset, ReadError> {
        let _in_use = self.enter().await?;
        if !(Offset(0)..=self.high_watermark()).contains(&offset) {
            return Err(ReadError::OutOfRange);
        }
        if offset > self.deleted_before() {
            self.sync_before(offset).await?;
            self.change_bounds(|bounds| bounds.delete_before(offset)).await?;
        }
        Ok(self.start_offset())
    }

    /// Comes before the start moves to `offset`, or a power cut could leave the log ending earlier.
    pub(super) async fn sync_before(self: &Rc<Self>, offset: Offset) -> Result<()> {
        if self.state.borrow().progress.synced.offset < offset {
            self.shard.request_sync(self, true, None, self.shard.host.runtime.now());
            self.wait_for(|state| state.progress.synced.offset >= offset).await?;
        }
        Ok(())
    }

    /// Removes the segments that have expired. If the cleaner is at work here, it does so afterwards.
    pub(crate) async fn expire(self: &Rc<Self>) -> Result<()> {
        let _in_use = self.enter().await?;
        let reshaping = self.reshaping.try_lock();
        self.state.borrow_mut().cleaning.delays_retention = reshaping.is_err();
        let now_ms = self.shard.host.runtime.wall_clock_ms();
        let expired_before = self.state.borrow().expired_before(now_ms);
        let Some(start) = expired_before.filter(|_| reshaping.is_ok()) else { return Ok(()) };

        if start > self.state.borrow().summary.active().base {
            self.state.borrow_mut().summary.roll(start);
        }
        // What the log knows of these batches' producers must outlast them.
        if start > self.state.borrow().sealed_before {
            self.checkpoint_with_swaps(0).await?;
        }
        self.change_bounds(|bounds| {
            bounds.first_segment = start;
            if start > bounds.start {
                bounds.delete_before(start);
            }
        })
        .await?;
        let expired = {
            let _layout = self.layout.write().await;
            let State { summary, bounds, .. } = &mut *self.state.borrow_mut();
            let expired = summary.bases_covering(Offset(0)..start);
            summary.drop_removed(bounds);
            expired
        };
        tracing::debug!(dir = ?self.dir.path(), %start, segments = expired.len(), "removing segments");
        self.remove_segments(&expired).await
    }

    /// Durable, and in force from then on.
    pub(super) async fn change_bounds(&self, change: impl FnOnce(&mut Bounds)) -> Result<()> {
        let mut checkpointed = self.upkeep.lock().await;
        checkpointed.make_durable(&self.dir).await?;
        let mut bounds = self.bounds();
        change(&mut bounds);
        self.dir.replace_identity(self.identity, &bounds).await?;
        self.state.borrow_mut().bounds = bounds;
        self.tell_observer();
        Ok(())
    }

    /// Durably removes the files of segments that the bounds have made void.
    pub(super) async fn remove_segments(&self, bases: &[Offset]) -> Result<()> {
        for &base in bases {
            for kind in IndexKind::ALL {
                self.dir.index_file(base, kind).remove().await?;
            }
            self.remove_gently(&self.dir.records(base)).await?;
        }
        self.dir.sync().await
    }

    pub(super) async fn remove_gently(&self, file: &Handle) -> Result<()> {
        let runtime = &self.shard.host.runtime;
        // The size is only a guide, so a failure to get it need not stop the removal.
        let mut size = file.size().await.ok().flatten().unwrap_or(0);
        while size > FREED_AT_ONCE_BYTES
            && self.check().is_ok()
            && !self.shard.is_retention_behind()
        {
            size = (size - 1) / FREED_AT_ONCE_BYTES * FREED_AT_ONCE_BYTES;
            let started = runtime.now();
            file.trim(BytePosition(size)).await?;
            let now = runtime.now();
            self.pause_until(now + (now - started)).await;
        }
        file.remove().await
    }

    /// Ends early if the log does.
    pub(super) async fn pause_until(&self, deadline: Instant) {
        let ended = until(&self.moved, || self.check().err().map(drop));
        future::or(ended, self.shard.host.runtime.sleep_until(deadline)).await;
    }
}
