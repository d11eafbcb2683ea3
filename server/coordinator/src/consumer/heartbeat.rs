//! The one request of the consumer protocol, with which a member joins, stays and leaves.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use skidway_config::GroupSettings;

use super::ConsumerGroup;
use super::interest::MAX_PATTERNS;
use super::member::{Holding, Member, Profile, Subscription};
use crate::Pattern;
use crate::turn::Turn;
use crate::{Error, MAX_GROUP_BYTES, MemberRef, Partitions, Text, Viewer};

const JOINING: i32 = 0;
const LEAVING: i32 = -1;
/// A static member is stopping, and its next process will want its partitions.
const AWAY: i32 = -2;

/// What is `None` has not changed since the member's last heartbeat.
#[derive(Clone, Debug, Default)]
pub struct Heartbeat {
    pub member: MemberRef,
    /// Or 0 to join, -1 to leave, or -2 for a static member to leave until it is restarted.
    pub epoch: i32,
    /// Whether a newcomer must bring an id of its own making (KIP-1082).
    pub brings_id: bool,
    pub client_id: Text,
    pub client_host: Text,
    pub rack_id: Option<Text>,
    pub rebalance_timeout_ms: Option<i32>,
    pub topics: Option<BTreeSet<Text>>,
    pub pattern: Option<Text>,
    /// Given each time. `None` sees every topic.
    pub viewer: Option<Viewer>,
    pub assignor: Option<Text>,
    pub owned: Option<Partitions>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub member_id: Text,
    pub epoch: i32,
    pub heartbeat_interval_ms: i32,
    /// `None` if the member knows it already.
    pub assignment: Option<Partitions>,
}

/// Clients show the reason to their users.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub error: Error,
    pub reason: String,
}

/// A heartbeat that has passed every check, so that nothing changes for one that does not.
pub(crate) struct Admitted {
    /// The id that the member has had, unless it is new.
    known: Option<Text>,
    id: Text,
    profile: Profile,
    owned: Option<Partitions>,
    /// It says everything when it joins, or has missed a reply. Then it is told everything.
    is_full: bool,
}

impl Refusal {
    pub(crate) fn new(error: Error, reason: impl Into<String>) -> Self {
        Self { error, reason: reason.into() }
    }
}

impl Heartbeat {
    pub(crate) fn is_joining(&self) -> bool {
        self.epoch == JOINING
    }

    pub(crate) fn is_leaving(&self) -> bool {
        self.epoch < JOINING
    }

    /// The checks that need no group.
    pub(crate) fn check(&self, group: &str, settings: &GroupSettings) -> Result<(), Refusal> {
        let is_blank = |text: Option<&str>| text.is_some_and(|text| text.trim().is_empty());
        let needs_id = self.brings_id || self.epoch > JOINING || self.epoch == LEAVING;
        let is_joining = self.is_joining();
        let faults = [
            (needs_id && is_blank(Some(&self.member.id)), "The member id is empty."),
            (is_blank(Some(group)), "The group id is empty."),
            (is_blank(self.member.instance_id.as_deref()), "The instance id is empty."),
            (is_blank(self.rack_id.as_deref()), "The rack id is empty."),
            (self.epoch < AWAY, "The member epoch is below -2."),
            (
                self.epoch == AWAY && self.member.instance_id.is_none(),
                "Only a member with an instance id may leave with epoch -2.",
            ),
            (
                is_joining && self.rebalance_timeout_ms.is_none(),
                "A member must give its rebalance timeout when it joins.",
            ),
            (
                is_joining && self.owned.as_ref().is_none_or(|owned| !owned.is_empty()),
                "A member must give an empty list of partitions when it joins.",
            ),
            (
                is_joining && self.topics.is_none() && self.pattern.is_none(),
                "A member must give topics or a regular expression when it joins.",
            ),
        ];
        if let Some((_, reason)) = faults.into_iter().find(|&(applies, _)| applies) {
            return Err(Refusal::new(Error::InvalidRequest, reason));
        }
        let offered = &settings.consumer_assignors;
        match self.assignor.as_deref() {
            Some(name) if !offered.iter().any(|known| known == name) => Err(Refusal::new(
                Error::UnsupportedAssignor,
                format!("The assignor {name:.100?} is not one of {}.", offered.join(", ")),
            )),
            _ => Ok(()),
        }
    }
}

impl ConsumerGroup {
    /// For a member that is joining or staying.
    pub(crate) fn admit(&self, turn: &mut Turn<'_>, beat: Heartbeat) -> Result<Admitted, Refusal> {
        let id = if beat.member.id.is_empty() { new_id(turn) } else { beat.member.id.clone() };
        let known = if beat.is_joining() {
            self.predecessor(&id, beat.member.instance_id.as_deref())?
        } else {
            check_epoch(&self.find(&beat.member).map_err(stranger)?.holding, &beat)?;
            Some(id.clone())
        };
        let is_full = beat.rebalance_timeout_ms.is_some()
            && (beat.topics.is_some() || beat.pattern.is_some())
            && beat.owned.is_some();

        let member = known.as_ref().map(|id| &self.members[id]);
        let old = member.map(|member| member.profile.clone()).unwrap_or_default();
        let pattern = beat.pattern.unwrap_or(old.subscription.pattern);
        let profile = Profile {
            instance_id: beat.member.instance_id.or(old.instance_id),
            rack_id: beat.rack_id.or(old.rack_id),
            client_id: beat.client_id,
            client_host: beat.client_host,
            subscription: Subscription {
                names: beat.topics.map_or(old.subscription.names, Arc::new),
                viewer: beat.viewer.filter(|_| !pattern.is_empty()),
                pattern,
            },
            rebalance_timeout_ms: beat.rebalance_timeout_ms.unwrap_or(old.rebalance_timeout_ms),
            assignor: beat.assignor.or(old.assignor),
            classic: None,
        };
        if !self.has_room(turn, member, &id, &profile) {
            let reason = format!(
                "The group is full. It may have {} members (group.consumer.max.size), and {} MiB \
                 of subscriptions while its coordinator has room.",
                turn.settings.consumer_max_size,
                MAX_GROUP_BYTES >> 20,
            );
            return Err(Refusal::new(Error::GroupMaxSizeReached, reason));
        }
        self.check_pattern(&profile.subscription.pattern)?;
        Ok(Admitted { known, id, profile, owned: beat.owned, is_full })
    }

    pub(crate) fn beat(&mut self, turn: &mut Turn<'_>, admitted: Admitted) -> Standing {
        let Admitted { known, id, profile, owned, is_full } = admitted;
        self.enrol(turn, known.as_ref(), &id, profile);
        let has_changed = self.reconcile(turn, &id, owned.as_ref());
        self.members.renew(turn, &id);
        let holding = &self.members[&id].holding;
        Standing {
            epoch: holding.epoch,
            heartbeat_interval_ms: turn.settings.consumer_heartbeat_interval_ms,
            assignment: (is_full || has_changed)
                .then(|| holding.assigned.keys().copied().collect()),
            member_id: id,
        }
    }

    /// For a member that is leaving. Gives it back to be expelled, unless it means to return.
    pub(crate) fn part(
        &mut self,
        turn: &mut Turn<'_>,
        beat: Heartbeat,
    ) -> Result<(Standing, BTreeSet<Text>), Refusal> {
        let Member { holding, .. } = self.find(&beat.member).map_err(stranger)?;
        let (id, epoch) = (beat.member.id, beat.epoch);
        if epoch == AWAY {
            // Its next process starts from epoch 0, and may commit for all of these.
            let assigned = holding.assigned.keys().map(|&partition| (partition, 0)).collect();
            let holding = Holding { epoch, assigned, revoking: Default::default(), ..*holding };
            self.hold(turn, &id, holding);
        }
        let gone = BTreeSet::from_iter((epoch == LEAVING).then(|| id.clone()));
        Ok((Standing { member_id: id, epoch, heartbeat_interval_ms: 0, assignment: None }, gone))
    }

    /// The member whose place a joining one takes: itself if it was fenced or missed its first
    /// reply, or the last process of a static member.
    fn predecessor(&self, id: &Text, instance_id: Option<&str>) -> Result<Option<Text>, Refusal> {
        let own = self.members.get(id).map(|_| id);
        let Some(holder) = instance_id.and_then(|instance| self.members.holder(instance)) else {
            return Ok(own.cloned());
        };
        // A classic member has no way to say that it is away.
        let is_released =
            self.members[holder].holding.epoch == AWAY || self.members[holder].is_classic();
        if holder == id || (is_released && own.is_none()) {
            return Ok(Some(holder.clone()));
        }
        let reason = "Another member has this instance id, until it leaves or its session ends.";
        Err(Refusal::new(Error::UnreleasedInstanceId, reason))
    }

    fn check_pattern(&self, source: &str) -> Result<(), Refusal> {
        if source.is_empty() || self.interest.has_pattern(source) {
            return Ok(());
        }
        if self.interest.pattern_count() >= MAX_PATTERNS {
            let reason = format!("A group may have {MAX_PATTERNS} different regular expressions.");
            return Err(Refusal::new(Error::GroupMaxSizeReached, reason));
        }
        Pattern::new(source).map(drop).map_err(|error| {
            // The lines before the last repeat the pattern, which may be long.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            let reason = format!("The regular expression is not valid: {cause}");
            Refusal::new(Error::InvalidRegularExpression, reason)
        })
    }
}

/// A member that missed a reply is one epoch behind. That is safe if it has nothing that it should not.
fn check_epoch(holding: &Holding, beat: &Heartbeat) -> Result<(), Refusal> {
    let is_within = |owned: &Partitions| owned.iter().all(|it| holding.assigned.contains_key(it));
    let missed_a_reply = beat.epoch == holding.previous_epoch
        && holding.epoch != AWAY
        && beat.owned.as_ref().is_some_and(is_within);
    if beat.epoch == holding.epoch || missed_a_reply {
        return Ok(());
    }
    let reason = format!(
        "The member's epoch is {}, not {}. It must give up its partitions and join again.",
        holding.epoch, beat.epoch
    );
    Err(Refusal::new(Error::FencedMemberEpoch, reason))
}

fn stranger(error: Error) -> Refusal {
    match error {
        Error::FencedInstanceId => Refusal::new(error, "Another member has this instance id."),
        _ => Refusal::new(error, "The group has no such member."),
    }
}

/// In the form that Kafka's clients give their own.
pub(super) fn new_id(turn: &mut Turn<'_>) -> Text {
    BASE64_URL_SAFE_NO_PAD.encode(turn.random_uuid()).into()
}
