//! A move is one change to the best settings so far. Its runs decide what becomes of it.

use skidway_bench::report::Samples;

use crate::candidate::{Candidate, Choice, FLUSH_MESSAGES};
use crate::goals::Goals;
use crate::reading::{Runs, Stage, Trial};
use crate::statistics::Comparison;

/// Strict, since many moves are tried and each is judged after every run.
const ADOPTING_CHANCE: f64 = 0.004;
const PROMISING_CHANCE: f64 = 0.25;
const MIN_RUNS_TO_ADOPT: usize = 3;
/// One bad run may be a stall of the drive's.
const MIN_RUNS_TO_DROP: usize = 2;
const MAX_RUNS: usize = 8;

#[derive(Debug)]
pub(crate) struct Move {
    pub(crate) choice: Choice,
    /// The best settings when it last ran. `None` if it never did.
    pub(crate) base: Option<Candidate>,
    pub(crate) standing: Standing,
    comparison: Option<Comparison>,
    runs: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// It is ahead, and runs again before any other.
    Promising,
    Untried,
    /// It runs again if there is time.
    Unclear,
    Dropped,
    BrokeMaxLoss,
    Adopted,
}

impl Move {
    pub(super) fn new(choice: Choice) -> Self {
        Self { choice, base: None, standing: Standing::Untried, comparison: None, runs: 0 }
    }

    /// Less is sooner. `None` if it is not worth a run on top of `best`.
    pub(super) fn turn(&self, best: &Candidate) -> Option<(u8, usize, f64)> {
        let has_effect = self.choice.name != FLUSH_MESSAGES || best.loss_bound_ms() > 0;
        let runs = if self.base.as_ref() == Some(best) { self.runs } else { 0 };
        let gain = self.comparison.map_or(0.0, |it| it.gain);
        let turn = match self.standing {
            Standing::Promising => (0, 0, -gain),
            Standing::Untried => (1, 0, 0.0),
            Standing::Unclear => (2, runs, -gain),
            Standing::Dropped | Standing::BrokeMaxLoss | Standing::Adopted => return None,
        };
        (has_effect && runs < MAX_RUNS).then_some(turn)
    }

    /// How much it seems to gain over `best`, if it is ahead.
    pub(super) fn promise(&self, best: &Candidate) -> Option<f64> {
        let holds = self.standing == Standing::Promising && self.base.as_ref() == Some(best);
        Some(self.comparison.filter(|_| holds)?.gain)
    }

    pub(super) fn judge(&mut self, best: &Candidate, goals: &Goals, trials: &[Trial]) {
        let candidate = best.with(&self.choice);
        let [own, base] = [&candidate, best].map(|it| Runs::of(trials, it, Stage::Search));
        let comparison = goals.compare(&own, &base).expect("both have run");
        let usual = Samples::from_iter(goals.costs(&base)).median().expect("it has run");
        let is_always_worse = goals.costs(&own).iter().all(|&cost| cost > usual);

        (self.base, self.comparison, self.runs) =
            (Some(best.clone()), Some(comparison), own.count());
        self.standing = match self.runs {
            _ if !goals.allows_loss(&candidate, &own) => Standing::BrokeMaxLoss,
            MIN_RUNS_TO_ADOPT.. if comparison.shows_gain(ADOPTING_CHANCE) => Standing::Adopted,
            _ if comparison.shows_gain(PROMISING_CHANCE) => Standing::Promising,
            MIN_RUNS_TO_DROP.. if is_always_worse => Standing::Dropped,
            _ => Standing::Unclear,
        };
    }
}
