//! A controller that commits each decision at once, and short ways to write its commands.

use std::collections::BTreeMap;

use skidway_cluster::{
    Command, CreateTopics, Decision, DeleteTopics, Image, Layout, NewTopic, NodeId, RegisterBroker,
    TopicError, TopicId, TopicRef,
};
use uuid::Uuid;

pub(crate) const OK: i16 = 0;
pub(crate) const UNKNOWN_TOPIC_OR_PARTITION: i16 = 3;
pub(crate) const INVALID_TOPIC: i16 = 17;
pub(crate) const TOPIC_ALREADY_EXISTS: i16 = 36;
pub(crate) const INVALID_PARTITIONS: i16 = 37;
pub(crate) const INVALID_REPLICATION_FACTOR: i16 = 38;
pub(crate) const INVALID_REPLICA_ASSIGNMENT: i16 = 39;
pub(crate) const INVALID_CONFIG: i16 = 40;
pub(crate) const INVALID_REQUEST: i16 = 42;
pub(crate) const POLICY_VIOLATION: i16 = 44;
pub(crate) const UNKNOWN_TOPIC_ID: i16 = 100;

#[derive(Default)]
pub(crate) struct Controller {
    pub(crate) image: Image,
}

impl Controller {
    /// Registers brokers 1 to `count`.
    pub(crate) fn with_brokers(count: i32) -> Self {
        let mut controller = Self::default();
        for id in 1..=count {
            controller.run(register(id));
        }
        controller
    }

    pub(crate) fn run<C: Command>(&mut self, command: C) -> C::Reply {
        let Decision { records, reply } = command.decide(&self.image);
        self.image = self.image.replay(&records).unwrap();
        reply
    }

    /// Sends one request, and returns each topic's error code.
    pub(crate) fn create(&mut self, topics: impl IntoIterator<Item = NewTopic>) -> Vec<i16> {
        codes(&self.run(CreateTopics { topics: Vec::from_iter(topics), validate_only: false }))
    }

    /// Creates a topic that must be accepted.
    pub(crate) fn add(&mut self, topic: NewTopic) -> TopicId {
        let id = topic.id;
        assert_eq!(self.create([topic]), [OK]);
        id
    }

    /// Sends one request, and returns each topic's error code.
    pub(crate) fn delete(&mut self, topics: impl IntoIterator<Item = TopicRef>) -> Vec<i16> {
        codes(&self.run(DeleteTopics { topics: Vec::from_iter(topics) }))
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.image.topics().map(|topic| &*topic.name).collect()
    }
}

pub(crate) fn codes<T>(results: &[Result<T, TopicError>]) -> Vec<i16> {
    results.iter().map(|result| result.as_ref().err().map_or(OK, TopicError::code)).collect()
}

pub(crate) fn register(id: i32) -> RegisterBroker {
    RegisterBroker {
        id: NodeId(id),
        rack: None,
        endpoints: BTreeMap::new(),
        min_insync_replicas: 1,
        incarnation: Uuid::new_v4(),
        clean: true,
        whole: Vec::new(),
        offline: Vec::new(),
    }
}

pub(crate) fn topic(name: &str) -> NewTopic {
    topic_with(name, counts(1, 1))
}

pub(crate) fn topic_with(name: &str, layout: Layout) -> NewTopic {
    NewTopic { name: name.into(), id: TopicId(Uuid::new_v4()), layout, settings: BTreeMap::new() }
}

pub(crate) fn counts(partitions: i32, replication_factor: i16) -> Layout {
    Layout::Counts { partitions, replication_factor }
}

pub(crate) fn assigned(partitions: &[(i32, &[i32])]) -> Layout {
    Layout::Assigned(partitions.iter().map(|&(index, ids)| (index, nodes(ids))).collect())
}

pub(crate) fn nodes(ids: &[i32]) -> Vec<NodeId> {
    ids.iter().copied().map(NodeId).collect()
}

pub(crate) fn by_name(name: &str) -> TopicRef {
    TopicRef::Name(name.into())
}
