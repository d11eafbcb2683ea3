//! `skidway topic alter`, which does the work of Kafka's topics and configs tools.

use anyhow::Result;
use clap::{ArgGroup, Args, value_parser};
use skidway_client::Cluster;
use skidway_client::configs::Edit;

use super::Existing;
use crate::commands::property::{self, Property};

#[derive(Args)]
#[command(group = ArgGroup::new("change").required(true).multiple(true))]
pub(super) struct Alter {
    #[command(flatten)]
    existing: Existing,
    /// The new count, which must be higher. Keys then map to other partitions
    #[arg(long, group = "change", value_name = "COUNT")]
    #[arg(value_parser = value_parser!(i32).range(1..))]
    partitions: Option<i32>,
    /// Settings to set, as in retention.ms=60000,cleanup.policy=[compact,delete]
    #[arg(long, visible_alias = "config", group = "change", value_name = "KEY=VALUE,...")]
    #[arg(value_parser = settings)]
    add_config: Vec<Settings>,
    /// Settings to return to their defaults
    #[arg(long, group = "change", value_name = "KEY,...", value_delimiter = ',')]
    delete_config: Vec<String>,
}

#[derive(Clone)]
struct Settings(Vec<Property>);

impl Alter {
    pub(super) fn run(self, cluster: &mut Cluster, json: bool) -> Result<()> {
        let added = self.add_config.iter().flat_map(|settings| &settings.0);
        let added = added.map(|(key, value)| Edit::Set(key, value));
        let deleted = self.delete_config.iter().map(|key| Edit::Delete(key.trim()));
        let changes: Vec<_> = added.chain(deleted).collect();

        self.existing.change("alter", "Altered").apply(json, |name| {
            if !changes.is_empty() {
                // So that a bad count leaves the settings alone, as a bad setting does the count.
                self.partitions.map(|count| cluster.check_growth(name, count)).transpose()?;
                cluster.alter_topic_settings(name, &changes)?;
            }
            self.partitions.map_or(Ok(()), |count| cluster.grow_topic(name, count))
        })
    }
}

/// Splits at the commas that start a new `KEY=`, so a list needs no brackets, but may have them.
fn settings(text: &str) -> Result<Settings, String> {
    let mut settings: Vec<Property> = Vec::new();
    for piece in text.split(',') {
        match settings.last_mut() {
            Some((_, list)) if !piece.contains('=') => list.extend([",", piece]),
            _ => settings.push(property::parse(piece)?),
        }
    }
    for (_, value) in &mut settings {
        let text = value.trim();
        *value = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(text).into();
    }
    Ok(Settings(settings))
}
