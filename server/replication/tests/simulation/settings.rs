//! What every simulated broker and topic is set to.

use std::time::Duration;

use skidway_cluster::NodeId;
use skidway_replication::{Policy, TierPolicy};
use skidway_storage::{
    CleanerSettings, Compaction, Durability, FileLimits, LogSettings, Retention, ScrubSettings,
    ShardSettings,
};

use crate::world::{Scenario, Subject, World};

/// Small, so that a short run wraps the journal, reads from the disk, compacts and scrubs.
pub(crate) const SHARD: ShardSettings = ShardSettings {
    journal_bytes: 64 << 10,
    bypass_bytes: 2_000,
    sync_bytes: u64::MAX,
    dirty_bytes: 32 << 10,
    checkpoint_bytes: 32 << 10,
    producer_expiration: Duration::from_secs(1 << 30),
    files: FileLimits { open_files: 16, write_bytes: 8192, write_depth: 3 },
    retention_delay: Duration::from_millis(300),
    retention_interval: Duration::from_millis(900),
    cleaner: Some(CleanerSettings {
        interval: Duration::from_millis(700),
        key_map_bytes: 4 << 10,
        bytes_per_second: f64::MAX,
    }),
    scrub: Some(ScrubSettings {
        delay: Duration::from_secs(4),
        interval: Duration::from_secs(20),
        bytes_per_second: f64::MAX,
    }),
    min_free_bytes: 0,
    cores: 1,
};

pub(crate) fn policy(world: &World, subject: Subject) -> Policy {
    let timed = Durability::Timed { within: Duration::from_secs(2), max_records: u64::MAX };
    let configured = if world.scenario.is_timed { timed } else { Durability::Synced };
    Policy {
        durability: skidway_hosting::durability(&subject.topic(), configured),
        is_essential: false,
        throttles_sending: false,
        throttled_followers: Vec::new(),
        tiering: tier_policy(world.scenario, subject),
    }
}

pub(crate) fn tier_policy(scenario: Scenario, subject: Subject) -> Option<TierPolicy> {
    let keeping = |bytes| Retention { ms: None, bytes };
    let policy = TierPolicy {
        total: keeping((subject == Subject::Expiring).then_some(6_000)),
        local: keeping(Some([0, 1_000, 5_000][scenario.seed as usize % 3])),
        uploads: true,
    };
    let may_be = [Subject::Kept, Subject::Expiring, Subject::Ledger].contains(&subject);
    (scenario.is_tiered && may_be).then_some(policy)
}

/// A segment has several parts, and a part several blocks. The cache holds a few.
pub(crate) fn tiering(node: NodeId, core: usize) -> skidway_tiering::Settings {
    skidway_tiering::Settings {
        node,
        removes_topics: core == 0,
        interval: Duration::from_millis(250),
        sweep_interval: Duration::from_secs(4),
        block_bytes: 200,
        part_bytes: 500,
        cache_bytes: 256 << 10,
        prefetch_bytes: 600,
    }
}

pub(crate) fn log_settings(scenario: Scenario, subject: Subject) -> LogSettings {
    let is_local = tier_policy(scenario, subject).is_none();
    let compaction =
        Compaction { min_dirty_ratio: 0.2, max_lag_ms: i64::MAX, min_lag_ms: 0, tombstone_ms: 200 };
    LogSettings {
        segment_bytes: if subject == Subject::Kept && is_local { 4_000 } else { 1_500 },
        segment_ms: i64::MAX,
        segment_jitter_ms: 0,
        index_bytes: 1 << 20,
        index_interval_bytes: 500,
        preallocate: true,
        retention: Retention {
            ms: None,
            bytes: (subject == Subject::Expiring && is_local).then_some(2_000),
        },
        compaction: [Subject::Compacted, Subject::Table, Subject::Offsets, Subject::Decisions]
            .contains(&subject)
            .then_some(compaction),
    }
}
