//! `skidway-bench cores`: what a second core costs Skidway, and how evenly the two work.
//!
//! The same load goes to one core and then to two. The load shares their CPUs, so this
//! compares CPU time and says nothing of how throughput scales.

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;

use crate::Launch;
use crate::options::{Load, Page};
use crate::report::{Cell, Samples, Table};
use crate::results::{Mode, Trial};
use crate::rig::{self, Rig, Subject};

const SECTION: &str = "cores";

/// A label, a built-in workload and changes to it. With one partition to a request, half of the
/// requests hop to the other core; with many, nearly all do.
type Case = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

const CASES: [Case; 5] = [
    ("2,000 lone records a second", "steady", &[("rate", "2000"), LONE, ONE_EACH, NO_READERS]),
    ("20,000 lone records a second", "steady", &[DEEP, LONE, ONE_EACH, NO_READERS]),
    ("lone records at full speed", "bulk", &[("producers", "64"), LONE, ONE_EACH]),
    ("ingest", "ingest", &[("duration", "5s")]),
    ("bulk", "bulk", &[]),
];
const LONE: (&str, &str) = ("batch_size", "0");
const ONE_EACH: (&str, &str) = ("request_size", "1");
const NO_READERS: (&str, &str) = ("consumer_groups", "0");
const DEEP: (&str, &str) = ("producers", "16");

#[derive(Args, Debug)]
pub struct Options {
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    page: Page,
}

#[derive(Default)]
struct Row {
    /// On one core, and on two.
    micros_per_record: [Samples; 2],
    busier_percent: Samples,
}

pub fn run(options: &Options) -> Result<()> {
    options.page.check(&[SECTION])?;
    let rig = Rig::for_load(&options.rig, &options.load)?;
    let mut rows = CASES.map(|_| Row::default());
    for round in 1..=options.rig.rounds {
        for ((_, name, changes), row) in CASES.iter().zip(&mut rows) {
            let workload = options.load.varied_workload(name, changes)?;
            for (cores, costs) in (1..).zip(&mut row.micros_per_record) {
                let launch = rig.launch(&[("skidway.cores", &cores.to_string())]);
                let subject = rig.start_skidway(1, Launch { cpu: None, ..launch })?;
                let trials = rig.measure(&subject, &options.load, &workload, Mode::Timed, round)?;
                costs.add(micros_per_record(&trials)?);
                if cores == 2 {
                    row.busier_percent.add(busier_share(&subject)? * 100.0);
                }
            }
        }
    }
    drop(rig);

    let header = ["Load", "One core", "Two cores", "Two/one", "Busier core, % of both"];
    let mut table = Table::new("Broker CPU per record in µs, timed", header);
    for ((label, ..), Row { micros_per_record: [one, two], busier_percent }) in
        CASES.iter().zip(&rows)
    {
        let ratio = Cell::ratio(two, one);
        table.rows.push(vec![
            (*label).into(),
            one.into(),
            two.into(),
            ratio,
            busier_percent.into(),
        ]);
    }
    options.page.show(SECTION, &table)
}

fn micros_per_record(trials: &[Trial]) -> Result<f64> {
    let measured =
        trials.last().and_then(|trial| Some((trial.usage?.cpu, trial.outcome.produced.records)));
    let (cpu, records) = measured.context("nothing was measured")?;
    Ok(cpu.as_secs_f64() * 1e6 / records as f64)
}

fn busier_share(subject: &Subject) -> Result<f64> {
    let time = |name| -> Result<Duration> {
        subject.broker().process.proc().threads(name)?.iter().map(|thread| thread.cpu_time()).sum()
    };
    let (first, second) = (time("core-0")?, time("core-1")?);
    Ok(first.max(second).div_duration_f64(first + second))
}
