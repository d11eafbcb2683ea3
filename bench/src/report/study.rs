//! A workload's trials, grouped into repeats of one another.

use std::collections::BTreeMap;

use super::Samples;
use super::figure::Figure;
use super::samples::grouped;
use crate::results::{Mode, Results, SKIDWAY, Trial};
use crate::workload::{Rate, Workload};

#[derive(Debug)]
pub(super) struct Study<'a> {
    pub(super) workload: &'a Workload,
    /// By mode, then load, with Skidway first. Probes are left out.
    pub(super) cases: Vec<Case<'a>>,
    /// One for each mode and broker, over every load, probes included.
    pub(super) sweeps: Vec<Case<'a>>,
}

#[derive(Debug)]
pub(super) struct Case<'a> {
    pub(super) mode: Option<Mode>,
    /// Records a second. `None` at full speed, and for a search, whose rounds end at different rates.
    pub(super) rate: Option<u64>,
    pub(super) broker: &'a str,
    pub(super) trials: Vec<&'a Trial>,
}

impl<'a> Study<'a> {
    /// Leaves out the workloads that never ran.
    pub(super) fn all(results: &'a Results) -> Vec<Self> {
        let study = |workload: &'a Workload| {
            let trials = results.trials.iter().filter(|trial| trial.workload == workload.name);
            let is_search = matches!(workload.rate, Rate::Search { .. });
            let rate = |trial: &Trial| trial.outcome.rate.filter(|_| !is_search);
            let cases = group(trials.clone().filter(|trial| !trial.is_probe), rate);
            Self { workload, cases, sweeps: group(trials, |_| None) }
        };
        results.workloads.iter().map(study).filter(|study| !study.sweeps.is_empty()).collect()
    }

    pub(super) fn case(
        &self,
        mode: Option<Mode>,
        rate: Option<u64>,
        broker: &str,
    ) -> Option<&Case<'a>> {
        self.cases.iter().find(|case| (case.mode, case.rate, case.broker) == (mode, rate, broker))
    }

    pub(super) fn is_at_full_speed(&self) -> bool {
        self.workload.rate == Rate::Max
    }
}

fn group<'a>(
    trials: impl Iterator<Item = &'a Trial>,
    rate: impl Fn(&Trial) -> Option<u64>,
) -> Vec<Case<'a>> {
    let mut cases = BTreeMap::new();
    for trial in trials {
        let (mode, rate, broker) = (trial.mode, rate(trial), trial.broker.as_str());
        let case = cases.entry((mode, rate, broker != SKIDWAY, broker));
        case.or_insert(Case { mode, rate, broker, trials: Vec::new() }).trials.push(trial);
    }
    cases.into_values().collect()
}

impl Case<'_> {
    pub(super) fn samples(&self, figure: Figure) -> Samples {
        self.trials.iter().filter_map(|trial| figure.of(trial)).collect()
    }

    pub(super) fn kept_up(&self) -> bool {
        self.trials.iter().all(|trial| trial.outcome.kept_up)
    }

    pub(super) fn broker_and_mode(&self) -> String {
        match self.mode {
            Some(mode) => format!("{}, {}", self.broker, mode.name()),
            None => self.broker.to_owned(),
        }
    }
}

/// What must be said wherever the mode stands beside a figure.
pub(super) fn mode_warning(mode: Option<Mode>) -> Option<&'static str> {
    (mode == Some(Mode::Defaults)).then_some("unequal durability")
}

pub(super) fn at_rate(rate: Option<u64>) -> String {
    rate.map(|rate| format!(" at {} records/s", grouped(rate))).unwrap_or_default()
}
