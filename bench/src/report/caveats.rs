//! What a reader must know before trusting a workload's figures.

use std::collections::BTreeSet;

use super::samples::{grouped, percent};
use super::study::{Case, Study, at_rate};
use crate::results::Trial;
use crate::workload::Cleanup;

const MOST_COMPILER_SHARE: f64 = 0.10;
const MOST_STOLEN_SHARE: f64 = 0.05;

const CAVEATS: [fn(&Trial) -> Option<String>; 6] = [
    |trial| {
        let why = trial.outcome.own_limit.as_ref()?.trim_end_matches('.');
        Some(format!("the load generator was itself the limit: {why}"))
    },
    |trial| (!trial.outcome.kept_up).then(|| "the rate was not kept up".to_owned()),
    |trial| trial.outcome.cut_short.then(|| "the disk budget cut the window short".to_owned()),
    |trial| {
        let share = percent(trial.outcome.removed_share.filter(|_| trial.outcome.lacks_cleanup())?);
        Some(format!("cleanup removed only {share} as much as was written in the window"))
    },
    |trial| {
        let share = trial.usage?.compiler_cpu.div_duration_f64(trial.usage?.cpu);
        (share > MOST_COMPILER_SHARE)
            .then(|| format!("the JVM was still compiling, with {} of its CPU", percent(share)))
    },
    |trial| {
        let share = trial.usage?.stolen_share;
        (share > MOST_STOLEN_SHARE)
            .then(|| format!("the hypervisor stole {} of the CPU time", percent(share)))
    },
];

pub(super) fn notes(study: &Study) -> Vec<String> {
    let trials = study.cases.iter().flat_map(|case| &case.trials);
    let verified: u64 = trials.map(|trial| trial.outcome.verified_records).sum();
    let checked = match study.workload.cleanup {
        Cleanup::None => "each came back once and in order",
        Cleanup::Retention => "each took one offset, and the retained ones came back in order",
        Cleanup::Compaction => "each took one offset, and the latest of every key came back",
    };
    let verified =
        (verified > 0).then(|| format!("{} records verified: {checked}.", grouped(verified)));
    let caveats = study.cases.iter().flat_map(|case| CAVEATS.map(|caveat| note(case, caveat)));
    [verified]
        .into_iter()
        .chain(caveats)
        .chain(study.sweeps.iter().map(fruitless))
        .flatten()
        .collect()
}

/// Rounds differ in their details, so the first one speaks for the rest.
fn note(case: &Case, caveat: fn(&Trial) -> Option<String>) -> Option<String> {
    let found: Vec<_> = case.trials.iter().filter_map(|trial| caveat(trial)).collect();
    let rounds = in_rounds(found.len(), case.trials.len());
    Some(format!("{}{}{rounds}: {}.", case.broker_and_mode(), at_rate(case.rate), found.first()?))
}

fn fruitless(sweep: &Case) -> Option<String> {
    let rounds = |with_probes: bool| {
        let trials = sweep.trials.iter().filter(|trial| with_probes || !trial.is_probe);
        trials.map(|trial| trial.round).collect::<BTreeSet<_>>().len()
    };
    let (all, fruitful) = (rounds(true), rounds(false));
    let rounds = in_rounds(all - fruitful, all);
    (fruitful < all)
        .then(|| format!("{}{rounds}: the search found no rate.", sweep.broker_and_mode()))
}

fn in_rounds(some: usize, all: usize) -> String {
    if all > 1 { format!(", in {some} of {all} rounds") } else { String::new() }
}
