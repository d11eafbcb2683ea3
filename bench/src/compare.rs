//! `skidway-bench compare`: Skidway and Apache Kafka in turn, on the same CPUs and drive.
//!
//! Each round measures the bare drive, then starts each broker afresh and runs every workload on
//! it. The brokers take turns at going first.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::Args;

use crate::disk::{self, Ceiling};
use crate::method;
use crate::options::{Load, Output, Page, Setting};
use crate::report::page;
use crate::results::{Mode, Results, Trial};
use crate::rig::rivals::{self, Contender, KAFKA_TUNED, Rivals};
use crate::rig::{self, Rig, Subject};
use crate::tls::{self, Tls};
use crate::workload::{Cleanup, Rate, Workload};

const ALL_MODES: &[Mode] = &[Mode::Timed, Mode::Synced, Mode::Defaults];
const MATCHED: &[Mode] = &[Mode::Timed, Mode::Synced];

/// A workload gets a node for each of its replicas.
const MAX_NODES: i16 = 5;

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

/// For both brokers, if a workload expects cleanup. At their defaults a window would see none.
const PROMPT_CLEANUP: [(&str, &str); 3] = [
    ("log.retention.check.interval.ms", "100"),
    ("log.cleaner.backoff.ms", "100"),
    ("log.initial.task.delay.ms", "0"),
];

#[derive(Args, Debug)]
pub struct Options {
    /// Built-in names, TOML files or OpenMessaging YAML files [default: the standard ones]
    workloads: Vec<String>,
    /// Only these durabilities
    #[arg(long, value_delimiter = ',')]
    mode: Vec<Mode>,
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    rivals: rivals::Options,
    #[command(flatten)]
    load: Load,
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
    /// Puts the whole report in this one section of the page, and leaves the standard ones
    #[arg(long, value_name = "NAME", requires = "path")]
    section: Option<String>,
}

struct Comparison<'a> {
    options: &'a Options,
    rig: Rig<'a>,
    rivals: Rivals<'a>,
    plan: Vec<(Workload, Vec<Mode>)>,
    /// If any workload goes over it.
    tls: Option<Tls>,
}

pub fn run(options: &Options) -> Result<()> {
    let plan = options.plan()?;
    options.output.prepare()?;
    let section = options.section.as_deref();
    options.page.check(section.as_ref().map_or(&page::SECTIONS, std::slice::from_ref))?;
    let rig = Rig::for_load(&options.rig, &options.load)?;
    let tls = plan.iter().any(|(workload, _)| workload.tls).then(Tls::new).transpose()?;
    let comparison = Comparison { options, rig, rivals: Rivals::new(&options.rivals)?, plan, tls };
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
    options.page.path.iter().try_for_each(|page| match section {
        Some(section) => page::write_as_one(&results, page, section),
        None => page::write(&results, page),
    })
}

impl Options {
    fn plan(&self) -> Result<Vec<(Workload, Vec<Mode>)>> {
        let named = self.workloads.iter().map(|name| (name.as_str(), ALL_MODES));
        let standard = STANDARD.into_iter().filter(|_| self.workloads.is_empty());
        let mut plan = Vec::<(Workload, _)>::new();
        for (name, modes) in named.chain(standard) {
            let workload = self.load.workload(name)?;
            ensure!(
                workload.replicas <= MAX_NODES,
                "{name:?} has {} replicas, and a comparison starts at most {MAX_NODES} nodes",
                workload.replicas
            );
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
        let Options { precondition, rig: options, .. } = self.options;
        if let Some(size) = precondition {
            self.rig.progress.begin("ageing the drive".to_owned());
            disk::precondition(&options.dir, size.0, &mut |line| self.rig.progress.show(line))?;
        }
        for round in 1..=options.rounds {
            results.ceilings.extend(self.ceiling(round)?);
            for nodes in 1..=MAX_NODES {
                for modes in [MATCHED, &[Mode::Defaults]] {
                    for contender in self.rivals.order(round) {
                        results.trials.extend(self.trials(contender, nodes, modes, round)?);
                    }
                }
            }
        }
        Ok(())
    }

    fn ceiling(&self, round: u32) -> Result<Option<Ceiling>> {
        let Options { ceiling_time, rig: options, load, .. } = self.options;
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
        let budget_bytes = load.disk_budget.0;
        Ceiling::measure(&options.dir, budget_bytes, beside_write, *ceiling_time).map(Some)
    }

    /// All that is planned for this many nodes in these modes, with no restart.
    fn trials(
        &self,
        contender: Contender,
        nodes: i16,
        modes: &[Mode],
        round: u32,
    ) -> Result<Vec<Trial>> {
        let (mut subject, mut trials) = (None, Vec::new());
        for &mode in modes {
            let planned = self.plan.iter().filter(|(workload, planned)| {
                workload.replicas == nodes && planned.contains(&mode)
            });
            let mut workloads =
                rig::in_turn(planned.map(|(workload, _)| workload).collect(), round);
            // A JVM goes on compiling for minutes, and at full speed the budget keeps a warm-up short.
            workloads.sort_by_key(|workload| workload.rate == Rate::Max);
            for workload in workloads {
                let subject = match &subject {
                    Some(subject) => subject,
                    None => subject.insert(self.start(contender, nodes, mode, round)?),
                };
                trials.extend(self.rig.measure(
                    subject,
                    &self.options.load,
                    workload,
                    mode,
                    round,
                )?);
            }
        }
        Ok(trials)
    }

    fn start(&self, contender: Contender, nodes: i16, mode: Mode, round: u32) -> Result<Subject> {
        let for_tls = self.tls.iter().flat_map(|tls| &tls.settings);
        let mut for_both = self.for_both().to_vec();
        for_both.extend(for_tls.map(|(key, value)| (&**key, &**value)));
        let mut subject = self.rivals.start(
            &self.rig,
            contender,
            nodes as usize,
            &for_both,
            &self.for_kafka(mode),
        )?;
        subject.tls = self.tls.as_ref().map(|tls| tls.client.clone());
        let transports = BTreeSet::from_iter(self.plan.iter().map(|(workload, _)| workload.tls));
        for tls in transports {
            let for_a_jvm = (contender == Contender::Kafka).then(jvm_warm_up);
            for warm_up in for_a_jvm.into_iter().chain([memory_warm_up()]) {
                let warm_up = Workload { replicas: nodes, tls, ..warm_up };
                self.rig.measure(&subject, &self.options.load, &warm_up, mode, round)?;
            }
        }
        Ok(subject)
    }

    fn for_both(&self) -> &'static [(&'static str, &'static str)] {
        let has_cleanup = self.plan.iter().any(|(workload, _)| workload.cleanup != Cleanup::None);
        if has_cleanup { &PROMPT_CLEANUP } else { &[] }
    }

    fn for_kafka(&self, mode: Mode) -> Vec<(&'static str, &'static str)> {
        let tuned = KAFKA_TUNED.into_iter().filter(|_| mode != Mode::Defaults);
        KAFKA_ALWAYS.into_iter().chain(tuned).collect()
    }

    fn method(&self) -> Vec<(String, String)> {
        let Options { rig: options, rivals, precondition, .. } = self.options;
        let list = |own: &[(&str, &str)], users: &[Setting]| {
            let settings = rig::owned(own).chain(users.iter().cloned());
            let settings: Vec<_> = settings.map(|(key, value)| format!("{key}={value}")).collect();
            if settings.is_empty() { "its defaults".to_owned() } else { settings.join(", ") }
        };
        let aged = precondition.map(|size| format!(", aged with {size}")).unwrap_or_default();
        let Rig { broker_cpu, load_cpu, .. } = self.rig;
        let mut facts = vec![
            ("Drive", disk::describe(&options.dir) + &aged),
            ("Placement", format!("brokers on CPU {broker_cpu}, load on CPU {load_cpu}, loopback")),
            ("Rounds", options.rounds.to_string()),
            (
                "Skidway",
                format!("{} with {}", env!("CARGO_PKG_VERSION"), list(&[], &options.skidway)),
            ),
        ];
        if let Some(kafka) = &self.rivals.kafka {
            facts.extend([
                ("Kafka", kafka.describe()),
                ("Kafka, timed and synced", list(&self.for_kafka(Mode::Timed), &rivals.kafka)),
                ("Kafka, at its defaults", list(&self.for_kafka(Mode::Defaults), &rivals.kafka)),
            ]);
        }
        if !self.for_both().is_empty() {
            facts.push(("Both brokers, for cleanup", list(self.for_both(), &[])));
        }
        if self.tls.is_some() {
            facts.push(("Both brokers, for TLS", list(&tls::PINNED, &[])));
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
