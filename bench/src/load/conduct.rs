//! Takes one run through its phases: backlog, warm-up, the measured window, and reading back.

use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use rustix::time::{ClockId, clock_gettime};

use super::cleanup::Stock;
use super::clock::{Micros, micros};
use super::consumer::Consumer;
use super::meter::Meter;
use super::producers::Producers;
use super::{Observer, Run};
use crate::results::{Outcome, Volume};
use crate::threads::join;
use crate::wait;

const STEP: Duration = Duration::from_millis(20);
const REPORT_EVERY: Micros = 250_000;
/// A long run has longer intervals, so that their histograms take bounded memory.
const MAX_INTERVALS: u32 = 600;
/// A thread or a CPU that is busier than this may be holding the load back.
const SATURATED: f64 = 0.9;

/// The share of a window's records that must be acknowledged within it.
pub const KEPT_UP: f64 = 0.97;

struct Conductor<'a, 'b> {
    run: &'a Run<'a>,
    observer: &'b mut dyn Observer,
    last_report: Micros,
}

/// Totals at one moment.
struct Reading {
    at: Micros,
    cpu: Duration,
    waited: Micros,
}

struct Window {
    started: SystemTime,
    elapsed: Duration,
    own_cpu: Duration,
    /// Of the producers' thread.
    busy_share: f64,
    cut_short: bool,
    removed_share: Option<f64>,
}

pub(super) fn conduct(
    run: &Run<'_>,
    rate: Option<u64>,
    observer: &mut dyn Observer,
) -> Result<Outcome> {
    let mut conductor = Conductor { run, observer, last_report: 0 };
    let mut producers = Producers::connect(run)?;
    let backlog_records = conductor.write_backlog(&mut producers)?;

    let (window, all_left) = thread::scope(|scope| {
        let producing = spawn(scope, run, move || {
            let is_over =
                || run.is_over.load(Relaxed) || run.has_failed.load(Relaxed) || run.is_full();
            let all_left = producers.offer(rate, || Ok(is_over()))?;
            run.latest.get_or_init(|| producers.take_latest());
            run.sent.get_or_init(|| producers.sent());
            Ok(all_left)
        });
        let mut consuming = Vec::new();
        let window = conductor.perform(backlog_records, |groups| {
            for _ in 0..groups {
                let group = Consumer::group(run, run.workload.consumers)?.into_iter();
                consuming.extend(group.map(|member| spawn(scope, run, || member.consume())));
            }
            Ok(())
        });
        run.has_failed.fetch_or(window.is_err(), Relaxed);
        // A thread's failure is the cause of the conductor's, so it comes first.
        let all_left = join(producing)?;
        consuming.into_iter().try_for_each(join)?;
        anyhow::Ok((window?, all_left))
    })?;

    let now = run.clock.now();
    let volume = |meter: &Meter| {
        let records = meter.records();
        Volume { records, bytes: records * run.sizes.payload_bytes as u64 }
    };
    let (ack, mut end_to_end) = (run.acks.finish(now), run.deliveries.finish(now));
    if run.workload.consumer_groups == 0 {
        // The records were read only afterwards, to check them.
        end_to_end.total.reset();
        end_to_end.intervals.clear();
    }
    let p99s = [&run.own_delay.finish(now), &ack].map(|of| of.total.value_at_quantile(0.99));
    Ok(Outcome {
        rate,
        started: window.started,
        elapsed: window.elapsed,
        produced: volume(&run.acks),
        consumed: volume(&run.deliveries),
        verified_records: run.sent_records().unwrap_or(0),
        kept_up: all_left && rate.is_none_or(|rate| window.was_at(rate, run)),
        cut_short: window.cut_short,
        removed_share: window.removed_share,
        ack,
        end_to_end,
        own_cpu: window.own_cpu,
        own_limit: window.own_limit(thread::available_parallelism()?.get(), p99s),
    })
}

impl Conductor<'_, '_> {
    /// Gives the number of its records.
    fn write_backlog(&mut self, producers: &mut Producers<'_>) -> Result<u64> {
        let (run, backlog) = (self.run, self.run.workload.backlog_bytes);
        if backlog > 0 {
            producers.offer(None, || {
                let sent = run.sent_bytes.load(Relaxed);
                self.report(|| format!("backlog: {} of {}", ByteSize(sent), ByteSize(backlog)));
                Ok(sent >= backlog)
            })?;
            self.observer.backlog_written()?;
        }
        Ok(producers.sent().iter().flatten().sum())
    }

    fn perform(
        &mut self,
        backlog_records: u64,
        mut start_groups: impl FnMut(usize) -> Result<()>,
    ) -> Result<Window> {
        let run = self.run;
        let Run { workload, clock, sent_bytes, budget_bytes, .. } = run;
        let groups = workload.consumer_groups;
        let (at_once, later) = if workload.backlog_bytes == 0 { (groups, 0) } else { (0, groups) };

        start_groups(at_once)?;
        let warm_at = clock.now() + micros(workload.warm_up);
        let warm_up_bytes = workload.backlog_bytes + (budget_bytes - workload.backlog_bytes) / 4;
        while (!self.observer.is_warm()? || clock.now() < warm_at)
            && sent_bytes.load(Relaxed) < warm_up_bytes
        {
            self.step(|| "warming up".to_owned())?;
        }

        self.observer.window_opens()?;
        let first_stock = Stock::take(run)?;
        let (started, first) = (SystemTime::now(), Reading::of(run));
        run.meters().iter().for_each(|meter| meter.open(first.at));
        start_groups(later)?;
        let is_drained = || later > 0 && run.deliveries.records() >= backlog_records * later as u64;
        let cut_short = self.measure(first.at, is_drained)?;
        let last = Reading::of(run);
        run.meters().iter().for_each(|meter| meter.close(last.at));
        run.is_over.store(true, Relaxed);
        self.observer.window_closed()?;
        let stocks = Stock::take(run)?.zip(first_stock);

        while run.sent.get().is_none() {
            self.step(|| "waiting for the last answers".to_owned())?;
        }
        start_groups(usize::from(groups == 0))?;
        let wanted = run.sent_records().unwrap_or(0) * groups.max(1) as u64;
        let passed = || run.passed_offsets.load(Relaxed);
        while passed() < wanted {
            self.step(|| format!("checking: {}%", passed() * 100 / wanted))?;
        }

        let elapsed = (last.at - first.at).max(1);
        Ok(Window {
            started,
            elapsed: Duration::from_micros(elapsed),
            own_cpu: last.cpu - first.cpu,
            busy_share: 1.0 - (last.waited - first.waited) as f64 / elapsed as f64,
            cut_short,
            removed_share: stocks.map(|(last, first)| last.removed_share(first)),
        })
    }

    /// Waits out the window, and tells whether the budget ended it.
    fn measure(&mut self, opened: Micros, is_drained: impl Fn() -> bool) -> Result<bool> {
        let run = self.run;
        let duration = run.workload.duration;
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

impl Reading {
    fn of(run: &Run<'_>) -> Self {
        let cpu = clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default();
        Self { at: run.clock.now(), cpu, waited: run.waited.load(Relaxed) }
    }
}

impl Window {
    fn was_at(&self, rate: u64, run: &Run<'_>) -> bool {
        let due = rate as f64 * self.elapsed.saturating_sub(run.workload.linger).as_secs_f64();
        run.acks.records() as f64 >= (due * KEPT_UP).floor()
    }

    fn own_limit(&self, cpus: usize, [own_p99, ack_p99]: [Micros; 2]) -> Option<String> {
        let cpu_share = self.own_cpu.div_duration_f64(self.elapsed) / cpus as f64;
        let busy_share = cpu_share.max(self.busy_share);
        if busy_share > SATURATED {
            Some(format!("it was busy {:.0}% of the time", busy_share * 100.0))
        } else {
            let late = Duration::from_micros(own_p99);
            (own_p99 > ack_p99 / 2).then(|| format!("at p99 it came {late:.1?} late to a record"))
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_generator_is_the_limit_when_it_is_saturated_or_late() {
        let limit = |cpu_ms, busy_share, cpus, p99s| {
            let (elapsed, own_cpu) = (Duration::from_secs(1), Duration::from_millis(cpu_ms));
            let (started, cut_short, removed_share) = (SystemTime::now(), false, None);
            Window { started, elapsed, own_cpu, busy_share, cut_short, removed_share }
                .own_limit(cpus, p99s)
                .unwrap_or_default()
        };
        assert_eq!(limit(950, 0.5, 1, [0, 900]), "it was busy 95% of the time");
        assert_eq!(limit(950, 0.5, 2, [0, 900]), "");
        assert_eq!(limit(950, 0.97, 2, [0, 900]), "it was busy 97% of the time");
        assert_eq!(limit(100, 0.1, 1, [500, 900]), "at p99 it came 500.0µs late to a record");
    }
}
