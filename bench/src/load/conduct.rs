//! Takes one run through its phases: backlog, each window with its warm-up, and reading back.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use bytesize::ByteSize;

use super::cleanup::Stock;
use super::clock::{Micros, micros};
use super::consumer::Consumer;
use super::producers::Producers;
use super::window::{Reading, Window};
use super::{Observer, Run};
use crate::results::Outcome;
use crate::threads::join;
use crate::wait;

const STEP: Duration = Duration::from_millis(20);
const REPORT_EVERY: Micros = 250_000;
/// A long run has longer intervals, so that their histograms take bounded memory.
const MAX_INTERVALS: u32 = 600;

/// A run whose clients are connected. Between its windows they stay so, and produce nothing.
pub struct Session<'scope, 'env> {
    conductor: Conductor<'scope, 'env>,
    producers: Producers<'env>,
    rate: Option<u64>,
}

struct Conductor<'scope, 'env> {
    run: &'env Run<'env>,
    observer: &'scope mut dyn Observer,
    scope: &'scope Scope<'scope, 'env>,
    consuming: Vec<ScopedJoinHandle<'scope, Result<()>>>,
    last_report: Micros,
}

/// Succeeds only if all that the script's windows wrote came back.
pub(super) fn conduct<T>(
    run: &Run<'_>,
    rate: Option<u64>,
    observer: &mut dyn Observer,
    script: impl FnOnce(&mut Session<'_, '_>) -> Result<T>,
) -> Result<T> {
    let producers = Producers::connect(run)?;
    thread::scope(|scope| {
        let conductor = Conductor { run, observer, scope, consuming: Vec::new(), last_report: 0 };
        let mut session = Session { conductor, producers, rate };
        let found = session.play(script);
        run.has_failed.fetch_or(found.is_err(), Relaxed);
        // A thread's failure is the cause of the conductor's, so it comes first.
        session.conductor.consuming.drain(..).try_for_each(join)?;
        found
    })
}

impl Session<'_, '_> {
    /// Offers the load through a warm-up and then a measured window.
    pub fn window(&mut self, warm_up: Duration, duration: Duration) -> Result<Outcome> {
        let Self { conductor, producers, rate } = self;
        let (run, earlier_records) = (conductor.run, producers.sent_records());
        let has_closed = AtomicBool::new(false);
        let is_over = || has_closed.load(Relaxed) || run.has_failed.load(Relaxed) || run.is_full();
        let (all_left, window) = thread::scope(|scope| {
            let producing = spawn(scope, run, || producers.offer(*rate, || Ok(is_over())));
            let window = conductor.perform([warm_up, duration], earlier_records, &has_closed);
            run.has_failed.fetch_or(window.is_err(), Relaxed);
            while !producing.is_finished()
                && conductor.step(|| "waiting for the last answers".to_owned()).is_ok()
            {
            }
            anyhow::Ok((join(producing)?, window?))
        })?;
        let records = producers.sent_records();
        if !conductor.await_consumers(records * run.workload.consumer_groups as u64, run.timeout)? {
            // If records are missing, this says which.
            self.read_back()?;
            bail!("the broker has stalled: the consumers got nothing for {:?}", run.timeout);
        }
        window.outcome(run, self.rate, all_left, records)
    }

    fn play<T>(&mut self, script: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.write_backlog()?;
        let found = script(self)?;
        self.read_back()?;
        Ok(found)
    }

    fn write_backlog(&mut self) -> Result<()> {
        let Self { conductor, producers, .. } = self;
        let (run, backlog) = (conductor.run, conductor.run.workload.backlog_bytes);
        if backlog == 0 {
            return Ok(());
        }
        producers.offer(None, || {
            let sent = run.sent_bytes.load(Relaxed);
            conductor.report(|| format!("backlog: {} of {}", ByteSize(sent), ByteSize(backlog)));
            Ok(sent >= backlog)
        })?;
        conductor.observer.backlog_written()
    }

    /// Tells the consumers what was sent. They fail unless they find it all.
    fn read_back(&mut self) -> Result<()> {
        let Self { conductor, producers, .. } = self;
        let (run, groups) = (conductor.run, conductor.run.workload.consumer_groups.max(1));
        run.latest.get_or_init(|| producers.take_latest());
        run.sent.get_or_init(|| producers.sent());
        conductor.ensure_groups(groups)?;
        conductor.await_consumers(producers.sent_records() * groups as u64, Duration::MAX).map(drop)
    }
}

impl Conductor<'_, '_> {
    /// With a backlog, the window ends once the consumers have read its `earlier_records`.
    fn perform(
        &mut self,
        [warm_up, duration]: [Duration; 2],
        earlier_records: u64,
        has_closed: &AtomicBool,
    ) -> Result<Window> {
        let run = self.run;
        let Run { workload, clock, sent_bytes, budget_bytes, .. } = run;
        let groups = workload.consumer_groups;
        let is_draining = workload.backlog_bytes > 0 && groups > 0 && self.consuming.is_empty();

        if !is_draining {
            self.ensure_groups(groups)?;
        }
        let warm_at = clock.now() + micros(warm_up);
        let warm_up_bytes = workload.backlog_bytes + (budget_bytes - workload.backlog_bytes) / 4;
        while (!self.observer.is_warm()? || clock.now() < warm_at)
            && sent_bytes.load(Relaxed) < warm_up_bytes
        {
            self.step(|| "warming up".to_owned())?;
        }

        self.observer.window_opens()?;
        let first_stock = Stock::take(run)?;
        let first = Reading::of(run);
        run.meters().iter().for_each(|meter| meter.open(first.at));
        self.ensure_groups(groups)?;
        let is_drained =
            || is_draining && run.deliveries.records() >= earlier_records * groups as u64;
        let cut_short = self.measure(first.at, duration, is_drained)?;
        let last = Reading::of(run);
        run.meters().iter().for_each(|meter| meter.close(last.at));
        has_closed.store(true, Relaxed);
        self.observer.window_closed()?;
        let stocks = Stock::take(run)?.zip(first_stock);
        let removed_share = stocks.map(|(last, first)| last.removed_share(first));
        Ok(Window::between([first, last], cut_short, removed_share))
    }

    /// Starts them, unless consumers are at work already.
    fn ensure_groups(&mut self, groups: usize) -> Result<()> {
        let Self { run, scope, .. } = *self;
        if self.consuming.is_empty() {
            for _ in 0..groups {
                let group = Consumer::group(run, run.workload.consumers)?.into_iter();
                self.consuming.extend(group.map(|member| spawn(scope, run, || member.consume())));
            }
        }
        Ok(())
    }

    /// False if they stand still for `patience` before they have passed that many offsets.
    fn await_consumers(&mut self, offsets: u64, patience: Duration) -> Result<bool> {
        let (mut passed, mut moved) = (0, Instant::now());
        while passed < offsets && moved.elapsed() < patience {
            self.step(|| format!("checking: {}%", passed * 100 / offsets))?;
            let latest = self.run.passed_offsets.load(Acquire);
            if latest > passed {
                (passed, moved) = (latest, Instant::now());
            }
        }
        Ok(passed >= offsets)
    }

    /// Waits out the window, and tells whether the budget ended it.
    fn measure(
        &mut self,
        opened: Micros,
        duration: Duration,
        is_drained: impl Fn() -> bool,
    ) -> Result<bool> {
        let run = self.run;
        let interval = micros((duration / MAX_INTERVALS).max(Duration::from_secs(1)));
        let (mut interval_ends, mut p99) = (opened + interval, Duration::ZERO);
        loop {
            let now = run.clock.now();
            let elapsed = Duration::from_micros(now - opened);
            if elapsed >= duration || is_drained() {
                return Ok(false);
            }
            if run.is_full() {
                return Ok(true);
            }
            if now >= interval_ends {
                [p99, ..] = run.meters().map(|meter| meter.end_interval(now));
                interval_ends += interval;
            }
            self.step(|| {
                let bytes = run.acks.records() as f64 * run.sizes.payload_bytes as f64;
                let speed = ByteSize((bytes / elapsed.as_secs_f64()) as u64);
                format!("{elapsed:.0?} of {duration:.0?}: {speed}/s, p99 {p99:.1?}")
            })?;
        }
    }

    fn step(&mut self, progress: impl FnOnce() -> String) -> Result<()> {
        self.report(progress);
        thread::sleep(STEP);
        ensure!(!wait::interrupted(), "interrupted");
        ensure!(!self.run.has_failed.load(Relaxed), "a producer or a consumer failed");
        Ok(())
    }

    fn report(&mut self, progress: impl FnOnce() -> String) {
        let now = self.run.clock.now();
        if now - self.last_report >= REPORT_EVERY {
            self.last_report = now;
            self.observer.progress(&progress());
        }
    }
}

impl Drop for Conductor<'_, '_> {
    /// The scope would otherwise wait for ever on the consumers of a script that panicked.
    fn drop(&mut self) {
        self.run.has_failed.fetch_or(thread::panicking(), Relaxed);
    }
}

/// A thread whose failure stops the others.
fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    run: &'scope Run<'_>,
    work: impl FnOnce() -> Result<T> + Send + 'scope,
) -> ScopedJoinHandle<'scope, Result<T>> {
    scope.spawn(|| work().inspect_err(|_| run.has_failed.store(true, Relaxed)))
}
