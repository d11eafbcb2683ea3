//! What the metadata log holds.
//!
//! These types are stored by the names of their variants and fields. Add variants, and fields with
//! a `#[serde(default)]`; never rename one or change what it means.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::acl::AclChange;
use crate::quota::QuotaChange;
use crate::scram::CredentialChange;
use crate::{ClusterId, NodeId, Partition, RemoteLogChange, StoreId, TopicId};

/// The settings that clients have given to a topic or to brokers, by name.
pub type Overrides = BTreeMap<String, String>;

/// About what a partition takes to store.
const BYTES_PER_WEIGHT: usize = 64;

/// One change to the metadata. It states an outcome, so replaying it takes no decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    ClusterFormed(ClusterId),
    /// Replaces any earlier state of that broker.
    BrokerRegistered(Arc<Broker>),
    BrokerUnregistered(NodeId),
    TopicCreated(Arc<Topic>),
    /// New states for some of a topic's partitions, by index.
    PartitionsChanged {
        topic: TopicId,
        partitions: Vec<(usize, Partition)>,
    },
    /// They follow the topic's last partition.
    PartitionsAdded {
        topic: TopicId,
        partitions: Vec<Partition>,
    },
    /// Replaces all of the topic's settings.
    TopicSettingsChanged {
        topic: TopicId,
        settings: Overrides,
    },
    /// Replaces all the settings of one broker, or all those that brokers share.
    BrokerSettingsChanged {
        broker: Option<NodeId>,
        settings: Overrides,
    },
    TopicDeleted(TopicId),
    /// `broker` is to remove its directories of a deleted topic.
    RemovalOrdered {
        broker: NodeId,
        topic: TopicId,
    },
    /// `broker` has removed them.
    RemovalFinished {
        broker: NodeId,
        topic: TopicId,
    },
    /// `broker` is to remove a replica that was reassigned.
    ReplicaRemovalOrdered {
        broker: NodeId,
        replica: RemovedReplica,
    },
    /// `broker` has removed it, has been given it again, or is to remove the whole topic.
    ReplicaRemovalEnded {
        broker: NodeId,
        topic: TopicId,
        index: i32,
    },
    /// Every producer id below `next` has been given out.
    ProducerIdsAllocated {
        next: i64,
    },
    AclChanged(AclChange),
    QuotaChanged(QuotaChange),
    CredentialChanged(CredentialChange),
    StoreAdopted(StoreId),
    RemoteLogChanged(RemoteLogChange),
    /// A deleted topic's objects are to be removed from the store.
    RemoteRemovalOrdered(TopicId),
    RemoteRemovalFinished(TopicId),
}

impl Record {
    /// Roughly what the record costs to store and replay: one, and one for each partition or remote
    /// segment in it.
    pub fn weight(&self) -> usize {
        1 + match self {
            Self::TopicCreated(topic) => topic.partitions.len(),
            Self::PartitionsChanged { partitions, .. } => partitions.len(),
            Self::PartitionsAdded { partitions, .. } => partitions.len(),
            Self::TopicSettingsChanged { settings, .. } => {
                settings_bytes(settings) / BYTES_PER_WEIGHT
            }
            Self::RemoteLogChanged(change) => change.added.len(),
            _ => 0,
        }
    }
}

pub(crate) fn settings_bytes(settings: &Overrides) -> usize {
    settings.iter().map(|(name, value)| name.len() + value.len()).sum()
}

/// An image as the fewest records that build it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub version: u64,
    pub records: Vec<Record>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Broker {
    pub id: NodeId,
    /// Rises with each registration, so it tells one run of the process from the next.
    pub epoch: i64,
    pub rack: Option<String>,
    /// Advertised addresses, by listener name.
    pub endpoints: BTreeMap<String, Endpoint>,
    /// Of the process that registered.
    #[serde(default)]
    pub incarnation: Uuid,
    #[serde(default)]
    pub standing: Standing,
    /// Whether it has begun to stop. If so, only a new registration makes it active again.
    #[serde(default)]
    pub is_leaving: bool,
    /// From the settings that it started with.
    #[serde(default)]
    pub min_insync_replicas: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    Active,
    /// It is in sync only where it leads, and leads only where no other replica is in sync.
    Stopping,
    /// Taken for dead. It leads nothing, is in sync nowhere, and clients are not told of it.
    Fenced,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemovedReplica {
    pub topic: TopicId,
    pub index: i32,
    /// The one that removed it, which tells this removal from any other of the same replica.
    pub partition_epoch: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topic {
    pub name: Arc<str>,
    pub id: TopicId,
    /// Only the settings that override the broker's.
    pub settings: Overrides,
    /// By partition index, and never empty.
    pub partitions: Vec<Partition>,
}
