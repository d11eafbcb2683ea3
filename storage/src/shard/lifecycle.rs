//! Makes, opens, truncates, resets, renames, deletes and closes logs. Calls for one name must not overlap.

use std::path::PathBuf;
use std::rc::Rc;

use super::Shard;
use crate::partition::{Heritage, Identity, PartitionDir, Recovered, Recovery};
use crate::{Error, LeaderEpoch, Listed, Log, LogSettings, Offset, PartitionId, Result, names};

impl Shard {
    /// Makes an empty log, durably. `name` is from [`crate::partition_dir_name`], and must be free.
    pub async fn create_log(
        &self,
        name: &str,
        partition: PartitionId,
        settings: LogSettings,
    ) -> Result<Rc<Log>> {
        let (dir, identity) = (self.dir(name), self.new_identity(partition));
        self.serve(name, dir.create(self.scratch(), identity).await?, settings)
    }

    /// Recovers a log whose current epoch is `epoch`. All that it keeps is synced by the end.
    pub async fn open_log(
        &self,
        name: &str,
        listed: Listed,
        epoch: LeaderEpoch,
        settings: LogSettings,
    ) -> Result<Rc<Log>> {
        let dir = self.dir(name);
        let (identity, bounds) = dir.identity().await?;
        if identity.partition != listed.id {
            return Err(Error::OtherTopic { path: dir.path().to_owned() });
        }
        let recovery = Recovery {
            dir: &dir,
            identity,
            bounds: &bounds,
            settings: &settings,
            epoch,
            now_ms: self.now_ms(),
        };
        self.serve(name, recovery.recover(listed).await?, settings)
            .inspect(|log| log.raise_epoch(epoch))
    }

    /// Durably drops every batch that ends past `end`. The open log is closed, and this returns
    /// its successor, so nothing that was under way for the one can be taken for the other's.
    /// That has no observer, and commits nothing more until it is given a limit.
    pub async fn truncate_log(&self, name: &str, end: Offset) -> Result<Rc<Log>> {
        let old = self.close_log(name).await?.ok_or(Error::Closed)?;
        let (dir, identity, epoch, settings) =
            (old.dir(), old.identity(), old.epoch(), old.settings());
        let recovery = Recovery {
            dir,
            identity,
            bounds: &old.bounds(),
            settings: &settings,
            epoch,
            now_ms: self.now_ms(),
        };
        let renewed = self.new_identity(identity.partition);
        self.serve(name, recovery.truncate(&old.summary(), end, renewed).await?, settings)
            .inspect(|log| log.raise_epoch(epoch))
    }

    /// Like [`Self::truncate_log`], but drops every batch, and the log begins again at `start`. The
    /// batches to come are from a log with this [`Log::erased_before`].
    pub async fn reset_log(
        &self,
        name: &str,
        start: Offset,
        erased_before: Offset,
    ) -> Result<Rc<Log>> {
        self.reset_log_with(name, start, erased_before, Heritage::default()).await
    }

    /// Like [`Self::reset_log`], for a log whose records before `start` are kept elsewhere.
    pub async fn reset_log_with(
        &self,
        name: &str,
        start: Offset,
        erased_before: Offset,
        heritage: Heritage,
    ) -> Result<Rc<Log>> {
        let old = self.close_log(name).await?.ok_or(Error::Closed)?;
        let (renewed, end) = (self.new_identity(old.identity().partition), old.appended_offset());
        let emptied = old.dir().reset(renewed, end, start, erased_before, heritage).await?;
        self.serve(name, emptied, old.settings()).inspect(|log| log.raise_epoch(old.epoch()))
    }

    /// Durably removes a partition's directory, whether or not its log is open.
    pub async fn delete_log(&self, name: &str) -> Result<()> {
        self.close_log(name).await?;
        self.dir(name).remove(self.scratch()).await
    }

    /// Durably renames a partition's directory, and closes its log first if that is open.
    pub async fn rename_log(&self, from: &str, to: &str) -> Result<()> {
        self.close_log(from).await?;
        self.0.files.rename(&self.0.root.join(from), &self.0.root.join(to)).await
    }

    /// For a log that the next start removes, unless it has been renamed.
    pub fn scratch_name(&self) -> String {
        names::scratch(self.0.host.runtime.random())
    }

    /// Stores all that was appended, trims the segments, empties the journal and ends the shard.
    pub async fn close(&self) -> Result<()> {
        let logs: Vec<_> = self.0.logs.borrow().values().cloned().collect();
        self.0.visit(&logs, Log::close).await?;
        self.0.journal.close().await?;
        self.0.end(Error::Closed);
        Ok(())
    }

    async fn close_log(&self, name: &str) -> Result<Option<Rc<Log>>> {
        let log = self.0.logs.borrow().get(name).cloned();
        if let Some(log) = &log {
            log.close().await?;
        }
        self.0.logs.borrow_mut().remove(name);
        self.check().map(|()| log)
    }

    fn serve(&self, name: &str, recovered: Recovered, settings: LogSettings) -> Result<Rc<Log>> {
        self.check()?;
        let active = recovered.checkpoint.summary.active();
        let unsaved_bytes = recovered.inherited.is_some().then(|| active.unsaved_bytes());
        let log = Rc::new(Log::new(self.0.clone(), self.dir(name), recovered, settings));
        if let Some(bytes) = unsaved_bytes {
            self.0.defer_checkpoint(&log, bytes);
        }
        let earlier = self.0.logs.borrow_mut().insert(name.to_owned(), log.clone());
        assert!(earlier.is_none(), "the log {name:?} was opened twice");
        log.consider_cleaning();
        Ok(log)
    }

    fn now_ms(&self) -> i64 {
        self.0.host.runtime.wall_clock_ms()
    }

    fn dir(&self, name: &str) -> PartitionDir {
        PartitionDir::new(self.0.files.clone(), self.0.root.join(name))
    }

    fn new_identity(&self, partition: PartitionId) -> Identity {
        Identity { partition, incarnation: self.0.host.runtime.random() }
    }

    fn scratch(&self) -> PathBuf {
        self.0.root.join(self.scratch_name())
    }
}
