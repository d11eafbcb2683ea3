//! The segment that is to take the place of one or more, as it grows.

use std::cell::Cell;

use bytes::{Bytes, BytesMut};

use super::Sieve;
use crate::Offset;
use crate::batch::{Batch, Filtered, Header, Malformed, Marker};
use crate::disk::into_block;
use crate::partition::{Open, Segment};

pub(crate) struct Draft {
    pub(crate) segment: Segment,
    /// That of the segment whose batches are being added, for records with no time of their own.
    pub(crate) latest_ms: i64,
    /// The offset after the last tombstone that was left out.
    pub(crate) erased_before: Cell<Offset>,
    index_interval_bytes: usize,
    unwritten: BytesMut,
    /// The last batch added, if nothing was kept of it.
    dropped: Option<Header>,
}

impl Draft {
    pub(crate) fn new(base: Offset, open_before: Open, index_interval_bytes: usize) -> Self {
        let (latest_ms, erased_before, unwritten, dropped) = Default::default();
        let segment = Segment::after(open_before, base);
        Self { segment, latest_ms, erased_before, index_interval_bytes, unwritten, dropped }
    }

    pub(crate) fn add(
        &mut self,
        sieve: &Sieve,
        batch: Batch<'_>,
        now_ms: i64,
    ) -> Result<(), Malformed> {
        let header = *batch.header();
        self.dropped = None;
        match sieve.sift(batch, &self.segment.open, now_ms, &self.erased_before)? {
            Filtered::Unchanged => self.push(batch.bytes()),
            Filtered::Rewritten(bytes) => self.push(&bytes),
            Filtered::Emptied if sieve.pins(&header) => self.push(&header.emptied()),
            Filtered::Emptied => self.dropped = Some(header),
        }
        Ok(())
    }

    /// The next bytes of its file, as far as they fill blocks.
    pub(crate) fn take_blocks(&mut self) -> Bytes {
        let len = self.unwritten.len();
        self.unwritten.split_to(len - into_block(len as u64)).freeze()
    }

    /// Gives the rest of the file too. The last batch stays, so that the offsets end where they did.
    pub(crate) fn finish(mut self) -> (Segment, Bytes) {
        if let Some(header) = self.dropped {
            self.push(&header.emptied());
        }
        self.segment.seal();
        (self.segment, self.unwritten.freeze())
    }

    pub(crate) fn push(&mut self, batch: &[u8]) {
        let header = Header::parse(batch).expect("it was checked, or made here");
        let (marker, position) = (Marker::of(&header, batch), self.segment.size);
        self.segment.add(&header, marker, position, self.index_interval_bytes, self.latest_ms);
        self.unwritten.extend_from_slice(batch);
    }
}
