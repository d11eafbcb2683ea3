//! JoinGroup: answered once the group's next generation has formed.

use bytes::Bytes;
use kafka_protocol::messages::join_group_response::JoinGroupResponseMember;
use kafka_protocol::messages::{JoinGroupRequest, JoinGroupResponse};
use kafka_protocol::protocol::StrBytes;
use skidway_coordinator::{Answer, Join, Joined, Protocol};

use super::coordinators::{ask_parked, client_host, kept, large_reply, member};
use super::{Call, Outcome, text};

const REBALANCE_TIMEOUT_SINCE: i16 = 1;
const ID_FIRST_SINCE: i16 = 4;
const NULL_PROTOCOL_SINCE: i16 = 7;
const SKIP_ASSIGNMENT_SINCE: i16 = 9;

pub(super) async fn handle(
    call: Call<'_>,
    client_id: StrBytes,
    request: JoinGroupRequest,
) -> Outcome {
    let protocols = request.protocols.iter().map(|protocol| Protocol {
        name: kept(&protocol.name),
        metadata: Bytes::copy_from_slice(&protocol.metadata),
    });
    let join = Join {
        member: member(&request.member_id, request.group_instance_id.as_ref()),
        client_id: kept(&client_id),
        client_host: client_host(call),
        session_timeout_ms: request.session_timeout_ms,
        rebalance_timeout_ms: match call.version {
            REBALANCE_TIMEOUT_SINCE.. => request.rebalance_timeout_ms,
            _ => request.session_timeout_ms,
        },
        protocol_type: kept(&request.protocol_type),
        protocols: protocols.collect(),
        takes_id_first: call.version >= ID_FIRST_SINCE,
        can_skip_assignment: call.version >= SKIP_ASSIGNMENT_SINCE,
    };
    let answer = ask_parked(call, &request.group_id, |it, now, group, ticket| {
        it.join(now, group, join, ticket)
    });
    let joined = match answer.await {
        Ok(Answer::Joined(joined)) => joined,
        Ok(Answer::Synced(_)) => unreachable!("a join is answered as one"),
        Err(error) => Joined::refused(error, kept(&request.member_id)),
    };
    large_reply(call, &response(call.version, joined)).await
}

pub(super) fn response(version: i16, joined: Joined) -> JoinGroupResponse {
    let members = joined.members.into_iter().map(|joined| {
        JoinGroupResponseMember::default()
            .with_member_id(text(joined.member.id))
            .with_group_instance_id(joined.member.instance_id.map(text))
            .with_metadata(joined.metadata)
    });
    let protocol = joined.protocol.filter(|name| !name.is_empty());
    let no_protocol = (version < NULL_PROTOCOL_SINCE).then(StrBytes::new);
    JoinGroupResponse::default()
        .with_error_code(joined.error.map_or(0, |error| error.code()))
        .with_generation_id(joined.generation)
        .with_protocol_type(joined.protocol_type.map(text))
        .with_protocol_name(protocol.map(text).or(no_protocol))
        .with_leader(text(joined.leader))
        .with_skip_assignment(joined.skip_assignment)
        .with_member_id(text(joined.member_id))
        .with_members(members.collect())
}
