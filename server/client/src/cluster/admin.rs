//! Creating, changing and deleting topics.

use std::collections::BTreeMap;
use std::sync::Arc;

use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::{
    CreatePartitionsRequest, CreateTopicsRequest, DeleteTopicsRequest, TopicName,
};

use super::metadata::existing;
use super::{Cluster, Failure, TopicInfo, check_with, only};
use crate::configs::{Edit, Resource};
use crate::request::text;

const SET_ON_THE_TOPIC: i8 = 1;

/// What is left out takes the broker's default.
#[derive(Debug)]
pub struct NewTopic<'a> {
    pub name: &'a str,
    pub partitions: Option<i32>,
    pub replication_factor: Option<i16>,
    pub settings: &'a [(String, String)],
}

#[derive(Debug)]
pub struct Setting {
    /// None for a secret, too.
    pub value: Option<String>,
    /// Whether the topic sets it itself.
    pub is_override: bool,
}

impl Cluster {
    /// Returns once a broker lists the topic.
    pub fn create_topic(&mut self, new: &NewTopic<'_>) -> Result<Arc<TopicInfo>, Failure> {
        let settings = new.settings.iter().map(|(name, value)| {
            CreatableTopicConfig::default().with_name(text(name)).with_value(Some(text(value)))
        });
        let topic = CreatableTopic::default()
            .with_name(TopicName(text(new.name)))
            .with_num_partitions(new.partitions.unwrap_or(-1))
            .with_replication_factor(new.replication_factor.unwrap_or(-1))
            .with_configs(settings.collect());
        let request = CreateTopicsRequest::default()
            .with_topics(vec![topic])
            .with_timeout_ms(self.request_timeout_ms());
        self.changing(|cluster| {
            let result = only(cluster.ask_controller(&request)?.topics)?;
            check_with(result.error_code, &result.error_message)
        })?;
        self.await_topic(&existing(&[new.name]), new.name, 1)
    }

    pub fn delete_topic(&mut self, name: &str) -> Result<(), Failure> {
        let request = DeleteTopicsRequest::default()
            .with_topic_names(vec![TopicName(text(name))])
            .with_timeout_ms(self.request_timeout_ms());
        self.changing(|cluster| {
            let result = only(cluster.ask_controller(&request)?.responses)?;
            check_with(result.error_code, &result.error_message)
        })
    }

    /// Returns once a broker lists that many partitions.
    pub fn grow_topic(&mut self, name: &str, partitions: i32) -> Result<(), Failure> {
        self.create_partitions(name, partitions, false)?;
        self.await_topic(&existing(&[name]), name, partitions as usize).map(drop)
    }

    /// Whether [`Self::grow_topic`] would be allowed.
    pub fn check_growth(&mut self, name: &str, partitions: i32) -> Result<(), Failure> {
        self.create_partitions(name, partitions, true)
    }

    fn create_partitions(&mut self, name: &str, count: i32, dry: bool) -> Result<(), Failure> {
        let topic = CreatePartitionsTopic::default()
            .with_name(TopicName(text(name)))
            .with_count(count)
            .with_assignments(None);
        let request = CreatePartitionsRequest::default()
            .with_topics(vec![topic])
            .with_timeout_ms(self.request_timeout_ms())
            .with_validate_only(dry);
        self.changing(|cluster| {
            let result = only(cluster.ask_controller(&request)?.results)?;
            check_with(result.error_code, &result.error_message)
        })
    }

    pub fn topic_settings(&mut self, name: &str) -> Result<BTreeMap<String, Setting>, Failure> {
        let request = Resource::topic(name).describe(&[]);
        self.retrying(|cluster| {
            let result = only(cluster.ask_any(&request)?.results)?;
            check_with(result.error_code, &result.error_message)?;
            let settings = result.configs.into_iter().map(|setting| {
                let value = setting.value.map(|value| value.to_string());
                let is_override = setting.config_source == SET_ON_THE_TOPIC;
                (setting.name.to_string(), Setting { value, is_override })
            });
            Ok(settings.collect())
        })
    }

    /// Makes all of the changes or none.
    pub fn alter_topic_settings(
        &mut self,
        name: &str,
        changes: &[Edit<'_>],
    ) -> Result<(), Failure> {
        let request = Resource::topic(name).edit(changes);
        self.retrying(|cluster| {
            let result = only(cluster.ask_controller(&request)?.responses)?;
            check_with(result.error_code, &result.error_message)
        })
    }
}
