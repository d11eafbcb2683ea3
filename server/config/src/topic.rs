//! A topic's settings: its own over the node's defaults.

use std::collections::BTreeMap;

use crate::change::{SettingError, parse};
use crate::live::Overrides;
use crate::table::{Scope, Setting, table};
use crate::tiering::TopicTiering;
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
    /// `None` without `remote.storage.enable`.
    pub tiering: Option<TopicTiering>,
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

/// Every topic setting with its value, by its topic-level name.
#[derive(Clone, Debug)]
pub(crate) struct TopicValues(BTreeMap<&'static str, (&'static Setting, Option<Value>)>);

impl TopicValues {
    pub(crate) fn defaults(node: impl Fn(&'static Setting) -> Option<Value>) -> Self {
        let slot = |setting: &'static Setting| match setting.scope {
            Scope::Node => None,
            Scope::NodeAndTopic(name) => Some((name, (setting, node(setting)))),
            Scope::Topic => Some((setting.name, (setting, setting.default_value()))),
        };
        Self(table().filter_map(slot).collect())
    }

    /// In order of name.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&'static str, &'static Setting)> {
        self.0.iter().map(|(&name, &(setting, _))| (name, setting))
    }

    pub(crate) fn setting(&self, name: &str) -> Result<&'static Setting, SettingError> {
        let unknown = || SettingError::UnknownForTopic { name: printable(name) };
        Ok(self.0.get(name).ok_or_else(unknown)?.0)
    }

    /// Leaves out whatever does not parse, so that nothing stored can keep a partition closed.
    pub(crate) fn with(&self, overrides: &Overrides) -> Self {
        let mut values = self.clone();
        for (name, text) in overrides {
            if let Some((setting, value)) = values.0.get_mut(name.as_str())
                && let Ok(parsed) = parse(setting, name, text)
            {
                *value = Some(parsed);
            }
        }
        values
    }

    /// Judges only what the topic itself sets, so that no change to the node's defaults can make
    /// a stored topic invalid.
    pub(crate) fn check(&self, overrides: &Overrides) -> Result<(), SettingError> {
        for (name, text) in overrides {
            parse(self.setting(name)?, name, text)?;
        }
        self.with(overrides).check_together(overrides)
    }

    fn check_together(&self, overrides: &Overrides) -> Result<(), SettingError> {
        let invalid = |name, reason| Err(SettingError::invalid(name, &self.text(name), reason));
        let lags @ [min, max] = ["min.compaction.lag.ms", "max.compaction.lag.ms"];
        if lags.iter().all(|&name| overrides.contains_key(name))
            && self.integer::<i64>(min) > self.integer(max)
        {
            return invalid(min, "Value must be no more than max.compaction.lag.ms");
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
            tiering: TopicTiering::of(self),
        }
    }
}

impl Lookup for TopicValues {
    fn value(&self, name: &str) -> Option<Value> {
        self.0[name].1.clone()
    }
}
