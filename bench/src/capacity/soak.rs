//! `skidway-bench soak`: whether memory or latency creeps up under a steady load with retention on.
//!
//! The window is cut into ten periods. A figure is flat if the median of the last three is little
//! above that of the first three, so one bad period neither fails a run nor excuses one.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use clap::Args;
use hdrhistogram::Histogram;

use super::mib;
use super::verdicts::Verdicts;
use crate::load::{KEPT_UP, Target};
use crate::options::{Load, Page};
use crate::proc::Proc;
use crate::report::{Samples, Table};
use crate::results::{Latencies, Outcome};
use crate::rig::{self, Rig};
use crate::threads::join;

const SECTIONS: [&str; 2] = ["soak", "soak-targets"];
const PERIODS: usize = 10;
const COMPARED_PERIODS: usize = 3;
const SAMPLE_EVERY: Duration = Duration::from_millis(250);

/// Each column, and how many times its first value its last may be.
const FIGURES: [(&str, f64); 4] = [
    ("Resident MiB", 1.05),
    ("Open files", 1.05),
    ("Ack p99 ms", 1.25),
    ("End to end p99 ms", 1.25),
];

/// Of what was written in the window. Less would mean that the logs were still growing.
const LEAST_REMOVED: f64 = 0.9;

/// The warm-up fills the cache, and takes each log to its retention.
const CHANGES: [(&str, &str); 4] = [
    ("cleanup", "retention"),
    ("topic.segment.bytes", "8388608"),
    ("topic.retention.bytes", "33554432"),
    ("warm_up", "90s"),
];
const PROMPT_RETENTION: [(&str, &str); 2] =
    [("log.retention.check.interval.ms", "1000"), ("log.initial.task.delay.ms", "0")];

#[derive(Args, Debug)]
#[command(mut_arg("rounds", |rounds| rounds.default_value("1")))]
pub struct Options {
    /// How long the load lasts after its warm-up, in each round
    #[arg(long, default_value = "30m", value_parser = humantime::parse_duration)]
    duration: Duration,
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    page: Page,
}

struct Sample {
    at: SystemTime,
    resident_bytes: u64,
    open_files: usize,
}

pub fn run(options: &Options) -> Result<()> {
    options.page.check(&SECTIONS)?;
    let least = Duration::from_secs(2 * PERIODS as u64);
    ensure!(options.duration >= least, "{PERIODS} periods need a --duration of {least:?} or more");
    let rig = Rig::for_load(&options.rig, &options.load)?;
    let mut workload = options.load.varied_workload("steady", &CHANGES)?;
    workload.duration = options.duration;
    let (mut columns, mut removed) = (<[[Samples; PERIODS]; FIGURES.len()]>::default(), 1f64);
    for round in 1..=options.rig.rounds {
        let subject = rig.start_skidway(1, rig.launch(&PROMPT_RETENTION))?;
        let target = Target { budget_bytes: u64::MAX, ..options.load.target(subject.bootstrap()) };
        let ((is_running, end), process) = (mpsc::channel(), subject.broker().process.proc());
        let (watched, samples) = thread::scope(|scope| {
            let sampling = scope.spawn(move || sample(&process, &end));
            let task = format!("round {round}");
            let watched = rig.watch(&subject, &task, |probe| target.run(&workload, probe));
            drop(is_running);
            (watched, join(sampling))
        });
        let (outcome, _) = watched?.0.pop().context("nothing was measured")?;
        ensure!(outcome.kept_up, "the broker did not keep up with the load");
        // Retention would otherwise hide a consumer that falls ever further behind.
        let due = outcome.produced.records * workload.consumer_groups as u64;
        let is_read = outcome.consumed.records as f64 >= due as f64 * KEPT_UP;
        ensure!(is_read, "the consumers did not keep up with the producers");
        removed = removed.min(outcome.removed_share.context("the workload has no cleanup")?);
        for (column, figures) in columns.iter_mut().zip(figures(&outcome, &samples?)) {
            column.iter_mut().zip(figures).for_each(|(period, figure)| period.add(figure));
        }
    }
    drop(rig);

    let header = ["Until"].into_iter().chain(FIGURES.map(|(name, _)| name));
    let mut table = Table::new("", header);
    for period in 0..PERIODS {
        let until = options.duration * (period as u32 + 1) / PERIODS as u32;
        let mut row = vec![humantime::format_duration(until).to_string().into()];
        row.extend(columns.iter().map(|column| (&column[period]).into()));
        table.rows.push(row);
    }
    table.notes.push(format!("The load: {}.", workload.summary()));
    options.page.show(SECTIONS[0], &table)?;

    let mut verdicts = Verdicts::new();
    for ((name, most), column) in FIGURES.into_iter().zip(&columns) {
        verdicts.at_most(&format!("{name}, last over first"), drift(column), most);
    }
    verdicts.at_least("Removed by retention, over what was written", removed, LEAST_REMOVED);
    verdicts.conclude(&options.page, SECTIONS[1])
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
    let p99_ms = |latencies: &Latencies| {
        let mut merged = [(); PERIODS].map(|()| Histogram::<u64>::new_from(&latencies.total));
        let mut began = Duration::ZERO;
        for &(length, ref interval) in &latencies.intervals {
            merged[(period_at(began + length / 2) as usize).min(PERIODS - 1)] += interval;
            began += length;
        }
        merged.map(
            |it| if it.is_empty() { f64::NAN } else { it.value_at_quantile(0.99) as f64 / 1e3 },
        )
    };
    [
        highest(|sample| mib(sample.resident_bytes)),
        highest(|sample| sample.open_files as f64),
        p99_ms(&outcome.ack),
        p99_ms(&outcome.end_to_end),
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
