//! `skidway-bench scale`: how memory, open files, metadata and restarts grow with partitions and data.

mod ledger;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytesize::{ByteSize, KIB};
use clap::Args;
use kafka_protocol::messages::{MetadataRequest, MetadataResponse};
use skidway_client::{Pending, wire};

use self::ledger::{Ledger, TOPIC_PARTITIONS};
use super::verdicts::Verdicts;
use super::{OPEN_FILES, limit_open_files, mib};
use crate::options::Page;
use crate::process::on_cpu;
use crate::report::{Cell, Samples, Table, grouped};
use crate::rig::{self, Rig};
use crate::{Broker, disk, wait};

const SECTIONS: [&str; 2] = ["scale", "scale-targets"];
const FIGURES: [&str; 4] = ["Resident MiB", "Open files", "Metadata, ms", "Restart, s"];
const METADATA_CALLS: usize = 51;

/// Spreads them over seconds, so that one busy moment does not decide their median.
const BETWEEN_CALLS: Duration = Duration::from_millis(100);

const MAX_IDLE_KIB: f64 = 50.0;
const MAX_RESTART_SECONDS: f64 = 10.0;

/// A figure may grow this much more than the partitions do, and this much with any growth of data.
const LEEWAY: f64 = 1.5;

/// Room for what a broker preallocates, and its journal.
const SPARE_DISK: ByteSize = ByteSize::gb(5);

#[derive(Args, Debug)]
pub struct Options {
    /// Each is a multiple of 100, and gets a broker of its own
    #[arg(long, default_value = "1000,10000", value_delimiter = ',')]
    partitions: Vec<usize>,
    /// What each broker is filled to, in turn
    #[arg(long, default_value = "2GB,20GB", value_delimiter = ',', value_name = "SIZES")]
    data: Vec<ByteSize>,
    /// How long a broker gets to finish with the first writes, before it counts as idle
    #[arg(long, default_value = "100s", value_parser = humantime::parse_duration)]
    settle: Duration,
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    page: Page,
}

/// One broker's figures.
struct Series {
    partitions: usize,
    /// What each partition added to the resident memory of an empty broker.
    idle_kib: f64,
    /// With a record in each partition, and then at each size. Each is by [`FIGURES`].
    stages: Vec<[Samples; FIGURES.len()]>,
}

pub fn run(options: &Options) -> Result<()> {
    options.page.check(&SECTIONS)?;
    options.check()?;
    limit_open_files()?;
    let (rig, mut all) = (Rig::new(&options.rig)?, Vec::new());
    for &partitions in &options.partitions {
        let mut subject = rig.start_skidway(1, rig.launch(&[]))?;
        let task = format!("{} partitions", grouped(partitions as u64));
        rig.progress.begin(task.clone());
        let series = options.grow(&rig, &mut subject.nodes[0], partitions);
        all.push(series.with_context(|| format!("{task} failed. {}", subject.last_words()))?);
    }
    drop(rig);
    options.page.show(SECTIONS[0], &options.table(&all))?;
    options.judge(&all).conclude(&options.page, SECTIONS[1])
}

impl Options {
    fn check(&self) -> Result<()> {
        let is_whole = |&count: &usize| count > 0 && count.is_multiple_of(TOPIC_PARTITIONS);
        ensure!(self.partitions.iter().all(is_whole), "--partitions takes multiples of 100");
        ensure!(self.partitions.is_sorted() && self.data.is_sorted(), "list the smallest first");
        let (dir, needed) =
            (&self.rig.dir, SPARE_DISK + self.data.last().copied().unwrap_or_default());
        let free = ByteSize(disk::free_bytes(dir)?);
        ensure!(free >= needed, "{dir:?} has {free} free, and needs {needed}; lower --data");
        Ok(())
    }

    fn grow(&self, rig: &Rig, broker: &mut Broker, partitions: usize) -> Result<Series> {
        let empty_bytes = broker.process.proc().rss_bytes()?;
        rig.progress.show("creating them");
        let mut ledger = Ledger::create(broker.address(), partitions)?;
        ledger.touch()?;
        rig.progress.show("settling");
        wait::pause(self.settle)?;
        let added_bytes = broker.process.proc().rss_bytes()?.saturating_sub(empty_bytes);
        let idle_kib = added_bytes as f64 / KIB as f64 / partitions as f64;

        let mut stages = Vec::new();
        for size in [ByteSize(0)].iter().chain(&self.data) {
            ledger
                .fill(size.0, |bytes| rig.progress.show(&format!("wrote {}", ByteSize(bytes))))?;
            let mut stage = <[Samples; FIGURES.len()]>::default();
            for round in 1..=self.rig.rounds {
                rig.progress.show(&format!("restart {round}"));
                let seconds = restart(broker, &mut ledger, rig.load_cpu)?.as_secs_f64();
                rig.progress
                    .note(&format!("{}, serving after {seconds:.2} s", size.display().si()));
                let process = broker.process.proc();
                let (memory, files) = (mib(process.rss_bytes()?), process.open_files()? as f64);
                let figures = [memory, files, metadata_ms(&ledger, partitions)?, seconds];
                stage.iter_mut().zip(figures).for_each(|(samples, figure)| samples.add(figure));
            }
            stages.push(stage);
        }
        rig.progress.show("reading everything back");
        ledger.read_back(0)?;
        Ok(Series { partitions, idle_kib, stages })
    }

    fn table(&self, all: &[Series]) -> Table {
        let mut table = Table::new("", ["Partitions", "Data"].into_iter().chain(FIGURES));
        for series in all {
            let sizes = self.data.iter().map(|size| size.display().si().to_string());
            for (size, stage) in
                ["a record each".to_owned()].into_iter().chain(sizes).zip(&series.stages)
            {
                let mut row = vec![(series.partitions as f64).into(), size.into()];
                row.extend(stage.iter().map(Cell::from));
                table.rows.push(row);
            }
        }
        table
    }

    fn judge(&self, all: &[Series]) -> Verdicts {
        let mut verdicts = Verdicts::new();
        let (fewest, most) = (&all[0], &all[all.len() - 1]);
        let at = format!("at {} partitions", grouped(most.partitions as u64));
        let highest = |figure: usize| {
            let ranges = most.stages.iter().filter_map(|stage| stage[figure].range());
            ranges.fold(f64::NAN, |highest, (_, most)| highest.max(most))
        };
        let [_, files, _, restart] = std::array::from_fn(highest);
        verdicts.at_most(
            &format!("KiB for each idle partition, {at}"),
            most.idle_kib,
            MAX_IDLE_KIB,
        );
        // The other half is for clients.
        verdicts.at_most(&format!("Open files, {at}"), files, OPEN_FILES as f64 / 2.0);
        verdicts.at_most(&format!("Slowest restart {at}, s"), restart, MAX_RESTART_SECONDS);

        let worst = |ratios: &mut dyn Iterator<Item = Option<f64>>| {
            ratios.flatten().fold(f64::NAN, f64::max)
        };
        let times = most.partitions as f64 / fewest.partitions as f64;
        for (figure, name) in FIGURES.iter().enumerate().filter(|_| all.len() > 1) {
            let pairs = most.stages.iter().zip(&fewest.stages);
            let growth = worst(&mut pairs.map(|(of, to)| of[figure].ratio_to(&to[figure])));
            verdicts.at_most(
                &format!("{name}: growth with {times}× the partitions"),
                growth,
                times * LEEWAY,
            );
        }
        if let [least, .., most] = self.data[..] {
            let times = most.0 as f64 / least.0 as f64;
            for (figure, name) in FIGURES.iter().enumerate() {
                let growth = |Series { stages, .. }: &Series| {
                    stages[self.data.len()][figure].ratio_to(&stages[1][figure])
                };
                let growth = worst(&mut all.iter().map(growth));
                verdicts.at_most(&format!("{name}: growth with {times}× the data"), growth, LEEWAY);
            }
        }
        verdicts
    }
}

/// From kill -9, with a record of every partition in the journal alone, until each partition has
/// taken a new record and given back both.
fn restart(broker: &mut Broker, ledger: &mut Ledger, load_cpu: usize) -> Result<Duration> {
    let fresh = ledger.records();
    ledger.touch()?;
    let killed = Instant::now();
    broker.crash_and_restart()?;
    on_cpu(load_cpu, || ledger.touch().and_then(|()| ledger.read_back(fresh)))??;
    Ok(killed.elapsed())
}

/// The median time for the whole cluster's, without the client's decoding.
fn metadata_ms(ledger: &Ledger, partitions: usize) -> Result<f64> {
    let request = wire::encode(1, 12, &MetadataRequest::default().with_topics(None))?;
    let (mut broker, mut times, mut reply) = (ledger.connect()?, Samples::default(), None);
    for _ in 0..METADATA_CALLS {
        wait::pause(BETWEEN_CALLS)?;
        let began = Instant::now();
        broker.send_raw(&request)?;
        reply = Some(broker.receive_raw()?);
        times.add(began.elapsed().as_secs_f64() * 1000.0);
    }
    let reply = reply.context("nothing was measured")?;
    let MetadataResponse { topics, .. } = Pending::<MetadataRequest>::new(1, 12).decode(reply)?;
    let led = topics.iter().flat_map(|it| &it.partitions).filter(|it| it.leader_id.0 >= 0).count();
    ensure!(led == partitions, "the metadata has leaders for {led} of {partitions} partitions");
    times.median().context("nothing was measured")
}
