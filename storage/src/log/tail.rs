//! A log's latest batches, in memory: all that are not yet stored and filed, and before those as
//! many as the core's [`Cache`](crate::Cache) keeps.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;

use crate::journal::Run;
use crate::{BytePosition, Offset};

/// What a batch costs in memory beyond its bytes.
const BATCH_OVERHEAD_BYTES: u64 = 160;

/// A place between two batches, with running totals since the log was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mark {
    pub(super) offset: Offset,
    batches: u64,
    bytes: u64,
}

impl Mark {
    pub(super) fn at(offset: Offset) -> Self {
        Self { offset, batches: 0, bytes: 0 }
    }

    pub(super) fn bytes_since(self, earlier: Self) -> u64 {
        self.bytes - earlier.bytes
    }

    pub(crate) fn memory_since(self, earlier: Self) -> u64 {
        self.bytes_since(earlier) + (self.batches - earlier.batches) * BATCH_OVERHEAD_BYTES
    }
}

pub(super) struct Tail {
    start: Mark,
    batches: VecDeque<Held>,
}

pub(super) struct Held {
    pub(super) end: Mark,
    pub(super) segment: Offset,
    pub(super) position: BytePosition,
    pub(super) bytes: Bytes,
}

impl Tail {
    pub(super) fn new(start: Mark) -> Self {
        Self { start, batches: VecDeque::new() }
    }

    /// Whatever comes before this is in the segments.
    pub(super) fn start(&self) -> Offset {
        self.start.offset
    }

    pub(super) fn first(&self) -> Option<&Held> {
        self.batches.front()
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
        let total = last.bytes + bytes.len() as u64;
        let end = Mark { offset: next_offset, batches: last.batches + 1, bytes: total };
        self.batches.push_back(Held { end, segment, position, bytes });
        end
    }

    /// The batch that holds `offset`, and all after it.
    pub(super) fn starting_with(&self, offset: Offset) -> impl Iterator<Item = &Held> {
        self.batches.range(self.batches.partition_point(|held| held.end.offset <= offset)..)
    }

    /// The first mark at least `bytes` past `from`, or else the last.
    pub(super) fn mark_after(&self, from: Mark, bytes: u64) -> Mark {
        let mut ends = self.batches.range(self.place_of(from)..).map(|held| held.end);
        let last = self.batches.back().map_or(from, |held| held.end);
        ends.find(|end| end.bytes_since(from) >= bytes).unwrap_or(last)
    }

    /// The batches between two marks, segment by segment.
    pub(super) fn runs(&self, marks: Range<Mark>) -> Vec<Run> {
        let mut runs = Vec::<Run>::new();
        let batches = self.batches.range(self.place_of(marks.start)..self.place_of(marks.end));
        for &Held { segment, position, ref bytes, .. } in batches {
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
        if self.batches.len() < self.batches.capacity() / 4 {
            self.batches.shrink_to(self.batches.len() * 2);
        }
    }

    fn place_of(&self, mark: Mark) -> usize {
        (mark.batches - self.start.batches) as usize
    }
}
