//! The temporary directory of a run that keeps nothing.
//!
//! A run that gets SIGKILL cannot remove its own, so each run removes those that nobody holds.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::Context;
use tempfile::TempDir;

const PREFIX: &str = "skidway-dev-";
const LOCK: &str = "temporary.lock";
const TMPFS_MAGIC: u32 = 0x0102_1994;

pub(super) struct Scratch {
    dir: TempDir,
    lock: File,
}

impl Scratch {
    pub(super) fn create() -> anyhow::Result<Self> {
        // A broker refuses tmpfs, which /tmp often is and /var/tmp seldom.
        let is_tmpfs =
            |it: &PathBuf| rustix::fs::statfs(it).is_ok_and(|it| it.f_type as u32 == TMPFS_MAGIC);
        let parent = [env::temp_dir(), "/var/tmp".into()].into_iter().find(|it| !is_tmpfs(it));
        let parent = parent.context("the temporary directories are tmpfs; set TMPDIR or --dir")?;
        sweep(&parent);
        Self::create_in(&parent).with_context(|| {
            format!("cannot create a directory in {parent:?}; set TMPDIR or --dir")
        })
    }

    fn create_in(parent: &Path) -> io::Result<Self> {
        let private = fs::Permissions::from_mode(0o700);
        let dir =
            tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(parent)?;
        // Locked before it has the name that a sweep looks for.
        let lock = tempfile::NamedTempFile::new_in(&dir)?;
        lock.as_file().lock()?;
        Ok(Self { lock: lock.persist(dir.path().join(LOCK))?, dir })
    }

    pub(super) fn path(&self) -> &Path {
        self.dir.path()
    }

    /// No sweep takes the directory while this is open.
    pub(super) fn hold(&self) -> io::Result<File> {
        self.lock.try_clone()
    }

    pub(super) fn remove(self) -> anyhow::Result<()> {
        Ok(self.dir.close()?)
    }
}

/// A directory that a killed run left is no longer temporary once it is asked for by name.
pub(super) fn keep(dir: &Path) {
    drop(fs::remove_file(dir.join(LOCK)));
}

fn sweep(parent: &Path) {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|it| it.is_dir() && it.uid() == user)
            && File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            drop(fs::remove_dir_all(entry.path()));
        }
    }
}
