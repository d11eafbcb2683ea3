//! What replication needs of the broker around it.

use std::io::{self, IoSlice};
use std::time::Duration;

use async_trait::async_trait;
use skidway_cluster::{AlterIsr, Broker, NodeId, ReportLogEnds};
use skidway_storage::PartitionId;

#[async_trait(?Send)]
pub trait Host {
    /// To the listener that brokers use among themselves. It gives up within seconds.
    async fn connect(&self, broker: &Broker) -> io::Result<Box<dyn Wire>>;

    /// Ends when the controller has answered, or may never. Only a later image tells the outcome.
    async fn submit(&self, errand: Errand);

    /// Has the core that owns `partition` answer what was [relayed](crate::Replicator::relay).
    async fn answer(&self, partition: PartitionId, question: Vec<u8>) -> Vec<u8>;

    /// Which of this node's cores has the partition.
    fn core_of(&self, partition: PartitionId) -> Option<usize>;
}

/// A connection, which closes when it is dropped. A call may be dropped while it waits.
#[async_trait(?Send)]
pub trait Wire {
    async fn read(&self, buffer: &mut [u8]) -> io::Result<usize>;

    async fn write(&self, pieces: &[IoSlice<'_>]) -> io::Result<usize>;
}

#[derive(Clone, Debug)]
pub enum Errand {
    AlterIsr(AlterIsr),
    ReportLogEnds(ReportLogEnds),
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub node: NodeId,
    /// A follower that takes longer than this to store a record leaves the in-sync set.
    pub max_lag: Duration,
    /// The most of one partition in one message, unless a single batch is larger.
    pub chunk_bytes: usize,
}
