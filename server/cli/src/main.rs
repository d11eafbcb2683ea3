//! The `skidway` command.

mod allocator;
mod commands;
mod dev;
mod doctor;
mod import;
mod log;
mod serve;
mod settings;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::settings::SettingsArgs;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A Kafka-compatible log server. With no command, it serves.
#[derive(Parser)]
#[command(name = "skidway", version, args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: SettingsArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Run a broker until SIGTERM or SIGINT
    Serve(SettingsArgs),
    /// Run a broker or a cluster for tests, on free ports and in a temporary directory
    Dev(dev::Arguments),
    /// Check that this machine and these settings suit a broker
    Doctor(doctor::Arguments),
    /// Copy a stopped Kafka broker's data into the empty directories of log.dirs
    Import(import::Arguments),
    #[command(flatten)]
    Client(commands::Command),
    /// Work with settings
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Inspect the data of a stopped broker
    #[command(subcommand)]
    Log(log::Command),
}

#[derive(Subcommand)]
enum ConfigCommand {
    /// Show what each key does here, and whether a broker would start
    Check(SettingsArgs),
}

fn main() -> ExitCode {
    skidway_broker::hold_back_huge_pages();
    let arguments = Arguments::parse();
    let outcome = match arguments.command.unwrap_or(Command::Serve(arguments.serve)) {
        Command::Serve(settings) => serve::run(settings),
        Command::Dev(arguments) => dev::run(arguments),
        Command::Doctor(arguments) => doctor::run(arguments),
        Command::Import(arguments) => import::run(arguments),
        Command::Client(command) => return command.run(Arguments::command),
        Command::Config(ConfigCommand::Check(settings)) => settings.check(),
        Command::Log(command) => command.run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("skidway: {error:#}");
            ExitCode::FAILURE
        }
    }
}
