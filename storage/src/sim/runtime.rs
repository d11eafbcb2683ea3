//! The clock that all simulated machines share, and the tasks that belong to each.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::{Rc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures_executor::LocalSpawner;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use futures_util::task::LocalSpawnExt;
use tokio::sync::oneshot;

use crate::Runtime;

/// What [`Runtime::wall_clock_ms`] reads at the start: the first instant of 2026.
const START_MS: i64 = 1_767_225_600_000;

pub(super) struct Clock {
    start: Instant,
    now: Cell<Instant>,
    sleepers: RefCell<BTreeMap<Instant, Vec<oneshot::Sender<()>>>>,
}

impl Clock {
    pub(super) fn new() -> Self {
        let start = Instant::now();
        Self { start, now: Cell::new(start), sleepers: RefCell::default() }
    }

    /// Jumps to the next deadline.
    pub(super) fn step(&self) {
        let next = self.sleepers.borrow_mut().pop_first();
        let (deadline, sleepers) = next.expect("deadlock: every task waits for another");
        self.now.update(|now| now.max(deadline));
        drop(sleepers);
    }
}

pub struct SimRuntime {
    clock: Rc<Clock>,
    spawner: LocalSpawner,
    random: RefCell<Rng>,
    /// In the order that they were spawned. Some have ended.
    tasks: RefCell<Vec<Weak<Task>>>,
    is_paused: Rc<Cell<bool>>,
}

/// The executor owns this, and the machine can take the work out of it.
#[derive(Default)]
struct Task {
    work: Cell<Option<LocalBoxFuture<'static, ()>>>,
    is_killed: Cell<bool>,
    waker: Cell<Option<Waker>>,
}

impl Task {
    fn poll(&self, is_paused: bool, context: &mut Context<'_>) -> Poll<()> {
        let Some(mut work) = self.work.take() else { return Poll::Ready(()) };
        self.waker.set(Some(context.waker().clone()));
        // It may kill its own machine.
        if !is_paused && (work.poll_unpin(context).is_ready() || self.is_killed.get()) {
            return Poll::Ready(());
        }
        self.work.set(Some(work));
        Poll::Pending
    }

    fn wake(&self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }
}

impl SimRuntime {
    pub(super) fn new(spawner: LocalSpawner, clock: Rc<Clock>, random: Rng) -> Self {
        let (tasks, is_paused) = Default::default();
        Self { clock, spawner, random: RefCell::new(random), tasks, is_paused }
    }

    pub async fn sleep(&self, duration: Duration) {
        self.sleep_until(self.now() + duration).await;
    }

    pub(super) fn set_paused(&self, is_paused: bool) {
        if self.is_paused.replace(is_paused) {
            self.tasks.borrow().iter().filter_map(Weak::upgrade).for_each(|task| task.wake());
        }
    }

    pub(super) fn drop_tasks(&self) {
        // A task may spawn another as it is dropped.
        while !self.tasks.borrow().is_empty() {
            for task in self.tasks.take().iter().filter_map(Weak::upgrade) {
                task.is_killed.set(true);
                task.work.take();
                task.wake();
            }
        }
        self.is_paused.set(false);
        let mut sleepers = self.clock.sleepers.borrow_mut();
        sleepers.retain(|_, sleepers| !sleepers.iter().all(oneshot::Sender::is_closed));
    }
}

impl Runtime for SimRuntime {
    fn now(&self) -> Instant {
        self.clock.now.get()
    }

    fn wall_clock_ms(&self) -> i64 {
        START_MS + (self.now() - self.clock.start).as_millis() as i64
    }

    fn sleep_until(&self, deadline: Instant) -> LocalBoxFuture<'static, ()> {
        let (sleeper, woken) = oneshot::channel();
        self.clock.sleepers.borrow_mut().entry(deadline).or_default().push(sleeper);
        Box::pin(woken.map(drop))
    }

    fn spawn(&self, work: LocalBoxFuture<'static, ()>) {
        let task = Rc::new(Task { work: Cell::new(Some(work)), ..Task::default() });
        let mut tasks = self.tasks.borrow_mut();
        if tasks.len() == tasks.capacity() {
            tasks.retain(|task| task.strong_count() > 0);
            let live = tasks.len();
            tasks.reserve(live);
        }
        tasks.push(Rc::downgrade(&task));
        drop(tasks);
        let is_paused = self.is_paused.clone();
        // It fails only as the simulation itself is dropped.
        _ = self.spawner.spawn_local(poll_fn(move |context| task.poll(is_paused.get(), context)));
    }

    fn random(&self) -> u64 {
        self.random.borrow_mut().u64(..)
    }
}
