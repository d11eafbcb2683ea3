//! A partition on the core that owns it: its log, and its topic's settings in storage's terms.

use std::cell::Cell;
use std::cmp::Ordering;
use std::hint::black_box;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::ResponseError;
use skidway_cluster::{NodeId, Topic};
use skidway_config::{
    CleanupPolicy, Compression, Flush, LiveSettings, ThrottledReplicas, TopicSettings,
};
use skidway_coordinator::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use skidway_replication::{Policy, Term, TierPolicy};
use skidway_storage::batch::{Codec, Rules, TimestampType};
use skidway_storage::{
    Compaction, Durability, LeaderEpoch, Log, LogSettings, PartitionId, Retention,
};
use skidway_tiering::{Status, Tiering, WholeLog};

use super::{Core, client_error};

pub(crate) struct Replica {
    replicated: Rc<skidway_replication::Replica>,
    tiering: Rc<Tiering>,
    pub(super) rules: Cell<Rules>,
    cleanup_policy: Cell<CleanupPolicy>,
}

pub(crate) struct ReplicaSettings {
    pub(super) topic: Arc<TopicSettings>,
    pub(super) policy: Policy,
}

impl ReplicaSettings {
    /// Gives those of `node`'s replica of any of the topic's partitions.
    pub(crate) fn of(topic: &Topic, node: NodeId, live: &LiveSettings) -> impl Fn(i32) -> Self {
        let is_essential = [OFFSETS_TOPIC, TRANSACTIONS_TOPIC].contains(&&*topic.name);
        let mut settings = live.topic(&topic.settings);
        // A coordinator loads its state from the local log alone.
        settings.tiering.take_if(|_| is_essential);
        let settings = Arc::new(settings);
        let leaders = ThrottledReplicas::leaders(&topic.settings);
        let followers = ThrottledReplicas::followers(&topic.settings);
        move |index| {
            let replicas = topic.partitions[index as usize].replicas.iter().copied();
            let policy = Policy {
                durability: skidway_hosting::durability(&topic.name, durability(&settings)),
                is_essential,
                throttles_sending: leaders.contains(index, node.0),
                throttled_followers: replicas
                    .filter(|id| followers.contains(index, id.0))
                    .collect(),
                tiering: tier_policy(&settings),
            };
            Self { topic: settings.clone(), policy }
        }
    }
}

impl Core {
    /// The view that led here may be a moment old, so the partition may be gone.
    pub(crate) fn replica(&self, id: PartitionId) -> Result<Rc<Replica>, ResponseError> {
        let replica = self.replicas.borrow().get(&id).cloned();
        let replica = replica.ok_or(ResponseError::UnknownTopicOrPartition)?;
        replica.log().check().map_err(client_error)?;
        Ok(replica)
    }

    /// Holds from the next append on.
    pub(crate) fn reconfigure(&self, id: PartitionId, settings: ReplicaSettings) {
        if let Some(replica) = self.replicas.borrow().get(&id) {
            replica.log().set_settings(log_settings(&settings.topic));
            replica.rules.set(rules(&settings.topic));
            replica.cleanup_policy.set(settings.topic.cleanup_policy);
            replica.replicated.set_policy(settings.policy);
        }
    }
}

impl Replica {
    pub(super) fn new(
        replicated: Rc<skidway_replication::Replica>,
        tiering: Rc<Tiering>,
        topic: &TopicSettings,
    ) -> Self {
        let (rules, cleanup_policy) = (Cell::new(rules(topic)), Cell::new(topic.cleanup_policy));
        Self { replicated, tiering, rules, cleanup_policy }
    }

    pub(crate) fn log(&self) -> Rc<Log> {
        self.replicated.log()
    }

    /// With the records that are in the object store.
    pub(crate) fn whole_log(&self) -> WholeLog {
        WholeLog::new(self.tiering.clone(), &self.replicated)
    }

    /// `None` unless it is tiered, and leads.
    pub(crate) fn tier_status(&self) -> Option<Status> {
        let policy = self.replicated.tier_policy().filter(|_| self.term().is_ok())?;
        let status = self.whole_log().status();
        Some(if policy.uploads { status } else { Status { bytes_to_upload: 0, ..status } })
    }

    /// False unless what it has deleted is also deleted for every reader of the object store.
    pub(crate) async fn record_deletion(&self) -> bool {
        self.tiering.record_deletion(&self.replicated).await
    }

    /// Fails unless it leads.
    pub(crate) fn term(&self) -> Result<Rc<Term>, ResponseError> {
        self.replicated.term().ok_or(ResponseError::NotLeaderOrFollower)
    }

    /// Loads what an append reads on its way to the log.
    pub(super) fn prefetch(&self) {
        let leads = self.replicated.term().is_some_and(|term| term.check().is_ok());
        black_box((leads, self.log(), self.durability(), self.rules.get()));
    }

    pub(super) fn durability(&self) -> Durability {
        self.replicated.durability()
    }

    /// Whether each key's latest record stays, however old.
    pub(crate) fn is_only_compacted(&self) -> bool {
        self.cleanup_policy.get() == CleanupPolicy { compact: true, delete: false }
    }

    /// Checks the epoch that a client believes to be current (KIP-320). -1 says nothing.
    pub(crate) fn check_epoch(&self, believed: i32) -> Result<(), ResponseError> {
        match LeaderEpoch(believed).cmp(&self.log().epoch()) {
            Ordering::Less if believed != -1 => Err(ResponseError::FencedLeaderEpoch),
            Ordering::Greater => Err(ResponseError::UnknownLeaderEpoch),
            _ => Ok(()),
        }
    }
}

fn retention(ms: Option<u64>, bytes: Option<u64>) -> Retention {
    Retention { ms: ms.map(|ms| ms.try_into().unwrap_or(i64::MAX)), bytes }
}

fn total_retention(topic: &TopicSettings) -> Retention {
    match topic.cleanup_policy.delete {
        true => retention(topic.retention_ms, topic.retention_bytes),
        false => Retention::default(),
    }
}

fn tier_policy(topic: &TopicSettings) -> Option<TierPolicy> {
    topic.tiering.map(|it| TierPolicy {
        total: total_retention(topic),
        local: retention(it.local_retention_ms, it.local_retention_bytes),
        uploads: !it.copy_disable,
    })
}

/// A tiered log neither expires by itself nor is compacted, whatever the brokers' defaults become.
pub(crate) fn log_settings(topic: &TopicSettings) -> LogSettings {
    let is_local = topic.tiering.is_none();
    let compaction = Compaction {
        min_dirty_ratio: topic.min_cleanable_dirty_ratio,
        min_lag_ms: topic.min_compaction_lag_ms,
        max_lag_ms: topic.max_compaction_lag_ms,
        tombstone_ms: topic.delete_retention_ms,
    };
    LogSettings {
        segment_bytes: topic.segment_bytes,
        segment_ms: topic.segment_ms,
        segment_jitter_ms: topic.segment_jitter_ms,
        index_bytes: topic.segment_index_bytes as usize,
        index_interval_bytes: topic.index_interval_bytes as usize,
        preallocate: topic.preallocate,
        retention: if is_local { total_retention(topic) } else { Retention::default() },
        compaction: (is_local && topic.cleanup_policy.compact).then_some(compaction),
    }
}

fn durability(topic: &TopicSettings) -> Durability {
    match topic.flush {
        Flush::Synced => Durability::Synced,
        Flush::Timed { ms, messages } => {
            Durability::Timed { within: Duration::from_millis(ms), max_records: messages }
        }
    }
}

fn rules(topic: &TopicSettings) -> Rules {
    Rules {
        max_batch_bytes: topic.max_message_bytes,
        codec: match topic.compression_type {
            Compression::Producer => None,
            Compression::Uncompressed => Some(Codec::None),
            Compression::Gzip => Some(Codec::Gzip),
            Compression::Snappy => Some(Codec::Snappy),
            Compression::Lz4 => Some(Codec::Lz4),
            Compression::Zstd => Some(Codec::Zstd),
        },
        gzip_level: topic.compression_gzip_level,
        zstd_level: topic.compression_zstd_level,
        timestamp_type: match topic.message_timestamp_type {
            skidway_config::TimestampType::CreateTime => TimestampType::CreateTime,
            skidway_config::TimestampType::LogAppendTime => TimestampType::LogAppendTime,
        },
        timestamp_before_max_ms: topic.message_timestamp_before_max_ms,
        timestamp_after_max_ms: topic.message_timestamp_after_max_ms,
        require_keys: topic.cleanup_policy.compact,
        allow_zstd: true,
    }
}
