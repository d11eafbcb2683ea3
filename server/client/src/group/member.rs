//! A consumer's membership of a group, in the classic protocol.
//!
//! Rebalances are eager: a member stops reading and commits before it joins again. Nothing runs
//! in the background, so the caller must call [`Member::heartbeat`] every few seconds.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kafka_protocol::ResponseError::{
    IllegalGeneration, InvalidTopicException, MemberIdRequired, RebalanceInProgress,
    UnknownMemberId, UnknownTopicOrPartition,
};
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::join_group_response::JoinGroupResponseMember;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::{
    GroupId, HeartbeatRequest, JoinGroupRequest, LeaveGroupRequest, SyncGroupRequest,
};
use kafka_protocol::protocol::StrBytes;

use super::{CONSUMER, assignor, payload};
use crate::cluster::{Offsets, check};
use crate::request::text;
use crate::{Cluster, Failure, TopicPartition};

/// The Java consumer's defaults, which any broker's limits allow.
const SESSION_TIMEOUT: Duration = Duration::from_secs(45);
const REBALANCE_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Debug)]
pub struct Member {
    group: GroupId,
    topics: Vec<String>,
    /// Empty until the coordinator has given one.
    id: StrBytes,
    generation: i32,
    /// The partition counts that this member shared out, if it is the leader.
    shared_out: BTreeMap<String, usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Standing {
    Current,
    /// The group is moving on, or has moved on without this member.
    MustJoin,
}

impl Member {
    pub fn new(group: &str, topics: Vec<String>) -> Self {
        let (group, id) = (GroupId(text(group)), StrBytes::default());
        Self { group, topics, id, generation: -1, shared_out: BTreeMap::new() }
    }

    pub fn group(&self) -> &str {
        &self.group
    }

    /// Waits until the group has settled, and returns this member's partitions.
    pub fn join(&mut self, cluster: &mut Cluster) -> Result<Vec<TopicPartition>, Failure> {
        loop {
            // A rebalance may outlast the cluster's timeout, so that runs from the first failure.
            let joined = match self.try_join(cluster) {
                Err(failure) if failure.is_transient() => cluster.retrying(|it| self.try_join(it)),
                settled => settled,
            };
            match joined {
                Ok(partitions) => return Ok(partitions),
                Err(failure) if failure.is(MemberIdRequired) => {}
                Err(failure) => {
                    _ = self.standing(Err(failure.clone()))?;
                    cluster.backoff().pause(failure)?;
                }
            }
        }
    }

    pub fn heartbeat(&mut self, cluster: &mut Cluster) -> Result<Standing, Failure> {
        let request = HeartbeatRequest::default()
            .with_group_id(self.group.clone())
            .with_member_id(self.id.clone())
            .with_generation_id(self.generation);
        let outcome = cluster.retrying(|cluster| {
            check(cluster.ask_coordinator(&self.group, &request, Duration::ZERO)?.error_code)
        });
        let standing = self.standing(outcome)?;
        // In this protocol only the leader can notice new partitions.
        let has_grown = partition_counts(cluster, self.shared_out.keys())? != self.shared_out;
        Ok(if has_grown { Standing::MustJoin } else { standing })
    }

    /// The offsets were committed only if the member is still current.
    pub fn commit(&mut self, cluster: &mut Cluster, next: &Offsets) -> Result<Standing, Failure> {
        let answers = cluster.commit(&self.group, &self.id, self.generation, next)?;
        self.standing(answers.into_values().collect())
    }

    /// Spares the others the wait for this member's session to time out.
    pub fn leave(self, cluster: &mut Cluster) -> Result<(), Failure> {
        if self.id.is_empty() {
            return Ok(());
        }
        let request =
            LeaveGroupRequest::default().with_group_id(self.group.clone()).with_member_id(self.id);
        let left = cluster.retrying(|cluster| {
            check(cluster.ask_coordinator(&self.group, &request, Duration::ZERO)?.error_code)
        });
        left.or_else(|failure| if failure.is(UnknownMemberId) { Ok(()) } else { Err(failure) })
    }

    fn try_join(&mut self, cluster: &mut Cluster) -> Result<Vec<TopicPartition>, Failure> {
        let protocol = JoinGroupRequestProtocol::default()
            .with_name(text(assignor::NAME))
            .with_metadata(payload::subscription(&self.topics));
        let request = JoinGroupRequest::default()
            .with_group_id(self.group.clone())
            .with_member_id(self.id.clone())
            .with_session_timeout_ms(SESSION_TIMEOUT.as_millis() as i32)
            .with_rebalance_timeout_ms(REBALANCE_TIMEOUT.as_millis() as i32)
            .with_protocol_type(text(CONSUMER))
            .with_protocols(vec![protocol]);
        let joined = cluster.ask_coordinator(&self.group, &request, REBALANCE_TIMEOUT)?;
        if !joined.member_id.is_empty() {
            self.id = joined.member_id;
        }
        check(joined.error_code)?;
        self.generation = joined.generation_id;

        let request = SyncGroupRequest::default()
            .with_group_id(self.group.clone())
            .with_member_id(self.id.clone())
            .with_generation_id(self.generation)
            .with_assignments(self.share_out(cluster, &joined.members)?);
        let synced = cluster.ask_coordinator(&self.group, &request, REBALANCE_TIMEOUT)?;
        check(synced.error_code)?;
        payload::read_assignment(&synced.assignment).ok_or(Failure::UnreadableAssignment)
    }

    /// Only the leader is told of any members. One whose subscription is unreadable gets nothing.
    fn share_out(
        &mut self,
        cluster: &mut Cluster,
        members: &[JoinGroupResponseMember],
    ) -> Result<Vec<SyncGroupRequestAssignment>, Failure> {
        let subscriptions = members.iter().map(|member| {
            let topics = payload::read_subscription(&member.metadata).unwrap_or_default();
            (member.member_id.to_string(), BTreeSet::from_iter(topics))
        });
        let subscriptions: BTreeMap<_, _> = subscriptions.collect();
        let topics: BTreeSet<_> = subscriptions.values().flatten().collect();
        self.shared_out = partition_counts(cluster, topics)?;

        let shares = assignor::assign(&subscriptions, &self.shared_out).into_iter();
        let assignments = shares.map(|(member_id, partitions)| {
            SyncGroupRequestAssignment::default()
                .with_member_id(text(member_id))
                .with_assignment(payload::assignment(&partitions))
        });
        Ok(assignments.collect())
    }

    fn standing(&mut self, outcome: Result<(), Failure>) -> Result<Standing, Failure> {
        match outcome {
            Ok(()) => return Ok(Standing::Current),
            Err(Failure::Refused { code: UnknownMemberId, .. }) => self.id = StrBytes::default(),
            Err(Failure::Refused { code: RebalanceInProgress | IllegalGeneration, .. }) => {}
            Err(failure) => return Err(failure),
        }
        Ok(Standing::MustJoin)
    }
}

/// Other members may subscribe to topics that do not exist, which count as having no partitions.
fn partition_counts<'a>(
    cluster: &mut Cluster,
    topics: impl IntoIterator<Item = &'a String>,
) -> Result<BTreeMap<String, usize>, Failure> {
    let count = |name: &String| match cluster.topic(name) {
        Ok(topic) => Ok((name.clone(), topic.partitions.len())),
        Err(Failure::Refused { code: UnknownTopicOrPartition | InvalidTopicException, .. }) => {
            Ok((name.clone(), 0))
        }
        Err(failure) => Err(failure),
    };
    topics.into_iter().map(count).collect()
}
