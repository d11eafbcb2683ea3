//! A topic's own settings, as a client sends them.

use std::collections::BTreeMap;

use skidway_config::{CleanupPolicy, Compression, Flush, TimestampType, TopicSettings};

use crate::{Given, assert_lines, flags};

pub(crate) fn overrides(pairs: &str) -> BTreeMap<String, String> {
    let pairs = pairs.split(';').filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (name.trim().to_owned(), value.to_owned())).collect()
}

fn topic(node: &Given, pairs: &str) -> Result<TopicSettings, String> {
    node.loaded().settings.topic(&overrides(pairs)).map_err(|error| error.to_string())
}

#[test]
fn each_topic_setting_reaches_its_own_field() {
    let pairs = "segment.bytes=2000000; segment.ms=2; segment.jitter.ms=3; segment.index.bytes=40;
        index.interval.bytes=5; preallocate=FALSE; flush.ms=6; flush.messages=7;
        min.insync.replicas=8; max.message.bytes=9; compression.type=snappy;
        compression.gzip.level=1; compression.lz4.level=10; compression.zstd.level=11;
        message.timestamp.type=LogAppendTime; message.timestamp.before.max.ms=12;
        message.timestamp.after.max.ms=13; cleanup.policy=compact, delete;
        retention.ms=9223372036854775807; retention.bytes=14; delete.retention.ms=15; \
        min.compaction.lag.ms=16; max.compaction.lag.ms=17; min.cleanable.dirty.ratio=0.25";
    let expected = TopicSettings {
        tiering: None,
        segment_bytes: 2_000_000,
        segment_ms: 2,
        segment_jitter_ms: 3,
        segment_index_bytes: 40,
        index_interval_bytes: 5,
        preallocate: false,
        flush: Flush::Timed { ms: 6, messages: 7 },
        min_insync_replicas: 8,
        max_message_bytes: 9,
        compression_type: Compression::Snappy,
        compression_gzip_level: 1,
        compression_lz4_level: 10,
        compression_zstd_level: 11,
        message_timestamp_type: TimestampType::LogAppendTime,
        message_timestamp_before_max_ms: 12,
        message_timestamp_after_max_ms: 13,
        cleanup_policy: CleanupPolicy { delete: true, compact: true },
        retention_ms: Some(i64::MAX as u64),
        retention_bytes: Some(14),
        delete_retention_ms: 15,
        min_compaction_lag_ms: 16,
        max_compaction_lag_ms: 17,
        min_cleanable_dirty_ratio: 0.25,
    };
    assert_eq!(topic(&flags(&["log.roll.ms=99"]), pairs), Ok(expected));
}

#[test]
fn only_flush_ms_lets_a_write_be_acknowledged_before_its_sync() {
    let never = i64::MAX as u64;
    for (node, pairs, expected) in [
        (&[][..], "flush.messages=1000", Flush::Synced),
        (&["log.flush.interval.messages=1000"], "", Flush::Synced),
        (&["log.flush.scheduler.interval.ms=1000"], "", Flush::Synced),
        (&[], "flush.ms=50", Flush::Timed { ms: 50, messages: never }),
        (&["log.flush.interval.ms=50"], "flush.messages=9", Flush::Timed { ms: 50, messages: 9 }),
        (&["log.flush.interval.ms=50"], "flush.messages=1", Flush::Synced),
        (&["log.flush.interval.ms=50"], "flush.ms=0", Flush::Synced),
        (&["log.flush.interval.messages=1"], "flush.ms=50", Flush::Synced),
    ] {
        assert_eq!(topic(&flags(node), pairs).unwrap().flush, expected, "{node:?} {pairs}");
    }
    let count = "log.flush.interval.messages=1000";
    assert_lines(flags(&[count]).warnings(), &["Every write is still synced"]);
    assert_lines(flags(&[count, "log.flush.interval.ms=50"]).warnings(), &[]);
}

#[test]
fn the_internal_segment_size_has_no_floor() {
    let small = topic(&Given::default(), "internal.segment.bytes=100; segment.bytes=2000000");
    assert_eq!(small.unwrap().segment_bytes, 100);
}

#[test]
fn names_that_are_not_kafkas_topic_settings_are_refused() {
    for name in ["skidway.cores", "log.retention.ms", "Retention.ms", "message.format.version"] {
        let error = topic(&Given::default(), &format!("{name}=1")).unwrap_err();
        assert_eq!(error, format!("Unknown topic config name: {name}"));
    }
}

#[test]
fn values_are_read_as_strictly_as_kafka_reads_them() {
    for (name, value, reason) in [
        ("segment.bytes", "1GB", "Not a number of type INT"),
        ("segment.bytes", "4294967296", "Not a number of type INT"),
        ("segment.bytes", "100", "Value must be at least 1048576"),
        ("retention.ms", "5 # ms", "Not a number of type LONG"),
        ("retention.ms", "-2", "Value must be at least -1"),
        ("compression.zstd.level", "23", "Value must be no more than 22"),
        ("min.cleanable.dirty.ratio", "1.5", "Value must be no more than 1"),
        ("preallocate", "yes", "Expected value to be either true or false"),
        ("cleanup.policy", "Compact", "String must be one of: compact, delete"),
        ("cleanup.policy", "delete,", "String must be one of: compact, delete"),
        (
            "remote.storage.enable",
            "true",
            "This broker has no tiered storage. Set remote.log.storage.system.enable and \
             skidway.tiering.url",
        ),
        ("leader.replication.throttled.replicas", "*,0:1", "* must stand alone"),
    ] {
        let error = topic(&Given::default(), &format!("{name}={value}")).unwrap_err();
        assert_eq!(error, format!("Invalid value {value} for configuration {name}: {reason}"));
    }
}

#[test]
fn a_topics_lags_must_agree_with_each_other_but_not_with_the_nodes() {
    let node = flags(&["log.cleaner.max.compaction.lag.ms=5"]);
    assert!(topic(&node, "min.compaction.lag.ms=10").is_ok());
    let error = topic(&node, "min.compaction.lag.ms=10; max.compaction.lag.ms=5").unwrap_err();
    assert!(error.ends_with("no more than max.compaction.lag.ms"), "{error}");
}

#[test]
fn an_error_repeats_little_of_a_clients_text() {
    let long = "\n".repeat(30_000) + "x";
    for pairs in [format!("x{long}=1"), format!("flush.ms={long}")] {
        let error = topic(&Given::default(), &pairs).unwrap_err();
        assert!(error.len() < 1000 && !error.contains('\n'), "{error}");
    }
}
