//! Why the broker did not start, or did not last. Each message gives the cause and the fix.

use std::io;
use std::path::PathBuf;

use skidway_cluster::NodeId;
use skidway_quorum::{CommandError, Failure, StartError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {address}: {cause}; stop what is using it, or change {setting}")]
    Listen { setting: &'static str, address: String, cause: io::Error },
    #[error(
        "the memlock limit is {limit} bytes, and io_uring needs {needed}; raise it with \
         `ulimit -l`, systemd's LimitMEMLOCK or Docker's `--ulimit memlock`"
    )]
    Memlock { limit: u64, needed: u64 },
    #[error(
        "the limit on open files is {limit}, and these cores and directories need {needed}; raise \
         it with `ulimit -n`, systemd's LimitNOFILE or Docker's `--ulimit nofile`"
    )]
    OpenFiles { limit: u64, needed: u64 },
    #[error(
        "cannot start io_uring: {0}; Skidway needs Linux 5.8 or later, the sysctl \
         kernel.io_uring_disabled at 0, a memlock limit of about 1 MiB for each core and, in a \
         container, a seccomp profile that allows the io_uring calls"
    )]
    IoUring(String),
    #[error(transparent)]
    Store(#[from] skidway_tiering::StartError),
    #[error("another process is using {dir:?}; stop it, or change log.dirs")]
    DirectoryInUse { dir: PathBuf },
    #[error(
        "{dir:?} is on a file system without O_DIRECT, such as tmpfs; point log.dirs at ext4 or \
         XFS on a real disk"
    )]
    NoDirectIo { dir: PathBuf },
    #[error(
        "{dir:?} holds Kafka's data, which Skidway has not touched; point log.dirs at an empty \
         directory, and to bring the data along run `skidway import --from {dir:?}` first"
    )]
    KafkaDirectory { dir: PathBuf },
    #[error(
        "{dir:?} holds part of an import; run the same `skidway import` again to finish it, or \
         empty log.dirs"
    )]
    UnfinishedImport { dir: PathBuf },
    #[error(
        "both {0:?} and {1:?} hold the cluster's metadata; remove the older, which a disk that was \
         missing has brought back"
    )]
    MetadataTwice(PathBuf, PathBuf),
    #[error("cannot use {path:?}: {cause}; check its disk and permissions, or change log.dirs")]
    Directory { path: PathBuf, cause: io::Error },
    #[error("{path:?} is damaged: {cause}; restore it from a backup")]
    DamagedMarker { path: PathBuf, cause: String },
    #[error("{path:?} has format version {version}; run the release that wrote it, or a later one")]
    NewerFormat { path: PathBuf, version: u32 },
    #[error(transparent)]
    NewerLog(skidway_storage::Error),
    #[error("{dir:?} belongs to node {found}; set node.id to that, or change log.dirs")]
    OtherNode { dir: PathBuf, found: NodeId },
    #[error("{dir:?} and {other:?} belong to different clusters; take one out of log.dirs")]
    OtherCluster { dir: PathBuf, other: PathBuf },
    #[error("{dir:?} and {other:?} are one directory, or copies of one; take one out of log.dirs")]
    SameDirectory { dir: PathBuf, other: PathBuf },
    #[error("no log directory is left online: {0}")]
    AllOffline(skidway_storage::Error),
    #[error("the logs did not close cleanly, so the next start will recover them: {0}")]
    UncleanStop(skidway_storage::Error),
    #[error(transparent)]
    QuorumStart(#[from] StartError),
    #[error(transparent)]
    QuorumCommand(#[from] CommandError),
    #[error("the metadata quorum failed")]
    Quorum(#[from] Failure),
    #[error("another process has registered as broker {0}, or it was unregistered; check node.id")]
    Superseded(NodeId),
    #[error("cannot open the audit log: {0}; check skidway.audit.log and its permissions")]
    AuditLog(io::Error),
    #[error(transparent)]
    Security(#[from] skidway_security::Fault),
    /// Never leaves this crate.
    #[error("told to stop while waiting for other nodes")]
    Interrupted,
    #[error("cannot {0}")]
    System(&'static str, #[source] io::Error),
}

/// An error and its causes, for one line of the log.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
