//! Skidway's log on disk.

mod units;

pub use units::{BytePosition, LeaderEpoch, Offset};
