//! What callers decide: for a shard, for a log and for one append.

use std::time::Duration;

use crate::FileLimits;

#[derive(Clone, Copy, Debug)]
pub struct ShardSettings {
    /// The size of the journal's ring. At least 64 KiB.
    pub journal_bytes: u64,
    /// A log with this much to write skips the journal. Capped at a quarter of the ring and 1 MiB.
    pub bypass_bytes: u64,
    /// A timed sync starts early once this much has gone through the journal since the last.
    pub sync_bytes: u64,
    /// Memory for batches that are not yet both acknowledged and in their segments.
    pub dirty_bytes: u64,
    /// How much may be appended between checkpoints, which is how much a restart reads. Up to
    /// four times this, if it is spread over many logs.
    pub checkpoint_bytes: u64,
    pub producer_expiration: Duration,
    pub files: FileLimits,
    /// From the start to the first look for expired segments, and between looks.
    pub retention_delay: Duration,
    pub retention_interval: Duration,
    /// `None` compacts nothing.
    pub cleaner: Option<CleanerSettings>,
    /// `None` leaves damage for readers to find.
    pub scrub: Option<ScrubSettings>,
    /// Appends are refused while the disk has less than this left.
    pub min_free_bytes: u64,
    /// How many have a shard in the directory, and so fill its disk together.
    pub cores: usize,
}

/// A round reads each sealed segment once.
#[derive(Clone, Copy, Debug)]
pub struct ScrubSettings {
    /// From the start to the first round, and from the start of each to the next.
    pub delay: Duration,
    pub interval: Duration,
    pub bytes_per_second: f64,
}

/// A core cleans one log at a time, whichever of its shards has it.
#[derive(Clone, Copy, Debug)]
pub struct CleanerSettings {
    /// Between looks for logs that time alone has made due.
    pub interval: Duration,
    /// A key takes about 27 bytes. A log with more keys than fit takes several passes.
    pub key_map_bytes: usize,
    /// Read and written together.
    pub bytes_per_second: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogSettings {
    /// Under 2 GiB, since an index holds positions in 31 bits.
    pub segment_bytes: u64,
    /// How far a batch's timestamp may pass that of its segment's first batch.
    pub segment_ms: i64,
    /// Each segment takes up to this much off `segment_ms`, so that logs do not roll together.
    pub segment_jitter_ms: i64,
    /// A segment also rolls when either of its indexes reaches this size.
    pub index_bytes: usize,
    pub index_interval_bytes: usize,
    pub preallocate: bool,
    pub retention: Retention,
    pub compaction: Option<Compaction>,
}

/// When a log's oldest segment is removed. Either limit is enough, and the default has neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    /// Once its latest record is older than this.
    pub ms: Option<i64>,
    /// Once the segments after it hold this much.
    pub bytes: Option<u64>,
}

/// When a record is removed for a later one with its key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Compaction {
    /// A log is cleaned once more than this share of its sealed bytes has never been,
    pub min_dirty_ratio: f64,
    /// or once a record has waited this long.
    pub max_lag_ms: i64,
    /// A segment with a younger record than this is left alone, as are those after it.
    pub min_lag_ms: i64,
    /// How long a tombstone stays after it is first cleaned.
    pub tombstone_ms: i64,
}

/// When an append is acknowledged and becomes visible.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// Once written and synced.
    Synced,
    /// Once written. A sync follows `within` this long, and the append that brings the log to
    /// `max_records` unsynced records is itself synced.
    Timed { within: Duration, max_records: u64 },
}
