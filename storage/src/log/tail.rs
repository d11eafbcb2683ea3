//! A log's latest batches, in memory: all that are not yet stored and filed, and before those as
//! many as the core's [`Cache`](crate::Cache) keeps.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::{Bytes, BytesMut};

use crate::journal::Run;
use crate::prefetch::prefetch;
use crate::{BytePosition, Offset};

/// What a batch costs in memory beyond its bytes: this, and a quarter more for the ends of chunks
/// and the allocator's rounding.
const BATCH_OVERHEAD_BYTES: u64 = 160;

/// The allocator gives a batch that is larger than this whole pages of this size.
const PAGE_BYTES: u64 = 64 << 10;

/// Small batches share an allocation of up to this size, and up to a sixteenth of their tail's.
const MAX_CHUNK_BYTES: u64 = 32 << 10;

/// Most readers want one of the last few batches.
const RECENT_BATCHES: usize = 8;

/// A place between two batches, with running totals since the log was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mark {
    pub(super) offset: Offset,
    batches: u64,
    bytes: u64,
    memory: u64,
}

impl Mark {
    pub(super) fn at(offset: Offset) -> Self {
        Self { offset, batches: 0, bytes: 0, memory: 0 }
    }

    pub(super) fn bytes_since(self, earlier: Self) -> u64 {
        self.bytes - earlier.bytes
    }

    pub(crate) fn memory_since(self, earlier: Self) -> u64 {
        self.memory - earlier.memory
    }
}

pub(super) struct Tail {
    start: Mark,
    batches: VecDeque<Held>,
    /// What is left of the latest chunk.
    room: BytesMut,
}

pub(super) struct Held {
    pub(super) end: Mark,
    pub(super) segment: Offset,
    pub(super) position: BytePosition,
    pub(super) bytes: Bytes,
}

impl Tail {
    pub(super) fn new(start: Mark) -> Self {
        Self { start, batches: VecDeque::new(), room: BytesMut::new() }
    }

    /// Whatever comes before this is in the segments.
    pub(super) fn start(&self) -> Offset {
        self.start.offset
    }

    pub(super) fn first(&self) -> Option<&Held> {
        self.batches.front()
    }

    /// For an append of `size` bytes.
    pub(super) fn prefetch(&mut self, size: usize) {
        self.batches.back().inspect(|&last| prefetch(last));
        self.room.spare_capacity_mut().get(..size).inspect(|&room| prefetch(room));
    }

    /// The bytes that `write` gives, of which there are `size`, in memory for [`Self::push`].
    pub(super) fn keep(&mut self, size: usize, write: impl FnOnce(&mut BytesMut)) -> Bytes {
        if self.room.capacity() < size {
            let chunk_bytes = 1 << (self.bytes() / 16).clamp(1, MAX_CHUNK_BYTES).ilog2();
            if size > chunk_bytes / 4 {
                let mut alone = BytesMut::with_capacity(size);
                write(&mut alone);
                return alone.freeze();
            }
            self.room = BytesMut::with_capacity(chunk_bytes);
        }
        write(&mut self.room);
        self.room.split().freeze()
    }

    /// Returns the new end.
    pub(super) fn push(
        &mut self,
        bytes: Bytes,
        next_offset: Offset,
        segment: Offset,
        position: BytePosition,
    ) -> Mark {
        let last = self.batches.back().map_or(self.start, |held| held.end);
        let size = bytes.len() as u64;
        let paged = if size > PAGE_BYTES { size.next_multiple_of(PAGE_BYTES) } else { 0 };
        let end = Mark {
            offset: next_offset,
            batches: last.batches + 1,
            bytes: last.bytes + size,
            memory: last.memory + (size + size / 4).max(paged) + BATCH_OVERHEAD_BYTES,
        };
        self.batches.push_back(Held { end, segment, position, bytes });
        end
    }

    /// The batch that holds `offset`, and all after it.
    pub(super) fn starting_with(&self, offset: Offset) -> impl Iterator<Item = &Held> {
        self.batches.range(self.count_before(offset)..)
    }

    /// The last mark at or before `offset`, if that is still here.
    pub(super) fn mark_before(&self, offset: Offset) -> Option<Mark> {
        let last = self.count_before(offset).checked_sub(1).map(|last| self.batches[last].end);
        last.or((self.start.offset <= offset).then_some(self.start))
    }

    /// The first mark at least `bytes` past `from`, or else the last.
    pub(super) fn mark_after(&self, from: Mark, bytes: u64) -> Mark {
        let mut ends = self.batches.range(self.place_of(from)..).map(|held| held.end);
        let last = self.batches.back().map_or(from, |held| held.end);
        ends.find(|end| end.bytes_since(from) >= bytes).unwrap_or(last)
    }

    pub(super) fn between(&self, marks: Range<Mark>) -> impl ExactSizeIterator<Item = &Held> {
        self.batches.range(self.place_of(marks.start)..self.place_of(marks.end))
    }

    /// The batches between two marks, segment by segment.
    pub(super) fn runs(&self, marks: Range<Mark>) -> Vec<Run> {
        let mut runs = Vec::<Run>::new();
        for &Held { segment, position, ref bytes, .. } in self.between(marks) {
            match runs.last_mut() {
                Some(run) if run.segment == segment => run.pieces.push(bytes.clone()),
                _ => runs.push(Run { segment, position, pieces: vec![bytes.clone()] }),
            }
        }
        runs
    }

    pub(super) fn evict(&mut self, through: Mark) {
        self.batches.drain(..self.place_of(through));
        self.start = through;
        if self.bytes() < 4 * self.room.capacity() as u64 + MAX_CHUNK_BYTES {
            // Or a log that has slowed down would hold a large chunk for long.
            self.room = BytesMut::new();
        }
        if self.batches.len() < self.batches.capacity() / 4 {
            self.batches.shrink_to(self.batches.len() * 2);
        }
    }

    fn count_before(&self, offset: Offset) -> usize {
        let is_before = |held: &Held| held.end.offset <= offset;
        match self.batches.iter().rev().take(RECENT_BATCHES).position(is_before) {
            Some(after) => self.batches.len() - after,
            None => self.batches.partition_point(is_before),
        }
    }

    fn bytes(&self) -> u64 {
        self.batches.back().map_or(0, |last| last.end.bytes_since(self.start))
    }

    fn place_of(&self, mark: Mark) -> usize {
        (mark.batches - self.start.batches) as usize
    }
}
