//! Whose rights decide which topics a member's regular expression can find.

use std::net::IpAddr;

use skidway_cluster::Image;
use skidway_cluster::acl::{Operation, ResourceType, Subject};

use crate::Text;

/// A member that ACLs bind. It is stored with the member, so that a new coordinator assigns the
/// same topics before it has heard from all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Viewer {
    pub principal: Text,
    pub address: IpAddr,
    pub is_allowed_without_acls: bool,
}

impl Viewer {
    pub(super) fn sees(&self, image: &Image, topic: &str) -> bool {
        let Self { ref principal, address, is_allowed_without_acls } = *self;
        let subject = Subject { principal, address, is_allowed_without_acls };
        subject.may(image.acls(), Operation::Describe, ResourceType::Topic, topic)
    }
}

impl From<Subject<'_>> for Viewer {
    fn from(Subject { principal, address, is_allowed_without_acls }: Subject<'_>) -> Self {
        Self { principal: principal.into(), address, is_allowed_without_acls }
    }
}
