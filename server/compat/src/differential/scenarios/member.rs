//! A member of a classic group, played by hand, and groups brought into each state.

use anyhow::{Result, ensure};
use bytes::{BufMut, Bytes};
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::offset_fetch_request::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
};
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::{
    DescribeGroupsRequest, GroupId, HeartbeatRequest, JoinGroupRequest, JoinGroupResponse,
    LeaveGroupRequest, OffsetCommitRequest, OffsetFetchRequest, SyncGroupRequest,
};
use kafka_protocol::protocol::StrBytes;
use skidway_client::Topic;

use super::text;
use crate::differential::probe::{Parked, Probe};

/// No scenario takes this long.
const TIMEOUT_MS: i32 = 600_000;
pub(super) const JOIN: i16 = 9;
pub(super) const SYNC: i16 = 5;
pub(super) const LEAVE: i16 = 5;
pub(super) const FETCH: i16 = 9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum State {
    Missing,
    /// An id has been handed out, and not yet used.
    Invited,
    /// The member has left.
    Empty,
    Preparing,
    Completing,
    Stable,
}

impl State {
    pub(super) const ALL: [Self; 6] = [
        Self::Missing,
        Self::Invited,
        Self::Empty,
        Self::Preparing,
        Self::Completing,
        Self::Stable,
    ];
    pub(super) const WITH_MEMBERS: [Self; 3] = [Self::Preparing, Self::Completing, Self::Stable];
}

#[derive(Clone)]
pub(super) struct Member {
    pub(super) name: &'static str,
    pub(super) group: GroupId,
    pub(super) id: StrBytes,
    pub(super) instance: Option<StrBytes>,
    pub(super) generation: i32,
    pub(super) protocol_type: StrBytes,
    pub(super) protocols: Vec<JoinGroupRequestProtocol>,
    pub(super) session_ms: i32,
    pub(super) rebalance_ms: i32,
}

/// A JoinGroup that has not been answered.
pub(super) struct Joining(Parked<JoinGroupRequest>, i16);

/// The requests that a member makes.
impl Member {
    /// A consumer that is about to join.
    pub(super) fn of(group: &GroupId, name: &'static str) -> Self {
        Self {
            name,
            group: group.clone(),
            id: StrBytes::default(),
            instance: None,
            generation: -1,
            protocol_type: text("consumer"),
            protocols: vec![protocol("range", subscription(&[name]))],
            session_ms: TIMEOUT_MS,
            rebalance_ms: TIMEOUT_MS,
        }
    }

    /// The first member of a new group, which the transcript calls `<a>`.
    pub(super) fn first(probe: &mut Probe, group: &str) -> Result<Self> {
        Ok(Self::of(&probe.group(&group.replace(' ', "-"))?, "a"))
    }

    pub(super) fn with_id(&self, id: &str) -> Self {
        Self { id: text(id), ..self.clone() }
    }

    pub(super) fn with_instance(&self, instance: &str) -> Self {
        Self { instance: Some(text(instance)), ..self.clone() }
    }

    pub(super) fn without_instance(&self) -> Self {
        Self { instance: None, ..self.clone() }
    }

    pub(super) fn in_generation(&self, generation: i32) -> Self {
        Self { generation, ..self.clone() }
    }

    pub(super) fn of_type(&self, protocol_type: &str) -> Self {
        Self { protocol_type: text(protocol_type), ..self.clone() }
    }

    /// Each protocol's metadata names the member and the protocol.
    pub(super) fn speaking(&self, protocols: &[&str]) -> Self {
        let one = |&name: &&str| protocol(name, subscription(&[&format!("{}{name}", self.name)]));
        Self { protocols: protocols.iter().map(one).collect(), ..self.clone() }
    }

    pub(super) fn with_metadata(&self, metadata: Bytes) -> Self {
        Self { protocols: vec![protocol("range", metadata)], ..self.clone() }
    }

    /// The same static member after a restart, which has forgotten its id.
    pub(super) fn restarted(&self, name: &'static str) -> Self {
        Self { name, ..self.with_id("") }
    }

    pub(super) fn join_request(&self) -> JoinGroupRequest {
        JoinGroupRequest::default()
            .with_group_id(self.group.clone())
            .with_member_id(self.id.clone())
            .with_group_instance_id(self.instance.clone())
            .with_protocol_type(self.protocol_type.clone())
            .with_protocols(self.protocols.clone())
            .with_session_timeout_ms(self.session_ms)
            .with_rebalance_timeout_ms(self.rebalance_ms)
    }

    /// Assigns each of `members` its own name.
    pub(super) fn sync(&self, members: &[&Self]) -> SyncGroupRequest {
        let share = |member: &&Self| assignment(&member.id, member.name);
        SyncGroupRequest::default()
            .with_group_id(self.group.clone())
            .with_member_id(self.id.clone())
            .with_group_instance_id(self.instance.clone())
            .with_generation_id(self.generation)
            .with_protocol_type(Some(self.protocol_type.clone()))
            .with_protocol_name(Some(self.protocols[0].name.clone()))
            .with_assignments(members.iter().map(share).collect())
    }

    pub(super) fn heartbeat(&self) -> HeartbeatRequest {
        HeartbeatRequest::default()
            .with_group_id(self.group.clone())
            .with_member_id(self.id.clone())
            .with_group_instance_id(self.instance.clone())
            .with_generation_id(self.generation)
    }

    pub(super) fn identity(&self) -> MemberIdentity {
        MemberIdentity::default()
            .with_member_id(self.id.clone())
            .with_group_instance_id(self.instance.clone())
    }

    pub(super) fn leave(&self, version: i16) -> LeaveGroupRequest {
        let request = LeaveGroupRequest::default().with_group_id(self.group.clone());
        match version {
            ..3 => request.with_member_id(self.id.clone()),
            3.. => request.with_members(vec![self.identity()]),
        }
    }

    pub(super) fn commit(&self, topics: Vec<OffsetCommitRequestTopic>) -> OffsetCommitRequest {
        OffsetCommitRequest::default()
            .with_group_id(self.group.clone())
            .with_member_id(self.id.clone())
            .with_group_instance_id(self.instance.clone())
            .with_generation_id_or_member_epoch(self.generation)
            .with_topics(topics)
    }

    /// Commits an offset in partition 0.
    pub(super) fn commit_one(&self, topic: &Topic, offset: i64) -> OffsetCommitRequest {
        self.commit(vec![offsets_in(topic, [offset_at(0, offset)])])
    }
}

/// Joining, whose answer changes the member.
impl Member {
    /// For a join that does not have to wait for another member.
    pub(super) fn join(&mut self, probe: &mut Probe, label: &str, version: i16) -> Result<()> {
        let response = probe.unnoted_at(version, &self.join_request())?;
        self.learn(probe, &response);
        probe.note_response::<JoinGroupRequest>(label, version, &response);
        Ok(())
    }

    pub(super) fn start_join(&self, probe: &Probe, version: i16) -> Result<Joining> {
        Ok(Joining(probe.park(version, &self.join_request())?, version))
    }

    pub(super) fn finish_join(
        &mut self,
        probe: &mut Probe,
        label: &str,
        joining: Joining,
    ) -> Result<()> {
        let response = joining.0.wait()?;
        self.learn(probe, &response);
        probe.note_response::<JoinGroupRequest>(label, joining.1, &response);
        Ok(())
    }

    /// Gets a new dynamic member its id.
    pub(super) fn invite(&mut self, probe: &mut Probe) -> Result<()> {
        if self.instance.is_none() {
            let response = probe.unnoted(&self.join_request())?;
            ensure!(!response.member_id.is_empty(), "no id was given: {response:?}");
            self.learn(probe, &response);
        }
        Ok(())
    }

    /// Starts a new member's join, and waits until it is one of this many members.
    pub(super) fn arrive(&mut self, probe: &mut Probe, members: usize) -> Result<Joining> {
        self.invite(probe)?;
        let joining = self.start_join(probe, JOIN)?;
        await_state(probe, &self.group, "PreparingRebalance", members)?;
        Ok(joining)
    }

    /// Brings a new group into a state, with this as its only member.
    pub(super) fn alone(mut self, probe: &mut Probe, state: State) -> Result<Self> {
        if state == State::Missing {
            return Ok(self.with_id("nobody").in_generation(1));
        }
        self.invite(probe)?;
        if state == State::Invited {
            return Ok(self.in_generation(0));
        }
        let response = probe.unnoted(&self.join_request())?;
        self.accept(probe, &response)?;
        if state != State::Completing {
            self.assign(probe, &[&self])?;
        }
        if state == State::Preparing {
            let mut visitor = Self { name: "visitor", ..self.with_id("").without_instance() };
            let joining = visitor.arrive(probe, 2)?;
            probe.unnoted(&visitor.leave(LEAVE))?;
            joining.0.wait()?;
        }
        if state == State::Empty {
            probe.unnoted(&self.leave(LEAVE))?;
        }
        Ok(self)
    }

    /// Brings a new group into a state, with this as its leader and one follower.
    pub(super) fn leading(
        self,
        probe: &mut Probe,
        mut follower: Self,
        state: State,
    ) -> Result<[Self; 2]> {
        let mut leader = self.alone(probe, State::Stable)?;
        let joining = follower.arrive(probe, 2)?;
        let response = probe.unnoted(&leader.join_request())?;
        leader.accept(probe, &response)?;
        follower.accept(probe, &joining.0.wait()?)?;
        if state != State::Completing {
            leader.assign(probe, &[&leader, &follower])?;
            follower.assign(probe, &[])?;
        }
        ensure!(matches!(state, State::Completing | State::Stable), "no pair is made {state:?}");
        Ok([leader, follower])
    }

    fn assign(&self, probe: &mut Probe, members: &[&Self]) -> Result<()> {
        let response = probe.unnoted_at(SYNC - 1, &self.sync(members))?;
        ensure!(response.error_code == 0, "{} could not sync: {response:?}", self.name);
        Ok(())
    }

    fn accept(&mut self, probe: &mut Probe, response: &JoinGroupResponse) -> Result<()> {
        ensure!(response.error_code == 0, "{} could not join: {response:?}", self.name);
        self.learn(probe, response);
        Ok(())
    }

    fn learn(&mut self, probe: &mut Probe, response: &JoinGroupResponse) {
        if self.id.is_empty() && !response.member_id.is_empty() {
            self.id = response.member_id.clone();
            probe.alias(&self.id, self.name);
        }
        if response.error_code == 0 {
            self.generation = response.generation_id;
        }
    }
}

/// Two dynamic consumers, of which `<a>` leads and `<b>` follows.
pub(super) fn pair(probe: &mut Probe, group: &str, state: State) -> Result<[Member; 2]> {
    let leader = Member::first(probe, group)?;
    let follower = Member::of(&leader.group, "b");
    leader.leading(probe, follower, state)
}

pub(super) fn protocol(name: &str, metadata: Bytes) -> JoinGroupRequestProtocol {
    JoinGroupRequestProtocol::default().with_name(text(name)).with_metadata(metadata)
}

pub(super) fn assignment(member: &str, share: &'static str) -> SyncGroupRequestAssignment {
    SyncGroupRequestAssignment::default().with_member_id(text(member)).with_assignment(share.into())
}

/// A consumer's metadata, in version 0.
pub(super) fn subscription(topics: &[&str]) -> Bytes {
    let mut bytes = Vec::new();
    bytes.put_i16(0);
    bytes.put_i32(topics.len() as i32);
    for topic in topics {
        bytes.put_i16(topic.len() as i16);
        bytes.put_slice(topic.as_bytes());
    }
    bytes.put_i32(-1);
    bytes.into()
}

pub(super) fn offset_at(partition: i32, offset: i64) -> OffsetCommitRequestPartition {
    OffsetCommitRequestPartition::default()
        .with_partition_index(partition)
        .with_committed_offset(offset)
}

pub(super) fn offsets_in(
    topic: &Topic,
    partitions: impl IntoIterator<Item = OffsetCommitRequestPartition>,
) -> OffsetCommitRequestTopic {
    OffsetCommitRequestTopic::default()
        .with_name(topic.name.clone())
        .with_partitions(partitions.into_iter().collect())
}

/// Asks for a group's offsets in these partitions, or in all.
pub(super) fn fetch(
    version: i16,
    group: &GroupId,
    topics: Option<&[(&Topic, &[i32])]>,
) -> OffsetFetchRequest {
    let request = OffsetFetchRequest::default();
    if version < 8 {
        let one = |&(topic, partitions): &(&Topic, &[i32])| {
            OffsetFetchRequestTopic::default()
                .with_name(topic.name.clone())
                .with_partition_indexes(partitions.into())
        };
        request
            .with_group_id(group.clone())
            .with_topics(topics.map(|topics| topics.iter().map(one).collect()))
    } else {
        let one = |&(topic, partitions): &(&Topic, &[i32])| {
            OffsetFetchRequestTopics::default()
                .with_name(topic.name.clone())
                .with_partition_indexes(partitions.into())
        };
        let topics = topics.map(|topics| topics.iter().map(one).collect());
        let group = OffsetFetchRequestGroup::default().with_group_id(group.clone());
        request.with_groups(vec![group.with_topics(topics)])
    }
}

pub(super) fn note_offsets(probe: &mut Probe, label: &str, group: &GroupId) -> Result<()> {
    probe.ask(label, &fetch(FETCH, group, None))
}

pub(super) fn describe(groups: &[&GroupId]) -> DescribeGroupsRequest {
    DescribeGroupsRequest::default().with_groups(groups.iter().copied().cloned().collect())
}

/// Kafka may answer a member before the group's record is written, and until then hides the group
/// from those who only read. A stable OffsetFetch waits for every earlier write.
pub(super) fn settle(probe: &mut Probe, group: &GroupId) -> Result<()> {
    probe.unnoted(&fetch(FETCH, group, None).with_require_stable(true)).map(drop)
}

pub(super) fn note_group(probe: &mut Probe, label: &str, group: &GroupId) -> Result<()> {
    settle(probe, group)?;
    probe.ask(label, &describe(&[group]))
}

pub(super) fn await_state(
    probe: &mut Probe,
    group: &GroupId,
    state: &str,
    members: usize,
) -> Result<()> {
    let what = format!("{} to be {state} with {members} members", group.as_str());
    probe.until(&what, &describe(&[group]), |response| {
        let group = &response.groups[0];
        (group.group_state.as_str(), group.members.len()) == (state, members)
    })?;
    Ok(())
}
