//! Heartbeat: keeps a classic member's session, and tells it of a rebalance.

use kafka_protocol::messages::{HeartbeatRequest, HeartbeatResponse};

use super::coordinators::{ask_coordinator, code, member};
use super::{Call, Outcome};

pub(super) async fn handle(call: Call<'_>, request: HeartbeatRequest) -> Outcome {
    let member = member(&request.member_id, request.group_instance_id.as_ref());
    let generation = request.generation_id;
    let outcome = ask_coordinator(call, &request.group_id, move |it, now, group| {
        it.heartbeat(now, group, &member, generation)
    });
    call.reply(&HeartbeatResponse::default().with_error_code(code(&outcome.await)))
}
