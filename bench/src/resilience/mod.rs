//! Three nodes with their default timings: how they fail over, and what they cost while nothing fails.

mod acks;
pub mod endure;
pub mod failover;
pub mod idle;

use anyhow::Result;
use skidway_client::cluster::NewTopic;
use skidway_client::{Cluster, Topic};

use crate::broker::PATIENCE;
use crate::rig::Subject;
use crate::wait;

const NODES: usize = 3;

fn connect(subject: &Subject) -> Result<Cluster> {
    Ok(Cluster::connect(&subject.bootstrap(), PATIENCE)?)
}

/// Every node has each partition, and a write needs two of them.
fn create_topic(subject: &Subject, name: &str, partitions: i32) -> Result<Topic> {
    connect(subject)?.create_topic(&NewTopic {
        name,
        partitions: Some(partitions),
        replication_factor: Some(NODES as i16),
        settings: &[("min.insync.replicas".to_owned(), "2".to_owned())],
    })?;
    Ok(Topic::named(name))
}

/// Waits until every replica is in sync, and each partition has the leader that it prefers.
fn settle(subject: &Subject) -> Result<()> {
    let mut cluster = connect(subject)?;
    wait::until("every replica to be in sync, under its preferred leader", PATIENCE, || {
        let (mut is_whole, mut displaced) = (true, Vec::new());
        for topic in cluster.topics()? {
            for (name, partition) in topic.each_partition().zip(&topic.partitions) {
                is_whole &= partition.in_sync.len() == partition.replicas.len();
                displaced.extend((partition.leader != Some(partition.replicas[0])).then_some(name));
            }
        }
        if is_whole && !displaced.is_empty() {
            cluster.elect_preferred(&Vec::from_iter(&displaced))?;
        }
        Ok((is_whole && displaced.is_empty()).then_some(()))
    })
}
