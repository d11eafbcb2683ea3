//! DescribeCluster: the part of Metadata that is not about topics.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use kafka_protocol::messages::{DescribeClusterRequest, DescribeClusterResponse};
use skidway_cluster::Standing;

use super::topology::{brokers, controller, describe_broker};
use super::{Access, Call, Outcome, text};

/// The kinds of listener that a client may believe itself to have reached (KIP-919).
const FOR_CLIENTS: i8 = 1;
const FOR_CONTROLLERS: i8 = 2;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: DescribeClusterRequest,
) -> Outcome {
    let mut response = DescribeClusterResponse::default();
    if request.endpoint_type != FOR_CLIENTS {
        let error = match request.endpoint_type {
            FOR_CONTROLLERS => ResponseError::MismatchedEndpointType,
            _ => ResponseError::UnsupportedEndpointType,
        };
        let message = text("This listener is a broker's. Give it as a bootstrap server.");
        return call
            .reply(&response.with_error_code(error.code()).with_error_message(Some(message)));
    }
    let (view, listener) = (call.core.view(), &call.connection.admission.listener);
    let described = view.image.brokers().filter_map(|broker| {
        let is_fenced = broker.standing == Standing::Fenced;
        let broker = describe_broker(broker, listener)?;
        let described = DescribeClusterBroker::default()
            .with_broker_id(broker.node_id)
            .with_host(broker.host)
            .with_port(broker.port)
            .with_rack(broker.rack)
            .with_is_fenced(is_fenced);
        (!is_fenced || request.include_fenced_brokers).then_some(described)
    });
    if request.include_cluster_authorized_operations {
        response.cluster_authorized_operations = access.cluster_operations();
    }
    let response = response
        .with_cluster_id(text(call.core.node.quorum.cluster_id()))
        .with_controller_id(controller(call, &brokers(&view, listener)))
        .with_brokers(described.collect());
    call.reply(&response)
}
