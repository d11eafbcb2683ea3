//! Who is in a group, under whichever protocol it uses, and when it changes from one to the other.

use std::collections::BTreeSet;
use std::mem;

use skidway_config::GroupSettings;

use crate::classic::ClassicGroup;
use crate::consumer::ConsumerGroup;
use crate::embedded::CONSUMER_TYPE;
use crate::record::Record;
use crate::turn::Turn;
use crate::{
    Answer, Commit, ConsumerDescription, Description, Error, Heartbeat, Join, Joined, MemberRef,
    Refusal, Result, Standing, Sync, Text, Ticket,
};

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
    Classic(Box<ClassicGroup>),
    Consumer(Box<ConsumerGroup>),
}

/// That of a group that has only offsets.
impl Default for Membership {
    fn default() -> Self {
        Self::Classic(Box::default())
    }
}

impl Membership {
    /// Whether it has no record and nobody about to join.
    pub(crate) fn is_blank(&self) -> bool {
        match self {
            Self::Classic(group) => group.is_blank(),
            Self::Consumer(_) => false,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Classic(group) => group.is_empty(),
            Self::Consumer(group) => group.is_empty(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Classic(group) => group.len(),
            Self::Consumer(group) => group.len(),
        }
    }

    /// Whether it is empty, and nobody is about to join.
    pub(crate) fn is_abandoned(&self) -> bool {
        match self {
            Self::Classic(group) => group.is_empty() && !group.expects_members(),
            Self::Consumer(group) => group.is_empty(),
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Classic(group) => group.bytes(),
            Self::Consumer(group) => group.bytes(),
        }
    }

    /// Starts every member's session, once the log is replayed.
    pub(crate) fn resume(&mut self, turn: &mut Turn<'_>) {
        match self {
            Self::Classic(group) => group.resume(turn),
            Self::Consumer(group) => group.resume(turn),
        }
    }

    /// Acts on the deadlines that have come, and asks to be woken for the rest.
    pub(crate) fn expire(&mut self, turn: &mut Turn<'_>) {
        match self {
            Self::Classic(group) => group.expire(turn),
            Self::Consumer(group) => {
                let overdue = group.overdue(turn);
                self.expel(turn, overdue);
            }
        }
    }

    /// Deletes its records.
    pub(crate) fn delete(&mut self, turn: &mut Turn<'_>) {
        match mem::take(self) {
            Self::Classic(_) => turn.write(Record::Classic(None)),
            Self::Consumer(group) => group.erase(turn),
        }
    }

    pub(crate) fn join(&mut self, turn: &mut Turn<'_>, join: Join, ticket: Ticket) {
        match self {
            Self::Classic(group) => group.join(turn, join, ticket),
            Self::Consumer(group) if group.is_empty() && join.member.id.is_empty() => {
                self.delete(turn);
                self.join(turn, join, ticket);
            }
            Self::Consumer(group) => {
                let id = join.member.id.clone();
                let joined = match group.is_empty() {
                    true => Err(Error::UnknownMemberId),
                    false => group.classic_join(turn, join),
                };
                turn.answer(
                    ticket,
                    Answer::Joined(joined.unwrap_or_else(|error| Joined::refused(error, id))),
                );
                // It may have taken the place of the last member of the other kind.
                self.expel(turn, BTreeSet::new());
            }
        }
    }

    pub(crate) fn sync(&mut self, turn: &mut Turn<'_>, sync: Sync, ticket: Ticket) {
        match self {
            Self::Classic(group) => group.sync(turn, sync, ticket),
            Self::Consumer(group) => {
                let synced = group.classic_sync(turn, sync);
                turn.answer(ticket, Answer::Synced(synced));
            }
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
            Self::Consumer(group) => group.classic_heartbeat(turn, member, generation),
        }
    }

    pub(crate) fn consumer_heartbeat(
        &mut self,
        turn: &mut Turn<'_>,
        beat: Heartbeat,
    ) -> std::result::Result<Standing, Refusal> {
        match self {
            Self::Classic(classic) if beat.is_joining() => {
                let mut group = ConsumerGroup::upgraded(turn, classic)?;
                let admitted = group.admit(turn, beat)?;
                mem::take(classic).erase(turn);
                group.establish(turn);
                let standing = group.beat(turn, admitted);
                *self = Self::Consumer(Box::new(group));
                Ok(standing)
            }
            Self::Classic(_) => Err(Refusal::new(
                Error::GroupIdNotFound,
                "There is no consumer group with this id.",
            )),
            Self::Consumer(group) if beat.is_leaving() => {
                let (standing, gone) = group.part(turn, beat)?;
                self.expel(turn, gone);
                Ok(standing)
            }
            Self::Consumer(group) => {
                let admitted = group.admit(turn, beat)?;
                Ok(group.beat(turn, admitted))
            }
        }
    }

    pub(crate) fn leave(&mut self, turn: &mut Turn<'_>, members: &[MemberRef]) -> Vec<Result<()>> {
        match self {
            Self::Classic(group) => group.leave(turn, members),
            Self::Consumer(group) => {
                let (outcomes, gone) = group.leavers(members);
                self.expel(turn, gone);
                outcomes
            }
        }
    }

    pub(crate) fn admit_commit(&mut self, turn: &mut Turn<'_>, commit: &Commit) -> Result<()> {
        let Caller { member, generation, .. } = &commit.caller;
        let is_anonymous = *generation < 0 && member.id.is_empty() && member.instance_id.is_none();
        match self {
            // Before KIP-447, a producer said nothing of its consumer.
            _ if is_anonymous && turn.output.producer.is_some() && !self.is_empty() => Ok(()),
            Self::Classic(group) => group.admit_commit(turn, &commit.caller),
            Self::Consumer(group) => group.admit_commit(commit),
        }
    }

    pub(crate) fn admit_fetch(&self, caller: &Caller) -> Result<()> {
        match self {
            Self::Classic(_) => Ok(()),
            Self::Consumer(group) => group.admit_fetch(caller),
        }
    }

    pub(crate) fn admit_offset_deletion(&self) -> Result<()> {
        match self {
            Self::Classic(group) => group.admit_offset_deletion(),
            Self::Consumer(_) => Ok(()),
        }
    }

    /// A test of whether some member may be reading a topic.
    pub(crate) fn subscription(&self) -> Box<dyn Fn(&str) -> bool + '_> {
        match self {
            Self::Classic(group) => Box::new(group.subscription()),
            Self::Consumer(group) => Box::new(|topic| group.reads(topic)),
        }
    }

    /// The wall time from which offsets of other topics age, if that is later than their commits.
    /// `None` while none may expire.
    pub(crate) fn settled_since(&self) -> Option<i64> {
        match self {
            Self::Classic(group) => group.settled_since(),
            Self::Consumer(_) => Some(i64::MIN),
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
            Self::Consumer(group) => Listing {
                id,
                protocol_type: CONSUMER_TYPE.into(),
                state: group.state_name(),
                kind: "consumer",
            },
        }
    }

    /// `None` unless it is a classic group.
    pub(crate) fn describe_classic(&self) -> Option<Description> {
        match self {
            Self::Classic(group) => Some(group.describe()),
            Self::Consumer(_) => None,
        }
    }

    pub(crate) fn describe_consumer(
        &self,
        settings: &GroupSettings,
    ) -> Option<ConsumerDescription> {
        match self {
            Self::Classic(_) => None,
            Self::Consumer(group) => Some(group.describe(settings)),
        }
    }

    /// Removes members of a consumer group, which turns classic if all the rest are.
    fn expel(&mut self, turn: &mut Turn<'_>, ids: BTreeSet<Text>) {
        let Self::Consumer(group) = self else { return };
        if let Some(record) = group.downgraded(turn, &ids) {
            self.delete(turn);
            turn.write(Record::Classic(Some(record.clone())));
            let mut group = ClassicGroup::from(record);
            group.succeed(turn, &ids);
            *self = Self::Classic(Box::new(group));
        } else if !ids.is_empty() {
            group.expel(turn, &ids);
        }
    }
}
