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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
