//! Members that speak the classic protocol, in a group that is changing from it or back to it.
//!
//! None of them leads, and no request waits. A join takes the step that a heartbeat would, a sync
//! fetches its outcome, and a heartbeat asks for another join whenever there is a step to take.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use skidway_cluster::Image;

use super::ConsumerGroup;
use super::heartbeat::new_id;
use super::member::{ClassicProfile, Member, Profile, Progress, Subscription};
use crate::embedded::{self, CONSUMER_TYPE};
use crate::turn::Turn;
use crate::{Error, Join, Joined, MemberRef, Partitions, Result, Sync, Synced, Text};

impl ConsumerGroup {
    pub(crate) fn classic_join(&mut self, turn: &mut Turn<'_>, join: Join) -> Result<Joined> {
        let (asking, takes_id_first) = (join.member.clone(), join.takes_id_first);
        let known = match &asking.instance_id {
            Some(instance) if asking.id.is_empty() => self.members.holder(instance).cloned(),
            Some(_) => self.find(&asking).map(|_| Some(asking.id.clone()))?,
            None => self.members.get(&asking.id).map(|_| asking.id.clone()),
        };
        let old = known.as_ref().map(|id| &self.members[id]);
        let policy = turn.settings.consumer_migration_policy;
        if !(policy.upgrade || policy.downgrade || old.is_some_and(Member::is_classic))
            || &*join.protocol_type != CONSUMER_TYPE
            || !join.protocols.iter().any(|protocol| self.members.all_support(&protocol.name))
        {
            return Err(Error::InconsistentGroupProtocol);
        }
        let (mut profile, owned) =
            profile_of(join, turn.now.image).ok_or(Error::InconsistentGroupProtocol)?;
        profile.instance_id =
            profile.instance_id.or(old.and_then(|old| old.profile.instance_id.clone()));
        let id = if asking.id.is_empty() { new_id(turn) } else { asking.id.clone() };
        if !self.has_room(turn, old, &id, &profile) {
            return Err(Error::GroupMaxSizeReached);
        }
        if asking == MemberRef::default() && takes_id_first {
            return Ok(Joined::refused(Error::MemberIdRequired, id));
        }

        let protocol = profile.protocols()[0].name.clone();
        self.enrol(turn, known.as_ref(), &id, profile);
        self.reconcile(turn, &id, Some(&owned));
        self.members.renew(turn, &id);
        self.members.set_due(turn, &id, true);
        Ok(Joined {
            generation: self.members[&id].holding.epoch,
            member_id: id,
            protocol_type: Some(CONSUMER_TYPE.into()),
            protocol: Some(protocol),
            ..Joined::default()
        })
    }

    pub(crate) fn classic_sync(&mut self, turn: &mut Turn<'_>, sync: Sync) -> Result<Synced> {
        let member = self.find_classic(&sync.member, sync.generation)?;
        let protocol = member.profile.protocols().first().map(|own| own.name.clone());
        if sync.protocol_type.is_some_and(|given| &*given != CONSUMER_TYPE)
            || (sync.protocol.is_some() && sync.protocol != protocol)
        {
            return Err(Error::InconsistentGroupProtocol);
        }
        // A member learns what to let go of from its assignment, so that is never kept from it.
        let is_revoking = member.holding.progress == Progress::Revoking;
        if member.holding.epoch != self.assignment_epoch && !is_revoking {
            return Err(Error::RebalanceInProgress);
        }
        let assignment = member.embedded_assignment(turn.now.image);
        self.members.renew(turn, &sync.member.id);
        self.members.set_due(turn, &sync.member.id, is_revoking);
        Ok(Synced { protocol_type: CONSUMER_TYPE.into(), protocol, assignment })
    }

    pub(crate) fn classic_heartbeat(
        &mut self,
        turn: &mut Turn<'_>,
        asking: &MemberRef,
        generation: i32,
    ) -> Result<()> {
        self.find_classic(asking, generation)?;
        self.members.renew(turn, &asking.id);
        self.interest.follow(turn.now.image);
        if self.is_outdated() {
            self.begin_epoch(turn);
        }
        let member @ Member { holding, .. } = &self.members[&asking.id];
        let has_a_step = match holding.progress {
            Progress::Stable => false,
            Progress::Revoking => true,
            Progress::Waiting => (member.target().iter())
                .all(|it| holding.assigned.contains_key(it) || !self.members.is_held(it)),
        };
        if holding.epoch == self.epoch && !has_a_step {
            return Ok(());
        }
        if member.due_at.is_none() {
            self.members.set_due(turn, &asking.id, true);
        }
        Err(Error::RebalanceInProgress)
    }

    /// An outcome for each, and those to expel. An operator's tool removes members of either
    /// protocol in this way, and names a static one by its instance id alone.
    pub(crate) fn leavers(&self, members: &[MemberRef]) -> (Vec<Result<()>>, BTreeSet<Text>) {
        let mut gone = BTreeSet::new();
        let outcomes = members.iter().map(|member| {
            let id = match (&*member.id, &member.instance_id) {
                ("", Some(instance)) => self.members.holder(instance).ok_or(Error::UnknownMemberId),
                _ => self.find(member).map(|_| &member.id),
            };
            id.map(|id| _ = gone.insert(id.clone()))
        });
        (outcomes.collect(), gone)
    }

    fn find_classic(&self, asking: &MemberRef, generation: i32) -> Result<&Member> {
        let member = Some(self.find(asking)?).filter(|member| member.is_classic());
        let member = member.ok_or(Error::UnknownMemberId)?;
        member.check_epoch(generation).map(|()| member)
    }
}

impl Member {
    /// Its partitions, in the version in which it subscribed.
    pub(super) fn embedded_assignment(&self, image: &Image) -> Bytes {
        let metadata = self.profile.protocols().first().map_or(&[][..], |own| &own.metadata);
        embedded::write_assignment(metadata, self.holding.assigned.keys(), image)
    }
}

/// With what the member says that it owns. `None` if its metadata is not a consumer's.
pub(super) fn profile_of(join: Join, image: &Image) -> Option<(Profile, Partitions)> {
    let (mut protocols, mut names) = (join.protocols, BTreeSet::new());
    protocols.retain(|protocol| names.insert(protocol.name.clone()));
    let said = embedded::read_subscription(&protocols.first()?.metadata, image)?;
    let classic = ClassicProfile { session_timeout_ms: join.session_timeout_ms, protocols };
    let profile = Profile {
        instance_id: join.member.instance_id,
        rack_id: said.rack_id,
        client_id: join.client_id,
        client_host: join.client_host,
        subscription: Subscription { names: Arc::new(said.topics), ..Subscription::default() },
        rebalance_timeout_ms: join.rebalance_timeout_ms,
        assignor: None,
        classic: Some(Arc::new(classic)),
    };
    Some((profile, said.owned))
}
