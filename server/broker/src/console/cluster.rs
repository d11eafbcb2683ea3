//! The whole cluster, as the metadata that has reached this broker has it.

use std::collections::BTreeMap;

use serde::Serialize;
use skidway_cluster::{Image, NodeId, Partition, Standing, Topic};

use crate::node::Node;

#[derive(Serialize)]
pub(super) struct Cluster {
    id: String,
    pub(super) controller: Option<NodeId>,
    pub(super) brokers: Vec<Broker>,
    topics: usize,
    partitions: usize,
    pub(super) trouble: Trouble,
}

#[derive(Serialize)]
pub(super) struct Broker {
    pub(super) id: NodeId,
    pub(super) standing: Standing,
    is_draining: bool,
    addresses: Vec<String>,
    rack: Option<String>,
    leaders: usize,
    replicas: usize,
}

/// Counts of partitions. As in Kafka's metrics, the last includes the second, and neither the first.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub(super) struct Trouble {
    pub(super) leaderless: usize,
    pub(super) under_minimum: usize,
    pub(super) under_replicated: usize,
}

impl Trouble {
    pub(super) fn of_topic(image: &Image, topic: &Topic) -> Self {
        topic.partitions.iter().fold(Self::default(), |sum, it| sum.with(image, topic, it))
    }

    pub(super) fn with(mut self, image: &Image, topic: &Topic, partition: &Partition) -> Self {
        let in_sync = partition.isr.len();
        if partition.leader.is_none() {
            self.leaderless += 1;
        } else if in_sync < partition.original().len() {
            self.under_replicated += 1;
            self.under_minimum +=
                usize::from(in_sync < image.min_insync_replicas(topic, partition));
        }
        self
    }
}

impl Cluster {
    pub(super) fn of(node: &Node, image: &Image) -> Self {
        let brokers = image.brokers().map(|broker| {
            let addresses = broker.endpoints.values().map(|it| match it.host.contains(':') {
                true => format!("[{}]:{}", it.host, it.port),
                false => format!("{}:{}", it.host, it.port),
            });
            let shown = Broker {
                id: broker.id,
                standing: broker.standing,
                is_draining: image.is_draining(broker.id),
                addresses: addresses.collect(),
                rack: broker.rack.clone(),
                leaders: 0,
                replicas: 0,
            };
            (broker.id, shown)
        });
        let (mut brokers, mut trouble) = (BTreeMap::from_iter(brokers), Trouble::default());
        for topic in image.topics() {
            for partition in &topic.partitions {
                trouble = trouble.with(image, topic, partition);
                for id in &partition.replicas {
                    let Some(broker) = brokers.get_mut(id) else { continue };
                    broker.replicas += 1;
                    broker.leaders += usize::from(partition.leader == Some(*id));
                }
            }
        }
        Self {
            id: node.quorum.cluster_id().to_string(),
            controller: node.quorum.controller(),
            brokers: brokers.into_values().collect(),
            topics: image.topics().len(),
            partitions: image.partition_count(),
            trouble,
        }
    }
}
