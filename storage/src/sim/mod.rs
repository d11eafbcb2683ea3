//! A machine that exists only in memory, where one seed decides every delay, fault and crash.
//!
//! The real storage code runs on it unchanged. Time is virtual: it stands still while any task can
//! run, then jumps to the next deadline. A *step* is one such jump, and every disk call takes one.

mod contents;
mod disk;
mod tree;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_executor::{LocalPool, LocalSpawner};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use futures_util::task::LocalSpawnExt;
use tokio::sync::oneshot;

pub use self::disk::SimDisk;
use crate::Runtime;

/// What [`Runtime::wall_clock_ms`] reads at the start: the first instant of 2026.
const START_MS: i64 = 1_767_225_600_000;

/// A task that takes more steps than this is taken to be stuck.
const MAX_STEPS: u64 = 5_000_000;

pub struct Simulation {
    pool: LocalPool,
    runtime: Rc<SimRuntime>,
    disk: Rc<SimDisk>,
}

pub struct SimRuntime {
    start: Instant,
    now: Cell<Instant>,
    sleepers: RefCell<BTreeMap<Instant, Vec<oneshot::Sender<()>>>>,
    spawner: RefCell<LocalSpawner>,
    random: RefCell<fastrand::Rng>,
}

impl Simulation {
    pub fn new(seed: u64) -> Self {
        let pool = LocalPool::new();
        let start = Instant::now();
        let mut random = fastrand::Rng::with_seed(seed);
        let runtime = Rc::new(SimRuntime {
            start,
            now: Cell::new(start),
            sleepers: RefCell::default(),
            spawner: RefCell::new(pool.spawner()),
            random: RefCell::new(random.fork()),
        });
        let disk = Rc::new(SimDisk::new(runtime.clone(), random));
        Self { pool, runtime, disk }
    }

    pub fn runtime(&self) -> Rc<SimRuntime> {
        self.runtime.clone()
    }

    pub fn disk(&self) -> Rc<SimDisk> {
        self.disk.clone()
    }

    /// Runs `task`, and whatever it spawns, until it ends.
    pub fn run<T: 'static>(&mut self, task: impl Future<Output = T> + 'static) -> T {
        self.run_for(MAX_STEPS, task).expect("the task never ends")
    }

    /// Like [`Self::run`], but gives up after `steps` and leaves the task where it stands.
    pub fn run_for<T: 'static>(
        &mut self,
        steps: u64,
        task: impl Future<Output = T> + 'static,
    ) -> Option<T> {
        let (done, mut outcome) = oneshot::channel();
        self.runtime.spawn(Box::pin(async { drop(done.send(task.await)) }));
        for _ in 0..steps {
            self.pool.run_until_stalled();
            if let Ok(outcome) = outcome.try_recv() {
                return Some(outcome);
            }
            let next = self.runtime.sleepers.borrow_mut().pop_first();
            let (deadline, sleepers) = next.expect("deadlock: every task waits for another");
            self.runtime.now.update(|now| now.max(deadline));
            drop(sleepers);
        }
        None
    }

    /// As kill -9: the tasks vanish, and completed changes stay, though no more durable.
    pub fn kill(&mut self) {
        let pool = LocalPool::new();
        self.runtime.spawner.replace(pool.spawner());
        self.pool = pool;
        self.runtime.sleepers.take();
        self.disk.lose_process();
    }

    /// As [`Self::kill`], and each change that was not synced lands whole, in part or not at all.
    pub fn cut_power(&mut self) {
        self.kill();
        self.disk.lose_power();
    }
}

impl SimRuntime {
    pub async fn sleep(&self, duration: Duration) {
        self.sleep_until(self.now() + duration).await;
    }
}

impl Runtime for SimRuntime {
    fn now(&self) -> Instant {
        self.now.get()
    }

    fn wall_clock_ms(&self) -> i64 {
        START_MS + (self.now() - self.start).as_millis() as i64
    }

    fn sleep_until(&self, deadline: Instant) -> LocalBoxFuture<'static, ()> {
        let (sleeper, woken) = oneshot::channel();
        self.sleepers.borrow_mut().entry(deadline).or_default().push(sleeper);
        Box::pin(woken.map(drop))
    }

    fn spawn(&self, task: LocalBoxFuture<'static, ()>) {
        self.spawner.borrow().spawn_local(task).expect("the pool outlives its spawner");
    }

    fn random(&self) -> u64 {
        self.random.borrow_mut().u64(..)
    }
}
