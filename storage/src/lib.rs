//! Skidway's log on disk.

pub mod batch;
pub mod producers;
mod units;

pub use units::{BytePosition, LeaderEpoch, Offset};
