//! ListGroups: the groups that this broker coordinates.

use std::collections::HashSet;

use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{GroupId, ListGroupsRequest, ListGroupsResponse};
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_coordinator::Coordinator;

use super::coordinators::{ask_all, large_reply};
use super::{Access, Call, Outcome, text};
use crate::runtime::yield_if_needed;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: ListGroupsRequest,
) -> Outcome {
    let (listed, error_code) =
        ask_all(call.core, |it: &mut Coordinator, _| it.list().collect()).await;
    let has_state = filter(request.states_filter.iter().map(|state| state.trim()));
    let has_type = filter(request.types_filter.iter().map(|kind| kind.as_str()));
    let sees_all = access.has_on_cluster(Operation::Describe);
    let listed = listed.filter(|group| {
        sees_all || access.has(Operation::Describe, ResourceType::Group, &group.id)
    });
    let mut groups = Vec::new();
    for group in listed.filter(|group| has_state(group.state) && has_type(group.kind)) {
        groups.push(
            ListedGroup::default()
                .with_group_id(GroupId(text(group.id)))
                .with_protocol_type(text(group.protocol_type))
                .with_group_state(group.state.into())
                .with_group_type(group.kind.into()),
        );
        yield_if_needed().await;
    }
    let response = ListGroupsResponse::default().with_error_code(error_code);
    large_reply(call, &response.with_groups(groups)).await
}

/// An empty filter passes everything. Case does not matter.
fn filter<'a>(names: impl Iterator<Item = &'a str>) -> impl Fn(&str) -> bool {
    let names: HashSet<_> = names.map(str::to_lowercase).collect();
    move |name| names.is_empty() || names.contains(&name.to_lowercase())
}
