//! A group changes protocol under its members, so that they can be restarted one at a time.
//!
//! The first member of the consumer protocol upgrades it, and the last one's going downgrades it.
//! A generation becomes an epoch, and the other way round.

use std::collections::BTreeSet;

use super::classic_members::profile_of;
use super::member::{Holding, Member};
use super::{ConsumerGroup, Refusal};
use crate::classic::ClassicGroup;
use crate::embedded::{self, CONSUMER_TYPE};
use crate::record::{ClassicRecord, ClassicRecordMember, ConsumerRecord};
use crate::turn::Turn;
use crate::{Error, Text};

impl ConsumerGroup {
    /// What a classic group would become. Nothing is recorded yet.
    pub(crate) fn upgraded(turn: &Turn<'_>, classic: &ClassicGroup) -> Result<Self, Refusal> {
        let refusal = |why: &str| {
            let reason = format!("The group has members that use the classic protocol, and {why}.");
            Refusal::new(Error::GroupIdNotFound, reason)
        };
        if classic.is_empty() {
            return Ok(Self::default());
        } else if !turn.settings.consumer_migration_policy.upgrade {
            return Err(refusal("group.consumer.migration.policy forbids an upgrade"));
        } else if &**classic.protocol_type() != CONSUMER_TYPE {
            return Err(refusal("they are not consumers"));
        }
        let (epoch, image) = (classic.generation(), turn.now.image);
        let mut members = Vec::new();
        for (join, assignment) in classic.members() {
            let id = join.member.id.clone();
            let (profile, owned) = profile_of(join, image)
                .ok_or_else(|| refusal("a subscription of theirs cannot be read"))?;
            let assigned = embedded::read_assignment(assignment, image)
                .ok_or_else(|| refusal("their assignor puts its own data in assignments"))?;
            members.push((id, profile, assigned, owned));
        }

        // In a cooperative rebalance a member may own more than it is assigned. It keeps that until
        // it next joins, unless it is another's by now.
        let mut spoken_for: BTreeSet<_> = members.iter().flat_map(|it| &it.2).copied().collect();
        let mut group = Self { epoch, assignment_epoch: epoch, ..Self::default() };
        for (id, profile, mut target, owned) in members {
            target.retain(|partition| !group.members.is_held(partition));
            target.extend(owned.into_iter().filter(|&partition| spoken_for.insert(partition)));
            let assigned = target.iter().map(|&partition| (partition, epoch)).collect();
            let holding = Holding { epoch, previous_epoch: epoch, assigned, ..Holding::default() };
            group.interest.add(&profile.subscription);
            let member = Member { profile, target: Some(target), holding, ..Member::default() };
            group.members.insert(id, member);
        }
        Ok(group)
    }

    /// Records an upgraded group, and starts its members' sessions.
    pub(crate) fn establish(&mut self, turn: &mut Turn<'_>) {
        if self.is_empty() {
            return;
        }
        self.resume(turn);
        turn.write(ConsumerRecord::AssignmentEpoch(Some((self.epoch, 0))));
        // The leader's assignment may have been any, and a rebalance may have been under way.
        // A fingerprint that cannot match has the next request begin an epoch.
        self.fingerprint = !self.interest.fingerprint();
        self.record_epoch(turn);
        // Last, since a crash may keep only some of a large group's, and they need their group.
        self.members.iter().for_each(|(id, member)| member.record(turn, id));
    }

    /// The classic group that it should become, if only classic members outlast those `leaving`.
    ///
    /// That group still has them, and is to remove them as it would any. Its record does not say
    /// that a rebalance is due, so after a crash it is their silence that brings one about.
    /// With nobody leaving, the group must therefore be stable.
    pub(crate) fn downgraded(
        &self,
        turn: &Turn<'_>,
        leaving: &BTreeSet<Text>,
    ) -> Option<ClassicRecord> {
        let staying = self.members.len() - leaving.len();
        let classic_leaving = leaving.iter().filter(|id| self.members[id].is_classic()).count();
        if !turn.settings.consumer_migration_policy.downgrade
            || staying != self.members.classic() - classic_leaving
            || (leaving.is_empty() && self.state_name() != "Stable")
            || staying > turn.settings.max_size
        {
            return None;
        }
        let (leader, first) = self.members.iter().find(|(id, _)| !leaving.contains(*id))?;
        let shared =
            first.profile.protocols().iter().find(|it| self.members.all_support(&it.name))?;
        let members = self.members.iter().map(|(id, member @ Member { profile, .. })| {
            let own = profile.protocols().iter().find(|own| own.name == shared.name);
            ClassicRecordMember {
                id: id.clone(),
                instance_id: profile.instance_id.clone(),
                client_id: profile.client_id.clone(),
                client_host: profile.client_host.clone(),
                rebalance_timeout_ms: profile.rebalance_timeout_ms,
                session_timeout_ms: (profile.classic.as_ref())
                    .map_or(turn.settings.consumer_session_timeout_ms, |it| it.session_timeout_ms),
                metadata: own.map_or_else(embedded::empty_subscription, |own| own.metadata.clone()),
                assignment: member.embedded_assignment(turn.now.image),
            }
        });
        Some(ClassicRecord {
            protocol_type: CONSUMER_TYPE.into(),
            generation: self.epoch,
            protocol: Some(shared.name.clone()),
            leader: Some(leader.clone()),
            since_ms: turn.now.wall_ms,
            members: members.collect(),
        })
    }
}
