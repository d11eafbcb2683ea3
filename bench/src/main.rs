//! The `skidway-bench` command.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use skidway_bench::{Jvm, Kafka, Launch, producer_perf, wait};

/// Benchmarks Skidway against Apache Kafka. Needs Java 17 or later, and Maven.
#[derive(Debug, Parser)]
#[command(version)]
enum Command {
    /// Runs one Kafka node on loopback until interrupted, then removes its data
    Kafka {
        /// A setting of the broker; may be repeated
        #[arg(long = "override", value_name = "KEY=VALUE", value_parser = setting)]
        settings: Vec<(String, String)>,
        /// Confines the broker to this CPU
        #[arg(long)]
        cpu: Option<usize>,
        /// Where to keep the data meanwhile
        #[arg(long, default_value = ".")]
        dir: PathBuf,
    },
    /// Prints the class path of Kafka's broker, tools and client
    ClassPath,
    /// Compares both brokers under Kafka's ProducerPerformance, on one CPU each
    ProducerPerf(producer_perf::Options),
}

fn setting(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

fn main() -> Result<()> {
    let command = Command::parse();
    wait::catch_signals()?;
    match command {
        Command::Kafka { settings, cpu, dir } => {
            let mut broker = Kafka::fetch(Jvm::Tuned)?.start(&Launch { dir, settings, cpu })?;
            println!("ready kafka={}", broker.address());
            broker.supervise()?;
        }
        Command::ClassPath => println!("{}", Kafka::fetch(Jvm::Light)?.class_path()),
        Command::ProducerPerf(options) => print!("{}", producer_perf::run(&options)?),
    }
    Ok(())
}
