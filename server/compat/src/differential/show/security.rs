//! The responses about ACLs, logins, quotas and credentials.

use kafka_protocol::messages::{
    self as m, alter_client_quotas_response as quotas,
    alter_user_scram_credentials_response as scram, create_acls_response as create,
    delete_acls_response as delete, describe_acls_response as describe,
};

use super::{Context, Show, any_order, error, opaque, text};

by_field! {
    m::CreateAclsResponse { throttle_time_ms, results }
    create::AclCreationResult { error_code: error, error_message: text }

    m::DescribeAclsResponse {
        throttle_time_ms, error_code: error, error_message: text, resources: any_order,
    }
    describe::DescribeAclsResource { resource_type, resource_name, pattern_type, acls: any_order }
    describe::AclDescription { principal, host, operation, permission_type }

    m::DeleteAclsResponse { throttle_time_ms, filter_results }
    delete::DeleteAclsFilterResult {
        error_code: error, error_message: text, matching_acls: any_order,
    }
    delete::DeleteAclsMatchingAcl {
        error_code: error, error_message: text, resource_type, resource_name, pattern_type,
        principal, host, operation, permission_type,
    }

    m::SaslHandshakeResponse { error_code: error, mechanisms }
    m::SaslAuthenticateResponse {
        error_code: error, error_message: text, auth_bytes: opaque, session_lifetime_ms,
    }

    m::AlterClientQuotasResponse { throttle_time_ms, entries: any_order }
    quotas::EntryData { error_code: error, error_message: text, entity: any_order }
    quotas::EntityData { entity_type, entity_name }

    m::AlterUserScramCredentialsResponse { throttle_time_ms, results: any_order }
    scram::AlterUserScramCredentialsResult { user, error_code: error, error_message: text }
}
