//! Numbered groups with no members, which commit offsets for one topic on a single broker.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::offset_fetch_request::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopics,
};
use kafka_protocol::messages::offset_fetch_response::OffsetFetchResponseGroup;
use kafka_protocol::messages::{
    FindCoordinatorRequest, GroupId, OffsetCommitRequest, OffsetFetchRequest,
};
use skidway_client::{Connection, Topic};

use crate::broker::PATIENCE;
use crate::{topic, wait};

const TOPIC: &str = "offsets";
const FIND_COORDINATOR_VERSION: i16 = 3;
const COMMIT_VERSION: i16 = 8;
/// The first that takes several groups.
const FETCH_VERSION: i16 = 8;

/// Of the value that a commit becomes in `__consumer_offsets`.
pub(super) const RECORD_VALUE_BYTES: usize = 24;

pub(super) struct Groups {
    pub(super) topic: Topic,
}

impl Groups {
    /// Creates the topic, and waits until every group's coordinator serves.
    pub(super) fn create(broker: &mut Connection, count: u32, partitions: i32) -> Result<Self> {
        let groups = Self { topic: topic::create(broker, TOPIC, partitions, &[])? };
        let find = FindCoordinatorRequest::default().with_key(id(0).0);
        wait::until("a coordinator", PATIENCE, || {
            Ok(is_ready(broker.call(FIND_COORDINATOR_VERSION, &find)?.error_code)?.then_some(()))
        })?;
        groups.await_loading(broker, 0..count)?;
        Ok(groups)
    }

    /// Of the key that a commit becomes: a version, two names with their lengths, and a partition.
    pub(super) fn record_key_bytes() -> usize {
        2 + (2 + id(0).len()) + (2 + TOPIC.len()) + 4
    }

    pub(super) fn commit(
        &self,
        broker: &mut Connection,
        group: u32,
        partitions: Range<i32>,
        offset: i64,
    ) -> Result<()> {
        let partition = |index| {
            OffsetCommitRequestPartition::default()
                .with_partition_index(index)
                .with_committed_offset(offset)
        };
        let topic = OffsetCommitRequestTopic::default()
            .with_name(self.topic.name.clone())
            .with_partitions(partitions.map(partition).collect());
        let request =
            OffsetCommitRequest::default().with_group_id(id(group)).with_topics(vec![topic]);
        let response = broker.call(COMMIT_VERSION, &request)?;
        let mut results = response.topics.iter().flat_map(|topic| &topic.partitions);
        match results.find_map(|result| result.error_code.err()) {
            Some(error) => bail!("the broker refused a commit of {}: {error}", id(group).as_str()),
            None => Ok(()),
        }
    }

    /// Fails unless the group has this offset in each of the partitions.
    pub(super) fn verify(
        &self,
        broker: &mut Connection,
        group: u32,
        partitions: Range<i32>,
        offset: i64,
    ) -> Result<()> {
        let answer = self.fetch(broker, &[id(group)], partitions.clone())?.pop();
        let answer = answer.context("OffsetFetch answered for no group")?;
        let found = answer.topics.iter().flat_map(|topic| &topic.partitions);
        let right = found.filter(|found| found.committed_offset == offset).count();
        ensure!(
            right == partitions.len(),
            "commits are lost: {} has the offset {offset} in {right} of {} partitions",
            answer.group_id.as_str(),
            partitions.len()
        );
        Ok(())
    }

    /// Waits until OffsetFetch answers for each of these groups.
    pub(super) fn await_loading(&self, broker: &mut Connection, groups: Range<u32>) -> Result<()> {
        let mut loading: Vec<_> = groups.map(id).collect();
        wait::until("the groups to load", PATIENCE, || {
            for answer in self.fetch(broker, &std::mem::take(&mut loading), 0..1)? {
                if !is_ready(answer.error_code)? {
                    loading.push(answer.group_id);
                }
            }
            Ok(loading.is_empty().then_some(()))
        })
    }

    fn fetch(
        &self,
        broker: &mut Connection,
        groups: &[GroupId],
        partitions: Range<i32>,
    ) -> Result<Vec<OffsetFetchResponseGroup>> {
        let topic = OffsetFetchRequestTopics::default()
            .with_name(self.topic.name.clone())
            .with_partition_indexes(partitions.collect());
        let group = OffsetFetchRequestGroup::default().with_topics(Some(vec![topic]));
        let groups = groups.iter().map(|id| group.clone().with_group_id(id.clone()));
        let request = OffsetFetchRequest::default().with_groups(groups.collect());
        Ok(broker.call(FETCH_VERSION, &request)?.groups)
    }
}

fn id(group: u32) -> GroupId {
    GroupId(format!("group-{group:05}").into())
}

fn is_ready(error_code: i16) -> Result<bool> {
    match error_code.err() {
        Some(error) if !error.is_retriable() => bail!("the coordinator refused a request: {error}"),
        error => Ok(error.is_none()),
    }
}
