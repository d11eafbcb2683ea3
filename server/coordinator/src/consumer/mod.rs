//! The consumer protocol (KIP-848): the coordinator assigns, and each member catches up on its own.
//!
//! ```text
//! group epoch       rises when members, subscriptions or topics change
//! assignment epoch  follows it at a heartbeat, when each member gets a new target
//! member epoch      follows that, once the member has let go of what is not in its target
//! ```
//!
//! A member is given a partition only when no other holds it. Every change is recorded as it is
//! made, so a restart loses nothing but deadlines.

mod classic_members;
mod describe;
mod heartbeat;
mod interest;
mod member;
mod migration;
mod roster;
mod stored;
mod target;
mod viewer;

use std::collections::BTreeSet;

pub use self::describe::{ConsumerDescription, DescribedConsumer};
pub use self::heartbeat::{Heartbeat, Refusal, Standing};
use self::interest::Interest;
use self::member::Member;
pub(crate) use self::member::{Claims, ClassicProfile, Holding, Profile, Progress, Subscription};
use self::roster::Roster;
pub(crate) use self::stored::StoredGroup;
pub use self::viewer::Viewer;
use crate::record::ConsumerRecord;
use crate::turn::Turn;
use crate::{Caller, Commit, Error, MAX_GROUP_BYTES, MemberRef, Partitions, Result, Text};

/// A member's epoch 0 means that it is joining, so a group's epochs start above that.
const FIRST_EPOCH: i32 = 1;

#[derive(Debug)]
pub(crate) struct ConsumerGroup {
    epoch: i32,
    /// Of the subscribed topics, as they were when the epoch began.
    fingerprint: i64,
    assignment_epoch: i32,
    /// The steady time before which it is not assigned again.
    rests_until: i64,
    members: Roster,
    interest: Interest,
}

impl Default for ConsumerGroup {
    fn default() -> Self {
        Self {
            epoch: FIRST_EPOCH,
            fingerprint: 0,
            assignment_epoch: FIRST_EPOCH,
            rests_until: i64::MIN,
            members: Roster::default(),
            interest: Interest::default(),
        }
    }
}

impl ConsumerGroup {
    pub(crate) fn len(&self) -> usize {
        self.members.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.members.bytes() + self.members.assigned_bytes() + self.interest.bytes()
    }

    /// The members whose sessions have ended, or that have kept the group waiting for too long.
    pub(crate) fn overdue(&self, turn: &mut Turn<'_>) -> BTreeSet<Text> {
        let overdue = self.members.iter().filter(|(_, member)| {
            turn.is_past(member.expires_at) || member.due_at.is_some_and(|at| turn.is_past(at))
        });
        overdue.map(|(id, _)| id.clone()).collect()
    }

    /// They must be members. What they held is free at once.
    pub(crate) fn expel(&mut self, turn: &mut Turn<'_>, ids: &BTreeSet<Text>) {
        for id in ids {
            let member = self.remove(turn, id);
            self.interest.remove(&member.profile.subscription);
        }
        self.interest.follow(turn.now.image);
        self.begin_epoch(turn);
        if self.is_empty() {
            self.assignment_epoch = self.epoch;
            turn.write(ConsumerRecord::AssignmentEpoch(Some((self.epoch, 0))));
        }
    }

    /// A commit may cross the reply that raises its member's epoch. It still counts if the member
    /// has held each of its partitions ever since the epoch that it names (KIP-1251).
    pub(crate) fn admit_commit(&self, commit: &Commit) -> Result<()> {
        let Caller { member, generation, knows_member_epochs } = &commit.caller;
        if *generation < 0 && self.is_empty() {
            return Ok(());
        }
        let member = self.members.get(&member.id).ok_or(Error::UnknownMemberId)?;
        if !member.is_classic() && !knows_member_epochs {
            return Err(Error::UnsupportedVersion);
        }
        let has_held_all = || {
            commit.offsets.iter().all(|offset| {
                let since = member.holding.since(&(offset.topic_id, offset.partition));
                since.is_some_and(|since| (since..member.holding.epoch).contains(generation))
            })
        };
        member.check_epoch(*generation).or_else(|error| has_held_all().then_some(()).ok_or(error))
    }

    pub(crate) fn admit_fetch(&self, caller: &Caller) -> Result<()> {
        if caller.member.id.is_empty() && caller.generation < 0 {
            return Ok(());
        }
        let member = self.members.get(&caller.member.id).ok_or(Error::UnknownMemberId)?;
        member.check_epoch(caller.generation)
    }

    /// Whether a member subscribes to the topic, by name or by pattern.
    pub(crate) fn reads(&self, topic: &str) -> bool {
        self.interest.includes(topic)
    }

    /// Whether a member with this profile fits, in place of `old` if it replaces one.
    fn has_room(&self, turn: &Turn<'_>, old: Option<&Member>, id: &str, new: &Profile) -> bool {
        let growth = match old {
            Some(old) if old.profile == *new => return true,
            Some(old) => new.bytes(id).saturating_sub(old.profile.bytes(id)),
            None if self.members.len() >= turn.settings.consumer_max_size => return false,
            None => new.bytes(id),
        };
        growth <= MAX_GROUP_BYTES.saturating_sub(self.members.bytes()).min(turn.room)
    }

    /// Brings a member in, or up to date, and the group's epoch and targets with it.
    /// `known` is the id that it has had, which differs if it is a static member's next process.
    fn enrol(&mut self, turn: &mut Turn<'_>, known: Option<&Text>, id: &Text, profile: Profile) {
        if let Some(old_id) = known.filter(|&old_id| old_id != id) {
            let mut member = self.remove(turn, old_id);
            (member.holding.epoch, member.holding.previous_epoch) = (0, 0);
            member.record(turn, id);
            self.members.insert(id.clone(), member);
        }
        let is_unrecorded = self.epoch == FIRST_EPOCH && self.is_empty();
        let mut has_changed = false;
        if self.members.get(id).is_none_or(|member| member.profile != profile) {
            let (assignor, has_a_vote) = (self.assignor(turn.settings), profile.classic.is_none());
            let old = self.members.remove(id);
            let subscription = old.as_ref().map(|old| &old.profile.subscription);
            if subscription != Some(&profile.subscription) {
                self.interest.add(&profile.subscription);
                subscription.into_iter().for_each(|old| self.interest.remove(old));
                has_changed = subscription.is_some() || !profile.subscription.is_empty();
            }
            turn.write(ConsumerRecord::Profile(id.clone(), Some(profile.clone())));
            self.members.insert(id.clone(), Member { profile, ..old.unwrap_or_default() });
            has_changed |= has_a_vote && assignor != self.assignor(turn.settings);
        }
        self.interest.follow(turn.now.image);
        if has_changed || self.is_outdated() {
            self.begin_epoch(turn);
        } else if is_unrecorded {
            self.record_epoch(turn);
        }
        self.assign_if_due(turn);
    }

    /// Whether the subscribed topics have changed in this epoch.
    fn is_outdated(&self) -> bool {
        self.fingerprint != self.interest.fingerprint()
    }

    fn begin_epoch(&mut self, turn: &mut Turn<'_>) {
        self.epoch = self.epoch.checked_add(1).unwrap_or(FIRST_EPOCH + 1);
        self.fingerprint = self.interest.fingerprint();
        self.record_epoch(turn);
    }

    fn record_epoch(&self, turn: &mut Turn<'_>) {
        turn.write(ConsumerRecord::Epoch(Some((self.epoch, self.fingerprint))));
    }

    /// Takes a member as far towards its target as it can go. Says whether its partitions changed.
    fn reconcile(&mut self, turn: &mut Turn<'_>, id: &Text, owned: Option<&Partitions>) -> bool {
        let member = &self.members[id];
        let is_held = |partition: &_| self.members.is_held(partition);
        let Some(next) = member.next_holding(self.assignment_epoch, owned, is_held) else {
            return false;
        };
        let has_changed = next.assigned.keys().ne(member.holding.assigned.keys());
        self.hold(turn, id, next);
        has_changed
    }

    fn hold(&mut self, turn: &mut Turn<'_>, id: &Text, holding: Holding) {
        turn.write(ConsumerRecord::Holding(id.clone(), Some(holding.clone())));
        self.members.set_holding(id, holding);
        let is_revoking = !self.members[id].holding.revoking.is_empty();
        self.members.set_due(turn, id, is_revoking);
    }

    /// Leaves its subscription for the caller to drop or hand on.
    fn remove(&mut self, turn: &mut Turn<'_>, id: &Text) -> Member {
        turn.write(ConsumerRecord::Holding(id.clone(), None));
        turn.write(ConsumerRecord::Target(id.clone(), None));
        turn.write(ConsumerRecord::Profile(id.clone(), None));
        self.members.remove(id).expect("the caller found it")
    }

    /// The member that a request is from.
    fn find(&self, member: &MemberRef) -> Result<&Member> {
        match member.instance_id.as_ref().map(|instance| self.members.holder(instance)) {
            Some(None) => Err(Error::UnknownMemberId),
            Some(Some(holder)) if *holder != member.id => Err(Error::FencedInstanceId),
            _ => self.members.get(&member.id).ok_or(Error::UnknownMemberId),
        }
    }
}
