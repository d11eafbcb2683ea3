//! `skidway-bench compare`: Skidway and Apache Kafka in turn, on the same CPUs and drive.
//!
//! Each round measures the bare drive, then starts each broker afresh and runs every workload on
//! it. The brokers take turns at going first.

use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::{Args, ValueEnum};

use crate::disk::{self, Ceiling};
use crate::options::{Output, Page, Setting, setting};
use crate::report::page;
use crate::results::{KAFKA, Mode, Results, Trial};
use crate::rig::{self, Rig, Subject};
use crate::workload::{Rate, Workload};
use crate::{Jvm, Kafka, method};

const ALL_MODES: &[Mode] = &[Mode::Timed, Mode::Synced, Mode::Defaults];
const MATCHED: &[Mode] = &[Mode::Timed, Mode::Synced];

/// What runs when no workload is named.
const STANDARD: [(&str, &[Mode]); 10] = [
    ("bulk", ALL_MODES),
    ("thin", MATCHED),
    ("keyed", MATCHED),
    ("trickle", MATCHED),
    ("steady", ALL_MODES),
    ("ladder", MATCHED),
    ("ingest", MATCHED),
    ("tail", MATCHED),
    ("backlog", MATCHED),
    ("rolls", MATCHED),
];

/// In every mode. Kafka would keep each deleted topic for a minute, past the disk budget.
const KAFKA_ALWAYS: [(&str, &str); 2] =
    [("log.segment.delete.delay.ms", "500"), ("log.initial.task.delay.ms", "0")];

const KAFKA_TUNED: [(&str, &str); 4] = [
    Kafka::FLUSH_SCHEDULER,
    // Each sync holds one of these.
    ("num.io.threads", "16"),
    ("socket.receive.buffer.bytes", "-1"),
    ("socket.send.buffer.bytes", "-1"),
];

#[derive(Args, Debug)]
pub struct Options {
    /// Built-in names, TOML files or OpenMessaging YAML files [default: the standard ones]
    workloads: Vec<String>,
    /// Only these durabilities
    #[arg(long, value_delimiter = ',')]
    mode: Vec<Mode>,
    /// Only this broker
    #[arg(long)]
    only: Option<Contender>,
    #[command(flatten)]
    rig: rig::Options,
    /// A setting of Kafka; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    kafka: Vec<Setting>,
    /// Ages an SSD first: fills this much with files, rewrites them at random, and deletes them
    #[arg(long, value_name = "SIZE")]
    precondition: Option<ByteSize>,
    /// How long to try the bare drive at each size and depth; 0s leaves it out
    #[arg(long, default_value = "1s", value_parser = humantime::parse_duration)]
    ceiling_time: Duration,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    page: Page,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Contender {
    Skidway,
    Kafka,
}

struct Comparison<'a> {
    options: &'a Options,
    rig: Rig<'a>,
    kafka: Option<Kafka>,
    plan: Vec<(Workload, Vec<Mode>)>,
}

pub fn run(options: &Options) -> Result<()> {
    let plan = options.plan()?;
    options.output.prepare()?;
    options.page.check(&page::SECTIONS)?;
    let rig = Rig::new(&options.rig)?;
    let has_kafka = options.only != Some(Contender::Skidway);
    let kafka = has_kafka.then(|| Kafka::fetch(Jvm::Tuned)).transpose()?;
    let comparison = Comparison { options, rig, kafka, plan };
    let mut results = Results::default();
    let ended = comparison.run(&mut results);
    results.method = comparison.method();
    results.workloads = comparison.plan.into_iter().map(|(workload, _)| workload).collect();
    drop(comparison.rig);
    // What was measured before a failure is worth having, though not on the page.
    if !results.trials.is_empty() {
        options.output.write(&results)?;
    }
    ended?;
    options.page.path.iter().try_for_each(|page| page::write(&results, page))
}

impl Options {
    fn plan(&self) -> Result<Vec<(Workload, Vec<Mode>)>> {
        let named = self.workloads.iter().map(|name| (name.as_str(), ALL_MODES));
        let standard = STANDARD.into_iter().filter(|_| self.workloads.is_empty());
        let mut plan = Vec::<(Workload, _)>::new();
        for (name, modes) in named.chain(standard) {
            let workload = self.rig.load.workload(name)?;
            ensure!(workload.replicas == 1, "{name:?} has replicas, and a comparison has one node");
            let is_new = plan.iter().all(|(other, _)| other.name != workload.name);
            ensure!(is_new, "two workloads are named {:?}", workload.name);
            let is_wanted = |mode: &Mode| self.mode.is_empty() || self.mode.contains(mode);
            plan.push((workload, modes.iter().copied().filter(is_wanted).collect()));
        }
        Ok(plan)
    }
}

impl Comparison<'_> {
    fn run(&self, results: &mut Results) -> Result<()> {
        let Options { only, precondition, rig: options, .. } = self.options;
        if let Some(size) = precondition {
            self.rig.progress.begin("ageing the drive".to_owned());
            disk::precondition(&options.dir, size.0, &mut |line| self.rig.progress.show(line))?;
        }
        let mut order = only.map_or(vec![Contender::Skidway, Contender::Kafka], |only| vec![only]);
        for round in 1..=options.rounds {
            results.ceilings.extend(self.ceiling(round)?);
            for modes in [MATCHED, &[Mode::Defaults]] {
                for &contender in &order {
                    results.trials.extend(self.trials(contender, modes, round)?);
                }
            }
            order.reverse();
        }
        Ok(())
    }

    fn ceiling(&self, round: u32) -> Result<Option<Ceiling>> {
        let Options { ceiling_time, rig: options, .. } = self.options;
        if ceiling_time.is_zero() {
            return Ok(None);
        }
        self.rig.progress.begin(format!("round {round}, the bare drive"));
        // What is spare for reading depends on what is written meanwhile.
        let draining = self.plan.iter().find(|(workload, _)| workload.backlog_bytes > 0);
        let beside_write = match draining {
            Some((Workload { rate: Rate::Fixed(rates), record_bytes, .. }, _)) => {
                rates[0] as f64 * *record_bytes as f64
            }
            _ => (50 << 20) as f64,
        };
        let budget_bytes = options.load.disk_budget.0;
        Ceiling::measure(&options.dir, budget_bytes, beside_write, *ceiling_time).map(Some)
    }

    /// All that is planned in these modes, on one process.
    fn trials(&self, contender: Contender, modes: &[Mode], round: u32) -> Result<Vec<Trial>> {
        let (mut subject, mut trials) = (None, Vec::new());
        for &mode in modes {
            let planned = self.plan.iter().filter(|(_, planned)| planned.contains(&mode));
            let mut workloads: Vec<_> = planned.map(|(workload, _)| workload).collect();
            // A JVM goes on compiling for minutes, and at full speed the budget keeps a warm-up short.
            workloads.sort_by_key(|workload| workload.rate == Rate::Max);
            for workload in workloads {
                let subject = match &subject {
                    Some(subject) => subject,
                    None => subject.insert(self.start(contender, mode, round)?),
                };
                trials.extend(self.rig.measure(subject, workload, mode, round)?);
            }
        }
        Ok(trials)
    }

    fn start(&self, contender: Contender, mode: Mode, round: u32) -> Result<Subject> {
        self.rig.progress.begin(format!("round {round}, starting {contender:?}"));
        let subject = match self.kafka.as_ref().filter(|_| contender == Contender::Kafka) {
            None => self.rig.start_skidway(self.rig.launch(Vec::new()))?,
            Some(kafka) => {
                let broker = kafka.start(&self.rig.launch(self.kafka_settings(mode)))?;
                let subject = Subject { name: KAFKA, broker, is_apart: true };
                self.rig.measure(&subject, &jvm_warm_up(), mode, round)?;
                subject
            }
        };
        self.rig.measure(&subject, &memory_warm_up(), mode, round)?;
        Ok(subject)
    }

    fn kafka_settings(&self, mode: Mode) -> Vec<Setting> {
        let tuned = KAFKA_TUNED.iter().filter(|_| mode != Mode::Defaults);
        let own = KAFKA_ALWAYS.iter().chain(tuned).map(|&(k, v)| (k.to_owned(), v.to_owned()));
        own.chain(self.options.kafka.iter().cloned()).collect()
    }

    fn method(&self) -> Vec<(String, String)> {
        let Options { rig: options, precondition, .. } = self.options;
        let list = |settings: &[Setting]| match settings {
            [] => "its defaults".to_owned(),
            _ => settings.iter().map(|(k, v)| format!("{k}={v}")).collect::<Vec<_>>().join(", "),
        };
        let aged = precondition.map(|size| format!(", aged with {size}")).unwrap_or_default();
        let Rig { broker_cpu, load_cpu, .. } = self.rig;
        let mut facts = vec![
            ("Drive", disk::describe(&options.dir) + &aged),
            ("Placement", format!("broker on CPU {broker_cpu}, load on CPU {load_cpu}, loopback")),
            ("Rounds", options.rounds.to_string()),
            ("Skidway", format!("{} with {}", env!("CARGO_PKG_VERSION"), list(&options.skidway))),
        ];
        if let Some(kafka) = &self.kafka {
            facts.extend([
                ("Kafka", kafka.describe()),
                ("Kafka, timed and synced", list(&self.kafka_settings(Mode::Timed))),
                ("Kafka, at its defaults", list(&self.kafka_settings(Mode::Defaults))),
            ]);
        }
        let facts = facts.into_iter().map(|(label, fact)| (label.to_owned(), fact));
        method::of_this_machine().into_iter().chain(facts).collect()
    }
}

/// Many small requests of each kind, at a rate that leaves the compilers room to work. Like every
/// warm-up, it goes on until they fall quiet.
fn jvm_warm_up() -> Workload {
    Workload {
        name: "warm-up".to_owned(),
        rate: Rate::Fixed(vec![20_000]),
        record_bytes: 256,
        keys: 1000,
        producers: 8,
        consumer_groups: 1,
        warm_up: Duration::from_secs(15),
        duration: Duration::from_millis(100),
        ..Workload::default()
    }
}

/// Enough bytes that a broker has touched the memory which it caches in.
fn memory_warm_up() -> Workload {
    Workload {
        name: "warm-up".to_owned(),
        batch_bytes: 128 << 10,
        producers: 8,
        warm_up: Duration::from_secs(2),
        duration: Duration::from_millis(100),
        ..Workload::default()
    }
}
