//! LeaveGroup: a member leaves, or an operator removes some.

use kafka_protocol::messages::leave_group_response::MemberResponse;
use kafka_protocol::messages::{LeaveGroupRequest, LeaveGroupResponse};

use super::coordinators::{ask_coordinator, code, member};
use super::{Call, Outcome};

const MANY_MEMBERS_SINCE: i16 = 3;

pub(super) async fn handle(call: Call<'_>, request: LeaveGroupRequest) -> Outcome {
    let members: Vec<_> = match call.version {
        MANY_MEMBERS_SINCE.. => (request.members.iter())
            .map(|given| member(&given.member_id, given.group_instance_id.as_ref()))
            .collect(),
        _ => vec![member(&request.member_id, None)],
    };
    let outcomes = ask_coordinator(call, &request.group_id, move |it, now, group| {
        Ok(it.leave(now, group, &members))
    });
    let response = LeaveGroupResponse::default();
    call.reply(&match outcomes.await {
        Err(error) => response.with_error_code(error.code()),
        Ok(outcomes) if call.version < MANY_MEMBERS_SINCE => {
            response.with_error_code(code(&outcomes[0]))
        }
        Ok(outcomes) => {
            let members = request.members.into_iter().zip(outcomes).map(|(given, outcome)| {
                MemberResponse::default()
                    .with_member_id(given.member_id)
                    .with_group_instance_id(given.group_instance_id)
                    .with_error_code(code(&outcome))
            });
            response.with_members(members.collect())
        }
    })
}
