//! The settings on which the controller acts. Their values were checked before they were stored.

use std::str::FromStr;

use crate::{Image, NodeId, Overrides, Partition, Topic};

pub(crate) const MIN_INSYNC_REPLICAS: &str = "min.insync.replicas";
const UNCLEAN_ELECTION: &str = "unclean.leader.election.enable";
const TIERED: &str = "remote.storage.enable";
const CORDONED_DIRS: &str = "cordoned.log.dirs";

impl Image {
    /// How many in-sync replicas it takes to commit: the topic's setting, else the greatest in
    /// force on the partition's brokers. It is capped at the number of replicas, on the smaller
    /// side of a reassignment, so that starting one never stops writes.
    pub fn min_insync_replicas(&self, topic: &Topic, partition: &Partition) -> usize {
        let cap = partition.original().len().min(partition.target().len());
        if cap == 1 { 1 } else { self.wanted_in_sync(topic, &partition.replicas).min(cap) }
    }

    /// Whether the broker is to get no new replicas: all its log directories are cordoned.
    pub fn is_draining(&self, broker: NodeId) -> bool {
        self.broker_settings(Some(broker)).get(CORDONED_DIRS).is_some_and(|dirs| dirs.trim() == "*")
    }

    pub(crate) fn wanted_in_sync(&self, topic: &Topic, replicas: &[NodeId]) -> usize {
        let in_force = |&id: &NodeId| {
            number(self.broker_settings(Some(id)))
                .or_else(|| number(self.broker_settings(None)))
                .or_else(|| Some(self.broker(id)?.min_insync_replicas))
        };
        let wanted = number(&topic.settings).or_else(|| replicas.iter().filter_map(in_force).max());
        wanted.unwrap_or(1).max(1)
    }

    /// `None` if no client has said, for the topic or for all brokers.
    pub(crate) fn allows_unclean_election(&self, topic: &Topic) -> Option<bool> {
        let set = [&topic.settings, self.broker_settings(None)];
        let value = set.into_iter().find_map(|settings| settings.get(UNCLEAN_ELECTION))?;
        Some(value.trim().eq_ignore_ascii_case("true"))
    }
}

pub(crate) fn is_tiered(topic: &Overrides) -> bool {
    topic.get(TIERED).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
}

fn number(settings: &Overrides) -> Option<usize> {
    usize::from_str(settings.get(MIN_INSYNC_REPLICAS)?.trim()).ok()
}
