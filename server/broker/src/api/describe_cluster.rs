//! DescribeCluster: the part of Metadata that is not about topics.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use kafka_protocol::messages::{BrokerId, DescribeClusterRequest, DescribeClusterResponse};

use super::metadata::{ALL_CLUSTER_OPERATIONS, brokers};
use super::{Call, Outcome, text};

/// The kinds of listener that a client may believe itself to have reached (KIP-919).
const FOR_CLIENTS: i8 = 1;
const FOR_CONTROLLERS: i8 = 2;

pub(super) async fn handle(call: Call<'_>, request: DescribeClusterRequest) -> Outcome {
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
    let view = call.core.view();
    let brokers = brokers(&view, &call.connection.admission.listener).into_iter().map(|broker| {
        DescribeClusterBroker::default()
            .with_broker_id(broker.node_id)
            .with_host(broker.host)
            .with_port(broker.port)
            .with_rack(broker.rack)
    });
    if request.include_cluster_authorized_operations {
        response.cluster_authorized_operations = ALL_CLUSTER_OPERATIONS;
    }
    let response = response
        .with_cluster_id(text(call.core.node.quorum.cluster_id()))
        .with_controller_id(BrokerId(call.core.node.id.0))
        .with_brokers(brokers.collect());
    call.reply(&response)
}
