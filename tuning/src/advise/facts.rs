//! What two pages of metrics and a topic's settings say of it, on one broker.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::metrics::Page;

/// Each directory is measured at a moment of its own.
const SAME_DISK_BYTES: f64 = (64 << 20) as f64;

#[derive(Clone, Debug)]
pub(super) struct Topic {
    pub(super) name: String,
    pub(super) is_internal: bool,
    pub(super) limits: Limits,
    pub(super) traffic: Traffic,
}

#[derive(Clone, Debug)]
pub(super) struct Limits {
    pub(super) segment_bytes: f64,
    pub(super) segment_seconds: f64,
    /// A segment must hold the largest batch.
    pub(super) max_batch_bytes: f64,
    /// On this broker's disk. `None` is no limit.
    pub(super) retention_seconds: Option<f64>,
    pub(super) retention_bytes: Option<f64>,
    pub(super) is_compacted: bool,
    /// If so, the two limits are its `local.retention` settings.
    pub(super) is_tiered: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Traffic {
    /// Bytes a second, for each replica here.
    pub(super) rates: Vec<f64>,
    pub(super) stored_bytes: f64,
    /// In the replicas that were not written to, and in the largest one.
    pub(super) idle_bytes: f64,
    pub(super) largest_bytes: f64,
    /// By producers, to the partitions that lead here.
    pub(super) batches_per_second: f64,
    pub(super) produced_per_second: f64,
}

impl Limits {
    pub(super) fn of<'a>(setting: impl Fn(&str) -> Option<&'a str>) -> Result<Self> {
        let text = |key: &str| setting(key).with_context(|| format!("it has no {key}"));
        let number = |key: &str| text(key)?.parse::<f64>().with_context(|| format!("a bad {key}"));
        let policy = text("cleanup.policy")?;
        let is_tiered = setting("remote.storage.enable") == Some("true");
        let retention = |key: &str| {
            // -2 stands for the topic's whole retention.
            let local = is_tiered.then(|| number(&format!("local.{key}"))).transpose()?;
            let limit = local.filter(|&it| it != -2.0).map_or_else(|| number(key), Ok)?;
            anyhow::Ok((limit >= 0.0 && policy.contains("delete")).then_some(limit))
        };
        Ok(Self {
            segment_bytes: number("segment.bytes")?,
            segment_seconds: number("segment.ms")? / 1e3,
            max_batch_bytes: number("max.message.bytes")?,
            retention_seconds: retention("retention.ms")?.map(|ms| ms / 1e3),
            retention_bytes: retention("retention.bytes")?,
            is_compacted: policy.contains("compact"),
            is_tiered,
        })
    }

    /// Between rolls of a partition that is written at this rate.
    pub(super) fn roll_seconds(&self, rate: f64) -> f64 {
        self.segment_seconds.min(self.segment_bytes / rate)
    }
}

impl Traffic {
    pub(super) fn rate(&self) -> f64 {
        self.rates.iter().sum()
    }

    /// Of the partitions that were written to.
    pub(super) fn fastest(&self) -> Option<f64> {
        self.rates.iter().copied().filter(|&it| it > 0.0).reduce(f64::max)
    }

    pub(super) fn slowest(&self) -> Option<f64> {
        self.rates.iter().copied().filter(|&it| it > 0.0).reduce(f64::min)
    }

    pub(super) fn mean_batch_bytes(&self) -> Option<f64> {
        (self.batches_per_second > 0.0).then(|| self.produced_per_second / self.batches_per_second)
    }
}

/// Log directories whose file systems have the same size and nearly the same room count as one.
pub(super) fn free_bytes(page: &Page) -> f64 {
    let [sizes, free] =
        ["size", "free"].map(|it| page.series(&format!("skidway_log_dir_{it}_bytes")));
    let mut disks = Vec::<(f64, f64)>::new();
    for ((_, size), (_, free)) in sizes.zip(free) {
        if !disks.iter().any(|it| it.0 == size && (it.1 - free).abs() < SAME_DISK_BYTES) {
            disks.push((size, free));
        }
    }
    disks.iter().map(|&(_, free)| free).sum()
}

/// By topic. A replica that came to the broker between the two pages counts as idle.
pub(super) fn traffic<'a>(
    before: &'a Page,
    after: &'a Page,
    elapsed: Duration,
) -> Result<BTreeMap<&'a str, Traffic>> {
    let busy = |page: &Page| page.sum("skidway_core_busy_seconds_total");
    ensure!(busy(after) >= busy(before), "the broker restarted meanwhile; try again");
    let both = |name: &str| [before, after].map(|page| by_place(page, name));
    let [bytes, records, batches, failed] =
        ["bytesin", "messagesin", "totalproducerequests", "failedproducerequests"]
            .map(|name| both(&format!("kafka_server_brokertopicmetrics_{name}_total")));
    let [sizes, starts, ends] = ["size", "logstartoffset", "logendoffset"]
        .map(|name| both(&format!("kafka_log_log_{name}")));

    let mut topics = BTreeMap::<_, Traffic>::new();
    for (place @ &(topic, _), &size) in &sizes[1] {
        let per_second = |[before, after]: &[Series; 2], place| {
            let growth = after.get(place).zip(before.get(place)).map(|(now, then)| now - then);
            growth.unwrap_or(0.0).max(0.0) / elapsed.as_secs_f64()
        };
        let whole = &(topic, "");
        let traffic = topics.entry(topic).or_default();
        traffic.stored_bytes += size;
        traffic.produced_per_second = per_second(&bytes, whole);
        traffic.batches_per_second = per_second(&batches, whole) - per_second(&failed, whole);
        // Sizes fall as segments go, so the rate comes from offsets. Where nothing leads, the size
        // of a record comes from the log.
        let offsets = ends[1].get(place).zip(starts[1].get(place)).map(|(end, start)| end - start);
        let record_bytes = match per_second(&records, whole) {
            0.0 => size / offsets.unwrap_or(0.0).max(1.0),
            records => traffic.produced_per_second / records,
        };
        let rate = per_second(&ends, place) * record_bytes;
        traffic.rates.push(rate);
        traffic.idle_bytes += if rate == 0.0 { size } else { 0.0 };
        traffic.largest_bytes = traffic.largest_bytes.max(size);
    }
    Ok(topics)
}

/// By topic and partition. A topic's own series has an empty partition.
type Series<'a> = HashMap<(&'a str, &'a str), f64>;

fn by_place<'a>(page: &'a Page, name: &str) -> Series<'a> {
    let placed = page.series(name).filter_map(|(labels, value)| {
        Some(((labels.get("topic")?, labels.get("partition").unwrap_or_default()), value))
    });
    placed.collect()
}
