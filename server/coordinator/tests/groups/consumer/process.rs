//! A simulated client of either protocol, which knows only what its replies have told it.

use std::collections::BTreeMap;

use fastrand::Rng;
use skidway_coordinator::{
    Error, Heartbeat, Join, Joined, MemberRef, Partitions, Synced, Text, Ticket,
};

use super::client::Consumer;
use crate::desk::{Desk, REBALANCE_MS, SESSION_MS};

pub(super) struct Process {
    pub(super) member: MemberRef,
    pub(super) epoch: i32,
    pub(super) topics: &'static [&'static str],
    pub(super) owned: Partitions,
    pub(super) stalled_until: i64,
    pub(super) role: Role,
    /// When the coordinator last confirmed its assignment.
    confirmed_at: i64,
}

pub(super) enum Role {
    Consumer {
        /// Whether it subscribes by pattern.
        has_pattern: bool,
        /// Whether it has missed a reply, and so says all.
        is_unsure: bool,
        /// Whether it lets go of no partition, until that has once cost it its place.
        clings: bool,
        assigned: Partitions,
        /// Since when the coordinator may have been waiting for it to let go.
        revoking_since: Option<i64>,
    },
    Classic {
        is_cooperative: bool,
        phase: Phase,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Phase {
    Outside,
    Joining(Ticket),
    Syncing(Ticket),
    Reading,
}

impl Process {
    pub(super) fn consumer(
        rng: &mut Rng,
        member: MemberRef,
        topics: &'static [&'static str],
    ) -> Self {
        let role = Role::Consumer {
            has_pattern: rng.u8(..4) == 0,
            is_unsure: true,
            clings: rng.u8(..8) == 0,
            assigned: Partitions::new(),
            revoking_since: None,
        };
        Self::new(member, topics, role)
    }

    pub(super) fn classic(instance_id: Option<Text>, is_cooperative: bool) -> Self {
        let role = Role::Classic { is_cooperative, phase: Phase::Outside };
        Self::new(MemberRef { id: "".into(), instance_id }, &["a"], role)
    }

    fn new(member: MemberRef, topics: &'static [&'static str], role: Role) -> Self {
        let owned = Partitions::new();
        Self { member, epoch: 0, topics, owned, stalled_until: 0, role, confirmed_at: 0 }
    }

    /// Whether no timeout can yet have cost it its partitions.
    pub(super) fn is_entitled(&self, now: i64) -> bool {
        let revoking_since = match self.role {
            Role::Consumer { revoking_since, .. } => revoking_since,
            Role::Classic { .. } => None,
        };
        now < self.confirmed_at + SESSION_MS
            && revoking_since.is_none_or(|at| now < at + REBALANCE_MS)
    }

    pub(super) fn resubscribe(&mut self, topics: &'static [&'static str]) {
        if let Role::Consumer { is_unsure, .. } = &mut self.role {
            (self.topics, *is_unsure) = (topics, true);
        }
    }

    /// Its connection has broken.
    pub(super) fn disconnect(&mut self) {
        match &mut self.role {
            Role::Consumer { is_unsure, .. } => *is_unsure = true,
            Role::Classic { phase: Phase::Reading, .. } => {}
            Role::Classic { phase, .. } => *phase = Phase::Outside,
        }
    }

    pub(super) fn act(&mut self, desk: &mut Desk, rng: &mut Rng, loses_reply: bool) {
        match self.role {
            Role::Consumer { .. } => self.beat(desk, rng, loses_reply),
            Role::Classic { is_cooperative, phase } => {
                let phase = self.advance(desk, phase, is_cooperative, loses_reply);
                self.role = Role::Classic { is_cooperative, phase };
            }
        }
    }

    fn beat(&mut self, desk: &mut Desk, rng: &mut Rng, loses_reply: bool) {
        let Role::Consumer { has_pattern, is_unsure, clings, assigned, revoking_since } =
            &mut self.role
        else {
            return;
        };
        let lets_go = revoking_since.is_some() && !*clings && rng.bool();
        if lets_go {
            self.owned.retain(|partition| assigned.contains(partition));
        }
        let said = match (*is_unsure, *has_pattern) {
            (false, _) => Heartbeat::default(),
            (true, false) => Consumer::new("", self.topics).next,
            (true, true) => Consumer::new("", &[]).with_pattern(&self.topics.join("|")).next,
        };
        let owned = (*is_unsure || lets_go || rng.bool()).then(|| self.owned.clone());
        let reply =
            desk.beat(Heartbeat { member: self.member.clone(), epoch: self.epoch, owned, ..said });
        *is_unsure = loses_reply || reply.is_err();
        match reply {
            _ if loses_reply => {}
            Ok(standing) => {
                *assigned = standing.assignment.unwrap_or(assigned.clone());
                self.owned.extend(assigned.iter());
                let since = revoking_since.unwrap_or(self.confirmed_at);
                *revoking_since = (self.owned != *assigned).then_some(since);
                (self.epoch, self.confirmed_at) = (standing.epoch, desk.ms);
            }
            Err(_) => {
                *clings &= revoking_since.is_none();
                (self.epoch, *revoking_since) = (0, None);
                self.owned.clear();
            }
        }
    }

    fn advance(
        &mut self,
        desk: &mut Desk,
        phase: Phase,
        is_cooperative: bool,
        loses_reply: bool,
    ) -> Phase {
        let outcome = match phase {
            Phase::Outside => {
                self.owned.retain(|_| is_cooperative);
                let join =
                    Join { takes_id_first: true, ..desk.join_owning(&self.member, &self.owned) };
                Ok(Phase::Joining(desk.join(join)))
            }
            Phase::Joining(_) | Phase::Syncing(_) if loses_reply => Ok(Phase::Outside),
            Phase::Joining(ticket) => match desk.joined(ticket) {
                Some(joined) => self.sync(desk, joined),
                None => Ok(phase),
            },
            Phase::Syncing(ticket) => match desk.synced(ticket) {
                Some(synced) => synced.map(|synced| self.take(desk, synced)),
                None => Ok(phase),
            },
            Phase::Reading => desk.heartbeat(&self.member, self.epoch).map(|()| {
                self.confirmed_at = desk.ms;
                Phase::Reading
            }),
        };
        outcome.unwrap_or_else(|error| {
            if error != Error::RebalanceInProgress {
                self.owned.clear();
            }
            if matches!(error, Error::UnknownMemberId | Error::FencedInstanceId) {
                self.member.id = "".into();
            }
            Phase::Outside
        })
    }

    /// A leader deals the partitions round, but for those that another member still owns.
    fn sync(&mut self, desk: &mut Desk, joined: Joined) -> Result<Phase, Error> {
        if matches!(joined.error, None | Some(Error::MemberIdRequired)) {
            self.member.id = joined.member_id;
        }
        joined.error.map_or(Ok(()), Err)?;
        self.epoch = joined.generation;
        let owned =
            Vec::from_iter(joined.members.iter().map(|it| desk.owned_in(it.metadata.clone())));
        let mut assignments = BTreeMap::new();
        for (rank, it) in joined.members.iter().enumerate() {
            let share = desk.partitions("a").into_iter().skip(rank).step_by(owned.len());
            let is_free = |partition: &_| {
                owned
                    .iter()
                    .enumerate()
                    .all(|(other, own)| other == rank || !own.contains(partition))
            };
            assignments
                .insert(it.member.id.clone(), desk.assignment(&share.filter(is_free).collect()));
        }
        Ok(Phase::Syncing(desk.sync(&self.member, self.epoch, assignments)))
    }

    /// The reply may have waited through a stall, so only the next heartbeat confirms it.
    fn take(&mut self, desk: &Desk, synced: Synced) -> Phase {
        let assigned = desk.assigned_in(synced.assignment);
        let has_let_go = !self.owned.is_subset(&assigned);
        (self.owned, self.confirmed_at) = (assigned, -SESSION_MS);
        if has_let_go { Phase::Outside } else { Phase::Reading }
    }
}
