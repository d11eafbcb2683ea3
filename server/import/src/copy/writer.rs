//! Writes partitions as a follower copies them. Each takes its own name only once it is whole and
//! synced, and until then recovers from an interruption as any log does.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use skidway_broker::runtime::{Executor, yield_if_needed};
use skidway_config::Settings;
use skidway_storage::batch::{Header, batches};
use skidway_storage::disk::Uring;
use skidway_storage::{
    Cache, Durability, FileLimits, Host, Listed, Log, LogSettings, Offset, Retention, Shard,
    ShardSettings, arrival_dir_name, replay,
};

use super::workers;
use crate::plan::Job;

pub(crate) const JOURNAL_BYTES: u64 = 4 << 20;

/// For each thread, which writes to one directory at a time.
const DIRTY_BYTES: u64 = 16 << 20;
const OPEN_FILES: usize = 16;

/// The most that an interruption undoes, on each thread.
const CHECKPOINT_BYTES: u64 = 512 << 20;

const NEVER: Duration = Duration::from_secs(1 << 30);

/// Nobody waits for any one batch, and closing a log syncs it.
const UNHURRIED: Durability =
    Durability::Timed { within: Duration::from_secs(60), max_records: i64::MAX as u64 };

/// A log directory's partitions, by name.
pub(super) type Listing = BTreeMap<String, Listed>;

/// Takes up what an interrupted import left, and removes the partitions that are now to be skipped.
pub(super) async fn recover(
    executor: Executor,
    settings: &Settings,
    jobs: &[Job],
) -> Result<Vec<Listing>> {
    let names = jobs.iter().flat_map(|job| [job.name.clone(), arrival_dir_name(job.id)]);
    let (wanted, mut listings) = (HashSet::<_>::from_iter(names), Vec::new());
    for dir in &settings.log_dirs {
        let (disk, cores) = (Rc::new(Uring), workers(settings));
        let replayed = replay(disk, &executor, dir, cores, &shard_settings(settings)).await?;
        let listing = replayed.partitions.into_iter().map(|(name, found)| Ok((name, found?)));
        let listing: Result<Listing> = listing.collect();
        listings.push(listing.context("cannot resume; empty log.dirs and import again")?);
    }
    if listings.iter().flat_map(Listing::keys).any(|name| !wanted.contains(name)) {
        let writer = Writer::open(executor, 0, settings).await?;
        for (shard, listing) in writer.shards.iter().zip(&listings) {
            for name in listing.keys().filter(|&name| !wanted.contains(name)) {
                shard.delete_log(name).await?;
            }
        }
        writer.close().await?;
    }
    Ok(listings)
}

/// One thread's share of each log directory.
pub(super) struct Writer {
    shards: Vec<Shard>,
}

/// A partition on its way in.
pub(super) struct Arrival<'a> {
    job: &'a Job,
    shard: &'a Shard,
    name: String,
    log: Rc<Log>,
    has_origin: bool,
}

impl Writer {
    pub(super) async fn open(executor: Executor, core: usize, settings: &Settings) -> Result<Self> {
        let host = Host {
            core,
            disk: Rc::new(Uring),
            runtime: Rc::new(executor),
            cache: Rc::new(Cache::new(0, 0)),
            on_sync: Rc::new(|_, _, _| {}),
            off_core: Rc::new(|job| job()),
        };
        let mut shards = Vec::new();
        for dir in &settings.log_dirs {
            shards.push(Shard::open(host.clone(), dir, shard_settings(settings)).await?);
        }
        Ok(Self { shards })
    }

    pub(super) async fn begin<'a>(
        &'a self,
        job: &'a Job,
        place: usize,
        listing: &Listing,
    ) -> Result<Arrival<'a>> {
        let (shard, name, settings) = (&self.shards[place], arrival_dir_name(job.id), at_rest(job));
        let log = match listing.get(&name) {
            Some(&listed) => shard.open_log(&name, listed, job.epoch, settings).await?,
            None => shard.create_log(&name, job.id, settings).await?,
        };
        log.raise_epoch(job.epoch);
        Ok(Arrival { job, shard, name, log, has_origin: false })
    }

    pub(super) async fn close(self) -> Result<()> {
        for shard in self.shards {
            shard.close().await?;
        }
        Ok(())
    }
}

impl Arrival<'_> {
    /// Passes over the batches that an earlier run has appended.
    pub(super) async fn append(&mut self, chunk: &[u8]) -> Result<()> {
        self.set_origin(Header::parse(chunk)?.base_offset).await?;
        let end = self.log.appended_offset();
        let headers = batches(chunk).flatten().map(|batch| *batch.header());
        let held: usize = headers.take_while(|it| it.next_offset() <= end).map(|it| it.size).sum();
        if held < chunk.len() {
            self.log.room().await;
            self.log.append_copies(&chunk[held..], UNHURRIED)?;
        }
        // The writes proceed only while this task does not.
        yield_if_needed().await;
        Ok(())
    }

    pub(super) async fn finish(mut self) -> Result<()> {
        let start = self.job.replica.start();
        self.set_origin(start).await?;
        if start > self.log.deleted_before() {
            self.log.committed(start).await?;
            self.log.delete_before(start).await?;
        }
        Ok(self.shard.rename_log(&self.name, &self.job.name).await?)
    }

    /// Has the log begin at `origin`, unless an earlier run has begun it and that is intact.
    async fn set_origin(&mut self, origin: Offset) -> Result<()> {
        if std::mem::replace(&mut self.has_origin, true) {
            return Ok(());
        }
        // Kafka's cleaner may have removed tombstones, though never from the active segment.
        let replica = &self.job.replica;
        let active = replica.segments.last().map_or(origin, |segment| segment.base);
        let erased_before = replica.checkpoints.cleaned_before.min(active);
        let is_empty = self.log.size_bytes() == 0;
        if self.log.was_damaged() || (is_empty && origin.max(erased_before) > Offset(0)) {
            self.log = self.shard.reset_log(&self.name, origin, erased_before).await?;
        }
        self.log.commit_up_to(Offset::MAX);
        Ok(())
    }
}

/// Nothing is removed meanwhile. Compacted segments may span as much time as the cleaner would let
/// them, or years of a small topic would become thousands of files.
fn at_rest(Job { settings, .. }: &Job) -> LogSettings {
    let merged_ms = settings.retention.ms.map_or(i64::MAX, |ms| settings.segment_ms.max(ms / 8));
    LogSettings {
        segment_ms: if settings.compaction.is_some() { merged_ms } else { settings.segment_ms },
        retention: Retention::default(),
        compaction: None,
        ..*settings
    }
}

fn shard_settings(settings: &Settings) -> ShardSettings {
    let Settings { write_bytes, write_depth, .. } = *settings;
    ShardSettings {
        journal_bytes: JOURNAL_BYTES,
        bypass_bytes: settings.journal_bypass_bytes as u64,
        sync_bytes: settings.sync_bytes,
        dirty_bytes: DIRTY_BYTES,
        checkpoint_bytes: CHECKPOINT_BYTES,
        producer_expiration: settings.producer_id_expiration,
        files: FileLimits { open_files: OPEN_FILES, write_bytes, write_depth },
        retention_delay: NEVER,
        retention_interval: NEVER,
        cleaner: None,
        scrub: None,
        min_free_bytes: settings.min_free_bytes,
        cores: workers(settings),
    }
}
