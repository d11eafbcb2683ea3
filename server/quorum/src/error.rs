//! Why the quorum did not start, or did not carry out a command.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use skidway_cluster::{ClusterId, NodeId};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot use {path:?} for the cluster's metadata")]
    Io { path: PathBuf, source: io::Error },
    #[error("another process is using {dir:?}; stop it, or give this node a directory of its own")]
    InUse { dir: PathBuf },
    #[error(
        "{dir:?} is in metadata format {found}, and this Skidway reads format {supported}; \
         run the release that wrote it, or a later one"
    )]
    UnknownFormat { dir: PathBuf, found: u32, supported: u32 },
    #[error(
        "{dir:?} belongs to node {found}, but node.id is {configured}; set node.id to {found}, \
         or give this node a directory of its own"
    )]
    WrongNode { dir: PathBuf, found: NodeId, configured: NodeId },
    #[error(
        "the log directories belong to cluster {expected}, but its metadata is missing from \
         {dir:?}; check that the disk is mounted and the directories are listed as before, or \
         restore it from a backup"
    )]
    Missing { dir: PathBuf, expected: ClusterId },
    #[error(
        "the log directories belong to cluster {expected}, but its metadata is missing: {dir:?} \
         holds that of cluster {found}; check that no directory comes from another cluster"
    )]
    WrongCluster { dir: PathBuf, found: ClusterId, expected: ClusterId },
    #[error("the cluster's metadata in {path:?} is damaged and must be restored from a backup")]
    Damaged { path: PathBuf, source: Box<dyn Error + Send + Sync> },
    #[error("cannot start the metadata quorum in {dir:?}")]
    Failed { dir: PathBuf, source: Failure },
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum CommandError {
    /// The command changed nothing.
    #[error("the metadata quorum has stopped")]
    Stopped,
    /// The command may show after a restart, so a client must not be told that it failed.
    #[error("the metadata quorum failed, and may or may not have recorded the change")]
    OutcomeUnknown(#[source] Failure),
}

/// What stopped the quorum, such as a write that the disk refused.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Failure(Arc<dyn Error + Send + Sync>);

impl Failure {
    pub(crate) fn new(cause: impl Error + Send + Sync + 'static) -> Self {
        Self(Arc::new(cause))
    }
}
