//! The groups of one partition: finds the one that an event is for, and keeps their deadlines.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Bound;

use fastrand::Rng;
use skidway_config::GroupSettings;

use crate::group::Group;
use crate::record::Record;
use crate::turn::Turn;
use crate::{
    Answer, Caller, Commit, ConsumerDescription, Description, Error, Heartbeat, Join, Joined,
    Listing, MAX_COORDINATOR_BYTES, MemberRef, Now, Output, Producer, Refusal, Result, Standing,
    Sync, Text, Ticket, TopicOffsets,
};

/// Waking a group looks at all its members, so many deaths in a row share wakings.
const MIN_NAP_MS: i64 = 20;

/// The most groups that one call wakes or sweeps, so that the caller can yield between calls.
const GROUPS_PER_CALL: usize = 64;

pub struct Coordinator {
    settings: GroupSettings,
    rng: Rng,
    groups: BTreeMap<Text, Slot>,
    /// Each group's `wake_at`, in order.
    alarms: BTreeSet<(i64, Text)>,
    sweep_at: i64,
    /// Where the sweep under way has got to.
    swept: Bound<Text>,
    senders: Senders,
    bytes: usize,
    output: Output,
}

/// The groups to which each producer has sent offsets in its open transaction.
pub(crate) type Senders = BTreeMap<i64, BTreeSet<Text>>;

#[derive(Default)]
struct Slot {
    group: Group,
    wake_at: Option<i64>,
}

impl Coordinator {
    pub(crate) fn new(
        groups: BTreeMap<Text, Group>,
        senders: Senders,
        settings: GroupSettings,
        seed: u64,
        now: Now<'_>,
    ) -> Self {
        let mut coordinator = Self {
            rng: Rng::with_seed(seed),
            bytes: groups.iter().map(|(id, group)| group.bytes(id)).sum(),
            groups: groups
                .into_iter()
                .map(|(id, group)| (id, Slot { group, wake_at: None }))
                .collect(),
            senders,
            alarms: BTreeSet::new(),
            sweep_at: now.steady_ms.saturating_add(settings.offsets_retention_check_interval_ms),
            swept: Bound::Unbounded,
            output: Output::default(),
            settings,
        };
        coordinator.visit_all(now, |group, turn| group.membership.resume(turn));
        coordinator.forget_deleted_topics(now);
        coordinator
    }

    /// What the calls since the last one of these have produced.
    pub fn take_output(&mut self) -> Output {
        mem::take(&mut self.output)
    }

    /// The steady time at which to call [`Self::tick`]. Any other call may bring it forward.
    pub fn next_deadline(&self) -> i64 {
        self.alarms.first().map_or(self.sweep_at, |&(at, _)| at.min(self.sweep_at))
    }

    /// Does a bounded part of what is due.
    pub fn tick(&mut self, now: Now<'_>) {
        let due = self.alarms.iter().take_while(|(at, _)| *at <= now.steady_ms);
        for (_, id) in Vec::from_iter(due.take(GROUPS_PER_CALL).cloned()) {
            self.visit(now, &id, |group, turn| {
                turn.wake_at = None;
                group.membership.expire(turn);
                turn.wake_at = turn.wake_at.map(|at| at.max(now.steady_ms + MIN_NAP_MS));
            });
        }
        if self.sweep_at <= now.steady_ms {
            self.sweep_some(now);
        }
    }

    /// Deletes the offsets of topics that are gone. None is served even before this is called.
    pub fn forget_deleted_topics(&mut self, now: Now<'_>) {
        self.visit_all(now, |group, turn| group.offsets.forget_deleted_topics(turn));
    }

    /// The answer is an [`Answer::Joined`].
    pub fn join(&mut self, now: Now<'_>, group: &Text, join: Join, ticket: Ticket) {
        self.visit(now, group, |group, turn| {
            let error = if !turn.settings.session_timeout_ms.contains(&join.session_timeout_ms) {
                Error::InvalidSessionTimeout
            } else if group.is_blank() && !join.member.id.is_empty() {
                Error::UnknownMemberId
            } else {
                return group.membership.join(turn, join, ticket);
            };
            turn.answer(ticket, Answer::Joined(Joined::refused(error, join.member.id)));
        });
    }

    /// The answer is an [`Answer::Synced`].
    pub fn sync(&mut self, now: Now<'_>, group: &Text, sync: Sync, ticket: Ticket) {
        self.visit(now, group, |group, turn| group.membership.sync(turn, sync, ticket));
    }

    pub fn heartbeat(
        &mut self,
        now: Now<'_>,
        group: &Text,
        member: &MemberRef,
        generation: i32,
    ) -> Result<()> {
        self.visit(now, group, |group, turn| group.membership.heartbeat(turn, member, generation))
    }

    pub fn consumer_heartbeat(
        &mut self,
        now: Now<'_>,
        group: &Text,
        beat: Heartbeat,
    ) -> std::result::Result<Standing, Refusal> {
        beat.check(group, &self.settings)?;
        self.visit(now, group, |group, turn| group.membership.consumer_heartbeat(turn, beat))
    }

    /// Gives an outcome for each member.
    pub fn leave(&mut self, now: Now<'_>, group: &Text, members: &[MemberRef]) -> Vec<Result<()>> {
        self.visit(now, group, |group, turn| group.membership.leave(turn, members))
    }

    /// Gives an outcome for each offset.
    pub fn commit(
        &mut self,
        now: Now<'_>,
        group: &Text,
        commit: Commit,
    ) -> Result<Vec<Result<()>>> {
        self.visit(now, group, |group, turn| group.commit(turn, commit))
    }

    /// Like [`Self::commit`], but the offsets count only once the transaction commits. The output
    /// must be taken just before and just after.
    pub fn commit_in_transaction(
        &mut self,
        now: Now<'_>,
        group: &Text,
        producer: Producer,
        commit: Commit,
    ) -> Result<Vec<Result<()>>> {
        self.output.producer = Some(producer);
        let outcomes = self.commit(now, group, commit);
        if !self.output.entries.is_empty() {
            self.senders.entry(producer.id).or_default().insert(group.clone());
        }
        outcomes
    }

    /// For a marker that the caller has just appended.
    pub fn end_transaction(&mut self, now: Now<'_>, producer_id: i64, commits: bool) {
        for id in self.senders.remove(&producer_id).unwrap_or_default() {
            self.visit(now, &id, |group, _| group.offsets.apply_marker(&id, producer_id, commits));
        }
    }

    /// Records the deletion of an offset that cannot exist. Only the latest coordinator can commit that.
    pub fn prove_lead(&mut self) {
        let nothing = Record::Offset { topic: Text::default(), partition: -1, committed: None };
        self.output.entries.push(nothing.encode(""));
    }

    /// Whether an open transaction may yet change this offset.
    pub fn is_pending(&self, group: &str, topic: &Text, partition: i32) -> bool {
        self.group(group).is_some_and(|group| group.offsets.is_pending(topic, partition))
    }

    /// With no topics given, all that have an offset.
    pub fn fetch_offsets(
        &self,
        now: Now<'_>,
        group: &str,
        caller: &Caller,
        topics: Option<Vec<(Text, Vec<i32>)>>,
    ) -> Result<Vec<TopicOffsets>> {
        let blank = Group::default();
        let group = self.group(group).unwrap_or(&blank);
        group.membership.admit_fetch(caller)?;
        Ok(group.offsets.fetch(now.image, topics))
    }

    /// Gives an outcome for each topic.
    pub fn delete_offsets(
        &mut self,
        now: Now<'_>,
        group: &Text,
        topics: Vec<(Text, Vec<i32>)>,
    ) -> Result<Vec<Result<()>>> {
        self.visit(now, group, |group, turn| group.delete_offsets(turn, topics))
    }

    pub fn delete_group(&mut self, now: Now<'_>, group: &Text) -> Result<()> {
        self.visit(now, group, |group, turn| group.delete(turn))
    }

    /// In order of id.
    pub fn list(&self) -> impl Iterator<Item = Listing> {
        self.groups.iter().map(|(id, slot)| slot.group.membership.listing(id.clone()))
    }

    /// `None` unless there is such a group, and it is a classic one.
    pub fn describe_classic(&self, group: &str) -> Option<Description> {
        self.group(group)?.membership.describe_classic()
    }

    /// `None` unless there is such a group, and it uses the consumer protocol.
    pub fn describe_consumer(&self, group: &str) -> Option<ConsumerDescription> {
        self.group(group)?.membership.describe_consumer(&self.settings)
    }

    /// About how much memory the groups take. [`MAX_COORDINATOR_BYTES`] limits it.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn group(&self, id: &str) -> Option<&Group> {
        Some(&self.groups.get(id)?.group)
    }

    /// In order of id.
    pub(crate) fn groups_from(&self, first: &Text) -> impl Iterator<Item = (&Text, &Group)> {
        self.groups.range(first.clone()..).map(|(id, slot)| (id, &slot.group))
    }

    /// Gives a group its turn. One that does not exist is blank, and one left blank ceases to.
    pub(crate) fn visit<T>(
        &mut self,
        now: Now<'_>,
        id: &Text,
        act: impl FnOnce(&mut Group, &mut Turn<'_>) -> T,
    ) -> T {
        let slot = self.groups.entry(id.clone()).or_default();
        let mut turn = Turn {
            group: id,
            now,
            settings: &self.settings,
            room: MAX_COORDINATOR_BYTES.saturating_sub(self.bytes),
            rng: &mut self.rng,
            output: &mut self.output,
            wake_at: slot.wake_at,
        };
        self.bytes -= slot.group.bytes(id);
        let outcome = act(&mut slot.group, &mut turn);
        self.bytes += slot.group.bytes(id);

        let is_blank = slot.group.is_blank();
        let wake_at = turn.wake_at.filter(|_| !is_blank);
        if wake_at != slot.wake_at {
            if let Some(at) = mem::replace(&mut slot.wake_at, wake_at) {
                self.alarms.remove(&(at, id.clone()));
            }
            self.alarms.extend(wake_at.map(|at| (at, id.clone())));
        }
        if is_blank {
            self.groups.remove(id);
        }
        outcome
    }

    fn visit_all(&mut self, now: Now<'_>, act: impl Fn(&mut Group, &mut Turn<'_>)) {
        for id in Vec::from_iter(self.groups.keys().cloned()) {
            self.visit(now, &id, &act);
        }
    }

    fn sweep_some(&mut self, now: Now<'_>) {
        let rest =
            self.groups.range((mem::replace(&mut self.swept, Bound::Unbounded), Bound::Unbounded));
        let ids: Vec<_> = rest.take(GROUPS_PER_CALL).map(|(id, _)| id.clone()).collect();
        ids.iter().for_each(|id| self.visit(now, id, Group::sweep));
        match ids.get(GROUPS_PER_CALL - 1) {
            Some(last) => self.swept = Bound::Excluded(last.clone()),
            None => {
                self.sweep_at =
                    now.steady_ms.saturating_add(self.settings.offsets_retention_check_interval_ms)
            }
        }
    }
}
