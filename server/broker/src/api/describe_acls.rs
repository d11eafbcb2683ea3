//! DescribeAcls: the ACLs that a filter finds, by pattern.

use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::describe_acls_response::{AclDescription, DescribeAclsResource};
use kafka_protocol::messages::{DescribeAclsRequest, DescribeAclsResponse};

use super::acls::{check_authorizer, filter};
use super::metadata::ENTRY_BYTES;
use super::{Call, Outcome, text};
use crate::connection::Answer;
use crate::runtime::yield_if_needed;

pub(super) async fn handle(call: Call<'_>, request: DescribeAclsRequest) -> Outcome {
    let given = DeleteAclsFilter::default()
        .with_resource_type_filter(request.resource_type_filter)
        .with_resource_name_filter(request.resource_name_filter)
        .with_pattern_type_filter(request.pattern_type_filter)
        .with_principal_filter(request.principal_filter)
        .with_host_filter(request.host_filter)
        .with_operation(request.operation)
        .with_permission_type(request.permission_type);
    let mut response = DescribeAclsResponse::default();
    if let Err(why) = check_authorizer(call) {
        return call
            .reply(&response.with_error_code(why.code).with_error_message(Some(why.message)));
    }
    // No ACL has a term that is unknown here.
    let Ok(filter) = filter(&given) else { return call.reply(&response) };
    let view = call.core.view();
    let found = Vec::from_iter(filter.find(view.image.acls()));
    let memory = call.reserve(found.iter().map(|acl| acl.bytes() + ENTRY_BYTES).sum()).await;

    for acls in found.chunk_by(|a, b| {
        (a.resource_type, a.pattern_type, &a.name) == (b.resource_type, b.pattern_type, &b.name)
    }) {
        let mut resource = DescribeAclsResource::default()
            .with_resource_type(acls[0].resource_type.code())
            .with_resource_name(text(&acls[0].name))
            .with_pattern_type(acls[0].pattern_type.code());
        for acl in acls {
            let described = AclDescription::default()
                .with_principal(text(&acl.principal))
                .with_host(text(acl.host.as_str()))
                .with_operation(acl.operation.code())
                .with_permission_type(acl.permission.code());
            resource.acls.push(described);
            yield_if_needed().await;
        }
        response.resources.push(resource);
    }
    Ok(Answer { memory, ..call.reply(&response)? })
}
