//! `skidway-bench endure`: whether three healthy nodes at full load take one another for dead.
//!
//! The load retries nothing, so it fails if a partition's leader changes. The controller's epoch
//! shows any election among the voters.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::MIB;
use clap::Args;

use super::{NODES, connect};
use crate::load::Target;
use crate::options::{Load, Page};
use crate::report::{Samples, Table};
use crate::rig::{self, Rig};

const SECTION: &str = "endure";

/// Retention keeps the data within a few GiB, however long the load lasts.
const BOUNDED: [(&str, &str); 3] = [
    ("cleanup", "retention"),
    ("topic.segment.bytes", "33554432"),
    ("topic.retention.bytes", "33554432"),
];
const PROMPT_RETENTION: [(&str, &str); 2] =
    [("log.retention.check.interval.ms", "100"), ("log.initial.task.delay.ms", "0")];

#[derive(Args, Debug)]
pub struct Options {
    /// How long the load lasts, in each round
    #[arg(long, default_value = "10m", value_parser = humantime::parse_duration)]
    duration: Duration,
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    page: Page,
}

pub fn run(options: &Options) -> Result<()> {
    options.page.check(&[SECTION])?;
    let rig = Rig::for_load(&options.rig, &options.load)?;
    let mut workload = options.load.varied_workload("replicated-bulk", &BOUNDED)?;
    workload.duration = options.duration;
    let [mut speeds, mut slowest] = <[Samples; 2]>::default();
    for round in 1..=options.rig.rounds {
        let subject = rig.start_skidway(NODES, rig.launch(&PROMPT_RETENTION))?;
        let epoch = || anyhow::Ok(connect(&subject)?.quorum()?.epoch);
        let before = epoch()?;
        let target = Target { budget_bytes: u64::MAX, ..options.load.target(subject.bootstrap()) };
        let task = format!("round {round}");
        let (outcomes, _) = rig.watch(&subject, &task, |probe| target.run(&workload, probe))?;
        ensure!(epoch()? == before, "the voters held an election. {}", subject.last_words());
        let (outcome, _) = outcomes.last().context("nothing was measured")?;
        speeds.add(outcome.produced.bytes as f64 / MIB as f64 / outcome.elapsed.as_secs_f64());
        slowest.add(outcome.ack.total.max() as f64 / 1000.0);
    }
    drop(rig);

    let time = humantime::format_duration(options.duration);
    let title = format!("{time} at full load, synced, with no election and no change of leader");
    let mut table = Table::new(&title, ["MiB/s", "Slowest acknowledgement, ms"]);
    table.rows.push(vec![(&speeds).into(), (&slowest).into()]);
    options.page.show(SECTION, &table)
}
