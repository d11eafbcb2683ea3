//! A classic group as DescribeGroups shows it.

use bytes::Bytes;

use super::{ClassicGroup, MemberRef, State};
use crate::Text;

/// The protocol and metadata are empty unless the group is stable. In a rebalance, members may
/// still have the assignments of the generation before.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    pub state: &'static str,
    pub protocol_type: Text,
    pub protocol: Text,
    pub members: Vec<DescribedMember>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DescribedMember {
    pub member: MemberRef,
    pub client_id: Text,
    pub client_host: Text,
    pub metadata: Bytes,
    pub assignment: Bytes,
}

impl ClassicGroup {
    pub(crate) fn state_name(&self) -> &'static str {
        match self.state {
            State::Empty => "Empty",
            State::Preparing { .. } => "PreparingRebalance",
            State::Completing => "CompletingRebalance",
            State::Stable => "Stable",
        }
    }

    pub(crate) fn describe(&self) -> Description {
        let is_stable = self.state == State::Stable;
        let members = self.members.iter().map(|(id, member)| DescribedMember {
            member: MemberRef { id: id.clone(), instance_id: member.instance_id.clone() },
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            metadata: if is_stable { self.metadata_of(member) } else { Bytes::new() },
            assignment: member.assignment.clone(),
        });
        Description {
            state: self.state_name(),
            protocol_type: self.protocol_type.clone(),
            protocol: self.protocol.clone().filter(|_| is_stable).unwrap_or_default(),
            members: members.collect(),
        }
    }
}
