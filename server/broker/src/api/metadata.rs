//! Metadata: the brokers, and who leads each partition. Asking for a topic may create it.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::{
    MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{MetadataRequest, MetadataResponse, TopicName};
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_cluster::{
    CreateTopics, Layout, MAX_REQUEST_PARTITIONS, NewTopic, Topic, check_topic_name,
};
use skidway_coordinator::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use skidway_quorum::random_topic_id;

use super::topology::{brokers, controller, describe_partition};
use super::{Access, Call, Outcome, create_topics, internal_topics, text};
use crate::connection::{Answer, Hangup};
use crate::view::{TopicKey, View};

const LISTENER_ERRORS_SINCE: i16 = 6;
const NULL_NAMES_SINCE: i16 = 10;
const TOPIC_IDS_SINCE: i16 = 12;

/// About what a partition, and a topic beside its name, takes in a reply.
pub(super) const ENTRY_BYTES: usize = 40;

/// Their coordinators make these, with settings of their own.
pub(super) const INTERNAL_TOPICS: [&str; 3] =
    [OFFSETS_TOPIC, TRANSACTIONS_TOPIC, "__share_group_state"];

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: MetadataRequest,
) -> Outcome {
    let asked = request.topics.filter(|topics| call.version > 0 || !topics.is_empty());
    let keys = match asked.as_deref().map(|asked| keys(asked, call.version)) {
        Some(None) if call.version < NULL_NAMES_SINCE => {
            return Err(Hangup::Malformed("a topic has no name"));
        }
        Some(None) => return refuse(call, asked.unwrap_or_default()),
        keys => keys.flatten(),
    };
    let view = call.core.view();
    let creates =
        request.allow_auto_topic_creation && call.core.node.settings.auto_create_topics_enable;
    let found: Vec<_> = match &keys {
        Some(keys) => keys.iter().map(|key| find(&access, &view, key, creates)).collect(),
        None => {
            let is_visible = |name| access.has(Operation::Describe, ResourceType::Topic, name);
            view.image
                .topics()
                .filter(|topic| is_visible(&topic.name))
                .map(|it| Ok(&**it))
                .collect()
        }
    };
    if creates {
        auto_create(call, found.iter().filter_map(|found| found.as_ref().err())).await;
    }

    let bytes = found
        .iter()
        .flatten()
        .map(|topic| topic.name.len() + ENTRY_BYTES * (1 + topic.partitions.len()));
    let memory = call.reserve(bytes.sum()).await;

    let topics = found.into_iter().map(|found| {
        let mut topic = found.map_or_else(|missing| missing, |topic| describe(call, &view, topic));
        if let Some(name) = &topic.name
            && topic.error_code != ResponseError::TopicAuthorizationFailed.code()
        {
            topic.is_internal = INTERNAL_TOPICS.contains(&name.as_str());
            if request.include_topic_authorized_operations {
                topic.topic_authorized_operations = access.operations(ResourceType::Topic, name);
            }
        }
        topic
    });
    let brokers = brokers(&view, &call.connection.admission.listener);
    let mut response = MetadataResponse::default()
        .with_controller_id(controller(call, &brokers))
        .with_brokers(brokers)
        .with_cluster_id(view.image.cluster_id().map(text))
        .with_topics(topics.collect());
    if request.include_cluster_authorized_operations {
        response.cluster_authorized_operations = access.cluster_operations();
    }
    Ok(Answer { memory, ..call.reply(&response)? })
}

/// Each topic once. If any is given by id, names are ignored. `None` if the request is invalid.
fn keys(asked: &[MetadataRequestTopic], version: i16) -> Option<Vec<TopicKey>> {
    let ids =
        BTreeSet::from_iter(asked.iter().map(|topic| topic.topic_id).filter(|id| !id.is_nil()));
    if !ids.is_empty() {
        return (version >= TOPIC_IDS_SINCE).then(|| ids.into_iter().map(TopicKey::Id).collect());
    }
    let names: Option<BTreeSet<_>> = asked.iter().map(|topic| topic.name.as_ref()).collect();
    Some(names?.into_iter().map(|name| TopicKey::Name(name.0.clone())).collect())
}

fn refuse(call: Call<'_>, asked: Vec<MetadataRequestTopic>) -> Outcome {
    let topics = asked.into_iter().map(|topic| {
        MetadataResponseTopic::default()
            .with_error_code(ResponseError::InvalidRequest.code())
            .with_name(Some(topic.name.unwrap_or_default()))
            .with_topic_id(topic.topic_id)
    });
    call.reply(&MetadataResponse::default().with_topics(topics.collect()))
}

/// The topic, or what the reply says in its place.
fn find<'a>(
    access: &Access<'_>,
    view: &'a View,
    key: &TopicKey,
    creates: bool,
) -> Result<&'a Topic, MetadataResponseTopic> {
    let found = match (key, view.topic(key)) {
        (_, Ok(topic)) => access.check_topic(Operation::Describe, &topic.name).map(|()| &**topic),
        (TopicKey::Id(_), Err(error)) => Err(error),
        (TopicKey::Name(name), Err(_)) => access
            .check_topic(Operation::Describe, name)
            .and_then(|()| if creates { access.check_creation(name) } else { Ok(()) })
            .and(Err(why_missing(name))),
    };
    found.map_err(|error| {
        let topic = MetadataResponseTopic::default().with_error_code(error.code());
        match key {
            TopicKey::Id(id) => topic.with_name(None).with_topic_id(*id),
            TopicKey::Name(name) => topic.with_name(Some(TopicName(name.clone()))),
        }
    })
}

/// The error for a name that no topic has.
pub(super) fn why_missing(name: &str) -> ResponseError {
    match check_topic_name(name) {
        Ok(()) => ResponseError::UnknownTopicOrPartition,
        Err(_) => ResponseError::InvalidTopicException,
    }
}

/// As in Kafka, this reply still calls them unknown. The client's next request finds them.
async fn auto_create(call: Call<'_>, missing: impl Iterator<Item = &MetadataResponseTopic>) {
    let node = &call.core.node;
    let (partitions, replication_factor) =
        (node.settings.num_partitions, node.settings.default_replication_factor);
    let names = missing
        .filter(|topic| topic.error_code == ResponseError::UnknownTopicOrPartition.code())
        .filter_map(|topic| Some(topic.name.as_ref()?.as_str()));
    let (internal, names): (Vec<_>, Vec<_>) =
        names.partition(|name| INTERNAL_TOPICS.contains(name));
    for name in internal.into_iter().filter(|name| internal_topics::COORDINATED.contains(name)) {
        internal_topics::ensure(call, name).await;
    }
    let topics =
        names.into_iter().take((MAX_REQUEST_PARTITIONS / partitions as usize).max(1)).map(|name| {
            NewTopic {
                name: name.to_owned(),
                id: random_topic_id(),
                layout: Layout::Counts { partitions, replication_factor },
                settings: Default::default(),
            }
        });
    let command = CreateTopics { topics: topics.collect(), validate_only: false };
    if let Ok(outcomes) = create_topics::submit(call, command).await {
        let mut errors = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
        if let Some(error) =
            errors.find(|error| error.code() != ResponseError::TopicAlreadyExists.code())
        {
            tracing::warn!(%error, "cannot create a topic that a client asked for");
        }
    }
}

fn describe(call: Call<'_>, view: &View, topic: &Topic) -> MetadataResponseTopic {
    let partitions = (0..topic.partitions.len()).map(|index| {
        let mut partition = describe_partition(call, view, topic, index);
        if call.version == 0 {
            leave_out_offline(&mut partition);
        }
        if call.version < LISTENER_ERRORS_SINCE
            && partition.error_code == ResponseError::ListenerNotFound.code()
        {
            partition.error_code = ResponseError::LeaderNotAvailable.code();
        }
        partition
    });
    MetadataResponseTopic::default()
        .with_name(Some(TopicName(text(&topic.name))))
        .with_topic_id(topic.id.0)
        .with_partitions(partitions.collect())
}

/// The oldest clients look every replica up among the brokers.
fn leave_out_offline(partition: &mut MetadataResponsePartition) {
    let offline = &partition.offline_replicas;
    partition.replica_nodes.retain(|id| !offline.contains(id));
    partition.isr_nodes.retain(|id| !offline.contains(id));
    if partition.error_code == 0 && !offline.is_empty() {
        partition.error_code = ResponseError::ReplicaNotAvailable.code();
    }
}
