//! Whether a log that a broker finds at its start holds all that it had stored.
//!
//! A broker writes a [`Run`] into each log directory once it has registered. The next start takes
//! it away before it recovers anything, since recovery also removes the signs of a loss.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use skidway_cluster::TopicId;

/// Keeps the record small.
const MAX_TIMED_TOPICS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// Tells a directory of this run from a copy that was made in an earlier one.
    pub broker_epoch: i64,
    /// Names the machine's present boot, if the kernel says.
    pub boot: Option<String>,
    /// The topics that may have stored what they had not synced. `None` is all of them.
    timed: Option<BTreeSet<TopicId>>,
}

/// How a run ended, for one log directory.
#[derive(Clone, Copy, Debug)]
pub struct Ending<'a> {
    /// The last that the controller gave this broker.
    pub broker_epoch: i64,
    pub boot: Option<&'a str>,
    pub was_clean: bool,
    /// Whether the directory had failed. Writes that it had completed may then be gone.
    pub had_failed: bool,
}

impl Run {
    pub fn new(broker_epoch: i64, boot: Option<String>) -> Self {
        Self { broker_epoch, boot, timed: Some(BTreeSet::new()) }
    }

    /// If this gives true, the run must be durable again before the topic's next append.
    pub fn add_timed(&mut self, topic: TopicId) -> bool {
        let is_new = self.timed.as_mut().is_some_and(|timed| timed.insert(topic));
        self.timed.take_if(|timed| timed.len() > MAX_TIMED_TOPICS);
        is_new
    }

    /// Whether the topic's logs are whole, provided that recovery finds them undamaged.
    pub fn vouches_for(&self, topic: TopicId, ending: Ending<'_>) -> bool {
        let was_synced = self.timed.as_ref().is_some_and(|timed| !timed.contains(&topic));
        // O_DIRECT writes outlive the process. Only a power cut empties the drive's cache.
        let is_same_boot = self.boot.is_some() && self.boot.as_deref() == ending.boot;
        self.broker_epoch == ending.broker_epoch
            && (was_synced || ending.was_clean || (is_same_boot && !ending.had_failed))
    }
}
