//! Starts Kafka nodes that are both broker and controller, listening on loopback alone.

use std::collections::HashMap;
use std::fs::File;

use anyhow::Result;

use crate::broker::{Home, PATIENCE, Starting};
use crate::{Broker, Kafka, Launch, Process, seats};

const CLUSTER_ID: &str = "c2tpZHdheS1iZW5jaC0wMQ";

/// Kafka's defaults for these need three nodes.
const ONE_IF_FEWER: [&str; 5] = [
    "offsets.topic.replication.factor",
    "transaction.state.log.replication.factor",
    "transaction.state.log.min.isr",
    "share.coordinator.state.topic.replication.factor",
    "share.coordinator.state.topic.min.isr",
];

impl Kafka {
    pub fn start(&self, launch: &Launch) -> Result<Broker> {
        Ok(self.start_cluster(1, launch)?.remove(0))
    }

    /// Nodes 1 to `count`.
    pub fn start_cluster(&self, count: usize, launch: &Launch) -> Result<Vec<Broker>> {
        let lowered = if count < 3 { &ONE_IF_FEWER[..] } else { &[] };
        seats::fill(count, launch, |launch| self.spawn(lowered, launch))
    }

    fn spawn(&self, set_to_one: &[&str], launch: &Launch) -> Result<Starting> {
        let home = Home::under(&launch.dir)?;
        let ones = set_to_one.iter().map(|&key| (key.to_owned(), "1".to_owned()));
        let mut settings: HashMap<_, _> = ones.collect();
        settings.insert("log.dirs".to_owned(), home.log_dir().display().to_string());
        settings.extend(launch.settings.iter().cloned());
        let file = home.path().join("server.properties");
        java_properties::write(File::create(&file)?, &settings)?;

        let mut format = self.java();
        format.args(["kafka.tools.StorageTool", "format", "--cluster-id", CLUSTER_ID]);
        Process::spawn("StorageTool", format.arg("--config").arg(&file), None)?.wait(PATIENCE)?;

        let mut serve = self.java();
        serve.arg("kafka.Kafka").arg(&file);
        Starting::spawn("Kafka", serve, launch.cpu, home)
    }
}
