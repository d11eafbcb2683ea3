//! Who votes: not a node, but one metadata directory of a node.
//!
//! A node that has lost its disk has also lost its votes and its copies. With a new directory it
//! is a new member, so nothing that was promised by the old one is ever asked of it.

use std::fmt;

use serde::{Deserialize, Serialize};
use skidway_cluster::NodeId;

/// The directory's random tag in the high half, and the node's id in the low.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) struct Member(u64);

impl Member {
    pub(crate) fn new(node: NodeId, tag: u32) -> Self {
        Self(u64::from(tag) << 32 | u64::from(node.0.cast_unsigned()))
    }

    pub(crate) fn node(self) -> NodeId {
        NodeId(self.0 as i32)
    }
}

impl From<u64> for Member {
    fn from(bits: u64) -> Self {
        Self(bits)
    }
}

impl From<Member> for uuid::Uuid {
    fn from(member: Member) -> Self {
        // Kafka reserves the ids whose high half is zero.
        Self::from_u64_pair(1, member.0)
    }
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{:08x}", self.node(), self.0 >> 32)
    }
}
