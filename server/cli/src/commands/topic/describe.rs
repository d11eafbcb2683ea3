//! `skidway topic describe`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use clap::Args;
use kafka_protocol::ResponseError::UnknownTopicOrPartition;
use serde::Serialize;
use skidway_client::{Cluster, Failure};

use crate::commands::output::{self, Problems, commas, optional};

#[derive(Args)]
pub(super) struct Describe {
    /// A name, never a pattern; may be repeated [default: every topic]
    #[arg(long)]
    topic: Vec<String>,
    /// Pass over a topic that does not exist, and succeed
    #[arg(long)]
    if_exists: bool,
    /// Leave out the broker's own topics
    #[arg(long, conflicts_with = "topic")]
    exclude_internal: bool,
    /// Show every setting, and not only those that the topic overrides
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
struct Topic {
    topic: String,
    id: String,
    internal: bool,
    replication_factor: usize,
    configs: BTreeMap<String, Option<String>>,
    partitions: Vec<Partition>,
}

#[derive(Serialize)]
struct Partition {
    partition: usize,
    leader: Option<i32>,
    replicas: Vec<i32>,
    isr: Vec<i32>,
}

impl Describe {
    pub(super) fn run(self, cluster: &mut Cluster, json: bool) -> Result<()> {
        // A topic that nobody named may be deleted between the listing and its turn.
        let (names, may_be_missing) = match self.topic.is_empty() {
            true => (super::names(cluster, self.exclude_internal)?, true),
            false => (self.topic, self.if_exists),
        };
        let mut problems = Problems::default();
        let mut topics = Vec::new();
        for name in names {
            let topic = match Topic::ask(cluster, &name, self.all) {
                Err(failure) if may_be_missing && failure.is(UnknownTopicOrPartition) => continue,
                topic => topic.with_context(|| format!("cannot describe topic {name:?}")),
            };
            topics.extend(problems.note(topic));
        }
        if json {
            output::json(&topics)?;
        } else if !topics.is_empty() {
            print(&topics)?;
        }
        problems.finish()
    }
}

impl Topic {
    fn ask(cluster: &mut Cluster, name: &str, all_settings: bool) -> Result<Self, Failure> {
        let topic = cluster.topic(name)?;
        let settings = cluster.topic_settings(name)?.into_iter();
        let settings = settings.filter(|(_, setting)| all_settings || setting.is_override);
        let partitions = topic.partitions.iter().enumerate().map(|(index, partition)| Partition {
            partition: index,
            leader: partition.leader,
            replicas: partition.replicas.clone(),
            isr: partition.in_sync.clone(),
        });
        Ok(Self {
            topic: topic.name.clone(),
            id: URL_SAFE_NO_PAD.encode(topic.id),
            internal: topic.is_internal,
            replication_factor: topic.partitions[0].replicas.len(),
            configs: settings.map(|(name, setting)| (name, setting.value)).collect(),
            partitions: partitions.collect(),
        })
    }
}

fn print(topics: &[Topic]) -> Result<()> {
    let summaries = topics.iter().map(|it| {
        let (count, factor) = (it.partitions.len(), it.replication_factor);
        [it.topic.clone(), it.id.clone(), count.to_string(), factor.to_string()]
    });
    output::table(["TOPIC", "ID", "PARTITIONS", "REPLICATION-FACTOR"], summaries)?;

    if topics.iter().any(|topic| !topic.configs.is_empty()) {
        let settings = topics.iter().flat_map(|Topic { topic, configs, .. }| {
            configs
                .iter()
                .map(|(key, value)| [topic.clone(), key.clone(), optional(value.as_ref())])
        });
        output::line("")?;
        output::table(["TOPIC", "CONFIG", "VALUE"], settings)?;
    }

    let partitions = topics.iter().flat_map(|Topic { topic, partitions, .. }| {
        partitions.iter().map(|Partition { partition, leader, replicas, isr }| {
            [topic.clone(), partition.to_string(), optional(*leader), commas(replicas), commas(isr)]
        })
    });
    output::line("")?;
    output::table(["TOPIC", "PARTITION", "LEADER", "REPLICAS", "ISR"], partitions)
}
