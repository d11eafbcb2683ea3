//! What one run of a candidate measured.

use serde::Serialize;
use skidway_bench::report::{Samples, rounded};

use crate::candidate::Candidate;

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Reading {
    pub(crate) records_per_second: f64,
    pub(crate) mib_per_second: f64,
    /// Of acknowledgements.
    pub(crate) p99_ms: f64,
    pub(crate) p99_9_ms: f64,
    /// The most that a power cut could have taken, at any moment.
    pub(crate) unsynced_ms: f64,
    pub(crate) unsynced_kib: f64,
    /// Bytes written to the drive for each that was appended.
    pub(crate) write_amplification: f64,
    /// Within the window, whose latencies include their cost.
    pub(crate) rolls: u64,
    /// The slowest acknowledgement in a separate, short run in which segments were made to roll.
    pub(crate) roll_stall_ms: Option<f64>,
    /// From the launch after kill -9 until every partition serves all its records.
    pub(crate) recovery_ms: f64,
    /// Whether the load generator, and not the broker, may have set the figures.
    pub(crate) generator_was_the_limit: bool,
    /// Whether the disk budget ended the window early.
    pub(crate) cut_short: bool,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Trial {
    pub(crate) stage: Stage,
    #[serde(rename = "settings")]
    pub(crate) candidate: Candidate,
    #[serde(flatten)]
    pub(crate) reading: Reading,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stage {
    Search,
    /// Runs that played no part in choosing the candidate, and so do not flatter it.
    Confirmation,
    Sweep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Figure {
    Throughput,
    P99,
    P99_9,
    UnsyncedTime,
    UnsyncedBytes,
    Amplification,
    RollStall,
    Recovery,
}

/// Repeats of one candidate.
#[derive(Clone, Debug, Default)]
pub(crate) struct Runs<'a>(pub(crate) Vec<&'a Reading>);

impl Figure {
    pub(crate) const ALL: [Self; 8] = [
        Self::Throughput,
        Self::P99,
        Self::P99_9,
        Self::UnsyncedTime,
        Self::UnsyncedBytes,
        Self::Amplification,
        Self::RollStall,
        Self::Recovery,
    ];

    /// Its name and its unit.
    pub(crate) fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Throughput => ("throughput", "MiB/s"),
            Self::P99 => ("p99", "ms"),
            Self::P99_9 => ("p99.9", "ms"),
            Self::UnsyncedTime => ("unsynced", "ms"),
            Self::UnsyncedBytes => ("unsynced", "KiB"),
            Self::Amplification => ("written", "bytes/byte"),
            Self::RollStall => ("roll stall", "ms"),
            Self::Recovery => ("recovery", "ms"),
        }
    }

    pub(crate) fn heading(self) -> String {
        let (name, unit) = self.words();
        format!("{name}, {unit}")
    }

    pub(crate) fn show(self, value: f64) -> String {
        format!("{} {}", rounded(value), self.words().1)
    }

    pub(crate) fn of(self, reading: &Reading) -> Option<f64> {
        Some(match self {
            Self::Throughput => reading.mib_per_second,
            Self::P99 => reading.p99_ms,
            Self::P99_9 => reading.p99_9_ms,
            Self::UnsyncedTime => reading.unsynced_ms,
            Self::UnsyncedBytes => reading.unsynced_kib,
            Self::Amplification => reading.write_amplification,
            Self::RollStall => reading.roll_stall_ms?,
            Self::Recovery => reading.recovery_ms,
        })
    }
}

impl<'a> Runs<'a> {
    pub(crate) fn among(trials: &'a [Trial], is_wanted: impl Fn(&Trial) -> bool) -> Self {
        Self(trials.iter().filter(|it| is_wanted(it)).map(|it| &it.reading).collect())
    }

    pub(crate) fn of(trials: &'a [Trial], candidate: &Candidate, stage: Stage) -> Self {
        Self::among(trials, |it| it.candidate == *candidate && it.stage == stage)
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn values(&self, figure: Figure) -> Vec<f64> {
        self.0.iter().filter_map(|reading| figure.of(reading)).collect()
    }

    pub(crate) fn samples(&self, figure: Figure) -> Samples {
        self.values(figure).into_iter().collect()
    }

    pub(crate) fn median(&self, figure: Figure) -> Option<f64> {
        self.samples(figure).median()
    }

    pub(crate) fn most(&self, figure: Figure) -> Option<f64> {
        Some(self.samples(figure).range()?.1)
    }
}

/// In the order of their first trials.
pub(crate) fn candidates(trials: &[Trial]) -> Vec<&Candidate> {
    let mut found = Vec::new();
    for trial in trials {
        if !found.contains(&&trial.candidate) {
            found.push(&trial.candidate);
        }
    }
    found
}
