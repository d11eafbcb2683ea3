//! Writes and syncs as a journal does, in a file with no name: a broker's scan cannot meet it,
//! and the kernel frees it however this process ends.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{AtFlags, Mode, OFlags, StatxFlags};

pub(super) const BLOCK_BYTES: usize = 4096;
const BLOCKS: usize = 16;

/// Either ends the measuring, which shares the disk with whatever else runs.
const MAX_SYNCS: usize = 200;
const MAX_TIME: Duration = Duration::from_secs(1);

#[repr(align(4096))]
struct Block([u8; BLOCK_BYTES]);

pub(super) struct Probe {
    file: File,
    block: Box<Block>,
}

impl Probe {
    pub(super) fn create(dir: &Path) -> io::Result<Self> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::DIRECT | OFlags::CLOEXEC;
        let file = rustix::fs::open(dir, flags, Mode::RUSR | Mode::WUSR)?.into();
        let mut block = Box::new(Block([0; BLOCK_BYTES]));
        // Some disks do not store zeros.
        fastrand::fill(&mut block.0);
        Ok(Self { file, block })
    }

    /// What O_DIRECT asks of offsets, if the kernel tells. Zero means that it is only pretended.
    pub(super) fn alignment(&self) -> Option<u32> {
        let stat = rustix::fs::statx(&self.file, "", AtFlags::EMPTY_PATH, StatxFlags::DIOALIGN);
        let stat = stat.ok().filter(|it| it.stx_mask & StatxFlags::DIOALIGN.bits() != 0)?;
        Some(stat.stx_dio_offset_align)
    }

    pub(super) fn fill(&self) -> io::Result<()> {
        (0..BLOCKS).try_for_each(|index| self.write(index))?;
        self.file.sync_all()
    }

    /// Overwrites blocks, each with a sync. Gives at least one time, the shortest first.
    pub(super) fn time_syncs(&self) -> io::Result<Vec<Duration>> {
        let (began, mut times) = (Instant::now(), Vec::new());
        while times.is_empty() || (times.len() < MAX_SYNCS && began.elapsed() < MAX_TIME) {
            let started = Instant::now();
            self.write(times.len() % BLOCKS)?;
            self.file.sync_data()?;
            times.push(started.elapsed());
        }
        times.sort();
        Ok(times)
    }

    fn write(&self, index: usize) -> io::Result<()> {
        self.file.write_all_at(&self.block.0, (index * BLOCK_BYTES) as u64)
    }
}
