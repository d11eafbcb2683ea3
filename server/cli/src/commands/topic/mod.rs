//! `skidway topic`.

mod alter;
mod describe;

use anyhow::{Context, Result};
use clap::{Args, Subcommand, value_parser};
use kafka_protocol::ResponseError::{self, TopicAlreadyExists, UnknownTopicOrPartition};
use serde_json::json;
use skidway_client::cluster::NewTopic;
use skidway_client::{Cluster, Failure};

use super::output::{self, Problems};
use super::property::{self, Property};
use super::target::Target;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Action {
    /// Create topics
    Create(Create),
    /// Print the name of each topic
    List {
        /// Leave out the broker's own topics
        #[arg(long)]
        exclude_internal: bool,
    },
    /// Show topics' partitions and settings
    Describe(describe::Describe),
    /// Add partitions to topics, or change their settings
    Alter(alter::Alter),
    /// Delete topics and all their records
    Delete(Existing),
}

#[derive(Args)]
struct Create {
    /// A name; may be repeated
    #[arg(long, required = true)]
    topic: Vec<String>,
    /// [default: the broker's num.partitions]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(i32).range(1..))]
    partitions: Option<i32>,
    /// [default: the broker's default.replication.factor]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(i16).range(1..))]
    replication_factor: Option<i16>,
    /// A setting of the topic; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = property::parse)]
    config: Vec<Property>,
    /// Leave a topic that exists as it is, and succeed
    #[arg(long)]
    if_not_exists: bool,
}

#[derive(Args)]
struct Existing {
    /// A name, never a pattern; may be repeated
    #[arg(long, required = true)]
    topic: Vec<String>,
    /// Pass over a topic that does not exist, and succeed
    #[arg(long)]
    if_exists: bool,
}

/// One thing to do to several topics.
struct Change<'a> {
    verb: &'static str,
    done: &'static str,
    topics: &'a [String],
    /// The refusal that leaves a topic unchanged without failing the command.
    excused: Option<ResponseError>,
}

impl Arguments {
    pub(super) fn run(self) -> Result<()> {
        let Self { action, json, target } = self;
        let cluster = &mut target.connect()?;
        match action {
            Action::Create(create) => create.run(cluster, json),
            Action::List { exclude_internal } => list(cluster, exclude_internal, json),
            Action::Describe(describe) => describe.run(cluster, json),
            Action::Alter(alter) => alter.run(cluster, json),
            Action::Delete(existing) => {
                existing.change("delete", "Deleted").apply(json, |name| cluster.delete_topic(name))
            }
        }
    }
}

impl Create {
    fn run(self, cluster: &mut Cluster, json: bool) -> Result<()> {
        let Self { topic, partitions, replication_factor, config, if_not_exists } = self;
        let excused = if_not_exists.then_some(TopicAlreadyExists);
        Change { verb: "create", done: "Created", topics: &topic, excused }.apply(json, |name| {
            let new = NewTopic { name, partitions, replication_factor, settings: &config };
            cluster.create_topic(&new).map(drop)
        })
    }
}

impl Existing {
    fn change(&self, verb: &'static str, done: &'static str) -> Change<'_> {
        let excused = self.if_exists.then_some(UnknownTopicOrPartition);
        Change { verb, done, topics: &self.topic, excused }
    }
}

impl Change<'_> {
    /// Prints only afterwards, so that a closed pipe cannot leave the work half done.
    fn apply(self, json: bool, mut to: impl FnMut(&str) -> Result<(), Failure>) -> Result<()> {
        let Self { verb, done, topics, excused } = self;
        let mut problems = Problems::default();
        let mut changed = Vec::new();
        for name in topics {
            let outcome = match to(name) {
                Err(failure) if excused.is_some_and(|code| failure.is(code)) => continue,
                outcome => outcome.with_context(|| format!("cannot {verb} topic {name:?}")),
            };
            changed.extend(problems.note(outcome).map(|()| name));
        }
        if json {
            output::json(&json!({ done.to_lowercase(): changed }))?;
        } else {
            changed.iter().try_for_each(|name| output::line(format!("{done} topic {name}.")))?;
        }
        problems.finish()
    }
}

fn list(cluster: &mut Cluster, exclude_internal: bool, json: bool) -> Result<()> {
    let names = names(cluster, exclude_internal)?;
    if json { output::json(&names) } else { names.iter().try_for_each(output::line) }
}

fn names(cluster: &mut Cluster, exclude_internal: bool) -> Result<Vec<String>> {
    let topics = cluster.topics().context("cannot list the topics")?;
    let wanted = topics.iter().filter(|topic| !(exclude_internal && topic.is_internal));
    Ok(wanted.map(|topic| topic.name.clone()).collect())
}
