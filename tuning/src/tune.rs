//! `skidway-tune`: measures the drive, searches within the budget, and writes what it found.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use skidway_bench::disk::Survey;
use skidway_bench::wait;

use crate::candidate::{Candidate, FLUSH_MS};
use crate::goals::Goals;
use crate::lab::{self, Plan, RealLab};
use crate::reading::{Reading, Stage};
use crate::report::{self, Method, Out};
use crate::search::{Lab, knobs, search};

const BUDGETS: RangeInclusive<Duration> = Duration::from_secs(10)..=Duration::from_secs(24 * 3600);
/// The broker keeps a longer bound by keeping this one.
const MAX_LOSS: Duration = Duration::from_secs(24 * 3600);
const USUAL_P99: Duration = Duration::from_millis(5);
const WINDOWS_IN_A_BUDGET: u32 = 150;
const SHORTEST_WINDOW: Duration = Duration::from_millis(600);
const LONGEST_WINDOW: Duration = Duration::from_secs(30);
const SURVEY_SHARE: f64 = 0.05;
const LONGEST_SURVEY: Duration = Duration::from_secs(30);
/// Kept back to remove the folder and write the report.
const TIME_TO_FINISH: Duration = Duration::from_secs(2);

#[derive(Args, Debug)]
#[group(skip)]
pub(crate) struct Options {
    /// The goal for the 99th percentile of acknowledgements [default: 5ms and the workload's
    /// linger; none at full speed]
    #[arg(long, value_parser = humantime::parse_duration)]
    p99: Option<Duration>,
    /// The most acknowledged writes that a power cut may take. At 0, every write is synced
    #[arg(long, default_value = "0ms", value_parser = humantime::parse_duration)]
    max_loss: Duration,
    /// The goal for a restart after kill -9
    #[arg(long, default_value = "10s", value_parser = humantime::parse_duration)]
    max_recovery: Duration,
    /// How long to take in all, from 10s to 24h
    #[arg(long, default_value = "5m", value_parser = humantime::parse_duration)]
    budget: Duration,
}

/// A lab whose run is broken off when the time is up.
struct Budgeted {
    lab: RealLab,
    defaults: Candidate,
    deadline: Instant,
    is_up: Arc<AtomicBool>,
}

/// Tells whether the goals are met.
pub(crate) fn run(shared: &lab::Options, options: &Options) -> Result<bool> {
    let Options { budget, .. } = *options;
    ensure!(BUDGETS.contains(&budget), "--budget must be from 10s to 24h");
    let (started, window) = (Instant::now(), budget / WINDOWS_IN_A_BUDGET);
    let plan = shared.plan(window.clamp(SHORTEST_WINDOW, LONGEST_WINDOW))?;
    let goals = options.goals(&plan)?;
    let defaults = Candidate::default().with_all(&plan.fixed);
    ensure!(
        defaults.loss_bound_ms() <= goals.max_loss_ms,
        "{} is fixed, which needs a --max-loss of at least as much",
        defaults.get(FLUSH_MS)
    );
    shared.check_room_for(&defaults)?;
    let out = Out::claim(&shared.out)?;

    let mut budgeted = Budgeted::new(RealLab::open(shared, &plan)?, defaults, started + budget);
    let method = Method::new(shared, &plan, &budgeted.lab);
    let survey = budgeted.survey(budget.mul_f64(SURVEY_SHARE).min(LONGEST_SURVEY))?;
    let choices = knobs::choices(goals.max_loss_ms, survey.best_writes());
    let found = search(&mut budgeted, goals, &plan.fixed, choices)?;
    drop(budgeted);

    print!("{}", report::write_tuning(out, &method, &survey, &found)?);
    Ok(found.misses().is_empty())
}

impl Options {
    fn goals(&self, plan: &Plan) -> Result<Goals> {
        let ms = |duration: Duration| duration.as_secs_f64() * 1e3;
        ensure!(self.max_loss <= MAX_LOSS, "--max-loss must be at most 24h");
        ensure!(!self.max_recovery.is_zero(), "--max-recovery must be more than 0");
        ensure!(self.p99 != Some(Duration::ZERO), "--p99 must be more than 0");
        // At full speed, latency is mostly the time that the producers' own queue takes.
        let p99 = self.p99.or(plan.rate.map(|_| USUAL_P99 + plan.workload.linger));
        Ok(Goals {
            records_per_second: plan.rate,
            p99_ms: p99.map(ms),
            max_loss_ms: self.max_loss.as_millis() as u64,
            max_recovery_ms: ms(self.max_recovery),
        })
    }
}

impl Budgeted {
    fn new(mut lab: RealLab, defaults: Candidate, ends: Instant) -> Self {
        lab.display.ends = Some(ends);
        let (deadline, is_up) = (ends - TIME_TO_FINISH, Arc::new(AtomicBool::new(false)));
        let flag = is_up.clone();
        thread::spawn(move || {
            thread::sleep(deadline.saturating_duration_since(Instant::now()));
            flag.store(!wait::interrupted(), SeqCst);
            wait::interrupt();
        });
        Self { lab, defaults, deadline, is_up }
    }

    fn survey(&mut self, time: Duration) -> Result<Survey> {
        let survey = self.lab.survey(time);
        ensure!(
            !self.is_up.load(SeqCst),
            "the time ran out in measuring the drive; raise --budget"
        );
        survey.inspect(|survey| self.lab.display.note(&report::drive_in_brief(survey)))
    }
}

impl Lab for Budgeted {
    fn run(
        &mut self,
        candidate: &Candidate,
        stage: Stage,
        with_roll: bool,
    ) -> Result<Option<Reading>> {
        if self.is_up.load(SeqCst) {
            return Ok(None);
        }
        let verb = if stage == Stage::Confirmation { "confirming" } else { "trying" };
        let task = format!("{verb} {}", candidate.label(&self.defaults));
        match self.lab.measure(task, candidate, with_roll) {
            Err(_) if self.is_up.load(SeqCst) => Ok(None),
            reading => reading.map(Some),
        }
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}
