//! Why the quorum did not start, or did not carry out a command.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skidway_cluster::{ClusterId, NodeId};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot use {path:?} for the cluster's metadata")]
    Io { path: PathBuf, source: io::Error },
    #[error("another process is using {dir:?}; stop it, or give this node a directory of its own")]
    InUse { dir: PathBuf },
    #[error(
        "{path:?} is in metadata format {found}, and this Skidway reads format {supported}; \
         run the release that wrote it, or a later one"
    )]
    UnknownFormat { path: PathBuf, found: u32, supported: u32 },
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
    #[error(
        "this node's directories belong to cluster {expected}, but the voters at {} belong to \
         another, such as {found}; correct controller.quorum.voters or controller.quorum.bootstrap.servers, \
         or give this node empty directories to join them",
        addresses.join(" and ")
    )]
    Stranger { expected: ClusterId, found: ClusterId, addresses: Vec<String> },
    #[error(
        "{dir:?} belongs to a quorum of the voters {voters:?}, so this node cannot run alone; set \
         controller.quorum.voters and a controller listener, as before"
    )]
    NotAlone { dir: PathBuf, voters: Vec<i32> },
    #[error("the cluster's metadata in {path:?} is damaged and must be restored from a backup")]
    Damaged { path: PathBuf, source: Box<dyn Error + Send + Sync> },
    #[error("cannot start the metadata quorum in {dir:?}")]
    Failed { dir: PathBuf, source: Failure },
}

/// Except for [`Self::OutcomeUnknown`], the command changed nothing and never will.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CommandError {
    #[error("the metadata quorum has stopped")]
    Stopped,
    #[error("no controller answered in time; check that a majority of the voters is running")]
    NoController,
    #[error("a running broker already has node.id {0}; stop it, or give this node another id")]
    NodeIdInUse(NodeId),
    #[error("the change is too large to send to the controller")]
    TooLarge,
    /// The command may yet show, so a client must not be told that it failed.
    #[error("the metadata quorum may or may not have recorded the change")]
    OutcomeUnknown(#[source] Failure),
}

impl CommandError {
    /// Whether the command is known to have changed nothing.
    pub fn is_definite(&self) -> bool {
        !matches!(self, Self::OutcomeUnknown(_))
    }
}

/// Displays as the message for the client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum VoterError {
    #[error("Node {0} is not a voter.")]
    NotAVoter(NodeId),
    #[error("Node {0} is running as a controller, and would join again. Stop it first.")]
    IsRunning(NodeId),
}

/// What stopped the quorum, such as a write that the disk refused.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Failure(Arc<dyn Error + Send + Sync>);

impl Failure {
    pub(crate) fn new(cause: impl Error + Send + Sync + 'static) -> Self {
        Self(Arc::new(cause))
    }

    pub(crate) fn message(text: &'static str) -> Self {
        Self::new(io::Error::other(text))
    }
}
