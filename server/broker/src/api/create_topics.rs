//! CreateTopics: answered once the new partitions take records.

use std::collections::{BTreeMap, HashMap};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::create_topics_response::{
    CreatableTopicConfigs, CreatableTopicResult,
};
use kafka_protocol::messages::{CreateTopicsRequest, CreateTopicsResponse};
use kafka_protocol::protocol::StrBytes;
use skidway_cluster::{
    CreateTopics, Layout, LayoutDefaults, MAX_REQUEST_PARTITIONS, NewTopic, NodeId, Topic,
    TopicError, check_topic_name,
};
use skidway_config::{LiveSettings, Settings};
use skidway_quorum::random_topic_id;

use super::configs::source_code;
use super::{Call, Outcome, text};
use crate::runtime::yield_if_needed;

const SETTINGS_SINCE: i16 = 5;

pub(super) async fn handle(call: Call<'_>, request: CreateTopicsRequest) -> Outcome {
    let (node, view) = (&call.core.node, call.core.view());
    let mut mentions = HashMap::<_, usize>::new();
    request.topics.iter().for_each(|topic| *mentions.entry(&topic.name).or_default() += 1);

    let (mut names, mut topics, mut results) = (Vec::new(), Vec::new(), Vec::new());
    for topic in &request.topics {
        let checked = match mentions.remove(&topic.name) {
            None => continue,
            Some(2..) => Err(TopicError::NAMED_TWICE),
            Some(_) if request.topics.len() > MAX_REQUEST_PARTITIONS => Err(too_many_topics()),
            // Names are for the controller to judge, since this broker's view may be behind. But as
            // in Kafka, their faults come before those of the settings.
            Some(_) => check_topic_name(&topic.name).and_then(|()| {
                new_topic(topic, &node.settings, &view.settings).map_err(|fault| {
                    let existing = view.image.topic(&topic.name);
                    existing.map_or(fault, |it| TopicError::TopicAlreadyExists(it.name.to_string()))
                })
            }),
        };
        match checked {
            Ok(new) => {
                names.push(topic.name.clone());
                topics.push(new);
            }
            Err(error) => results.push(failed(error.code(), &error).with_name(topic.name.clone())),
        }
        yield_if_needed().await;
    }

    let command = CreateTopics { topics, validate_only: request.validate_only };
    match node.quorum.create_topics(command).await {
        Ok(committed) => {
            node.caught_up(committed.image.version()).await;
            for (name, outcome) in names.into_iter().zip(committed.reply) {
                let result = match outcome {
                    Ok(topic) => created(call, &topic),
                    Err(error) => failed(error.code(), &error),
                };
                results.push(result.with_name(name));
                yield_if_needed().await;
            }
        }
        Err(error) => {
            let unknown = failed(ResponseError::RequestTimedOut.code(), &error);
            results.extend(names.into_iter().map(|name| unknown.clone().with_name(name)));
        }
    }
    call.reply(&CreateTopicsResponse::default().with_topics(results))
}

fn too_many_topics() -> TopicError {
    TopicError::PolicyViolation(format!(
        "One request may create at most {MAX_REQUEST_PARTITIONS} topics."
    ))
}

fn new_topic(
    topic: &CreatableTopic,
    node: &Settings,
    live: &LiveSettings,
) -> Result<NewTopic, TopicError> {
    let settings = topic.configs.iter().map(|setting| {
        let null = || TopicError::InvalidConfig("A topic's setting cannot be null.".into());
        Ok((setting.name.to_string(), setting.value.as_ref().ok_or_else(null)?.to_string()))
    });
    let settings: BTreeMap<_, _> = settings.collect::<Result<_, _>>()?;
    live.check_topic(&settings).map_err(|error| TopicError::InvalidConfig(error.to_string()))?;

    let assignments = topic.assignments.iter().map(|partition| {
        (partition.partition_index, partition.broker_ids.iter().map(|id| NodeId(id.0)).collect())
    });
    let defaults = LayoutDefaults {
        partitions: node.num_partitions,
        replication_factor: node.default_replication_factor,
    };
    let layout = Layout::from_request(
        topic.num_partitions,
        topic.replication_factor,
        assignments.collect(),
        defaults,
    );
    Ok(NewTopic { name: topic.name.to_string(), id: random_topic_id(), layout, settings })
}

fn failed(code: i16, error: &dyn std::error::Error) -> CreatableTopicResult {
    CreatableTopicResult::default().with_error_code(code).with_error_message(Some(text(error)))
}

fn created(call: Call<'_>, topic: &Topic) -> CreatableTopicResult {
    let result = CreatableTopicResult::default().with_error_message(None).with_topic_id(topic.id.0);
    if call.version < SETTINGS_SINCE {
        return result;
    }
    let entries = call.core.view().settings.describe_topic(&topic.settings, |_| true);
    let settings = entries.into_iter().map(|entry| {
        // Unlike in DescribeConfigs, Kafka spells the topic's own values as they were given.
        let given = topic.settings.get(entry.name).cloned();
        CreatableTopicConfigs::default()
            .with_name(StrBytes::from_static_str(entry.name))
            .with_config_source(source_code(entry.source()))
            .with_value(given.or(entry.value).map(StrBytes::from_string))
    });
    result
        .with_num_partitions(topic.partitions.len() as i32)
        .with_replication_factor(topic.partitions[0].replicas.len() as i16)
        .with_configs(Some(settings.collect()))
}
