//! FindCoordinator: the broker that leads the partition of a group, or of a transactional id.

use kafka_protocol::ResponseError::{CoordinatorNotAvailable, InvalidRequest};
use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{BrokerId, FindCoordinatorRequest, FindCoordinatorResponse};
use skidway_cluster::NodeId;
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_coordinator::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC, partition_for};

use super::configs::Refusal;
use super::coordinators::large_reply;
use super::{Access, Call, Outcome, internal_topics, text};
use crate::view::View;

const MANY_KEYS_SINCE: i16 = 4;

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: FindCoordinatorRequest,
) -> Outcome {
    let keys = match call.version {
        MANY_KEYS_SINCE.. => request.coordinator_keys,
        _ => vec![request.key],
    };
    let kind = match request.key_type {
        GROUP => Some((ResourceType::Group, OFFSETS_TOPIC)),
        TRANSACTION => Some((ResourceType::TransactionalId, TRANSACTIONS_TOPIC)),
        _ => None,
    };
    let topics = Vec::from_iter(keys.iter().map(|key| {
        let (kind, topic) = kind.ok_or(InvalidRequest)?;
        access.check(Operation::Describe, kind, key).map(|()| topic)
    }));
    if let Some(topic) = topics.iter().flatten().next() {
        internal_topics::ensure(call, topic).await;
    }
    let view = call.core.view();
    let found = keys.into_iter().zip(topics).map(|(key, topic)| {
        let found = match topic {
            Ok(topic) => {
                leader(&view, call.core.node.id, &call.connection.admission.listener, topic, &key)
                    .unwrap_or_else(|| {
                        nobody(Refusal::new(CoordinatorNotAvailable, "Its partition is offline."))
                    })
            }
            Err(InvalidRequest) => {
                nobody(Refusal::invalid_request("Skidway has no coordinator for this type of key."))
            }
            Err(error) if call.version >= MANY_KEYS_SINCE => nobody(Refusal::new(error, "")),
            Err(error) => nobody(Refusal::denied(error)),
        };
        found.with_key(key)
    });
    let mut found = Vec::from_iter(found);
    let response = FindCoordinatorResponse::default();
    if call.version >= MANY_KEYS_SINCE {
        return large_reply(call, &response.with_coordinators(found)).await;
    }
    let found = found.remove(0);
    // Kafka spells out even the lack of an error here.
    let message = if found.error_code == 0 { Some("NONE".into()) } else { found.error_message };
    call.reply(
        &response
            .with_error_code(found.error_code)
            .with_error_message(message)
            .with_node_id(found.node_id)
            .with_host(found.host)
            .with_port(found.port),
    )
}

fn leader(
    view: &View,
    node: NodeId,
    listener: &str,
    topic: &str,
    key: &str,
) -> Option<Coordinator> {
    let topic = view.image.topic(topic)?;
    let index = partition_for(key, topic.partitions.len());
    let leader = topic.partitions[index as usize].leader?;
    if leader == node {
        view.owner(topic.id, index).ok()?;
    }
    let broker = view.image.broker(leader)?;
    let endpoint = broker.endpoints.get(listener)?;
    let found = Coordinator::default().with_node_id(BrokerId(broker.id.0));
    Some(found.with_host(text(&endpoint.host)).with_port(endpoint.port.into()))
}

fn nobody(why: Refusal) -> Coordinator {
    Coordinator::default()
        .with_error_code(why.code)
        .with_error_message(Some(why.message))
        .with_node_id(BrokerId(-1))
        .with_port(-1)
}
