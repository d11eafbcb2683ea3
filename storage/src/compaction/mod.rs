//! What compaction decides, with no I/O and no clock. [`crate::Log`] carries it out.
//!
//! A *pass* follows a [`Plan`]. It reads the records that are *dirty*, or never yet cleaned, into a
//! [`KeyMap`] until that is full. Then it runs the segments up to there through a [`Sieve`], oldest
//! first, so that a tombstone never goes before the values that it deletes. Each run of segments
//! becomes one [`Draft`].
//!
//! The records of [`Aborts`] replace none, and all go. A marker is treated as a tombstone is, once
//! nothing is left of its transaction.

mod aborts;
mod draft;
mod key_map;
mod plan;
mod sieve;

pub(crate) use self::aborts::Aborts;
pub(crate) use self::draft::Draft;
pub(crate) use self::key_map::KeyMap;
pub(crate) use self::plan::{Plan, may_merge};
pub(crate) use self::sieve::Sieve;
