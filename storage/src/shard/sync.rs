//! The group sync: one pass covers the journal and every segment written directly, for all logs.
//!
//! In timed mode a pass starts early enough to end within the bound. If the disk is too slow for
//! that, acknowledgements pause until it has caught up, so the bound still limits what is lost.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_lite::future;

use super::Shared;
use super::agenda::Agenda;
use crate::runtime::run_all;
use crate::{Log, Result};

const SEGMENTS_AT_ONCE: usize = 32;

/// A longer bound is kept by keeping this one.
const MAX_BOUND: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Default)]
pub(super) struct Syncs {
    pub(super) agenda: Agenda,
    /// When the pass under way, and the one after it, must have ended.
    current_deadline: Cell<Option<Instant>>,
    next_deadline: Cell<Option<Instant>>,
    last_took: Cell<Duration>,
    has_paused: Cell<bool>,
}

impl Shared {
    /// Asks for a sync of what `log` has written: at once if urgent, and to end `within` a bound.
    pub(crate) fn request_sync(&self, log: &Rc<Log>, is_urgent: bool, within: Option<Duration>) {
        let (syncs, now) = (&self.syncs, self.host.runtime.now());
        let mut delay = Duration::ZERO;
        if let Some(within) = within.map(|within| within.min(MAX_BOUND)) {
            let deadline = now + within;
            syncs
                .next_deadline
                .update(|next| Some(next.map_or(deadline, |next| next.min(deadline))));
            if !is_urgent {
                delay = (within / 2).min(within.saturating_sub(2 * syncs.last_took.get()));
            }
        }
        syncs.agenda.add(log, now + delay);
    }

    /// Whether something unsynced is older than its bound. If so, logs are settled again later.
    pub(crate) fn pauses_timed_acks(&self) -> bool {
        let (syncs, now) = (&self.syncs, self.host.runtime.now());
        let deadlines = [syncs.current_deadline.get(), syncs.next_deadline.get()];
        let is_overdue = deadlines.into_iter().flatten().any(|deadline| deadline < now);
        syncs.has_paused.update(|has_paused| has_paused || is_overdue);
        is_overdue
    }

    pub(super) async fn sync(&self) -> Result<()> {
        let (syncs, runtime) = (&self.syncs, &*self.host.runtime);
        loop {
            let logs = self.while_healthy(syncs.agenda.next(runtime)).await?;
            syncs.current_deadline.set(syncs.next_deadline.take());
            let started = runtime.now();
            // Taken first: a sync covers only writes that had completed when it began.
            let journal_head = self.journal.head();
            let unsynced: Vec<_> = logs.iter().map(|log| (log, log.unsynced())).collect();

            let segments = unsynced.iter().flat_map(|(log, (_, bases))| {
                bases.iter().map(async |&base| log.dir().records(base).sync().await)
            });
            let (journal, segments) =
                future::zip(self.journal.sync(), run_all(SEGMENTS_AT_ONCE, segments)).await;
            journal.and(segments)?;

            self.journal.mark_synced(journal_head);
            syncs.current_deadline.take();
            syncs.last_took.set(runtime.now() - started);
            (self.host.on_sync)(syncs.last_took.get());
            let has_paused = syncs.has_paused.take();
            unsynced.iter().for_each(|(log, (through, _))| log.mark_synced(*through));
            if has_paused {
                syncs.agenda.logs().iter().for_each(Log::settle);
            }
        }
    }
}
