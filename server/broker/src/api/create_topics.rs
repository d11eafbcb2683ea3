//! CreateTopics: answered once the new partitions take records.

use std::collections::{BTreeMap, HashMap};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::create_topics_response::{
    CreatableTopicConfigs, CreatableTopicResult,
};
use kafka_protocol::messages::{CreateTopicsRequest, CreateTopicsResponse};
use kafka_protocol::protocol::StrBytes;
use serde_json::json;
use skidway_cluster::acl::{Operation, ResourceType};
use skidway_cluster::{
    CreateTopics, Layout, LayoutDefaults, MAX_REQUEST_PARTITIONS, NewTopic, NodeId, Topic,
    TopicError, TopicResult, check_topic_name,
};
use skidway_config::{LiveSettings, Settings};
use skidway_quorum::{CommandError, random_topic_id};

use super::configs::{Refusal, source_code};
use super::{Access, Call, Outcome};
use crate::runtime::yield_if_needed;
use crate::view::View;

const SETTINGS_SINCE: i16 = 5;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: CreateTopicsRequest,
) -> Outcome {
    let view = call.core.view();
    let mut mentions = HashMap::<_, usize>::new();
    request.topics.iter().for_each(|topic| *mentions.entry(&topic.name).or_default() += 1);

    let (mut names, mut topics, mut results) = (Vec::new(), Vec::new(), Vec::new());
    for topic in &request.topics {
        let Some(mentions) = mentions.remove(&topic.name) else { continue };
        let right = if mentions == 1 { access.check_creation(&topic.name) } else { Ok(()) };
        let checked = match right {
            Ok(()) => {
                check(call, &view, topic, mentions, request.topics.len()).map_err(Refusal::from)
            }
            Err(error) => Err(Refusal::denied(error)),
        };
        match checked {
            Ok(new) => {
                names.push(topic.name.clone());
                topics.push(new);
            }
            Err(error) => results.push(failed(error).with_name(topic.name.clone())),
        }
        yield_if_needed().await;
    }

    let command = CreateTopics { topics, validate_only: request.validate_only };
    match submit(call, command).await {
        Ok(outcomes) => {
            for (name, outcome) in names.into_iter().zip(outcomes) {
                let result = match outcome {
                    Ok(topic) => created(call, &access, &topic),
                    Err(error) => failed(error.into()),
                };
                results.push(result.with_name(name));
                yield_if_needed().await;
            }
        }
        Err(error) => {
            let unknown = failed(error.into());
            results.extend(names.into_iter().map(|name| unknown.clone().with_name(name)));
        }
    }
    call.reply(&CreateTopicsResponse::default().with_topics(results))
}

/// Gives each topic's outcome once the view has it, whether a client asked for it or only used it.
pub(super) async fn submit(
    call: Call<'_>,
    command: CreateTopics,
) -> Result<Vec<TopicResult>, CommandError> {
    if command.topics.is_empty() {
        return Ok(Vec::new());
    }
    let (node, is_real) = (&call.core.node, !command.validate_only);
    let names = Vec::from_iter(command.topics.iter().filter(|_| is_real).map(|it| it.name.clone()));
    let submitted = node.quorum.create_topics(command).await;
    let committed =
        submitted.inspect_err(|error| call.audit_doubt(names.iter().map(|it| &**it), error))?;
    node.caught_up(committed.image.version()).await;
    for topic in committed.reply.iter().flatten().filter(|_| is_real) {
        let details = json!({
            "partitions": topic.partitions.len(),
            "replication_factor": topic.partitions[0].replicas.len(),
            "settings": topic.settings,
        });
        call.audit_topic(&topic.name, details);
        yield_if_needed().await;
    }
    Ok(committed.reply)
}

/// Names are for the controller to judge, since this broker's view may be behind. But as in Kafka,
/// their faults come before those of the settings.
fn check(
    call: Call<'_>,
    view: &View,
    topic: &CreatableTopic,
    mentions: usize,
    topics_in_request: usize,
) -> Result<NewTopic, TopicError> {
    if mentions > 1 {
        return Err(TopicError::NAMED_TWICE);
    }
    if topics_in_request > MAX_REQUEST_PARTITIONS {
        return Err(too_many_topics());
    }
    check_topic_name(&topic.name)?;
    new_topic(topic, &call.core.node.settings, &view.settings).map_err(|fault| {
        let existing = view.image.topic(&topic.name);
        existing.map_or(fault, |it| TopicError::TopicAlreadyExists(it.name.to_string()))
    })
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

fn failed(why: Refusal) -> CreatableTopicResult {
    CreatableTopicResult::default().with_error_code(why.code).with_error_message(Some(why.message))
}

fn created(call: Call<'_>, access: &Access<'_>, topic: &Topic) -> CreatableTopicResult {
    let result = CreatableTopicResult::default().with_error_message(None).with_topic_id(topic.id.0);
    if call.version < SETTINGS_SINCE {
        return result;
    }
    if !access.has(Operation::DescribeConfigs, ResourceType::Topic, &topic.name) {
        return result.with_topic_config_error_code(ResponseError::TopicAuthorizationFailed.code());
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
