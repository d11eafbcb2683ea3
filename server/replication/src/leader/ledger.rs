//! A leader's account of its followers, from which follow what is committed and who is in sync.
//! It has no I/O and no clock.

use std::time::{Duration, Instant};

use skidway_cluster::{Image, NodeId, Partition, Topic};
use skidway_storage::Offset;

use crate::message::Extent;

/// A follower that trails by less than this is waited for, for as long again. Under steady load it
/// would otherwise never draw level with a high watermark that faster ones keep raising.
const NEARLY_LEVEL: Duration = Duration::from_millis(250);

/// An in-sync set, each member with the broker epoch under which it caught up.
pub(crate) type Proposal = Vec<(NodeId, i64)>;

/// Where the leader's own log stands.
#[derive(Clone, Copy, Debug)]
pub(super) struct Marks {
    pub(super) start: Offset,
    /// The high watermark, or where the term began if that is later. Earlier leaders may have
    /// committed up to there.
    pub(super) maybe_committed: Offset,
    pub(super) appended: Offset,
}

pub(super) struct Ledger {
    leader: NodeId,
    max_lag: Duration,
    partition_epoch: i32,
    has_minimum: bool,
    followers: Vec<Follower>,
    /// The controller may accept it at any time, until the partition's epoch is seen to rise.
    proposal: Option<Proposal>,
}

#[derive(Clone, Copy)]
pub(super) struct Follower {
    pub(super) id: NodeId,
    pub(super) is_in_sync: bool,
    is_eligible: bool,
    /// The broker epoch under which the controller would let it join, if there is one.
    welcome_as: Option<i64>,
    /// What it last said it has stored, and under which broker epoch.
    pub(super) stored: Option<(Extent, i64)>,
    /// An offset that it has yet to reach, and when the leader was seen to be there.
    owes: Option<(Offset, Instant)>,
    /// Set while it is out of sync but nearly level.
    awaited_until: Option<Instant>,
}

impl Follower {
    fn end(&self) -> Offset {
        self.stored.map_or(Offset(0), |(stored, _)| stored.end)
    }
}

impl Ledger {
    /// It commits nothing until it has been updated.
    pub(super) fn new(leader: NodeId, max_lag: Duration) -> Self {
        let (followers, proposal) = Default::default();
        Self { leader, max_lag, partition_epoch: -1, has_minimum: false, followers, proposal }
    }

    pub(super) fn update(&mut self, image: &Image, topic: &Topic, partition: &Partition) {
        if partition.partition_epoch != self.partition_epoch {
            (self.partition_epoch, self.proposal) = (partition.partition_epoch, None);
        }
        self.has_minimum = partition.isr.len() >= image.min_insync_replicas(topic, partition);
        let followers = partition.replicas.iter().filter(|&&id| id != self.leader).map(|&id| {
            let is_usable = image.is_active(id) && !partition.offline.contains(&id);
            Follower {
                id,
                is_in_sync: partition.isr.contains(&id),
                is_eligible: partition.eligible.contains(&id),
                welcome_as: image.broker(id).filter(|_| is_usable).map(|broker| broker.epoch),
                stored: self.follower(id).and_then(|known| known.stored),
                owes: self.follower(id).and_then(|known| known.owes),
                awaited_until: None,
            }
        });
        self.followers = followers.collect();
    }

    pub(super) fn has_minimum(&self) -> bool {
        self.has_minimum
    }

    pub(super) fn followers(&self) -> &[Follower] {
        &self.followers
    }

    pub(super) fn follower(&self, id: NodeId) -> Option<&Follower> {
        self.followers.iter().find(|follower| follower.id == id)
    }

    /// For a follower whose log is known to be a prefix of the leader's.
    pub(super) fn record(&mut self, id: NodeId, broker_epoch: i64, stored: Extent, now: Instant) {
        self.stop_waiting(now);
        if let Some(follower) = self.followers.iter_mut().find(|follower| follower.id == id) {
            follower.stored = Some((stored, broker_epoch));
            let paid = follower.owes.take_if(|(offset, _)| stored.end >= *offset);
            let may_join = !follower.is_in_sync && follower.welcome_as == Some(broker_epoch);
            if may_join && paid.is_some_and(|(_, since)| now - since < NEARLY_LEVEL) {
                follower.awaited_until = Some(now + NEARLY_LEVEL);
            }
        }
    }

    /// Those that the controller could elect without an operator's leave.
    pub(super) fn electable(&self) -> impl Iterator<Item = &Follower> {
        let is_proposed = |id| self.proposal.iter().flatten().any(|member| member.0 == id);
        self.followers
            .iter()
            .filter(move |it| it.is_in_sync || it.is_eligible || is_proposed(it.id))
    }

    pub(super) fn commit_limit(&self) -> Offset {
        if !self.has_minimum {
            return Offset(0);
        }
        let awaited = self.followers.iter().filter(|it| it.awaited_until.is_some());
        self.electable().chain(awaited).map(Follower::end).min().unwrap_or(Offset::MAX)
    }

    /// Proposes a change if one is due and none is pending. True if it did.
    pub(super) fn review(&mut self, marks: Marks, now: Instant) -> bool {
        self.stop_waiting(now);
        for follower in self.followers.iter_mut().filter(|it| it.end() < marks.appended) {
            follower.owes.get_or_insert((marks.appended, now));
        }
        let membership = |it: &Follower| match (it.owes, it.stored) {
            (Some((_, since)), _) if now - since > self.max_lag => None,
            _ if it.is_in_sync => Some((it.id, -1)),
            (_, Some((stored, epoch))) if it.welcome_as == Some(epoch) => {
                // With an earlier start, it could bring deleted records back.
                let is_level = stored.end >= marks.maybe_committed && stored.start >= marks.start;
                is_level.then_some((it.id, epoch))
            }
            _ => None,
        };
        let is_due = self.proposal.is_none()
            && self.followers.iter().any(|it| membership(it).is_some() != it.is_in_sync);
        if is_due {
            let members = self.followers.iter().filter_map(membership);
            self.proposal = Some(members.chain([(self.leader, -1)]).collect());
        }
        is_due
    }

    fn stop_waiting(&mut self, now: Instant) {
        for follower in &mut self.followers {
            follower.awaited_until.take_if(|until| now > *until);
        }
    }

    /// With the partition epoch that it would replace.
    pub(super) fn proposal(&self) -> Option<(i32, Proposal)> {
        Some((self.partition_epoch, self.proposal.clone()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Follower 2 is in sync and level. Follower 3 is not in sync, and always `lag_ms` behind a load
    /// of one record a millisecond. Gives whether it is proposed within five seconds.
    fn joins(lag_ms: i64) -> bool {
        let follower = |id, is_in_sync| Follower {
            id: NodeId(id),
            is_in_sync,
            is_eligible: false,
            welcome_as: Some(1),
            stored: None,
            owes: None,
            awaited_until: None,
        };
        let mut ledger = Ledger::new(NodeId(1), Duration::from_secs(30));
        (ledger.has_minimum, ledger.followers) =
            (true, vec![follower(2, true), follower(3, false)]);
        let (began, start, mut committed) = (Instant::now(), Offset(0), Offset(0));
        (lag_ms..5000).any(|ms| {
            let (now, appended) = (began + Duration::from_millis(ms as u64), Offset(ms));
            ledger.record(NodeId(2), 1, Extent { start, end: appended }, now);
            committed = committed.max(ledger.commit_limit());
            ledger.record(NodeId(3), 1, Extent { start, end: Offset(ms - lag_ms) }, now);
            let is_due = ledger.review(Marks { start, maybe_committed: committed, appended }, now);
            assert!(!is_due || Offset(ms - lag_ms) >= committed, "it lacks committed records");
            is_due
        })
    }

    #[test]
    fn a_follower_that_always_trails_a_little_joins_and_one_far_behind_does_not() {
        assert_eq!([20, 200, 1000].map(joins), [true, true, false]);
    }
}
