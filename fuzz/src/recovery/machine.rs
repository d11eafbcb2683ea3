//! Starts one partition as a broker does, with sizes so small that a few appends roll a segment.

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use skidway_storage::disk::Disk;
use skidway_storage::sim::Simulation;
use skidway_storage::{
    Cache, CleanerSettings, Compaction, FileLimits, Host, LeaderEpoch, Log, LogSettings, Offset,
    PartitionId, Result, Retention, Shard, ShardSettings, replay,
};
use uuid::Uuid;

use super::run;

pub(super) const PARTITION: &str = "events-0";
const ID: PartitionId = PartitionId { topic: Uuid::from_u128(1), index: 0 };

/// The metadata's, which no history passes.
pub(super) const LAST_EPOCH: LeaderEpoch = LeaderEpoch(100);

/// A journal's entry may name any position, and the simulated disk has no holes.
const REPLAY_CAPACITY_BYTES: u64 = 512 << 10;

const SHARD: ShardSettings = ShardSettings {
    journal_bytes: 64 << 10,
    bypass_bytes: 1000,
    sync_bytes: u64::MAX,
    dirty_bytes: 96 << 10,
    checkpoint_bytes: 128 << 10,
    producer_expiration: Duration::from_secs(3600),
    files: FileLimits { open_files: 16, write_bytes: 8192, write_depth: 3 },
    retention_delay: Duration::from_secs(1),
    retention_interval: Duration::from_secs(1),
    cleaner: Some(CleanerSettings {
        interval: Duration::from_secs(1),
        key_map_bytes: 4 << 10,
        bytes_per_second: f64::MAX,
    }),
    scrub: None,
    min_free_bytes: 0,
    cores: 1,
};

pub(super) fn root() -> &'static Path {
    Path::new("/data")
}

pub(super) struct Machine {
    settings: LogSettings,
}

pub(super) struct Running {
    pub(super) shard: Shard,
    pub(super) log: Rc<Log>,
    pub(super) host: Host,
}

impl Machine {
    pub(super) fn new(sim: &mut Simulation, is_compacted: bool) -> Self {
        let disk = sim.disk();
        run(sim, async move {
            disk.create_dir(root()).await.unwrap();
            disk.sync_dir(Path::new("/")).await.unwrap();
        });
        let compaction = Compaction {
            min_dirty_ratio: 0.0,
            max_lag_ms: i64::MAX,
            min_lag_ms: 0,
            tombstone_ms: 0,
        };
        let settings = LogSettings {
            segment_bytes: 1500,
            segment_ms: i64::MAX,
            segment_jitter_ms: 0,
            index_bytes: 1 << 20,
            index_interval_bytes: 200,
            preallocate: false,
            retention: Retention::default(),
            compaction: is_compacted.then_some(compaction),
        };
        Self { settings }
    }

    pub(super) fn is_compacted(&self) -> bool {
        self.settings.compaction.is_some()
    }

    pub(super) fn start(&self, sim: &mut Simulation) -> Result<Running> {
        let (disk, runtime, settings) = (sim.disk(), sim.runtime(), self.settings);
        run(sim, async move {
            disk.set_capacity(Some(REPLAY_CAPACITY_BYTES));
            let mut replayed = replay(disk.clone(), &*runtime, root(), 1, &SHARD).await?;
            disk.set_capacity(None);
            let host = Host {
                core: 0,
                disk,
                runtime,
                cache: Rc::new(Cache::new(0, 64 << 10)),
                on_sync: Rc::new(|_, _, _| ()),
                off_core: Rc::new(|job| job()),
            };
            let shard = Shard::open(host.clone(), root(), SHARD).await?;
            let log = match replayed.partitions.remove(PARTITION) {
                Some(listed) => shard.open_log(PARTITION, listed?, LAST_EPOCH, settings).await?,
                None => shard.create_log(PARTITION, ID, settings).await?,
            };
            log.commit_up_to(Offset::MAX);
            Ok(Running { shard, log, host })
        })
    }
}
