//! Syncing: the leader brings the assignments, and each member takes its own.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{ClassicGroup, MemberRef, State};
use crate::turn::Turn;
use crate::{Answer, Error, MAX_GROUP_BYTES, Result, Text, Ticket};

#[derive(Clone, Debug)]
pub struct Sync {
    pub member: MemberRef,
    pub generation: i32,
    /// Each is checked if it is given.
    pub protocol_type: Option<Text>,
    pub protocol: Option<Text>,
    /// By member id. Only the leader's count.
    pub assignments: BTreeMap<Text, Bytes>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synced {
    pub protocol_type: Text,
    pub protocol: Option<Text>,
    pub assignment: Bytes,
}

impl ClassicGroup {
    pub(crate) fn sync(&mut self, turn: &mut Turn<'_>, sync: Sync, ticket: Ticket) {
        if let Err(error) = self.try_sync(turn, sync, ticket) {
            turn.answer(ticket, Answer::Synced(Err(error)));
        }
    }

    fn try_sync(&mut self, turn: &mut Turn<'_>, sync: Sync, ticket: Ticket) -> Result<()> {
        self.check_generation(&sync.member, sync.generation)?;
        if sync.protocol_type.is_some_and(|given| given != self.protocol_type)
            || (sync.protocol.is_some() && sync.protocol != self.protocol)
        {
            return Err(Error::InconsistentGroupProtocol);
        }
        let id = &sync.member.id;
        match self.state {
            State::Empty | State::Preparing { .. } => return Err(Error::RebalanceInProgress),
            State::Stable => {
                let assignment = self.members.get(id).map(|member| member.assignment.clone());
                let (protocol_type, protocol) = (self.protocol_type.clone(), self.protocol.clone());
                let synced =
                    Synced { protocol_type, protocol, assignment: assignment.unwrap_or_default() };
                turn.answer(ticket, Answer::Synced(Ok(synced)));
            }
            State::Completing => {
                let assignments = (self.leader.as_ref() == Some(id)).then_some(sync.assignments);
                if assignments.iter().flat_map(BTreeMap::values).map(Bytes::len).sum::<usize>()
                    > MAX_GROUP_BYTES.min(self.members.assigned_bytes() + turn.room)
                {
                    return Err(Error::GroupMaxSizeReached);
                }
                if let Some(earlier) = self.members.park_sync(id, ticket) {
                    turn.answer(earlier, Answer::Synced(Err(Error::RebalanceInProgress)));
                }
                if let Some(assignments) = assignments {
                    self.assign(turn, assignments);
                }
            }
        }
        self.unsynced.0.remove(id);
        Ok(())
    }

    /// A member that the leader leaves out gets nothing.
    fn assign(&mut self, turn: &mut Turn<'_>, mut assignments: BTreeMap<Text, Bytes>) {
        self.members.update_all(|id, member| {
            member.assignment = assignments.remove(id).unwrap_or_default();
            if let Some(ticket) = member.syncing.take() {
                let (protocol_type, protocol) = (self.protocol_type.clone(), self.protocol.clone());
                let synced =
                    Synced { protocol_type, protocol, assignment: member.assignment.clone() };
                turn.answer(ticket, Answer::Synced(Ok(synced)));
                member.renew(turn);
            }
        });
        self.enter(turn, State::Stable);
        self.record(turn);
    }
}
