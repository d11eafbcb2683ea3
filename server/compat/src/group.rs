//! A consumer group as the broker reports it, asked with no client in between.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use bytes::Buf;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, ConsumerProtocolAssignment, DescribeGroupsRequest,
    FindCoordinatorRequest, GroupId, ListGroupsRequest, OffsetCommitRequest, OffsetFetchRequest,
};
use kafka_protocol::protocol::{Decodable, StrBytes};
use skidway_client::{Connection, Topic};

use crate::rig::eventually;

/// A topic's name, and an index.
pub(crate) type Partition = (String, i32);
pub(crate) type Offsets = BTreeMap<Partition, i64>;

pub(crate) struct Group {
    broker: SocketAddr,
    id: GroupId,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Description {
    pub(crate) state: String,
    /// Whether the broker assigns the partitions, as in the consumer protocol.
    pub(crate) broker_assigns: bool,
    pub(crate) assignor: String,
    /// By client id.
    pub(crate) members: BTreeMap<String, Membership>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Membership {
    pub(crate) id: String,
    pub(crate) partitions: BTreeSet<Partition>,
}

impl Group {
    pub(crate) fn new(broker: SocketAddr, id: &str) -> Self {
        Self { broker, id: GroupId(StrBytes::from_string(id.to_owned())) }
    }

    /// A group that is missing, or still loading, has no state and no members.
    pub(crate) fn describe(&self) -> Result<Description> {
        let mut connection = Connection::connect(self.broker)?;
        let groups = connection.call(5, &ListGroupsRequest::default())?.groups;
        match groups.iter().find(|group| group.group_id == self.id) {
            None => Ok(Description::default()),
            Some(group) if group.group_type.eq_ignore_ascii_case("classic") => {
                self.describe_classic(&mut connection)
            }
            Some(_) => self.describe_consumer(&mut connection),
        }
    }

    fn describe_consumer(&self, connection: &mut Connection) -> Result<Description> {
        let request = ConsumerGroupDescribeRequest::default().with_group_ids(vec![self.id.clone()]);
        let group = connection.call(0, &request)?.groups.pop().context("no group in the reply")?;
        let members = group.members.iter().map(|member| {
            let topics = member.assignment.topic_partitions.iter();
            let topics = topics.map(|topic| (topic.topic_name.as_str(), &topic.partitions[..]));
            (member.client_id.to_string(), Membership::new(&member.member_id, topics))
        });
        Ok(Description {
            state: group.group_state.to_string(),
            broker_assigns: true,
            assignor: group.assignor_name.to_string(),
            members: members.collect(),
        })
    }

    fn describe_classic(&self, connection: &mut Connection) -> Result<Description> {
        let request = DescribeGroupsRequest::default().with_groups(vec![self.id.clone()]);
        let group = connection.call(5, &request)?.groups.pop().context("no group in the reply")?;
        let mut members = BTreeMap::new();
        for mut member in group.members {
            // Later versions add nothing, and there are no bytes at all during a rebalance.
            let assignment = match member.member_assignment.try_get_i16() {
                Ok(_version) => {
                    ConsumerProtocolAssignment::decode(&mut member.member_assignment, 0)?
                }
                Err(_) => ConsumerProtocolAssignment::default(),
            };
            let topics = assignment.assigned_partitions.iter();
            let topics = topics.map(|topic| (topic.topic.as_str(), &topic.partitions[..]));
            members
                .insert(member.client_id.to_string(), Membership::new(&member.member_id, topics));
        }
        Ok(Description {
            state: group.group_state.to_string(),
            broker_assigns: false,
            assignor: group.protocol_data.to_string(),
            members,
        })
    }

    pub(crate) fn committed(&self) -> Result<Offsets> {
        let request =
            OffsetFetchRequest::default().with_group_id(self.id.clone()).with_topics(None);
        let topics = Connection::connect(self.broker)?.call(7, &request)?.topics;
        let offsets = topics.iter().flat_map(|topic| {
            let partitions = topic.partitions.iter();
            partitions.map(|p| ((topic.name.to_string(), p.partition_index), p.committed_offset))
        });
        Ok(offsets.collect())
    }

    /// `members_live` ends the wait early if nobody is left to commit.
    pub(crate) fn wait_for_commits(
        &self,
        offsets: &Offsets,
        mut members_live: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        let committed = || members_live().and_then(|()| self.committed());
        eventually(&format!("commits of {offsets:?}"), committed, |seen| seen == offsets).map(drop)
    }

    /// Commits an offset for each of a topic's first partitions, as a non-member.
    pub(crate) fn commit(&self, topic: &Topic, offsets: &[i64]) -> Result<()> {
        let partitions = offsets.iter().zip(0..).map(|(&offset, index)| {
            OffsetCommitRequestPartition::default()
                .with_partition_index(index)
                .with_committed_offset(offset)
        });
        let topic = OffsetCommitRequestTopic::default()
            .with_name(topic.name.clone())
            .with_partitions(partitions.collect());
        let commit =
            OffsetCommitRequest::default().with_group_id(self.id.clone()).with_topics(vec![topic]);
        // This is what makes a broker create its offsets topic.
        let find = FindCoordinatorRequest::default().with_key(self.id.0.clone());
        let mut connection = Connection::connect(self.broker)?;
        let errors = || {
            connection.call(3, &find)?;
            let topics = connection.call(8, &commit)?.topics;
            ensure!(topics.len() == 1, "OffsetCommit answered for {} topics", topics.len());
            Ok(topics[0].partitions.iter().map(|partition| partition.error_code).collect())
        };
        eventually("a commit to succeed", errors, |errors: &Vec<_>| {
            *errors == vec![0; offsets.len()]
        })
        .map(drop)
    }
}

impl Membership {
    fn new<'a>(id: &str, topics: impl Iterator<Item = (&'a str, &'a [i32])>) -> Self {
        let partitions = topics
            .flat_map(|(topic, indexes)| indexes.iter().map(|&index| (topic.to_owned(), index)));
        Self { id: id.to_owned(), partitions: partitions.collect() }
    }
}
