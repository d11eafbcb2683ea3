//! Chooses which candidates to run, and which to recommend. It knows no broker and no clock.
//!
//! The best settings so far start as the defaults, and change one setting at a time. They run
//! between their challengers, so that a slow spell of the drive falls on both. Whatever wins must
//! then beat the defaults again, in fresh runs.

pub(crate) mod knobs;
mod moves;
#[cfg(test)]
pub(crate) mod tests;

use std::time::Duration;

use anyhow::{Result, ensure};

use self::knobs::RISKIER_FLUSH_MS;
pub(crate) use self::moves::{Move, Standing};
use crate::candidate::{Candidate, Choice, FLUSH_MS};
use crate::goals::{Goals, Miss};
use crate::reading::{Reading, Runs, Stage, Trial};

/// Fewer leave no run of a challenger a chance to look promising.
const FIRST_RUNS: usize = 3;
/// Of new moves, between two runs of the best settings.
const CHALLENGERS_IN_A_ROW: usize = 3;
const CONFIRMING_CHANCE: f64 = 0.05;
/// Of the time, unless that holds more or fewer pairs than these.
const CONFIRMING_SHARE: f64 = 0.35;
const WANTED_PAIRS: u32 = 5;
const MAX_PAIRS: u32 = 12;
/// Fewer can never show a gain.
pub(crate) const MIN_PAIRS: u32 = 3;
const MAX_CONFIRMING_SHARE: f64 = 0.5;

pub(crate) trait Lab {
    /// `None` if the time ran out first. A roll is timed only `with_roll`.
    fn run(
        &mut self,
        candidate: &Candidate,
        stage: Stage,
        with_roll: bool,
    ) -> Result<Option<Reading>>;

    fn time_left(&self) -> Duration;
}

#[derive(Debug)]
pub(crate) struct Findings {
    pub(crate) goals: Goals,
    /// With whatever the user has fixed.
    pub(crate) defaults: Candidate,
    pub(crate) trials: Vec<Trial>,
    pub(crate) moves: Vec<Move>,
    /// What the search put against the defaults.
    pub(crate) finalist: Option<Candidate>,
}

struct Search<'a> {
    lab: &'a mut dyn Lab,
    time_at_start: Duration,
    found: Findings,
}

/// `fixed` settings keep their values throughout.
pub(crate) fn search(
    lab: &mut dyn Lab,
    goals: Goals,
    fixed: &[Choice],
    mut choices: Vec<Choice>,
) -> Result<Findings> {
    let is_free = |name| fixed.iter().all(|it| it.name != name);
    choices.retain(|choice| is_free(choice.name));
    let found = Findings {
        goals,
        defaults: Candidate::default().with_all(fixed),
        trials: Vec::new(),
        moves: choices.into_iter().map(Move::new).collect(),
        finalist: None,
    };
    let mut search = Search { time_at_start: lab.time_left(), lab, found };
    search.start(is_free(FLUSH_MS))?;
    search.climb()?;
    search.confirm()?;
    let Findings { defaults, trials, .. } = &search.found;
    ensure!(
        goals.allows_loss(defaults, &Runs::among(trials, |it| it.candidate == *defaults)),
        "even with the settings that are fixed, more was unsynced than --max-loss allows"
    );
    Ok(search.found)
}

impl Search<'_> {
    fn start(&mut self, may_vary_flush: bool) -> Result<()> {
        let Findings { defaults, goals, .. } = &self.found;
        let is_ruled_out = |&ms: &u64| may_vary_flush && ms > goals.max_loss_ms;
        let riskier = RISKIER_FLUSH_MS.into_iter().filter(is_ruled_out);
        let mut first = vec![defaults.clone(); FIRST_RUNS - 1];
        first.extend(riskier.map(|ms| defaults.with(&Choice::new(FLUSH_MS, ms))));
        ensure!(
            self.run(&self.found.defaults.clone(), Stage::Search)?,
            "the time ran out before one run had ended; raise --budget"
        );
        for candidate in first {
            if self.may_search(1) {
                self.run(&candidate, Stage::Search)?;
            }
        }
        Ok(())
    }

    fn climb(&mut self) -> Result<()> {
        let (mut best, mut in_a_row) = (self.found.defaults.clone(), 0);
        while let Some(next) = self.next_move(&best) {
            let Move { choice, standing, .. } = &self.found.moves[next];
            let challenger = best.with(choice);
            let is_bests_turn =
                *standing == Standing::Promising || in_a_row == CHALLENGERS_IN_A_ROW;
            if !self.may_search(1 + u32::from(is_bests_turn))
                || (is_bests_turn && !self.run(&best, Stage::Search)?)
                || !self.run(&challenger, Stage::Search)?
            {
                break;
            }
            in_a_row = if is_bests_turn { 1 } else { in_a_row + 1 };

            let Findings { goals, trials, moves, .. } = &mut self.found;
            moves[next].judge(&best, goals, trials);
            if moves[next].standing == Standing::Adopted {
                best = challenger;
            }
            self.found.finalist = self.finalist(&best);
        }
        Ok(())
    }

    /// With nothing proven, the confirmation is free to settle the likeliest move.
    fn finalist(&self, best: &Candidate) -> Option<Candidate> {
        if *best != self.found.defaults {
            return Some(best.clone());
        }
        let promising = self.found.moves.iter().filter_map(|it| Some((it.promise(best)?, it)));
        promising.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, it)| best.with(&it.choice))
    }

    fn next_move(&self, best: &Candidate) -> Option<usize> {
        let turns = self.found.moves.iter().map(|it| it.turn(best)).enumerate();
        let turns = turns.filter_map(|(index, turn)| Some((turn?, index)));
        Some(turns.min_by(|a, b| a.partial_cmp(b).expect("gains are finite"))?.1)
    }

    /// Judged only at the end, since a verdict after each pair would give luck many tries.
    fn confirm(&mut self) -> Result<()> {
        let Findings { defaults, finalist, .. } = &self.found;
        let mut pair = Vec::from_iter(finalist.iter().chain([defaults]).cloned());
        for _ in 0..MAX_PAIRS {
            if self.lab.time_left() < self.time_of_a_run() * pair.len() as u32 {
                break;
            }
            for candidate in &pair {
                self.run(candidate, Stage::Confirmation)?;
            }
            pair.reverse();
        }
        Ok(())
    }

    /// Whether it ended in time.
    fn run(&mut self, candidate: &Candidate, stage: Stage) -> Result<bool> {
        let is_new = self.found.trials.iter().all(|it| it.candidate != *candidate);
        let Some(reading) = self.lab.run(candidate, stage, is_new)? else { return Ok(false) };
        self.found.trials.push(Trial { stage, candidate: candidate.clone(), reading });
        Ok(true)
    }

    fn time_of_a_run(&self) -> Duration {
        (self.time_at_start - self.lab.time_left()) / self.found.trials.len() as u32
    }

    /// Whether that many more runs leave enough time to confirm.
    fn may_search(&self, runs: u32) -> bool {
        let (run, time) = (self.time_of_a_run(), self.time_at_start);
        let kept = match self.found.finalist {
            Some(_) => {
                time.mul_f64(CONFIRMING_SHARE).clamp(run * 2 * WANTED_PAIRS, run * 2 * MAX_PAIRS)
            }
            None => run * 2 * MIN_PAIRS,
        };
        self.lab.time_left() > kept.min(time.mul_f64(MAX_CONFIRMING_SHARE)) + run * runs
    }
}

impl Findings {
    /// The finalist, if it beat the defaults afresh, never broke `--max-loss` and gives up no goal.
    pub(crate) fn winner(&self) -> Option<&Candidate> {
        let finalist =
            self.finalist.as_ref().filter(|it| self.is_safe(it) && self.given_up(it).is_none())?;
        let [own, base] = [finalist, &self.defaults].map(|it| self.runs(it, Stage::Confirmation));
        self.goals.compare(&own, &base)?.shows_gain(CONFIRMING_CHANCE).then_some(finalist)
    }

    /// A goal that it missed in the confirmation, where the defaults meet them all.
    pub(crate) fn given_up(&self, finalist: &Candidate) -> Option<Miss> {
        let misses = self.goals.misses(&self.runs(finalist, Stage::Confirmation));
        let is_met_by_defaults = self.goals.misses(&self.all_runs(&self.defaults)).is_empty();
        misses.into_iter().next().filter(|_| is_met_by_defaults)
    }

    pub(crate) fn recommended(&self) -> &Candidate {
        self.winner().unwrap_or(&self.defaults)
    }

    pub(crate) fn is_safe(&self, candidate: &Candidate) -> bool {
        self.goals.allows_loss(candidate, &self.all_runs(candidate))
    }

    /// The runs that say what to expect. No choice has flattered those of the defaults.
    pub(crate) fn evidence(&self) -> Runs<'_> {
        match self.winner() {
            Some(winner) => self.runs(winner, Stage::Confirmation),
            None => self.all_runs(&self.defaults),
        }
    }

    pub(crate) fn misses(&self) -> Vec<Miss> {
        self.goals.misses(&self.evidence())
    }

    pub(crate) fn runs(&self, candidate: &Candidate, stage: Stage) -> Runs<'_> {
        Runs::of(&self.trials, candidate, stage)
    }

    pub(crate) fn all_runs(&self, candidate: &Candidate) -> Runs<'_> {
        Runs::among(&self.trials, |it| it.candidate == *candidate)
    }
}
