//! SyncGroup: answered once the leader's assignments are stored.

use bytes::Bytes;
use kafka_protocol::ResponseError::{self, InconsistentGroupProtocol};
use kafka_protocol::messages::{SyncGroupRequest, SyncGroupResponse};
use skidway_coordinator::{Answer, Sync};

use super::coordinators::{ask_parked, kept, large_reply, member};
use super::{Call, Outcome, text};

const NAMES_PROTOCOL_SINCE: i16 = 5;

pub(super) async fn handle(call: Call<'_>, request: SyncGroupRequest) -> Outcome {
    let names_protocol = request.protocol_type.is_some() && request.protocol_name.is_some();
    if call.version >= NAMES_PROTOCOL_SINCE && !names_protocol {
        return call.reply(&refusal(InconsistentGroupProtocol));
    }
    let assignments = request.assignments.iter();
    let sync = Sync {
        member: member(&request.member_id, request.group_instance_id.as_ref()),
        generation: request.generation_id,
        protocol_type: request.protocol_type.as_ref().map(kept),
        protocol: request.protocol_name.as_ref().map(kept),
        assignments: assignments
            .map(|given| (kept(&given.member_id), Bytes::copy_from_slice(&given.assignment)))
            .collect(),
    };
    let answer = ask_parked(call, &request.group_id, |it, now, group, ticket| {
        it.sync(now, group, sync, ticket)
    });
    let response = match answer.await {
        Ok(Answer::Synced(Ok(synced))) => SyncGroupResponse::default()
            .with_protocol_type(Some(text(synced.protocol_type)))
            .with_protocol_name(synced.protocol.map(text))
            .with_assignment(synced.assignment),
        Ok(Answer::Synced(Err(error))) | Err(error) => refusal(error),
        Ok(Answer::Joined(_)) => unreachable!("a sync is answered as one"),
    };
    large_reply(call, &response).await
}

fn refusal(error: ResponseError) -> SyncGroupResponse {
    SyncGroupResponse::default().with_error_code(error.code())
}
