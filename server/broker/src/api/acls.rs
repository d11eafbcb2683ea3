//! What the APIs for ACLs share: their terms on the wire, and their refusals.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use serde_json::json;
use skidway_cluster::acl::{
    Acl, AclError, Filter, Operation, PatternFilter, Permission, ResourceType,
};

use super::Call;
use super::configs::Refusal;

/// Tools learn by this refusal that there is no authorizer.
pub(super) fn check_authorizer(call: Call<'_>) -> Result<(), Refusal> {
    let disabled = Refusal::new(ResponseError::SecurityDisabled, "This broker has no authorizer.");
    call.core.node.settings.authorizer.as_ref().map(drop).ok_or(disabled)
}

pub(super) fn term<T>(what: &str, code: i8, find: fn(i8) -> Option<T>) -> Result<T, Refusal> {
    find(code).ok_or_else(|| Refusal::invalid_request(format!("No ACL has the {what} {code}.")))
}

pub(super) fn filter(given: &DeleteAclsFilter) -> Result<Filter, Refusal> {
    fn any_or<T>(what: &str, code: i8, find: fn(i8) -> Option<T>) -> Result<Option<T>, Refusal> {
        (code != Filter::ANY_CODE).then(|| term(what, code, find)).transpose()
    }
    Ok(Filter {
        resource_type: any_or(
            "resource type",
            given.resource_type_filter,
            ResourceType::from_code,
        )?,
        pattern: term("pattern type", given.pattern_type_filter, PatternFilter::from_code)?,
        name: given.resource_name_filter.as_deref().map(str::to_owned),
        principal: given.principal_filter.as_deref().map(str::to_owned),
        host: given.host_filter.as_deref().map(str::to_owned),
        operation: any_or("operation", given.operation, Operation::from_code)?,
        permission: any_or("permission type", given.permission_type, Permission::from_code)?,
    })
}

pub(super) fn audit(call: Call<'_>, acl: &Acl, error: Option<&str>) {
    let details = json!({
        "pattern_type": acl.pattern_type.name(),
        "principal": acl.principal,
        "host": acl.host,
        "operation": acl.operation.name(),
        "permission": acl.permission.name(),
    });
    call.audit_change(&format!("{}:{}", acl.resource_type.name(), acl.name), details, error);
}

impl From<AclError> for Refusal {
    fn from(error: AclError) -> Self {
        match error {
            AclError::Full | AclError::TooManyAcls | AclError::TooManyFilters => {
                Self::new(ResponseError::PolicyViolation, error)
            }
            _ => Self::invalid_request(error),
        }
    }
}
