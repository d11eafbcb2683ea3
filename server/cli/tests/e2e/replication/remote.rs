//! One topic, as a client reaches it while nodes come and go. On a busy machine any node may be
//! taken for dead, so nothing here counts on a leader staying one.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError::NotLeaderOrFollower;
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::metadata_response::MetadataResponsePartition;
use kafka_protocol::protocol::Request;
use skidway_client::{ClientSecurity, Connection, Topic, request};
use skidway_harness::Cluster;

use crate::rig::{Client, Outcome, batches, newest, outcome, wait_until};

/// A paused node takes a connection, and never answers.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Remote {
    addresses: BTreeMap<i32, SocketAddr>,
    pub(super) topic: Topic,
    pub(super) security: Arc<ClientSecurity>,
}

/// Asks until there is an answer.
#[track_caller]
pub(super) fn eventually<T>(condition: &str, mut answer: impl FnMut() -> Option<T>) -> T {
    let mut found = None;
    wait_until(condition, || {
        found = answer();
        found.is_some()
    });
    found.unwrap()
}

impl Remote {
    pub(super) fn new(cluster: &Cluster, topic: Topic) -> Self {
        let addresses = cluster.ids().into_iter().map(|id| (id, cluster.address(id))).collect();
        Self { addresses, topic, security: Arc::default() }
    }

    /// One that never asks this node.
    pub(super) fn without(&self, node: i32) -> Self {
        let mut remote = self.clone();
        remote.addresses.remove(&node);
        remote
    }

    pub(super) fn ask<R: Request>(&self, node: i32, request: &R) -> Option<R::Response> {
        let address = self.addresses.get(&node)?.to_string();
        let mut connection = Connection::open(&address, &self.security, PATIENCE).ok()?;
        connection.call(newest::<R>(), request).ok()
    }

    pub(super) fn ask_any<R: Request>(&self, request: &R) -> Option<R::Response> {
        self.addresses.keys().find_map(|&node| self.ask(node, request))
    }

    pub(super) fn state(&self, partition: i32) -> Option<MetadataResponsePartition> {
        let request = request::metadata(&[&self.topic.name]).with_allow_auto_topic_creation(false);
        self.ask_any(&request)?.topics.remove(0).partitions.into_iter().nth(partition as usize)
    }

    pub(super) fn leader(&self, partition: i32) -> Option<i32> {
        Some(self.state(partition)?.leader_id.0).filter(|id| self.addresses.contains_key(id))
    }

    #[track_caller]
    pub(super) fn wait_for_leader(&self, partition: i32) -> i32 {
        eventually("the partition has a leader", || self.leader(partition))
    }

    #[track_caller]
    pub(super) fn wait_for_isr(&self, partition: i32, expected: &[i32]) {
        wait_until(&format!("{expected:?} are in sync in partition {partition}"), || {
            self.state(partition).is_some_and(|state| {
                state.isr_nodes.len() == expected.len()
                    && state.isr_nodes.iter().all(|id| expected.contains(id))
            })
        });
    }

    /// Waits until every node shows the same high watermark.
    #[track_caller]
    pub(super) fn wait_until_level(&self, partition: i32) {
        wait_until("the replicas are level", || {
            let ends = self.addresses.keys().map(|&node| {
                let start = self.start_offset(partition)?;
                Some(self.fetch_from(node, partition, start).ok()?.high_watermark)
            });
            ends.collect::<Option<Vec<_>>>()
                .is_some_and(|ends| ends.iter().all(|&it| it == ends[0]))
        });
    }

    pub(super) fn start_offset(&self, partition: i32) -> Option<i64> {
        self.list_offset(self.leader(partition)?, partition, request::EARLIEST).ok()
    }

    pub(super) fn list_offset(&self, node: i32, partition: i32, timestamp: i64) -> Outcome<i64> {
        let response = self.ask(node, &request::list_offsets(&self.topic, partition, timestamp));
        let found = response.ok_or(NotLeaderOrFollower)?.topics.remove(0).partitions.remove(0);
        outcome(found.error_code).map(|()| found.offset)
    }

    pub(super) fn fetch_from(
        &self,
        node: i32,
        partition: i32,
        offset: i64,
    ) -> Outcome<PartitionData> {
        let response = self.ask(node, &request::fetch(&self.topic, [(partition, offset)]));
        let data = Client::partitions(response.ok_or(NotLeaderOrFollower)?).remove(0);
        outcome(data.error_code).map(|()| data)
    }

    /// One attempt.
    pub(super) fn produce_to(
        &self,
        node: i32,
        partition: i32,
        batch: &Bytes,
        acks: i16,
    ) -> Outcome<i64> {
        let request = request::produce(&self.topic, [(partition, batch.clone())]).with_acks(acks);
        Client::base_offsets(self.ask(node, &request).ok_or(NotLeaderOrFollower)?).remove(0)
    }

    /// Sends the batch until it is committed. Unless it has a producer id, it may be stored twice.
    #[track_caller]
    pub(super) fn produce(&self, partition: i32, batch: &Bytes) -> i64 {
        eventually("a write is committed", || {
            self.produce_to(self.leader(partition)?, partition, batch, -1).ok()
        })
    }

    /// What one node serves of a partition, once that reaches `end`.
    #[track_caller]
    pub(super) fn read_from(
        &self,
        node: i32,
        partition: i32,
        mut next: i64,
        end: i64,
    ) -> Vec<Bytes> {
        let mut log = Vec::new();
        while next < end {
            log.extend(eventually("the node serves more", || {
                let fetched = batches::fetched(&self.fetch_from(node, partition, next).ok()?);
                (!fetched.is_empty()).then_some(fetched)
            }));
            next = batches::header(log.last().unwrap()).next_offset().0;
        }
        log
    }
}
