//! The redb file that holds Raft's log, vote and snapshot, as JSON in the types of `format`.
//!
//! Every write is one transaction, synced before it returns.

use std::error::Error;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::RangeBounds;
use std::path::Path;
use std::sync::Arc;

use redb::{ReadableDatabase, ReadableTable, TableDefinition, WriteTransaction};
use serde::Serialize;
use serde::de::DeserializeOwned;
use skidway_cluster::ReplayError;

use crate::format::{Entry, Singleton};

/// Entries by index.
const LOG: TableDefinition<u64, &[u8]> = TableDefinition::new("log");
/// Each [`Singleton`] by its key.
const SINGLETONS: TableDefinition<&str, &[u8]> = TableDefinition::new("singletons");

/// Only the newest entries are ever read twice. redb's default is 1 GiB.
const CACHE_BYTES: usize = 1024 * 1024;

#[derive(Debug, thiserror::Error)]
pub(crate) enum DatabaseError {
    #[error(transparent)]
    Io(io::Error),
    #[error(transparent)]
    Damaged(Box<dyn Error + Send + Sync>),
}

type Result<T> = std::result::Result<T, DatabaseError>;

#[derive(Clone)]
pub(crate) struct Database(Arc<redb::Database>);

pub(crate) struct Transaction(WriteTransaction);

impl Database {
    /// Replaces whatever is at `path` by an empty database.
    pub(crate) fn create(path: &Path) -> io::Result<()> {
        File::create(path)?;
        let database = redb::Database::create(path).map_err(DatabaseError::from)?;
        Ok(Self(Arc::new(database)).create_tables()?)
    }

    /// Checks every page in use against its checksum, which redb does not do as it reads.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut builder = redb::Builder::new();
        builder.set_cache_size(CACHE_BYTES).set_check_integrity_on_open(true);
        Ok(Self(Arc::new(builder.open(path)?)))
    }

    pub(crate) fn get<T: Singleton + DeserializeOwned>(&self) -> Result<Option<T>> {
        let table = self.0.begin_read()?.open_table(SINGLETONS)?;
        Ok(table.get(T::KEY)?.map(|json| serde_json::from_slice(json.value())).transpose()?)
    }

    /// Stops after the entry that brings them to `max_bytes`.
    pub(crate) fn entries(
        &self,
        indexes: impl RangeBounds<u64>,
        max_bytes: usize,
    ) -> Result<Vec<Entry>> {
        let table = self.0.begin_read()?.open_table(LOG)?;
        let rows = table.range((indexes.start_bound().cloned(), indexes.end_bound().cloned()))?;
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for row in rows {
            let (_, json) = row?;
            entries.push(serde_json::from_slice(json.value())?);
            bytes += json.value().len();
            if bytes >= max_bytes {
                break;
            }
        }
        Ok(entries)
    }

    pub(crate) fn last_entry(&self) -> Result<Option<Entry>> {
        let table = self.0.begin_read()?.open_table(LOG)?;
        Ok(table.last()?.map(|(_, json)| serde_json::from_slice(json.value())).transpose()?)
    }

    /// Reads on a helper thread, which leaves the quorum's own free while the disk is slow.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let database = self.clone();
        Ok(tokio::task::spawn_blocking(move || read(&database)).await??)
    }

    /// Commits on a helper thread, likewise.
    pub(crate) async fn write(
        &self,
        change: impl FnOnce(&Transaction) -> Result<()> + Send + 'static,
    ) -> io::Result<()> {
        let database = self.clone();
        Ok(tokio::task::spawn_blocking(move || database.commit(change)).await??)
    }

    fn create_tables(&self) -> Result<()> {
        self.commit(|Transaction(transaction)| {
            transaction.open_table(LOG)?;
            transaction.open_table(SINGLETONS)?;
            Ok(())
        })
    }

    fn commit(&self, change: impl FnOnce(&Transaction) -> Result<()>) -> Result<()> {
        let transaction = Transaction(self.0.begin_write()?);
        change(&transaction)?;
        transaction.0.commit()?;
        // redb takes damage to the last commit for a torn write, and silently goes back one: we
        // would give out producer ids twice. An empty commit on top leaves it nothing to lose.
        // Its two-phase commit costs as much, but one flipped bit in the header still undoes that.
        Ok(self.0.begin_write()?.commit()?)
    }
}

impl Transaction {
    pub(crate) fn put<T: Singleton + Serialize>(&self, value: &T) -> Result<()> {
        self.0.open_table(SINGLETONS)?.insert(T::KEY, &*serde_json::to_vec(value)?)?;
        Ok(())
    }

    pub(crate) fn append(&self, entries: &[Entry]) -> Result<()> {
        let mut table = self.0.open_table(LOG)?;
        for entry in entries {
            table.insert(entry.id.index, &*serde_json::to_vec(entry)?)?;
        }
        Ok(())
    }

    pub(crate) fn remove_entries(&self, indexes: impl RangeBounds<u64>) -> Result<()> {
        let indexes = (indexes.start_bound().cloned(), indexes.end_bound().cloned());
        Ok(self.0.open_table(LOG)?.retain_in(indexes, |_, _| false)?)
    }
}

impl From<redb::Error> for DatabaseError {
    fn from(error: redb::Error) -> Self {
        use ErrorKind::{InvalidData, UnexpectedEof};
        match error {
            redb::Error::Io(error) if !matches!(error.kind(), InvalidData | UnexpectedEof) => {
                Self::Io(error)
            }
            redb::Error::DatabaseAlreadyOpen | redb::Error::PreviousIo => {
                Self::Io(io::Error::other(error))
            }
            damage => Self::Damaged(damage.into()),
        }
    }
}

macro_rules! from_redb {
    ($($error:ident),*) => {$(
        impl From<redb::$error> for DatabaseError {
            fn from(error: redb::$error) -> Self {
                redb::Error::from(error).into()
            }
        }
    )*};
}
from_redb!(CommitError, DatabaseError, StorageError, TableError, TransactionError);

impl From<serde_json::Error> for DatabaseError {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.into())
    }
}

impl From<ReplayError> for DatabaseError {
    fn from(error: ReplayError) -> Self {
        Self::Damaged(error.into())
    }
}

impl From<DatabaseError> for io::Error {
    fn from(error: DatabaseError) -> Self {
        match error {
            DatabaseError::Io(error) => error,
            DatabaseError::Damaged(cause) => io::Error::new(ErrorKind::InvalidData, cause),
        }
    }
}

#[cfg(test)]
mod tests;
