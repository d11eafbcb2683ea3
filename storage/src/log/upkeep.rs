//! Checkpoints a log, so that a restart reads only what came after, and brings it to an end.

use std::rc::Rc;

use super::{Log, Mark, Phase};
use crate::partition::Checkpoint;
use crate::{Offset, Result};

/// What the last checkpoint covers.
pub(super) struct Checkpointed {
    sequence: u64,
    through: Mark,
    /// The segment that was active. Those before it are trimmed, indexed and synced for good.
    active: Offset,
}

impl Checkpointed {
    pub(super) fn new(checkpoint: &Checkpoint, through: Mark) -> Self {
        Self { sequence: checkpoint.sequence, through, active: checkpoint.summary.active().base }
    }
}

impl Log {
    /// Covers all that is appended by the time its turn comes.
    pub(crate) async fn checkpoint(self: &Rc<Self>) -> Result<()> {
        let _in_use = self.enter().await?;
        let mut last = self.upkeep.lock().await;
        let sequence = last.sequence + 1;
        let (through, segments, encoded) = {
            let mut state = self.state.borrow_mut();
            state.checkpoint_queued = false;
            if state.progress.appended == last.through {
                return Ok(());
            }
            let encoded = Checkpoint::encode(sequence, self.identity, &state.summary);
            (state.progress.appended, state.summary.segments_from(last.active).to_vec(), encoded)
        };
        let active = segments.last().expect("a log has a segment").base;

        self.wait_for(|progress| progress.written >= through).await?;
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
        *last = Checkpointed { sequence, through, active };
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
        self.wait_for(|progress| progress.synced == progress.appended).await?;
        self.checkpoint().await?;

        self.state.borrow_mut().phase = Phase::Closed;
        self.wake_all();
        let _alone = self.in_use.write().await;
        if self.writer.lock().await.is_some() {
            let active = self.state.borrow().summary.active().clone();
            let records = self.dir.records(active.base);
            records.trim(active.size).await?;
            records.sync().await?;
        }
        Ok(())
    }

    pub(crate) fn expire_producers(&self, idle_since_ms: i64) {
        self.state.borrow_mut().summary.producers.expire(idle_since_ms);
    }
}
