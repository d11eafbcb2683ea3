//! Gathers small appends from many logs into journal frames. A frame starts as soon as the one
//! before it is written, so frames grow with the load and no append waits for a timer.

use std::rc::Rc;

use super::Shared;
use crate::journal::Draft;
use crate::{Log, Result};

/// A frame takes no more logs once it is this large.
const FULL_FRAME_BYTES: u64 = 1 << 20;

impl Shared {
    pub(crate) fn request_journal(&self, log: &Rc<Log>) {
        self.to_journal.add(log, || self.host.runtime.now());
    }

    pub(super) async fn commit(&self) -> Result<()> {
        let mut last_span = 0;
        loop {
            let logs = self.while_healthy(self.to_journal.next(&*self.host.runtime)).await?;
            let mut logs = logs.into_iter();
            while logs.len() > 0 {
                let frame = Draft::with_capacity(2 * last_span as usize);
                last_span = self.write_frame(frame, &mut logs).await?;
            }
        }
    }

    /// Gives the room that it took.
    async fn write_frame(
        &self,
        mut frame: Draft,
        logs: &mut impl ExactSizeIterator<Item = Rc<Log>>,
    ) -> Result<u64> {
        let full = FULL_FRAME_BYTES.min(self.settings.journal_bytes / 8);
        let mut taken = Vec::with_capacity(logs.len());
        while frame.span() <= full
            && let Some(log) = logs.next()
        {
            taken.extend(log.journal_into(&mut frame).map(|batches| (log, batches)));
        }
        if taken.is_empty() {
            return Ok(0);
        }
        while !self.journal.has_room_for(&frame) {
            self.to_reclaim.hasten(self.host.runtime.now());
            self.while_healthy(self.journal_freed.notified()).await?;
        }
        let span = frame.span();
        self.journal.append(frame).await?;

        let memory = taken.iter().map(|(_, batches)| batches.end.memory_since(batches.start));
        self.request_reclaim(taken.iter().map(|(log, _)| log), memory.sum());
        let now = self.host.runtime.now();
        taken.iter().for_each(|(log, batches)| log.journalled(batches.end, now));
        self.note_unsynced(span);
        Ok(span)
    }
}
