//! The group sync: one pass covers the journal and every segment written directly, for all logs.
//!
//! In timed mode a pass starts early enough to end within the bound. If the disk is too slow for
//! that, acknowledgements pause until it has caught up, so the bound still limits what is lost.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_lite::future;

use super::Shared;
use super::agenda::{Agenda, Task};
use crate::runtime::run_all;
use crate::{Log, Result};

const SEGMENTS_AT_ONCE: usize = 32;

/// A longer bound is kept by keeping this one.
const MAX_BOUND: Duration = Duration::from_secs(24 * 60 * 60);

/// What a power cut just before the end of a sync would have taken, of what may be acknowledged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UnsyncedWindow {
    pub bytes: u64,
    /// From the write of the first of them until the last was stored.
    pub span: Duration,
}

pub(super) struct Syncs {
    pub(super) agenda: Agenda,
    /// When the pass under way, and the one after it, must have ended.
    current_deadline: Cell<Option<Instant>>,
    next_deadline: Cell<Option<Instant>>,
    last_took: Cell<Duration>,
    has_paused: Cell<bool>,
}

impl Syncs {
    pub(super) fn new() -> Self {
        let (current_deadline, next_deadline, last_took, has_paused) = Default::default();
        let agenda = Agenda::new(Task::Sync);
        Self { agenda, current_deadline, next_deadline, last_took, has_paused }
    }
}

impl Shared {
    /// Asks for a sync of what `log` has written: at once if urgent, and to end `within` a bound.
    pub(crate) fn request_sync(
        &self,
        log: &Rc<Log>,
        is_urgent: bool,
        within: Option<Duration>,
        now: Instant,
    ) {
        let syncs = &self.syncs;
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
        let due = now + delay;
        syncs.agenda.add(log, || due);
        syncs.agenda.hasten(due);
    }

    /// Counts what is written for journalled batches. A drive may hold up new writes for as long as
    /// it takes to sync these, so they are not left to pile up until the bound.
    pub(crate) fn note_unsynced(&self, bytes: u64) {
        let agenda = &self.syncs.agenda;
        if agenda.add_bytes(bytes) >= self.settings.sync_bytes && agenda.is_planned() {
            agenda.hasten(self.host.runtime.now());
        }
    }

    /// Whether something unsynced is older than its bound. If so, logs are settled again later.
    pub(crate) fn pauses_timed_acks(&self, now: Instant) -> bool {
        let syncs = &self.syncs;
        let deadlines = [syncs.current_deadline.get(), syncs.next_deadline.get()];
        let is_overdue = deadlines.into_iter().flatten().any(|deadline| deadline < now);
        syncs.has_paused.update(|has_paused| has_paused || is_overdue);
        is_overdue
    }

    /// Of the logs in this pass, and those that were first written while it ran.
    fn unsynced_window(&self, in_pass: &[Rc<Log>]) -> UnsyncedWindow {
        let agenda = &self.syncs.agenda;
        let only_in_pass = in_pass.iter().filter(|log| !agenda.lists(log));
        let listed = agenda.borrow_logs();
        let exposed = only_in_pass.chain(listed.iter()).filter_map(|log| log.exposed());
        let all = exposed.reduce(|(bytes, times), (more, other)| {
            (bytes + more, times.start.min(other.start)..times.end.max(other.end))
        });
        all.map(|(bytes, times)| UnsyncedWindow { bytes, span: times.end - times.start })
            .unwrap_or_default()
    }

    pub(super) async fn sync(&self) -> Result<()> {
        let (syncs, runtime) = (&self.syncs, &*self.host.runtime);
        loop {
            let logs = self.while_healthy(syncs.agenda.next(runtime)).await?;
            syncs.current_deadline.set(syncs.next_deadline.take());
            let started = runtime.now();
            // Taken first: a sync covers only writes that had completed when it began.
            let journal_head = self.journal.head();
            let unsynced: Vec<_> = logs.iter().map(|log| (log, log.begin_sync())).collect();

            let segments = unsynced.iter().flat_map(|(log, (_, bases))| {
                bases.iter().map(async |&base| log.dir().records(base).sync().await)
            });
            let (journal, segments) =
                future::zip(self.journal.sync(), run_all(SEGMENTS_AT_ONCE, segments)).await;
            journal.and(segments)?;

            let window = self.unsynced_window(&logs);
            self.journal.mark_synced(journal_head);
            syncs.current_deadline.take();
            let now = runtime.now();
            syncs.last_took.set(now - started);
            let has_paused = syncs.has_paused.take();
            let bytes = unsynced.iter().map(|(log, (through, _))| log.mark_synced(*through, now));
            (self.host.on_sync)(now - started, bytes.sum(), window);
            if has_paused {
                syncs.agenda.logs().iter().for_each(|log| log.settle(now));
            }
        }
    }
}
