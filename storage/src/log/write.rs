//! Gets appended batches to the disk: a little through the journal, a lot straight to the segment.
//!
//! A segment is written in order with no holes, so a direct write takes along the journalled
//! batches before it. The journal takes nothing from a log while a direct write is under way, so
//! whichever write completes, all that comes before it has completed too.

use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use bytes::Bytes;

use super::{Log, Mark};
use crate::disk::into_block;
use crate::journal::{Draft, Run};
use crate::runtime::run_all;
use crate::{BytePosition, Offset, Result};

/// The part of a block that a segment's last write filled, which the next must write again.
pub(super) struct LastBlock {
    segment: Offset,
    bytes: Bytes,
}

impl Log {
    /// Sends the undispatched batches on their way, unless a direct write will when it ends.
    pub(super) fn dispatch(self: &Rc<Self>) {
        let mut state = self.state.borrow_mut();
        let bytes = state.progress.undispatched_bytes();
        if state.writing_directly || bytes == 0 {
            return;
        }
        if bytes < self.shard.bypass_bytes {
            self.shard.request_journal(self);
        } else {
            state.writing_directly = true;
            self.in_background(self.clone().write_directly());
        }
    }

    /// Puts the undispatched batches in `frame`, and tells which those were.
    pub(crate) fn journal_into(&self, frame: &mut Draft) -> Option<Range<Mark>> {
        let mut state = self.state.borrow_mut();
        let batches = state.progress.dispatched..state.progress.appended;
        if state.writing_directly || batches.is_empty() {
            return None;
        }
        for held in state.tail.between(batches.clone()) {
            frame.add(self.identity, held.segment, held.position, &held.bytes);
        }
        state.progress.dispatched = batches.end;
        Some(batches)
    }

    /// Notes that the frame is written. A full write's worth need not wait for the journal to fill.
    pub(crate) fn journalled(self: &Rc<Self>, through: Mark, now: Instant) {
        self.mark_written(through, now);
        let mut state = self.state.borrow_mut();
        let waiting = state.progress.written.bytes_since(state.progress.filed);
        if waiting >= self.shard.settings.files.write_bytes as u64 && !state.filing {
            state.filing = true;
            let log = self.clone();
            self.in_background(async move {
                // Logs that fill together would otherwise queue ahead of the next frame.
                let _turn = log.shard.filing.lock().await;
                let _in_use = log.enter().await?;
                log.file_written().await?;
                log.shard.note_unsynced(waiting);
                log.state.borrow_mut().filing = false;
                Ok(())
            });
        }
    }

    /// What a sync that begins now will make durable, and the segments it must cover for that.
    pub(crate) fn begin_sync(&self) -> (Mark, Vec<Offset>) {
        let mut state = self.state.borrow_mut();
        let outside_journal = state.progress.synced.offset..state.progress.written_directly.offset;
        (state.progress.begin_sync(), state.summary.bases_covering(outside_journal))
    }

    /// Syncs in their segments the batches that are written, so that the journal may forget them.
    pub(crate) async fn flush(self: &Rc<Self>) -> Result<()> {
        let _in_use = self.enter().await?;
        self.file_written().await?;
        let (through, bases) = {
            let state = self.state.borrow();
            let (flushed, filed) = (state.progress.flushed, state.progress.filed);
            (filed, state.summary.bases_covering(flushed.offset..filed.offset))
        };
        run_all(2, bases.into_iter().map(async |base| self.dir.records(base).sync().await)).await?;
        let progress = &mut self.state.borrow_mut().progress;
        progress.flushed = progress.flushed.max(through);
        Ok(())
    }

    pub(super) async fn file_written(self: &Rc<Self>) -> Result<()> {
        let written = self.state.borrow().progress.written;
        self.file(&mut *self.writer.lock().await, written).await?;
        self.settle(self.shard.host.runtime.now());
        Ok(())
    }

    async fn write_directly(self: Rc<Self>) -> Result<()> {
        let _in_use = self.enter().await?;
        let mut last_block = self.writer.lock().await;
        let through = {
            // Enough to keep the disk busy. More would only delay the first acknowledgement.
            let limits = self.shard.settings.files;
            let most = 2 * limits.write_bytes * limits.write_depth;
            let mut state = self.state.borrow_mut();
            let through = state.tail.mark_after(state.progress.dispatched, most as u64);
            state.progress.dispatched = through;
            through
        };
        self.file(&mut last_block, through).await?;
        {
            let mut state = self.state.borrow_mut();
            state.progress.written_directly = through;
            state.writing_directly = false;
        }
        self.dispatch();
        self.mark_written(through, self.shard.host.runtime.now());
        Ok(())
    }

    async fn file(
        self: &Rc<Self>,
        last_block: &mut Option<LastBlock>,
        through: Mark,
    ) -> Result<()> {
        let runs = {
            let state = self.state.borrow();
            if state.progress.filed >= through {
                return Ok(());
            }
            state.tail.runs(state.progress.filed..through)
        };
        for run in runs {
            // Even a failed read here strands these batches, and all that follow them.
            self.shard.health.guard(self.write_run(last_block, run)).await?;
        }
        self.state.borrow_mut().progress.filed = through;
        Ok(())
    }

    async fn write_run(
        self: &Rc<Self>,
        last_block: &mut Option<LastBlock>,
        run: Run,
    ) -> Result<()> {
        let (segment, end) = (run.segment, run.end());
        let file = self.dir.records(segment);
        let kept = into_block(run.position.0);
        let start = BytePosition(run.position.0 - kept as u64);
        let before = match last_block.take() {
            Some(block) if block.segment == segment => block.bytes,
            _ if kept == 0 => Bytes::new(),
            _ => {
                let mut bytes = Vec::new();
                file.read(start, kept, &mut bytes).await?;
                // If the file was cut short under us, the new batches still belong in their place.
                bytes.resize(kept, 0);
                bytes.into()
            }
        };
        let pieces: Vec<_> = [before].into_iter().chain(run.pieces).collect();
        *last_block = Some(LastBlock { segment, bytes: last_bytes(&pieces, into_block(end.0)) });
        file.write_records(start, kept, pieces).await?;
        self.reserve_after(segment, end);
        Ok(())
    }
}

/// A copy, so that it keeps no large batch in memory.
fn last_bytes(pieces: &[Bytes], len: usize) -> Bytes {
    let mut bytes = vec![0; len];
    let mut unfilled = &mut bytes[..];
    for piece in pieces.iter().rev() {
        let count = unfilled.len().min(piece.len());
        let (rest, filled) = unfilled.split_at_mut(unfilled.len() - count);
        filled.copy_from_slice(&piece[piece.len() - count..]);
        unfilled = rest;
    }
    bytes.into()
}
