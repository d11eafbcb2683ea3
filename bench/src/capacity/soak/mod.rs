//! `skidway-bench soak`: whether memory or latency creeps up under a steady load with retention on.

mod periods;
mod turns;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use hdrhistogram::Histogram;

use self::periods::{PERIODS, Periods};
use self::turns::Turns;
use super::verdicts::Verdicts;
use crate::load::{KEPT_UP, Session, Target};
use crate::options::{Load, Page};
use crate::proc::Proc;
use crate::results::{Outcome, ms_at};
use crate::rig::{self, Rig};
use crate::workload::{Rate, Workload};

const SECTIONS: [&str; 3] = ["soak", "soak-turns", "soak-targets"];

/// How many times its value on a young broker a latency may be on an old one.
const FLAT_LATENCY: f64 = 1.25;

/// Of what was written in the window. Less would mean that the logs were still growing.
const LEAST_REMOVED: f64 = 0.9;

/// The warm-up fills the cache, and takes each log to its retention.
const CHANGES: [(&str, &str); 4] = [
    ("cleanup", "retention"),
    ("topic.segment.bytes", "8388608"),
    ("topic.retention.bytes", "33554432"),
    ("warm_up", "90s"),
];
const PROMPT_RETENTION: [(&str, &str); 2] =
    [("log.retention.check.interval.ms", "1000"), ("log.initial.task.delay.ms", "0")];

#[derive(Args, Debug)]
#[command(mut_arg("rounds", |rounds| rounds.default_value("1")))]
pub struct Options {
    /// How long the load lasts after its warm-up, in each round
    #[arg(long, default_value = "30m", value_parser = humantime::parse_duration)]
    duration: Duration,
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    page: Page,
}

struct Soak<'a> {
    rig: Rig<'a>,
    load: &'a Load,
    workload: Workload,
    rate: u64,
}

pub fn run(options: &Options) -> Result<()> {
    let Options { duration, load, page, .. } = options;
    page.check(&SECTIONS)?;
    let least = Duration::from_secs(2 * PERIODS as u64);
    ensure!(*duration >= least, "{PERIODS} periods need a --duration of {least:?} or more");
    let workload = load.varied_workload("steady", &CHANGES)?;
    let rate = match &workload.rate {
        Rate::Fixed(rates) if rates.len() == 1 => rates[0],
        _ => bail!("a soak needs one fixed rate, such as --set rate=20000"),
    };
    let (warm_up, summary) = (workload.warm_up, workload.summary());
    let soak = Soak { rig: Rig::for_load(&options.rig, load)?, load, workload, rate };

    let (mut periods, mut turns, mut removed) = (Periods::default(), Turns::after(*duration), 1f64);
    for round in 1..=options.rig.rounds {
        soak.with_broker(&format!("round {round}"), |soaked, process| {
            let outcome = periods.add_round(process, || soaked.window(warm_up, *duration))?;
            ensure!(outcome.kept_up, "the broker fell behind the load");
            removed = removed.min(outcome.removed_share.context("the workload has no cleanup")?);
            soak.ensure_kept_up(&[outcome])?;
            let task = format!("round {round}, in turns");
            soak.with_broker(&task, |new, _| {
                turns
                    .add_round(soaked, new, warm_up)?
                    .iter()
                    .try_for_each(|it| soak.ensure_kept_up(it))
            })
        })?;
    }
    drop(soak);

    let mut table = periods.table(*duration);
    table.notes.push(format!("The load: {summary}."));
    page.show(SECTIONS[0], &table)?;
    println!();
    page.show(SECTIONS[1], &turns.table())?;

    let mut verdicts = Verdicts::new();
    periods.judge(&mut verdicts);
    turns.judge(&mut verdicts);
    verdicts.at_least("Removed by retention, over what was written", removed, LEAST_REMOVED);
    verdicts.conclude(page, SECTIONS[2])
}

impl Soak<'_> {
    /// Starts a broker, and connects the workload's clients to it.
    fn with_broker(
        &self,
        task: &str,
        script: impl FnOnce(&mut Session<'_, '_>, &Proc) -> Result<()>,
    ) -> Result<()> {
        let Self { rig, load, workload, rate } = self;
        let subject = rig.start_skidway(1, rig.launch(&PROMPT_RETENTION))?;
        let target = Target { budget_bytes: u64::MAX, ..load.target(subject.bootstrap()) };
        let process = subject.broker().process.proc();
        let script = |session: &mut Session<'_, '_>| script(session, &process);
        rig.watch(&subject, task, |probe| target.hold(workload, Some(*rate), probe, script))?;
        Ok(())
    }

    /// Over all the windows together, since one short turn may hold a pause.
    fn ensure_kept_up(&self, windows: &[Outcome]) -> Result<()> {
        let sum = |of: fn(&Outcome) -> f64| windows.iter().map(of).sum::<f64>();
        let due = sum(|it| it.elapsed.as_secs_f64()) * self.rate as f64;
        let produced = sum(|it| it.produced.records as f64);
        ensure!(produced >= due * KEPT_UP, "a broker did not keep up with the load");
        // Retention would otherwise hide a consumer that falls ever further behind.
        let due = produced * self.workload.consumer_groups as f64;
        let is_read = sum(|it| it.consumed.records as f64) >= due * KEPT_UP;
        ensure!(is_read, "the consumers did not keep up with the producers");
        Ok(())
    }
}

/// It is not a number if nothing was timed.
fn timed_ms_at(micros: &Histogram<u64>, quantile: f64) -> f64 {
    if micros.is_empty() { f64::NAN } else { ms_at(micros, quantile) }
}
