//! FindCoordinator: the broker that leads the partition of a group, or of a transactional id.

use kafka_protocol::ResponseError::{self, CoordinatorNotAvailable, InvalidRequest};
use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{BrokerId, FindCoordinatorRequest, FindCoordinatorResponse};
use kafka_protocol::protocol::StrBytes;
use skidway_cluster::NodeId;
use skidway_coordinator::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC, partition_for};

use super::coordinators::large_reply;
use super::{Call, Outcome, internal_topics, text};
use crate::view::View;

const MANY_KEYS_SINCE: i16 = 4;

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;

pub(super) async fn handle(call: Call<'_>, request: FindCoordinatorRequest) -> Outcome {
    let topic = match request.key_type {
        GROUP => Some(OFFSETS_TOPIC),
        TRANSACTION => Some(TRANSACTIONS_TOPIC),
        _ => None,
    };
    if let Some(topic) = topic {
        internal_topics::ensure(call, topic).await;
    }
    let view = call.core.view();
    let find = |key: StrBytes| {
        let found = match topic {
            Some(topic) => {
                leader(&view, call.core.node.id, &call.connection.admission.listener, topic, &key)
                    .unwrap_or_else(|| nobody(CoordinatorNotAvailable, "Its partition is offline."))
            }
            None => nobody(InvalidRequest, "Skidway has no coordinator for this type of key."),
        };
        found.with_key(key)
    };
    let response = FindCoordinatorResponse::default();
    if call.version >= MANY_KEYS_SINCE {
        let coordinators = request.coordinator_keys.into_iter().map(find).collect();
        return large_reply(call, &response.with_coordinators(coordinators)).await;
    }
    let found = find(request.key);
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

fn nobody(error: ResponseError, why: &'static str) -> Coordinator {
    Coordinator::default()
        .with_error_code(error.code())
        .with_error_message(Some(StrBytes::from_static_str(why)))
        .with_node_id(BrokerId(-1))
        .with_port(-1)
}
