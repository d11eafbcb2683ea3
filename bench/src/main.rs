//! The `skidway-bench` command.

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use skidway_bench::capacity::{pressure, scale, soak};
use skidway_bench::offsets::{commits, reload};
use skidway_bench::options::{Setting, setting};
use skidway_bench::resilience::{endure, failover, idle};
use skidway_bench::{
    Jvm, Kafka, Launch, chaos, compare, cores, journal, overwrite, producer_perf, quotas, run,
    scrape, tiering, transactions, wait,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Benchmarks any broker that speaks Kafka's protocol, and Skidway against Apache Kafka.
///
/// The commands that start Kafka need Java 17 or later, and Maven.
#[derive(Debug, Parser)]
#[command(version)]
enum Command {
    /// Offers a workload to a broker or cluster, and checks that every record comes back
    Run(run::Options),
    /// Starts Skidway and Kafka in turn on the same CPUs and drive, and runs workloads on each
    Compare(compare::Options),
    /// Tries Skidway's journal threshold over partition counts and append sizes
    Journal(journal::Options),
    /// Measures what a second core costs Skidway, and how evenly the two work
    Cores(cores::Options),
    /// Compares an OffsetCommit with a Produce of one record, on each broker
    Commits(commits::Options),
    /// Times the commits of transactional producers, on each broker
    Transactions(transactions::Options),
    /// Measures how closely a greedy tenant is held to its quota, and what it costs another
    Quotas(quotas::Options),
    /// Measures what scraping /metrics at 10,000 partitions does to producers' p99
    Scrape(scrape::Options),
    /// Measures what uploads cost producers, and how fast records come back from SeaweedFS
    Tiering(tiering::Options),
    /// Times the loading of committed offsets after kill -9, as their history grows
    Reload(reload::Options),
    /// Kills each of three nodes under Kafka's own producer, and times how long writes stop
    Failover(failover::Options),
    /// Inflicts faults on three nodes under Kafka's own clients, and checks their history. Needs root
    Chaos(chaos::Options),
    /// Holds three nodes of Skidway at full load, and fails if they hold an election
    Endure(endure::Options),
    /// Measures what three idle nodes with many partitions use
    Idle(idle::Options),
    /// Fails if a crowd of ill-behaved clients and a slow disk take a broker past its memory
    Pressure(pressure::Options),
    /// Measures how memory, open files, metadata and restarts grow with partitions and data
    Scale(scale::Options),
    /// Holds a broker at a steady load with retention on, and fails if memory or p99 creeps up
    Soak(soak::Options),
    /// Compares the bare drive's synced writes to preallocated blocks and to written ones
    Overwrite(overwrite::Options),
    /// Compares both brokers under Kafka's ProducerPerformance, on one CPU each
    ProducerPerf(producer_perf::Options),
    /// Runs one Kafka node on loopback until interrupted, then removes its data
    Kafka {
        /// A setting of the broker; may be repeated
        #[arg(long = "override", value_name = "KEY=VALUE", value_parser = setting)]
        settings: Vec<Setting>,
        /// Confines the broker to this CPU
        #[arg(long)]
        cpu: Option<usize>,
        /// Where to keep the data meanwhile
        #[arg(long, default_value = ".")]
        dir: PathBuf,
    },
    /// Prints the class path of Kafka's broker, tools and client
    ClassPath,
}

fn main() -> Result<()> {
    let command = Command::parse();
    wait::catch_signals()?;
    match command {
        Command::Run(options) => run::run(&options)?,
        Command::Compare(options) => compare::run(&options)?,
        Command::Journal(options) => journal::run(&options)?,
        Command::Cores(options) => cores::run(&options)?,
        Command::Commits(options) => commits::run(&options)?,
        Command::Transactions(options) => transactions::run(&options)?,
        Command::Quotas(options) => quotas::run(&options)?,
        Command::Scrape(options) => scrape::run(&options)?,
        Command::Tiering(options) => tiering::run(&options)?,
        Command::Reload(options) => reload::run(&options)?,
        Command::Failover(options) => failover::run(&options)?,
        Command::Chaos(options) => chaos::run(&options)?,
        Command::Endure(options) => endure::run(&options)?,
        Command::Idle(options) => idle::run(&options)?,
        Command::Pressure(options) => pressure::run(&options)?,
        Command::Scale(options) => scale::run(&options)?,
        Command::Soak(options) => soak::run(&options)?,
        Command::Overwrite(options) => overwrite::run(&options)?,
        Command::ProducerPerf(options) => producer_perf::run(&options)?,
        Command::Kafka { settings, cpu, dir } => {
            let mut broker = Kafka::fetch(Jvm::Tuned)?.start(&Launch { dir, settings, cpu })?;
            println!("ready kafka={}", broker.address());
            broker.supervise()?;
        }
        Command::ClassPath => println!("{}", Kafka::fetch(Jvm::Light)?.class_path()),
    }
    Ok(())
}
