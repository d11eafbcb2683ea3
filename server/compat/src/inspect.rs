//! Topics and settings as the broker reports them, asked with no client in between.

use anyhow::{Context, Result};
use kafka_protocol::messages::DescribeConfigsRequest;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::protocol::StrBytes;
use skidway_bench::Broker;
use skidway_client::{Connection, request};

use crate::rig::eventually;

const TOPIC_RESOURCE: i8 = 2;

/// Waits until the topic has this many partitions. With none, it must not exist.
pub(crate) fn wait_for_partitions(broker: &Broker, topic: &str, count: usize) -> Result<()> {
    let mut connection = Connection::connect(broker.address())?;
    let request = request::metadata(&[topic]).with_allow_auto_topic_creation(false);
    let partitions = || Ok(connection.call(12, &request)?.topics[0].partitions.len());
    eventually(&format!("{count} partitions of {topic}"), partitions, |&seen| seen == count)
        .map(drop)
}

pub(crate) fn wait_for_setting(broker: &Broker, topic: &str, key: &str, value: &str) -> Result<()> {
    let mut connection = Connection::connect(broker.address())?;
    let resource = DescribeConfigsResource::default()
        .with_resource_type(TOPIC_RESOURCE)
        .with_resource_name(StrBytes::from_string(topic.to_owned()))
        .with_configuration_keys(Some(vec![StrBytes::from_string(key.to_owned())]));
    let request = DescribeConfigsRequest::default().with_resources(vec![resource]);
    let setting = || {
        let mut result = connection.call(4, &request)?.results.pop().context("no result")?;
        Ok(result.configs.pop().and_then(|setting| setting.value))
    };
    eventually(&format!("{key}={value} on {topic}"), setting, |seen| seen.as_deref() == Some(value))
        .map(drop)
}
