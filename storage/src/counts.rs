//! What a shard has appended, written and read since it opened.

use std::ops::AddAssign;

/// Why bytes were written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Batches, to their segments.
    Records,
    /// What fills a segment's last block, and the part of it that the next write repeats.
    Padding,
    Journal,
    /// Zeros over a new journal.
    Prewrite,
    Index,
    /// And the other small files beside the segments.
    Checkpoint,
    /// A segment that is compacted or repaired.
    Rewrite,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub appended_bytes: u64,
    /// By [`Cause`].
    written_bytes: [u64; Cause::ALL.len()],
    /// From a tail.
    pub hits: Reads,
    /// From a segment's file.
    pub misses: Reads,
}

/// Those that found batches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    pub count: u64,
    pub bytes: u64,
}

impl Cause {
    pub const ALL: [Self; 7] = [
        Self::Records,
        Self::Padding,
        Self::Journal,
        Self::Prewrite,
        Self::Index,
        Self::Checkpoint,
        Self::Rewrite,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Records => "records",
            Self::Padding => "padding",
            Self::Journal => "journal",
            Self::Prewrite => "prewrite",
            Self::Index => "index",
            Self::Checkpoint => "checkpoint",
            Self::Rewrite => "rewrite",
        }
    }
}

impl Counts {
    pub fn written_bytes(&self, cause: Cause) -> u64 {
        self.written_bytes[cause as usize]
    }

    pub(crate) fn wrote(&mut self, cause: Cause, bytes: usize) {
        self.written_bytes[cause as usize] += bytes as u64;
    }
}

impl Reads {
    pub(crate) fn found(&mut self, bytes: usize) {
        *self += Self { count: u64::from(bytes > 0), bytes: bytes as u64 };
    }
}

impl AddAssign for Reads {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.bytes += other.bytes;
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.appended_bytes += other.appended_bytes;
        self.written_bytes.iter_mut().zip(other.written_bytes).for_each(|(sum, more)| *sum += more);
        self.hits += other.hits;
        self.misses += other.misses;
    }
}
