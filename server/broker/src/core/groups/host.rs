//! Gives one coordinator its log, its clock and its callers.
//!
//! Nothing that the coordinator says leaves before all that it has written is committed. So no client
//! sees a state that a crash could take back, and there is never anything to undo.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_lite::FutureExt;
use kafka_protocol::ResponseError::{CoordinatorNotAvailable, NotCoordinator};
use rustc_hash::FxHashMap;
use skidway_coordinator::{Answer, Coordinator, Now, Output, Result, Ticket};
use skidway_replication::Term;
use skidway_storage::{Offset, PartitionId, Runtime};
use tokio::sync::{Mutex, Notify, SetOnce, oneshot};

use super::log::{LoadError, append, load};
use crate::core::{Core, Replica};
use crate::runtime::yield_if_needed;

/// Deadlines may be as far off as a setting can say, which is further than a clock can.
const LONGEST_SLEEP_MS: i64 = 3_600_000;
const RELOAD_AFTER: Duration = Duration::from_secs(5);

pub(crate) struct Groups {
    core: Rc<Core>,
    replica: Rc<Replica>,
    term: Rc<Term>,
    is_stopped: Cell<bool>,
    /// Where the coordinator's steady time counts from.
    began: Instant,
    /// `None` before it has loaded, and after it has stopped.
    coordinator: RefCell<Option<Coordinator>>,
    loaded: SetOnce<Result<()>>,
    /// The end of what it has written.
    written: Cell<Offset>,
    parked: RefCell<FxHashMap<Ticket, oneshot::Sender<Answer>>>,
    tickets_issued: Cell<u64>,
    /// Commits wait for memory in the order that they came.
    commits: Mutex<()>,
    /// The deadline that the clock's task sleeps for, and how to wake it for a sooner one.
    alarm: (Cell<i64>, Notify),
}

/// What the coordinator has said, which may leave once its log is committed this far.
#[must_use]
pub(crate) struct Held<T> {
    groups: Rc<Groups>,
    until: Offset,
    outcome: T,
    answers: Vec<(oneshot::Sender<Answer>, Answer)>,
}

impl<T> Held<T> {
    pub(crate) async fn once_committed(self) -> Result<T> {
        self.groups.term.committed(self.until).await.map_err(|_| self.groups.fail())?;
        self.answers.into_iter().for_each(|(sender, answer)| drop(sender.send(answer)));
        Ok(self.outcome)
    }
}

impl Groups {
    pub(super) fn start(
        core: Rc<Core>,
        id: PartitionId,
        replica: Rc<Replica>,
        term: Rc<Term>,
    ) -> Rc<Self> {
        let groups = Rc::new(Self {
            core,
            written: Cell::new(term.log().appended_offset()),
            replica,
            term,
            is_stopped: Cell::new(false),
            began: Instant::now(),
            coordinator: RefCell::default(),
            loaded: SetOnce::new(),
            parked: RefCell::default(),
            tickets_issued: Cell::new(0),
            commits: Mutex::default(),
            alarm: Default::default(),
        });
        groups.core.executor.spawn(groups.clone().run(id.index));
        groups
    }

    /// Stops it once it can commit nothing. Its successor then starts from the log.
    pub(super) fn check(&self) -> Result<()> {
        let can_commit = self.term.check().is_ok() && self.term.log().check().is_ok();
        if can_commit && !self.is_stopped.get() { Ok(()) } else { Err(self.fail()) }
    }

    /// Whoever is waiting for an answer is sent to find the coordinator again.
    fn stop(&self) {
        self.is_stopped.set(true);
        self.coordinator.take();
        self.parked.take();
        self.alarm.1.notify_one();
    }

    /// Waits for the coordinator to load, and for what `work` saw and did to be committed.
    pub(crate) async fn ask<T>(
        self: &Rc<Self>,
        work: impl FnOnce(&mut Coordinator, Now<'_>) -> T,
    ) -> Result<T> {
        self.begin(work).await?.once_committed().await
    }

    /// The first half of [`Self::ask`].
    pub(crate) async fn begin<T>(
        self: &Rc<Self>,
        work: impl FnOnce(&mut Coordinator, Now<'_>) -> T,
    ) -> Result<Held<T>> {
        (*self.loaded.wait().await)?;
        self.act(work)
    }

    /// Like [`Self::ask`], for work that a client may pipeline. It is done in the order of the calls.
    pub(crate) async fn ask_in_turn<T>(
        self: &Rc<Self>,
        work: impl FnOnce(&mut Coordinator, Now<'_>) -> T,
    ) -> Result<T> {
        let turn = self.commits.lock().await;
        self.term.log().room().await;
        let held = self.begin(work).await?;
        drop(turn);
        held.once_committed().await
    }

    /// Like [`Self::ask`], for a request whose answer may come at a later event.
    pub(crate) async fn ask_parked(
        self: &Rc<Self>,
        work: impl FnOnce(&mut Coordinator, Now<'_>, Ticket),
    ) -> Result<Answer> {
        // A small request may have the whole group recorded.
        self.term.log().room().await;
        let (sender, answer) = oneshot::channel();
        let ticket = Ticket(self.tickets_issued.replace(self.tickets_issued.get() + 1));
        self.ask(|coordinator, now| {
            self.parked.borrow_mut().insert(ticket, sender);
            work(coordinator, now, ticket);
        })
        .await?;
        answer.await.map_err(|_| NotCoordinator)
    }

    async fn run(self: Rc<Self>, partition: i32) {
        // Earlier leaders may have committed any of what the log holds.
        if self.term.committed(self.written.get()).await.is_err() {
            return drop(self.loaded.set(Err(self.fail())));
        }
        let loaded = load(self.term.log()).await.map_err(|error| {
            if !matches!(error, LoadError::Closed) {
                tracing::error!(partition, "some groups are offline, since their partition of the offsets topic cannot be read: {error}");
            }
            CoordinatorNotAvailable
        });
        let loaded = loaded.map(|loader| {
            let (settings, seed) =
                (self.core.node.settings.groups.clone(), self.core.executor.random());
            *self.coordinator.borrow_mut() =
                Some(self.with_now(|now| loader.finish(settings, seed, now)));
        });
        self.loaded.set(loaded).ok();
        if loaded.is_err() {
            // Another replica may repair the damage. The next request after this loads it again.
            self.core.executor.sleep(RELOAD_AFTER).await;
            return self.stop();
        }

        let tick = |coordinator: &mut Coordinator, now: Now<'_>| {
            coordinator.tick(now);
            self.alarm.0.set(coordinator.next_deadline());
            coordinator.next_deadline() - now.steady_ms
        };
        while let Ok(held) = self.act(tick) {
            let delay = Duration::from_millis(held.outcome.clamp(0, LONGEST_SLEEP_MS) as u64);
            self.core.executor.spawn(async { held.once_committed().await.map_or((), drop) });
            self.core.executor.sleep(delay).or(self.alarm.1.notified()).await;
            yield_if_needed().await;
        }
    }

    fn act<T>(
        self: &Rc<Self>,
        work: impl FnOnce(&mut Coordinator, Now<'_>) -> T,
    ) -> Result<Held<T>> {
        self.check()?;
        let (outcome, Output { entries, answers }) = {
            let mut coordinator = self.coordinator.borrow_mut();
            let coordinator = coordinator.as_mut().ok_or(NotCoordinator)?;
            let outcome = self.with_now(|now| work(coordinator, now));
            if coordinator.next_deadline() < self.alarm.0.get() {
                self.alarm.1.notify_one();
            }
            (outcome, coordinator.take_output())
        };
        let end = append(&self.replica, &entries, self.core.executor.wall_clock_ms());
        self.written.set(end.map_err(|_| self.fail())?.unwrap_or(self.written.get()));

        let mut parked = self.parked.borrow_mut();
        let answers = answers
            .into_iter()
            .filter_map(|(ticket, answer)| Some((parked.remove(&ticket)?, answer)));
        Ok(Held {
            groups: self.clone(),
            until: self.written.get(),
            outcome,
            answers: answers.collect(),
        })
    }

    /// The coordinator may be ahead of what is committed, for good.
    fn fail(&self) -> skidway_coordinator::Error {
        self.stop();
        NotCoordinator
    }

    fn with_now<T>(&self, work: impl FnOnce(Now<'_>) -> T) -> T {
        let (view, wall_ms) = (self.core.view(), self.core.executor.wall_clock_ms());
        work(Now {
            wall_ms,
            steady_ms: self.began.elapsed().as_millis() as i64,
            image: &view.image,
        })
    }
}
