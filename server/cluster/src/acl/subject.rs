//! What the ACLs let one client do.

use std::net::IpAddr;
use std::sync::Arc;

use super::{Acl, Acls, EVERY_USER, Operation, PatternType, Permission, ResourceType, WILDCARD};

/// A client that ACLs bind. A super user is none.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub principal: &'a str,
    pub address: IpAddr,
    /// Whether it may use a resource for which nobody has any ACL.
    pub is_allowed_without_acls: bool,
}

impl Subject<'_> {
    /// One ACL must allow it, and none deny it.
    pub fn may(self, acls: &Acls, operation: Operation, kind: ResourceType, name: &str) -> bool {
        self.judge(acls.governing(kind, name), operation)
    }

    /// Whether there is any name, in use or not, for which it [may](Self::may).
    pub fn may_for_some(self, acls: &Acls, operation: Operation, kind: ResourceType) -> bool {
        let for_most_from = |prefix| self.judge(acls.governing_all_from(kind, prefix), operation);
        let own = [self.principal, EVERY_USER].into_iter().flat_map(|it| acls.of_principal(it));
        let mut grants = own.filter(|acl| {
            (acl.resource_type, acl.permission) == (kind, Permission::Allow)
                && acl.operation.implies(operation)
                && acl.host.covers(self.address)
        });
        for_most_from("")
            || grants.any(|acl| match acl.pattern_type {
                PatternType::Literal => {
                    &*acl.name != WILDCARD && self.may(acls, operation, kind, &acl.name)
                }
                PatternType::Prefixed => for_most_from(&acl.name),
            })
    }

    fn judge<'a>(self, lists: impl Iterator<Item = &'a [Arc<Acl>]>, operation: Operation) -> bool {
        let (mut is_governed, mut is_allowed) = (false, false);
        for list in lists {
            is_governed = true;
            let own = [self.principal, EVERY_USER].into_iter().flat_map(|principal| {
                let first = list.partition_point(|acl| &*acl.principal < principal);
                list[first..].iter().take_while(move |acl| &*acl.principal == principal)
            });
            for acl in own.filter(|acl| acl.host.covers(self.address)) {
                match acl.permission {
                    Permission::Deny if acl.operation.includes(operation) => return false,
                    Permission::Deny => {}
                    Permission::Allow => is_allowed |= acl.operation.implies(operation),
                }
            }
        }
        is_allowed || (!is_governed && self.is_allowed_without_acls)
    }
}
