//! A file for direct I/O. It has no name, so it goes when it is closed, however the program ends.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result};
use rustix::fs::{FallocateFlags, OFlags};

/// Direct I/O is aligned to this, in memory and in the file.
pub(super) const PAGE_BYTES: usize = 4096;

pub(super) struct Scratch(File);

impl Scratch {
    /// With `bytes` preallocated.
    pub(super) fn create(dir: &Path, bytes: u64) -> Result<Self> {
        let file = tempfile::tempfile_in(dir).context("cannot create a file")?;
        rustix::fs::fcntl_setfl(&file, OFlags::DIRECT)
            .context("the file system does not take O_DIRECT")?;
        rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, bytes)
            .with_context(|| format!("cannot preallocate {bytes} bytes"))?;
        Ok(Self(file))
    }

    /// First makes each page of `block` unlike any other, in case the drive deduplicates.
    pub(super) fn write(&self, block: &mut [u8], position: u64) -> Result<()> {
        for page in block.chunks_exact_mut(PAGE_BYTES) {
            fastrand::fill(&mut page[..8]);
        }
        self.0.write_all_at(block, position).context("cannot write")
    }

    pub(super) fn read(&self, block: &mut [u8], position: u64) -> Result<()> {
        self.0.read_exact_at(block, position).context("cannot read")
    }

    pub(super) fn sync(&self) -> Result<()> {
        self.0.sync_data().context("cannot sync")
    }

    pub(super) fn truncate(&self, bytes: u64) -> Result<()> {
        self.0.set_len(bytes).context("cannot truncate")
    }
}

/// Waits for all that the file system has put off, which would otherwise slow what comes next.
pub(super) fn settle(dir: &Path) -> Result<()> {
    rustix::fs::syncfs(File::open(dir)?).context("cannot sync the file system")
}
