//! The cluster as a client may see it: each broker at its address for the listener that the client
//! came in by, and no broker that is fenced or lacks that listener.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::BrokerId;
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition,
};
use skidway_cluster::{Broker, NodeId, Standing, Topic};

use super::{Call, text};
use crate::view::View;

const NOBODY: BrokerId = BrokerId(-1);

pub(super) fn brokers(view: &View, listener: &str) -> Vec<MetadataResponseBroker> {
    let living = view.image.brokers().filter(|broker| broker.standing != Standing::Fenced);
    living.filter_map(|broker| describe_broker(broker, listener)).collect()
}

pub(super) fn describe_broker(broker: &Broker, listener: &str) -> Option<MetadataResponseBroker> {
    let endpoint = broker.endpoints.get(listener)?;
    let described = MetadataResponseBroker::default()
        .with_node_id(BrokerId(broker.id.0))
        .with_host(text(&endpoint.host))
        .with_port(endpoint.port.into())
        .with_rack(broker.rack.as_ref().map(text));
    Some(described)
}

/// Where clients are to send their changes. Any broker takes them, but when all name the same one,
/// each change is checked against metadata that has the last.
pub(super) fn controller(_: Call<'_>, listed: &[MetadataResponseBroker]) -> BrokerId {
    listed.first().map_or(NOBODY, |broker| broker.node_id)
}

pub(super) fn describe_partition(
    call: Call<'_>,
    view: &View,
    topic: &Topic,
    index: usize,
) -> MetadataResponsePartition {
    let (partition, index) = (&topic.partitions[index], index as i32);
    let is_listed = |id| {
        view.image.broker(id).is_some_and(|broker| {
            broker.standing != Standing::Fenced
                && broker.endpoints.contains_key(&*call.connection.admission.listener)
        })
    };
    // This broker knows of its own failed disk before the controller does.
    let has_failed = |id| {
        partition.offline.contains(&id)
            || (id == call.core.node.id
                && partition.leader == Some(id)
                && view.owner(topic.id, index) == Err(ResponseError::KafkaStorageError))
    };
    let offline = partition.replicas.iter().filter(|&&id| has_failed(id) || !is_listed(id));
    let (leader, error_code) = match partition.leader.filter(|&id| !has_failed(id)) {
        Some(id) if is_listed(id) => (BrokerId(id.0), 0),
        Some(_) => (NOBODY, ResponseError::ListenerNotFound.code()),
        None => (NOBODY, ResponseError::LeaderNotAvailable.code()),
    };
    MetadataResponsePartition::default()
        .with_error_code(error_code)
        .with_partition_index(index)
        .with_leader_id(leader)
        .with_leader_epoch(partition.leader_epoch)
        .with_replica_nodes(broker_ids(&partition.replicas))
        .with_isr_nodes(broker_ids(&partition.isr))
        .with_offline_replicas(broker_ids(offline))
}

pub(super) fn broker_ids<'a>(nodes: impl IntoIterator<Item = &'a NodeId>) -> Vec<BrokerId> {
    nodes.into_iter().map(|node| BrokerId(node.0)).collect()
}
