//! The file in which one core's small appends share a write and a sync.
//!
//! It is a ring, written once in advance so that a sync has no extents to record. Frames go in at
//! the head, one at a time. The tail moves up once their bytes are synced in their segments. Only
//! recovery reads it.

mod format;
mod reader;

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;

use bytes::Bytes;
use tokio::sync::Mutex;

use self::format::Header;
pub(crate) use self::format::{Draft, FORMAT, Run};
pub(crate) use self::reader::Reader;
use crate::disk::{BLOCK_BYTES, Disk, whole_blocks};
use crate::files::{Files, Handle};
use crate::health::Health;
use crate::{BytePosition, Cause, Counts, FileLimits, Result};

/// The most that a frame waits behind, if it catches up with [`Journal::prepare`].
const PREPARE_BYTES: usize = 256 << 10;

pub(crate) struct Journal {
    file: Handle,
    /// As it stands on disk.
    header: Cell<Header>,
    writing_header: Mutex<()>,
    /// Where the last completed frame ends.
    head: Cell<u64>,
    synced: Cell<u64>,
    prepared: Cell<u64>,
    /// Held to move `prepared`, so that no frame is written under zeros in flight.
    preparing: Mutex<()>,
}

impl Journal {
    /// Makes the file, or empties it. Whatever it held must have been replayed.
    pub(crate) async fn start(
        disk: Rc<dyn Disk>,
        health: Rc<Health>,
        path: PathBuf,
        capacity: u64,
        random: u64,
    ) -> Result<Self> {
        // Files of its own, so that a commit never queues behind writes to segments.
        let files = Files::new(disk, health, FileLimits::default());
        let file = files.direct(path).counted_as(Cause::Journal);
        let mut header = Header {
            generation: random | 1,
            capacity: whole_blocks(capacity),
            tail: 0,
            prepared: 0,
        };
        if file.size().await?.is_some() {
            let old = Header::decode(file.path(), &file.read_prefix(BLOCK_BYTES).await?)?;
            header.prepared = old.prepared.min(header.capacity);
            format(&file, header).await?;
        } else {
            // Under another name, so that a journal without a header is always damage.
            let draft = files.direct(file.path().with_added_extension("new"));
            let draft = draft.counted_as(Cause::Journal);
            format(&draft, header).await?;
            files.rename(draft.path(), file.path()).await?;
        }
        Ok(Self {
            file,
            header: Cell::new(header),
            writing_header: Mutex::default(),
            head: Cell::new(0),
            synced: Cell::new(0),
            prepared: Cell::new(header.prepared),
            preparing: Mutex::default(),
        })
    }

    pub(crate) fn head(&self) -> u64 {
        self.head.get()
    }

    pub(crate) fn counts(&self) -> Counts {
        self.file.files().counts()
    }

    pub(crate) fn has_room_for(&self, frame: &Draft) -> bool {
        let Header { tail, capacity, .. } = self.header.get();
        self.head() + frame.span() <= tail + capacity
    }

    /// One call at a time, and only with room for the frame.
    pub(crate) async fn append(&self, frame: Draft) -> Result<()> {
        assert!(self.has_room_for(&frame), "a frame would overwrite the journal's tail");
        let (header, start) = (self.header.get(), self.head());
        let end = start + frame.span();
        if self.prepared.get() < end.min(header.capacity) {
            let _no_zeros_in_flight = self.preparing.lock().await;
            self.prepared.update(|prepared| prepared.max(end).min(header.capacity));
        }

        let mut bytes = frame.seal(header.generation, start, self.synced.get());
        let (at, before_wrap) = header.locate(start);
        self.file.write(at, vec![bytes.split_to(before_wrap.min(bytes.len()))]).await?;
        if !bytes.is_empty() {
            self.file.write(header.locate(0).0, vec![bytes]).await?;
        }
        self.head.set(end);
        Ok(())
    }

    /// Covers the frames that have completed.
    pub(crate) async fn sync(&self) -> Result<()> {
        if self.synced.get() < self.head() { self.file.sync().await } else { Ok(()) }
    }

    /// Has later frames say that those before `position` are synced, and with them every earlier
    /// batch of the same logs, however it was written.
    pub(crate) fn mark_synced(&self, position: u64) {
        self.synced.set(position);
    }

    /// Frees the frames before `position`, whose bytes are now synced in their segments.
    pub(crate) async fn release(&self, position: u64) -> Result<()> {
        self.update_header(|header| header.tail = position).await
    }

    /// Writes zeros over the part of the ring that was never written.
    pub(crate) async fn prepare(&self) -> Result<()> {
        let header = self.header.get();
        if header.prepared == header.capacity {
            return Ok(());
        }
        let zeros = Bytes::from(vec![0; PREPARE_BYTES]);
        let file = self.file.clone().counted_as(Cause::Prewrite);
        loop {
            let preparing = self.preparing.lock().await;
            if self.prepared.get() == header.capacity {
                drop(preparing);
                return self.update_header(|_| ()).await;
            }
            let (at, left) = header.locate(self.prepared.get());
            let len = left.min(PREPARE_BYTES);
            file.write(at, vec![zeros.slice(..len)]).await?;
            self.prepared.update(|prepared| prepared + len as u64);
        }
    }

    /// Records a clean stop. Every frame's bytes must be synced in their segments.
    pub(crate) async fn close(&self) -> Result<()> {
        self.update_header(|header| header.generation = Header::CLOSED).await
    }

    async fn update_header(&self, change: impl FnOnce(&mut Header)) -> Result<()> {
        let _turn = self.writing_header.lock().await;
        let mut header = Header { prepared: self.prepared.get(), ..self.header.get() };
        change(&mut header);
        write_header(&self.file, header).await?;
        self.header.set(header);
        Ok(())
    }
}

/// At no point is the file shorter than its header says, since that would be damage.
async fn format(file: &Handle, header: Header) -> Result<()> {
    file.allocate(header.file_bytes()).await?;
    file.sync().await?;
    write_header(file, header).await?;
    file.trim(BytePosition(header.file_bytes())).await
}

async fn write_header(file: &Handle, header: Header) -> Result<()> {
    file.write(BytePosition(0), vec![header.encode()]).await?;
    file.sync().await
}
