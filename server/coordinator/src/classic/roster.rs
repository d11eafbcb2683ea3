//! A classic group's members, with the totals that let one request take no look at the others.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::tally::Tally;
use crate::turn::Turn;
use crate::{Answer, Error, Joined, Result, Text, Ticket};

/// What a member, and each of its protocols, takes beside its text.
const MEMBER_BYTES: usize = 256;
const PROTOCOL_BYTES: usize = 64;

/// How a request names a member. A static member has an instance id, which outlasts its process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MemberRef {
    pub id: Text,
    pub instance_id: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Protocol {
    pub name: Text,
    pub metadata: Bytes,
}

#[derive(Debug)]
pub(super) struct Member {
    pub(super) instance_id: Option<Text>,
    pub(super) client_id: Text,
    pub(super) client_host: Text,
    pub(super) session_timeout_ms: i32,
    pub(super) rebalance_timeout_ms: i32,
    /// In order of preference, each name once.
    pub(super) protocols: Vec<Protocol>,
    pub(super) assignment: Bytes,
    pub(super) expires_at: i64,
    /// Set until its first join is answered. It may have given up without learning its id, so it
    /// expires even while it waits.
    pub(super) is_new: bool,
    pub(super) joining: Option<Ticket>,
    pub(super) syncing: Option<Ticket>,
}

#[derive(Debug, Default)]
pub(super) struct Roster {
    members: BTreeMap<Text, Member>,
    by_instance: BTreeMap<Text, Text>,
    /// How many members have each protocol.
    support: Tally,
    joining: usize,
    bytes: usize,
    assigned_bytes: usize,
}

impl Member {
    pub(super) fn metadata(&self, protocol: &str) -> Option<&Bytes> {
        Some(&self.protocols.iter().find(|own| &*own.name == protocol)?.metadata)
    }

    /// Less its assignment.
    pub(super) fn bytes(&self, id: &str) -> usize {
        let protocols =
            self.protocols.iter().map(|own| PROTOCOL_BYTES + own.name.len() + own.metadata.len());
        let texts =
            [id, self.instance_id.as_deref().unwrap_or(""), &self.client_id, &self.client_host];
        MEMBER_BYTES + texts.map(str::len).iter().sum::<usize>() + protocols.sum::<usize>()
    }

    /// Answers whatever it is waiting for with an error. `id` is the one that it is told.
    pub(super) fn dismiss(&mut self, turn: &mut Turn<'_>, id: &Text, error: Error) {
        if let Some(ticket) = self.joining.take() {
            turn.answer(ticket, Answer::Joined(Joined::refused(error, id.clone())));
        }
        if let Some(ticket) = self.syncing.take() {
            turn.answer(ticket, Answer::Synced(Err(error)));
        }
    }

    pub(super) fn renew(&mut self, turn: &mut Turn<'_>) {
        self.expires_at = turn.deadline_in(self.session_timeout_ms);
    }
}

impl Roster {
    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// How many are waiting for their joins to be answered.
    pub(super) fn joining(&self) -> usize {
        self.joining
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn assigned_bytes(&self) -> usize {
        self.assigned_bytes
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

    pub(super) fn check(&self, member: &MemberRef) -> Result<()> {
        match member.instance_id.as_ref().map(|instance| self.holder(instance)) {
            Some(None) => Err(Error::UnknownMemberId),
            Some(Some(holder)) if *holder != member.id => Err(Error::FencedInstanceId),
            _ => self.get(&member.id).map(drop).ok_or(Error::UnknownMemberId),
        }
    }

    pub(super) fn all_support(&self, protocol: &str) -> bool {
        self.support.count(protocol) == self.len()
    }

    /// Each member votes for its favourite among the protocols that all have.
    pub(super) fn elect_protocol(&self) -> Option<Text> {
        let mut votes = BTreeMap::<_, usize>::new();
        for member in self.members.values() {
            let favourite = member.protocols.iter().find(|own| self.all_support(&own.name))?;
            *votes.entry(&favourite.name).or_default() += 1;
        }
        votes.into_iter().max_by_key(|&(_, count)| count).map(|(name, _)| name.clone())
    }

    /// The longest that any member may take to rejoin.
    pub(super) fn rebalance_timeout_ms(&self) -> i32 {
        self.members.values().map(|member| member.rebalance_timeout_ms).max().unwrap_or(0)
    }

    /// The id and the instance id must be free.
    pub(super) fn insert(&mut self, id: Text, member: Member) {
        self.by_instance.extend(member.instance_id.clone().map(|instance| (instance, id.clone())));
        self.support.add(member.protocols.iter().map(|own| &own.name));
        self.joining += usize::from(member.joining.is_some());
        self.bytes += member.bytes(&id);
        self.assigned_bytes += member.assignment.len();
        self.members.insert(id, member);
    }

    pub(super) fn remove(&mut self, id: &str) -> Option<Member> {
        let member = self.members.remove(id)?;
        if let Some(instance) = &member.instance_id {
            self.by_instance.remove(instance);
        }
        self.support.remove(member.protocols.iter().map(|own| &own.name));
        self.joining -= usize::from(member.joining.is_some());
        self.bytes -= member.bytes(id);
        self.assigned_bytes -= member.assignment.len();
        Some(member)
    }

    pub(super) fn renew(&mut self, turn: &mut Turn<'_>, id: &str) {
        self.members.get_mut(id).into_iter().for_each(|member| member.renew(turn));
    }

    /// Returns the sync that the member was waiting on before.
    pub(super) fn park_sync(&mut self, id: &str, ticket: Ticket) -> Option<Ticket> {
        self.members.get_mut(id)?.syncing.replace(ticket)
    }

    /// `change` must leave what members say of themselves as it is.
    pub(super) fn update_all(&mut self, mut change: impl FnMut(&Text, &mut Member)) {
        (self.joining, self.assigned_bytes) = (0, 0);
        for (id, member) in &mut self.members {
            change(id, member);
            self.joining += usize::from(member.joining.is_some());
            self.assigned_bytes += member.assignment.len();
        }
    }
}
