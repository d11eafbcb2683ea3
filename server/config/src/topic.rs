//! A topic's settings: its own over the node's defaults. These come from clients, so they are
//! read as strictly as Kafka reads them and refused in Kafka's terms.

use std::collections::BTreeMap;

use crate::kind::{Dialect, Kind, Mismatch, Width};
use crate::resolve::Values;
use crate::table::{Scope, Setting, table};
use crate::value::{Lookup, Value, printable};

/// Each field is named after its setting, which `docs/settings.md` describes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TopicSettings {
    pub segment_bytes: u64,
    pub segment_ms: i64,
    pub segment_jitter_ms: i64,
    pub segment_index_bytes: u64,
    pub index_interval_bytes: u64,
    pub preallocate: bool,
    /// `flush.ms` and `flush.messages` together.
    pub flush: Flush,
    pub min_insync_replicas: usize,

    pub max_message_bytes: usize,
    pub compression_type: Compression,
    pub compression_gzip_level: i32,
    pub compression_lz4_level: i32,
    pub compression_zstd_level: i32,
    pub message_timestamp_type: TimestampType,
    pub message_timestamp_before_max_ms: i64,
    pub message_timestamp_after_max_ms: i64,

    pub cleanup_policy: CleanupPolicy,
    /// `None` means no limit.
    pub retention_ms: Option<u64>,
    pub retention_bytes: Option<u64>,
    pub delete_retention_ms: i64,
    pub min_compaction_lag_ms: i64,
    pub max_compaction_lag_ms: i64,
    pub min_cleanable_dirty_ratio: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flush {
    /// A write is acknowledged once it is synced: `flush.ms` is 0, or `flush.messages` is 1.
    Synced,
    /// A sync follows within `ms` (at least 1) and within `messages` records (at least 2).
    /// Either may be as large as `i64::MAX`.
    Timed { ms: u64, messages: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// Whatever the producer chose.
    Producer,
    Uncompressed,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimestampType {
    CreateTime,
    LogAppendTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CleanupPolicy {
    pub delete: bool,
    /// Every record needs a key.
    pub compact: bool,
}

/// One topic setting as CreateTopics reports it. None is read-only or secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicEntry {
    pub name: &'static str,
    /// The topic's own values are spelt as it gave them, as in Kafka.
    pub value: String,
    pub source: TopicSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopicSource {
    Topic,
    /// The node's file, environment or flags.
    StaticBroker,
    Default,
}

/// Each is INVALID_CONFIG on the wire. A client's text in one is cut short and escaped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TopicError {
    #[error("Unknown topic config name: {name}")]
    Unknown { name: String },
    #[error("Invalid value {value} for configuration {name}: {reason}")]
    Invalid { name: &'static str, value: String, reason: String },
}

/// Every topic setting, by its topic-level name.
#[derive(Clone, Debug)]
pub(crate) struct TopicValues(BTreeMap<&'static str, Slot>);

#[derive(Clone, Debug)]
struct Slot {
    setting: &'static Setting,
    value: Option<Value>,
    source: TopicSource,
}

impl TopicValues {
    pub(crate) fn defaults(node: &Values) -> Self {
        let slot = |setting: &'static Setting| match node.winner(setting.name) {
            Some(_) if setting.scope != Scope::Topic => {
                Slot { setting, value: node.value(setting.name), source: TopicSource::StaticBroker }
            }
            _ => Slot { setting, value: setting.default_value(), source: TopicSource::Default },
        };
        Self(table().filter_map(|setting| Some((setting.topic_name()?, slot(setting)))).collect())
    }

    pub(crate) fn with(&self, overrides: &BTreeMap<String, String>) -> Result<Self, TopicError> {
        let mut values = self.clone();
        for (name, text) in overrides {
            let (&name, &Slot { setting, .. }) = (self.0.get_key_value(name.as_str()))
                .ok_or_else(|| TopicError::Unknown { name: printable(name) })?;
            let value = setting.kind.parse(text, Dialect::Kafka).map_err(|mismatch| {
                let reason = reason(&setting.kind, mismatch);
                TopicError::Invalid { name, value: printable(text), reason }
            })?;
            values.0.insert(name, Slot { setting, value: Some(value), source: TopicSource::Topic });
        }
        values.check()?;
        Ok(values)
    }

    /// Judges only what the topic itself sets, so that no change to the node's defaults can make
    /// a stored topic invalid.
    fn check(&self) -> Result<(), TopicError> {
        let invalid = |name, reason: &str| {
            let (value, reason) = (printable(&self.text(name)), reason.to_owned());
            Err(TopicError::Invalid { name, value, reason })
        };
        let lags @ [min, max] = ["min.compaction.lag.ms", "max.compaction.lag.ms"];
        if lags.iter().all(|name| self.0[name].source == TopicSource::Topic)
            && self.integer::<i64>(min) > self.integer(max)
        {
            return invalid(min, "Value must be no more than max.compaction.lag.ms");
        }
        if self.boolean("remote.storage.enable") {
            return invalid("remote.storage.enable", "This broker has no tiered storage");
        }
        for name in
            ["leader.replication.throttled.replicas", "follower.replication.throttled.replicas"]
        {
            let replicas = self.list(name);
            if replicas.len() > 1 && replicas.iter().any(|replica| replica == "*") {
                return invalid(name, "* must stand alone");
            }
        }
        Ok(())
    }

    pub(crate) fn entries(&self, overrides: &BTreeMap<String, String>) -> Vec<TopicEntry> {
        let entry = |(&name, slot): (_, &Slot)| {
            let parsed = || slot.value.as_ref().map(Value::to_string);
            let value = overrides.get(name).cloned().or_else(parsed)?;
            Some(TopicEntry { name, value, source: slot.source })
        };
        self.0.iter().filter_map(entry).collect()
    }

    pub(crate) fn settings(&self) -> TopicSettings {
        let policies = self.list("cleanup.policy");
        let has_policy = |policy| policies.iter().any(|given| given == policy);
        TopicSettings {
            segment_bytes: (self.optional("internal.segment.bytes"))
                .unwrap_or_else(|| self.integer("segment.bytes")),
            segment_ms: self.integer("segment.ms"),
            segment_jitter_ms: self.integer("segment.jitter.ms"),
            segment_index_bytes: self.integer("segment.index.bytes"),
            index_interval_bytes: self.integer("index.interval.bytes"),
            preallocate: self.boolean("preallocate"),
            flush: match (self.integer("flush.ms"), self.integer("flush.messages")) {
                (0, _) | (_, 1) => Flush::Synced,
                (ms, messages) => Flush::Timed { ms, messages },
            },
            min_insync_replicas: self.integer("min.insync.replicas"),

            max_message_bytes: self.integer("max.message.bytes"),
            compression_type: match self.text("compression.type").as_str() {
                "producer" => Compression::Producer,
                "uncompressed" => Compression::Uncompressed,
                "gzip" => Compression::Gzip,
                "snappy" => Compression::Snappy,
                "lz4" => Compression::Lz4,
                "zstd" => Compression::Zstd,
                other => unreachable!("the table has no codec {other}"),
            },
            compression_gzip_level: self.integer("compression.gzip.level"),
            compression_lz4_level: self.integer("compression.lz4.level"),
            compression_zstd_level: self.integer("compression.zstd.level"),
            message_timestamp_type: match self.text("message.timestamp.type").as_str() {
                "CreateTime" => TimestampType::CreateTime,
                "LogAppendTime" => TimestampType::LogAppendTime,
                other => unreachable!("the table has no timestamp type {other}"),
            },
            message_timestamp_before_max_ms: self.integer("message.timestamp.before.max.ms"),
            message_timestamp_after_max_ms: self.integer("message.timestamp.after.max.ms"),

            cleanup_policy: CleanupPolicy {
                delete: has_policy("delete"),
                compact: has_policy("compact"),
            },
            retention_ms: self.optional("retention.ms"),
            retention_bytes: self.optional("retention.bytes"),
            delete_retention_ms: self.integer("delete.retention.ms"),
            min_compaction_lag_ms: self.integer("min.compaction.lag.ms"),
            max_compaction_lag_ms: self.integer("max.compaction.lag.ms"),
            min_cleanable_dirty_ratio: self.double("min.cleanable.dirty.ratio"),
        }
    }
}

impl Lookup for TopicValues {
    fn value(&self, name: &str) -> Option<Value> {
        self.0[name].value.clone()
    }
}

fn reason(kind: &Kind, mismatch: Mismatch) -> String {
    match (mismatch, kind) {
        (Mismatch::Below(min), _) => format!("Value must be at least {min}"),
        (Mismatch::Above(max), _) => format!("Value must be no more than {max}"),
        (_, Kind::Integer(integer)) => match integer.width {
            Width::Short => "Not a number of type SHORT".to_owned(),
            Width::Int => "Not a number of type INT".to_owned(),
            Width::Long => "Not a number of type LONG".to_owned(),
        },
        (_, Kind::Ratio) => "Not a number of type DOUBLE".to_owned(),
        (_, Kind::Boolean) => "Expected value to be either true or false".to_owned(),
        (_, Kind::Choice(choices) | Kind::List(Kind::Choice(choices))) => {
            format!("String must be one of: {}", choices.join(", "))
        }
        _ => format!("Expected {}", kind.expected()),
    }
}
