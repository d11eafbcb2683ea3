//! The topic of one run, and where its partitions are led. Dropping it deletes it.
//!
//! The versions asked for are old enough for any broker in use, and new enough for Kafka 4.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::metadata_response::MetadataResponseBroker;
use skidway_client::{Connection, Topic, request};

use super::dialer::Dialer;
use crate::broker::PATIENCE;
use crate::progress::say;
use crate::workload::Workload;
use crate::{topic, wait};

pub(crate) const TOPIC_PREFIX: &str = "skidway-bench-";

const METADATA_VERSION: i16 = 4;
const CREATE_TOPICS_VERSION: i16 = 4;
const DELETE_TOPICS_VERSION: i16 = 3;
const INIT_PRODUCER_ID_VERSION: i16 = 1;

/// Each broker that leads any partitions, and which.
type Leaders = Vec<(String, Vec<i32>)>;

pub(super) struct RunTopic {
    pub(super) topic: Topic,
    pub(super) leaders: Leaders,
    pub(super) dialer: Dialer,
    controller: String,
}

impl RunTopic {
    /// Waits until every leader serves its partitions.
    pub(super) fn create(
        bootstrap: &[String],
        workload: &Workload,
        dialer: Dialer,
    ) -> Result<Self> {
        let controller = find_controller(bootstrap, &dialer)?;
        let name = format!("{TOPIC_PREFIX}{:016x}", fastrand::u64(..));
        let settings: Vec<_> = workload.topic_settings.iter().map(|(k, v)| (&**k, &**v)).collect();
        let mut create = request::create_topic(&name, workload.partitions as i32, &settings);
        create.topics[0].replication_factor = workload.replicas;

        let mut connection = dialer.connect(&controller)?;
        let mut created = Self { topic: Topic::named(&name), leaders: vec![], dialer, controller };
        topic::created(connection.call(CREATE_TOPICS_VERSION, &create)?)?;
        let leaders = || created.serving_leaders(&mut connection, workload.partitions);
        created.leaders = wait::until(&format!("leaders for {name}"), PATIENCE, leaders)?;
        Ok(created)
    }

    /// A new id and epoch for an idempotent producer.
    pub(super) fn producer_id(&self) -> Result<(i64, i16)> {
        let mut connection = self.dialer.connect(&self.controller)?;
        wait::until("a producer id", PATIENCE, || {
            let given = connection.call(INIT_PRODUCER_ID_VERSION, &request::init_producer_id())?;
            match given.error_code.err() {
                None => Ok(Some((given.producer_id.0, given.producer_epoch))),
                Some(error) if error.is_retriable() => Ok(None),
                Some(error) => bail!("cannot get a producer id: {error}; set idempotent = false"),
            }
        })
    }

    /// The sum over its partitions, at a time or an end.
    pub(super) fn offsets(&self, timestamp: i64) -> Result<u64> {
        self.sum(|leader, led| topic::offsets(leader, &self.topic, led.iter().copied(), timestamp))
    }

    /// On the leaders alone.
    pub(super) fn stored_bytes(&self) -> Result<u64> {
        self.sum(|leader, led| topic::stored_bytes(leader, &self.topic, led))
    }

    fn sum(&self, ask: impl Fn(&mut Connection, &[i32]) -> Result<Option<u64>>) -> Result<u64> {
        let answers = self.leaders.iter().map(|(address, led)| {
            let answer = ask(&mut self.dialer.connect(address)?, led)?;
            answer.with_context(|| format!("the broker at {address} has lost a partition"))
        });
        answers.sum()
    }

    fn serving_leaders(
        &self,
        connection: &mut Connection,
        partitions: usize,
    ) -> Result<Option<Leaders>> {
        let ask = request::metadata(&[&self.topic.name]).with_allow_auto_topic_creation(false);
        let metadata = connection.call(METADATA_VERSION, &ask)?;
        let mut led = BTreeMap::<_, Vec<_>>::new();
        for partition in metadata.topics.iter().flat_map(|topic| &topic.partitions) {
            led.entry(partition.leader_id).or_default().push(partition.partition_index);
        }
        let mut leaders = Vec::new();
        for broker in &metadata.brokers {
            let Some(led) = led.remove(&broker.node_id) else { continue };
            let (address, mut leader) = reach(broker, &self.dialer)?;
            if topic::records(&mut leader, &self.topic, led.iter().copied())?.is_some() {
                leaders.push((address, led));
            }
        }
        let serving: usize = leaders.iter().map(|(_, led)| led.len()).sum();
        Ok((serving == partitions).then_some(leaders))
    }

    fn delete(&self) -> Result<()> {
        let delete = request::delete_topic(DELETE_TOPICS_VERSION, &self.topic.name);
        let answer = self.dialer.connect(&self.controller)?.call(DELETE_TOPICS_VERSION, &delete)?;
        match answer.responses.iter().find_map(|result| result.error_code.err()) {
            None | Some(kafka_protocol::ResponseError::UnknownTopicOrPartition) => Ok(()),
            Some(error) => Err(error.into()),
        }
    }
}

impl Drop for RunTopic {
    fn drop(&mut self) {
        if let Err(error) = self.delete() {
            say(&format!("Could not delete the topic {}: {error:#}", self.topic.name.as_str()));
        }
    }
}

/// Asks each server in turn. Older clusters take admin requests at the controller alone.
fn find_controller(bootstrap: &[String], dialer: &Dialer) -> Result<String> {
    let mut failures = Vec::new();
    for server in bootstrap {
        let ask = || -> Result<String> {
            let metadata =
                dialer.connect(server)?.call(METADATA_VERSION, &request::metadata(&[]))?;
            let controller = metadata.brokers.iter().find(|b| b.node_id == metadata.controller_id);
            controller.map_or(Ok(server.clone()), |broker| Ok(reach(broker, dialer)?.0))
        };
        match ask() {
            Ok(address) => return Ok(address),
            Err(error) => failures.push(format!("{server:?}: {error:#}")),
        }
    }
    bail!("no bootstrap server could be used: {}", failures.join("; "))
}

fn reach(broker: &MetadataResponseBroker, dialer: &Dialer) -> Result<(String, Connection)> {
    let (host, port) = (broker.host.escape_debug().to_string(), broker.port);
    let address =
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
    let connection = dialer.connect(&address);
    let context = || format!("cannot reach {host:?} port {port}, which a broker advertises");
    Ok((address, connection.with_context(context)?))
}
