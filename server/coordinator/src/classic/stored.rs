//! A classic group as its record, and back.

use super::roster::Member;
use super::{ClassicGroup, Protocol, State};
use crate::record::{ClassicRecord, ClassicRecordMember, Record};
use crate::turn::Turn;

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
        turn.write(&Record::Classic(Some(ClassicRecord {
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
