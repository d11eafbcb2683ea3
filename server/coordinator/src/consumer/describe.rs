//! A consumer group as ConsumerGroupDescribe shows it.

use std::collections::BTreeSet;
use std::sync::Arc;

use skidway_config::GroupSettings;

use super::ConsumerGroup;
use crate::{MemberRef, Partitions, Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsumerDescription {
    pub state: &'static str,
    pub epoch: i32,
    pub assignment_epoch: i32,
    pub assignor: Text,
    pub members: Vec<DescribedConsumer>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DescribedConsumer {
    pub member: MemberRef,
    pub epoch: i32,
    pub is_classic: bool,
    pub rack_id: Option<Text>,
    pub client_id: Text,
    pub client_host: Text,
    pub topics: Arc<BTreeSet<Text>>,
    /// Empty for none.
    pub pattern: Text,
    /// With those that it has yet to let go of.
    pub assigned: Partitions,
    pub target: Partitions,
}

impl ConsumerGroup {
    pub(crate) fn state_name(&self) -> &'static str {
        if self.is_empty() {
            "Empty"
        } else if self.assignment_epoch != self.epoch {
            "Assigning"
        } else if self.members.iter().all(|(_, member)| member.holding.is_settled_at(self.epoch)) {
            "Stable"
        } else {
            "Reconciling"
        }
    }

    pub(crate) fn describe(&self, settings: &GroupSettings) -> ConsumerDescription {
        let members = self.members.iter().map(|(id, member)| {
            let profile = member.profile.clone();
            DescribedConsumer {
                member: MemberRef { id: id.clone(), instance_id: profile.instance_id },
                epoch: member.holding.epoch,
                is_classic: member.is_classic(),
                rack_id: profile.rack_id,
                client_id: profile.client_id,
                client_host: profile.client_host,
                topics: profile.subscription.names,
                pattern: profile.subscription.pattern,
                assigned: member.holding.partitions().copied().collect(),
                target: member.target().clone(),
            }
        });
        ConsumerDescription {
            state: self.state_name(),
            epoch: self.epoch,
            assignment_epoch: self.assignment_epoch,
            assignor: self.assignor(settings).into(),
            members: members.collect(),
        }
    }
}
