//! Raft's log and vote, on the database.
//!
//! The commit index is not stored: a node's image comes from the controller, which decides nothing
//! until it has committed an entry of its own, and that commits all before it.

use std::io;
use std::ops::RangeBounds;

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::type_config::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::{LogIdOptionExt, LogState, RaftLogReader};

use crate::database::Database;
use crate::format::{Entry, Purged, Vote};
use crate::raft::Types;

/// What one call to a follower carries, unless a single entry is larger.
const BATCH_BYTES: usize = 1 << 20;

impl RaftLogReader<Types> for Database {
    async fn try_get_log_entries<R: RangeBounds<u64> + Send>(
        &mut self,
        indexes: R,
    ) -> io::Result<Vec<EntryOf<Types>>> {
        let indexes = (indexes.start_bound().cloned(), indexes.end_bound().cloned());
        let entries = self.read(move |database| database.entries(indexes, usize::MAX)).await?;
        Ok(entries.into_iter().map(Into::into).collect())
    }

    async fn limited_get_log_entries(
        &mut self,
        start: u64,
        end: u64,
    ) -> io::Result<Vec<EntryOf<Types>>> {
        let entries = self.read(move |database| database.entries(start..end, BATCH_BYTES)).await?;
        Ok(entries.into_iter().map(Into::into).collect())
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<Types>>> {
        Ok(self.get::<Vote>()?.map(Into::into))
    }
}

impl RaftLogStorage<Types> for Database {
    type LogReader = Self;

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let last_purged_log_id = self.get()?.map(|Purged(id)| id.into());
        let last_log_id = self.last_entry()?.map(|entry| entry.id.into()).or(last_purged_log_id);
        Ok(LogState { last_purged_log_id, last_log_id })
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        let vote = Vote::from(vote);
        self.write(move |transaction| transaction.put(&vote)).await
    }

    async fn append<I>(&mut self, entries: I, synced: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = EntryOf<Types>> + Send,
    {
        let entries: Vec<Entry> = entries.into_iter().map(Into::into).collect();
        self.write(move |transaction| transaction.append(&entries)).await?;
        synced.io_completed(Ok(()));
        Ok(())
    }

    async fn truncate_after(&mut self, last_kept: Option<LogIdOf<Types>>) -> io::Result<()> {
        self.write(move |transaction| transaction.remove_entries(last_kept.next_index()..)).await
    }

    async fn purge(&mut self, last_dropped: LogIdOf<Types>) -> io::Result<()> {
        self.write(move |transaction| {
            transaction.remove_entries(..=last_dropped.index)?;
            transaction.put(&Purged(last_dropped.into()))
        })
        .await
    }
}
