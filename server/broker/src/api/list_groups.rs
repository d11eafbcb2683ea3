//! ListGroups: the groups that this broker coordinates.

use std::collections::HashSet;

use kafka_protocol::ResponseError::{CoordinatorNotAvailable, NotCoordinator};
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::{GroupId, ListGroupsRequest, ListGroupsResponse};
use skidway_coordinator::OFFSETS_TOPIC;
use skidway_storage::PartitionId;

use super::coordinators::{ask_partitions, large_reply};
use super::{Call, Outcome, text};
use crate::runtime::yield_if_needed;

pub(super) async fn handle(call: Call<'_>, request: ListGroupsRequest) -> Outcome {
    let view = call.core.view();
    let partitions = view.image.topic(OFFSETS_TOPIC).into_iter().flat_map(|topic| {
        (0..topic.partitions.len() as i32).map(|index| {
            let owner = view.owner(topic.id, index).map_err(|_| NotCoordinator)?;
            Ok((owner, (PartitionId { topic: topic.id.0, index }, ())))
        })
    });
    let listings =
        ask_partitions(call.core, partitions, |it, _, ()| Ok(Vec::from_iter(it.list()))).await;

    let has_state = filter(request.states_filter.iter().map(|state| state.trim()));
    let has_type = filter(request.types_filter.iter().map(|kind| kind.as_str()));
    let mut groups = Vec::new();
    // A list that silently lacks a damaged partition's groups would hide their lag.
    let failure = listings
        .iter()
        .find_map(|it| it.as_ref().err().filter(|&&it| it == CoordinatorNotAvailable));
    let response = ListGroupsResponse::default().with_error_code(failure.map_or(0, |it| it.code()));
    for listing in listings.into_iter().flatten() {
        let wanted =
            listing.into_iter().filter(|group| has_state(group.state) && has_type(group.kind));
        groups.extend(wanted.map(|group| {
            ListedGroup::default()
                .with_group_id(GroupId(text(group.id)))
                .with_protocol_type(text(group.protocol_type))
                .with_group_state(group.state.into())
                .with_group_type(group.kind.into())
        }));
        yield_if_needed().await;
    }
    large_reply(call, &response.with_groups(groups)).await
}

/// An empty filter passes everything. Case does not matter.
fn filter<'a>(names: impl Iterator<Item = &'a str>) -> impl Fn(&str) -> bool {
    let names: HashSet<_> = names.map(str::to_lowercase).collect();
    move |name| names.is_empty() || names.contains(&name.to_lowercase())
}
