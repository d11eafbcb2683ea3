//! `skidway-bench chaos`: seeded faults on three real nodes, under Kafka's own Java client.
//!
//! Each round inflicts one fault or two, heals them, and waits for every client to get on again.
//! The clients only keep a history. The checker alone judges it.

mod check;
mod faults;
mod history;
mod network;
mod node;
mod report;
mod site;
mod topics;
mod volume;

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum, value_parser};

use self::faults::Fault;
use self::history::Event;
use self::site::Site;
use self::topics::Place;
use crate::broker::PATIENCE;
use crate::options::{Page, Setting, setting};
use crate::progress::say;
use crate::{Jvm, Kafka, Process, wait};

const HISTORY_FILE: &str = "history.jsonl";
const CLIENTS_SOURCE: &str = include_str!("Clients.java");

/// Some faults end before anything notices, and some outlast every timeout.
const LONGEST_FAULT_MS: u64 = 5000;

#[derive(Args, Debug)]
pub struct Options {
    /// How many faults to inflict
    #[arg(long, default_value_t = 50, value_parser = value_parser!(u32).range(1..=2000))]
    faults: u32,
    /// Inflicts only these kinds
    #[arg(long, value_delimiter = ',', value_name = "KIND,...")]
    only: Vec<Fault>,
    /// Chooses the faults and their victims. It is random unless given
    #[arg(long)]
    seed: Option<u64>,
    /// The most records a second, over all writers
    #[arg(long, default_value_t = 400, value_parser = value_parser!(u32).range(50..=2000))]
    rate: u32,
    /// How long the cluster may take to recover from a fault
    #[arg(long, default_value = "2m", value_parser = humantime::parse_duration)]
    patience: Duration,
    /// A setting of the nodes; may be repeated
    #[arg(long = "override", value_name = "KEY=VALUE", value_parser = setting)]
    settings: Vec<Setting>,
    /// Where to keep the nodes' disks meanwhile, which take up to 6 GiB
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// A new or empty directory for the history and the logs, and after a failure the nodes' files
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    page: Page,
}

pub fn run(options: &Options) -> Result<()> {
    let (out, seed) = (&options.out, options.seed.unwrap_or_else(|| fastrand::u32(..).into()));
    options.page.check(&report::SECTIONS)?;
    fs::create_dir_all(out).with_context(|| format!("cannot create {out:?}"))?;
    ensure!(fs::read_dir(out)?.next().is_none(), "{out:?} is not empty; give another --out");
    // From inside the site, Maven could reach nothing.
    let kafka = Kafka::fetch(Jvm::Light)?;
    let (mut site, began) = (Site::new(options, seed, out)?, Instant::now());
    say(&format!("The seed is {seed}."));

    let outcome = options.conduct(&mut site, &kafka, seed);
    if let Some(clients) = site.clients.take() {
        fs::write(out.join("clients.log"), clients.stderr()?)?;
    }
    if let Err(error) = outcome {
        ensure!(!wait::interrupted(), "interrupted");
        site.history.note(Event::Stall { cause: format!("{error:#}") })?;
    }
    site.catch_up()?;
    let findings = std::mem::take(&mut site.checker).finish();
    if !findings.anomalies.is_empty() {
        site.nodes.iter_mut().try_for_each(|node| node.preserve(out))?;
    }
    let run = format!("Seed {seed}, in {:.1} minutes", began.elapsed().as_secs_f64() / 60.0);
    for (section, table) in report::SECTIONS.iter().zip(report::tables(&findings, &run)) {
        options.page.show(section, &table)?;
    }
    ensure!(
        findings.anomalies.is_empty(),
        "seed {seed} found anomalies; the evidence is in {out:?}"
    );
    Ok(())
}

impl Options {
    fn conduct(&self, site: &mut Site, kafka: &Kafka, seed: u64) -> Result<()> {
        site.create_topics()?;
        let (input, keep_going) = io::pipe()?;
        let mut java = self.clients(kafka, seed)?;
        site.clients = Some(Process::spawn("the clients", java.stdin(input), None)?);
        await_progress(site)?;

        let mut count = 0;
        for round in self.plan(&mut site.rng.fork()) {
            for (fault, lasts) in round {
                count += 1;
                say(&format!("{count}: {}: {}", fault.name(), fault.inflict(site)?));
                wait::pause(lasts)?;
            }
            site.heal()?;
            await_progress(site)?;
        }

        site.await_whole()?;
        let mut clients = site.clients.take().expect("they were started above");
        drop(keep_going);
        let ended = clients.wait(self.patience).context("the last readers did not finish");
        site.clients = Some(clients);
        ended
    }

    /// The rounds, with how long to wait after each fault. Every kind leads one before any leads another.
    fn plan(&self, rng: &mut fastrand::Rng) -> Vec<Vec<(Fault, Duration)>> {
        let kinds = if self.only.is_empty() { Fault::value_variants() } else { &self.only };
        let overlapping = Vec::from_iter(kinds.iter().copied().filter(|kind| kind.can_overlap()));
        let (mut rounds, mut deck, mut left) = (Vec::new(), Vec::new(), self.faults as usize);
        while left > 0 {
            if deck.is_empty() {
                deck = kinds.to_vec();
                rng.shuffle(&mut deck);
            }
            let first = deck.pop();
            // What is left must suffice for the rest of the deck.
            let is_double = left > deck.len() + 1 && rng.bool();
            let second = rng.choice(&overlapping).copied().filter(|_| is_double);
            let longest_ms = LONGEST_FAULT_MS / if second.is_some() { 2 } else { 1 };
            let round = first.into_iter().chain(second);
            rounds.push(Vec::from_iter(
                round.map(|fault| (fault, Duration::from_millis(rng.u64(..longest_ms)))),
            ));
            left -= 1 + usize::from(second.is_some());
        }
        rounds
    }

    fn clients(&self, kafka: &Kafka, seed: u64) -> Result<Command> {
        let source = self.out.join("Clients.java");
        fs::write(&source, CLIENTS_SOURCE)?;
        let mut java = kafka.java();
        java.arg(std::path::absolute(source)?).arg(site::bootstrap().join(","));
        java.arg(self.out.join(HISTORY_FILE)).args([seed.to_string(), self.rate.to_string()]);
        java.args(Place::all().map(|place| place.to_string()));
        Ok(java)
    }
}

fn await_progress(site: &mut Site) -> Result<()> {
    site.until("the clients to get on", |site| site.checker.progress.ensure_made())
}

fn run_to_end(command: &mut Command) -> Result<()> {
    Process::spawn(&format!("{command:?}"), command, None)?.wait(PATIENCE)
}
