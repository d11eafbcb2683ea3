//! The file in each log directory that holds the present [`Run`].

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skidway_replication::Run;
use skidway_storage::Error as StorageError;

use super::Reconciler;
use crate::Error;
use crate::durable::{self, AnyFormat};

const FORMAT: u32 = 1;
const NAME: &str = "run.json";

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    run: Run,
}

pub(crate) fn boot_id() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().map(|id| id.trim().to_owned())
}

pub(crate) fn check_run_version(dir: &Path) -> Result<(), Error> {
    let path = dir.join(NAME);
    match serde_json::from_slice(&fs::read(&path).unwrap_or_default()) {
        Ok(AnyFormat { format: version }) if version > FORMAT => {
            Err(Error::NewerFormat { path, version })
        }
        _ => Ok(()),
    }
}

/// Reads the last run, and removes it durably. One that cannot be read merely proves nothing.
pub(crate) fn take_run(dir: &Path) -> Result<Option<Run>, StorageError> {
    let bytes = fs::read(dir.join(NAME)).unwrap_or_default();
    let stored = serde_json::from_slice::<Stored>(&bytes).ok();
    remove(dir)?;
    Ok(stored.filter(|stored| stored.format == FORMAT).map(|stored| stored.run))
}

/// For a directory that has failed, and may have lost what it had written. The controller is told
/// too, in case this does not reach the disk.
pub(super) fn withdraw(dir: PathBuf) {
    tokio::task::spawn_blocking(move || remove(&dir));
}

fn remove(dir: &Path) -> Result<(), StorageError> {
    let path = dir.join(NAME);
    let removed = match fs::remove_file(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.and_then(|()| File::open(dir)?.sync_all()),
    };
    removed.map_err(|cause| StorageError::Io { action: "remove", path, cause: cause.into() })
}

impl Reconciler {
    /// Afterwards no log directory that is online has an earlier version.
    pub(super) async fn write_run(&mut self) -> Result<(), Error> {
        let Some(run) = self.run.clone() else { return Ok(()) };
        for dir in 0..self.view.online.len() {
            if !self.view.online[dir] {
                continue;
            }
            let root = self.node.settings.log_dirs[dir].clone();
            let stored = Stored { format: FORMAT, run: run.clone() };
            // A full disk can still be left without one.
            let write =
                move || durable::write_json(&root, NAME, &stored).or_else(|_| remove(&root));
            if let Err(cause) = tokio::task::spawn_blocking(write).await.expect("a panic aborts") {
                self.take_offline(dir, cause)?;
            }
        }
        Ok(())
    }
}
