//! The search against a model drive, whose best settings are known and whose runs are noisy.

use std::time::Duration;

use anyhow::Result;
use bytesize::{KIB, MIB};
use distrs::Normal;
use skidway_bench::disk::SyncedWrites;

use super::{Findings, Lab, Standing, knobs, search};
use crate::candidate::{Candidate, Choice, FLUSH_MS};
use crate::goals::Goals;
use crate::reading::{Figure, Reading, Stage};
use crate::statistics::spread;

const SEEDS: u64 = 100;
const RUN: Duration = Duration::from_secs(3);
const FIVE_MINUTES: Duration = Duration::from_secs(300);
const BYPASS: &str = "skidway.journal.bypass.bytes";
const DEPTH: &str = "skidway.write.depth";
const SEGMENT: &str = "log.segment.bytes";

pub(crate) const AT_A_RATE: Goals = Goals {
    records_per_second: Some(1000),
    p99_ms: Some(20.0),
    max_loss_ms: 0,
    max_recovery_ms: 1e4,
};
const AT_FULL_SPEED: Goals = Goals { records_per_second: None, p99_ms: None, ..AT_A_RATE };

/// With the defaults its p99 is 10 ms, it takes 100 MiB/s and it recovers in a second.
#[derive(Clone)]
pub(crate) struct Drive {
    /// A choice multiplies latency by this, and divides throughput.
    pub(crate) effects: Vec<(Choice, f64)>,
    /// The share of `flush.ms` that is unsynced at worst.
    pub(crate) unsynced_share: f64,
}

struct Model {
    drive: Drive,
    random: fastrand::Rng,
    /// The logarithm of how slow the present spell is.
    spell: f64,
    left: Duration,
}

impl Drive {
    pub(crate) fn with(effects: &[(&'static str, u64, f64)]) -> Self {
        let effects =
            effects.iter().map(|&(name, value, factor)| (Choice::new(name, value), factor));
        Self { effects: effects.collect(), unsynced_share: 0.6 }
    }

    /// Two settings help, each with a best value, and others hurt.
    pub(crate) fn tunable() -> Self {
        Self::with(&[
            (BYPASS, MIB, 1.5),
            (BYPASS, 256 * KIB, 1.2),
            (BYPASS, 16 * KIB, 0.65),
            (BYPASS, 0, 3.0),
            (DEPTH, 4, 0.7),
            (DEPTH, 64, 1.4),
            (SEGMENT, 16 * MIB, 1.3),
            (FLUSH_MS, 10, 0.8),
            (FLUSH_MS, 100, 0.5),
            (FLUSH_MS, 1000, 0.4),
        ])
    }

    pub(crate) fn tune(&self, goals: Goals, time: Duration, seed: u64) -> Findings {
        let mut model = self.model(time, seed);
        let best_writes = SyncedWrites { block_bytes: 512 * KIB, depth: 16, bytes_per_second: 0.0 };
        search(&mut model, goals, &[], knobs::choices(goals.max_loss_ms, best_writes)).unwrap()
    }

    fn model(&self, left: Duration, seed: u64) -> Model {
        Model { drive: self.clone(), random: fastrand::Rng::with_seed(seed), spell: 0.0, left }
    }

    fn tune_often(&self, goals: Goals, time: Duration) -> Vec<Findings> {
        (0..SEEDS).map(|seed| self.tune(goals, time, seed)).collect()
    }
}

impl Model {
    /// 8% from run to run, slow spells of 7% that last a few runs, and a stall in one run of 25.
    fn noise(&mut self) -> f64 {
        let [drift, own] = [(); 2].map(|()| Normal::ppf(self.random.f64().max(1e-9), 0.0, 1.0));
        self.spell = 0.7 * self.spell + 0.05 * drift;
        let stall = if self.random.u32(..25) == 0 { 4.0 } else { 1.0 };
        (self.spell + 0.08 * own).exp() * stall
    }
}

impl Lab for Model {
    fn run(&mut self, candidate: &Candidate, _: Stage, with_roll: bool) -> Result<Option<Reading>> {
        let took = RUN.mul_f64(0.8 + 0.4 * self.random.f64());
        let is_in_time = took <= self.left;
        self.left = self.left.saturating_sub(took);
        let chosen = self.drive.effects.iter().filter(|(it, _)| candidate.get(it.name) == *it);
        let slowness = chosen.map(|(_, factor)| factor).product::<f64>() * self.noise();
        let has_small_segments = candidate.get(SEGMENT) == Choice::new(SEGMENT, 16 * MIB);
        let unsynced_ms = candidate.loss_bound_ms() as f64 * self.drive.unsynced_share;
        Ok(is_in_time.then_some(Reading {
            records_per_second: 1000.0,
            mib_per_second: 100.0 / slowness,
            p99_ms: 10.0 * slowness,
            p99_9_ms: 20.0 * slowness,
            unsynced_ms,
            unsynced_kib: unsynced_ms * 100.0,
            write_amplification: 2.0,
            roll_stall_ms: with_roll.then_some(30.0),
            recovery_ms: if has_small_segments { 200.0 } else { 1000.0 },
            ..Reading::default()
        }))
    }

    fn time_left(&self) -> Duration {
        self.left
    }
}

fn candidate(choices: &[(&'static str, u64)]) -> Candidate {
    let choices = Vec::from_iter(choices.iter().map(|&(name, value)| Choice::new(name, value)));
    Candidate::default().with_all(&choices)
}

#[track_caller]
fn assert_mostly(all: &[Findings], percent: usize, holds: impl Fn(&Findings) -> bool) {
    let failing = Vec::from_iter((0..all.len()).filter(|&seed| !holds(&all[seed])));
    eprintln!("{} of {} seeds fail", failing.len(), all.len());
    assert!(failing.len() * 100 <= all.len() * (100 - percent), "not for the seeds {failing:?}");
}

#[test]
fn the_best_settings_are_found_through_the_noise() {
    let best = candidate(&[(BYPASS, 16 * KIB), (DEPTH, 4)]);
    for goals in [AT_A_RATE, AT_FULL_SPEED] {
        let all = Drive::tunable().tune_often(goals, FIVE_MINUTES);
        assert_mostly(&all, 80, |found| *found.recommended() == best);
        assert_mostly(&all, 95, |found| found.winner().is_some());
        let is_harmful = |choice: &Choice| {
            Drive::tunable().effects.iter().any(|it| it.0 == *choice && it.1 > 1.0)
        };
        assert_mostly(&all, 100, |it| {
            !it.recommended().changes_from(&it.defaults).iter().any(is_harmful)
        });
    }
}

#[test]
fn where_no_setting_matters_the_defaults_are_kept() {
    let all = Drive::with(&[]).tune_often(AT_A_RATE, FIVE_MINUTES);
    assert_mostly(&all, 95, |found| found.winner().is_none());
}

#[test]
fn a_short_search_still_finds_a_large_gain() {
    let goals = Goals { max_loss_ms: 100, ..AT_A_RATE };
    let all = Drive::tunable().tune_often(goals, RUN * 30);
    assert_mostly(&all, 70, |found| found.recommended().loss_bound_ms() == 100);
}

#[test]
fn nothing_that_breaks_max_loss_is_picked_however_fast_it_is() {
    for (max_loss_ms, unsynced_share, most_ms) in [(0, 0.6, 0), (100, 0.6, 100), (100, 1.5, 10)] {
        let drive = Drive { unsynced_share, ..Drive::tunable() };
        let all = drive.tune_often(Goals { max_loss_ms, ..AT_A_RATE }, FIVE_MINUTES);
        assert_mostly(&all, 100, |found| found.recommended().loss_bound_ms() <= most_ms);
        assert_mostly(&all, 60, |found| found.recommended().loss_bound_ms() == most_ms);
    }
}

#[test]
fn poor_candidates_get_few_runs() {
    let all = Drive::tunable().tune_often(AT_A_RATE, FIVE_MINUTES * 4);
    assert_mostly(&all, 100, |found| {
        let poor = Choice::new(BYPASS, 0);
        let runs = found.trials.iter().filter(|it| it.candidate.get(BYPASS) == poor).count();
        runs <= 4
            && found.moves.iter().any(|it| it.choice == poor && it.standing == Standing::Dropped)
    });
}

#[test]
fn a_goal_is_met_even_at_a_cost_in_speed() {
    let goals = Goals { max_recovery_ms: 500.0, ..AT_A_RATE };
    let all = Drive::with(&[(SEGMENT, 16 * MIB, 1.3)]).tune_often(goals, FIVE_MINUTES);
    assert_mostly(&all, 90, |found| found.misses().is_empty());
}

#[test]
fn when_nothing_meets_the_goals_the_furthest_binds_and_the_nearest_is_shown() {
    let goals = Goals { p99_ms: Some(1.0), max_recovery_ms: 900.0, ..AT_A_RATE };
    let all =
        Drive::with(&[(DEPTH, 4, 0.5), (SEGMENT, 16 * MIB, 9.0)]).tune_often(goals, FIVE_MINUTES);
    assert_mostly(&all, 100, |found| {
        Vec::from_iter(found.misses().iter().map(|it| it.goal)) == ["--p99", "--max-recovery"]
    });
    assert_mostly(&all, 90, |found| found.recommended().get(DEPTH).value == "4");
}

#[test]
fn any_budget_leaves_time_to_confirm_and_the_confirmation_alternates() {
    for runs in [6, 10, 30, 100, 1000] {
        let all = Drive::tunable().tune_often(AT_A_RATE, RUN * runs);
        assert_mostly(&all, 100, |found| {
            let fresh = found.trials.iter().filter(|it| it.stage == Stage::Confirmation);
            let order = Vec::from_iter(fresh.map(|it| it.candidate == found.defaults));
            let alternates =
                order.iter().zip([false, true, true, false].iter().cycle()).all(|(a, b)| a == b);
            order.len() >= (runs as usize / 4).min(4) && (alternates || found.finalist.is_none())
        });
    }
    let mut model = Drive::tunable().model(RUN / 2, 0);
    let error = search(&mut model, AT_A_RATE, &[], Vec::new()).unwrap_err();
    assert!(error.to_string().ends_with("raise --budget"), "{error}");
}

#[test]
fn a_fixed_setting_never_changes() {
    let fixed = [Choice::new(DEPTH, 64), Choice::new(FLUSH_MS, 0)];
    let choices = vec![Choice::new(DEPTH, 4), Choice::new(BYPASS, 16 * KIB)];
    let found =
        search(&mut Drive::tunable().model(FIVE_MINUTES, 1), AT_A_RATE, &fixed, choices).unwrap();
    assert!(found.trials.iter().all(|it| it.candidate.with_all(&fixed) == it.candidate));
    assert_eq!(*found.recommended(), candidate(&[(DEPTH, 64), (BYPASS, 16 * KIB)]));
}

#[test]
fn further_runs_fall_within_the_stated_spread() {
    let all = Drive::tunable().tune_often(AT_A_RATE, FIVE_MINUTES);
    let within = all.iter().zip(SEEDS..).map(|(found, seed)| {
        let (least, most) = spread(&found.evidence().values(Figure::P99)).unwrap();
        let mut model = Drive::tunable().model(RUN * 100, seed);
        let mut run = || model.run(found.recommended(), Stage::Sweep, false).unwrap().unwrap();
        (0..20).filter(|_| (least..most).contains(&run().p99_ms)).count()
    });
    let share = within.sum::<usize>() as f64 / (all.len() * 20) as f64;
    assert!((0.88..0.99).contains(&share), "{share}");
}

#[test]
fn a_faster_finalist_does_not_win_by_giving_up_a_goal() {
    let mut found = Drive::tunable().tune(AT_A_RATE, FIVE_MINUTES, 1);
    let winner = found.winner().unwrap().clone();
    let last = found.trials.iter_mut().rfind(|it| it.candidate == winner).unwrap();
    last.reading.recovery_ms = 2.0 * AT_A_RATE.max_recovery_ms;
    assert_eq!((found.winner(), found.misses()), (None, vec![]));
}
