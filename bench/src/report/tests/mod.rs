//! Reports of results that are built here, with round numbers that are easy to check.

mod files;
mod page;
mod tables;
mod targets;

use std::time::{Duration, UNIX_EPOCH};

use hdrhistogram::Histogram;

use crate::disk::Ceiling;
use crate::results::{KAFKA, Latencies, Mode, Outcome, Results, SKIDWAY, Trial, Usage, Volume};
use crate::workload::{Rate, Workload};

const SECOND: Duration = Duration::from_secs(1);
const HOSTILE: &str = "../<script>|*x*\n<!-- end results -->\u{1b}[2J";

fn histogram(micros: &[u64]) -> Histogram<u64> {
    let mut histogram = Histogram::new(3).unwrap();
    micros.iter().for_each(|&value| histogram.record(value).unwrap());
    histogram
}

/// With one interval for each value.
fn latencies(micros: &[u64]) -> Latencies {
    let intervals = micros.iter().map(|&value| (SECOND, histogram(&[value]))).collect();
    Latencies { total: histogram(micros), intervals }
}

fn volume(mib: u64) -> Volume {
    Volume { records: mib << 10, bytes: mib << 20 }
}

/// One second at 100 MiB/s and half a CPU, with every record acknowledged in a millisecond.
fn trial(workload: &str, mode: Mode, broker: &str) -> Trial {
    Trial {
        workload: workload.to_owned(),
        mode: Some(mode),
        broker: broker.to_owned(),
        round: 1,
        is_probe: false,
        outcome: Outcome {
            rate: None,
            started: UNIX_EPOCH + 1000 * SECOND,
            elapsed: SECOND,
            produced: volume(100),
            consumed: volume(0),
            verified_records: 1000,
            kept_up: true,
            cut_short: false,
            removed_share: None,
            ack: latencies(&[1000]),
            end_to_end: latencies(&[]),
            own_cpu: SECOND / 4,
            own_limit: None,
        },
        usage: Some(Usage {
            cpu: SECOND / 2,
            resident_bytes: 64 << 20,
            disk_written_bytes: Some(150 << 20),
            ..Usage::default()
        }),
    }
}

impl Trial {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn mib(self, mib: u64) -> Self {
        self.with(|trial| trial.outcome.produced = volume(mib))
    }

    fn read_mib(self, mib: u64) -> Self {
        self.with(|trial| trial.outcome.consumed = volume(mib))
    }

    fn cpu_ms(self, ms: u64) -> Self {
        self.with(|trial| trial.usage.as_mut().unwrap().cpu = Duration::from_millis(ms))
    }

    fn ack_us(self, micros: u64) -> Self {
        self.with(|trial| trial.outcome.ack = latencies(&[micros]))
    }

    fn rate(self, rate: u64) -> Self {
        self.with(|trial| trial.outcome.rate = Some(rate))
    }

    fn round(self, round: u32) -> Self {
        Self { round, ..self }
    }

    fn removed(self, share: f64) -> Self {
        self.with(|trial| trial.outcome.removed_share = Some(share))
    }

    fn probe(self) -> Self {
        Self { is_probe: true, ..self }
    }

    fn behind(self) -> Self {
        self.with(|trial| trial.outcome.kept_up = false)
    }
}

/// Works out the workloads from the trials. The disk does 1,000 MiB/s synced, and 400 of spare reads.
fn results(trials: impl IntoIterator<Item = Trial>) -> Results {
    let trials: Vec<_> = trials.into_iter().collect();
    let workload = |trials: &[Trial]| Workload {
        name: trials[0].workload.clone(),
        about: format!("About {}.", trials[0].workload),
        rate: match trials[0].outcome.rate {
            _ if trials.iter().any(|trial| trial.is_probe) => Rate::Search { p99: SECOND },
            Some(rate) => Rate::Fixed(vec![rate]),
            None => Rate::Max,
        },
        ..Workload::default()
    };
    let [write, synced_write, read, spare_read, beside_write] =
        [1200, 1000, 1500, 400, 100].map(|mib| f64::from(mib << 20));
    Results {
        method: vec![("Command".to_owned(), "skidway-bench compare".to_owned())],
        workloads: trials.chunk_by(|a, b| a.workload == b.workload).map(workload).collect(),
        ceilings: vec![Ceiling { write, synced_write, read, spare_read, beside_write }],
        trials,
    }
}

/// With [`HOSTILE`] wherever a user's text can go.
fn hostile() -> Results {
    let run = |rate| trial(HOSTILE, Mode::Timed, HOSTILE).rate(rate);
    let limited = run(20).with(|trial| trial.outcome.own_limit = Some(HOSTILE.to_owned()));
    let mut results = results([run(10), limited]);
    results.method = vec![(HOSTILE.to_owned(), HOSTILE.to_owned())];
    results.workloads[0].topic_settings.insert(HOSTILE.to_owned(), HOSTILE.to_owned());
    results
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    let squeezed = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(squeezed.contains(part), "no `{part}` in:\n{text}");
}
