//! The numbers that place a record in a log, kept apart by type.

use std::fmt;
use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

/// A record's number within its partition.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Offset(pub i64);

impl Offset {
    /// Past the end of every log.
    pub const MAX: Self = Self(i64::MAX);

    /// Whether a log could have it, with room to count on from there.
    pub(crate) fn is_possible(self) -> bool {
        (0..i64::MAX - (1 << 40)).contains(&self.0)
    }
}

/// Counts a partition's leaders. No two records share both an epoch and an offset.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct LeaderEpoch(pub i32);

/// A distance from the start of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BytePosition(pub u64);

impl BytePosition {
    /// Whether a segment could have it. One ends soon after 2 GiB.
    pub(crate) fn is_possible(self) -> bool {
        self.0 < 1 << 36
    }
}

/// Whether a count of things that took a write each could have come this far.
pub(crate) fn is_possible_count(count: u64) -> bool {
    count < 1 << 62
}

impl Add<i64> for Offset {
    type Output = Self;

    fn add(self, records: i64) -> Self {
        Self(self.0 + records)
    }
}

impl Sub for Offset {
    type Output = i64;

    fn sub(self, earlier: Self) -> i64 {
        self.0 - earlier.0
    }
}

impl Add<usize> for BytePosition {
    type Output = Self;

    fn add(self, bytes: usize) -> Self {
        Self(self.0 + bytes as u64)
    }
}

impl Sub for BytePosition {
    type Output = usize;

    fn sub(self, earlier: Self) -> usize {
        (self.0 - earlier.0) as usize
    }
}

impl fmt::Display for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for LeaderEpoch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for BytePosition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
