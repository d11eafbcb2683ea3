//! DescribeConfigs: the settings in force for topics, this broker, all brokers, or its loggers.

use std::collections::HashSet;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::{
    DescribeConfigsResourceResult, DescribeConfigsResult, DescribeConfigsSynonym,
};
use kafka_protocol::messages::{DescribeConfigsRequest, DescribeConfigsResponse};
use kafka_protocol::protocol::StrBytes;
use skidway_cluster::acl::Operation;
use skidway_cluster::check_topic_name;
use skidway_config::{Entry, Kind, Reach, Width};
use skidway_protocol::EncodedList;

use super::configs::{Refusal, Resource, check_right, source_code};
use super::{Access, Call, Outcome};
use crate::budget::{Charge, OWN_BYTES};
use crate::connection::Answer;
use crate::runtime::yield_if_needed;

const TYPES_SINCE: i16 = 3;
const LOGGER_SOURCE: i8 = 6;

/// Room for all the settings of some 80,000 topics.
const MAX_REPLY_BYTES: usize = 128 << 20;

pub(super) async fn handle(
    call: Call<'_>,
    access: Access<'_>,
    request: DescribeConfigsRequest,
) -> Outcome {
    let (mut results, mut memory) = (EncodedList::new(call.version), Charge::default());
    let mut seen = HashSet::new();
    for resource in &request.resources {
        let DescribeConfigsResource { resource_type, resource_name, configuration_keys, .. } =
            resource;
        if !seen.insert((resource_type, resource_name, configuration_keys)) {
            continue;
        }
        let result = DescribeConfigsResult::default()
            .with_resource_type(*resource_type)
            .with_resource_name(resource_name.clone());
        let described = match results.bytes() {
            ..MAX_REPLY_BYTES => {
                check_right(&access, Operation::DescribeConfigs, *resource_type, resource_name)
                    .and_then(|()| describe(call, &request, resource))
            }
            _ => Err(Refusal::new(
                ResponseError::PolicyViolation,
                "The reply is full. Ask for less at once.",
            )),
        };
        results.push(&match described {
            Ok(configs) => result.with_configs(configs),
            Err(refusal) => {
                result.with_error_code(refusal.code).with_error_message(Some(refusal.message))
            }
        })?;
        let bytes = results.bytes().next_multiple_of(OWN_BYTES);
        call.connection.reply_memory.raise(&mut memory, bytes).await;
        yield_if_needed().await;
    }
    let reply = results.into_reply(call.correlation_id, &DescribeConfigsResponse::default())?;
    Ok(Answer { memory, ..reply.into() })
}

fn describe(
    call: Call<'_>,
    request: &DescribeConfigsRequest,
    resource: &DescribeConfigsResource,
) -> Result<Vec<DescribeConfigsResourceResult>, Refusal> {
    let (node, view, name) = (&call.core.node, call.core.view(), &resource.resource_name);
    let keys: HashSet<_> =
        resource.configuration_keys.iter().flatten().map(|key| key.as_str()).collect();
    let wanted = |name: &str| keys.is_empty() || keys.contains(name);
    let entries = match Resource::find(node.id, resource.resource_type, name)? {
        Resource::Topic => {
            check_topic_name(name)?;
            let topic = view
                .image
                .topic(name)
                .ok_or_else(|| Refusal::new(ResponseError::UnknownTopicOrPartition, ""))?;
            view.settings.describe_topic(&topic.settings, wanted)
        }
        Resource::Broker(Reach::ThisBroker) => view.settings.describe_broker(wanted),
        Resource::Broker(Reach::AllBrokers) => view.settings.describe_all_brokers(wanted),
        Resource::Loggers => {
            let loggers = node.loggers.list().into_iter().filter(|(name, _)| wanted(name));
            return Ok(loggers.map(logger).collect());
        }
    };
    Ok(entries.into_iter().map(|entry| setting(call, request, entry)).collect())
}

fn logger((name, level): (String, &'static str)) -> DescribeConfigsResourceResult {
    DescribeConfigsResourceResult::default()
        .with_name(StrBytes::from_string(name))
        .with_value(Some(level.into()))
        .with_config_source(LOGGER_SOURCE)
}

fn setting(
    call: Call<'_>,
    request: &DescribeConfigsRequest,
    entry: Entry,
) -> DescribeConfigsResourceResult {
    let mut result = DescribeConfigsResourceResult::default()
        .with_name(entry.name.into())
        .with_read_only(!entry.setting.live)
        .with_config_source(source_code(entry.source()))
        .with_is_sensitive(entry.is_secret())
        .with_value(entry.value.map(StrBytes::from_string));
    if request.include_synonyms {
        result.synonyms.extend(entry.synonyms.into_iter().map(|synonym| {
            DescribeConfigsSynonym::default()
                .with_name(synonym.name.into())
                .with_value(synonym.value.map(StrBytes::from_string))
                .with_source(source_code(synonym.source))
        }));
    }
    if call.version >= TYPES_SINCE {
        result.config_type = type_code(&entry.setting.kind);
        result.documentation =
            request.include_documentation.then(|| entry.setting.meaning().into());
    }
    result
}

fn type_code(kind: &Kind) -> i8 {
    match kind {
        Kind::Boolean => 1,
        Kind::Choice(_) | Kind::Form(_) | Kind::Text | Kind::Path => 2,
        Kind::Integer(integer) => match integer.width {
            Width::Int => 3,
            Width::Short => 4,
            Width::Long => 5,
        },
        Kind::Double | Kind::Ratio => 6,
        Kind::List(_) => 7,
        Kind::Class => 8,
        Kind::Secret => 9,
    }
}
