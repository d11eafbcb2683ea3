//! The drive with no broker on it: how fast it can go, and ageing it first.

mod ageing;
mod cache;
mod ceiling;
mod crew;
mod device;
mod scratch;
mod survey;

use std::time::Duration;

pub use ageing::precondition;
pub use cache::evict_cached;
pub(crate) use device::drive_number;
pub use device::{describe, free_bytes, written_bytes};

/// Bytes a second, with O_DIRECT, each the best of a few sizes and depths.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ceiling {
    /// Writes to new, preallocated space, with one sync at the end.
    pub write: f64,
    /// The same, counting only bytes that a group sync has covered.
    pub synced_write: f64,
    pub read: f64,
    /// Reads while synced writes go on at [`Self::beside_write`].
    pub spare_read: f64,
    pub beside_write: f64,
}

/// Bytes a second of the same synced writes, first to a preallocated file and then over it again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Overwrite {
    pub block_bytes: u64,
    /// Writes in flight.
    pub depth: usize,
    pub fresh: f64,
    pub written: f64,
}

/// What a sync costs, and which writes make the most of the drive.
#[derive(Clone, Debug, PartialEq)]
pub struct Survey {
    /// Of a write of one block with its sync.
    pub sync_median: Duration,
    pub sync_p99: Duration,
    pub writes: Vec<SyncedWrites>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SyncedWrites {
    pub block_bytes: u64,
    /// Writes in flight.
    pub depth: usize,
    pub bytes_per_second: f64,
}

/// Beside the test's binary, since the system's temporary directory is often in memory.
#[cfg(test)]
fn test_dir() -> tempfile::TempDir {
    tempfile::tempdir_in(std::env::current_exe().unwrap().parent().unwrap()).unwrap()
}
