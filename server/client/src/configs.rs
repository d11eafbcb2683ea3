//! Requests about the settings of one resource.

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::{
    AlterConfigsRequest, DescribeConfigsRequest, IncrementalAlterConfigsRequest,
    alter_configs_request as whole, incremental_alter_configs_request as incremental,
};
use kafka_protocol::protocol::StrBytes;

use crate::request::text;

#[derive(Clone, Debug)]
pub struct Resource {
    /// Kafka's number for its type.
    pub kind: i8,
    pub name: StrBytes,
}

/// A setting's name, and the value or the items.
#[derive(Clone, Copy, Debug)]
pub enum Edit<'a> {
    Set(&'a str, &'a str),
    Delete(&'a str),
    Append(&'a str, &'a str),
    Subtract(&'a str, &'a str),
}

impl Resource {
    pub fn topic(name: &str) -> Self {
        Self { kind: 2, name: text(name) }
    }

    pub fn broker(id: i32) -> Self {
        Self { kind: 4, name: id.to_string().into() }
    }

    pub fn all_brokers() -> Self {
        Self { kind: 4, name: text("") }
    }

    pub fn loggers(broker: i32) -> Self {
        Self { kind: 8, name: broker.to_string().into() }
    }

    /// These settings, or with none all, and their synonyms.
    pub fn describe(&self, names: &[&str]) -> DescribeConfigsRequest {
        let resource = DescribeConfigsResource::default()
            .with_resource_type(self.kind)
            .with_resource_name(self.name.clone())
            .with_configuration_keys(
                (!names.is_empty()).then(|| names.iter().copied().map(text).collect()),
            );
        DescribeConfigsRequest::default().with_resources(vec![resource]).with_include_synonyms(true)
    }

    pub fn edit(&self, edits: &[Edit<'_>]) -> IncrementalAlterConfigsRequest {
        let configs = edits.iter().map(|&edit| {
            let (operation, name, value) = match edit {
                Edit::Set(name, value) => (0, name, Some(value)),
                Edit::Delete(name) => (1, name, None),
                Edit::Append(name, items) => (2, name, Some(items)),
                Edit::Subtract(name, items) => (3, name, Some(items)),
            };
            incremental::AlterableConfig::default()
                .with_config_operation(operation)
                .with_name(text(name))
                .with_value(value.map(text))
        });
        let resource = incremental::AlterConfigsResource::default()
            .with_resource_type(self.kind)
            .with_resource_name(self.name.clone())
            .with_configs(configs.collect());
        IncrementalAlterConfigsRequest::default().with_resources(vec![resource])
    }

    /// All other settings go back to their defaults.
    pub fn replace(&self, settings: &[(&str, &str)]) -> AlterConfigsRequest {
        let configs = settings.iter().map(|&(name, value)| {
            whole::AlterableConfig::default().with_name(text(name)).with_value(Some(text(value)))
        });
        let resource = whole::AlterConfigsResource::default()
            .with_resource_type(self.kind)
            .with_resource_name(self.name.clone())
            .with_configs(configs.collect());
        AlterConfigsRequest::default().with_resources(vec![resource])
    }
}
