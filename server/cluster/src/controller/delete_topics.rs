//! Deleting topics. The name is free at once. The id stays on record for each broker that held a
//! replica, however long it is away, until it reports that its directories are gone.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::topic_error::repeated;
use crate::{Command, Decision, Image, NodeId, Record, TopicError, TopicId, TopicResult};

/// Replies with one result for each topic, in order. One's failure does not stop the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeleteTopics {
    pub topics: Vec<TopicRef>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TopicRef {
    Name(String),
    Id(TopicId),
}

impl Command for DeleteTopics {
    type Reply = Vec<TopicResult>;

    fn decide(self, image: &Image) -> Decision<Vec<TopicResult>> {
        let find = |wanted: &TopicRef| match wanted {
            TopicRef::Name(name) => image.topic(name).ok_or(TopicError::UnknownTopicOrPartition),
            TopicRef::Id(id) if id.0.is_nil() => Err(TopicError::InvalidRequest(
                "The request gives neither a name nor an id.".into(),
            )),
            TopicRef::Id(id) => image.topic_by_id(*id).ok_or(TopicError::UnknownTopicId),
        };
        let named_twice = repeated(&self.topics);
        // This catches a topic that is given once by name and once by id.
        let found_twice = repeated(self.topics.iter().flat_map(find).map(|topic| topic.id));
        let reply: Vec<TopicResult> = (self.topics.iter())
            .map(|wanted| match find(wanted) {
                _ if named_twice.contains(wanted) => Err(TopicError::NAMED_TWICE),
                Ok(topic) if found_twice.contains(&topic.id) => Err(TopicError::NAMED_TWICE),
                found => found.cloned(),
            })
            .collect();

        let mut records = Vec::new();
        for topic in reply.iter().flatten() {
            records.push(Record::TopicDeleted(topic.id));
            if image.remote_logs().of_topic(topic.id).next().is_some() {
                records.push(Record::RemoteRemovalOrdered(topic.id));
            }
            let replicas = topic.partitions.iter().flat_map(|partition| &partition.replicas);
            let mut holders = BTreeSet::from_iter(replicas.copied());
            for (broker, index) in image.removed_replicas_of_topic(topic.id) {
                records.push(Record::ReplicaRemovalEnded { broker, topic: topic.id, index });
                holders.insert(broker);
            }
            for broker in holders {
                records.push(Record::RemovalOrdered { broker, topic: topic.id });
            }
        }
        Decision { records, reply }
    }
}

/// A broker's report that its directories of these deleted topics are gone, and durably so.
/// Ids that are not on record for it are ignored, so a report may be repeated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForgetDeleted {
    pub broker: NodeId,
    pub topics: Vec<TopicId>,
}

impl Command for ForgetDeleted {
    type Reply = ();

    fn decide(self, image: &Image) -> Decision<()> {
        let Self { broker, topics } = self;
        let records = (topics.into_iter())
            .filter(|&topic| image.is_deleted(broker, topic))
            .map(|topic| Record::RemovalFinished { broker, topic })
            .collect();
        Decision { records, reply: () }
    }
}
