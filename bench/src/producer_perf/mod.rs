//! Skidway against Kafka under Kafka's own `ProducerPerformance`, at equal durability.
//!
//! The broker has one CPU and the producer another. Every trial starts a new broker in a new
//! directory, and the brokers take turns at going first.

mod report;
mod trial;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Args, value_parser};

use self::report::Report;
use self::trial::Load;
use crate::options::Page;
use crate::process::allowed_cpus;
use crate::{Broker, Jvm, Kafka, Launch, Skidway, wait};

const SECTION: &str = "producer-perf";
const MIB: f64 = (1 << 20) as f64;

#[derive(Args, Debug)]
pub struct Options {
    /// Trials of each broker in each mode
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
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
    /// A directory on the drive to measure; nothing is left in it
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    page: Page,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Contender {
    Skidway,
    Kafka,
}

/// Each mode's name, and the settings that give both brokers that durability.
const MODES: [(&str, (&str, &str)); 2] = [
    ("synced", ("log.flush.interval.messages", "1")),
    ("timed", ("log.flush.interval.ms", "1000")),
];

/// Runs every trial, with progress on standard error, and shows a table of the results.
pub fn run(options: &Options) -> Result<()> {
    options.page.check(&[SECTION])?;
    let [producer_cpu, .., broker_cpu] = allowed_cpus()?[..] else {
        bail!("this benchmark needs two CPUs: one for the broker and one for the producer");
    };
    let (skidway, kafka) = (Skidway::find()?, Kafka::fetch(Jvm::Tuned)?);
    let start = |contender, mode: Option<(&str, &str)>| {
        let scheduler = (contender == Contender::Kafka).then_some(Kafka::FLUSH_SCHEDULER);
        let settings = mode.into_iter().chain(scheduler).map(|(k, v)| (k.into(), v.into()));
        let launch = Launch {
            dir: options.dir.clone(),
            settings: settings.collect(),
            cpu: Some(broker_cpu),
        };
        match contender {
            Contender::Skidway => skidway.start(&launch),
            Contender::Kafka => kafka.start(&launch),
        }
    };
    let load = Load::prepare(&kafka, options, producer_cpu)?;
    let mut report = Report::default();
    let mut order = [Contender::Skidway, Contender::Kafka];

    for round in 1..=options.rounds {
        for (mode, setting) in MODES {
            for contender in order {
                let broker = start(contender, Some(setting))?;
                let trial = load.drive(&broker)?;
                let (speed, cost) = (trial.mib_per_second, trial.cpu_seconds_per_gib);
                eprintln!("{round} {mode} {contender:?}: {speed:.1} MiB/s, {cost:.2} CPU-s/GiB");
                report.add(&format!("{mode}: MiB/s"), contender, speed);
                report.add(&format!("{mode}: broker CPU-s/GiB"), contender, cost);
                let launch_ms = broker.time_to_first_answer().as_secs_f64() * 1000.0;
                report.add("launch to first answer: ms", contender, launch_ms);
            }
        }
        order.reverse();
    }
    for contender in order {
        let broker = start(contender, None)?;
        let cpu_share = idle_cpu_share(&broker, Duration::from_secs(options.idle_seconds))?;
        report.add("idle: % of a CPU", contender, cpu_share * 100.0);
        report.add(
            "idle: resident MiB",
            contender,
            broker.process.proc().rss_bytes()? as f64 / MIB,
        );
    }
    options.page.show(SECTION, &report.table())
}

fn idle_cpu_share(broker: &Broker, window: Duration) -> Result<f64> {
    wait::pause(window)?;
    let before = broker.process.proc().cpu_time()?;
    wait::pause(window)?;
    Ok((broker.process.proc().cpu_time()? - before).div_duration_f64(window))
}
