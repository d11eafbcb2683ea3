//! What a cluster has and where, at about one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use skidway_client::cluster::{Members, PartitionInfo, Reassignment, TopicInfo};
use skidway_client::{Cluster, Failure, TopicPartition};

pub(super) const CORDON: &str = "cordoned.log.dirs";
pub(super) const EVERY_DIRECTORY: &str = "*";

pub(super) struct Survey {
    pub(super) members: Members,
    /// In order of name.
    topics: Vec<Arc<TopicInfo>>,
    pub(super) moving: BTreeMap<TopicPartition, Reassignment>,
}

impl Survey {
    pub(super) fn take(cluster: &mut Cluster) -> Result<Self> {
        let members = cluster.members().context("cannot list the brokers")?;
        // A move that ends between these two shows with its target in both.
        let moving = cluster.reassignments().context("cannot list the reassignments")?;
        let topics = cluster.topics().context("cannot list the topics")?;
        Ok(Self { members, topics, moving })
    }

    pub(super) fn partitions(&self) -> impl Iterator<Item = (TopicPartition, &PartitionInfo)> {
        self.topics.iter().flat_map(|topic| topic.each_partition().zip(&topic.partitions))
    }

    pub(super) fn partition(&self, of: &TopicPartition) -> Option<&PartitionInfo> {
        let at = self.topics.binary_search_by(|topic| topic.name.cmp(&of.topic)).ok()?;
        self.topics[at].partitions.get(of.index as usize)
    }

    pub(super) fn is_up(&self, broker: i32) -> bool {
        self.members.brokers.get(&broker).is_some_and(|member| !member.is_fenced)
    }

    /// Those that are registered or have replicas.
    pub(super) fn brokers(&self) -> BTreeSet<i32> {
        let partitions = self.topics.iter().flat_map(|topic| &topic.partitions);
        let holders = partitions.flat_map(|partition| &partition.replicas);
        holders.chain(self.members.brokers.keys()).copied().collect()
    }
}

pub(super) fn is_draining(cluster: &mut Cluster, broker: i32) -> Result<bool, Failure> {
    Ok(cluster.broker_setting(broker, CORDON)?.as_deref() == Some(EVERY_DIRECTORY))
}
