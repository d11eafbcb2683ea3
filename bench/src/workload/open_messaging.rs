//! Maps a workload of the OpenMessaging benchmark to our keys. Its topics are merged into one.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// What both of its keyed distributors draw from.
const KEYS: u32 = 10_000;
/// Its search asks only that the broker keeps up, so ours gets a bound that asks little more.
const SEARCH: &str = "p99:1s";
const WARM_UP_MINUTES: u32 = 1;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Fields {
    name: Option<String>,
    topics: u32,
    partitions_per_topic: u32,
    key_distributor: Option<KeyDistributor>,
    message_size: u32,
    #[serde(default)]
    use_randomized_payloads: bool,
    #[serde(default)]
    random_bytes_ratio: f64,
    #[serde(default)]
    subscriptions_per_topic: u32,
    #[serde(default)]
    consumer_per_subscription: u32,
    producers_per_topic: u32,
    #[serde(default)]
    producer_rate: u64,
    #[serde(default, rename = "consumerBacklogSizeGB")]
    consumer_backlog_gib: u32,
    warmup_duration_minutes: Option<u32>,
    test_duration_minutes: u32,
    #[serde(rename = "payloadFile")]
    _payload_file: Option<IgnoredAny>,
    #[serde(rename = "randomizedPayloadPoolSize")]
    _pool_size: Option<IgnoredAny>,
    #[serde(rename = "backlogDrainRatio")]
    _drain_ratio: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum KeyDistributor {
    NoKey,
    KeyRoundRobin,
    RandomNano,
}

/// Gives each key, the fields that it came from, and its value.
pub(super) fn parse(text: &str) -> Result<Vec<(&'static str, &'static str, String)>> {
    // The parser's default budget bounds aliases and nesting.
    let fields: Fields = serde_saphyr::from_str(text)?;
    let in_all = |per_topic: u32| (u64::from(fields.topics) * u64::from(per_topic)).to_string();
    let rate = match fields.producer_rate {
        0 => SEARCH.to_owned(),
        rate => rate.to_string(),
    };
    let keys = match fields.key_distributor {
        None | Some(KeyDistributor::NoKey) => 0,
        Some(KeyDistributor::KeyRoundRobin | KeyDistributor::RandomNano) => KEYS,
    };
    let warm_up = fields.warmup_duration_minutes.unwrap_or(WARM_UP_MINUTES);
    let mut mapped = vec![
        ("about", "name", fields.name.unwrap_or_default()),
        ("rate", "producerRate", rate),
        ("record_size", "messageSize", fields.message_size.to_string()),
        ("keys", "keyDistributor", keys.to_string()),
        ("producers", "topics x producersPerTopic", in_all(fields.producers_per_topic)),
        ("partitions", "topics x partitionsPerTopic", in_all(fields.partitions_per_topic)),
        ("warm_up", "warmupDurationMinutes", format!("{warm_up}m")),
        ("duration", "testDurationMinutes", format!("{}m", fields.test_duration_minutes)),
    ];
    if fields.use_randomized_payloads {
        let random = fields.random_bytes_ratio;
        ensure!(
            (0.0..=1.0).contains(&random),
            "randomBytesRatio = {random}: it must be from 0 to 1"
        );
        mapped.push(("compressibility", "randomBytesRatio", format!("{:.6}", 1.0 - random)));
    }
    let (groups, members) = (fields.subscriptions_per_topic, fields.consumer_per_subscription);
    if groups > 0 && members > 0 {
        // It counts a record once for each subscription that has yet to read it.
        let backlog_bytes = (u64::from(fields.consumer_backlog_gib) << 30) / u64::from(groups);
        mapped.extend([
            ("consumer_groups", "subscriptionsPerTopic", groups.to_string()),
            ("consumers", "topics x consumerPerSubscription", in_all(members)),
            ("backlog", "consumerBacklogSizeGB", backlog_bytes.to_string()),
        ]);
    } else {
        ensure!(
            fields.consumer_backlog_gib == 0,
            "consumerBacklogSizeGB needs subscriptionsPerTopic and consumerPerSubscription"
        );
    }
    Ok(mapped)
}
