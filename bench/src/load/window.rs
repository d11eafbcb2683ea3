//! What a measured window came to.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime};

use super::Run;
use super::clock::Micros;
use super::meter::Meter;
use crate::results::{Outcome, Volume};

/// A thread or a CPU that is busier than this may be holding the load back.
const SATURATED: f64 = 0.9;

/// The share of a window's records that must be acknowledged within it.
pub const KEPT_UP: f64 = 0.97;

/// Totals at one moment.
pub(super) struct Reading {
    pub(super) at: Micros,
    wall_clock: SystemTime,
    cpu: Duration,
    waited: Micros,
}

pub(super) struct Window {
    started: SystemTime,
    elapsed: Duration,
    own_cpu: Duration,
    /// Of the producers' thread.
    busy_share: f64,
    cut_short: bool,
    removed_share: Option<f64>,
}

impl Reading {
    pub(super) fn of(run: &Run<'_>) -> Self {
        let cpu = clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default();
        let (wall_clock, waited) = (SystemTime::now(), run.waited.load(Relaxed));
        Self { at: run.clock.now(), wall_clock, cpu, waited }
    }
}

impl Window {
    pub(super) fn between(
        [first, last]: [Reading; 2],
        cut_short: bool,
        removed_share: Option<f64>,
    ) -> Self {
        let elapsed = (last.at - first.at).max(1);
        Self {
            started: first.wall_clock,
            elapsed: Duration::from_micros(elapsed),
            own_cpu: last.cpu - first.cpu,
            busy_share: 1.0 - (last.waited - first.waited) as f64 / elapsed as f64,
            cut_short,
            removed_share,
        }
    }

    /// Takes the latencies from the run's meters, so the last record must be complete.
    pub(super) fn outcome(
        &self,
        run: &Run<'_>,
        rate: Option<u64>,
        all_left: bool,
        verified_records: u64,
    ) -> Result<Outcome> {
        let volume = |meter: &Meter| {
            let records = meter.records();
            Volume { records, bytes: records * run.sizes.payload_bytes as u64 }
        };
        let now = run.clock.now();
        let [ack, mut end_to_end, own_delay] = run.meters().map(|meter| meter.finish(now));
        if run.workload.consumer_groups == 0 {
            end_to_end.intervals.clear();
        }
        let p99s = [&own_delay, &ack].map(|of| of.total.value_at_quantile(0.99));
        Ok(Outcome {
            rate,
            started: self.started,
            elapsed: self.elapsed,
            produced: volume(&run.acks),
            consumed: volume(&run.deliveries),
            verified_records,
            kept_up: all_left && rate.is_none_or(|rate| self.was_at(rate, run)),
            cut_short: self.cut_short,
            removed_share: self.removed_share,
            ack,
            end_to_end,
            own_cpu: self.own_cpu,
            own_limit: self.own_limit(thread::available_parallelism()?.get(), p99s),
        })
    }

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
