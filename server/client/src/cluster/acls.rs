//! Listing, creating and deleting ACLs.

use std::ops::RangeInclusive;

use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::{ApiKey, CreateAclsRequest, DeleteAclsRequest, DescribeAclsRequest};
use skidway_security::acl::{Acl, Filter, Operation, PatternType, Permission, ResourceType};

use super::{Cluster, Failure, Spoken, check_with, only};
use crate::request::text;

macro_rules! spoken {
    ($($api:ident($request:ident)),*) => {$(
        impl Spoken for $request {
            const API: ApiKey = ApiKey::$api;
            const SPOKEN: RangeInclusive<i16> = 1..=3;
        }
    )*};
}

spoken!(
    CreateAcls(CreateAclsRequest),
    DeleteAcls(DeleteAclsRequest),
    DescribeAcls(DescribeAclsRequest)
);

impl Cluster {
    /// Any whose terms this release does not know are left out.
    pub fn acls(&mut self, filter: &Filter) -> Result<Vec<Acl>, Failure> {
        let request = listing(filter);
        self.retrying(|cluster| {
            let response = cluster.ask_controller(&request)?;
            check_with(response.error_code, &response.error_message)?;
            let acls = response.resources.iter().flat_map(|resource| {
                resource.acls.iter().filter_map(|it| {
                    read(
                        (resource.resource_type, resource.pattern_type, &resource.resource_name),
                        (&it.principal, &it.host, it.operation, it.permission_type),
                    )
                })
            });
            Ok(acls.collect())
        })
    }

    /// Gives an outcome for each. One that exists already is no error.
    pub fn create_acls(&mut self, acls: &[Acl]) -> Result<Vec<Result<(), Failure>>, Failure> {
        let request =
            CreateAclsRequest::default().with_creations(acls.iter().map(creation).collect());
        self.retrying(|cluster| {
            let results = cluster.ask_controller(&request)?.results;
            if results.len() != acls.len() {
                return Err(Failure::Unanswered);
            }
            let outcomes =
                results.iter().map(|it| match check_with(it.error_code, &it.error_message) {
                    Err(failure) if failure.is_transient() => Err(failure),
                    settled => Ok(settled),
                });
            outcomes.collect()
        })
    }

    /// Gives what was deleted, less any that an unanswered attempt deleted.
    pub fn delete_acls(&mut self, filter: &Filter) -> Result<Vec<Acl>, Failure> {
        let request = DeleteAclsRequest::default().with_filters(vec![deletion(filter)]);
        self.retrying(|cluster| {
            let result = only(cluster.ask_controller(&request)?.filter_results)?;
            check_with(result.error_code, &result.error_message)?;
            let mut deleted = Vec::new();
            for it in &result.matching_acls {
                check_with(it.error_code, &it.error_message)?;
                deleted.extend(read(
                    (it.resource_type, it.pattern_type, &it.resource_name),
                    (&it.principal, &it.host, it.operation, it.permission_type),
                ));
            }
            Ok(deleted)
        })
    }
}

pub fn creation(acl: &Acl) -> AclCreation {
    AclCreation::default()
        .with_resource_type(acl.resource_type.code())
        .with_resource_name(text(&acl.name))
        .with_resource_pattern_type(acl.pattern_type.code())
        .with_principal(text(&acl.principal))
        .with_host(text(acl.host.as_str()))
        .with_operation(acl.operation.code())
        .with_permission_type(acl.permission.code())
}

pub fn deletion(filter: &Filter) -> DeleteAclsFilter {
    DeleteAclsFilter::default()
        .with_resource_type_filter(filter.resource_type.map_or(Filter::ANY_CODE, |it| it.code()))
        .with_resource_name_filter(filter.name.as_deref().map(text))
        .with_pattern_type_filter(filter.pattern.code())
        .with_principal_filter(filter.principal.as_deref().map(text))
        .with_host_filter(filter.host.as_deref().map(text))
        .with_operation(filter.operation.map_or(Filter::ANY_CODE, |it| it.code()))
        .with_permission_type(filter.permission.map_or(Filter::ANY_CODE, |it| it.code()))
}

pub fn listing(filter: &Filter) -> DescribeAclsRequest {
    let filter = deletion(filter);
    DescribeAclsRequest::default()
        .with_resource_type_filter(filter.resource_type_filter)
        .with_resource_name_filter(filter.resource_name_filter)
        .with_pattern_type_filter(filter.pattern_type_filter)
        .with_principal_filter(filter.principal_filter)
        .with_host_filter(filter.host_filter)
        .with_operation(filter.operation)
        .with_permission_type(filter.permission_type)
}

fn read(
    (resource_type, pattern_type, name): (i8, i8, &str),
    (principal, host, operation, permission): (&str, &str, i8, i8),
) -> Option<Acl> {
    Some(Acl {
        principal: principal.into(),
        resource_type: ResourceType::from_code(resource_type)?,
        pattern_type: PatternType::from_code(pattern_type)?,
        name: name.into(),
        host: host.into(),
        operation: Operation::from_code(operation)?,
        permission: Permission::from_code(permission)?,
    })
}
