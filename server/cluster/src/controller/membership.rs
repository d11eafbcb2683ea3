//! Forming the cluster, and brokers joining it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{
    Broker, ClusterId, Command, Decision, Endpoint, Image, NodeId, Partition, Record, Topic,
};

/// Gives the cluster this id unless it has one. Replies with the id that it then has.
#[derive(Clone, Copy, Debug)]
pub struct FormCluster(pub ClusterId);

impl Command for FormCluster {
    type Reply = ClusterId;

    fn decide(self, image: &Image) -> Decision<ClusterId> {
        match image.cluster_id() {
            Some(id) => Decision { records: Vec::new(), reply: id },
            None => Decision { records: vec![Record::ClusterFormed(self.0)], reply: self.0 },
        }
    }
}

/// Sent by a broker at every start, before it appends anything. Replies with its new epoch.
#[derive(Clone, Debug)]
pub struct RegisterBroker {
    pub id: NodeId,
    pub rack: Option<String>,
    /// Advertised addresses, by listener name. They replace the earlier ones.
    pub endpoints: BTreeMap<String, Endpoint>,
    /// Whether the broker's logs are known to hold everything it ever appended.
    pub clean: bool,
}

impl Command for RegisterBroker {
    type Reply = i64;

    fn decide(self, image: &Image) -> Decision<i64> {
        let Self { id, rack, endpoints, clean } = self;
        // Every registration raises the version, so no two share an epoch.
        let epoch = image.version().cast_signed();
        let broker = Broker { id, epoch, rack, endpoints };
        let mut records = vec![Record::BrokerRegistered(Arc::new(broker))];
        if !clean {
            records.extend(image.topics().filter_map(|topic| raise_leader_epochs(topic, id)));
        }
        Decision { records, reply: epoch }
    }
}

/// A leader that lost its tail will give the same offsets to other records. A new epoch keeps
/// the two apart for anyone who saw the old ones.
fn raise_leader_epochs(topic: &Topic, leader: NodeId) -> Option<Record> {
    let raised = |partition: &Partition| Partition {
        leader_epoch: partition.leader_epoch + 1,
        partition_epoch: partition.partition_epoch + 1,
        ..partition.clone()
    };
    let partitions: Vec<_> = (topic.partitions.iter().enumerate())
        .filter(|(_, partition)| partition.leader == Some(leader))
        .map(|(index, partition)| (index, raised(partition)))
        .collect();
    (!partitions.is_empty()).then_some(Record::PartitionsChanged { topic: topic.id, partitions })
}
