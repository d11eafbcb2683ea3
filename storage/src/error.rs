//! What can go wrong with stored data.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;

use crate::BytePosition;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Cloneable, because one failure answers everyone who was waiting on that directory.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {path:?}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: Arc<io::Error> },
    #[error("{path:?} is damaged at byte {at}: {cause}")]
    Damaged { path: PathBuf, at: BytePosition, cause: String },
    #[error("{path:?} has format version {version}, which needs a newer Skidway")]
    NewerFormat { path: PathBuf, version: u32 },
    #[error("{path:?} holds a partition of another topic; move it out of the log directory")]
    OtherTopic { path: PathBuf },
    #[error("the disk of {path:?} is full, and takes writes again once space is freed")]
    DiskFull { path: PathBuf },
    #[error("the log is closed")]
    Closed,
}

impl Error {
    /// For `map_err`.
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause: Arc::new(cause) }
    }

    pub(crate) fn damaged(path: &Path, at: BytePosition, cause: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), at, cause: cause.to_string() }
    }

    pub(crate) fn is_not_found(&self) -> bool {
        self.is(io::ErrorKind::NotFound)
    }

    pub(crate) fn is_out_of_space(&self) -> bool {
        self.is(io::ErrorKind::StorageFull) || self.is(io::ErrorKind::QuotaExceeded)
    }

    /// Whether a read failed because its file is gone or the disk cannot give its bytes.
    pub(crate) fn is_unreadable(&self) -> bool {
        let is_bad_sector = |cause: &io::Error| Errno::from_io_error(cause) == Some(Errno::IO);
        self.is_not_found() || matches!(self, Self::Io { cause, .. } if is_bad_sector(cause))
    }

    pub(crate) fn is(&self, kind: io::ErrorKind) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == kind)
    }
}
