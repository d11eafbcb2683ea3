//! Decides what a peer may do: the cluster's ACLs, under this node's settings.

pub use skidway_cluster::acl::{
    Acl, Acls, CLUSTER_NAME, EVERY_USER, Filter, Host, Operation, PatternFilter, PatternType,
    Permission, ResourceType, Subject, WILDCARD,
};

use crate::Peer;

/// The settings that bear on every decision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Authorizer {
    /// Each is a whole principal, as in `User:alice`.
    pub super_users: Vec<String>,
    pub allows_everyone_if_no_acl_found: bool,
}

impl Authorizer {
    /// `None` for a super user, whom no ACL binds.
    pub fn subject<'a>(&self, peer: &'a Peer) -> Option<Subject<'a>> {
        let principal = peer.principal.as_str();
        self.super_users.iter().all(|user| user != principal).then(|| Subject {
            principal,
            address: peer.address.ip(),
            is_allowed_without_acls: self.allows_everyone_if_no_acl_found,
        })
    }

    /// Whether the peer may act as one of the cluster's nodes.
    pub fn allows_cluster_action(&self, acls: &Acls, peer: &Peer) -> bool {
        self.subject(peer).is_none_or(|subject| {
            subject.may(acls, Operation::ClusterAction, ResourceType::Cluster, CLUSTER_NAME)
        })
    }
}
