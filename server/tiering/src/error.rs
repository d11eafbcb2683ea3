//! What can go wrong between a log and the store.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use skidway_cluster::MAX_REMOTE_SEGMENTS;
use skidway_storage::{Offset, PartitionId, ReadError};

use crate::Tiering;

const COMPLAIN_EVERY: Duration = Duration::from_secs(60);

/// Its text holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    #[error(
        "the object store has no {0}; check that every broker has the same skidway.tiering.url, \
         and that nothing else removes objects there"
    )]
    Missing(String),
    #[error(
        "the object store lacks this cluster's marker {0}, so it is not the one that has its \
         records; check that it is mounted and shared, and that every broker has the same \
         skidway.tiering.url"
    )]
    Unmarked(String),
    #[error("cannot {action} {key} in the object store: {cause}")]
    Failed { action: &'static str, key: String, cause: String },
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Log(#[from] ReadError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("an object is unusable: {0}")]
    Damaged(String),
    #[error(
        "those records are in the object store, and this broker has none; set \
         remote.log.storage.system.enable and skidway.tiering.url"
    )]
    NoStore,
    #[error("the object store did not answer in time")]
    TimedOut,
    #[error("this replica no longer leads")]
    Deposed,
    #[error("this follower has yet to learn where those records are")]
    Behind,
    #[error("the controller has not recorded which store is the cluster's")]
    NotAdopted,
    #[error(
        "{0} uploads have failed since the partition's objects could last be listed, and their \
         remains must be removed first"
    )]
    Unswept(u32),
    #[error(
        "the records from offset {} to {} are damaged on this disk, and must be repaired or deleted",
        .0.start, .0.end
    )]
    AwaitsRepair(Range<Offset>),
    #[error("the controller has not recorded the upload")]
    NotRecorded,
    #[error(
        "the cluster has {MAX_REMOTE_SEGMENTS} remote segments, which is the limit; shorten \
         retention, and raise segment.bytes"
    )]
    Full,
    #[error(
        "the leader has lost the records from offset {0}, and another replica may have them; \
         make that one the leader"
    )]
    Lost(Offset),
}

impl From<skidway_storage::Error> for Error {
    fn from(error: skidway_storage::Error) -> Self {
        Self::Log(error.into())
    }
}

/// When each kind of work last logged a failure.
#[derive(Default)]
pub(crate) struct Complaints(RefCell<BTreeMap<&'static str, Instant>>);

impl Tiering {
    pub(crate) fn complain_of_read(&self, partition: PartitionId, error: &Error) {
        let replica = self.replicator.replica(partition);
        self.complain("read for a consumer", replica.as_ref().map_or("", |it| it.name()), error);
    }

    /// A store that is down fails every partition, over and over. So one stands for all.
    pub(crate) fn complain(&self, work: &'static str, subject: &str, error: &Error) {
        let (now, last) = (self.runtime.now(), &mut *self.complaints.0.borrow_mut());
        let is_routine = matches!(
            error,
            Error::Deposed
                | Error::Log(
                    ReadError::OutOfRange | ReadError::Storage(skidway_storage::Error::Closed)
                )
        );
        if is_routine || last.get(work).is_some_and(|&last| now - last < COMPLAIN_EVERY) {
            tracing::debug!(subject, "cannot {work}: {error}");
        } else {
            last.insert(work, now);
            tracing::warn!(subject, "cannot {work}: {error}");
        }
    }
}
