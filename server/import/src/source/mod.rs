//! Kafka's directories. Nothing in this module opens a file for writing.

mod batches;
mod log_dir;
mod reader;
mod search;
mod segments;
mod text;

use std::hash::Hasher;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use siphasher::sip128::{Hasher128, SipHasher13};
use walkdir::WalkDir;

pub(crate) use self::batches::{Batches, Step};
pub(crate) use self::log_dir::{Checkpoints, LogDir, METADATA_DIR};
pub(crate) use self::reader::Fault;
pub(crate) use self::search::furthest_in;
pub(crate) use self::segments::{LogFiles, Segment};
pub(crate) use self::text::{Epochs, epochs_in, topic_id_in};

pub(crate) struct Source {
    /// At least one, and all of one cluster.
    pub(crate) dirs: Vec<LogDir>,
    /// Of every file's name, size and time of modification.
    pub(crate) fingerprint: u128,
}

impl Source {
    pub(crate) fn open(paths: &[PathBuf]) -> Result<Self> {
        ensure!(!paths.is_empty(), "there is no directory to import");
        let mut dirs: Vec<LogDir> = Vec::new();
        let mut fingerprint = 0u128;
        for path in paths {
            let path = path.canonicalize().with_context(|| format!("cannot read {path:?}"))?;
            ensure!(dirs.iter().all(|dir| dir.path != path), "{path:?} is given twice");
            let mut dir = LogDir::lock(path)?;
            if let Some(other) = dirs.first().filter(|other| other.cluster != dir.cluster) {
                bail!("{:?} and {:?} belong to different clusters", other.path, dir.path);
            }
            // Taken before anything is read that it is to vouch for.
            fingerprint = fingerprint.wrapping_add(fingerprint_of(&dir.path)?);
            dir.survey()?;
            dirs.push(dir);
        }
        // So that the order of the arguments decides nothing.
        dirs.sort_by(|a, b| (a.node, &a.path).cmp(&(b.node, &b.path)));
        Ok(Self { dirs, fingerprint })
    }

    /// Kafka marks only a broker's `log.dirs`, so a controller never counts.
    pub(crate) fn has_stopped_cleanly(&self, node: i32) -> bool {
        self.dirs.iter().any(|dir| dir.node == node && dir.was_clean)
    }

    /// A broker that stopped cleanly leaves no file to lock, so it could have started meanwhile.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        let add =
            |sum: u128, dir: &LogDir| fingerprint_of(&dir.path).map(|it| sum.wrapping_add(it));
        ensure!(
            self.dirs.iter().try_fold(0, add)? == self.fingerprint,
            "Kafka's directories changed while they were being read; stop Kafka, empty log.dirs \
             and import again"
        );
        Ok(())
    }
}

/// Leaves out where the directory is, so that it may be mounted elsewhere for a resume.
fn fingerprint_of(dir: &Path) -> Result<u128> {
    let mut hasher = SipHasher13::new();
    let walk = WalkDir::new(dir).follow_links(true).max_depth(2).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(|entry| entry.file_name() != crate::target::LOST) {
        let entry = entry.with_context(|| format!("cannot list {dir:?}"))?;
        let status =
            entry.path().metadata().with_context(|| format!("cannot read {:?}", entry.path()))?;
        hasher.write(entry.path().strip_prefix(dir)?.as_os_str().as_encoded_bytes());
        hasher.write(&[0]);
        if status.is_file() {
            for number in [status.size().cast_signed(), status.mtime(), status.mtime_nsec()] {
                hasher.write(&number.to_be_bytes());
            }
        }
    }
    Ok(hasher.finish128().as_u128())
}

/// In order. One that is not UTF-8 comes out changed, and so matches none of Kafka's.
pub(crate) fn names_in(dir: &Path) -> Result<Vec<String>> {
    let name = |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    let names = dir.read_dir().and_then(|entries| entries.map(|entry| entry.map(name)).collect());
    let mut names: Vec<_> = names.with_context(|| format!("cannot list {dir:?}"))?;
    names.sort();
    Ok(names)
}
