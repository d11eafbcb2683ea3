//! Machines that exist only in memory, where one seed decides every delay, fault and crash.
//!
//! The real storage code runs on them unchanged. Time is virtual: it stands still while any task can
//! run, then jumps to the next deadline. A *step* is one such jump, and every disk call takes one.

mod contents;
mod disk;
mod runtime;
mod tree;

use std::rc::Rc;

use fastrand::Rng;
use futures_executor::LocalPool;
use tokio::sync::oneshot;

pub use self::disk::SimDisk;
use self::runtime::Clock;
pub use self::runtime::SimRuntime;
use crate::Runtime;

/// A task that takes more steps than this is taken to be stuck.
const MAX_STEPS: u64 = 5_000_000;

/// One executor and one clock. It has a machine of its own, and any number may be added.
pub struct Simulation {
    pool: LocalPool,
    clock: Rc<Clock>,
    own: SimMachine,
    random: Rng,
}

/// Tasks and a disk that crash together, and apart from all others. Any task may crash it.
#[derive(Clone)]
pub struct SimMachine {
    runtime: Rc<SimRuntime>,
    disk: Rc<SimDisk>,
}

impl Simulation {
    pub fn new(seed: u64) -> Self {
        let (pool, clock) = (LocalPool::new(), Rc::new(Clock::new()));
        let own = SimMachine::new(&pool, &clock, Rng::with_seed(seed));
        Self { pool, clock, own, random: Rng::with_seed(!seed) }
    }

    pub fn add_machine(&mut self) -> SimMachine {
        SimMachine::new(&self.pool, &self.clock, self.random.fork())
    }

    pub fn runtime(&self) -> Rc<SimRuntime> {
        self.own.runtime()
    }

    pub fn disk(&self) -> Rc<SimDisk> {
        self.own.disk()
    }

    /// Runs all machines until `task`, on the simulation's own, ends.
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
        self.own.runtime.spawn(Box::pin(async { drop(done.send(task.await)) }));
        for _ in 0..steps {
            self.pool.run_until_stalled();
            if let Ok(outcome) = outcome.try_recv() {
                return Some(outcome);
            }
            self.clock.step();
        }
        None
    }

    /// [Kills](SimMachine::kill) the simulation's own machine.
    pub fn kill(&mut self) {
        self.own.kill();
    }

    pub fn cut_power(&mut self) {
        self.own.cut_power();
    }
}

impl SimMachine {
    fn new(pool: &LocalPool, clock: &Rc<Clock>, mut random: Rng) -> Self {
        let runtime = Rc::new(SimRuntime::new(pool.spawner(), clock.clone(), random.fork()));
        Self { disk: Rc::new(SimDisk::new(runtime.clone(), random)), runtime }
    }

    pub fn runtime(&self) -> Rc<SimRuntime> {
        self.runtime.clone()
    }

    pub fn disk(&self) -> Rc<SimDisk> {
        self.disk.clone()
    }

    /// As kill -9: the tasks vanish, and completed changes stay, though no more durable.
    pub fn kill(&self) {
        self.runtime.drop_tasks();
        self.disk.lose_process();
    }

    /// As [`Self::kill`], and each change that was not synced lands whole, in part or not at all.
    pub fn cut_power(&self) {
        self.kill();
        self.disk.lose_power();
    }

    /// As SIGSTOP: none of its tasks runs until it is resumed or killed, while time goes on.
    pub fn pause(&self) {
        self.runtime.set_paused(true);
    }

    pub fn resume(&self) {
        self.runtime.set_paused(false);
    }
}
