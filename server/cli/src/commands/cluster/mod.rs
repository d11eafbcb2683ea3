//! `skidway cluster`.

mod mover;
mod plan;
mod relocate;
mod sizes;
mod status;
mod survey;
mod throttle;

use anyhow::Result;
use clap::{Args, Subcommand};

use super::target::Target;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Action {
    /// Show the nodes, and the partitions that need attention. Fails unless all is well
    Status,
    /// Even out replicas and leaders across brokers and racks
    Rebalance(relocate::Options),
    /// Move every replica off a broker, and keep new ones away from it
    Drain(relocate::Drain),
}

impl Arguments {
    pub(super) fn run(self) -> Result<()> {
        let Self { action, json, target } = self;
        let (cluster, patience) = (&mut target.connect()?, target.timeout());
        match action {
            Action::Status => status::run(cluster, json),
            Action::Rebalance(options) => options.rebalance(cluster, patience, json),
            Action::Drain(drain) => drain.run(cluster, patience, json),
        }
    }
}
