//! DescribeGroups: classic groups and their members. Any other is reported as dead.

use kafka_protocol::ResponseError::GroupIdNotFound;
use kafka_protocol::messages::describe_groups_response::{DescribedGroup, DescribedGroupMember};
use kafka_protocol::messages::{DescribeGroupsRequest, DescribeGroupsResponse};
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_coordinator::Description;

use super::coordinators::{allowed, ask_each, drop_repeats, large_reply};
use super::{Access, Call, Outcome, text};

const NOT_FOUND_SINCE: i16 = 6;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: DescribeGroupsRequest,
) -> Outcome {
    let mut groups = request.groups;
    drop_repeats(&mut groups, Clone::clone);
    let questions = allowed(&access, Operation::Describe, &groups);
    let outcomes =
        ask_each(call.core, questions, |it, _, group, ()| Ok(it.describe_classic(group))).await;

    let groups = groups.into_iter().zip(outcomes).map(|(id, outcome)| {
        let dead = || DescribedGroup::default().with_group_state("Dead".into());
        let mut group = match outcome {
            Ok(Some(description)) => describe(description),
            Ok(None) if call.version < NOT_FOUND_SINCE => dead(),
            Ok(None) => dead().with_error_code(GroupIdNotFound.code()).with_error_message(Some(
                text(format_args!("There is no classic group {}.", id.as_str())),
            )),
            Err(error) => DescribedGroup::default().with_error_code(error.code()),
        };
        if request.include_authorized_operations && group.error_code == 0 {
            group.authorized_operations = access.operations(ResourceType::Group, &id);
        }
        group.with_group_id(id)
    });
    large_reply(call, &DescribeGroupsResponse::default().with_groups(groups.collect())).await
}

fn describe(group: Description) -> DescribedGroup {
    let members = group.members.into_iter().map(|described| {
        DescribedGroupMember::default()
            .with_member_id(text(described.member.id))
            .with_group_instance_id(described.member.instance_id.map(text))
            .with_client_id(text(described.client_id))
            .with_client_host(text(described.client_host))
            .with_member_metadata(described.metadata)
            .with_member_assignment(described.assignment)
    });
    DescribedGroup::default()
        .with_group_state(group.state.into())
        .with_protocol_type(text(group.protocol_type))
        .with_protocol_data(text(group.protocol))
        .with_members(members.collect())
}
