//! Listing, describing and deleting groups of either protocol.

use std::collections::BTreeMap;
use std::time::Duration;

use kafka_protocol::ResponseError::{GroupIdNotFound, UnsupportedVersion};
use kafka_protocol::messages::{
    ConsumerGroupDescribeRequest, DeleteGroupsRequest, DescribeGroupsRequest, GroupId,
    ListGroupsRequest,
};

use super::{CONSUMER, payload};
use crate::cluster::{check, check_with, only};
use crate::request::text;
use crate::{Cluster, Failure, TopicPartition};

/// What an older broker does not report is empty.
#[derive(Debug)]
pub struct Listing {
    pub id: String,
    pub state: String,
    /// How it is coordinated: `classic` or `consumer`, among others.
    pub kind: String,
    /// What it coordinates: `consumer` or `connect`, among others.
    pub protocol_type: String,
}

#[derive(Debug)]
pub struct GroupInfo {
    pub state: String,
    pub kind: &'static str,
    pub assignor: String,
    pub members: Vec<MemberInfo>,
}

#[derive(Debug)]
pub struct MemberInfo {
    pub id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub host: String,
    /// Empty unless the member is a consumer whose assignment can be read.
    pub partitions: Vec<TopicPartition>,
}

impl Cluster {
    /// The groups that each broker coordinates, by the broker's id.
    pub fn groups(&mut self) -> Result<BTreeMap<i32, Result<Vec<Listing>, Failure>>, Failure> {
        let brokers = self.retrying(Self::learn_brokers)?;
        Ok(brokers.into_iter().map(|(id, address)| (id, self.groups_at(&address))).collect())
    }

    fn groups_at(&mut self, address: &str) -> Result<Vec<Listing>, Failure> {
        self.retrying(|cluster| {
            let response = cluster.ask(address, &ListGroupsRequest::default(), Duration::ZERO)?;
            check(response.error_code)?;
            let groups = response.groups.iter().map(|group| Listing {
                id: group.group_id.to_string(),
                state: group.group_state.to_string(),
                kind: group.group_type.to_lowercase(),
                protocol_type: group.protocol_type.to_string(),
            });
            Ok(groups.collect())
        })
    }

    /// Each protocol has its own request, which does not know the other's groups.
    pub fn describe_group(&mut self, group: &str) -> Result<GroupInfo, Failure> {
        self.retrying(|cluster| match cluster.describe_consumer_group(group) {
            Err(Failure::Unsupported { .. })
            | Err(Failure::Refused { code: GroupIdNotFound | UnsupportedVersion, .. }) => {
                cluster.describe_classic_group(group)
            }
            described => described,
        })
    }

    fn describe_consumer_group(&mut self, id: &str) -> Result<GroupInfo, Failure> {
        let request =
            ConsumerGroupDescribeRequest::default().with_group_ids(vec![GroupId(text(id))]);
        let group = only(self.ask_coordinator(id, &request, Duration::ZERO)?.groups)?;
        check_with(group.error_code, &group.error_message)?;
        let members = group.members.iter().map(|member| MemberInfo {
            id: member.member_id.to_string(),
            instance_id: member.instance_id.as_ref().map(|id| id.to_string()),
            client_id: member.client_id.to_string(),
            host: member.client_host.to_string(),
            partitions: Vec::from_iter(member.assignment.topic_partitions.iter().flat_map(|it| {
                it.partitions.iter().map(|&index| TopicPartition::new(&it.topic_name, index))
            })),
        });
        Ok(GroupInfo {
            state: group.group_state.to_string(),
            kind: "consumer",
            assignor: group.assignor_name.to_string(),
            members: members.collect(),
        })
    }

    fn describe_classic_group(&mut self, id: &str) -> Result<GroupInfo, Failure> {
        let request = DescribeGroupsRequest::default().with_groups(vec![GroupId(text(id))]);
        let group = only(self.ask_coordinator(id, &request, Duration::ZERO)?.groups)?;
        check(group.error_code)?;
        if group.group_state.as_str() == "Dead" {
            return Err(GroupIdNotFound.into());
        }
        let members = group.members.iter().map(|member| MemberInfo {
            id: member.member_id.to_string(),
            instance_id: member.group_instance_id.as_ref().map(|id| id.to_string()),
            client_id: member.client_id.to_string(),
            host: member.client_host.to_string(),
            partitions: match group.protocol_type.as_str() {
                CONSUMER => payload::read_assignment(&member.member_assignment).unwrap_or_default(),
                _ => Vec::new(),
            },
        });
        Ok(GroupInfo {
            state: group.group_state.to_string(),
            kind: "classic",
            assignor: group.protocol_data.to_string(),
            members: members.collect(),
        })
    }

    pub fn delete_group(&mut self, group: &str) -> Result<(), Failure> {
        let request = DeleteGroupsRequest::default().with_groups_names(vec![GroupId(text(group))]);
        self.changing(|cluster| {
            let response = cluster.ask_coordinator(group, &request, Duration::ZERO)?;
            check(only(response.results)?.error_code)
        })
    }
}
