//! What a search found, in sentences.

use crate::candidate::{Candidate, FLUSH_MESSAGES, FLUSH_MS};
use crate::goals::Miss;
use crate::reading::{Runs, Stage, candidates};
use crate::search::{Findings, MIN_PAIRS, Move, Standing};

/// The choice first, then the goals.
pub(super) fn summary(found: &Findings) -> Vec<String> {
    let misses = found.misses();
    let goals = match misses.split_first() {
        None => format!(
            "The goals are met, over {}. Recovery was timed after one short run, and takes longer \
             after more writes.",
            runs(found.evidence().count())
        ),
        Some((binding, others)) => {
            let others = others.iter().map(|it| format!(" It also misses {}.", it.describe()));
            format!(
                "No candidate was shown to meet the goals. The one that binds is {}. \
                 The nearest that could be confirmed is {}.{}",
                binding.describe(),
                found.recommended().label(&found.defaults),
                String::from_iter(others)
            )
        }
    };
    [choice(found), goals].into_iter().chain(price_of_safety(found, &misses)).collect()
}

fn choice(found: &Findings) -> String {
    let Some(finalist) = &found.finalist else {
        return match found.moves.iter().filter(|it| it.base.is_some()).count() {
            0 => "Keep the defaults: there was no time to try a change. Raise --budget.".to_owned(),
            tried => format!(
                "Keep the defaults: of {} changes, {tried} were tried, and none was shown to gain more than the noise.",
                found.moves.len()
            ),
        };
    };
    let label = finalist.label(&found.defaults);
    let [own, base] = [finalist, &found.defaults].map(|it| found.runs(it, Stage::Confirmation));
    let pairs = own.count().min(base.count());
    if !found.is_safe(finalist) {
        format!("Keep the defaults: {label} left more unsynced than --max-loss allows.")
    } else if let Some(miss) = found.given_up(finalist) {
        format!("Keep the defaults: {label} missed {}.", miss.describe())
    } else if pairs < MIN_PAIRS as usize {
        format!("Keep the defaults: there was no time to confirm {label}. Raise --budget.")
    } else if found.winner().is_some() {
        format!(
            "Use {label}. In {pairs} alternating pairs of runs, {}.",
            change(found, &own, &base)
        )
    } else {
        format!(
            "Keep the defaults. In {pairs} alternating pairs of runs with {label}, {}: \
             any gain is inside the noise.",
            change(found, &own, &base)
        )
    }
}

/// Where a riskier candidate met the goals that the safe ones miss.
fn price_of_safety(found: &Findings, misses: &[Miss]) -> Option<String> {
    let is_riskier = |it: &&Candidate| !misses.is_empty() && !found.is_safe(it);
    let riskier = candidates(&found.trials).into_iter().filter(is_riskier);
    let meeting = riskier.filter(|it| found.goals.misses(&found.all_runs(it)).is_empty());
    let safest = meeting.min_by_key(|it| it.loss_bound_ms())?;
    Some(format!(
        "They were met with {}, in {}, but --max-loss rules that out.",
        safest.label(&found.defaults),
        runs(found.all_runs(safest).count())
    ))
}

/// Why a searched setting has the value that it has.
pub(super) fn reason(found: &Findings, name: &'static str) -> String {
    let (recommended, max_loss_ms) = (found.recommended(), found.goals.max_loss_ms);
    let (chosen, default) = (recommended.get(name), found.defaults.get(name));
    let moves = Vec::from_iter(found.moves.iter().filter(|it| it.choice.name == name));
    let tried = moves.iter().filter_map(|it| Some((*it, it.base.as_ref()?)));
    if let Some((it, base)) = tried.clone().find(|(it, _)| it.choice == chosen) {
        let [own, before] = [&base.with(&it.choice), base].map(|it| found.all_runs(it));
        let (was, change) = (base.get(name).shown(), change(found, &own, &before));
        let default = default.shown();
        return format!(
            "{} in place of {was}: {change}. The default is {default}.",
            chosen.shown()
        );
    }

    let outcomes = Vec::from_iter(tried.map(|(it, base)| outcome(found, it, base)));
    let why = match name {
        _ if !outcomes.is_empty() => outcomes.join(" "),
        FLUSH_MS if max_loss_ms == 0 => "Any other value would break --max-loss 0ms.".to_owned(),
        FLUSH_MESSAGES if recommended.loss_bound_ms() == 0 => {
            "It has no effect while every write is synced.".to_owned()
        }
        _ => "The budget left no time to try another value.".to_owned(),
    };
    format!("The default. {why}")
}

fn outcome(found: &Findings, tried: &Move, base: &Candidate) -> String {
    let [own, before] = [&base.with(&tried.choice), base].map(|it| found.all_runs(it));
    let verdict = match tried.standing {
        _ if !found.is_safe(&base.with(&tried.choice)) => "broke --max-loss",
        Standing::Dropped => "was no better",
        Standing::Adopted => "was not confirmed",
        Standing::Promising => "looked better, but was not confirmed",
        _ if own.count() < MIN_PAIRS as usize => "had too few runs to tell",
        _ => "was inside the noise",
    };
    let change = change(found, &own, &before);
    format!("{} {verdict} ({change}, in {}).", tried.choice.shown(), runs(own.count()))
}

/// In the medians of the objective, and of any other figure whose goal the base misses.
fn change(found: &Findings, own: &Runs, base: &Runs) -> String {
    let mut figures = vec![found.goals.objective()];
    for miss in found.goals.misses(base) {
        if !figures.contains(&miss.figure) {
            figures.push(miss.figure);
        }
    }
    let changes = figures.into_iter().filter_map(|figure| {
        let [own, base] = [own.median(figure)?, base.median(figure)?].map(|it| figure.show(it));
        Some(format!("{} was {own} against {base}", figure.words().0))
    });
    Vec::from_iter(changes).join(" and ")
}

fn runs(count: usize) -> String {
    format!("{count} run{}", if count == 1 { "" } else { "s" })
}
