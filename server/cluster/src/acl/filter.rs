//! Picks ACLs to list or to delete.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Acl, Acls, Operation, PatternType, Permission, ResourceType};

/// `None` passes anything. Text is compared as it is: `User:*` finds only the ACLs that say so.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filter {
    pub resource_type: Option<ResourceType>,
    pub pattern: PatternFilter,
    pub name: Option<String>,
    pub principal: Option<String>,
    pub host: Option<String>,
    pub operation: Option<Operation>,
    pub permission: Option<Permission>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PatternFilter {
    #[default]
    Any,
    /// Every pattern that covers the resource with the filter's name.
    Match,
    Only(PatternType),
}

impl Filter {
    /// What stands on the wire for a term that passes anything.
    pub const ANY_CODE: i8 = 1;

    /// Those of one pattern come together.
    pub fn find<'a>(&'a self, acls: &'a Acls) -> impl Iterator<Item = &'a Arc<Acl>> {
        let named = self.name.iter().flat_map(move |name| {
            ResourceType::EVERY.iter().flat_map(move |&kind| match self.pattern {
                PatternFilter::Match => Vec::from_iter(acls.governing(kind, name)),
                _ => PatternType::EVERY.iter().map(|&it| acls.of_pattern(kind, it, name)).collect(),
            })
        });
        let all = acls.iter().take_while(|_| self.name.is_none());
        named.flatten().chain(all).filter(|acl| self.passes_but_for_name(acl))
    }

    fn passes_but_for_name(&self, acl: &Acl) -> bool {
        self.resource_type.is_none_or(|it| it == acl.resource_type)
            && !matches!(self.pattern, PatternFilter::Only(it) if it != acl.pattern_type)
            && self.operation.is_none_or(|it| it == acl.operation)
            && self.permission.is_none_or(|it| it == acl.permission)
            && self.principal.as_deref().is_none_or(|it| it == &*acl.principal)
            && self.host.as_deref().is_none_or(|it| it == acl.host.as_str())
    }
}

impl PatternFilter {
    pub fn from_code(code: i8) -> Option<Self> {
        let others = [Self::Any, Self::Match].into_iter().find(|it| it.code() == code);
        others.or(PatternType::from_code(code).map(Self::Only))
    }

    pub fn code(self) -> i8 {
        match self {
            Self::Any => Filter::ANY_CODE,
            Self::Match => 2,
            Self::Only(pattern) => pattern.code(),
        }
    }
}
