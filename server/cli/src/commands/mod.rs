//! The commands that are clients of a cluster, be it Skidway's or Kafka's.

mod acl;
mod cluster;
mod consume;
mod group;
mod offsets;
mod output;
mod produce;
mod property;
mod signals;
mod target;
mod topic;

use std::process::ExitCode;

use clap::Subcommand;
use clap_complete::Shell;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create, list, describe, alter or delete topics
    Topic(topic::Arguments),
    /// List, describe, reset or delete consumer groups
    Group(group::Arguments),
    /// Show a cluster's health, even out its replicas, or empty one of its brokers
    Cluster(cluster::Arguments),
    /// Add, remove or list ACLs
    Acl(Box<acl::Arguments>),
    /// Send each line of standard input as a record
    Produce(produce::Arguments),
    /// Print a topic's records
    Consume(consume::Arguments),
    /// Print a script that lets a shell complete these commands
    Completions { shell: Shell },
}

impl Command {
    pub(crate) fn run(self, grammar: fn() -> clap::Command) -> ExitCode {
        output::conclude(match self {
            Self::Topic(arguments) => arguments.run(),
            Self::Group(arguments) => arguments.run(),
            Self::Cluster(arguments) => arguments.run(),
            Self::Acl(arguments) => arguments.run(),
            Self::Produce(arguments) => arguments.run(),
            Self::Consume(arguments) => arguments.run(),
            Self::Completions { shell } => {
                // The generator panics if a write fails.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut grammar(), "skidway", &mut script);
                output::bytes(&script)
            }
        })
    }
}
