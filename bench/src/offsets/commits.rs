//! `skidway-bench commits`: an OffsetCommit against a Produce of one record of the same size.
//!
//! Each client has a connection, a group and a partition, and sends its next request as soon as
//! the last is answered. The two kinds take turns on one broker.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use skidway_client::Connection;
use skidway_storage::batch::{Builder, Codec};

use super::groups::{Groups, RECORD_VALUE_BYTES};
use crate::closed_loop::{FIGURES, Laps, measure};
use crate::options::Page;
use crate::report::{Cell, Samples, Table};
use crate::results::Mode;
use crate::rig::rivals::{self, Contender, KAFKA_TUNED, Rivals};
use crate::rig::{self, Rig, Subject};
use crate::topic;
use crate::wall_clock::now_ms;

const SECTION: &str = "commits";
/// As many as `__consumer_offsets` has.
const PARTITIONS: i32 = 50;

#[derive(Args, Debug)]
pub struct Options {
    /// The numbers of clients to try
    #[arg(long, value_delimiter = ',', default_value = "1,32")]
    #[arg(value_parser = value_parser!(u32).range(1..=1000))]
    clients: Vec<u32>,
    /// The measured time of each trial, after a quarter as much warm-up
    #[arg(long, default_value = "2s", value_parser = humantime::parse_duration)]
    duration: Duration,
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    rivals: rivals::Options,
    #[command(flatten)]
    page: Page,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Produce,
    Commit,
}

/// By mode, clients and broker; then by kind, and by figure.
type Rows = BTreeMap<(Mode, u32, Contender), [[Samples; FIGURES.len()]; 2]>;

struct Trial<'a> {
    subject: &'a Subject,
    groups: &'a Groups,
    kind: Kind,
    clients: u32,
    duration: Duration,
}

pub fn run(options: &Options) -> Result<()> {
    options.page.check(&[SECTION])?;
    let (rig, rivals) = (Rig::new(&options.rig)?, Rivals::new(&options.rivals)?);
    let &Options { duration, .. } = options;
    let most = options.clients.iter().copied().max().unwrap_or(1);
    let mut rows = Rows::new();
    for (mode, durability) in rig::MATCHED_BROKERS {
        for contender in rivals.order(1) {
            let subject = &rivals.start(&rig, contender, 1, &[durability], &KAFKA_TUNED)?;
            let mut connection = Connection::connect(subject.broker().address())?;
            let groups = &Groups::create(&mut connection, most, PARTITIONS)?;
            for round in 1..=options.rig.rounds {
                for &clients in &options.clients {
                    for kind in rig::in_turn(vec![Kind::Produce, Kind::Commit], round) {
                        let trial = Trial { subject, groups, kind, clients, duration };
                        let task = format!("round {round}, {clients} × {kind:?}, {mode}");
                        let figures = trial.measure(&rig, &task)?;
                        let row = &mut rows.entry((mode, clients, contender)).or_default();
                        for (samples, figure) in row[kind as usize].iter_mut().zip(figures) {
                            samples.add(figure);
                        }
                    }
                }
            }
        }
    }
    drop(rig);
    options.page.show(SECTION, &table(&rows))
}

fn table(rows: &Rows) -> Table {
    let mut table =
        Table::new("", ["Mode", "Clients", "Broker", "Request"].iter().chain(&FIGURES).copied());
    for ((mode, clients, contender), [produce, commit]) in rows {
        let mut labels =
            Some([mode.name(), &clients.to_string(), contender.name()].map(Cell::from));
        let ratios = std::array::from_fn(|at| Cell::ratio(&commit[at], &produce[at]));
        for (request, cells) in [
            ("Produce", produce.each_ref().map(Cell::from)),
            ("OffsetCommit", commit.each_ref().map(Cell::from)),
            ("Commit/produce", ratios),
        ] {
            let labels = labels.take().unwrap_or_default().into_iter().chain([request.into()]);
            table.rows.push(labels.chain(cells).collect());
        }
    }
    table
}

impl Trial<'_> {
    /// Gives [`FIGURES`].
    fn measure(&self, rig: &Rig, task: &str) -> Result<[f64; FIGURES.len()]> {
        let before = self.stored_records()?;
        let client = |index, laps: &mut Laps<'_>| self.client(index, laps);
        let (figures, sent) =
            measure(rig, self.subject, task, (self.clients, self.duration), client)?;
        if let Kind::Produce = self.kind {
            let stored = self.stored_records()? - before;
            ensure!(stored == sent, "{task}: sent {sent} records, but {stored} are stored");
        }
        Ok(figures)
    }

    fn client(&self, index: u32, laps: &mut Laps<'_>) -> Result<()> {
        let broker = &mut Connection::connect(self.subject.broker().address())?;
        let partition = index as i32 % PARTITIONS;
        let (key, value) = (vec![0; Groups::record_key_bytes()], [0; RECORD_VALUE_BYTES]);
        let sent = laps.run(|number| match self.kind {
            Kind::Commit => {
                self.groups.commit(broker, index, partition..partition + 1, number as i64)
            }
            Kind::Produce => {
                let now_ms = now_ms()?;
                let batch = Builder::new(Codec::None).record(now_ms, Some(&key), Some(&value));
                topic::append(broker, &self.groups.topic, partition, batch.build())
            }
        })?;
        match self.kind {
            Kind::Commit => {
                self.groups.verify(broker, index, partition..partition + 1, sent as i64)
            }
            Kind::Produce => Ok(()),
        }
    }

    fn stored_records(&self) -> Result<u64> {
        let broker = &mut Connection::connect(self.subject.broker().address())?;
        let records = topic::records(broker, &self.groups.topic, 0..PARTITIONS)?;
        records.context("a partition is offline")
    }
}
