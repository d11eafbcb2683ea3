//! `skidway-bench transactions`: how long a commit takes, on each broker.
//!
//! A commit is what a producer's `commitTransaction` waits for: it flushes a record to each of a
//! few partitions, and then ends the transaction. The next begins at once, under KIP-890's protocol.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, value_parser};
use kafka_protocol::ResponseError::ConcurrentTransactions;
use kafka_protocol::error::ParseResponseErrorCode;
use skidway_client::{Connection, Topic, Transactor, request};
use skidway_storage::batch::{Builder, Codec};

use crate::broker::PATIENCE;
use crate::closed_loop::{FIGURES, Laps, measure};
use crate::options::Page;
use crate::report::{Cell, Samples, Table};
use crate::results::Mode;
use crate::rig::rivals::{self, Contender, KAFKA_TUNED, Rivals};
use crate::rig::{self, Rig, Subject};
use crate::wall_clock::now_ms;
use crate::{topic, wait};

const SECTION: &str = "transactions";
const PARTITIONS: i32 = 16;
const PARTITIONS_AT_ONCE: i32 = 4;
const VALUE: [u8; 1024] = [0; 1024];
const TIMEOUT_MS: i32 = 60_000;

/// By default Kafka rests 20 ms whenever a transaction's first batch meets the last one's markers.
const EAGER_KAFKA: [(&str, &str); 2] = [
    ("add.partitions.to.txn.retry.backoff.ms", "1"),
    ("add.partitions.to.txn.retry.backoff.max.ms", "1000"),
];

#[derive(Args, Debug)]
pub struct Options {
    /// The numbers of producers to try
    #[arg(long, value_delimiter = ',', default_value = "1,16")]
    #[arg(value_parser = value_parser!(u32).range(1..=1000))]
    clients: Vec<u32>,
    /// The measured time of each trial, after a quarter as much warm-up
    #[arg(long, default_value = "5s", value_parser = humantime::parse_duration)]
    duration: Duration,
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    rivals: rivals::Options,
    #[command(flatten)]
    page: Page,
}

/// By mode and clients, then by broker and by figure.
type Rows = BTreeMap<(Mode, u32), BTreeMap<Contender, [Samples; FIGURES.len()]>>;

pub fn run(options: &Options) -> Result<()> {
    options.page.check(&[SECTION])?;
    let (rig, rivals) = (Rig::new(&options.rig)?, Rivals::new(&options.rivals)?);
    let (for_kafka, mut rows) = ([&KAFKA_TUNED[..], &EAGER_KAFKA].concat(), Rows::new());
    for (mode, durability) in rig::MATCHED_BROKERS {
        for contender in rivals.order(1) {
            let subject = &rivals.start(&rig, contender, 1, &[durability], &for_kafka)?;
            let broker = &mut Connection::connect(subject.broker().address())?;
            let (topic, mut committed) = (&topic::create(broker, SECTION, PARTITIONS, &[])?, 0);
            for round in 1..=options.rig.rounds {
                for &clients in &options.clients {
                    let task = format!("round {round}, {clients} producers, {mode}");
                    let client = |index, laps: &mut Laps<'_>| produce(subject, topic, index, laps);
                    let (figures, count) =
                        measure(&rig, subject, &task, (clients, options.duration), client)?;
                    committed += count;
                    verify(broker, topic, committed)?;
                    let row =
                        rows.entry((mode, clients)).or_default().entry(contender).or_default();
                    row.iter_mut().zip(figures).for_each(|(samples, figure)| samples.add(figure));
                }
            }
        }
    }
    drop(rig);
    options.page.show(SECTION, &table(&rows))
}

fn produce(subject: &Subject, topic: &Topic, index: u32, laps: &mut Laps<'_>) -> Result<()> {
    let broker = &mut Connection::connect(subject.broker().address())?;
    let mut it = Transactor::named(&format!("producer-{index}"));
    (it.producer_id, it.epoch) = wait::until("a coordinator", PATIENCE, || {
        broker.call(4, &it.find_coordinator())?;
        let given = broker.call(5, &it.init(TIMEOUT_MS))?;
        Ok((given.error_code == 0).then_some((given.producer_id, given.producer_epoch)))
    })?;
    let commit = |_| {
        let now_ms = now_ms()?;
        let batch =
            Builder::new(Codec::None).producer(it.producer_id.0, it.epoch, 0).transactional();
        let batch = batch.record(now_ms, None, Some(&VALUE)).build();
        let first = index as i32 * PARTITIONS_AT_ONCE;
        let batches =
            (first..first + PARTITIONS_AT_ONCE).map(|it| (it % PARTITIONS, batch.clone()));
        let request = it.produce(topic, batches);
        insist(|| {
            let answer = broker.call(12, &request)?;
            let partitions = answer.responses.iter().flat_map(|topic| &topic.partition_responses);
            partitions.map(|it| it.error_code).max().context("Produce answered for no partition")
        })?;
        insist(|| {
            let ended = broker.call(5, &it.end(true))?;
            if ended.error_code == 0 {
                (it.producer_id, it.epoch) = (ended.producer_id, ended.producer_epoch);
            }
            Ok(ended.error_code)
        })
    };
    laps.run(commit).map(drop)
}

/// Asks again, with no rest, while the last transaction's markers are on their way.
fn insist(mut ask: impl FnMut() -> Result<i16>) -> Result<()> {
    loop {
        match ask()?.err() {
            None => return Ok(()),
            Some(ConcurrentTransactions) => ensure!(!wait::interrupted(), "interrupted"),
            Some(error) => bail!("a transaction failed: {error}"),
        }
    }
}

/// Each transaction leaves a record and a marker in each of its partitions, and none stays open.
fn verify(broker: &mut Connection, topic: &Topic, committed: u64) -> Result<()> {
    let due = 2 * PARTITIONS_AT_ONCE as i64 * committed as i64;
    wait::until(&format!("stable offsets that add up to {due}"), PATIENCE, || {
        let mut stable = 0;
        for partition in 0..PARTITIONS {
            let latest = request::list_offsets(topic, partition, request::LATEST);
            let answer = broker.call(2, &latest.with_isolation_level(1))?;
            stable +=
                answer.topics.iter().flat_map(|it| &it.partitions).map(|it| it.offset).sum::<i64>();
        }
        Ok((stable == due).then_some(()))
    })
}

fn table(rows: &Rows) -> Table {
    let header = ["Mode", "Producers", "Broker", "Commits/s", "p99 ms", "Broker CPU µs per commit"];
    let mut table = Table::new("", header);
    for ((mode, clients), brokers) in rows {
        let mut labels = Some([mode.name(), &clients.to_string()].map(Cell::from));
        let own =
            brokers.iter().map(|(broker, row)| (broker.name(), row.each_ref().map(Cell::from)));
        let both = brokers.get(&Contender::Skidway).zip(brokers.get(&Contender::Kafka));
        let ratios = both.map(|(ours, theirs)| {
            ("Skidway/Kafka", std::array::from_fn(|at| Cell::ratio(&ours[at], &theirs[at])))
        });
        for (name, cells) in own.chain(ratios) {
            let labels = labels.take().unwrap_or_default().into_iter().chain([name.into()]);
            table.rows.push(labels.chain(cells).collect());
        }
    }
    table
}
