//! The cleaner's reads and writes: one at a time, small, and no faster than it is allowed.

use std::cell::Cell;
use std::time::{Duration, Instant};

use bytes::Bytes;

use crate::batch::{Batch, Malformed};
use crate::files::Handle;
use crate::partition::{Digest, Scanner, Segment};
use crate::shard::Need;
use crate::{BytePosition, Error, Log, Offset, Result};

/// The most that a producer's write may find ahead of it.
const CHUNK_BYTES: usize = 128 << 10;

/// The most that a producer's sync may find unsynced.
const SYNC_EVERY_BYTES: usize = 1 << 20;

/// Time that was not used counts for this long.
const BURST: Duration = Duration::from_millis(100);

const MAX_PAUSE_SECONDS: f64 = 86_400.0;

pub(crate) struct Throttle<'a> {
    log: &'a Log,
    bytes_per_second: f64,
    /// When the bytes so far are paid for.
    due: Cell<Instant>,
}

impl<'a> Throttle<'a> {
    pub(crate) fn new(log: &'a Log, bytes_per_second: f64) -> Self {
        Self { log, bytes_per_second, due: Cell::new(log.shard.host.runtime.now()) }
    }

    /// Fails once the log has ended, which ends the pass.
    pub(crate) async fn pay(&self, bytes: usize) -> Result<()> {
        let now = self.log.shard.host.runtime.now();
        let seconds = (bytes as f64 / self.bytes_per_second).min(MAX_PAUSE_SECONDS);
        let since = if self.due.get() + BURST < now { now } else { self.due.get() };
        // A negative rate is no limit.
        self.due.set(since + Duration::try_from_secs_f64(seconds).unwrap_or_default());
        if self.due.get() > now {
            self.log.pause_until(self.due.get()).await;
        }
        self.log.check()
    }
}

/// A sealed segment, read from its start. It makes every check there is, since damage that passed
/// into a new file would look sound there.
pub(super) struct Source<'a> {
    throttle: &'a Throttle<'a>,
    scanner: Scanner,
    end: Offset,
    recorded: Digest,
    digest: Digest,
}

impl<'a> Source<'a> {
    pub(super) fn new(throttle: &'a Throttle<'a>, segment: &Segment, end: Offset) -> Self {
        let (log, base) = (throttle.log, segment.base);
        let mut scanner = Scanner::from_start(log.dir.records(base), base, segment.size);
        scanner.chunk_bytes = CHUNK_BYTES;
        scanner.gaps_until = log.state.borrow().gaps_until(base);
        Self { throttle, scanner, end, recorded: segment.digest, digest: Digest::default() }
    }

    /// Gives each batch to `visit` off the core, until the segment ends or `is_done`.
    pub(super) async fn feed<T: Send + 'static>(
        &mut self,
        mut state: T,
        visit: impl Fn(&mut T, Batch<'_>) -> Result<(), Malformed> + Clone + Send + 'static,
        mut is_done: impl AsyncFnMut(&mut T) -> Result<bool>,
    ) -> Result<T> {
        while let Some(chunk) = self.next_chunk().await.inspect_err(|error| self.note(error))? {
            self.throttle.log.check_compacted()?;
            let visit = visit.clone();
            let work = move || {
                let visited =
                    chunk.iter().try_for_each(|bytes| visit(&mut state, Batch::parse(bytes)?));
                visited.map(|()| state)
            };
            let outcome = self.throttle.log.shard.off_core(work).await;
            state =
                outcome.map_err(|cause| self.scanner.damaged(format!("before this, {cause}")))?;
            if is_done(&mut state).await? {
                break;
            }
        }
        Ok(state)
    }

    /// One offset is enough, since a repair reads the whole segment.
    fn note(&self, error: &Error) {
        if matches!(error, Error::Damaged { .. }) {
            let offset = self.scanner.upcoming().min(self.end + -1);
            self.throttle.log.note_damage(offset..offset + 1);
        }
    }

    async fn next_chunk(&mut self) -> Result<Option<Vec<Bytes>>> {
        let (scanner, mut chunk) = (&mut self.scanner, Vec::new());
        let start = scanner.position();
        while scanner.position() - start < CHUNK_BYTES
            && let Some(header) = scanner.peek().await?
        {
            self.throttle.log.check_epoch(&header).map_err(|cause| scanner.damaged(cause))?;
            chunk.push(scanner.take(&header).await?);
            self.digest.add(&header);
        }
        self.throttle.pay(scanner.position() - start).await?;
        if !chunk.is_empty() {
            Ok(Some(chunk))
        } else if scanner.upcoming() != self.end {
            Err(scanner.damaged(format!("offset {} is missing", scanner.upcoming())))
        } else if self.digest != self.recorded {
            Err(scanner.damaged(Digest::MISMATCH))
        } else {
            Ok(None)
        }
    }
}

/// The file of a draft.
pub(crate) struct Sink<'a> {
    throttle: &'a Throttle<'a>,
    file: &'a Handle,
    position: BytePosition,
    unsynced_bytes: usize,
}

impl<'a> Sink<'a> {
    pub(crate) fn new(throttle: &'a Throttle<'a>, file: &'a Handle) -> Self {
        Self { throttle, file, position: BytePosition(0), unsynced_bytes: 0 }
    }

    /// Whole blocks, but for the last time.
    pub(crate) async fn write(&mut self, mut bytes: Bytes) -> Result<()> {
        if (self.position + bytes.len()).0 > i32::MAX as u64 {
            let cause = std::io::ErrorKind::FileTooLarge.into();
            return Err(Error::io("write more than 2 GiB to", self.file.path())(cause));
        }
        while !bytes.is_empty() {
            let len = bytes.len().min(CHUNK_BYTES);
            let shard = &self.throttle.log.shard;
            shard.measure_space().await;
            shard.check_space(Need::Essential)?;
            self.file.write(self.position, vec![bytes.split_to(len)]).await?;
            self.position = self.position + len;
            self.unsynced_bytes += len;
            if self.unsynced_bytes >= SYNC_EVERY_BYTES {
                self.unsynced_bytes = 0;
                self.file.sync().await?;
            }
            self.throttle.pay(len).await?;
        }
        Ok(())
    }

    pub(crate) async fn finish(self) -> Result<()> {
        self.file.trim(self.position).await?;
        self.file.sync().await
    }
}
