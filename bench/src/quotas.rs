//! `skidway-bench quotas`: how closely a greedy tenant is held to its quota, and what it costs another.
//!
//! The greedy tenant ignores its throttle times, and has connections on both of Skidway's cores.
//! The other runs a workload three times: alone, beside its writes, and beside its reads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use bytesize::{ByteSize, MIB};
use clap::{Args, value_parser};
use skidway_client::{Connection, Topic, request};
use skidway_storage::batch::{Builder, Codec};

use crate::broker::PATIENCE;
use crate::options::{Load, Page};
use crate::report::{Cell, Samples, Table};
use crate::results::{Mode, Outcome, ms_at};
use crate::rig::{self, Rig, Subject};
use crate::threads::join;
use crate::wall_clock::now_ms;
use crate::workload::Workload;
use crate::{Launch, Tenant, topic, wait};

const SECTION: &str = "quotas";
const GREEDY: &str = "greedy";
const MODES: [Mode; 2] = [Mode::Timed, Mode::Synced];
const PARTITIONS: i32 = 16;
const VALUE_BYTES: usize = 128 << 10;
/// In each partition at the start, for reading again and again.
const STOCKED_BATCHES: usize = 4;

/// The load shares the broker's CPUs, so this is below the rate of `steady`.
const OTHER_TENANT: [(&str, &str); 3] = [("rate", "5000"), ("warm_up", "2s"), ("duration", "8s")];

const MAX_RATE_ERROR: f64 = 0.1;
const MAX_P99_RATIO: f64 = 2.0;

#[derive(Args, Debug)]
pub struct Options {
    /// The greedy tenant's quota for each second, of writes and of reads
    #[arg(long, default_value = "10MiB", value_name = "SIZE")]
    quota: ByteSize,
    /// The greedy tenant's connections
    #[arg(long, default_value_t = 8, value_parser = value_parser!(u32).range(2..=1000))]
    connections: u32,
    #[command(flatten)]
    rig: rig::Options,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    page: Page,
}

#[derive(Clone, Copy, Debug)]
enum Greed {
    Produce,
    Fetch,
}

/// In one mode, beside one greed or none.
#[derive(Default)]
struct Row {
    percent_of_quota: Samples,
    /// The other tenant's, of acknowledgements and end to end.
    p99_ms: [Samples; 2],
}

/// What the greedy tenant's connections share.
struct Greedy {
    topic: Topic,
    batch: Bytes,
    bytes: AtomicU64,
    is_throttled: AtomicBool,
    is_over: AtomicBool,
}

pub fn run(options: &Options) -> Result<()> {
    options.page.check(&[SECTION])?;
    let workload = options.load.varied_workload("steady", &OTHER_TENANT)?;
    let warm_up = Workload { duration: Duration::from_millis(100), ..workload.clone() };
    let rig = Rig::for_load(&options.rig, &options.load)?;
    let mut rows: [[Row; 3]; MODES.len()] = Default::default();
    for round in 1..=options.rig.rounds {
        for (mode, rows) in MODES.into_iter().zip(&mut rows) {
            let launch = Launch { cpu: None, ..rig.launch(&[("skidway.cores", "2")]) };
            let subject = rig.start_skidway(1, launch)?;
            let greedy = Greedy::prepare(&subject, mode, options.quota)?;
            // A broker's first run is its slowest, which would flatter the others.
            rig.measure(&subject, &options.load, &warm_up, mode, round)?;
            let other = || {
                let trial = rig.measure(&subject, &options.load, &workload, mode, round)?.pop();
                Ok(trial.context("nothing was measured")?.outcome)
            };
            let cases = [None, Some(Greed::Produce), Some(Greed::Fetch)].into_iter().zip(rows);
            for (greed, row) in rig::in_turn(cases.collect(), round) {
                let Some(greed) = greed else {
                    row.add(&other()?);
                    continue;
                };
                let (outcome, rate) = greedy.beside(&subject, greed, options.connections, other)?;
                row.add(&outcome);
                row.percent_of_quota.add(100.0 * rate / options.quota.0 as f64);
            }
        }
    }
    drop(rig);
    let mut table = table(&rows);
    table.notes.push(format!(
        "The quota is {}/s, over {} connections. The other tenant: {}.",
        options.quota,
        options.connections,
        workload.summary()
    ));
    options.page.show(SECTION, &table)
}

impl Greedy {
    fn prepare(subject: &Subject, mode: Mode, quota: ByteSize) -> Result<Self> {
        ensure!(quota.0 >= MIB, "a --quota below 1 MiB lets too few batches through to measure");
        let address = subject.broker().address();
        let broker = &mut Connection::connect(address)?;
        let topic = topic::create(broker, GREEDY, PARTITIONS, rig::durability(mode).as_slice())?;
        let now_ms = now_ms()?;
        let batch = Builder::new(Codec::None).record(now_ms, None, Some(&[0; VALUE_BYTES])).build();
        for partition in (0..PARTITIONS).cycle().take(PARTITIONS as usize * STOCKED_BATCHES) {
            topic::append(broker, &topic, partition, batch.clone())?;
        }
        for key in ["producer_byte_rate", "consumer_byte_rate"] {
            Tenant::connect(address, GREEDY)?.set_quota(key, Some(quota.0 as f64))?;
        }
        let (bytes, is_throttled, is_over) = Default::default();
        Ok(Self { topic, batch, bytes, is_throttled, is_over })
    }

    /// Runs `other` once the first burst is spent. Also gives the bytes each second meanwhile.
    fn beside(
        &self,
        subject: &Subject,
        greed: Greed,
        connections: u32,
        other: impl FnOnce() -> Result<Outcome>,
    ) -> Result<(Outcome, f64)> {
        // The broker gives each new connection to the core that has fewest.
        let tenants = (0..connections).map(|_| Tenant::connect(subject.broker().address(), GREEDY));
        let tenants = tenants.collect::<Result<Vec<_>>>()?;
        self.is_throttled.store(false, Relaxed);
        self.is_over.store(false, Relaxed);
        thread::scope(|scope| {
            let press = |(tenant, first)| scope.spawn(move || self.press(tenant, greed, first));
            let threads = Vec::from_iter(tenants.into_iter().zip(0..).map(press));
            let has_begun =
                || self.is_throttled.load(Relaxed) || threads.iter().any(|it| it.is_finished());
            let measured =
                wait::until("a throttle time", PATIENCE, || Ok(has_begun().then_some(())))
                    .and_then(|()| {
                        let (began, before) = (Instant::now(), self.bytes.load(Relaxed));
                        let outcome = other()?;
                        let bytes = self.bytes.load(Relaxed) - before;
                        Ok((outcome, bytes as f64 / began.elapsed().as_secs_f64()))
                    });
            self.is_over.store(true, Relaxed);
            threads.into_iter().try_for_each(join)?;
            measured
        })
    }

    fn press(&self, mut tenant: Tenant, greed: Greed, first: usize) -> Result<()> {
        let partitions = (0..PARTITIONS).cycle().skip(first);
        for partition in partitions.take_while(|_| !self.is_over.load(Relaxed)) {
            let (bytes, throttle_ms) = match greed {
                Greed::Produce => {
                    let write = request::produce(&self.topic, [(partition, self.batch.clone())]);
                    let answer = tenant.call(9, &write)?;
                    let results = answer.responses.iter().flat_map(|it| &it.partition_responses);
                    let stored = results.filter(|it| it.error_code == 0).count();
                    (stored * self.batch.len(), answer.throttle_time_ms)
                }
                Greed::Fetch => {
                    let answer = tenant.call(12, &request::fetch(&self.topic, [(partition, 0)]))?;
                    let results = answer.responses.iter().flat_map(|it| &it.partitions);
                    let records = results.flat_map(|it| &it.records);
                    (records.map(Bytes::len).sum(), answer.throttle_time_ms)
                }
            };
            ensure!(bytes > 0, "a {greed:?} request of the greedy tenant moved no records");
            self.bytes.fetch_add(bytes as u64, Relaxed);
            self.is_throttled.fetch_or(throttle_ms > 0, Relaxed);
        }
        Ok(())
    }
}

impl Row {
    fn add(&mut self, outcome: &Outcome) {
        for (samples, of) in self.p99_ms.iter_mut().zip([&outcome.ack, &outcome.end_to_end]) {
            samples.add(ms_at(&of.total, 0.99));
        }
    }

    /// The quota must hold in every round. Latencies are compared by their medians.
    fn meets_targets(&self, alone: &Self) -> Option<bool> {
        let (least, most) = self.percent_of_quota.range()?;
        let mut met = [least, most].iter().all(|it| (it / 100.0 - 1.0).abs() <= MAX_RATE_ERROR);
        for (beside, alone) in self.p99_ms.iter().zip(&alone.p99_ms) {
            met &= beside.ratio_to(alone)? <= MAX_P99_RATIO;
        }
        Some(met)
    }
}

fn table(rows: &[[Row; 3]; MODES.len()]) -> Table {
    let header = [
        "Mode",
        "Greedy tenant",
        "% of its quota",
        "Other's ack p99 ms",
        "Ratio",
        "End to end p99 ms",
        "Ratio",
        "Within 10% and 2×",
    ];
    let mut table = Table::new("", header);
    for (mode, [alone, produce, fetch]) in MODES.iter().zip(rows) {
        let ([ack, end_to_end], none) = (alone.p99_ms.each_ref().map(Cell::from), Cell::default);
        let [mode, absent] = [mode.name(), "absent"].map(Cell::from);
        table.rows.push(vec![mode, absent, none(), ack, none(), end_to_end, none(), none()]);
        for (label, row) in [("produces", produce), ("fetches", fetch)] {
            let mut cells = vec![none(), label.into(), (&row.percent_of_quota).into()];
            for (beside, alone) in row.p99_ms.iter().zip(&alone.p99_ms) {
                cells.extend([beside.into(), Cell::ratio(beside, alone)]);
            }
            cells.push(Cell::verdict(row.meets_targets(alone)));
            table.rows.push(cells);
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_targets_need_every_round_near_the_quota_and_both_latencies_within_double() {
        let row = |percents: &[f64], p99_ms: [f64; 2]| Row {
            percent_of_quota: percents.iter().copied().collect(),
            p99_ms: p99_ms.map(|ms| [ms].into_iter().collect()),
        };
        let judge = |percents, p99_ms| row(percents, p99_ms).meets_targets(&row(&[], [1.0, 2.0]));
        assert_eq!(judge(&[91.0, 100.0, 109.0], [2.0, 4.0]), Some(true));
        assert_eq!(judge(&[100.0, 100.0, 111.0], [1.0, 2.0]), Some(false));
        assert_eq!(judge(&[89.0, 100.0, 100.0], [1.0, 2.0]), Some(false));
        assert_eq!(judge(&[100.0], [2.1, 2.0]), Some(false));
        assert_eq!(judge(&[100.0], [1.0, 4.1]), Some(false));
        assert_eq!(judge(&[], [1.0, 2.0]), None);
    }
}
