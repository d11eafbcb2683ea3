//! Three nodes that are killed in turn.

use anyhow::Result;
use skidway_bench::Broker;
use skidway_client::Cluster;
use skidway_client::cluster::NewTopic;

use crate::rig::{PATIENCE, Rig, eventually, with_log};

const SETTINGS: [(&str, &str); 5] = [
    ("min.insync.replicas", "2"),
    // Transactions must be safe without the topics' own syncs.
    ("log.flush.interval.ms", "1000"),
    ("broker.session.timeout.ms", "3000"),
    // Enough for every node to coordinate, and few enough for a busy machine.
    ("offsets.topic.num.partitions", "6"),
    ("transaction.state.log.num.partitions", "6"),
];

pub(super) struct Trio(Vec<Broker>);

impl Trio {
    /// Runs `test` on new nodes that have these topics.
    pub(super) fn with(
        rig: &Rig,
        topics: &[(&str, i32)],
        test: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut trio = Self(rig.start_cluster_with(&SETTINGS)?);
        for &(name, partitions) in topics {
            let (partitions, replication_factor) = (Some(partitions), Some(3));
            trio.connect()?.create_topic(&NewTopic {
                name,
                partitions,
                replication_factor,
                settings: &[],
            })?;
        }
        let outcome = test(&mut trio);
        trio.0.iter().fold(outcome, |outcome, node| with_log(node, outcome))
    }

    pub(super) fn brokers(&self) -> String {
        self.addresses().join(",")
    }

    /// Kills a node, does `work` without it, and waits until it is back in sync.
    pub(super) fn without(
        &mut self,
        index: usize,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.0[index].crash()?;
        work()?;
        self.0[index].restart()?;
        let behind = || {
            let topics = self.connect()?.topics()?;
            let partitions = topics.iter().flat_map(|topic| &topic.partitions);
            Ok(partitions.filter(|partition| partition.in_sync.len() < 3).count())
        };
        eventually("every replica to be in sync", behind, |&count| count == 0).map(drop)
    }

    fn connect(&self) -> Result<Cluster> {
        Ok(Cluster::connect(&self.addresses(), PATIENCE)?)
    }

    fn addresses(&self) -> Vec<String> {
        self.0.iter().map(|node| node.address().to_string()).collect()
    }
}
