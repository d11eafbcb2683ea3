//! The controller's decisions about ACLs, and their limits.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Acl, AclChange, CLUSTER_NAME, Filter, ResourceType};
use crate::{Command, Decision, Image, Record};

pub const MAX_ACLS: usize = 100_000;
/// For the text of them all.
pub const MAX_ACL_BYTES: usize = 32 << 20;
/// For a name, a principal or a host.
pub const MAX_FIELD_BYTES: usize = 4096;
/// Created or deleted, as in Kafka.
pub const MAX_REQUEST_ACLS: usize = 10_000;
/// One that has no name looks at every ACL.
pub const MAX_REQUEST_FILTERS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum AclError {
    #[error("The resource's name is empty.")]
    NoName,
    #[error("The cluster's name is {CLUSTER_NAME}.")]
    ClusterName,
    #[error("A principal is a type, a colon and a name, as in User:alice.")]
    Principal,
    #[error("A host is *, an address, or a block of them, as in 10.0.0.0/8.")]
    Host,
    #[error("A name, a principal or a host may have at most {MAX_FIELD_BYTES} bytes.")]
    TooLong,
    #[error("The cluster may have {MAX_ACLS} ACLs, with {} MiB of text.", MAX_ACL_BYTES >> 20)]
    Full,
    #[error("One request may create or delete at most {MAX_REQUEST_ACLS} ACLs.")]
    TooManyAcls,
    #[error("One request may have at most {MAX_REQUEST_FILTERS} filters.")]
    TooManyFilters,
}

/// Replies for each with whether it is new. One that is there already is no error.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CreateAcls(pub Vec<Arc<Acl>>);

/// Replies with what each filter found. If that is too much, nothing is deleted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteAcls(pub Vec<Filter>);

impl Acl {
    pub fn check(&self) -> Result<(), AclError> {
        let host = self.host.as_str();
        let longest = self.name.len().max(self.principal.len()).max(host.len());
        let is_cluster = self.resource_type == ResourceType::Cluster;
        let faults = [
            (longest > MAX_FIELD_BYTES, AclError::TooLong),
            (is_cluster && &*self.name != CLUSTER_NAME, AclError::ClusterName),
            (self.name.is_empty(), AclError::NoName),
            (!self.principal.contains(':'), AclError::Principal),
            (host.is_empty() || (host.contains('/') && self.host.covers_nobody()), AclError::Host),
        ];
        faults.into_iter().find(|&(applies, _)| applies).map_or(Ok(()), |(_, fault)| Err(fault))
    }
}

impl Command for CreateAcls {
    type Reply = Vec<Result<bool, AclError>>;

    fn decide(self, image: &Image) -> Decision<Self::Reply> {
        let (acls, mut added) = (image.acls(), BTreeSet::new());
        let mut bytes = acls.bytes();
        let reply = self.0.iter().map(|acl| {
            if self.0.len() > MAX_REQUEST_ACLS {
                return Err(AclError::TooManyAcls);
            }
            acl.check()?;
            if acls.contains(acl) || added.contains(acl) {
                return Ok(false);
            }
            if acls.count() + added.len() >= MAX_ACLS || bytes + acl.bytes() > MAX_ACL_BYTES {
                return Err(AclError::Full);
            }
            bytes += acl.bytes();
            Ok(added.insert(acl.clone()))
        });
        let reply = reply.collect();
        let records = added.into_iter().map(|acl| Record::AclChanged(AclChange::Added(acl)));
        Decision { records: records.collect(), reply }
    }
}

impl Command for DeleteAcls {
    type Reply = Result<Vec<Vec<Arc<Acl>>>, AclError>;

    fn decide(self, image: &Image) -> Decision<Self::Reply> {
        let reply = self.find(image);
        let doomed = BTreeSet::from_iter(reply.iter().flatten().flatten().cloned());
        let records = doomed.into_iter().map(|acl| Record::AclChanged(AclChange::Removed(acl)));
        Decision { records: records.collect(), reply }
    }
}

impl DeleteAcls {
    fn find(&self, image: &Image) -> Result<Vec<Vec<Arc<Acl>>>, AclError> {
        if self.0.len() > MAX_REQUEST_FILTERS {
            return Err(AclError::TooManyFilters);
        }
        let mut room = MAX_REQUEST_ACLS;
        let found = self.0.iter().map(|filter| {
            let found = Vec::from_iter(filter.find(image.acls()).take(room + 1).cloned());
            room = room.checked_sub(found.len()).ok_or(AclError::TooManyAcls)?;
            Ok(found)
        });
        found.collect()
    }
}
