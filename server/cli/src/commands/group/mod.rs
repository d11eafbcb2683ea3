//! `skidway group`.

mod describe;
mod reset;
mod time;

use anyhow::{Context, Result};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};
use serde_json::json;
use skidway_client::Cluster;
use skidway_client::group::Listing;

use super::output::{self, Problems};
use super::target::Target;

/// Kafka's names, in lower case.
const STATES: [&str; 7] = [
    "empty",
    "stable",
    "preparingrebalance",
    "completingrebalance",
    "assigning",
    "reconciling",
    "dead",
];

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
    /// Show each group and its state
    List(List),
    /// Show groups' offsets and lag, or their members
    Describe(describe::Describe),
    /// Move the offsets of a group that has no members
    #[command(visible_alias = "reset-offsets")]
    Reset(reset::Reset),
    /// Delete groups that have no members, and their offsets
    Delete {
        /// A group's id; may be repeated
        #[arg(long, required = true, value_parser = NonEmptyStringValueParser::new())]
        group: Vec<String>,
    },
}

#[derive(Args)]
struct List {
    /// Only groups in these states
    #[arg(long, num_args = 0.., value_delimiter = ',', ignore_case = true, value_parser = STATES)]
    state: Vec<String>,
    /// Only groups of these types
    #[arg(long = "type", value_name = "TYPE", num_args = 0.., value_delimiter = ',')]
    #[arg(ignore_case = true, value_parser = ["classic", "consumer"])]
    kind: Vec<String>,
}

impl Arguments {
    pub(super) fn run(self) -> Result<()> {
        let Self { action, json, target } = self;
        let cluster = &mut target.connect()?;
        let mut problems = Problems::default();
        match action {
            Action::List(list) => list.run(cluster, json, &mut problems)?,
            Action::Describe(describe) => describe.run(cluster, json, &mut problems)?,
            Action::Reset(reset) => reset.run(cluster, json, &mut problems)?,
            Action::Delete { group } => delete(cluster, group, json, &mut problems)?,
        }
        problems.finish()
    }
}

impl List {
    fn run(self, cluster: &mut Cluster, json: bool, problems: &mut Problems) -> Result<()> {
        let admits = |wanted: &[String], value: &str| {
            wanted.is_empty() || wanted.iter().any(|it| it.eq_ignore_ascii_case(value))
        };
        let groups = listings(cluster, problems)?.into_iter();
        let groups =
            groups.filter(|it| admits(&self.state, &it.state) && admits(&self.kind, &it.kind));
        if json {
            let groups = groups.map(|Listing { id, state, kind, protocol_type }| {
                json!({ "group": id, "state": state, "type": kind, "protocol_type": protocol_type })
            });
            return output::json(&Vec::from_iter(groups));
        }
        let rows = groups.map(|it| [it.id, it.state, it.kind, it.protocol_type]);
        output::table(["GROUP", "STATE", "TYPE", "PROTOCOL-TYPE"], rows)
    }
}

/// By id, from as many brokers as answer.
fn listings(cluster: &mut Cluster, problems: &mut Problems) -> Result<Vec<Listing>> {
    let mut listings = Vec::new();
    for (broker, groups) in cluster.groups().context("cannot list the groups")? {
        let groups = groups.with_context(|| format!("cannot list the groups of broker {broker}"));
        listings.extend(problems.note(groups).into_iter().flatten());
    }
    listings.sort_by(|a, b| a.id.cmp(&b.id));
    // A group that moved meanwhile may be listed twice.
    listings.dedup_by(|a, b| a.id == b.id);
    Ok(listings)
}

fn delete(
    cluster: &mut Cluster,
    mut groups: Vec<String>,
    json: bool,
    problems: &mut Problems,
) -> Result<()> {
    groups.retain(|id| {
        let deleted = cluster.delete_group(id);
        problems.note(deleted.with_context(|| format!("cannot delete group {id:?}"))).is_some()
    });
    if json {
        return output::json(&json!({ "deleted": groups }));
    }
    groups.iter().try_for_each(|id| output::line(format!("Deleted group {id}.")))
}
