//! A partition's remote and local records as one log.
//!
//! A replica may release records whenever its reader waits. The image that let it do so is no newer
//! than the latest, so a reader who then looks again finds them in the store.

use std::rc::Rc;
use std::sync::Arc;

use skidway_cluster::{RemoteLog, RemoteSegment};
use skidway_replication::{Replica, Term};
use skidway_storage::batch::HEADER_BYTES;
use skidway_storage::{
    Aborted, Batches, LeaderEpoch, Limit, Log, Offset, PartitionId, ReadError, Watch,
};

use crate::excerpt::Excerpt;
use crate::load::Source;
use crate::plan::Local;
use crate::{Error, Tiering};

/// Any replica has one. Unless the partition has remote records, it is just the local log.
pub struct WholeLog {
    pub(crate) tiering: Rc<Tiering>,
    pub(crate) id: PartitionId,
    pub(crate) log: Rc<Log>,
    is_tiered: bool,
    /// If it leads a tiered topic.
    term: Option<Rc<Term>>,
}

pub enum Reading {
    /// With the aborted transactions that the batches may belong to, for a reader of the stable ones.
    Done(Batches, Vec<Aborted>),
    /// They are on their way from the store.
    Pending,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    pub remote_bytes: u64,
    /// In sealed segments.
    pub bytes_to_upload: u64,
}

impl WholeLog {
    pub fn new(tiering: Rc<Tiering>, replica: &Replica) -> Self {
        let is_tiered = replica.tier_policy().is_some();
        let term = is_tiered.then(|| replica.term()).flatten();
        Self { tiering, id: replica.id(), log: replica.log(), is_tiered, term }
    }

    pub fn local(&self) -> &Rc<Log> {
        &self.log
    }

    /// The first offset that may be read, wherever it is.
    pub fn start_offset(&self) -> Offset {
        let local = self.held_elsewhere_from().unwrap_or(self.log.start_offset());
        let deleted = self.log.deleted_before();
        let Some(remote) = self.remote() else { return local };
        let first = remote.segments().next().map_or(local, |it| local.min(Offset(it.name.start)));
        first.max(deleted).max(Offset(remote.start()).min(self.log.high_watermark()))
    }

    /// That of the last record in the store, with its epoch.
    pub fn last_remote_offset(&self) -> Option<(Offset, LeaderEpoch)> {
        let remote = self.remote()?;
        let last = remote.end() - 1;
        Some((Offset(last), LeaderEpoch(remote.epoch_at(last)?)))
    }

    /// As [`Log::epoch_at`]. A log whose epochs were rebuilt from its batches lacks the released ones.
    pub fn epoch_at(&self, offset: Offset) -> LeaderEpoch {
        let remote = self.remote().filter(|_| offset < self.log.start_offset());
        let recorded = remote.and_then(|remote| remote.epoch_at(offset.0));
        recorded.map_or_else(|| self.log.epoch_at(offset), LeaderEpoch)
    }

    /// As [`Log::end_of_epoch`]. The metadata answers where the log has forgotten.
    pub fn end_of_epoch(&self, epoch: LeaderEpoch) -> Option<(LeaderEpoch, Offset)> {
        let (start, local_start) = (self.start_offset(), self.log.start_offset());
        let (found, end) = self.log.end_of_epoch_since(start, epoch)?;
        let is_too_late =
            start < end && end <= local_start && self.epoch_at(Offset(end.0 - 1)) > epoch;
        let Some(remote) = is_too_late.then(|| self.remote()).flatten() else {
            return Some((found, end));
        };
        let epochs = remote.segments_from(start.0).flat_map(|it| &it.epochs);
        let mut starts = epochs.map(|&(it, first)| (LeaderEpoch(it), Offset(first)));
        Some(match starts.find(|&(it, _)| it > epoch) {
            Some((_, end)) if end > start => (self.epoch_at(Offset(end.0 - 1)), end),
            Some(_) => (epoch, start),
            None => (found, end),
        })
    }

    pub fn status(&self) -> Status {
        let remote = self.remote().unwrap_or_default();
        let bytes_to_upload = Local::of(&self.log).bytes_to_upload(&remote);
        Status { remote_bytes: remote.bytes(), bytes_to_upload }
    }

    /// As [`Log::read`], or as [`Log::read_stable`]. It never waits for the store: `watch` is woken
    /// when a reading that is pending is worth trying again.
    pub async fn read(
        &self,
        from: Offset,
        limit: Limit,
        only_stable: bool,
        watch: Option<&Arc<Watch>>,
    ) -> Result<Reading, Error> {
        loop {
            self.log.check()?;
            let local_start = self.log.start_offset();
            self.check_gap(from)?;
            if from < self.start_offset() {
                return Err(ReadError::OutOfRange.into());
            }
            if let Some(remote) = self.remote().filter(|_| from < local_start)
                && let Some(source) = self.source(&remote, from, local_start)
            {
                return self.read_remote(&remote, source, from, limit, only_stable, watch);
            }
            // A reader passes over records that every replica lost before they were uploaded.
            let from = from.max(local_start);
            let read = match only_stable {
                true => self.log.read_stable(from, limit).await,
                false => self.log.read(from, limit).await.map(|read| (read, Vec::new())),
            };
            match read {
                Err(ReadError::OutOfRange) if from < self.log.start_offset() => {}
                read => return Ok(read.map(|(read, aborted)| Reading::Done(read, aborted))?),
            }
        }
    }

    pub(crate) fn remote(&self) -> Option<Arc<RemoteLog>> {
        self.tiering.replicator.remote_log(self.id)
    }

    /// Fails if `offset` is neither deleted, nor in the store, nor here, and may yet be had.
    fn check_gap(&self, offset: Offset) -> Result<(), Error> {
        if offset >= self.log.start_offset() || self.gap_start().is_none_or(|it| offset < it) {
            return Ok(());
        }
        match self.term {
            Some(_) => self.check_whole(),
            // A follower may be rebuilt from an offset that its image has yet to reach.
            None => Err(Error::Behind),
        }
    }

    /// Fails if this leader lacks records that the next one may have. No reader may pass over those.
    pub(crate) fn check_whole(&self) -> Result<(), Error> {
        let Some(error) = self.held_elsewhere_from().map(Error::Lost) else { return Ok(()) };
        self.tiering.complain_of_read(self.id, &error);
        Err(error)
    }

    fn held_elsewhere_from(&self) -> Option<Offset> {
        let term = self.term.as_ref()?;
        self.gap_start().filter(|_| !term.do_all_start_at(self.log.start_offset()))
    }

    /// The first offset that is past the store's end and before the disk's start, if there is one.
    fn gap_start(&self) -> Option<Offset> {
        let (deleted, local) = (self.log.deleted_before(), self.log.start_offset());
        let remote_end = || Offset(self.remote().map_or(0, |remote| remote.end()));
        (self.is_tiered && deleted < local)
            .then(|| deleted.max(remote_end()))
            .filter(|&it| it < local)
    }

    /// The first remote segment with records from `from` on, if they come before `until`.
    fn source(&self, remote: &RemoteLog, from: Offset, until: Offset) -> Option<Source<'_>> {
        let segment = remote.segments_from(from.0).next().filter(|it| it.name.start < until.0)?;
        Some(self.source_of(segment))
    }

    pub(crate) fn source_of(&self, segment: &RemoteSegment) -> Source<'_> {
        Source { tiering: &self.tiering, partition: self.id, name: segment.name }
    }

    /// Gives what the cache has, from one segment, up to where the local log starts.
    fn read_remote(
        &self,
        remote: &RemoteLog,
        source: Source<'_>,
        from: Offset,
        limit: Limit,
        only_stable: bool,
        watch: Option<&Arc<Watch>>,
    ) -> Result<Reading, Error> {
        let until = self.log.start_offset();
        let mut excerpt = Excerpt::new(from, until, limit);
        if limit.max_bytes < HEADER_BYTES && !limit.at_least_one {
            return Ok(Reading::Done(excerpt.finish(), Vec::new()));
        }
        let Some(index) = source.index(watch)? else { return Ok(Reading::Pending) };
        for place in index.place_of(from)..index.blocks.len() {
            let is_first = excerpt.is_empty();
            let block = match source.block(&index, place, watch.filter(|_| is_first)) {
                Ok(Some(block)) => block,
                Ok(None) if is_first => return Ok(Reading::Pending),
                Err(error) if is_first => return Err(error),
                _ => break,
            };
            if !excerpt.take_from(&block) {
                break;
            }
            source.mark_spent(place);
            if excerpt.is_full() {
                break;
            }
        }
        let read = excerpt.finish();
        if read.next < until {
            self.tiering.prefetch(self.id, remote, read.next, until);
        }
        let has_aborts = only_stable && !read.batches.is_empty();
        let aborted = if has_aborts { index.aborted_within(from..read.next) } else { Vec::new() };
        Ok(Reading::Done(read, aborted))
    }
}
