//! Formats and starts one KRaft node, both broker and controller, listening on loopback alone.

use std::collections::HashMap;
use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use anyhow::{Result, ensure};

use crate::broker::{Home, PATIENCE};
use crate::{Broker, Kafka, Launch, Process};

const CLUSTER_ID: &str = "c2tpZHdheS1iZW5jaC0wMQ";

/// What a lone node needs beyond Kafka's defaults.
const SINGLE_NODE: [(&str, &str); 8] = [
    ("process.roles", "broker,controller"),
    ("node.id", "1"),
    ("controller.listener.names", "CONTROLLER"),
    ("offsets.topic.replication.factor", "1"),
    ("transaction.state.log.replication.factor", "1"),
    ("transaction.state.log.min.isr", "1"),
    ("share.coordinator.state.topic.replication.factor", "1"),
    ("share.coordinator.state.topic.min.isr", "1"),
];

impl Kafka {
    pub fn start(&self, launch: &Launch) -> Result<Broker> {
        ensure!(
            launch.settings.iter().all(|(key, _)| key != "listeners"),
            "`listeners` cannot be set: the launcher picks free ports on loopback"
        );
        let home = Home::under(&launch.dir)?;
        let [address, controller] = free_addresses()?;

        let mut settings = HashMap::from(SINGLE_NODE.map(|(k, v)| (k.to_owned(), v.to_owned())));
        settings.extend([
            ("listeners".to_owned(), format!("PLAINTEXT://{address},CONTROLLER://{controller}")),
            ("controller.quorum.voters".to_owned(), format!("1@{controller}")),
            ("log.dirs".to_owned(), home.log_dir().display().to_string()),
        ]);
        settings.extend(launch.settings.iter().cloned());
        let file = home.path().join("server.properties");
        java_properties::write(File::create(&file)?, &settings)?;

        let mut format = self.java();
        format.args(["kafka.tools.StorageTool", "format", "--cluster-id", CLUSTER_ID]);
        Process::spawn("StorageTool", format.arg("--config").arg(&file), None)?.wait(PATIENCE)?;

        let mut serve = self.java();
        serve.arg("kafka.Kafka").arg(&file);
        Broker::start("Kafka", serve, launch.cpu, home, |_| Ok(Some(address)))
    }
}

fn free_addresses() -> Result<[SocketAddr; 2]> {
    let any = (Ipv4Addr::LOCALHOST, 0);
    // Both are held at once, so they differ.
    let (first, second) = (TcpListener::bind(any)?, TcpListener::bind(any)?);
    Ok([first.local_addr()?, second.local_addr()?])
}
