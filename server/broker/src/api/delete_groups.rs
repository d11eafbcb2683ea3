//! DeleteGroups: removes groups that have no members, with their offsets.

use kafka_protocol::messages::delete_groups_response::DeletableGroupResult;
use kafka_protocol::messages::{DeleteGroupsRequest, DeleteGroupsResponse};
use serde_json::json;
use skidway_cluster::acl::Operation;

use super::coordinators::{UNSURE, allowed, ask_each, code, drop_repeats, is_unsure};
use super::{Access, Call, Outcome};

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: DeleteGroupsRequest,
) -> Outcome {
    let mut groups = request.groups_names;
    drop_repeats(&mut groups, Clone::clone);
    let questions = allowed(&access, Operation::Delete, &groups);
    let outcomes =
        ask_each(call.core, questions, |it, now, group, ()| it.delete_group(now, group)).await;
    let unsure = groups.iter().zip(&outcomes).filter(|(_, it)| it.as_ref().is_err_and(is_unsure));
    call.audit_doubt(unsure.map(|(group, _)| group.as_str()), &UNSURE);
    let results = groups.into_iter().zip(outcomes).map(|(group, outcome)| {
        if outcome.is_ok() {
            call.audit_change(&format!("Group:{}", group.as_str()), json!({}), None);
        }
        DeletableGroupResult::default().with_group_id(group).with_error_code(code(&outcome))
    });
    call.reply(&DeleteGroupsResponse::default().with_results(results.collect()))
}
