//! CreateAcls: answered once they hold on this broker.

use std::sync::Arc;

use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::create_acls_response::AclCreationResult;
use kafka_protocol::messages::{CreateAclsRequest, CreateAclsResponse};
use skidway_cluster::acl::{
    Acl, AclError, CreateAcls, MAX_REQUEST_ACLS, Operation, PatternType, Permission, ResourceType,
};

use super::acls::{audit, check_authorizer, term};
use super::configs::Refusal;
use super::coordinators::large_reply;
use super::{Call, Outcome};
use crate::runtime::yield_if_needed;

pub(super) async fn handle(call: Call<'_>, request: CreateAclsRequest) -> Outcome {
    let response = create(call, &request).await.unwrap_or_else(|why| refusal(&request, why));
    large_reply(call, &response).await
}

pub(super) fn refusal(request: &CreateAclsRequest, why: Refusal) -> CreateAclsResponse {
    CreateAclsResponse::default().with_results(vec![result(Err(why)); request.creations.len()])
}

async fn create(
    call: Call<'_>,
    request: &CreateAclsRequest,
) -> Result<CreateAclsResponse, Refusal> {
    check_authorizer(call)?;
    if request.creations.len() > MAX_REQUEST_ACLS {
        return Err(AclError::TooManyAcls.into());
    }
    let (node, asked) = (&call.core.node, Vec::from_iter(request.creations.iter().map(read)));
    let valid = Vec::from_iter(asked.iter().flatten().cloned());
    let mut outcomes = match node.quorum.submit(CreateAcls(valid.clone())).await {
        Ok(committed) => {
            node.caught_up(committed.image.version()).await;
            committed.reply.into_iter()
        }
        Err(error) => {
            for acl in &valid {
                audit(call, acl, Some(&error.to_string()));
                yield_if_needed().await;
            }
            return Err(error.into());
        }
    };
    let mut response = CreateAclsResponse::default();
    for acl in asked {
        response.results.push(result(acl.and_then(|acl| {
            if outcomes.next().expect("each ACL has an outcome")? {
                audit(call, &acl, None);
            }
            Ok(())
        })));
        yield_if_needed().await;
    }
    Ok(response)
}

fn read(given: &AclCreation) -> Result<Arc<Acl>, Refusal> {
    let acl = Acl {
        principal: given.principal.as_str().into(),
        resource_type: term("resource type", given.resource_type, ResourceType::from_code)?,
        pattern_type: term("pattern type", given.resource_pattern_type, PatternType::from_code)?,
        name: given.resource_name.as_str().into(),
        host: given.host.as_str().into(),
        operation: term("operation", given.operation, Operation::from_code)?,
        permission: term("permission type", given.permission_type, Permission::from_code)?,
    };
    acl.check()?;
    Ok(Arc::new(acl))
}

fn result(outcome: Result<(), Refusal>) -> AclCreationResult {
    let result = AclCreationResult::default();
    match outcome {
        Ok(()) => result,
        Err(why) => result.with_error_code(why.code).with_error_message(Some(why.message)),
    }
}
