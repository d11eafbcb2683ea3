//! A consumer group's members, with the totals that let one heartbeat take no look at the others.

use std::collections::BTreeMap;
use std::ops::Index;

use super::member::{Holding, Member};
use crate::tally::Tally;
use crate::turn::Turn;
use crate::{Partition, Partitions, Text};

/// What a partition takes in a target, in a holding and in the set of those that are held.
const PARTITION_BYTES: usize = 128;

#[derive(Debug, Default)]
pub(super) struct Roster {
    members: BTreeMap<Text, Member>,
    by_instance: BTreeMap<Text, Text>,
    held: Partitions,
    targeted: usize,
    /// How many members ask for each assignor.
    votes: Tally,
    /// How many speak the classic protocol, and how many of those have each of its protocols.
    classic: usize,
    support: Tally,
    bytes: usize,
}

impl Index<&Text> for Roster {
    type Output = Member;

    fn index(&self, id: &Text) -> &Member {
        &self.members[id]
    }
}

impl Roster {
    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub(super) fn classic(&self) -> usize {
        self.classic
    }

    /// Of their profiles.
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn assigned_bytes(&self) -> usize {
        self.held.len().max(self.targeted) * PARTITION_BYTES
    }

    pub(super) fn get(&self, id: &str) -> Option<&Member> {
        self.members.get(id)
    }

    /// In order of id.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&Text, &Member)> {
        self.members.iter()
    }

    /// The id of the member that has an instance id now.
    pub(super) fn holder(&self, instance_id: &str) -> Option<&Text> {
        self.by_instance.get(instance_id)
    }

    pub(super) fn is_held(&self, partition: &Partition) -> bool {
        self.held.contains(partition)
    }

    pub(super) fn votes(&self, assignor: &str) -> usize {
        self.votes.count(assignor)
    }

    /// Whether every classic member has the protocol.
    pub(super) fn all_support(&self, protocol: &str) -> bool {
        self.support.count(protocol) == self.classic
    }

    /// Its id, instance id and partitions must be free.
    pub(super) fn insert(&mut self, id: Text, member: Member) {
        let profile = &member.profile;
        self.by_instance.extend(profile.instance_id.clone().map(|instance| (instance, id.clone())));
        self.held.extend(member.holding.partitions());
        self.targeted += member.target().len();
        self.votes.add(&profile.assignor);
        self.classic += usize::from(member.is_classic());
        self.support.add(profile.protocols().iter().map(|own| &own.name));
        self.bytes += profile.bytes(&id);
        self.members.insert(id, member);
    }

    pub(super) fn remove(&mut self, id: &str) -> Option<Member> {
        let member = self.members.remove(id)?;
        let profile = &member.profile;
        if let Some(instance) = &profile.instance_id {
            self.by_instance.remove(instance);
        }
        member.holding.partitions().for_each(|partition| _ = self.held.remove(partition));
        self.targeted -= member.target().len();
        self.votes.remove(&profile.assignor);
        self.classic -= usize::from(member.is_classic());
        self.support.remove(profile.protocols().iter().map(|own| &own.name));
        self.bytes -= profile.bytes(id);
        Some(member)
    }

    pub(super) fn set_target(&mut self, id: &str, target: Partitions) {
        self.targeted += target.len();
        self.targeted -= self.member(id).target.replace(target).map_or(0, |old| old.len());
    }

    /// No other member may hold any of it.
    pub(super) fn set_holding(&mut self, id: &str, holding: Holding) {
        let old = std::mem::take(&mut self.member(id).holding);
        old.partitions().for_each(|partition| _ = self.held.remove(partition));
        self.held.extend(holding.partitions());
        self.member(id).holding = holding;
    }

    /// Starts its rebalance timeout anew, or stops it.
    pub(super) fn set_due(&mut self, turn: &mut Turn<'_>, id: &str, is_due: bool) {
        let member = self.member(id);
        member.due_at = is_due.then(|| turn.deadline_in(member.profile.rebalance_timeout_ms));
    }

    pub(super) fn renew(&mut self, turn: &mut Turn<'_>, id: &str) {
        let member = self.member(id);
        let own = member.profile.classic.as_ref().map(|classic| classic.session_timeout_ms);
        member.expires_at =
            turn.deadline_in(own.unwrap_or(turn.settings.consumer_session_timeout_ms));
    }

    fn member(&mut self, id: &str) -> &mut Member {
        self.members.get_mut(id).expect("the caller found it")
    }
}
