//! Watches the broker through one run, and ends the run with kill -9.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use skidway_bench::load::Observer;
use skidway_bench::results::Outcome;
use skidway_bench::{Broker, topic, wait};
use skidway_client::{Connection, Topic};

use super::display::Display;
use crate::metrics::{Endpoint, Page};
use crate::reading::Reading;

const WRITTEN: &str = "skidway_disk_written_bytes_total";
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// The broker forgets its quantiles after as little as 30 seconds.
const SUMMARIES_LAST: Duration = Duration::from_secs(25);
const MAX_RECOVERY: Duration = Duration::from_secs(600);

pub(super) struct Probe<'a> {
    broker: &'a mut Broker,
    display: &'a Display,
    metrics: Endpoint,
    /// Those of the topic, if the broker is to be killed and must bring them back.
    partitions_to_recover: Option<i32>,
    /// When the zeros written over a new journal were last counted, and how many there were.
    prewritten: Option<(Instant, f64)>,
    is_warm: bool,
    opened: Page,
    closed: Page,
    /// The greatest window yet, in seconds and in bytes, and when it was last looked for.
    unsynced: (f64, f64),
    looked: Instant,
    recovery: Duration,
}

impl<'a> Probe<'a> {
    pub(super) fn new(
        broker: &'a mut Broker,
        display: &'a Display,
        partitions_to_recover: Option<i32>,
    ) -> Result<Self> {
        let metrics = Endpoint::new(&broker.metrics_url()?, None)?;
        let (prewritten, is_warm, opened, closed, unsynced, recovery) = Default::default();
        Ok(Self {
            broker,
            display,
            metrics,
            partitions_to_recover,
            prewritten,
            is_warm,
            opened,
            closed,
            unsynced,
            looked: Instant::now(),
            recovery,
        })
    }

    /// Within the window. Where retention removed segments too, this is too few.
    pub(super) fn rolls(&self) -> u64 {
        self.growth(|page| page.sum("kafka_log_log_numlogsegments")) as u64
    }

    pub(super) fn reading(&self, outcome: &Outcome) -> Result<Reading> {
        let Outcome { ack, produced, elapsed, .. } = outcome;
        ensure!(
            produced.records > 0 && !ack.total.is_empty(),
            "no record was acknowledged in {elapsed:.1?}; raise --window, or the workload's rate"
        );
        let latency_ms = |quantile| ack.total.value_at_quantile(quantile).max(1) as f64 / 1e3;
        let (unsynced_seconds, unsynced_bytes) = self.unsynced;
        // Each record reaches its segment once, though perhaps only after the window.
        let overhead = self.growth(|page| {
            let is_overhead = |cause| !matches!(cause, Some("records" | "prewrite"));
            page.series(WRITTEN).filter(|it| is_overhead(it.0.get("cause"))).map(|it| it.1).sum()
        });
        let appended = self.growth(|page| page.sum("skidway_appended_bytes_total"));
        Ok(Reading {
            records_per_second: produced.records as f64 / elapsed.as_secs_f64(),
            mib_per_second: produced.bytes as f64 / bytesize::MIB as f64 / elapsed.as_secs_f64(),
            p99_ms: latency_ms(0.99),
            p99_9_ms: latency_ms(0.999),
            unsynced_ms: unsynced_seconds * 1e3,
            unsynced_kib: unsynced_bytes / 1024.0,
            write_amplification: 1.0 + overhead / appended.max(1.0),
            rolls: self.rolls(),
            roll_stall_ms: None,
            recovery_ms: self.recovery.as_secs_f64() * 1e3,
            generator_was_the_limit: outcome.own_limit.is_some(),
            cut_short: outcome.cut_short,
        })
    }

    fn look(&mut self) -> Result<Page> {
        self.looked = Instant::now();
        let page = self.metrics.read()?;
        let greatest = |summary| page.value(summary, "quantile", "1");
        // With a long `flush.ms`, no sync may have ended yet. Otherwise the age would mislead, as
        // it goes on rising while acknowledgements are paused.
        let (seconds, bytes) = match page.sum("skidway_sync_window_bytes_count") {
            0.0 => (page.sum("skidway_unsynced_age_seconds"), 0.0),
            _ => (greatest("skidway_sync_window_seconds")?, greatest("skidway_sync_window_bytes")?),
        };
        let bytes = bytes.max(page.sum("skidway_unsynced_bytes"));
        self.unsynced = (self.unsynced.0.max(seconds), self.unsynced.1.max(bytes));
        Ok(page)
    }

    fn growth(&self, of: impl Fn(&Page) -> f64) -> f64 {
        of(&self.closed) - of(&self.opened)
    }
}

impl Observer for Probe<'_> {
    fn progress(&mut self, line: &str) {
        self.display.show(line);
        if self.looked.elapsed() >= SUMMARIES_LAST {
            // A broker that fails here fails the run too.
            let _ = self.look();
        }
    }

    /// A new journal is filled with zeros in the background, which happens once in its life.
    fn is_warm(&mut self) -> Result<bool> {
        if !self.is_warm && self.prewritten.is_none_or(|(at, _)| at.elapsed() >= LOOK_EVERY) {
            let bytes = self.metrics.read()?.value(WRITTEN, "cause", "prewrite")?;
            let earlier = self.prewritten.replace((Instant::now(), bytes));
            self.is_warm = earlier.is_some_and(|(_, earlier)| earlier == bytes);
        }
        Ok(self.is_warm)
    }

    fn window_opens(&mut self) -> Result<()> {
        self.metrics.read().map(|page| self.opened = page)
    }

    fn window_closed(&mut self) -> Result<()> {
        self.look().map(|page| self.closed = page)
    }

    fn verified(&mut self, topic: &Topic, records: u64) -> Result<()> {
        let Some(partitions) = self.partitions_to_recover else { return Ok(()) };
        self.display.show("recovering from kill -9");
        self.broker.crash()?;
        let launched = Instant::now();
        self.broker.restart()?;
        let mut connection = Connection::connect(self.broker.address())?;
        let served = || topic::records(&mut connection, topic, 0..partitions);
        let kept = wait::until("its partitions", MAX_RECOVERY, served).context("after kill -9")?;
        self.recovery = launched.elapsed();
        ensure!(kept == records, "after kill -9 the broker has {kept} of {records} records");
        Ok(())
    }

    fn topic_deleted(&mut self) -> Result<()> {
        self.broker.wait_for_deletions()
    }
}
