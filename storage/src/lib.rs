//! Skidway's log on disk. It knows no sockets, and reaches the machine only through
//! [`disk::Disk`] and [`Runtime`], so the same code runs on io_uring and in a [`sim`]ulation.
//!
//! At a start, [`replay`] empties a directory's journals into its segments. Each core then opens
//! a [`Shard`] there, and in it a [`Log`] for each partition that it owns.

pub mod batch;
mod cache;
mod compaction;
mod counts;
mod crc;
mod directory;
pub mod disk;
mod envelope;
mod error;
mod files;
mod health;
mod inspect;
mod journal;
mod log;
mod names;
mod partition;
mod prefetch;
pub mod producers;
mod runtime;
mod settings;
mod shard;
pub mod sim;
mod units;
mod versions;

pub use cache::{Cache, Loan};
pub use counts::{Cause, Counts, Reads};
pub use directory::{Listed, Replayed, replay};
pub use envelope::Format;
pub use error::{Error, Result};
pub use files::FileLimits;
pub use inspect::{Finding, inspect};
pub use log::{
    AppendError, Batches, Copies, CopyError, Found, Limit, Log, MAX_BATCH_BYTES, MarkerHold, Marks,
    ReadError, Receipt, RepairError, SegmentState, SegmentStatus, Span, Watch,
};
pub use names::{arrival_dir_name, partition_dir_name};
pub use partition::{Aborted, Heritage, OpenTransaction, PartitionId};
pub use runtime::{Runtime, by_deadline, until};
pub use settings::{
    CleanerSettings, Compaction, Durability, LogSettings, Retention, ScrubSettings, ShardSettings,
};
pub use shard::{Host, Job, Shard, UnsyncedWindow};
pub use units::{BytePosition, LeaderEpoch, Offset};
pub use versions::check_versions;
