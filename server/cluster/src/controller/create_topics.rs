//! Creating topics. Where a topic has several faults, the one reported is the one Kafka reports.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::alter_settings::check_size;
use super::topic_error::repeated;
use crate::{
    Command, Decision, Image, Layout, NodeId, Overrides, Partition, Record, Topic, TopicError,
    TopicId, TopicResult,
};

/// A request for more partitions than this, over all its topics, is refused whole, as in Kafka.
pub const MAX_REQUEST_PARTITIONS: usize = 10_000;

/// Over all topics. It bounds the memory of an image and the size of a snapshot.
pub const MAX_CLUSTER_PARTITIONS: usize = 200_000;

/// Leaves room in a 255-byte directory name for the partition's number.
const MAX_NAME_BYTES: usize = 249;

/// Kafka's own metadata log goes by this name, and its tools treat it specially.
const RESERVED_NAME: &str = "__cluster_metadata";

/// Replies with one result for each topic, in order. One's failure does not stop the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CreateTopics {
    pub topics: Vec<NewTopic>,
    /// Reply as usual, but create nothing.
    pub validate_only: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewTopic {
    pub name: String,
    /// Never used before: a random one.
    pub id: TopicId,
    pub layout: Layout,
    /// Overrides, whose names and values the caller has checked.
    pub settings: Overrides,
}

impl Command for CreateTopics {
    type Reply = Vec<TopicResult>;

    fn decide(self, image: &Image) -> Decision<Vec<TopicResult>> {
        let named_twice = repeated(self.topics.iter().map(|topic| topic.name.clone()));
        let requested_partitions: usize = (self.topics.iter())
            .filter(|topic| !named_twice.contains(&topic.name) && topic.name != RESERVED_NAME)
            .map(|topic| topic.layout.partition_count())
            .sum();

        // Unlike in Kafka, a name also collides with those before it in the request.
        let mut draft = image.clone();
        let create = |new: NewTopic| {
            if requested_partitions > MAX_REQUEST_PARTITIONS {
                return Err(TopicError::PolicyViolation(format!(
                    "The request asks for {requested_partitions} partitions, and one request may \
                     create at most {MAX_REQUEST_PARTITIONS}."
                )));
            }
            if named_twice.contains(&new.name) {
                return Err(TopicError::NAMED_TWICE);
            }
            plan(new, &draft).inspect(|topic| draft.add_topic(topic.clone()))
        };
        let reply: Vec<TopicResult> = self.topics.into_iter().map(create).collect();

        let records = if self.validate_only {
            Vec::new()
        } else {
            reply.iter().flatten().cloned().map(Record::TopicCreated).collect()
        };
        Decision { records, reply }
    }
}

/// Kafka's rules for a name. One that passes is safe in a path, a log line and a metric label.
pub fn check_topic_name(name: &str) -> Result<(), TopicError> {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    let fault = if name.is_empty() {
        "A topic name cannot be empty.".into()
    } else if name == "." || name == ".." {
        "A topic name cannot be '.' or '..'.".into()
    } else if let Some(illegal) = name.chars().find(|&c| !is_legal(c)) {
        format!("A topic name may have ASCII letters, digits, '.', '_' and '-', not {illegal:?}.")
    } else if name.len() > MAX_NAME_BYTES {
        format!("A topic name may have up to {MAX_NAME_BYTES} characters, not {}.", name.len())
    } else {
        return Ok(());
    };
    Err(TopicError::InvalidTopic(fault))
}

fn plan(new: NewTopic, image: &Image) -> TopicResult {
    let NewTopic { name, id, layout, settings } = new;
    check_name_is_free(&name, image)?;
    if id.0.is_nil()
        || image.topic_by_id(id).is_some()
        || image.brokers().any(|broker| image.is_deleted(broker.id, id))
    {
        return Err(TopicError::InvalidRequest(
            "The id chosen for the topic is not a new one.".into(),
        ));
    }
    check_size(&settings)?;
    let partitions: Vec<_> =
        layout.place(image)?.into_iter().map(|it| new_partition(image, it)).collect();
    check_room(image, partitions.len())?;
    Ok(Arc::new(Topic { name: name.into(), id, settings, partitions }))
}

pub(super) fn check_room(image: &Image, added: usize) -> Result<(), TopicError> {
    let present = image.partition_count();
    if present + added > MAX_CLUSTER_PARTITIONS {
        return Err(TopicError::PolicyViolation(format!(
            "The cluster has {present} partitions, and {added} more would pass its limit of \
             {MAX_CLUSTER_PARTITIONS}."
        )));
    }
    Ok(())
}

fn check_name_is_free(name: &str, image: &Image) -> Result<(), TopicError> {
    check_topic_name(name)?;
    if name == RESERVED_NAME {
        return Err(TopicError::InvalidRequest(
            "This name is reserved for the metadata log.".into(),
        ));
    }
    match image.colliding_name(name) {
        None => Ok(()),
        Some(other) if other == name => Err(TopicError::TopicAlreadyExists(name.into())),
        Some(other) => Err(TopicError::InvalidTopic(format!(
            "Topic '{name}' collides with '{other}': metric names do not tell '.' from '_'."
        ))),
    }
}

pub(super) fn new_partition(image: &Image, replicas: Vec<NodeId>) -> Partition {
    let isr: Vec<_> = replicas.iter().copied().filter(|&id| image.is_active(id)).collect();
    Partition { leader: isr.first().copied(), isr, replicas, ..Partition::default() }
}
