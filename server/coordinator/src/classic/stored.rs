//! A classic group as its record, and back; and as it turns into a consumer group, and back.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::roster::Member;
use super::{ClassicGroup, Join, MemberRef, Protocol, State};
use crate::record::{ClassicRecord, ClassicRecordMember, Record};
use crate::turn::Turn;
use crate::{Error, Text};

impl ClassicGroup {
    /// It must be stable or empty.
    pub(super) fn record(&mut self, turn: &mut Turn<'_>) {
        let members = self.members.iter().map(|(id, member)| ClassicRecordMember {
            id: id.clone(),
            instance_id: member.instance_id.clone(),
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            rebalance_timeout_ms: member.rebalance_timeout_ms,
            session_timeout_ms: member.session_timeout_ms,
            metadata: self.metadata_of(member),
            assignment: member.assignment.clone(),
        });
        turn.write(Record::Classic(Some(ClassicRecord {
            protocol_type: self.protocol_type.clone(),
            generation: self.generation,
            protocol: self.protocol.clone(),
            leader: self.leader.clone(),
            since_ms: self.since_ms,
            members: members.collect(),
        })));
        self.exists = true;
    }

    /// Gives each member a whole session in which to find its coordinator again.
    pub(crate) fn resume(&mut self, turn: &mut Turn<'_>) {
        self.exists = true;
        self.members.update_all(|_, member| member.renew(turn));
        if self.members.len() > turn.settings.max_size {
            self.rebalance(turn);
        }
    }

    /// Carries on from a consumer group, without the members that were leaving it.
    pub(crate) fn succeed(&mut self, turn: &mut Turn<'_>, gone: &BTreeSet<Text>) {
        self.resume(turn);
        gone.iter().for_each(|id| self.remove(turn, id));
        if !gone.is_empty() {
            self.rebalance(turn);
        }
    }

    pub(crate) fn generation(&self) -> i32 {
        self.generation
    }

    /// Each as it last joined, with its assignment.
    pub(crate) fn members(&self) -> impl Iterator<Item = (Join, &Bytes)> {
        self.members.iter().map(|(id, member)| {
            let join = Join {
                member: MemberRef { id: id.clone(), instance_id: member.instance_id.clone() },
                client_id: member.client_id.clone(),
                client_host: member.client_host.clone(),
                session_timeout_ms: member.session_timeout_ms,
                rebalance_timeout_ms: member.rebalance_timeout_ms,
                protocol_type: self.protocol_type.clone(),
                protocols: member.protocols.clone(),
                takes_id_first: false,
                can_skip_assignment: false,
            };
            (join, &member.assignment)
        })
    }

    /// Deletes its record. Members that are waiting are told to join again.
    pub(crate) fn erase(mut self, turn: &mut Turn<'_>) {
        self.members.update_all(|id, member| member.dismiss(turn, id, Error::RebalanceInProgress));
        if self.exists {
            turn.write(Record::Classic(None));
        }
    }
}

impl From<ClassicRecord> for ClassicGroup {
    fn from(record: ClassicRecord) -> Self {
        let ClassicRecord { protocol_type, generation, protocol, leader, since_ms, members } =
            record;
        let state = if members.is_empty() { State::Empty } else { State::Stable };
        let mut group = Self {
            state,
            since_ms,
            generation,
            protocol_type,
            protocol,
            leader,
            exists: true,
            ..Self::default()
        };
        for stored in members {
            let name = group.protocol.clone().unwrap_or_default();
            let member = Member {
                instance_id: stored.instance_id,
                client_id: stored.client_id,
                client_host: stored.client_host,
                session_timeout_ms: stored.session_timeout_ms,
                rebalance_timeout_ms: stored.rebalance_timeout_ms,
                protocols: vec![Protocol { name, metadata: stored.metadata }],
                assignment: stored.assignment,
                expires_at: 0,
                is_new: false,
                joining: None,
                syncing: None,
            };
            group.members.insert(stored.id, member);
        }
        group
    }
}
