//! Each core's counters and histograms.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use skidway_storage::Counts;

use crate::core::Core;
use crate::metrics::{Recent, Timings, Traffic};
use crate::node::Node;
use crate::runtime;

/// Counts are since the start.
pub(crate) struct CoreSurvey {
    /// From 0.
    pub(crate) core: usize,
    /// What came in to the partitions that it owns, and went out on the connections that it serves.
    pub(crate) traffic: Traffic,
    /// The time that it was not asleep.
    pub(crate) busy: Duration,
    /// The share of recent time that it was busy, from 0 to 1.
    pub(crate) load: f64,
    pub(crate) stalls: u64,
    pub(crate) stalled: Duration,
    /// In microseconds. A fetch's wait for records is not in it.
    pub(crate) produce: Recent,
    pub(crate) fetch: Recent,
    pub(crate) timings: Timings,
    pub(crate) storage: Counts,
    pub(crate) cache_bytes: u64,
    pub(crate) queued_appends: usize,
}

/// In order of core.
pub(crate) async fn cores(node: &Node) -> Vec<CoreSurvey> {
    let asked = node.cores.iter().map(|core| core.ask(async |core| survey(&core)));
    join_all(asked).await.into_iter().flatten().collect()
}

fn survey(core: &Core) -> CoreSurvey {
    let (now, usage, mut instruments) =
        (Instant::now(), runtime::usage(), core.instruments.borrow_mut());
    CoreSurvey {
        core: core.id.0,
        traffic: instruments.traffic,
        busy: usage.busy,
        load: instruments.load.measure(now, usage.busy),
        stalls: usage.stalls,
        stalled: usage.stalled,
        produce: instruments.produce.recent(now),
        fetch: instruments.fetch.recent(now),
        timings: instruments.timings(now),
        storage: core.storage_counts(),
        cache_bytes: core.cache.bytes(),
        queued_appends: core.queued_appends(),
    }
}
