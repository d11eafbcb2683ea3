//! Starts and stops storage as a broker does.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use skidway_storage::disk::Disk;
use skidway_storage::sim::{SimDisk, SimRuntime, Simulation};
use skidway_storage::{
    Cache, CleanerSettings, FileLimits, Host, LogSettings, Replayed, Result, Retention, Shard,
    ShardSettings, replay,
};

/// Small, so that a short test wraps the journal, evicts and rolls many times.
#[derive(Clone)]
pub(crate) struct Machine {
    pub(crate) disk: Rc<SimDisk>,
    pub(crate) runtime: Rc<SimRuntime>,
    pub(crate) shard: ShardSettings,
    pub(crate) log: LogSettings,
    pub(crate) tail_bytes: u64,
    pub(crate) read_ahead_bytes: u64,
}

/// One log directory, running.
pub(crate) struct Directory {
    pub(crate) replayed: Replayed,
    pub(crate) shards: Vec<Rc<Shard>>,
    pub(crate) caches: Vec<Rc<Cache>>,
}

pub(crate) fn root(index: usize) -> PathBuf {
    PathBuf::from(format!("/disk{index}"))
}

impl Machine {
    /// With two empty log directories.
    pub(crate) fn new(sim: &mut Simulation) -> Self {
        let disk = sim.disk();
        sim.run(async move {
            disk.create_dir(&root(0)).await.unwrap();
            disk.create_dir(&root(1)).await.unwrap();
            disk.sync_dir(Path::new("/")).await.unwrap();
        });
        let shard = ShardSettings {
            journal_bytes: 64 << 10,
            bypass_bytes: 6000,
            sync_bytes: u64::MAX,
            dirty_bytes: 96 << 10,
            checkpoint_bytes: 128 << 10,
            producer_expiration: Duration::from_secs(1 << 30),
            files: FileLimits { open_files: 16, write_bytes: 8192, write_depth: 3 },
            retention_delay: Duration::from_secs(30),
            retention_interval: Duration::from_secs(300),
            cleaner: Some(CleanerSettings {
                interval: Duration::from_secs(15),
                key_map_bytes: 1 << 20,
                bytes_per_second: f64::MAX,
            }),
            scrub: None,
            min_free_bytes: 0,
            cores: 1,
        };
        let log = LogSettings {
            segment_bytes: 48 << 10,
            segment_ms: i64::MAX,
            segment_jitter_ms: 0,
            index_bytes: 1 << 20,
            index_interval_bytes: 1000,
            preallocate: true,
            retention: Retention::default(),
            compaction: None,
        };
        let (disk, runtime) = (sim.disk(), sim.runtime());
        Self { disk, runtime, shard, log, tail_bytes: 16 << 10, read_ahead_bytes: 128 << 10 }
    }

    pub(crate) async fn start(&self, root: &Path, cores: usize) -> Result<Directory> {
        let replayed = replay(self.disk.clone(), &*self.runtime, root, cores, &self.shard).await?;
        let (mut shards, mut caches) = (Vec::new(), Vec::new());
        for core in 0..cores {
            let host = Host {
                core,
                disk: self.disk.clone(),
                runtime: self.runtime.clone(),
                cache: Rc::new(Cache::new(self.tail_bytes, self.read_ahead_bytes)),
                on_sync: Rc::new(|_, _, _| ()),
                off_core: Rc::new(|job| job()),
            };
            caches.push(host.cache.clone());
            shards.push(Rc::new(Shard::open(host, root, self.shard).await?));
        }
        Ok(Directory { replayed, shards, caches })
    }
}
