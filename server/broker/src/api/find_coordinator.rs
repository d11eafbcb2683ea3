//! FindCoordinator: there is none, since groups and transactions are not served.
//!
//! It is advertised all the same, because librdkafka takes its absence to mean that the broker has
//! no lz4, and then silently stops compressing.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{BrokerId, FindCoordinatorRequest, FindCoordinatorResponse};
use kafka_protocol::protocol::StrBytes;

use super::{Call, Outcome};

const REASON: &str = "Skidway does not serve consumer groups or transactions yet.";

pub(super) async fn handle(call: Call<'_>, request: FindCoordinatorRequest) -> Outcome {
    let code = ResponseError::CoordinatorNotAvailable.code();
    let message = Some(StrBytes::from_static_str(REASON));
    let response = FindCoordinatorResponse::default();
    let response = if call.version < 4 {
        response
            .with_error_code(code)
            .with_error_message(message)
            .with_node_id(BrokerId(-1))
            .with_port(-1)
    } else {
        let nobody = Coordinator::default()
            .with_error_code(code)
            .with_error_message(message)
            .with_node_id(BrokerId(-1))
            .with_port(-1);
        let keys = request.coordinator_keys.into_iter();
        response.with_coordinators(keys.map(|key| nobody.clone().with_key(key)).collect())
    };
    call.reply(&response)
}
