//! The calls that storage makes on a file system: [`Uring`] for real, or [`crate::sim`].
//!
//! The fault model is that a 512-byte sector is written whole or not at all, that unsynced changes
//! land in any order or never, that any call can fail or fall short, and that synced bytes can rot.

mod uring;

use std::io;
use std::path::Path;

use async_trait::async_trait;

pub use uring::Uring;

/// Direct writes start and end on multiples of this, which suits every sector size in use.
pub const BLOCK_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// O_DIRECT, for records.
    Direct,
    /// Through the page cache, for the small files beside them.
    Buffered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    ReadOnly,
    ReadWrite,
    /// As `ReadWrite`, making the file if it is missing.
    Create,
}

/// A change to a directory is durable once [`sync_dir`](Self::sync_dir) on it has succeeded.
#[async_trait(?Send)]
pub trait Disk {
    async fn open(&self, path: &Path, access: Access, mode: Mode) -> io::Result<Box<dyn File>>;

    /// The names in `dir`, in no order.
    async fn list(&self, dir: &Path) -> io::Result<Vec<String>>;

    async fn create_dir(&self, dir: &Path) -> io::Result<()>;

    async fn sync_dir(&self, dir: &Path) -> io::Result<()>;

    /// Atomic. Both paths are in one directory.
    async fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    async fn remove_file(&self, path: &Path) -> io::Result<()>;

    /// With all that it holds.
    async fn remove_dir(&self, dir: &Path) -> io::Result<()>;

    /// How many more bytes the file system of `dir` takes.
    async fn available(&self, dir: &Path) -> io::Result<u64>;
}

#[async_trait(?Send)]
pub trait File {
    /// Appends up to `len` bytes to `out` and counts them: 0 only at the end of the file.
    /// Any range will do, whatever the access.
    async fn read(&self, at: u64, len: usize, out: &mut Vec<u8>) -> io::Result<usize>;

    /// Writes a prefix of the pieces, end to end, and counts its bytes. With direct access, `at`
    /// and the total are whole blocks. No two writes in flight may overlap.
    async fn write(&self, at: u64, pieces: &[&[u8]]) -> io::Result<usize>;

    /// Makes durable the changes that had completed when it was called.
    async fn sync(&self) -> io::Result<()>;

    /// Reserves the first `len` bytes. A shorter file grows, with zeros.
    async fn allocate(&self, len: u64) -> io::Result<()>;

    async fn truncate(&self, len: u64) -> io::Result<()>;

    async fn size(&self) -> io::Result<u64>;

    /// True only if all is zeros from `at`, which starts a block. It reads nothing, and so may
    /// give false for zeros too.
    async fn is_unwritten_from(&self, at: u64) -> io::Result<bool>;
}

pub(crate) fn whole_blocks(bytes: u64) -> u64 {
    bytes.next_multiple_of(BLOCK_BYTES as u64)
}

/// How far `position` lies into its block.
pub(crate) fn into_block(position: u64) -> usize {
    (position % BLOCK_BYTES as u64) as usize
}
