//! `skidway-bench run`: one workload against a broker or cluster that someone else has set up.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, value_parser};

use crate::method;
use crate::options::{Load, Output};
use crate::progress::Progress;
use crate::results::{Results, Trial};

#[derive(Args, Debug)]
pub struct Options {
    /// A built-in workload's name, a TOML file or an OpenMessaging YAML file
    workload: String,
    /// Where to find the cluster
    #[arg(long, required = true, value_delimiter = ',', value_name = "HOST:PORT,...")]
    bootstrap_server: Vec<String>,
    /// Kafka's client properties, for TLS and the login
    #[arg(long, value_name = "FILE")]
    command_config: Option<PathBuf>,
    /// How many times to run it
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=100))]
    rounds: u32,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    output: Output,
}

pub fn run(options: &Options) -> Result<()> {
    let mut workload = options.load.workload(&options.workload)?;
    options.output.prepare()?;
    let mut target = options.load.target(options.bootstrap_server.clone());
    if let Some(file) = &options.command_config {
        target.security = skidway_config::client_security(file)?.into();
    }
    workload.tls |= target.security.protocol.has_tls();
    target.divide_budget(&workload, options.rounds);
    let mut progress = Progress::new();
    let mut trials = Vec::new();
    for round in 1..=options.rounds {
        progress.begin(format!("round {round}, {}", workload.name));
        for (outcome, is_probe) in target.run(&workload, &mut progress)? {
            progress.keep(trials.push_mut(Trial {
                workload: workload.name.clone(),
                mode: None,
                broker: target.bootstrap[0].clone(),
                round,
                is_probe,
                outcome,
                usage: None,
            }));
        }
    }
    drop(progress);
    let method = method::of_this_machine();
    options.output.write(&Results { method, workloads: vec![workload], ceilings: vec![], trials })
}
