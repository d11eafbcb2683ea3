//! `skidway-bench scrape`: what scraping a broker with many partitions costs its producers.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use clap::{Args, value_parser};
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::{FindCoordinatorRequest, GroupId, OffsetCommitRequest};
use skidway_client::Connection;
use ureq::{Agent, Body};

use crate::broker::PATIENCE;
use crate::options::{Load, Page};
use crate::process::on_cpu;
use crate::report::{Cell, Samples, Table};
use crate::results::{Mode, Outcome, ms_at};
use crate::rig::{self, Rig};
use crate::threads::join;
use crate::workload::Workload;
use crate::{Broker, topic, wait};

const SECTION: &str = "scrape";
const IDLE: &str = "idle";
const MODES: [Mode; 2] = [Mode::Timed, Mode::Synced];
const QUANTILES: [f64; 2] = [0.99, 0.999];
const CHANGES: [(&str, &str); 3] = [("rate", "10000"), ("warm_up", "1s"), ("duration", "8s")];

#[derive(Args, Debug)]
pub struct Options {
    /// The idle partitions, in each of which a group has an offset
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(i32).range(1..=10_000))]
    partitions: i32,
    /// The pause between scrapes
    #[arg(long, default_value = "1s", value_parser = humantime::parse_duration)]
    every: Duration,
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    page: Page,
}

/// In one mode, with scrapes or without.
#[derive(Default)]
struct Row {
    /// Of acknowledgements, by [`QUANTILES`].
    ack_ms: [Samples; QUANTILES.len()],
    scrape_ms: Samples,
}

struct Scraper {
    agent: Agent,
    url: String,
}

pub fn run(options: &Options) -> Result<()> {
    options.page.check(&[SECTION])?;
    let workload = options.load.varied_workload("steady", &CHANGES)?;
    let rig = Rig::for_load(&options.rig, &options.load)?;
    let subject = rig.start_skidway(1, rig.launch(&[]))?;
    rig.progress.begin(format!("making {} partitions", options.partitions));
    stock(subject.broker(), options.partitions)?;
    let scraper = Scraper::of(subject.broker())?;
    let (series, page_bytes) = scraper.check(options.partitions)?;

    // A broker's first run is its slowest, which would flatter the others.
    let warm_up = Workload { duration: Duration::from_millis(100), ..workload.clone() };
    rig.measure(&subject, &options.load, &warm_up, MODES[0], 1)?;
    let mut rows: [[Row; 2]; MODES.len()] = Default::default();
    for round in 1..=options.rig.rounds {
        for (mode, rows) in MODES.into_iter().zip(&mut rows) {
            let produce = || {
                let trial = rig.measure(&subject, &options.load, &workload, mode, round)?.pop();
                Ok(trial.context("nothing was measured")?.outcome)
            };
            for (scrapes, row) in rig::in_turn([false, true].into_iter().zip(rows).collect(), round)
            {
                let outcome = match scrapes {
                    true => scraper.beside(&rig, options.every, &mut row.scrape_ms, produce)?,
                    false => produce()?,
                };
                for (samples, quantile) in row.ack_ms.iter_mut().zip(QUANTILES) {
                    samples.add(ms_at(&outcome.ack.total, quantile));
                }
            }
        }
    }
    scraper.check(options.partitions)?;
    drop(rig);
    let mut table = table(&rows, options.every);
    table.notes.push(format!(
        "With {} idle partitions, a page has {series} series in {}. The load: {}.",
        options.partitions,
        ByteSize(page_bytes as u64),
        workload.summary()
    ));
    options.page.show(SECTION, &table)
}

/// Makes the idle topic, and a group with an offset in each of its partitions.
fn stock(broker: &Broker, partitions: i32) -> Result<()> {
    let mut connection = Connection::connect(broker.address())?;
    connection.set_timeout(PATIENCE);
    let topic = topic::create(&mut connection, IDLE, partitions, &[])?;
    let offset = |index| OffsetCommitRequestPartition::default().with_partition_index(index);
    let offsets = OffsetCommitRequestTopic::default()
        .with_name(topic.name)
        .with_partitions((0..partitions).map(offset).collect());
    let commit = OffsetCommitRequest::default()
        .with_group_id(GroupId(IDLE.into()))
        .with_topics(vec![offsets]);
    wait::until("the offsets to be committed", PATIENCE, || {
        connection.call(2, &FindCoordinatorRequest::default().with_key(IDLE.into()))?;
        let answer = connection.call(7, &commit)?;
        let mut outcomes = answer.topics.iter().flat_map(|topic| &topic.partitions);
        Ok(outcomes.all(|it| it.error_code == 0).then_some(()))
    })
}

impl Scraper {
    fn of(broker: &Broker) -> Result<Self> {
        let config = Agent::config_builder().proxy(None).timeout_global(Some(PATIENCE));
        Ok(Self { agent: Agent::new_with_config(config.build()), url: broker.metrics_url()? })
    }

    fn get(&self) -> Result<Body> {
        Ok(self.agent.get(&self.url).call().context("a scrape failed")?.into_body())
    }

    /// Fails unless a page covers every partition. Gives its series and its bytes.
    fn check(&self, partitions: i32) -> Result<(usize, usize)> {
        let page = io::read_to_string(self.get()?.into_reader())?;
        for name in ["kafka_log_log_size{", "kafka_consumergroup_lag{"] {
            let is_idle = |line: &&str| line.starts_with(name) && line.contains(r#"topic="idle""#);
            let found = page.lines().filter(is_idle).count();
            ensure!(found == partitions as usize, "a page has {found} of {partitions} {name}}}");
        }
        Ok((page.lines().filter(|line| !line.starts_with('#')).count(), page.len()))
    }

    /// Scrapes from the load's CPU for as long as `produce` runs.
    fn beside(
        &self,
        rig: &Rig,
        every: Duration,
        took_ms: &mut Samples,
        produce: impl FnOnce() -> Result<Outcome>,
    ) -> Result<Outcome> {
        let ((is_running, end), cpu) = (mpsc::channel::<()>(), rig.load_cpu);
        let scrape = move || -> Result<()> {
            loop {
                let began = Instant::now();
                io::copy(&mut self.get()?.into_reader(), &mut io::sink())?;
                took_ms.add(began.elapsed().as_secs_f64() * 1000.0);
                if end.recv_timeout(every) != Err(RecvTimeoutError::Timeout) {
                    return Ok(());
                }
            }
        };
        thread::scope(|scope| {
            let scraping = scope.spawn(move || on_cpu(cpu, scrape)?);
            let outcome = produce();
            drop(is_running);
            join(scraping).and(outcome)
        })
    }
}

fn table(rows: &[[Row; 2]; MODES.len()], every: Duration) -> Table {
    let header =
        ["Mode", "Scrapes", "Ack p99 ms", "Ratio", "Ack p99.9 ms", "Ratio", "A scrape, ms"];
    let (mut table, none) = (Table::new("", header), Cell::default);
    let every = format!("every {}", humantime::format_duration(every));
    for (mode, [quiet, scraped]) in MODES.iter().zip(rows) {
        let [p99, p999] = quiet.ack_ms.each_ref().map(Cell::from);
        table.rows.push(vec![mode.name().into(), "none".into(), p99, none(), p999, none(), none()]);
        let mut cells = vec![none(), every.as_str().into()];
        for (scraped, quiet) in scraped.ack_ms.iter().zip(&quiet.ack_ms) {
            cells.extend([scraped.into(), Cell::ratio(scraped, quiet)]);
        }
        cells.push((&scraped.scrape_ms).into());
        table.rows.push(cells);
    }
    table
}
