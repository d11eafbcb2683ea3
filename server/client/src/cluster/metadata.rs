//! Which brokers and topics there are, and who leads what.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kafka_protocol::ResponseError::{LeaderNotAvailable, UnknownTopicOrPartition};
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{BrokerId, MetadataRequest};
use uuid::Uuid;

use super::{Cluster, Failure, TopicPartition, address, check};
use crate::request;

/// How soon new partitions are noticed. A leader's move is noticed at the first request it fails.
const MAX_AGE: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct TopicInfo {
    pub name: String,
    /// Nil from a broker that has no topic ids.
    pub id: Uuid,
    pub is_internal: bool,
    /// By index, and never empty.
    pub partitions: Vec<PartitionInfo>,
}

#[derive(Debug)]
pub struct PartitionInfo {
    pub leader: Option<i32>,
    pub leader_epoch: i32,
    pub replicas: Vec<i32>,
    pub in_sync: Vec<i32>,
}

pub(super) type Lookups = BTreeMap<String, Result<Arc<TopicInfo>, Failure>>;

impl TopicInfo {
    pub fn each_partition(&self) -> impl Iterator<Item = TopicPartition> + use<> {
        let name = self.name.clone();
        (0..self.partitions.len() as i32).map(move |index| TopicPartition::new(&name, index))
    }

    fn read(name: &str, mut topic: MetadataResponseTopic) -> Result<Self, Failure> {
        check(topic.error_code)?;
        if topic.partitions.is_empty() {
            return Err(LeaderNotAvailable.into());
        }
        topic.partitions.sort_by_key(|partition| partition.partition_index);
        let ids = |brokers: &[BrokerId]| brokers.iter().map(|id| id.0).collect();
        let partitions = topic.partitions.iter().map(|partition| PartitionInfo {
            leader: Some(partition.leader_id.0).filter(|&id| id >= 0),
            leader_epoch: partition.leader_epoch,
            replicas: ids(&partition.replica_nodes),
            in_sync: ids(&partition.isr_nodes),
        });
        Ok(Self {
            name: name.to_owned(),
            id: topic.topic_id,
            is_internal: topic.is_internal,
            partitions: partitions.collect(),
        })
    }
}

impl Cluster {
    /// In the order of their names.
    pub fn topics(&mut self) -> Result<Vec<Arc<TopicInfo>>, Failure> {
        let all = MetadataRequest::default().with_topics(None);
        self.retrying(|cluster| cluster.learn(&all)?.into_values().collect())
    }

    /// As it was at most a few seconds ago.
    pub fn topic(&mut self, name: &str) -> Result<Arc<TopicInfo>, Failure> {
        self.retrying(|cluster| pick(&cluster.look_up(&[name])?, name))
    }

    /// Like [`Self::topic`], but lets a broker that creates topics on first use do so.
    pub fn topic_or_new(&mut self, name: &str) -> Result<Arc<TopicInfo>, Failure> {
        self.await_topic(&request::metadata(&[name]), name, 1)
    }

    /// Brokers hear of a change some time after the controller has answered, and until then say
    /// what they would of a topic that will never exist.
    pub(super) fn await_topic(
        &mut self,
        request: &MetadataRequest,
        name: &str,
        partitions: usize,
    ) -> Result<Arc<TopicInfo>, Failure> {
        let mut backoff = self.backoff();
        loop {
            match self.learn(request).and_then(|found| pick(&found, name)) {
                Ok(topic) if topic.partitions.len() >= partitions => return Ok(topic),
                Ok(_) => backoff.pause(UnknownTopicOrPartition.into())?,
                Err(failure) if failure.is_transient() || failure.is(UnknownTopicOrPartition) => {
                    backoff.pause(failure)?
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    /// Asks about those of the topics that are not known, or not lately.
    pub(super) fn look_up(&mut self, names: &[&str]) -> Result<Lookups, Failure> {
        let (mut found, mut unknown) = (Lookups::new(), Vec::new());
        for &name in names {
            match self.topics.get(name).filter(|(learned, _)| learned.elapsed() < MAX_AGE) {
                Some((_, topic)) => _ = found.insert(name.to_owned(), Ok(topic.clone())),
                None => unknown.push(name),
            }
        }
        if !unknown.is_empty() {
            found.extend(self.learn(&existing(&unknown))?);
        }
        Ok(found)
    }

    /// The address of each live broker, by its id.
    pub(crate) fn learn_brokers(&mut self) -> Result<BTreeMap<i32, String>, Failure> {
        self.learn(&existing(&[]))?;
        Ok(self.brokers.clone())
    }

    fn learn(&mut self, request: &MetadataRequest) -> Result<Lookups, Failure> {
        let response = self.ask_any(request)?;
        let brokers = response.brokers.iter();
        self.brokers = brokers.map(|it| (it.node_id.0, address(&it.host, it.port))).collect();
        self.controller = response.controller_id.0;

        let mut found = Lookups::new();
        for topic in response.topics {
            let name = topic.name.as_ref().map(|name| name.to_string()).unwrap_or_default();
            let topic = TopicInfo::read(&name, topic).map(Arc::new);
            match &topic {
                Ok(topic) => self.topics.insert(name.clone(), (Instant::now(), topic.clone())),
                Err(_) => self.topics.remove(&name),
            };
            found.insert(name, topic);
        }
        Ok(found)
    }
}

/// Asks about these topics, and creates none.
pub(super) fn existing(names: &[&str]) -> MetadataRequest {
    request::metadata(names).with_allow_auto_topic_creation(false)
}

pub(super) fn pick(found: &Lookups, name: &str) -> Result<Arc<TopicInfo>, Failure> {
    found.get(name).ok_or(Failure::Unanswered)?.clone()
}
