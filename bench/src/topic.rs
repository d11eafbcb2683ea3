//! Creates, fills and inspects topics on a single broker.

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use kafka_protocol::messages::{CreateTopicsResponse, DescribeLogDirsRequest};
use skidway_client::{Connection, Topic, request};

use crate::broker::PATIENCE;
use crate::wait;

/// Creates a topic, and waits until the broker leads all of it: Kafka answers before it does.
pub fn create(
    broker: &mut Connection,
    name: &str,
    partitions: i32,
    settings: &[(&str, &str)],
) -> Result<Topic> {
    let topic = created(broker.call(7, &request::create_topic(name, partitions, settings))?)?;
    let led = || records(broker, &topic, 0..partitions);
    wait::until(&format!("leaders for {name}"), PATIENCE, led)?;
    Ok(topic)
}

/// The one topic that a request was to create.
pub(crate) fn created(response: CreateTopicsResponse) -> Result<Topic> {
    let result = response.topics.first().context("CreateTopics answered for no topic")?;
    if let Some(error) = result.error_code.err() {
        let message = result.error_message.as_deref().unwrap_or_default();
        bail!("cannot create topic {}: {error}: {message}", result.name.as_str());
    }
    Ok(Topic { id: result.topic_id, name: result.name.clone() })
}

/// Appends one batch, with acks=all.
pub fn append(broker: &mut Connection, topic: &Topic, partition: i32, batch: Bytes) -> Result<()> {
    let response = broker.call(9, &request::produce(topic, [(partition, batch)]))?;
    let result = response.responses.iter().flat_map(|topic| &topic.partition_responses).next();
    let result = result.context("Produce answered for no partition")?;
    if let Some(error) = result.error_code.err() {
        let message = result.error_message.as_deref().unwrap_or_default();
        bail!("cannot append to {}-{partition}: {error}: {message}", topic.name.as_str());
    }
    Ok(())
}

/// The sum of the partitions' end offsets, if the broker knows them all.
pub fn records(
    broker: &mut Connection,
    topic: &Topic,
    partitions: impl Iterator<Item = i32>,
) -> Result<Option<u64>> {
    offsets(broker, topic, partitions, request::LATEST)
}

/// The sum of the partitions' offsets at a time or an end, if the broker knows them all.
pub(crate) fn offsets(
    broker: &mut Connection,
    topic: &Topic,
    partitions: impl Iterator<Item = i32>,
    timestamp: i64,
) -> Result<Option<u64>> {
    let mut request = request::list_offsets(topic, 0, timestamp);
    let asked = &mut request.topics[0].partitions;
    *asked = partitions.map(|index| asked[0].clone().with_partition_index(index)).collect();
    let response = broker.call(1, &request)?;
    let found = response.topics.iter().flat_map(|topic| &topic.partitions);
    Ok(found.map(|found| u64::try_from(found.offset).ok()).sum())
}

/// The sum of the sizes of the partitions' logs, if the broker knows them all.
pub(crate) fn stored_bytes(
    broker: &mut Connection,
    topic: &Topic,
    partitions: &[i32],
) -> Result<Option<u64>> {
    let asked = DescribableLogDirTopic::default()
        .with_topic(topic.name.clone())
        .with_partitions(partitions.to_vec());
    let request = DescribeLogDirsRequest::default().with_topics(Some(vec![asked]));
    let response = broker.call(2, &request)?;
    let logs = response.results.iter().flat_map(|dir| &dir.topics).flat_map(|t| &t.partitions);
    let sizes: Vec<_> = logs.map(|log| u64::try_from(log.partition_size).ok()).collect();
    Ok(if sizes.len() == partitions.len() { sizes.into_iter().sum() } else { None })
}
