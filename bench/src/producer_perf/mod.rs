//! Skidway against Kafka under Kafka's own `ProducerPerformance`, at equal durability.
//!
//! The broker has one CPU and the producer another. Every trial starts a new broker in a new
//! directory, and the brokers take turns at going first.

mod report;
mod trial;

use std::time::Duration;

use anyhow::Result;
use bytesize::MIB;
use clap::{Args, value_parser};

use self::report::Report;
use self::trial::Load;
use crate::options::Page;
use crate::rig::rivals::{self, Rivals};
use crate::rig::{self, Rig};
use crate::{Broker, Jvm, Kafka, wait};

const SECTION: &str = "producer-perf";

#[derive(Args, Debug)]
pub struct Options {
    /// MiB measured in each trial
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u32).range(1..))]
    mib: u32,
    /// MiB sent first in each trial, while the JVMs compile
    #[arg(long, default_value_t = 1536, value_parser = value_parser!(u32).range(1..))]
    warm_up_mib: u32,
    /// Bytes in each record
    #[arg(long, default_value_t = 1024, value_parser = value_parser!(u32).range(1..=1 << 20))]
    record_size: u32,
    #[arg(long, default_value_t = 16, value_parser = value_parser!(i32).range(1..))]
    partitions: i32,
    /// A setting of the producer, which otherwise has its defaults; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    producer_property: Vec<String>,
    /// Seconds that an idle broker gets to settle, and then is watched for
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u64).range(1..))]
    idle_seconds: u64,
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    rivals: rivals::Options,
    #[command(flatten)]
    page: Page,
}

/// Runs every trial, with progress on standard error, and shows a table of the results.
pub fn run(options: &Options) -> Result<()> {
    options.page.check(&[SECTION])?;
    let (rig, rivals) = (Rig::new(&options.rig)?, Rivals::new(&options.rivals)?);
    let start = |contender, settings: &[_]| {
        let subject = rivals.start(&rig, contender, 1, settings, &[Kafka::FLUSH_SCHEDULER]);
        subject.map(|mut subject| subject.nodes.remove(0))
    };
    let tools = Kafka::fetch(Jvm::Tuned)?;
    let load = Load::prepare(&tools, options, rig.load_cpu)?;
    let mut report = Report::default();

    for round in 1..=options.rig.rounds {
        for (mode, durability) in rig::MATCHED_BROKERS {
            for contender in rivals.order(round) {
                let broker = start(contender, &[durability])?;
                rig.progress.begin(format!("round {round}, {mode}, {}", contender.name()));
                let trial = load.drive(&broker)?;
                let (speed, cost) = (trial.mib_per_second, trial.cpu_seconds_per_gib);
                rig.progress.note(&format!("{speed:.1} MiB/s, {cost:.2} CPU-s/GiB"));
                report.add(&format!("{mode}: MiB/s"), contender, speed);
                report.add(&format!("{mode}: broker CPU-s/GiB"), contender, cost);
                let launch_ms = broker.time_to_first_answer().as_secs_f64() * 1000.0;
                report.add("launch to first answer: ms", contender, launch_ms);
            }
        }
    }
    for contender in rivals.order(1) {
        let broker = start(contender, &[])?;
        let cpu_share = idle_cpu_share(&broker, Duration::from_secs(options.idle_seconds))?;
        report.add("idle: % of a CPU", contender, cpu_share * 100.0);
        let resident_mib = broker.process.proc().rss_bytes()? as f64 / MIB as f64;
        report.add("idle: resident MiB", contender, resident_mib);
    }
    drop(rig);
    options.page.show(SECTION, &report.table())
}

fn idle_cpu_share(broker: &Broker, window: Duration) -> Result<f64> {
    wait::pause(window)?;
    let before = broker.process.proc().cpu_time()?;
    wait::pause(window)?;
    Ok((broker.process.proc().cpu_time()? - before).div_duration_f64(window))
}
