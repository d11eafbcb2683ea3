//! Adding partitions to topics.

use serde::{Deserialize, Serialize};

use super::create_topics::{check_room, new_partition};
use super::placement::{check_new_replicas, round_robin};
use super::topic_error::repeated;
use crate::{Command, Decision, Image, MAX_REQUEST_PARTITIONS, NodeId, Record, Topic, TopicError};

/// Replies with one result for each topic, in order. One's failure does not stop the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CreatePartitions {
    pub topics: Vec<Growth>,
    /// Reply as usual, but create nothing.
    pub validate_only: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Growth {
    pub name: String,
    /// How many partitions the topic is to have in all.
    pub count: i32,
    /// The replicas of each new partition. Without them the controller places the replicas.
    pub assignments: Option<Vec<Vec<NodeId>>>,
}

impl Command for CreatePartitions {
    type Reply = Vec<Result<(), TopicError>>;

    fn decide(self, image: &Image) -> Decision<Self::Reply> {
        let named_twice = repeated(self.topics.iter().map(|growth| growth.name.clone()));
        let (mut draft, mut records) = (image.clone(), Vec::new());
        let grow = |growth: Growth| {
            if named_twice.contains(&growth.name) {
                return Err(TopicError::NAMED_TWICE);
            }
            let topic = image.topic(&growth.name).ok_or(TopicError::UnknownTopicOrPartition)?;
            let added = added(topic, growth.count)?;
            let requested = draft.partition_count() - image.partition_count() + added;
            if requested > MAX_REQUEST_PARTITIONS {
                return Err(TopicError::PolicyViolation(format!(
                    "The request asks for {requested} partitions, and one request may create at \
                     most {MAX_REQUEST_PARTITIONS}."
                )));
            }
            check_room(&draft, added)?;
            let replicas = place(&draft, topic, added, growth.assignments)?;
            let partitions = replicas.into_iter().map(|it| new_partition(image, it)).collect();
            let record = Record::PartitionsAdded { topic: topic.id, partitions };
            draft.apply(&record).expect("the topic exists");
            records.push(record);
            Ok(())
        };
        let reply = self.topics.into_iter().map(grow).collect();
        Decision { records: if self.validate_only { Vec::new() } else { records }, reply }
    }
}

fn added(topic: &Topic, count: i32) -> Result<usize, TopicError> {
    let present = topic.partitions.len();
    match usize::try_from(count) {
        Ok(count) if count > present => Ok(count - present),
        _ => Err(TopicError::InvalidPartitions(format!(
            "The topic has {present} partition(s), so {count} would not be an increase."
        ))),
    }
}

fn place(
    image: &Image,
    topic: &Topic,
    added: usize,
    assignments: Option<Vec<Vec<NodeId>>>,
) -> Result<Vec<Vec<NodeId>>, TopicError> {
    let replica_count = topic.partitions[0].target().len();
    let Some(assignments) = assignments else {
        return round_robin(image, added as i32, replica_count as i16);
    };
    if assignments.len() != added {
        return Err(TopicError::InvalidReplicaAssignment(format!(
            "The request adds {added} partition(s), but assigns {}.",
            assignments.len()
        )));
    }
    for (index, replicas) in (topic.partitions.len() as i32..).zip(&assignments) {
        check_new_replicas(image, index, replicas, replica_count)
            .map_err(TopicError::InvalidReplicaAssignment)?;
    }
    Ok(assignments)
}
