//! Has the kernel throttle one process's reads and writes of a drive, in a cgroup made for that.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::disk;
use crate::proc::Proc;
use crate::progress::say;

const CGROUPS: &str = "/sys/fs/cgroup";

/// Removes its cgroup when dropped, by when the process must be gone.
pub(super) struct SlowDisk {
    cgroup: PathBuf,
}

impl SlowDisk {
    /// For the drive that holds `dir`, in each direction.
    pub(super) fn prepare(dir: &Path, bytes_per_second: u64) -> Result<Self> {
        let drive = disk::drive_number(dir)
            .with_context(|| format!("{dir:?} is on no one drive, so it cannot be throttled"))?;
        let first_version = Path::new(CGROUPS).join("blkio");
        let (parent, limits) = if first_version.is_dir() {
            let limit = |file| (file, format!("{drive} {bytes_per_second}"));
            let files = ["blkio.throttle.read_bps_device", "blkio.throttle.write_bps_device"];
            (first_version, files.map(limit))
        } else {
            let limit = |key| ("io.max", format!("{drive} {key}={bytes_per_second}"));
            (CGROUPS.into(), ["rbps", "wbps"].map(limit))
        };
        let cgroup = parent.join(format!("skidway-bench-{}", std::process::id()));
        fs::create_dir(&cgroup)
            .with_context(|| format!("cannot create {cgroup:?} to slow the disk; run as root"))?;
        let slow = Self { cgroup };
        for (file, limit) in limits {
            slow.write(file, &limit).context("the cgroups' io controller is needed")?;
        }
        Ok(slow)
    }

    pub(super) fn impose_on(&self, process: &Proc) -> Result<()> {
        self.write("cgroup.procs", &process.id())
    }

    fn write(&self, file: &str, text: &str) -> Result<()> {
        let path = self.cgroup.join(file);
        fs::write(&path, text).with_context(|| format!("cannot write {text:?} to {path:?}"))
    }
}

impl Drop for SlowDisk {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir(&self.cgroup) {
            say(&format!("cannot remove {:?}: {error}", self.cgroup));
        }
    }
}
