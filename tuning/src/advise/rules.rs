//! From a topic's facts to advice. Taking a piece of advice never brings on its opposite.

use bytesize::{ByteSize, GIB, KIB, MIB};
use skidway_bench::report::rounded;

use super::facts::{Limits, Topic};

/// Retention removes whole segments, so one that holds over half of it makes a partition keep over
/// half as much again.
const LOOSE_SHARE: f64 = 0.5;
pub(super) const TIGHT_SHARE: f64 = 0.1;
const FREQUENT_ROLL_SECONDS: f64 = 60.0;
const CALM_ROLL_SECONDS: f64 = 600.0;
/// The broker's least and its default.
const SEGMENT_BYTES: (f64, f64) = (MIB as f64, GIB as f64);
const MIN_SEGMENT_SECONDS: f64 = 60.0;
/// Less than this takes a block of the journal all the same, when it comes alone.
const SMALL_BATCH_BYTES: f64 = (4 * KIB) as f64;
/// At a lower rate small batches cost little, and lingering would gather few.
const MANY_BATCHES_PER_SECOND: f64 = 200.0;

#[derive(Debug, PartialEq)]
pub(super) struct Advice {
    pub(super) finding: String,
    pub(super) remedy: Remedy,
}

#[derive(Debug, PartialEq)]
pub(super) enum Remedy {
    Topic(Vec<(String, u64)>),
    Producers(&'static str),
}

pub(super) fn for_topic(topic: &Topic) -> Vec<Advice> {
    let rules = [outlives_time, outlives_size, rolls_often, small_batches];
    rules.into_iter().filter_map(|rule| rule(topic)).collect()
}

fn outlives_time(Topic { limits, traffic, .. }: &Topic) -> Option<Advice> {
    let (kept, roll) = (limits.retention_seconds?, limits.roll_seconds(traffic.slowest()?));
    let wanted = tight_seconds(limits)?;
    (roll > kept * LOOSE_SHARE && roll > 2.0 * wanted).then(|| Advice {
        finding: format!(
            "Segments are too large for retention to bite. One stays open for {}, so records meant \
             to go after {} stay for up to {}.",
            span(roll),
            span(kept),
            span(kept + roll)
        ),
        remedy: set([("segment.ms", wanted * 1e3)]),
    })
}

fn outlives_size(Topic { limits, .. }: &Topic) -> Option<Advice> {
    let (kept, segment, wanted) =
        (limits.retention_bytes?, limits.segment_bytes, tight_bytes(limits)?);
    (segment > kept * LOOSE_SHARE && segment > 2.0 * wanted).then(|| Advice {
        finding: format!(
            "Segments are too large for retention to bite. At {} each, a partition meant to keep {} \
             keeps up to {}.",
            size(segment),
            size(kept),
            size(kept + segment)
        ),
        remedy: set([("segment.bytes", wanted)]),
    })
}

fn rolls_often(Topic { limits, traffic, .. }: &Topic) -> Option<Advice> {
    let (rate, calm) = (traffic.fastest()?, CALM_ROLL_SECONDS);
    let seconds = tight_seconds(limits).map_or(calm, |tight| tight.min(calm));
    let bytes = whole_mib(rate * seconds).min(tight_bytes(limits).unwrap_or(SEGMENT_BYTES.1));
    let segment_bytes = bytes.max(limits.segment_bytes);
    let mut segment_seconds = seconds.max(limits.segment_seconds);
    if segment_bytes > limits.segment_bytes {
        // Or the quiet partitions' segments would now outlive retention.
        segment_seconds = segment_seconds.min(tight_seconds(limits).unwrap_or(f64::MAX));
    }
    let calmer = Limits { segment_bytes, segment_seconds, ..*limits };
    let (now, then) = (limits.roll_seconds(rate), calmer.roll_seconds(rate));
    let changes = [
        ("segment.bytes", limits.segment_bytes, calmer.segment_bytes),
        ("segment.ms", limits.segment_seconds * 1e3, calmer.segment_seconds * 1e3),
    ];
    (now < FREQUENT_ROLL_SECONDS && then >= 2.0 * now).then(|| Advice {
        finding: format!(
            "Rolls are too frequent: every {} on the busiest partition. Each takes several syncs and \
             leaves three files. With this it would be every {}.",
            span(now),
            span(then)
        ),
        remedy: set(changes.into_iter().filter(|it| it.2 != it.1).map(|it| (it.0, it.2))),
    })
}

fn small_batches(Topic { traffic, .. }: &Topic) -> Option<Advice> {
    let (bytes, rate) = (traffic.mean_batch_bytes()?, traffic.batches_per_second);
    (bytes < SMALL_BATCH_BYTES && rate >= MANY_BATCHES_PER_SECOND).then(|| Advice {
        finding: format!(
            "Batches are too small: {} on average, {} a second. Each costs CPU, and compresses badly. \
             Lingering gathers them, and adds that much latency.",
            size(bytes),
            rounded(rate)
        ),
        remedy: Remedy::Producers("linger.ms=20 batch.size=131072"),
    })
}

/// The age at which a segment is a small part of what retention keeps.
fn tight_seconds(limits: &Limits) -> Option<f64> {
    Some((limits.retention_seconds? * TIGHT_SHARE).max(MIN_SEGMENT_SECONDS).floor())
}

pub(super) fn tight_bytes(limits: &Limits) -> Option<f64> {
    let least = (limits.max_batch_bytes / MIB as f64).ceil() * MIB as f64;
    Some(whole_mib(limits.retention_bytes? * TIGHT_SHARE).max(least))
}

fn whole_mib(bytes: f64) -> f64 {
    ((bytes / MIB as f64).floor() * MIB as f64).clamp(SEGMENT_BYTES.0, SEGMENT_BYTES.1)
}

pub(super) fn set<'a>(settings: impl IntoIterator<Item = (&'a str, f64)>) -> Remedy {
    Remedy::Topic(settings.into_iter().map(|(key, value)| (key.to_owned(), value as u64)).collect())
}

pub(super) fn size(bytes: f64) -> String {
    ByteSize(bytes as u64).to_string()
}

/// In the largest unit of which it holds two.
pub(super) fn span(seconds: f64) -> String {
    let units = [(86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")];
    let (unit, name) =
        units.into_iter().find(|it| seconds >= 2.0 * it.0).unwrap_or((1.0, "seconds"));
    format!("{} {name}", format!("{:.1}", seconds / unit).trim_end_matches(".0"))
}
