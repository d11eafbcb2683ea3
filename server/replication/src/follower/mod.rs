//! The follower's side: an [`Inflow`] for each partition, and a [`Link`] to each core that leads some.

mod inflow;
mod link;
mod restart;

use std::time::Duration;

pub(crate) use self::inflow::{Inflow, Source};
pub(crate) use self::link::Link;

/// A follower often learns of a new leader just before the leader does, so it first waits little.
fn backoff(failures: u32) -> Duration {
    Duration::from_millis(5 << failures.min(7))
}
