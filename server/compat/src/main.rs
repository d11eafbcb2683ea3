//! Tests of Skidway with Kafka's clients, Kafka's tools and Kafka itself.
//!
//! They need Go, Java, Node.js and Python, so they are a program of their own and no part of
//! `cargo test`. The script `run` fetches the clients and starts it.

mod applications;
mod batches;
mod burrow;
mod clients;
mod differential;
mod group;
mod import;
mod inspect;
mod logins;
mod monitoring;
mod rig;
mod segments;
mod tenants;
mod tiering;
mod tools;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::Parser;
use libtest_mimic::{Arguments, Trial};

use crate::rig::Rig;

#[derive(Debug, Parser)]
struct Options {
    /// Print Kafka's answer at each step of the differential tests
    #[arg(long)]
    answers: bool,
    /// Test the tests, by putting a second Kafka in Skidway's place
    #[arg(long)]
    control: bool,
    #[command(flatten)]
    tests: Arguments,
}

/// Tests spend much of their time waiting for a client's timers, so this is above the CPUs that
/// they need.
const TESTS_AT_ONCE: usize = 4;

/// A test's name, and the test.
type Test = (String, Box<dyn FnOnce(&Rig) -> Result<()> + Send>);

fn main() -> Result<ExitCode> {
    let Options { answers, control, tests: mut arguments } = Options::parse();
    arguments.test_threads.get_or_insert(TESTS_AT_ONCE);
    skidway_bench::wait::catch_signals()?;
    let rig = Arc::new(Rig::new(control)?);

    let tests = differential::tests(answers)
        .chain(clients::tests())
        .chain(tools::tests())
        .chain(segments::tests())
        .chain(import::tests())
        .chain(logins::tests())
        .chain(tenants::tests())
        .chain(tiering::tests())
        .chain(burrow::tests())
        .chain(monitoring::tests())
        .chain(applications::tests());
    let trials = tests.map(|(name, test)| {
        let rig = Arc::clone(&rig);
        Trial::test(name, move || test(&rig).map_err(|error| format!("{error:#}").into()))
    });
    Ok(libtest_mimic::run(&arguments, trials.collect()).exit_code())
}
