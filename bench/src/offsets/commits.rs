//! `skidway-bench commits`: an OffsetCommit against a Produce of one record of the same size.
//!
//! Each client has a connection, a group and a partition, and sends its next request as soon as
//! the last is answered. The two kinds take turns on one broker.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use hdrhistogram::Histogram;
use skidway_client::Connection;
use skidway_storage::batch::{Builder, Codec};

use super::groups::{Groups, RECORD_VALUE_BYTES};
use crate::broker::PATIENCE;
use crate::load::Observer;
use crate::options::Page;
use crate::report::{Cell, Samples, Table};
use crate::results::Mode;
use crate::rig::rivals::{self, Contender, KAFKA_TUNED, Rivals};
use crate::rig::{self, Rig, Subject};
use crate::threads::join;
use crate::{topic, wait};

const SECTION: &str = "commits";
/// As many as `__consumer_offsets` has.
const PARTITIONS: i32 = 50;
const FIGURES: [&str; 3] = ["Requests/s", "p99 ms", "Broker CPU µs per request"];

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
    is_open: AtomicBool,
    is_over: AtomicBool,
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
                        let (is_open, is_over) = Default::default();
                        let trial =
                            Trial { subject, groups, kind, clients, duration, is_open, is_over };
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
        let ((elapsed, latencies, sent), usages) =
            rig.watch(self.subject, task, |observer| self.drive(observer))?;
        if let Kind::Produce = self.kind {
            let stored = self.stored_records()? - before;
            ensure!(stored == sent, "{task}: sent {sent} records, but {stored} are stored");
        }
        // A JVM's compilers are no part of what a request costs.
        let cpu = usages[0].cpu.saturating_sub(usages[0].compiler_cpu);
        let requests = latencies.len() as f64;
        let rate = requests / elapsed.as_secs_f64();
        let p99_ms = latencies.value_at_quantile(0.99) as f64 / 1000.0;
        let cpu_micros = cpu.as_secs_f64() * 1e6 / requests;
        rig.progress.note(&format!("{rate:.0}/s, p99 {p99_ms:.2} ms, {cpu_micros:.1} µs of CPU"));
        Ok([rate, p99_ms, cpu_micros])
    }

    /// Gives the window's length, its latencies in microseconds, and the requests sent in all.
    fn drive(&self, observer: &mut dyn Observer) -> Result<(Duration, Histogram<u64>, u64)> {
        thread::scope(|scope| {
            let clients: Vec<_> =
                (0..self.clients).map(|index| scope.spawn(move || self.client(index))).collect();
            let elapsed = self.window(observer);
            self.is_over.store(true, Relaxed);
            let (mut latencies, mut sent) = (Histogram::new(3)?, 0);
            for client in clients {
                let (own_latencies, own_sent) = join(client)?;
                latencies += own_latencies;
                sent += own_sent;
            }
            Ok((elapsed?, latencies, sent))
        })
    }

    fn window(&self, observer: &mut dyn Observer) -> Result<Duration> {
        wait::pause(self.duration / 4)?;
        wait::until("the warm-up to end", PATIENCE, || Ok(observer.is_warm()?.then_some(())))?;
        observer.window_opens()?;
        let opened = Instant::now();
        self.is_open.store(true, Relaxed);
        wait::pause(self.duration)?;
        self.is_open.store(false, Relaxed);
        let elapsed = opened.elapsed();
        observer.window_closed().map(|()| elapsed)
    }

    fn client(&self, index: u32) -> Result<(Histogram<u64>, u64)> {
        let broker = &mut Connection::connect(self.subject.broker().address())?;
        let partition = index as i32 % PARTITIONS;
        let (key, value) = (vec![0; Groups::record_key_bytes()], [0; RECORD_VALUE_BYTES]);
        let (mut latencies, mut sent) = (Histogram::new(3)?, 0);
        while sent == 0 || !self.is_over.load(Relaxed) {
            let began = Instant::now();
            sent += 1;
            match self.kind {
                Kind::Commit => {
                    self.groups.commit(broker, index, partition..partition + 1, sent)?
                }
                Kind::Produce => {
                    let now_ms = SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as i64;
                    let batch = Builder::new(Codec::None).record(now_ms, Some(&key), Some(&value));
                    topic::append(broker, &self.groups.topic, partition, batch.build())?;
                }
            }
            if self.is_open.load(Relaxed) {
                latencies.record(began.elapsed().as_micros() as u64)?;
            }
        }
        if let Kind::Commit = self.kind {
            self.groups.verify(broker, index, partition..partition + 1, sent)?;
        }
        Ok((latencies, sent as u64))
    }

    fn stored_records(&self) -> Result<u64> {
        let broker = &mut Connection::connect(self.subject.broker().address())?;
        let records = topic::records(broker, &self.groups.topic, 0..PARTITIONS)?;
        records.context("a partition is offline")
    }
}
