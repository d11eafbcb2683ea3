//! One member: what it says of itself, what it should have, what it has, and the step between.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::record::ConsumerRecord;
use crate::turn::Turn;
use crate::{Error, Partition, Partitions, Protocol, Result, Text, Viewer};

/// What a member, and each name in its profile, takes beside its text.
const MEMBER_BYTES: usize = 512;
pub(super) const NAME_BYTES: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Member {
    pub(super) profile: Profile,
    /// `None` until an assignment has included it.
    pub(super) target: Option<Partitions>,
    pub(super) holding: Holding,
    pub(super) expires_at: i64,
    /// When its rebalance timeout ends, if the group is waiting for it.
    pub(super) due_at: Option<i64>,
}

/// Cheap to clone, and to compare with a clone: every heartbeat does both.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Profile {
    pub(crate) instance_id: Option<Text>,
    pub(crate) rack_id: Option<Text>,
    pub(crate) client_id: Text,
    pub(crate) client_host: Text,
    pub(crate) subscription: Subscription,
    pub(crate) rebalance_timeout_ms: i32,
    pub(crate) assignor: Option<Text>,
    /// For a member that speaks the classic protocol.
    pub(crate) classic: Option<Arc<ClassicProfile>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Subscription {
    pub(crate) names: Arc<BTreeSet<Text>>,
    /// Empty for none.
    pub(crate) pattern: Text,
    /// `None` if there is no pattern, or nothing is hidden from it.
    pub(crate) viewer: Option<Viewer>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ClassicProfile {
    pub(crate) session_timeout_ms: i32,
    /// In order of preference, each name once.
    pub(crate) protocols: Vec<Protocol>,
}

/// Partitions, each with the epoch at which its member got it.
pub(crate) type Claims = BTreeMap<Partition, i32>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Holding {
    pub(crate) epoch: i32,
    /// What the member still has if it missed the last reply.
    pub(crate) previous_epoch: i32,
    pub(crate) progress: Progress,
    pub(crate) assigned: Claims,
    /// It has been told to let go of these, and has not yet said that it has.
    pub(crate) revoking: Claims,
}

/// Numbered as in the records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Progress {
    #[default]
    Stable = 0,
    Revoking = 1,
    /// Others still hold some of its target.
    Waiting = 2,
}

impl Subscription {
    pub(super) fn is_empty(&self) -> bool {
        self.names.is_empty() && self.pattern.is_empty()
    }
}

impl Profile {
    pub(super) fn protocols(&self) -> &[Protocol] {
        self.classic.as_ref().map_or(&[], |classic| &classic.protocols)
    }

    pub(super) fn bytes(&self, id: &str) -> usize {
        let optional = [&self.instance_id, &self.rack_id].into_iter().flatten();
        let optional = optional.chain(self.subscription.viewer.iter().map(|it| &it.principal));
        let texts =
            optional.chain([&self.client_id, &self.client_host, &self.subscription.pattern]);
        let names = texts.chain(self.subscription.names.iter()).map(|name| name.len());
        let protocols = self.protocols().iter().map(|own| own.name.len() + own.metadata.len());
        MEMBER_BYTES + id.len() + names.chain(protocols).map(|n| NAME_BYTES + n).sum::<usize>()
    }
}

impl Holding {
    /// All that no other member may be given.
    pub(super) fn partitions(&self) -> impl Iterator<Item = &Partition> {
        self.assigned.keys().chain(self.revoking.keys())
    }

    pub(super) fn since(&self, partition: &Partition) -> Option<i32> {
        self.assigned.get(partition).or(self.revoking.get(partition)).copied()
    }

    pub(super) fn is_settled_at(&self, epoch: i32) -> bool {
        self.progress == Progress::Stable && self.epoch == epoch
    }
}

impl Member {
    pub(super) fn is_classic(&self) -> bool {
        self.profile.classic.is_some()
    }

    pub(super) fn target(&self) -> &Partitions {
        static NONE: Partitions = Partitions::new();
        self.target.as_ref().unwrap_or(&NONE)
    }

    /// With the error that its protocol has for a wrong one.
    pub(super) fn check_epoch(&self, epoch: i32) -> Result<()> {
        match (epoch == self.holding.epoch, self.is_classic()) {
            (true, _) => Ok(()),
            (false, true) => Err(Error::IllegalGeneration),
            (false, false) => Err(Error::StaleMemberEpoch),
        }
    }

    pub(super) fn record(&self, turn: &mut Turn<'_>, id: &Text) {
        turn.write(ConsumerRecord::Profile(id.clone(), Some(self.profile.clone())));
        turn.write(ConsumerRecord::Target(id.clone(), Some(self.target().clone())));
        turn.write(ConsumerRecord::Holding(id.clone(), Some(self.holding.clone())));
    }

    /// Its next step towards the target of `epoch`, if it can take one. `owned` is what it says
    /// that it has. If it does not say, it may have anything that it was ever given.
    pub(super) fn next_holding(
        &self,
        epoch: i32,
        owned: Option<&Partitions>,
        is_held: impl Fn(&Partition) -> bool,
    ) -> Option<Holding> {
        let (now, target) = (&self.holding, self.target());
        let owns_any = |claims: &Claims| {
            claims.keys().any(|partition| owned.is_none_or(|owned| owned.contains(partition)))
        };
        if now.is_settled_at(epoch) || owns_any(&now.revoking) {
            return None;
        }
        let (assigned, revoking): (Claims, Claims) =
            now.assigned.iter().partition(|(partition, _)| target.contains(partition));
        let mut next = Holding { epoch, previous_epoch: now.epoch, assigned, ..Holding::default() };
        if owns_any(&revoking) {
            return Some(Holding {
                epoch: now.epoch,
                progress: Progress::Revoking,
                revoking,
                ..next
            });
        }
        for partition in target.iter().filter(|partition| !now.assigned.contains_key(partition)) {
            if is_held(partition) && !now.revoking.contains_key(partition) {
                next.progress = Progress::Waiting;
            } else {
                next.assigned.insert(*partition, epoch);
            }
        }
        (next != *now).then_some(next)
    }
}
