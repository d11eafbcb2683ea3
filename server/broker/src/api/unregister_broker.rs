//! UnregisterBroker: forgets a broker that has stopped for good.

use kafka_protocol::messages::{UnregisterBrokerRequest, UnregisterBrokerResponse};
use serde_json::json;
use skidway_cluster::{NodeId, UnregisterBroker};

use super::configs::Refusal;
use super::{Call, Outcome};

pub(super) async fn handle(call: Call<'_>, request: UnregisterBrokerRequest) -> Outcome {
    let node = &call.core.node;
    let audit = |error: Option<&str>| {
        call.audit_change(&format!("Broker:{}", request.broker_id.0), json!({}), error)
    };
    let outcome = match node.quorum.submit(UnregisterBroker(NodeId(request.broker_id.0))).await {
        Ok(committed) => {
            node.caught_up(committed.image.version()).await;
            committed.reply.inspect(|()| audit(None)).map_err(Refusal::from)
        }
        Err(error) => {
            audit(Some(&error.to_string()));
            Err(error.into())
        }
    };
    let (code, message) = Refusal::fields(outcome);
    call.reply(
        &UnregisterBrokerResponse::default().with_error_code(code).with_error_message(message),
    )
}
