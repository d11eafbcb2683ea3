//! Checkpoints a log, so that a restart reads only what came after, and brings it to an end.

use std::rc::Rc;

use bytes::Bytes;

use super::{Log, Mark, Phase};
use crate::partition::{Checkpoint, Damage, Inherited, PartitionDir};
use crate::{Offset, Result};

/// What the last checkpoint covers.
pub(super) struct Checkpointed {
    sequence: u64,
    through: Mark,
    /// How many swaps its file reflects, at least.
    swaps: u64,
    committed: Offset,
    damage: Damage,
    /// Its file's bytes, until they are known to be durable.
    inherited: Option<Bytes>,
}

impl Checkpointed {
    pub(super) fn new(checkpoint: &Checkpoint, inherited: Option<Inherited>) -> Self {
        let through = Mark::at(inherited.as_ref().map_or(checkpoint.summary.end(), |it| it.end));
        // Recovery may have brought it up to date in memory alone.
        let swaps = checkpoint.summary.swaps.saturating_sub(1);
        let (committed, damage) = (checkpoint.committed, checkpoint.summary.damage.clone());
        let inherited = inherited.map(|it| it.encoded);
        Self { sequence: checkpoint.sequence, through, swaps, committed, damage, inherited }
    }

    /// Call it before anything that would void the checkpoint before this one.
    pub(super) async fn make_durable(&mut self, dir: &PartitionDir) -> Result<()> {
        // A failure takes the directory offline, so nothing would try again.
        match self.inherited.take() {
            Some(encoded) => dir.save_checkpoint(self.sequence, encoded).await,
            None => Ok(()),
        }
    }
}

impl Log {
    /// Covers all that is appended by the time its turn comes.
    pub(crate) async fn checkpoint(self: &Rc<Self>) -> Result<()> {
        let _in_use = self.enter().await?;
        self.checkpoint_with_swaps(0).await
    }

    /// Like [`Self::checkpoint`], and covers that many swaps. The caller has entered the log.
    pub(super) async fn checkpoint_with_swaps(self: &Rc<Self>, swaps: u64) -> Result<()> {
        let mut last = self.upkeep.lock().await;
        last.make_durable(&self.dir).await?;
        let sequence = last.sequence + 1;
        let (next, segments, encoded) = {
            let mut state = self.state.borrow_mut();
            state.checkpoint_queued = false;
            let has_rolled = state.summary.active().base > state.sealed_before;
            let (through, committed) = (state.progress.appended, state.high_watermark.offset);
            let damage = state.summary.damage.clone();
            let is_same =
                (through, committed, &damage) == (last.through, last.committed, &last.damage);
            if is_same && !has_rolled && last.swaps >= swaps {
                return Ok(());
            }
            let encoded = Checkpoint::encode(sequence, self.identity, committed, &state.summary);
            let segments = state.summary.segments_from(state.sealed_before).to_vec();
            let swaps = state.summary.swaps;
            let next =
                Checkpointed { sequence, through, swaps, committed, damage, inherited: None };
            (next, segments, encoded)
        };
        let active = segments.last().expect("a log has a segment").base;

        self.wait_for(|state| state.progress.written >= next.through).await?;
        self.file_written().await?;
        for segment in &segments {
            let records = self.dir.records(segment.base);
            if segment.base < active {
                records.trim(segment.size).await?;
            }
            records.sync().await?;
            self.dir.save_indexes(segment).await?;
            self.state.borrow_mut().summary.segment_mut(segment.base).mark_saved(segment);
        }
        self.dir.save_checkpoint(sequence, encoded).await?;
        *last = next;
        if std::mem::replace(&mut self.state.borrow_mut().sealed_before, active) < active {
            self.consider_cleaning();
        }
        Ok(())
    }

    pub(super) fn checkpoint_soon(self: &Rc<Self>) {
        if !std::mem::replace(&mut self.state.borrow_mut().checkpoint_queued, true) {
            let log = self.clone();
            self.in_background(async move { log.checkpoint().await });
        }
    }

    /// Stores every append so far and refuses any more. Afterwards the files hold the whole log,
    /// synced and trimmed, no journal is needed for it, and nothing touches them.
    pub(crate) async fn close(self: &Rc<Self>) -> Result<()> {
        self.check()?;
        self.state.borrow_mut().phase = Phase::Draining;
        self.shard.request_sync(self, true, None, self.shard.host.runtime.now());
        self.wait_for(|state| state.progress.synced == state.progress.appended).await?;
        self.checkpoint().await?;

        self.state.borrow_mut().phase = Phase::Closed;
        self.wake_all();
        let _alone = self.in_use.write().await;
        let active = self.state.borrow().summary.active().clone();
        let records = self.dir.records(active.base);
        records.trim(active.size).await?;
        records.sync().await
    }

    pub(crate) fn expire_producers(&self, idle_since_ms: i64) {
        self.state.borrow_mut().summary.expire_producers(idle_since_ms);
    }
}
