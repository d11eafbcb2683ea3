//! What the machine lets this process use, and how that is divided.

use std::num::NonZero;
use std::time::Duration;
use std::{fs, thread};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity};
use skidway_config::Settings;
use skidway_storage::{CleanerSettings, FileLimits, ScrubSettings, ShardSettings};

use crate::Error;

const DEFAULT_CORE_BYTES: u64 = 512 << 20;

/// What a restart reads, with few partitions, for each core and log directory.
const CHECKPOINT_BYTES: u64 = 512 << 20;

const SCRUB_INTERVAL: Duration = Duration::from_hours(7 * 24);

/// Descriptors for what is neither a client nor a log: the quorum, listeners, HTTP, and rings.
const NODE_FILES: u64 = 40;
const CORE_FILES: u64 = 8;
const MIN_SHARD_FILES: u64 = 8;

/// Memory is for each core.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Capacity {
    pub(crate) request_bytes: u64,
    pub(crate) reply_bytes: u64,
    pub(crate) tail_bytes: u64,
    pub(crate) read_ahead_bytes: u64,
    pub(crate) shard: ShardSettings,
    /// Over all cores.
    pub(crate) connections: usize,
}

/// The CPU for each core. With more cores than CPUs, some share.
pub(super) fn cpus(settings: &Settings) -> Result<Vec<usize>, Error> {
    let allowed =
        sched_getaffinity(None).map_err(|errno| Error::System("read the CPU set", errno.into()))?;
    let allowed = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
    // This also heeds a cgroup's CPU quota.
    let usable = || thread::available_parallelism().map_or(1, NonZero::get);
    Ok(allowed.cycle().take(settings.cores.unwrap_or_else(usable)).collect())
}

/// `skidway.memory.bytes`, or its default here.
pub fn memory_bytes(settings: &Settings) -> Result<u64, Error> {
    let cores = cpus(settings)?.len() as u64;
    Ok(settings.memory_bytes.unwrap_or_else(|| default_memory(cores)))
}

impl Capacity {
    /// Raises the limit on open files as far as it goes.
    pub(super) fn claim(settings: &Settings, cores: usize) -> Result<Self, Error> {
        let (cores, dirs) = (cores as u64, settings.log_dirs.len() as u64);
        let memory = memory_bytes(settings)? / cores;
        let percent = |share: u64| memory / 100 * share;

        let hard = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: hard, maximum: hard })
            .map_err(|errno| Error::System("raise the limit on open files", errno.into()))?;
        let limit = hard.unwrap_or(u32::MAX.into());
        let fixed = NODE_FILES + dirs + cores * (CORE_FILES + dirs);
        let needed = fixed + 2 * cores * dirs * MIN_SHARD_FILES;
        if limit < needed {
            return Err(Error::OpenFiles { limit, needed });
        }
        // Half each, so that no number of clients can leave a log unable to open its file.
        let half = (limit - fixed) / 2;

        let files = FileLimits {
            open_files: (half / cores / dirs) as usize,
            write_bytes: settings.write_bytes,
            write_depth: settings.write_depth,
        };
        let cleaner = CleanerSettings {
            interval: settings.log_cleaner_backoff,
            key_map_bytes: (settings.log_cleaner_dedupe_buffer_size / cores).min(percent(25))
                as usize,
            bytes_per_second: settings.log_cleaner_io_max_bytes_per_second / cores as f64,
        };
        let scrub = ScrubSettings {
            delay: settings.scrub_delay,
            interval: SCRUB_INTERVAL,
            bytes_per_second: settings.scrub_bytes_per_second as f64 / cores as f64,
        };
        let shard = ShardSettings {
            journal_bytes: settings.journal_bytes,
            bypass_bytes: settings.journal_bypass_bytes as u64,
            sync_bytes: settings.sync_bytes,
            dirty_bytes: percent(50) / dirs,
            checkpoint_bytes: CHECKPOINT_BYTES,
            producer_expiration: settings.producer_id_expiration,
            files,
            retention_delay: settings.log_initial_task_delay,
            retention_interval: settings.log_retention_check_interval,
            cleaner: settings.log_cleaner_enable.then_some(cleaner),
            scrub: (settings.scrub_bytes_per_second > 0).then_some(scrub),
            min_free_bytes: settings.min_free_bytes,
            cores: cores as usize,
        };
        Ok(Self {
            request_bytes: percent(15),
            reply_bytes: percent(15),
            tail_bytes: percent(60),
            read_ahead_bytes: percent(10),
            shard,
            connections: settings.max_connections.min(half as usize),
        })
    }
}

/// No more than half of what a container allows.
fn default_memory(cores: u64) -> u64 {
    let limit = fs::read_to_string("/sys/fs/cgroup/memory.max").ok();
    let limit = limit.and_then(|text| text.trim().parse::<u64>().ok());
    (cores * DEFAULT_CORE_BYTES).min(limit.unwrap_or(u64::MAX) / 2)
}
