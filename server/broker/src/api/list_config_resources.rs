//! ListConfigResources: what has settings to describe.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::list_config_resources_response::ConfigResource;
use kafka_protocol::messages::{ListConfigResourcesRequest, ListConfigResourcesResponse};

use super::configs::{BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP, TOPIC};
use super::metadata::ENTRY_BYTES;
use super::{Call, Outcome, text};
use crate::connection::Answer;
use crate::runtime::yield_if_needed;

/// Before this, a request means only subscriptions to clients' metrics.
const TYPES_SINCE: i16 = 1;

pub(super) async fn handle(call: Call<'_>, request: ListConfigResourcesRequest) -> Outcome {
    let (view, asked) = (call.core.view(), request.resource_types);
    let mut response = ListConfigResourcesResponse::default();
    if asked
        .iter()
        .any(|kind| ![TOPIC, BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP].contains(kind))
    {
        return call.reply(&response.with_error_code(ResponseError::UnsupportedVersion.code()));
    }
    let wanted = |kind| call.version >= TYPES_SINCE && (asked.is_empty() || asked.contains(&kind));
    let wants_topics = wanted(TOPIC);
    let topics = || view.image.topics().take_while(|_| wants_topics);
    let memory = call.reserve(topics().map(|topic| topic.name.len() + ENTRY_BYTES).sum()).await;

    let mut list = |kind, name| {
        let resource = ConfigResource::default().with_resource_type(kind).with_resource_name(name);
        response.config_resources.push(resource);
    };
    for kind in [BROKER, BROKER_LOGGER].into_iter().filter(|&kind| wanted(kind)) {
        view.image.brokers().for_each(|broker| list(kind, text(broker.id)));
    }
    for topic in topics() {
        list(TOPIC, text(&topic.name));
        yield_if_needed().await;
    }
    Ok(Answer { memory, ..call.reply(&response)? })
}
