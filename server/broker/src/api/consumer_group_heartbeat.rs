//! ConsumerGroupHeartbeat: a member says what it wants and has, and is told what it should have.

use kafka_protocol::ResponseError::{InvalidGroupId, InvalidRequest};
use kafka_protocol::messages::consumer_group_heartbeat_response::{Assignment, TopicPartitions};
use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use kafka_protocol::protocol::StrBytes;
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_coordinator::{Heartbeat, Partitions, Viewer, by_topic};

use super::coordinators::{ask_coordinator, client_host, kept, large_reply, member};
use super::{Access, Call, Outcome, text};

const OWN_ID_SINCE: i16 = 1;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    client_id: StrBytes,
    request: ConsumerGroupHeartbeatRequest,
) -> Outcome {
    let mut topics = request.subscribed_topic_names.iter().flatten();
    let right = access
        .check(Operation::Read, ResourceType::Group, &request.group_id)
        .and_then(|()| topics.try_for_each(|name| access.check_topic(Operation::Describe, name)));
    if let Err(error) = right {
        return call
            .reply(&ConsumerGroupHeartbeatResponse::default().with_error_code(error.code()));
    }
    let owned = request.topic_partitions.map(|topics| {
        let partitions = topics
            .iter()
            .flat_map(|topic| topic.partitions.iter().map(|&index| (topic.topic_id, index)));
        partitions.collect()
    });
    let beat = Heartbeat {
        member: member(&request.member_id, request.instance_id.as_ref()),
        epoch: request.member_epoch,
        brings_id: call.version >= OWN_ID_SINCE,
        client_id: kept(&client_id),
        client_host: client_host(call),
        rack_id: request.rack_id.as_ref().map(kept),
        rebalance_timeout_ms: Some(request.rebalance_timeout_ms).filter(|&ms| ms != -1),
        topics: (request.subscribed_topic_names)
            .map(|names| names.iter().map(|name| kept(name)).collect()),
        pattern: request.subscribed_topic_regex.as_ref().map(kept),
        viewer: access.subject().map(Viewer::from),
        assignor: request.server_assignor.as_ref().map(kept),
        owned,
    };
    let outcome = ask_coordinator(call, &request.group_id, |it, now, group| {
        Ok(it.consumer_heartbeat(now, group, beat))
    });
    let response = ConsumerGroupHeartbeatResponse::default();
    let response = match outcome.await {
        Ok(Ok(standing)) => response
            .with_member_id(Some(text(standing.member_id)))
            .with_member_epoch(standing.epoch)
            .with_heartbeat_interval_ms(standing.heartbeat_interval_ms)
            .with_assignment(standing.assignment.as_ref().map(assignment)),
        Ok(Err(refusal)) => response
            .with_error_code(refusal.error.code())
            .with_error_message(Some(refusal.reason.into())),
        Err(InvalidGroupId) => response
            .with_error_code(InvalidRequest.code())
            .with_error_message(Some("The group id is empty.".into())),
        Err(error) => response.with_error_code(error.code()),
    };
    large_reply(call, &response).await
}

fn assignment(partitions: &Partitions) -> Assignment {
    let topics = by_topic(partitions)
        .into_iter()
        .map(|(id, indexes)| TopicPartitions::default().with_topic_id(id).with_partitions(indexes));
    Assignment::default().with_topic_partitions(topics.collect())
}
