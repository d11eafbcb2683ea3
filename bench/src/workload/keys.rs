//! Each key, once: its name, its limits, and the field that it sets and shows.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use bytesize::MIB;
use skidway_storage::batch::Codec;

use super::value::{self, choice, count, duration, show_duration, show_size, size};
use super::{Acks, Cleanup, MIN_RECORD_BYTES, Workload};

/// Over all groups. Each is a thread.
pub(super) const MAX_CONSUMERS: usize = 10_000;
const TOPIC_PREFIX: &str = "topic.";

const MAX_TOPIC_SETTINGS: usize = 100;
const MINUTE: Duration = Duration::from_secs(60);
const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const ACKS: [(&str, Acks); 4] =
    [("0", Acks::None), ("1", Acks::Leader), ("all", Acks::All), ("-1", Acks::All)];
const BOOLEANS: [(&str, bool); 2] = [("true", true), ("false", false)];
const CLEANUPS: [(&str, Cleanup); 3] = [
    ("none", Cleanup::None),
    ("retention", Cleanup::Retention),
    ("compaction", Cleanup::Compaction),
];

pub(super) struct Key {
    pub(super) name: &'static str,
    set: fn(&mut Workload, &str) -> Result<()>,
    /// Gives text that `set` takes back.
    pub(super) show: fn(&Workload) -> String,
}

macro_rules! key {
    ($name:literal, $field:ident, $parse:expr) => {
        key!($name, $field, $parse, |value| format!("{value}"))
    };
    ($name:literal, $field:ident, $parse:expr, $show:expr) => {
        Key {
            name: $name,
            set: |workload, text| $parse(text).map(|value| workload.$field = value),
            show: |workload| $show(&workload.$field),
        }
    };
}

/// These say what a workload is called, and change nothing that it does.
const LABELS: &[Key] = &[key!("name", name, value::name), key!("about", about, value::line)];

pub(super) const SETTINGS: &[Key] = &[
    key!("rate", rate, value::rate, value::show_rate),
    key!("record_size", record_bytes, |t| size(t, MIN_RECORD_BYTES as u64..=64 * MIB), show_size),
    key!("compressibility", compressibility, value::share),
    key!("keys", keys, |t| count(t, 0..=1_000_000_000)),
    key!("batch_size", batch_bytes, |t| size(t, 0..=64 * MIB), show_size),
    key!("linger", linger, |t| duration(t, Duration::ZERO..=MINUTE), show_duration),
    key!("request_size", request_bytes, |t| size(t, 1..=256 * MIB), show_size),
    key!("in_flight", in_flight, |t| count(t, 1..=1_000)),
    key!("codec", codec, |t| choice(t, &Codec::ALL.map(|codec| (codec.to_string(), codec)))),
    key!("acks", acks, |t| choice(t, &ACKS), show_acks),
    key!("idempotent", idempotent, |t| choice(t, &BOOLEANS)),
    // A record names its producer in 16 bits.
    key!("producers", producers, |t| count(t, 1..=usize::from(u16::MAX))),
    key!("consumer_groups", consumer_groups, |t| count(t, 0..=1_000)),
    key!("consumers", consumers, |t| count(t, 1..=MAX_CONSUMERS)),
    key!("partitions", partitions, |t| count(t, 1..=1_000_000)),
    key!("replicas", replicas, |t| count(t, 1..=100)),
    key!("tls", tls, |t| choice(t, &BOOLEANS)),
    key!("cleanup", cleanup, |t| choice(t, &CLEANUPS), show_cleanup),
    key!("backlog", backlog_bytes, |t| size(t, 0..=1 << 50), show_size),
    key!("warm_up", warm_up, |t| duration(t, Duration::ZERO..=WEEK), show_duration),
    key!("duration", duration, |t| duration(t, Duration::from_millis(10)..=WEEK), show_duration),
];

pub(super) fn all() -> impl Iterator<Item = &'static Key> {
    LABELS.iter().chain(SETTINGS)
}

pub(super) fn set(workload: &mut Workload, name: &str, text: &str) -> Result<()> {
    if let Some(setting) = name.strip_prefix(TOPIC_PREFIX) {
        workload.topic_settings.insert(value::name(setting)?, value::line(text)?);
        let fits = workload.topic_settings.len() <= MAX_TOPIC_SETTINGS;
        ensure!(fits, "there can be at most {MAX_TOPIC_SETTINGS} topic settings");
        return Ok(());
    }
    if let Some(key) = all().find(|key| key.name == name) {
        return (key.set)(workload, text);
    }
    let names: Vec<_> = all().map(|key| key.name).collect();
    let distances = names.iter().map(|known| (strsim::damerau_levenshtein(known, name), known));
    match distances.min() {
        Some((..=2, near)) => bail!("there is no such key; did you mean {near}?"),
        _ => bail!("there is no such key; the keys are {} and {TOPIC_PREFIX}*", names.join(", ")),
    }
}

fn show_cleanup(cleanup: &Cleanup) -> String {
    format!("{cleanup:?}").to_lowercase()
}

fn show_acks(acks: &Acks) -> String {
    match acks {
        Acks::All => "all".to_owned(),
        _ => (*acks as i16).to_string(),
    }
}
