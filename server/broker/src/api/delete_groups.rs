//! DeleteGroups: removes groups that have no members, with their offsets.

use kafka_protocol::messages::delete_groups_response::DeletableGroupResult;
use kafka_protocol::messages::{DeleteGroupsRequest, DeleteGroupsResponse};

use super::coordinators::{ask_each, code, drop_repeats};
use super::{Call, Outcome};

pub(super) async fn handle(call: Call<'_>, request: DeleteGroupsRequest) -> Outcome {
    let mut groups = request.groups_names;
    drop_repeats(&mut groups, Clone::clone);
    let questions = groups.iter().map(|group| (group.as_str(), ()));
    let outcomes =
        ask_each(call.core, questions, |it, now, group, ()| it.delete_group(now, group)).await;
    let results = groups.into_iter().zip(outcomes).map(|(group, outcome)| {
        DeletableGroupResult::default().with_group_id(group).with_error_code(code(&outcome))
    });
    call.reply(&DeleteGroupsResponse::default().with_results(results.collect()))
}
