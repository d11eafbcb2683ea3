//! Gives one coordinator its log, its clock and its callers.
//!
//! Nothing that the coordinator says leaves before all that it has written is committed. So no client
//! sees a state that a crash could take back, and there is never anything to undo.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_lite::FutureExt;
use skidway_coordinator::{Answer, Entry, Error, Now, Output, Result, Ticket, Unreadable};
use skidway_replication::{Replica, Term};
use skidway_storage::{Offset, PartitionId};
use tokio::sync::{Mutex, Notify, SetOnce, oneshot};

use crate::log::{LoadError, append, load};
use crate::{Hosting, Roster};

/// Deadlines may be as far off as a setting can say, which is further than a clock can.
const LONGEST_SLEEP_MS: i64 = 3_600_000;
const RELOAD_AFTER: Duration = Duration::from_secs(5);
const RESTART_AFTER: Duration = Duration::from_secs(1);

/// A kind of coordinator.
pub trait Machine: Sized + 'static {
    const TOPIC: &str;

    type Loader: Default;

    fn roster(hosting: &Hosting) -> &Roster<Self>;

    /// `producer_id` is that of the transaction that the entry is in, if any.
    fn replay(
        loader: &mut Self::Loader,
        producer_id: Option<i64>,
        entry: Entry<&[u8]>,
    ) -> std::result::Result<(), Unreadable>;

    fn replay_marker(_loader: &mut Self::Loader, _producer_id: i64, _commits: bool) {}

    fn finish(loader: Self::Loader, hosting: &Hosting, now: Now<'_>) -> Self;

    fn tick(&mut self, now: Now<'_>);

    fn next_deadline(&self) -> i64;

    /// A task that this spawns starts only after the output has been appended.
    fn take_output(&mut self, hosted: &Rc<Hosted<Self>>) -> Output;
}

pub struct Hosted<M> {
    pub(crate) hosting: Rc<Hosting>,
    replica: Rc<Replica>,
    pub(crate) term: Rc<Term>,
    is_stopped: Cell<bool>,
    /// Where the coordinator's steady time counts from.
    began: Instant,
    /// `None` before it has loaded, and after it has stopped.
    coordinator: RefCell<Option<M>>,
    loaded: SetOnce<Result<()>>,
    parked: RefCell<BTreeMap<Ticket, oneshot::Sender<Answer>>>,
    tickets_issued: Cell<u64>,
    /// Commits wait for memory in the order that they came.
    commits: Mutex<()>,
    /// The deadline that the clock's task sleeps for, and how to wake it for a sooner one.
    alarm: (Cell<i64>, Notify),
    /// Wakes the requests that found it busy.
    pub(crate) freed: Notify,
}

/// What the coordinator has said, which may leave once its log is committed this far.
#[must_use]
pub struct Held<M, T> {
    hosted: Rc<Hosted<M>>,
    until: Offset,
    outcome: T,
    answers: Vec<(oneshot::Sender<Answer>, Answer)>,
}

impl<M: Machine, T> Held<M, T> {
    /// For deciding what to do next, and never to be told to anyone.
    pub(crate) fn outcome(&self) -> &T {
        &self.outcome
    }

    pub async fn once_committed(self) -> Result<T> {
        self.hosted.term.committed(self.until).await.map_err(|_| self.hosted.fail())?;
        self.answers.into_iter().for_each(|(sender, answer)| drop(sender.send(answer)));
        Ok(self.outcome)
    }
}

impl<M: Machine> Hosted<M> {
    pub(crate) fn start(
        hosting: Rc<Hosting>,
        id: PartitionId,
        replica: Rc<Replica>,
        term: Rc<Term>,
    ) -> Rc<Self> {
        let hosted = Rc::new(Self {
            began: hosting.runtime.now(),
            hosting,
            replica,
            term,
            is_stopped: Cell::new(false),
            coordinator: RefCell::default(),
            loaded: SetOnce::new(),
            parked: RefCell::default(),
            tickets_issued: Cell::new(0),
            commits: Mutex::default(),
            alarm: Default::default(),
            freed: Notify::new(),
        });
        hosted.hosting.spawn(hosted.clone().run(id));
        hosted
    }

    /// Stops it once it can commit nothing. Its successor then starts from the log.
    pub(crate) fn check(&self) -> Result<()> {
        let can_commit = self.term.check().is_ok() && self.term.log().check().is_ok();
        if can_commit && !self.is_stopped.get() { Ok(()) } else { Err(self.fail()) }
    }

    /// Whoever is waiting for an answer is sent to find the coordinator again.
    fn stop(&self) {
        self.is_stopped.set(true);
        self.coordinator.take();
        self.parked.take();
        self.alarm.1.notify_one();
        self.freed.notify_waiters();
    }

    /// Waits for the coordinator to load, and for what `work` saw and did to be committed.
    pub async fn ask<T>(self: &Rc<Self>, work: impl FnOnce(&mut M, Now<'_>) -> T) -> Result<T> {
        self.begin(work).await?.once_committed().await
    }

    /// For an operator, and never for a client: it waits for nothing, so what `look` sees may not
    /// be committed yet. `None` unless the coordinator is serving.
    pub fn peek<T>(&self, look: impl FnOnce(&M, Now<'_>) -> T) -> Option<T> {
        let coordinator = self.coordinator.borrow();
        let coordinator = coordinator.as_ref().filter(|_| self.term.check().is_ok())?;
        Some(self.with_now(|now| look(coordinator, now)))
    }

    /// The first half of [`Self::ask`].
    pub async fn begin<T>(
        self: &Rc<Self>,
        work: impl FnOnce(&mut M, Now<'_>) -> T,
    ) -> Result<Held<M, T>> {
        (*self.loaded.wait().await)?;
        self.act(work)
    }

    /// Like [`Self::ask`], for work that a client may pipeline. It is done in the order of the calls.
    pub async fn ask_in_turn<T>(
        self: &Rc<Self>,
        work: impl FnOnce(&mut M, Now<'_>) -> T,
    ) -> Result<T> {
        let turn = self.commits.lock().await;
        self.term.log().room().await;
        let held = self.begin(work).await?;
        drop(turn);
        held.once_committed().await
    }

    /// Like [`Self::ask`], for a request whose answer may come at a later event.
    pub async fn ask_parked(
        self: &Rc<Self>,
        work: impl FnOnce(&mut M, Now<'_>, Ticket),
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
        answer.await.map_err(|_| Error::NotCoordinator)
    }

    async fn run(self: Rc<Self>, id: PartitionId) {
        self.serve(id.index).await;
        // If it failed while its replica still leads, nothing else might start a successor.
        self.hosting.sleep(RESTART_AFTER).await;
        drop(self.hosting.coordinator::<M>(id));
    }

    async fn serve(self: &Rc<Self>, partition: i32) {
        // Earlier leaders may have committed any of what the log holds.
        if self.term.committed(self.term.log().appended_offset()).await.is_err() {
            return drop(self.loaded.set(Err(self.fail())));
        }
        let loaded = load::<M>(self.term.log(), &*self.hosting.host).await.map_err(|error| {
            if !matches!(error, LoadError::Closed) {
                tracing::error!(
                    topic = M::TOPIC,
                    partition,
                    "a coordinator is offline, since its partition cannot be read: {error}"
                );
            }
            Error::CoordinatorNotAvailable
        });
        let loaded = loaded.map(|loader| {
            *self.coordinator.borrow_mut() =
                Some(self.with_now(|now| M::finish(loader, &self.hosting, now)));
        });
        self.loaded.set(loaded).ok();
        if loaded.is_err() {
            // Another replica may repair the damage.
            self.hosting.sleep(RELOAD_AFTER).await;
            return self.stop();
        }

        let tick = |coordinator: &mut M, now: Now<'_>| {
            coordinator.tick(now);
            self.alarm.0.set(coordinator.next_deadline());
            coordinator.next_deadline() - now.steady_ms
        };
        while let Ok(held) = self.act(tick) {
            let delay = Duration::from_millis(held.outcome.clamp(0, LONGEST_SLEEP_MS) as u64);
            self.hosting.spawn(async { held.once_committed().await.map_or((), drop) });
            self.hosting.sleep(delay).or(self.alarm.1.notified()).await;
            self.hosting.host.yield_if_needed().await;
        }
    }

    fn act<T>(self: &Rc<Self>, work: impl FnOnce(&mut M, Now<'_>) -> T) -> Result<Held<M, T>> {
        self.check()?;
        let (outcome, Output { entries, producer, answers }) = {
            let mut coordinator = self.coordinator.borrow_mut();
            let coordinator = coordinator.as_mut().ok_or(Error::NotCoordinator)?;
            let outcome = self.with_now(|now| work(coordinator, now));
            if coordinator.next_deadline() < self.alarm.0.get() {
                self.alarm.1.notify_one();
            }
            (outcome, coordinator.take_output(self))
        };
        let now_ms = self.hosting.runtime.wall_clock_ms();
        append(&self.replica, &entries, producer, now_ms).map_err(|_| self.fail())?;

        let mut parked = self.parked.borrow_mut();
        let answers = answers
            .into_iter()
            .filter_map(|(ticket, answer)| Some((parked.remove(&ticket)?, answer)));
        Ok(Held {
            hosted: self.clone(),
            until: self.term.log().appended_offset(),
            outcome,
            answers: answers.collect(),
        })
    }

    /// The coordinator may be ahead of what is committed, for good.
    fn fail(&self) -> skidway_coordinator::Error {
        self.stop();
        Error::NotCoordinator
    }

    fn with_now<T>(&self, work: impl FnOnce(Now<'_>) -> T) -> T {
        let (image, runtime) = (self.hosting.replicator.image(), &self.hosting.runtime);
        work(Now {
            wall_ms: runtime.wall_clock_ms(),
            steady_ms: (runtime.now() - self.began).as_millis() as i64,
            image: &image,
        })
    }
}
