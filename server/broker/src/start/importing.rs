//! What `skidway import` needs of a broker's start, so that it leaves what a start would accept.

use std::path::{Path, PathBuf};

use skidway_cluster::{ClusterId, NodeId};
use skidway_config::TopicSettings;
use skidway_storage::LogSettings;

use super::log_dirs::LogDirs;
use super::marker::Marker;
use crate::Error;

/// Every log directory has a file of this name for as long as an import is unfinished.
pub const LEDGER: &str = "import.jsonl";

pub(super) fn check_finished(paths: &[PathBuf]) -> Result<(), Error> {
    match paths.iter().find(|dir| dir.join(LEDGER).exists()) {
        Some(dir) => Err(Error::UnfinishedImport { dir: dir.clone() }),
        None => Ok(()),
    }
}

/// Whether two log directories have been marked together, as one node's.
pub fn name_each_other(one: &Path, other: &Path) -> Result<bool, Error> {
    let markers = Marker::read(one)?.zip(Marker::read(other)?);
    Ok(markers.is_some_and(|(one, other)| {
        one.directories.contains_key(&other.id) && other.directories.contains_key(&one.id)
    }))
}

/// A node's log directories: made, checked, and locked until this is dropped.
pub struct Claim {
    dirs: LogDirs,
    node: NodeId,
}

impl Claim {
    pub fn new(paths: &[PathBuf], node: NodeId) -> Result<Self, Error> {
        let dirs = LogDirs::open_unfinished(paths, node)?;
        if let Some((path, _)) = paths.iter().zip(dirs.online()).find(|(_, dir)| dir.is_none()) {
            let cause = std::io::Error::other("it is offline");
            return Err(Error::Directory { path: path.clone(), cause });
        }
        Ok(Self { dirs, node })
    }

    /// The cluster that they have been marked for.
    pub fn cluster_id(&self) -> Option<ClusterId> {
        self.dirs.cluster_id()
    }

    /// From then on, a start notices if one of them is missing.
    pub fn mark(&mut self, cluster: ClusterId) -> Result<(), Error> {
        self.dirs.mark(cluster, self.node)
    }
}

/// As a broker would serve a topic's logs.
pub fn log_settings(topic: &TopicSettings) -> LogSettings {
    crate::core::log_settings(topic)
}
