//! `skidway-bench tiering`: what uploads cost producers, and how fast records come back from the store.
//!
//! A topic is stocked with its uploads switched off. A workload runs on another topic before, during
//! and after its upload. Then it is released, and read once by a consumer and once straight from the store.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytesize::{ByteSize, MIB};
use clap::Args;
use kafka_protocol::ResponseError;
use skidway_client::configs::{Edit, Resource};
use skidway_client::{Connection, Topic, request};
use skidway_storage::batch::{self, Builder, Codec};

use crate::broker::PATIENCE;
use crate::options::{Load, Page};
use crate::process::on_cpu;
use crate::report::{Cell, Samples, Table};
use crate::results::{Mode, ms_at};
use crate::rig::{self, Rig, Subject};
use crate::wall_clock::now_ms;
use crate::workload::Workload;
use crate::{Seaweed, topic, wait};

const SECTIONS: [&str; 2] = ["tiering-uploads", "tiering-reads"];
const MODES: [Mode; 2] = [Mode::Timed, Mode::Synced];
const PRODUCERS: [(&str, &str); 3] = [("rate", "5000"), ("warm_up", "2s"), ("duration", "8s")];

const STOCK: &str = "stock";
const VALUE_BYTES: usize = 128 << 10;
const STOCK_SETTINGS: [(&str, &str); 4] = [
    ("remote.storage.enable", "true"),
    (COPY_DISABLE, "true"),
    ("segment.bytes", "67108864"),
    ("flush.ms", "1000"),
];
const COPY_DISABLE: &str = "remote.log.copy.disable";
const COPY_RATE: &str = "remote.log.manager.copy.max.bytes.per.second";

/// For ListOffsets.
const EARLIEST_LOCAL: i64 = -4;
const LATEST_TIERED: i64 = -5;

/// As many calls as the broker has in flight for one reader, by default.
const DOWNLOADS_AT_ONCE: usize = 8;

const MAX_P99_RATIO: f64 = 1.5;
const MIN_READ_RATIO: f64 = 0.7;

#[derive(Args, Debug)]
pub struct Options {
    /// SeaweedFS's program, which is started on loopback as the store
    #[arg(long, default_value = "weed", value_name = "PROGRAM")]
    weed: PathBuf,
    /// How much to upload and read back. The upload must outlast a workload
    #[arg(long, default_value = "1GiB", value_name = "SIZE")]
    size: ByteSize,
    /// The limit on uploads for each second, while the workload runs
    #[arg(long, default_value = "50MiB", value_name = "SIZE")]
    upload_rate: ByteSize,
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    page: Page,
}

/// In one mode.
#[derive(Default)]
struct Uploads {
    undisturbed_p99_ms: Samples,
    p99_ms: Samples,
    mib_per_second: Samples,
}

#[derive(Default)]
struct Reads {
    /// Each is in MiB a second.
    direct: Samples,
    consumer: Samples,
}

/// The topic that is uploaded. Each of its batches has one record.
struct Stock {
    broker: Connection,
    topic: Topic,
    records: i64,
}

pub fn run(options: &Options) -> Result<()> {
    options.page.check(&SECTIONS)?;
    ensure!(options.upload_rate.0 >= MIB, "an --upload-rate below 1 MiB disturbs nothing");
    let workload = options.load.varied_workload("steady", &PRODUCERS)?;
    let rig = Rig::for_load(&options.rig, &options.load)?;
    let (mut uploads, mut reads) = (<[Uploads; MODES.len()]>::default(), Reads::default());
    for round in 1..=options.rig.rounds {
        for (mode, uploads) in MODES.into_iter().zip(&mut uploads) {
            let store = Seaweed::start(&options.weed, &options.rig.dir, true)?;
            let mut launch = rig.launch(&[("remote.log.manager.task.interval.ms", "250")]);
            launch.settings.extend(Seaweed::settings(store.address()));
            let subject = rig.start_skidway(1, launch)?;
            let p99_ms = |workload: &Workload| {
                let trial = rig.measure(&subject, &options.load, workload, mode, round)?.pop();
                let micros = trial.context("nothing was measured")?.outcome.ack.total;
                anyhow::Ok(ms_at(&micros, 0.99))
            };
            let mut stock = Stock::fill(&subject, options.size)?;
            // A broker's first run is its slowest, which would flatter the uploads.
            p99_ms(&Workload { duration: Duration::from_millis(100), ..workload.clone() })?;
            let before = p99_ms(&workload)?;
            let (beside, rate) = stock.upload_beside(options.upload_rate, || p99_ms(&workload))?;
            uploads.p99_ms.add(beside);
            uploads.mib_per_second.add(rate);
            // The store shares the drive. What it has yet to write would stall the next run,
            // and any stall there flatters the uploads.
            subject.broker().wait_for_deletions()?;
            uploads.undisturbed_p99_ms.add(before.min(p99_ms(&workload)?));
            on_cpu(rig.load_cpu, || reads.measure(&store, &mut stock, round))??;
        }
    }
    drop(rig);
    let mut table = uploads_table(&uploads);
    table.notes.push(format!(
        "Uploads are limited to {}/s. The producers: {}.",
        options.upload_rate,
        workload.summary()
    ));
    options.page.show(SECTIONS[0], &table)?;
    options.page.show(SECTIONS[1], &reads.table(options.size))
}

impl Stock {
    fn fill(subject: &Subject, size: ByteSize) -> Result<Self> {
        let mut broker = Connection::connect(subject.broker().address())?;
        let topic = topic::create(&mut broker, STOCK, 1, &STOCK_SETTINGS)?;
        let mut value = vec![0; VALUE_BYTES];
        fastrand::fill(&mut value);
        let batch = Builder::new(Codec::None).record(now_ms()?, None, Some(&value)).build();
        let records = size.0.div_ceil(VALUE_BYTES as u64) as i64;
        (0..records).try_for_each(|_| topic::append(&mut broker, &topic, 0, batch.clone()))?;
        Ok(Self { broker, topic, records })
    }

    /// Runs `other` once the upload is under way, and then lets that finish. Also gives its MiB a second.
    fn upload_beside(
        &mut self,
        rate: ByteSize,
        other: impl FnOnce() -> Result<f64>,
    ) -> Result<(f64, f64)> {
        self.change(Resource::all_brokers(), &[Edit::Set(COPY_RATE, &rate.0.to_string())])?;
        // The last segment is sealed too, and the upload ends only with that.
        let edits = [Edit::Delete(COPY_DISABLE), Edit::Set("local.retention.ms", "0")];
        self.change(Resource::topic(STOCK), &edits)?;
        let first = self.wait_for(LATEST_TIERED, 0)?;
        let (began, outcome) = (Instant::now(), other()?);
        let last = self.wait_for(LATEST_TIERED, 0)?;
        ensure!(last + 1 < self.records, "the upload ended before the workload; raise --size");
        // Progress shows a segment at a time, so the rate is taken up to the next.
        let bytes = (self.wait_for(LATEST_TIERED, last + 1)? - first) as u64 * VALUE_BYTES as u64;
        let rate = mib_per_second(bytes, began);

        self.change(Resource::all_brokers(), &[Edit::Delete(COPY_RATE)])?;
        self.wait_for(EARLIEST_LOCAL, self.records)?;
        Ok((outcome, rate))
    }

    /// As a consumer with Kafka's default fetch size. Gives the bytes.
    fn consume(&mut self) -> Result<u64> {
        let (mut next, mut bytes) = (0, 0);
        while next < self.records {
            ensure!(!wait::interrupted(), "interrupted");
            let request =
                request::fetch(&self.topic, [(0, next)]).with_min_bytes(1).with_max_wait_ms(500);
            let response = self.broker.call(12, &request)?;
            let data = response.responses.iter().flat_map(|topic| &topic.partitions).next();
            let data = data.context("Fetch answered for no partition")?;
            succeeded(data.error_code).context("cannot read from the store")?;
            for batch in batch::batches(data.records.as_deref().unwrap_or_default()) {
                let header = *batch?.header();
                ensure!(header.base_offset.0 == next, "offset {next} is missing");
                (next, bytes) = (header.next_offset().0, bytes + header.size as u64);
            }
        }
        Ok(bytes)
    }

    fn change(&mut self, resource: Resource, edits: &[Edit<'_>]) -> Result<()> {
        let response = self.broker.call(1, &resource.edit(edits))?;
        let mut results = response.responses.iter();
        results.try_for_each(|it| succeeded(it.error_code)).context("cannot change a setting")
    }

    /// Until ListOffsets gives at least that offset.
    fn wait_for(&mut self, timestamp: i64, least: i64) -> Result<i64> {
        wait::until("the upload", PATIENCE, || {
            let response =
                self.broker.call(9, &request::list_offsets(&self.topic, 0, timestamp))?;
            let found = response.topics.iter().flat_map(|topic| &topic.partitions).next();
            Ok(found.map(|found| found.offset).filter(|&offset| offset >= least))
        })
    }
}

fn succeeded(code: i16) -> Result<(), ResponseError> {
    ResponseError::try_from_code(code).map_or(Ok(()), Err)
}

fn mib_per_second(bytes: u64, since: Instant) -> f64 {
    bytes as f64 / MIB as f64 / since.elapsed().as_secs_f64()
}

impl Reads {
    fn measure(&mut self, store: &Seaweed, stock: &mut Stock, round: u32) -> Result<()> {
        let keys = store.objects()?;
        // So that neither is the first to read them.
        store.download(&keys, DOWNLOADS_AT_ONCE)?;
        for is_direct in rig::in_turn(vec![true, false], round) {
            let began = Instant::now();
            match is_direct {
                true => self
                    .direct
                    .add(mib_per_second(store.download(&keys, DOWNLOADS_AT_ONCE)?, began)),
                false => self.consumer.add(mib_per_second(stock.consume()?, began)),
            }
        }
        Ok(())
    }

    fn table(&self, size: ByteSize) -> Table {
        let header = [
            "Size",
            "Straight from the store, MiB/s",
            "A consumer, MiB/s",
            "Ratio",
            "At least 0.7×",
        ];
        let (mut table, Self { direct, consumer }) = (Table::new("", header), self);
        let met = consumer.ratio_to(direct).map(|ratio| ratio >= MIN_READ_RATIO);
        let ratio = Cell::ratio(consumer, direct);
        table.rows.push(vec![
            size.to_string().into(),
            direct.into(),
            consumer.into(),
            ratio,
            Cell::verdict(met),
        ]);
        table
    }
}

fn uploads_table(rows: &[Uploads; MODES.len()]) -> Table {
    let header = [
        "Mode",
        "Uploaded MiB/s",
        "Ack p99 ms, undisturbed",
        "While uploading",
        "Ratio",
        "Within 1.5×",
    ];
    let mut table = Table::new("", header);
    for (mode, Uploads { undisturbed_p99_ms: alone, p99_ms, mib_per_second }) in
        MODES.iter().zip(rows)
    {
        let met = p99_ms.ratio_to(alone).map(|ratio| ratio <= MAX_P99_RATIO);
        let figures = [mib_per_second, alone, p99_ms].map(Cell::from);
        let judged = [Cell::ratio(p99_ms, alone), Cell::verdict(met)];
        table.rows.push([mode.name().into()].into_iter().chain(figures).chain(judged).collect());
    }
    table
}
