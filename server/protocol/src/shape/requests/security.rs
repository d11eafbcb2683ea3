//! Requests about logins, ACLs, quotas and credentials.

use super::*;

pub(crate) const SASL_HANDSHAKE: Shape = Struct(&[field("mechanism", Text)]);

pub(crate) const SASL_AUTHENTICATE: Shape = Struct(&[field("auth_bytes", Blob)]);

/// An ACL to create has the fields of a filter.
pub(crate) const CREATE_ACLS: Shape = Struct(&[field("creations", Array(&DESCRIBE_ACLS))]);

pub(crate) const DELETE_ACLS: Shape = Struct(&[field("filters", Array(&DESCRIBE_ACLS))]);

pub(crate) const DESCRIBE_ACLS: Shape = Struct(&[
    field("resource_type_filter", INT8),
    field("resource_name_filter", Text),
    field("pattern_type_filter", INT8),
    field("principal_filter", Text),
    field("host_filter", Text),
    field("operation", INT8),
    field("permission_type", INT8),
]);

pub(crate) const DESCRIBE_CLIENT_QUOTAS: Shape = {
    const COMPONENT: Shape =
        Struct(&[field("entity_type", Text), field("match_type", INT8), field("match", Text)]);
    Struct(&[field("components", Array(&COMPONENT)), field("strict", BOOL)])
};

pub(crate) const DESCRIBE_USER_SCRAM_CREDENTIALS: Shape = {
    const USER: Shape = Struct(&[field("name", Text)]);
    Struct(&[field("users", Array(&USER))])
};

pub(crate) const ALTER_CLIENT_QUOTAS: Shape = {
    const ENTITY: Shape = Struct(&[field("entity_type", Text), field("entity_name", Text)]);
    const OP: Shape = Struct(&[field("key", Text), field("value", FLOAT64), field("remove", BOOL)]);
    const ENTRY: Shape = Struct(&[field("entity", Array(&ENTITY)), field("ops", Array(&OP))]);
    Struct(&[field("entries", Array(&ENTRY)), field("validate_only", BOOL)])
};

pub(crate) const ALTER_USER_SCRAM_CREDENTIALS: Shape = {
    const DELETION: Shape = Struct(&[field("name", Text), field("mechanism", INT8)]);
    const UPSERTION: Shape = Struct(&[
        field("name", Text),
        field("mechanism", INT8),
        field("iterations", INT32),
        field("salt", Blob),
        field("salted_password", Blob),
    ]);
    Struct(&[field("deletions", Array(&DELETION)), field("upsertions", Array(&UPSERTION))])
};
