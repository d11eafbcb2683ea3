//! The classic protocol: members join, one of them assigns, and all sync.
//!
//! ```text
//! Empty -> Preparing --(all have joined)--> Completing --(the leader syncs)--> Stable
//!            ^                                  |                                |
//!            +------------(a member comes, goes or changes)----------------------+
//! ```
//!
//! A rebalance under way is not durable. The group is recorded whole when it is first joined and
//! when it becomes stable or empty, so a restart takes it back to then. No assignment leaves before
//! its record is stored.

mod describe;
mod join;
mod rebalance;
mod roster;
mod stored;
mod sync;

use std::collections::{BTreeMap, BTreeSet};

pub use self::describe::{DescribedMember, Description};
pub use self::join::{Join, Joined, JoinedMember};
use self::roster::Roster;
pub use self::roster::{MemberRef, Protocol};
pub use self::sync::{Sync, Synced};
use crate::embedded::{CONSUMER_TYPE, subscribed_topics};
use crate::turn::Turn;
use crate::{Caller, Error, Result, Text};

/// What an id that is not yet in use takes, at most.
const PENDING_BYTES: usize = 1200;

#[derive(Debug, Default)]
pub(crate) struct ClassicGroup {
    state: State,
    /// The wall time at which it entered that state.
    since_ms: i64,
    generation: i32,
    /// Empty until its first member.
    protocol_type: Text,
    /// The one that this generation chose.
    protocol: Option<Text>,
    leader: Option<Text>,
    members: Roster,
    /// Ids that were given out and have not yet been joined with, and when each lapses.
    pending: BTreeMap<Text, i64>,
    /// The members of this generation that have not asked for their assignments, and their deadline.
    unsynced: (BTreeSet<Text>, i64),
    /// Since a first join or commit. Left with nothing, it still lasts until the next sweep.
    exists: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Empty,
    Preparing {
        deadline: i64,
        gathering: Option<Gathering>,
    },
    Completing,
    Stable,
}

/// An empty group does not know who is coming. It waits for as long as members keep arriving.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Gathering {
    at_most_until: i64,
    has_newcomer: bool,
}

impl ClassicGroup {
    pub(crate) fn is_blank(&self) -> bool {
        !self.exists
    }

    pub(crate) fn len(&self) -> usize {
        self.members.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.state == State::Empty
    }

    pub(crate) fn expects_members(&self) -> bool {
        !self.pending.is_empty()
    }

    pub(crate) fn protocol_type(&self) -> &Text {
        &self.protocol_type
    }

    pub(crate) fn bytes(&self) -> usize {
        self.members.bytes() + self.members.assigned_bytes() + self.pending.len() * PENDING_BYTES
    }

    pub(crate) fn heartbeat(
        &mut self,
        turn: &mut Turn<'_>,
        member: &MemberRef,
        generation: i32,
    ) -> Result<()> {
        self.check_generation(member, generation)?;
        self.members.renew(turn, &member.id);
        match self.state {
            State::Preparing { .. } => Err(Error::RebalanceInProgress),
            _ => Ok(()),
        }
    }

    /// An operator's tool names a static member by its instance id alone.
    pub(crate) fn leave(&mut self, turn: &mut Turn<'_>, members: &[MemberRef]) -> Vec<Result<()>> {
        let (count, pending) = (self.members.len(), self.pending.len());
        let outcomes = members.iter().map(|member| {
            if self.pending.remove(&member.id).is_some() {
                return Ok(());
            }
            let id = match (&*member.id, &member.instance_id) {
                ("", Some(instance)) => {
                    self.members.holder(instance).cloned().ok_or(Error::UnknownMemberId)?
                }
                _ => self.members.check(member).map(|()| member.id.clone())?,
            };
            self.remove(turn, &id);
            Ok(())
        });
        let outcomes = outcomes.collect();
        if self.members.len() < count {
            self.rebalance(turn);
        } else if self.pending.len() < pending {
            self.complete_if_all_joined(turn);
        }
        outcomes
    }

    /// A member may commit until it rejoins, so that it can save its place before it lets go.
    pub(crate) fn admit_commit(&mut self, turn: &mut Turn<'_>, caller: &Caller) -> Result<()> {
        if caller.generation < 0 && self.is_empty() {
            self.exists = true;
            return Ok(());
        }
        self.check_generation(&caller.member, caller.generation)?;
        if turn.output.producer.is_some() {
            return Ok(());
        }
        if self.state == State::Completing {
            return Err(Error::RebalanceInProgress);
        }
        self.members.renew(turn, &caller.member.id);
        Ok(())
    }

    /// There is no telling what other kinds of member are reading.
    pub(crate) fn admit_offset_deletion(&self) -> Result<()> {
        if self.is_empty() || self.is_of_consumers() { Ok(()) } else { Err(Error::NonEmptyGroup) }
    }

    /// Members that do not say what they read may be reading anything.
    pub(crate) fn subscription(&self) -> impl Fn(&str) -> bool {
        let topics = self.members.iter().try_fold(BTreeSet::new(), |mut topics, (_, member)| {
            let metadata =
                member.metadata(self.protocol.as_deref().filter(|_| self.is_of_consumers())?)?;
            topics.extend(subscribed_topics(metadata)?);
            Some(topics)
        });
        move |topic| topics.as_ref().is_none_or(|topics| topics.contains(topic))
    }

    pub(crate) fn settled_since(&self) -> Option<i64> {
        match self.state {
            State::Empty => Some(self.since_ms),
            State::Stable => Some(i64::MIN),
            State::Preparing { .. } | State::Completing => None,
        }
    }

    fn is_of_consumers(&self) -> bool {
        &*self.protocol_type == CONSUMER_TYPE
    }

    fn check_generation(&self, member: &MemberRef, generation: i32) -> Result<()> {
        self.members.check(member)?;
        if generation == self.generation { Ok(()) } else { Err(Error::IllegalGeneration) }
    }

    fn enter(&mut self, turn: &Turn<'_>, state: State) {
        (self.state, self.since_ms) = (state, turn.now.wall_ms);
    }

    /// The caller goes on to rebalance.
    fn remove(&mut self, turn: &mut Turn<'_>, id: &Text) {
        if let Some(mut member) = self.members.remove(id) {
            member.dismiss(turn, &Text::default(), Error::UnknownMemberId);
        }
        self.unsynced.0.remove(id);
        self.leader.take_if(|leader| leader == id);
    }
}
