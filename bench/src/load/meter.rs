//! Counts and times records for the measured window.
//!
//! A record counts toward throughput if it completes within the window. It is timed if it was due
//! within it, however much later it completes, so a stall at the end is not left out.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use hdrhistogram::Histogram;

use super::clock::{Micros, NEVER};
use crate::results::Latencies;

const SIGNIFICANT_DIGITS: u8 = 3;

pub(super) struct Meter(Mutex<Tally>);

struct Tally {
    opened: Micros,
    closed: Micros,
    records: u64,
    interval_began: Micros,
    current: Histogram<u64>,
    intervals: Vec<(Duration, Histogram<u64>)>,
}

impl Tally {
    fn since(opened: Micros) -> Self {
        let (current, intervals) = (histogram(), Vec::new());
        Self { opened, closed: NEVER, records: 0, interval_began: opened, current, intervals }
    }
}

impl Meter {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Tally::since(NEVER)))
    }

    /// Forgets any earlier window.
    pub(super) fn open(&self, now: Micros) {
        *self.tally() = Tally::since(now);
    }

    pub(super) fn close(&self, now: Micros) {
        self.tally().closed = now;
    }

    /// Notes that the records which were due at these times are complete.
    pub(super) fn record(&self, now: Micros, dues: impl IntoIterator<Item = Micros>) {
        let tally = &mut *self.tally();
        let window = tally.opened..tally.closed;
        for due in dues {
            tally.records += u64::from(window.contains(&now));
            if window.contains(&due) {
                tally.current.record(now.saturating_sub(due)).expect("the histogram grows");
            }
        }
    }

    /// Completed within the window so far.
    pub(super) fn records(&self) -> u64 {
        self.tally().records
    }

    /// Starts a new interval, and gives the 99th percentile of the last.
    pub(super) fn end_interval(&self, now: Micros) -> Duration {
        let tally = &mut *self.tally();
        let length = now - std::mem::replace(&mut tally.interval_began, now);
        let ended = std::mem::replace(&mut tally.current, histogram());
        let p99 = ended.value_at_quantile(0.99);
        tally.intervals.push((Duration::from_micros(length), ended));
        Duration::from_micros(p99)
    }

    /// The last interval runs until `now`.
    pub(super) fn finish(&self, now: Micros) -> Latencies {
        self.end_interval(now);
        let intervals = std::mem::take(&mut self.tally().intervals);
        let total = intervals.iter().fold(histogram(), |total, (_, interval)| total + interval);
        Latencies { total, intervals }
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.0.lock().expect("no thread panics with the tally")
    }
}

fn histogram() -> Histogram<u64> {
    Histogram::new(SIGNIFICANT_DIGITS).expect("the precision is in range")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_count_by_when_they_complete_and_are_timed_by_when_they_were_due() {
        let meter = Meter::new();
        meter.record(90, [10]);
        meter.open(100);
        meter.record(150, [95, 96, 140]);
        meter.end_interval(160);
        meter.close(200);
        meter.record(900, [199, 200]);

        assert_eq!(meter.records(), 3);
        let Latencies { total, intervals } = meter.finish(1000);
        assert_eq!((total.len(), total.min(), total.max()), (2, 10, 701));
        let intervals: Vec<_> = intervals.iter().map(|(d, h)| (d.as_micros(), h.len())).collect();
        assert_eq!(intervals, [(60, 1), (840, 1)]);
    }
}
