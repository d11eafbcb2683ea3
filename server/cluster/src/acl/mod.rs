//! The cluster's ACLs, in Kafka's model. Like all records, they are stored by their fields' names.

mod commands;
mod filter;
mod host;
mod index;
mod subject;
mod terms;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::commands::{
    AclError, CreateAcls, DeleteAcls, MAX_ACL_BYTES, MAX_ACLS, MAX_FIELD_BYTES, MAX_REQUEST_ACLS,
    MAX_REQUEST_FILTERS,
};
pub use self::filter::{Filter, PatternFilter};
pub use self::host::Host;
pub use self::index::Acls;
pub use self::subject::Subject;
pub use self::terms::{Operation, PatternType, Permission, ResourceType};

/// As a literal name, it stands for every resource of its type. As a host, for every address.
pub const WILDCARD: &str = "*";
pub const EVERY_USER: &str = "User:*";
/// The only resource of its type.
pub const CLUSTER_NAME: &str = "kafka-cluster";

/// They sort by principal first, which the index relies on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Acl {
    pub principal: Arc<str>,
    pub resource_type: ResourceType,
    pub pattern_type: PatternType,
    pub name: Arc<str>,
    pub host: Host,
    pub operation: Operation,
    pub permission: Permission,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AclChange {
    Added(Arc<Acl>),
    Removed(Arc<Acl>),
}

impl Acl {
    /// The length of its text.
    pub fn bytes(&self) -> usize {
        self.principal.len() + self.name.len() + self.host.as_str().len()
    }
}
