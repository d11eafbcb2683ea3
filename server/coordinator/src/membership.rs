//! Who is in a group, under whichever protocol it uses.

use crate::classic::ClassicGroup;
use crate::record::Record;
use crate::turn::Turn;
use crate::{Commit, Description, Join, MemberRef, Result, Sync, Text, Ticket};

/// Who a request says that it is from. Outside any group, the id is empty and the generation -1.
#[derive(Clone, Debug)]
pub struct Caller {
    pub member: MemberRef,
    /// Or member epoch.
    pub generation: i32,
    /// Whether the request's version has the consumer protocol's errors.
    pub knows_member_epochs: bool,
}

/// A group as ListGroups shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    pub id: Text,
    pub protocol_type: Text,
    pub state: &'static str,
    pub kind: &'static str,
}

#[derive(Debug)]
pub(crate) enum Membership {
    Classic(ClassicGroup),
}

/// That of a group that has only offsets.
impl Default for Membership {
    fn default() -> Self {
        Self::Classic(ClassicGroup::default())
    }
}

impl Membership {
    /// Whether it has no record and nobody about to join.
    pub(crate) fn is_blank(&self) -> bool {
        match self {
            Self::Classic(group) => group.is_blank(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Classic(group) => group.is_empty(),
        }
    }

    /// Whether it is empty, and nobody is about to join.
    pub(crate) fn is_abandoned(&self) -> bool {
        match self {
            Self::Classic(group) => group.is_empty() && !group.expects_members(),
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Classic(group) => group.bytes(),
        }
    }

    pub(crate) fn replay(&mut self, record: Record) {
        match record {
            Record::Classic(record) => {
                *self = Self::Classic(record.map(ClassicGroup::from).unwrap_or_default())
            }
            Record::Offset { .. } => unreachable!("the group keeps its offsets"),
        }
    }

    /// Starts every member's session, once the log is replayed.
    pub(crate) fn resume(&mut self, turn: &mut Turn<'_>) {
        match self {
            Self::Classic(group) => group.resume(turn),
        }
    }

    /// Acts on the deadlines that have come, and asks to be woken for the rest.
    pub(crate) fn expire(&mut self, turn: &mut Turn<'_>) {
        match self {
            Self::Classic(group) => group.expire(turn),
        }
    }

    /// It must be empty.
    pub(crate) fn delete(&mut self, turn: &mut Turn<'_>) {
        match std::mem::take(self) {
            Self::Classic(_) => turn.write(&Record::Classic(None)),
        }
    }

    pub(crate) fn join(&mut self, turn: &mut Turn<'_>, join: Join, ticket: Ticket) {
        match self {
            Self::Classic(group) => group.join(turn, join, ticket),
        }
    }

    pub(crate) fn sync(&mut self, turn: &mut Turn<'_>, sync: Sync, ticket: Ticket) {
        match self {
            Self::Classic(group) => group.sync(turn, sync, ticket),
        }
    }

    pub(crate) fn heartbeat(
        &mut self,
        turn: &mut Turn<'_>,
        member: &MemberRef,
        generation: i32,
    ) -> Result<()> {
        match self {
            Self::Classic(group) => group.heartbeat(turn, member, generation),
        }
    }

    pub(crate) fn leave(&mut self, turn: &mut Turn<'_>, members: &[MemberRef]) -> Vec<Result<()>> {
        match self {
            Self::Classic(group) => group.leave(turn, members),
        }
    }

    pub(crate) fn admit_commit(&mut self, turn: &mut Turn<'_>, commit: &Commit) -> Result<()> {
        match self {
            Self::Classic(group) => group.admit_commit(turn, &commit.caller),
        }
    }

    pub(crate) fn admit_fetch(&self, _caller: &Caller) -> Result<()> {
        match self {
            Self::Classic(_) => Ok(()),
        }
    }

    pub(crate) fn admit_offset_deletion(&self) -> Result<()> {
        match self {
            Self::Classic(group) => group.admit_offset_deletion(),
        }
    }

    /// A test of whether some member may be reading a topic.
    pub(crate) fn subscription(&self) -> Box<dyn Fn(&str) -> bool + '_> {
        match self {
            Self::Classic(group) => Box::new(group.subscription()),
        }
    }

    /// The wall time from which offsets of other topics age, if that is later than their commits.
    /// `None` while none may expire.
    pub(crate) fn settled_since(&self) -> Option<i64> {
        match self {
            Self::Classic(group) => group.settled_since(),
        }
    }

    pub(crate) fn listing(&self, id: Text) -> Listing {
        match self {
            Self::Classic(group) => Listing {
                id,
                protocol_type: group.protocol_type().clone(),
                state: group.state_name(),
                kind: "classic",
            },
        }
    }

    /// `None` unless it is a classic group.
    pub(crate) fn describe_classic(&self) -> Option<Description> {
        match self {
            Self::Classic(group) => Some(group.describe()),
        }
    }
}
