//! The `skidway-tune` command.
//!
//! A `candidate` is a set of settings. The `lab` runs it on a real broker and gives a `reading`,
//! which the `goals` judge. `tune` lets the `search` choose the candidates and `sweep` takes them
//! from the user; both end in a `report`. `advise` stands apart, and only reads a running broker.

mod advise;
mod candidate;
mod goals;
mod lab;
mod metrics;
mod reading;
mod report;
mod search;
mod statistics;
mod sweep;
mod tune;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use skidway_bench::wait;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The files are written, and say which goal binds.
const GOALS_MISSED: u8 = 3;

/// Chooses flush and segment settings by running a real broker on your drive.
///
/// It needs two idle CPUs, and finds `skidway` beside itself or on PATH.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    lab: Option<lab::Options>,
    #[command(flatten)]
    tune: tune::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Measures every combination of the values that you give
    Sweep(sweep::Options),
    /// Reads a running broker's metrics and settings, and says what to change
    Advise(advise::Options),
}

fn main() -> Result<ExitCode> {
    let Arguments { command, lab, tune } = Arguments::parse();
    match command {
        Some(Command::Advise(options)) => advise::run(&options)?,
        Some(Command::Sweep(options)) => {
            wait::catch_signals()?;
            sweep::run(&options)?;
        }
        None => {
            wait::catch_signals()?;
            if !tune::run(&lab.expect("clap requires its flags"), &tune)? {
                return Ok(GOALS_MISSED.into());
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}
