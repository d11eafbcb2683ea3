//! A node's disk: a small ext4 file system on a loop device, which can be filled, wiped and damaged.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use bytesize::GIB;
use fastrand::Rng;
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;
use rustix::thread::{UnshareFlags, unshare_unsafe};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use super::run_to_end;
use crate::broker::Home;

const SIZE_BYTES: u64 = 2 * GIB;
const BLOCK_BYTES: u64 = 4096;

pub(super) struct Volume(Home);

/// From now on, this thread's mounts are seen only by it and its children, and go with them.
pub(super) fn keep_mounts_private() -> Result<()> {
    // SAFETY: only unsharing the table of descriptors is unsound.
    unsafe { unshare_unsafe(UnshareFlags::NEWNS) }
        .context("cannot make a mount namespace; this command needs root")?;
    run_to_end(Command::new("mount").args(["--make-rprivate", "/"]))
}

impl Volume {
    pub(super) fn under(dir: &Path) -> Result<Self> {
        let home = Home::under(dir)?;
        // The loop device holds it open, so its name can go at once.
        let image = NamedTempFile::new_in(dir)?;
        image.as_file().set_len(SIZE_BYTES)?;
        let quickly = "lazy_itable_init=1,lazy_journal_init=1";
        run_to_end(Command::new("mkfs.ext4").args(["-m", "0", "-E", quickly]).arg(image.path()))?;
        let mut mount = Command::new("mount");
        run_to_end(mount.args(["-o", "loop,noinit_itable"]).args([image.path(), home.path()]))?;
        Ok(Self(home))
    }

    pub(super) fn log_dir(&self) -> PathBuf {
        self.0.log_dir()
    }

    pub(super) fn wipe(&self) -> Result<()> {
        Ok(fs::remove_dir_all(self.log_dir())?)
    }

    /// Takes every free block, as another program might, and then gives back `spare_bytes`.
    pub(super) fn fill(&self, spare_bytes: u64) -> Result<()> {
        let ballast = File::create(self.ballast())?;
        let mut step = SIZE_BYTES;
        while step >= BLOCK_BYTES {
            match fallocate(&ballast, FallocateFlags::empty(), ballast.metadata()?.len(), step) {
                Err(Errno::NOSPC) => step /= 2,
                outcome => outcome?,
            }
        }
        Ok(ballast.set_len(ballast.metadata()?.len().saturating_sub(spare_bytes))?)
    }

    pub(super) fn free(&self) -> Result<()> {
        if fs::exists(self.ballast())? {
            fs::remove_file(self.ballast())?;
        }
        Ok(())
    }

    /// Flips a bit in a file that the broker is to mend by itself: most often a segment, else an index or a
    /// checkpoint. Says where, or gives `None` if the file that it chose had no data.
    pub(super) fn flip_bit(&self, rng: &mut Rng) -> Result<Option<String>> {
        let wanted = if rng.u8(..4) == 0 { &["index", "checkpoint-"][..] } else { &[".log"] };
        let files = WalkDir::new(self.log_dir()).min_depth(2).sort_by_file_name().into_iter();
        let files = Vec::from_iter(files.flatten().filter(|file| {
            wanted.iter().any(|part| file.file_name().to_string_lossy().contains(part))
        }));
        let Some(path) = rng.choice(&files).map(|file| file.path()) else { return Ok(None) };
        let (file, bytes) = match File::options()
            .write(true)
            .open(path)
            .and_then(|file| Ok((file, fs::read(path)?)))
        {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        // What follows is padding.
        let Some(last) = bytes.iter().rposition(|&byte| byte != 0) else { return Ok(None) };
        let (at, bit) = (rng.usize(..=last), rng.u8(..8));
        file.write_all_at(&[bytes[at] ^ 1 << bit], at as u64)?;
        file.sync_data()?;
        Ok(Some(format!(
            "bit {bit} of byte {at} in {}",
            path.strip_prefix(self.log_dir())?.display()
        )))
    }

    fn ballast(&self) -> PathBuf {
        self.0.path().join("ballast")
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        // If this fails, an empty directory is left, and the mount goes with its namespace.
        let _ = Command::new("umount").arg("--lazy").arg(self.0.path()).status();
    }
}
