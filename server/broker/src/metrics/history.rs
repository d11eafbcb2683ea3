//! What a broker remembers between surveys, apart from what its cores do.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use skidway_cluster::{NodeId, Partition, Topic};
use tokio::sync::Mutex;

use super::survey::Trend;

#[derive(Default)]
pub(crate) struct History {
    pub(super) has_caught_up: AtomicBool,
    pub(super) isr_shrinks: AtomicU64,
    pub(super) isr_expands: AtomicU64,
    /// By place in `log.dirs`.
    pub(super) trends: Vec<Arc<Mutex<Trend>>>,
    /// Held through a scrape, which bounds their memory and what they ask of the cores.
    pub(super) scraping: Arc<Mutex<()>>,
}

impl History {
    pub(crate) fn new(log_dirs: usize) -> Self {
        Self { trends: (0..log_dirs).map(|_| Arc::default()).collect(), ..Self::default() }
    }

    /// Counts the changes to the in-sync sets of the partitions that `broker` now leads.
    pub(crate) fn note_change(&self, broker: NodeId, old: &Topic, new: &Topic) {
        let has_more = |one: &Partition, other: &Partition| {
            u64::from(one.isr.iter().any(|id| *id != broker && !other.isr.contains(id)))
        };
        for (old, new) in old.partitions.iter().zip(&new.partitions) {
            if new.leader == Some(broker) && old.isr != new.isr {
                self.isr_shrinks.fetch_add(has_more(old, new), Relaxed);
                self.isr_expands.fetch_add(has_more(new, old), Relaxed);
            }
        }
    }
}
