//! A drive and two CPUs, one for a broker and one for the load, on which trials are run.

mod probe;
pub(crate) mod rivals;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use clap::{Args, value_parser};
use skidway_client::ClientSecurity;

use self::probe::Probe;
use crate::load::Observer;
use crate::options::{Load, Setting, setting};
use crate::process::{on_cpu, two_cpus};
use crate::progress::Progress;
use crate::results::{Mode, SKIDWAY, Trial, Usage};
use crate::workload::Workload;
use crate::{Broker, Launch, Skidway, disk};

/// Half of it holds two journals.
const MIN_BUDGET: ByteSize = ByteSize::gib(1);

/// The modes of equal durability, each with the setting that gives it to all of a broker's topics.
pub(crate) const MATCHED_BROKERS: [(Mode, (&str, &str)); 2] = [
    (Mode::Synced, ("log.flush.interval.messages", "1")),
    (Mode::Timed, ("log.flush.interval.ms", "1000")),
];

#[derive(Args, Debug)]
#[group(skip)]
pub(crate) struct Options {
    /// A directory on the drive to measure; nothing is left in it
    #[arg(long, default_value = ".")]
    pub(crate) dir: PathBuf,
    /// How many times to repeat each trial. Fewer than 3 say little
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..=100))]
    pub(crate) rounds: u32,
    /// A setting of Skidway; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    pub(crate) skidway: Vec<Setting>,
}

pub(crate) struct Rig<'a> {
    options: &'a Options,
    skidway: Skidway,
    pub(crate) broker_cpu: usize,
    pub(crate) load_cpu: usize,
    pub(crate) progress: Progress,
}

/// A running broker or cluster, as trials are to name it.
pub(crate) struct Subject {
    pub(crate) name: &'static str,
    /// In the order of their ids, from 1.
    pub(crate) nodes: Vec<Broker>,
    /// Whether the nodes have one CPU among them, and the load another.
    pub(crate) is_apart: bool,
    /// What its TLS listeners take, if it has them.
    pub(crate) tls: Option<Arc<ClientSecurity>>,
}

impl Subject {
    /// The first node.
    pub(crate) fn broker(&self) -> &Broker {
        &self.nodes[0]
    }

    pub(crate) fn bootstrap(&self) -> Vec<String> {
        self.nodes.iter().map(|node| node.address().to_string()).collect()
    }

    pub(crate) fn last_words(&self) -> String {
        Vec::from_iter(self.nodes.iter().map(Broker::last_words)).join("\n")
    }
}

impl<'a> Rig<'a> {
    pub(crate) fn new(options: &'a Options) -> Result<Self> {
        let (broker_cpu, load_cpu) = two_cpus()?;
        let (skidway, progress) = (Skidway::find()?, Progress::new());
        Ok(Self { options, skidway, broker_cpu, load_cpu, progress })
    }

    /// For workloads, which need room for their disk budget.
    pub(crate) fn for_load(options: &'a Options, load: &Load) -> Result<Self> {
        let (dir, budget) = (&options.dir, load.disk_budget);
        ensure!(budget >= MIN_BUDGET, "a broker needs a --disk-budget of {MIN_BUDGET} or more");
        let free = ByteSize(disk::free_bytes(dir)?);
        ensure!(free >= budget, "{dir:?} has {free} free; lower --disk-budget from {budget}");
        Self::new(options)
    }

    pub(crate) fn launch(&self, settings: &[(&str, &str)]) -> Launch {
        let settings = owned(settings).collect();
        Launch { dir: self.options.dir.clone(), settings, cpu: Some(self.broker_cpu) }
    }

    /// The user's settings come after those of `launch`.
    pub(crate) fn start_skidway(&self, count: usize, mut launch: Launch) -> Result<Subject> {
        launch.settings.extend_from_slice(&self.options.skidway);
        let nodes = self.skidway.start_cluster(count, &launch)?;
        Ok(Subject { name: SKIDWAY, nodes, is_apart: launch.cpu.is_some(), tls: None })
    }

    /// One trial for each of the workload's rates.
    pub(crate) fn measure(
        &self,
        subject: &Subject,
        load: &Load,
        workload: &Workload,
        mode: Mode,
        round: u32,
    ) -> Result<Vec<Trial>> {
        let mut workload = workload.clone();
        workload.topic_settings.extend(owned(durability(mode).as_slice()));
        let mut target = load.target(subject.bootstrap());
        if workload.tls {
            target.security = subject.tls.clone().context("only `compare` sets up TLS")?;
            let addresses = subject.nodes.iter().filter_map(|node| node.tls_address);
            target.bootstrap = addresses.map(|address| address.to_string()).collect();
        }
        let task = format!("round {round}, {}, {mode}", workload.name);
        let (outcomes, usages) =
            self.watch(subject, &task, |probe| target.run(&workload, probe))?;
        let trials = outcomes.into_iter().zip(usages).map(|((outcome, is_probe), usage)| {
            let (workload, broker) = (workload.name.clone(), subject.name.to_owned());
            let usage = Some(usage);
            Trial { workload, mode: Some(mode), broker, round, is_probe, outcome, usage }
        });
        Ok(trials.inspect(|trial| self.progress.keep(trial)).collect())
    }

    /// Runs `offer` on the load's CPU, and adds what the broker used in each window that it opened.
    pub(crate) fn watch<T>(
        &self,
        subject: &Subject,
        task: &str,
        offer: impl FnOnce(&mut dyn Observer) -> Result<T>,
    ) -> Result<(T, Vec<Usage>)> {
        let Subject { name, nodes, is_apart, .. } = subject;
        let task = format!("{task}, {name}");
        self.progress.begin(task.clone());
        let mut probe = Probe::new(nodes, &self.progress)?;
        let run = || offer(&mut probe);
        let found = if *is_apart { on_cpu(self.load_cpu, run)? } else { run() };
        let found = found.with_context(|| format!("{task} failed. {}", subject.last_words()))?;
        Ok((found, probe.usages))
    }
}

/// Reversed in every other round, so that nothing gains from its place.
pub(crate) fn in_turn<T>(mut order: Vec<T>, round: u32) -> Vec<T> {
    if round.is_multiple_of(2) {
        order.reverse();
    }
    order
}

pub(crate) fn owned(settings: &[(&str, &str)]) -> impl Iterator<Item = Setting> {
    settings.iter().map(|&(key, value)| (key.to_owned(), value.to_owned()))
}

/// The topic setting that means the same to both brokers.
pub(crate) fn durability(mode: Mode) -> Option<(&'static str, &'static str)> {
    match mode {
        Mode::Timed => Some(("flush.ms", "1000")),
        Mode::Synced => Some(("flush.messages", "1")),
        Mode::Defaults => None,
    }
}
