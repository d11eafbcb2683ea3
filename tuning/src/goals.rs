//! What the user asks of the settings, and how far runs are from that.

use serde::Serialize;
use skidway_bench::load::KEPT_UP;
use skidway_bench::report::{Samples, rounded};

use crate::candidate::Candidate;
use crate::reading::{Figure, Reading, Runs};
use crate::statistics::Comparison;

/// The broker's histograms round up by as much as this.
const ROUNDING: f64 = 1.01;
/// Coming 1% nearer to a missed goal counts as much as this many percent of speed.
const MISS_WEIGHT: f64 = 10.0;

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Goals {
    /// `None` at full speed.
    pub(crate) records_per_second: Option<u64>,
    pub(crate) p99_ms: Option<f64>,
    pub(crate) max_loss_ms: u64,
    pub(crate) max_recovery_ms: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Miss {
    pub(crate) goal: &'static str,
    pub(crate) wanted: f64,
    pub(crate) measured: f64,
    unit: &'static str,
    #[serde(skip)]
    pub(crate) figure: Figure,
}

impl Goals {
    /// What is made as good as it can be, once the goals are met.
    pub(crate) fn objective(&self) -> Figure {
        if self.records_per_second.is_some() { Figure::P99 } else { Figure::Throughput }
    }

    /// Both by its settings and in each of its runs.
    pub(crate) fn allows_loss(&self, candidate: &Candidate, runs: &Runs) -> bool {
        let measured = runs.most(Figure::UnsyncedTime).unwrap_or(0.0);
        candidate.loss_bound_ms() <= self.max_loss_ms
            && measured <= self.max_loss_ms as f64 * ROUNDING
    }

    /// Of the goals other than loss, the furthest first. Recovery is judged by its worst run.
    pub(crate) fn misses(&self, runs: &Runs) -> Vec<Miss> {
        let miss = |goal, figure, unit, wanted: Option<f64>, measured: Option<f64>| {
            Some(Miss { goal, wanted: wanted?, measured: measured?, unit, figure })
        };
        let rates = Samples::from_iter(runs.0.iter().map(|it| it.records_per_second));
        let rate = self.records_per_second.map(|rate| rate as f64);
        let limits = [
            miss("--p99", Figure::P99, "ms", self.p99_ms, runs.median(Figure::P99)),
            miss(
                "--max-recovery",
                Figure::Recovery,
                "ms",
                Some(self.max_recovery_ms),
                runs.most(Figure::Recovery),
            ),
        ];
        let too_slow =
            miss("the workload's rate", Figure::Throughput, "records/s", rate, rates.median())
                .filter(|it| it.measured < it.wanted * KEPT_UP);
        let mut misses =
            Vec::from_iter(limits.into_iter().flatten().filter(|it| it.measured > it.wanted));
        misses.sort_by(|a, b| b.distance().total_cmp(&a.distance()));
        // A broker that cannot keep up has any latency, so that comes first.
        too_slow.into_iter().chain(misses).collect()
    }

    /// A logarithm, of which less is better.
    pub(crate) fn cost(&self, reading: &Reading) -> f64 {
        let speed = match self.objective() {
            Figure::Throughput => -reading.mib_per_second.ln(),
            _ => reading.p99_ms.ln(),
        };
        let misses = self.misses(&Runs(vec![reading]));
        speed + MISS_WEIGHT * misses.iter().map(Miss::distance).sum::<f64>()
    }

    pub(crate) fn costs(&self, runs: &Runs) -> Vec<f64> {
        runs.0.iter().map(|reading| self.cost(reading)).collect()
    }

    pub(crate) fn compare(&self, challenger: &Runs, base: &Runs) -> Option<Comparison> {
        Comparison::of(&self.costs(challenger), &self.costs(base))
    }
}

impl Miss {
    fn distance(&self) -> f64 {
        (self.measured / self.wanted).ln().abs()
    }

    pub(crate) fn describe(&self) -> String {
        let Self { goal, wanted, measured, unit, .. } = self;
        format!("{goal}, with {} {unit} against {}", rounded(*measured), rounded(*wanted))
    }
}
