//! DeleteAcls: answered once they no longer hold on this broker.

use std::collections::BTreeSet;

use kafka_protocol::messages::delete_acls_response::{
    DeleteAclsFilterResult, DeleteAclsMatchingAcl,
};
use kafka_protocol::messages::{DeleteAclsRequest, DeleteAclsResponse};
use skidway_cluster::acl::{Acl, AclError, DeleteAcls, MAX_REQUEST_FILTERS, WILDCARD};

use super::acls::{audit, check_authorizer, filter};
use super::configs::Refusal;
use super::coordinators::large_reply;
use super::{Call, Outcome, text};
use crate::runtime::yield_if_needed;

pub(super) async fn handle(call: Call<'_>, request: DeleteAclsRequest) -> Outcome {
    let response = delete(call, &request).await.unwrap_or_else(|why| refusal(&request, why));
    large_reply(call, &response).await
}

pub(super) fn refusal(request: &DeleteAclsRequest, why: Refusal) -> DeleteAclsResponse {
    DeleteAclsResponse::default().with_filter_results(vec![failed(why); request.filters.len()])
}

async fn delete(
    call: Call<'_>,
    request: &DeleteAclsRequest,
) -> Result<DeleteAclsResponse, Refusal> {
    check_authorizer(call)?;
    if request.filters.len() > MAX_REQUEST_FILTERS {
        return Err(AclError::TooManyFilters.into());
    }
    let (node, asked) = (&call.core.node, Vec::from_iter(request.filters.iter().map(filter)));
    let submitted = node.quorum.submit(DeleteAcls(asked.iter().flatten().cloned().collect()));
    let committed = submitted.await.inspect_err(|error| {
        let names = asked.iter().flatten().map(|it| it.name.as_deref().unwrap_or(WILDCARD));
        call.audit_doubt(names, error);
    })?;
    node.caught_up(committed.image.version()).await;

    let found = committed.reply?;
    for acl in BTreeSet::from_iter(found.iter().flatten()) {
        audit(call, acl, None);
        yield_if_needed().await;
    }
    let mut found = found.iter();
    let results = asked.into_iter().map(|filter| {
        filter.map_or_else(failed, |_| {
            let acls = found.next().into_iter().flatten().map(|acl| describe(acl));
            DeleteAclsFilterResult::default()
                .with_error_message(None)
                .with_matching_acls(acls.collect())
        })
    });
    Ok(DeleteAclsResponse::default().with_filter_results(results.collect()))
}

fn failed(why: Refusal) -> DeleteAclsFilterResult {
    let result = DeleteAclsFilterResult::default();
    result.with_error_code(why.code).with_error_message(Some(why.message))
}

fn describe(acl: &Acl) -> DeleteAclsMatchingAcl {
    DeleteAclsMatchingAcl::default()
        .with_error_message(None)
        .with_resource_type(acl.resource_type.code())
        .with_resource_name(text(&acl.name))
        .with_pattern_type(acl.pattern_type.code())
        .with_principal(text(&acl.principal))
        .with_host(text(acl.host.as_str()))
        .with_operation(acl.operation.code())
        .with_permission_type(acl.permission.code())
}
