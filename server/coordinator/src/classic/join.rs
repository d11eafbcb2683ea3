//! Joining: a newcomer, a member that is back for a rebalance, or a static member's next process.

use std::collections::BTreeSet;
use std::mem;

use bytes::Bytes;

use super::roster::Member;
use super::{ClassicGroup, MemberRef, PENDING_BYTES, Protocol, State};
use crate::turn::Turn;
use crate::{Answer, Error, MAX_GROUP_BYTES, Result, Text, Ticket};

/// How long a newcomer may wait for its first generation.
const NEWCOMER_TIMEOUT_MS: i64 = 5 * 60 * 1000;

#[derive(Clone, Debug)]
pub struct Join {
    /// With an empty id for a newcomer.
    pub member: MemberRef,
    pub client_id: Text,
    pub client_host: Text,
    pub session_timeout_ms: i32,
    pub rebalance_timeout_ms: i32,
    pub protocol_type: Text,
    /// In order of preference.
    pub protocols: Vec<Protocol>,
    /// Whether a newcomer can be given its id first, and come back with it (KIP-394).
    pub takes_id_first: bool,
    /// Whether a leader can be told to keep the assignment that there is (KIP-814).
    pub can_skip_assignment: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Joined {
    pub error: Option<Error>,
    pub member_id: Text,
    pub generation: i32,
    pub protocol_type: Option<Text>,
    pub protocol: Option<Text>,
    pub leader: Text,
    pub skip_assignment: bool,
    /// For the leader alone.
    pub members: Vec<JoinedMember>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JoinedMember {
    pub member: MemberRef,
    pub metadata: Bytes,
}

impl Joined {
    pub fn refused(error: Error, member_id: Text) -> Self {
        Self { error: Some(error), member_id, generation: -1, ..Self::default() }
    }
}

impl Join {
    fn into_member(self, ticket: Ticket) -> Member {
        let (mut protocols, mut names) = (self.protocols, BTreeSet::new());
        protocols.retain(|protocol| names.insert(protocol.name.clone()));
        Member {
            instance_id: self.member.instance_id,
            client_id: self.client_id,
            client_host: self.client_host,
            session_timeout_ms: self.session_timeout_ms,
            rebalance_timeout_ms: self.rebalance_timeout_ms,
            protocols,
            assignment: Bytes::new(),
            expires_at: 0,
            is_new: true,
            joining: Some(ticket),
            syncing: None,
        }
    }
}

impl ClassicGroup {
    pub(crate) fn join(&mut self, turn: &mut Turn<'_>, join: Join, ticket: Ticket) {
        let mut id = join.member.id.clone();
        let Err(error) = self.try_join(turn, join, ticket) else { return };
        if error == Error::GroupMaxSizeReached {
            // It will not be back, so nobody should wait for it.
            self.leave(turn, &[MemberRef { id: mem::take(&mut id), instance_id: None }]);
        }
        turn.answer(ticket, Answer::Joined(Joined::refused(error, id)));
    }

    fn try_join(&mut self, turn: &mut Turn<'_>, join: Join, ticket: Ticket) -> Result<()> {
        let Join { takes_id_first, can_skip_assignment, .. } = join;
        let (asking, protocol_type) = (join.member.clone(), join.protocol_type.clone());
        let member = join.into_member(ticket);
        let instance_id = asking.instance_id.as_ref();
        let known = match &*asking.id {
            "" => instance_id.and_then(|instance| self.members.holder(instance)).cloned(),
            id => self.members.get(id).map(|_| asking.id.clone()),
        };
        self.check_room(turn, known.as_deref(), &member)?;
        if !self.exists {
            self.enter(turn, State::Empty);
            self.record(turn);
        }
        self.check_protocols(&protocol_type, &member.protocols)?;

        if asking.id.is_empty() {
            let id = turn.new_member_id(instance_id.unwrap_or(&member.client_id));
            match known {
                Some(old_id) => self.take_over(turn, &old_id, id, member, can_skip_assignment),
                None if takes_id_first && instance_id.is_none() => {
                    self.pending.insert(id.clone(), turn.deadline_in(member.session_timeout_ms));
                    turn.answer(
                        ticket,
                        Answer::Joined(Joined::refused(Error::MemberIdRequired, id)),
                    );
                }
                None => self.add(turn, id, member, protocol_type),
            }
        } else if instance_id.is_none() && self.pending.remove(&asking.id).is_some() {
            self.add(turn, asking.id, member, protocol_type);
        } else {
            self.members.check(&asking)?;
            self.rejoin(turn, asking.id, member);
        }
        Ok(())
    }

    fn check_room(&self, turn: &Turn<'_>, known: Option<&str>, member: &Member) -> Result<()> {
        let old = known.and_then(|id| self.members.get(id));
        let has_seat = match self.state {
            // Members that do not come back will be dropped, so only those that have count.
            State::Preparing { .. } => {
                old.is_some_and(|old| old.joining.is_some())
                    || self.members.joining() < turn.settings.max_size
            }
            _ => old.is_some() || self.members.len() < turn.settings.max_size,
        };
        let growth = member.bytes("").saturating_sub(old.map_or(0, |old| old.bytes("")));
        let taken = self.members.bytes() + self.pending.len() * PENDING_BYTES;
        let fits = growth <= MAX_GROUP_BYTES.saturating_sub(taken).min(turn.room);
        if has_seat && fits { Ok(()) } else { Err(Error::GroupMaxSizeReached) }
    }

    fn check_protocols(&self, protocol_type: &str, protocols: &[Protocol]) -> Result<()> {
        let is_same_type = match self.is_empty() {
            true => !protocol_type.is_empty(),
            false => protocol_type == &*self.protocol_type,
        };
        let shares_one = protocols.iter().any(|protocol| self.members.all_support(&protocol.name));
        if is_same_type && shares_one { Ok(()) } else { Err(Error::InconsistentGroupProtocol) }
    }

    fn add(&mut self, turn: &mut Turn<'_>, id: Text, mut member: Member, protocol_type: Text) {
        if let State::Preparing { gathering: Some(gathering), .. } = &mut self.state {
            gathering.has_newcomer = true;
        }
        member.expires_at = turn.deadline_in(NEWCOMER_TIMEOUT_MS);
        self.protocol_type = protocol_type;
        self.leader.get_or_insert_with(|| id.clone());
        self.members.insert(id, member);
        self.rebalance(turn);
    }

    /// A member that has not changed has merely missed its answer. But a stable group's leader
    /// rejoins because it wants to assign again.
    fn rejoin(&mut self, turn: &mut Turn<'_>, id: Text, member: Member) {
        let is_leader = self.leader.as_ref() == Some(&id);
        let is_same = self.members.get(&id).is_some_and(|old| old.protocols == member.protocols);
        let is_repeat = is_same
            && (self.state == State::Completing || (self.state == State::Stable && !is_leader));
        match member.joining {
            Some(ticket) if is_repeat => turn.answer(ticket, Answer::Joined(self.joined(&id))),
            _ => {
                self.replace(turn, &id, id.clone(), member, Error::RebalanceInProgress);
                self.rebalance(turn);
            }
        }
    }

    /// A static member's restart leaves a stable group as it is, unless that changes the protocol.
    fn take_over(
        &mut self,
        turn: &mut Turn<'_>,
        old_id: &Text,
        id: Text,
        member: Member,
        can_skip_assignment: bool,
    ) {
        let ticket = member.joining;
        let was_leader = self.leader.as_ref() == Some(old_id);
        self.replace(turn, old_id, id.clone(), member, Error::FencedInstanceId);
        self.members.renew(turn, &id);
        self.unsynced.0.remove(old_id);
        if was_leader {
            self.leader = Some(id.clone());
        }
        let is_undisturbed =
            self.state == State::Stable && self.members.elect_protocol() == self.protocol;
        let Some(ticket) = ticket.filter(|_| is_undisturbed) else { return self.rebalance(turn) };

        self.members.update_all(|_, member| member.joining = None);
        self.record(turn);
        let mut joined = self.joined(&id);
        if was_leader && can_skip_assignment {
            joined.skip_assignment = true;
        } else if was_leader {
            // Told that it leads, it would make an assignment that nobody would get.
            (joined.leader, joined.members) = (old_id.clone(), Vec::new());
        }
        turn.answer(ticket, Answer::Joined(joined));
    }

    /// Whatever the old one was waiting for gets `error`.
    fn replace(&mut self, turn: &mut Turn<'_>, old_id: &Text, id: Text, new: Member, error: Error) {
        let mut old = self.members.remove(old_id).expect("the caller found it");
        old.dismiss(turn, old_id, error);
        let Member { instance_id, assignment, expires_at, is_new, .. } = old;
        self.members.insert(id, Member { instance_id, assignment, expires_at, is_new, ..new });
    }

    /// What a member of this generation is told.
    pub(super) fn joined(&self, id: &Text) -> Joined {
        let leader = self.leader.clone().unwrap_or_default();
        let describe = |(id, member): (&Text, &Member)| JoinedMember {
            member: MemberRef { id: id.clone(), instance_id: member.instance_id.clone() },
            metadata: self.metadata_of(member),
        };
        Joined {
            error: None,
            member_id: id.clone(),
            generation: self.generation,
            protocol_type: Some(self.protocol_type.clone()),
            protocol: self.protocol.clone(),
            skip_assignment: false,
            members: if leader == *id {
                self.members.iter().map(describe).collect()
            } else {
                Vec::new()
            },
            leader,
        }
    }

    /// For this generation's protocol.
    pub(super) fn metadata_of(&self, member: &Member) -> Bytes {
        self.protocol
            .as_ref()
            .and_then(|protocol| member.metadata(protocol))
            .cloned()
            .unwrap_or_default()
    }
}
