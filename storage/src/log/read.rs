//! Reads batches by offset: from the tail without waiting, or else from one segment.
//!
//! Retention and the cleaner may act whenever a reader waits, until it holds the log's `layout`.

use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;

use super::Log;
use crate::batch::{HEADER_BYTES, Header};
use crate::partition::{IndexKind, Scanner, Segment, floor_position};
use crate::{Aborted, Error, Offset, Result};

const MIN_CHUNK_BYTES: usize = 32 << 10;
const MAX_CHUNK_BYTES: usize = 1 << 20;

const REPORT_EVERY: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub max_bytes: usize,
    /// Lets the first batch exceed `max_bytes`, so that a reader is never stuck behind it.
    pub at_least_one: bool,
}

/// A [`Limit`], and the offset at which the reader stops.
#[derive(Clone, Copy)]
struct Reach {
    max_bytes: usize,
    at_least_one: bool,
    until: Offset,
}

impl Reach {
    fn appended(max_bytes: usize) -> Self {
        Self { max_bytes, at_least_one: true, until: Offset::MAX }
    }
}

#[derive(Debug)]
pub struct Batches {
    /// One whole batch each. The first may begin before the offset that was asked for or, in a
    /// compacted log, after it. Some may have no records.
    pub batches: Vec<Bytes>,
    pub bytes: usize,
    /// Where to read next.
    pub next: Offset,
}

impl Batches {
    fn starting_at(next: Offset) -> Self {
        Self { batches: Vec::new(), bytes: 0, next }
    }

    fn fits(&self, size: usize, limit: Reach) -> bool {
        let is_excused = limit.at_least_one && self.batches.is_empty();
        self.next < limit.until && (self.bytes + size <= limit.max_bytes || is_excused)
    }

    fn push(&mut self, batch: Bytes, next: Offset) {
        self.bytes += batch.len();
        self.batches.push(batch);
        self.next = next;
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the offset is outside the log")]
    OutOfRange,
    #[error(transparent)]
    Storage(#[from] Error),
}

impl Log {
    /// Committed batches. It may stop short of both the limit and the high watermark. Damage fails
    /// only a read that starts in it.
    pub async fn read(self: &Rc<Self>, from: Offset, limit: Limit) -> Result<Batches, ReadError> {
        let Limit { max_bytes, at_least_one } = limit;
        self.read_within(from, Reach { max_bytes, at_least_one, until: self.high_watermark() })
            .await
    }

    /// Like [`Self::read`], up to the last stable offset, with the aborted transactions that the
    /// batches may belong to.
    pub async fn read_stable(
        self: &Rc<Self>,
        from: Offset,
        Limit { max_bytes, at_least_one }: Limit,
    ) -> Result<(Batches, Vec<Aborted>), ReadError> {
        loop {
            let (until, swaps) = (self.last_stable_offset(), self.state.borrow().summary.swaps);
            let read = self.read_within(from, Reach { max_bytes, at_least_one, until }).await?;
            let aborted = self.aborted(from..read.next).await?;
            // Retention and the cleaner take an abort's entry away with its records.
            self.check_readable(from)?;
            if self.state.borrow().summary.swaps == swaps {
                return Ok((read, aborted));
            }
        }
    }

    /// For a follower: like [`Self::read`], up to the last append, and at least one batch if there
    /// is any.
    pub async fn read_appended(
        self: &Rc<Self>,
        from: Offset,
        max_bytes: usize,
    ) -> Result<Batches, ReadError> {
        self.read_within(from, Reach::appended(max_bytes)).await
    }

    /// [`Self::read_appended`], if that would neither fail nor need the disk.
    pub fn read_recent(&self, from: Offset, max_bytes: usize) -> Option<Batches> {
        self.check_readable(from).ok()?;
        let mut read = Batches::starting_at(from);
        self.read_tail(&mut read, Reach::appended(max_bytes)).then_some(read)
    }

    fn check_readable(&self, from: Offset) -> Result<(), ReadError> {
        self.check()?;
        let is_within = (self.start_offset()..=self.appended_offset()).contains(&from);
        if is_within { Ok(()) } else { Err(ReadError::OutOfRange) }
    }

    async fn read_within(
        self: &Rc<Self>,
        from: Offset,
        limit: Reach,
    ) -> Result<Batches, ReadError> {
        self.check_readable(from)?;
        let mut read = Batches::starting_at(from);
        if read.fits(HEADER_BYTES, limit) && !self.read_tail(&mut read, limit) {
            self.read_segment(&mut read, limit).await?;
        }
        Ok(read)
    }

    /// Readers retry at once, so a log reports their failures only so often.
    fn report(&self, error: &Error) {
        let now = self.shard.host.runtime.now();
        let last = &mut self.state.borrow_mut().read_failure_reported;
        if self.shard.health.check().is_ok()
            && !matches!(error, Error::Closed)
            && last.is_none_or(|last| now - last > REPORT_EVERY)
        {
            *last = Some(now);
            tracing::error!(partition = self.dir.name(), %error, "a read failed");
        }
    }

    /// False if the tail does not reach back that far, or holds batches from before they were cleaned.
    fn read_tail(&self, read: &mut Batches, limit: Reach) -> bool {
        let state = self.state.borrow();
        if read.next < state.tail.start().max(state.bounds.gaps_before) {
            return false;
        }
        for held in state.tail.starting_with(read.next) {
            if !read.fits(held.bytes.len(), limit) {
                break;
            }
            read.push(held.bytes.clone(), held.end.offset);
        }
        self.shard.counts.borrow_mut().hits.found(read.bytes);
        true
    }

    async fn read_segment(
        self: &Rc<Self>,
        read: &mut Batches,
        limit: Reach,
    ) -> Result<(), ReadError> {
        let key =
            || (self.serial.get(), self.state.borrow().summary.segment(read.next).base, read.next);
        let parked_as = key();
        let parked = self.shard.host.cache.cursors.take(parked_as).await;
        let _reading = self.enter_to_read().await?;
        if read.next < self.start_offset() {
            return Err(ReadError::OutOfRange);
        }
        // Its buffer has counted as read-ahead until now, since any number may wait for a turn.
        let parked = parked.map(|(scanner, _loan)| scanner).filter(|_| key() == parked_as);
        let outcome = self.read_file(parked, read, limit).await;
        self.shard.counts.borrow_mut().misses.found(read.bytes);
        if outcome.as_ref().is_err_and(Error::is_unreadable) {
            self.note_damage(self.rest_of_segment(read.next));
        }
        Ok(outcome.inspect_err(|error| self.report(error))?)
    }

    async fn read_file(
        self: &Rc<Self>,
        parked: Option<Scanner>,
        read: &mut Batches,
        limit: Reach,
    ) -> Result<()> {
        let (base, end, gaps_until) = {
            let state = self.state.borrow();
            let Segment { base, size, .. } = *state.summary.segment(read.next);
            let gaps_until = state.gaps_until(base);
            let in_memory =
                state.tail.first().filter(|held| held.segment == base && gaps_until.is_none());
            (base, in_memory.map_or(size, |held| held.position), gaps_until)
        };
        let mut scanner = match parked {
            Some(scanner) => scanner,
            None => {
                let index = self.index(base, IndexKind::Offsets).await?;
                Scanner::new(self.dir.records(base), floor_position(&index, base, read.next), end)
            }
        };
        (scanner.end, scanner.gaps_until) = (end, gaps_until);
        scanner.chunk_bytes = limit.max_bytes.clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);

        match self.scan(&mut scanner, read, limit).await {
            Ok(()) => self.park(scanner, base, read.next),
            Err(error) if read.batches.is_empty() => return Err(error),
            // The next read starts at the fault, and reports it.
            Err(_) => {}
        }
        Ok(())
    }

    async fn scan(&self, scanner: &mut Scanner, read: &mut Batches, limit: Reach) -> Result<()> {
        loop {
            match self.scan_batch(scanner, read, limit).await {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(damage @ Error::Damaged { .. }) if read.batches.is_empty() => {
                    // Damage between the index entry and the wanted batch is no concern of ours.
                    scanner.skip_damage().await?;
                    let resumes = (scanner.position() < scanner.end).then(|| scanner.upcoming());
                    if resumes.is_none_or(|resumes| resumes > read.next) {
                        let rest = self.rest_of_segment(read.next);
                        // The offset of the batch after the damage may have rotted too.
                        let resumes = resumes.filter(|offset| rest.contains(offset));
                        self.note_damage(rest.start..resumes.unwrap_or(rest.end));
                        return Err(damage);
                    }
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// False once the read is complete.
    async fn scan_batch(
        &self,
        scanner: &mut Scanner,
        read: &mut Batches,
        limit: Reach,
    ) -> Result<bool> {
        let Some(header) = scanner.peek().await? else {
            let missing = || scanner.damaged(format!("offset {} is missing", read.next));
            return if read.batches.is_empty() { Err(missing()) } else { Ok(false) };
        };
        if header.last_offset() < read.next {
            scanner.take(&header).await?;
            return Ok(true);
        }
        if !read.fits(header.size, limit) {
            return Ok(false);
        }
        self.check_epoch(&header).map_err(|cause| scanner.damaged(cause))?;
        read.push(scanner.take(&header).await?, header.next_offset());
        Ok(true)
    }

    /// From `from` to the end of what its segment has on disk.
    fn rest_of_segment(&self, from: Offset) -> Range<Offset> {
        let state = self.state.borrow();
        from..state.summary.end_of_segment(from).min(state.progress.filed.offset)
    }

    pub(super) fn check_epoch(&self, header: &Header) -> Result<(), String> {
        let epoch = header.leader_epoch;
        let agrees = self.state.borrow().summary.epochs.at(header.base_offset) == Some(epoch);
        agrees
            .then_some(())
            .ok_or_else(|| format!("a batch has epoch {epoch}, which is not its own"))
    }

    /// Leaves the scanner for the reader's next fetch, reading ahead if the budget allows.
    fn park(self: &Rc<Self>, mut scanner: Scanner, base: Offset, next: Offset) {
        let (host, serial) = (&self.shard.host, self.serial.get());
        let bytes = (scanner.buffered_bytes() + scanner.chunk_bytes)
            .min(scanner.end - scanner.position()) as u64;
        let (place, loan) =
            host.cache.cursors.park((serial, base, next), bytes, host.runtime.now());
        if loan.is_none() || bytes == 0 {
            scanner.drop_buffer();
            drop(place.send((scanner, None)));
            return;
        }
        let log = self.clone();
        self.in_background(async move {
            let _in_use = log.enter().await?;
            let _layout = log.layout.read().await;
            if log.serial.get() == serial && base >= log.state.borrow().summary.start() {
                scanner.read_ahead().await?;
                drop(place.send((scanner, loan)));
            }
            Ok(())
        });
    }
}
