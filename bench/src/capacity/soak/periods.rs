//! The long window, cut into ten periods.
//!
//! A figure is flat if the median of the last three is little above that of the first three, so
//! one bad period neither fails a run nor excuses one.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use hdrhistogram::Histogram;

use super::{FLAT_LATENCY, timed_ms_at};
use crate::capacity::mib;
use crate::capacity::verdicts::Verdicts;
use crate::proc::Proc;
use crate::report::{Samples, Table};
use crate::results::{Latencies, Outcome};
use crate::threads::join;

pub(super) const PERIODS: usize = 10;
const COMPARED_PERIODS: usize = 3;
const SAMPLE_EVERY: Duration = Duration::from_millis(250);

/// Each column, and how many times its first value its last may be.
const FIGURES: [(&str, f64); 5] = [
    ("Resident MiB", 1.05),
    ("Open files", 1.05),
    ("Ack p50 ms", FLAT_LATENCY),
    ("Ack p99 ms", FLAT_LATENCY),
    ("End to end p99 ms", FLAT_LATENCY),
];

/// By [`FIGURES`], then by period, with a sample for each round.
#[derive(Default)]
pub(super) struct Periods([[Samples; PERIODS]; FIGURES.len()]);

struct Sample {
    at: SystemTime,
    resident_bytes: u64,
    open_files: usize,
}

impl Periods {
    /// Samples the broker's process throughout `window`.
    pub(super) fn add_round(
        &mut self,
        process: &Proc,
        window: impl FnOnce() -> Result<Outcome>,
    ) -> Result<Outcome> {
        let (is_running, end) = mpsc::channel();
        let (outcome, samples) = thread::scope(|scope| {
            let sampling = scope.spawn(move || sample(process, &end));
            let outcome = window();
            drop(is_running);
            anyhow::Ok((outcome?, join(sampling)?))
        })?;
        for (column, figures) in self.0.iter_mut().zip(figures(&outcome, &samples)) {
            column.iter_mut().zip(figures).for_each(|(period, figure)| period.add(figure));
        }
        Ok(outcome)
    }

    pub(super) fn table(&self, duration: Duration) -> Table {
        let header = ["Until"].into_iter().chain(FIGURES.map(|(name, _)| name));
        let mut table = Table::new("", header);
        for period in 0..PERIODS {
            let until = duration * (period as u32 + 1) / PERIODS as u32;
            let mut row = vec![humantime::format_duration(until).to_string().into()];
            row.extend(self.0.iter().map(|column| (&column[period]).into()));
            table.rows.push(row);
        }
        table
    }

    pub(super) fn judge(&self, verdicts: &mut Verdicts) {
        for ((name, most), column) in FIGURES.into_iter().zip(&self.0) {
            verdicts.at_most(&format!("{name}, last over first"), drift(column), most);
        }
    }
}

fn sample(process: &Proc, end: &Receiver<()>) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    while end.recv_timeout(SAMPLE_EVERY) == Err(RecvTimeoutError::Timeout) {
        let (resident_bytes, open_files) = (process.rss_bytes()?, process.open_files()?);
        samples.push(Sample { at: SystemTime::now(), resident_bytes, open_files });
    }
    Ok(samples)
}

/// By [`FIGURES`], then by period.
fn figures(outcome: &Outcome, samples: &[Sample]) -> [[f64; PERIODS]; FIGURES.len()] {
    let period_at = |since: Duration| (since * PERIODS as u32).div_duration_f64(outcome.elapsed);
    let highest = |of: fn(&Sample) -> f64| {
        let mut highest = [f64::NAN; PERIODS];
        for sample in samples {
            if let Ok(since) = sample.at.duration_since(outcome.started)
                && let Some(period) = highest.get_mut(period_at(since) as usize)
            {
                *period = period.max(of(sample));
            }
        }
        highest
    };
    let by_period = |latencies: &Latencies, quantile| {
        let mut merged = [(); PERIODS].map(|()| Histogram::<u64>::new_from(&latencies.total));
        let mut began = Duration::ZERO;
        for &(length, ref interval) in &latencies.intervals {
            merged[(period_at(began + length / 2) as usize).min(PERIODS - 1)] += interval;
            began += length;
        }
        merged.map(|histogram| timed_ms_at(&histogram, quantile))
    };
    [
        highest(|sample| mib(sample.resident_bytes)),
        highest(|sample| sample.open_files as f64),
        by_period(&outcome.ack, 0.5),
        by_period(&outcome.ack, 0.99),
        by_period(&outcome.end_to_end, 0.99),
    ]
}

/// The last periods over the first. It is not a number if either has no figure.
fn drift(periods: &[Samples; PERIODS]) -> f64 {
    let [first, last] = [&periods[..COMPARED_PERIODS], &periods[PERIODS - COMPARED_PERIODS..]]
        .map(|periods| Samples::from_iter(periods.iter().filter_map(Samples::median)));
    last.ratio_to(&first).unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_creep_counts_as_drift_and_one_bad_period_does_not() {
        let drift =
            |figures: [u8; PERIODS]| drift(&figures.map(|it| [it.into()].into_iter().collect()));
        assert_eq!(drift([10, 10, 10, 10, 10, 10, 10, 10, 10, 90]), 1.0);
        assert_eq!(drift([9, 10, 11, 12, 13, 14, 15, 16, 17, 18]), 1.7);
        assert_eq!(drift([90, 10, 10, 12, 13, 14, 15, 16, 17, 18]), 1.7);
    }
}
