//! `skidway group reset`. The whole plan is made before any offset moves.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, value_parser};
use kafka_protocol::ResponseError::GroupIdNotFound;
use serde::Serialize;
use serde_json::json;
use skidway_client::cluster::{Isolation, Offsets};
use skidway_client::request::{EARLIEST, LATEST};
use skidway_client::{Cluster, TopicPartition};

use super::time;
use crate::commands::offsets;
use crate::commands::output::{self, Problems, optional};

#[derive(Args)]
pub(super) struct Reset {
    /// The group's id. It need not exist yet
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    group: String,
    /// A topic, or some of its partitions as in orders:0,2; may be repeated
    #[arg(long, required_unless_present = "all_topics", value_parser = scope)]
    topic: Vec<Scope>,
    /// Every partition in which the group has an offset
    #[arg(long, conflicts_with = "topic")]
    all_topics: bool,
    /// Only show the new offsets [default]
    #[arg(long)]
    dry_run: bool,
    /// Commit the new offsets
    #[arg(long, conflicts_with = "dry_run")]
    execute: bool,
    #[command(flatten)]
    goal: Goal,
}

#[derive(Clone)]
struct Scope {
    topic: String,
    partitions: Option<Vec<i32>>,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
#[command(next_help_heading = "Where to")]
struct Goal {
    /// The start of the log
    #[arg(long)]
    to_earliest: bool,
    /// The end of the log
    #[arg(long)]
    to_latest: bool,
    /// Where the group is, or else the end
    #[arg(long)]
    to_current: bool,
    /// This offset
    #[arg(long, value_name = "OFFSET", value_parser = value_parser!(i64).range(0..))]
    to_offset: Option<i64>,
    /// This many offsets on, or back if negative
    #[arg(long, value_name = "COUNT", allow_negative_numbers = true)]
    shift_by: Option<i64>,
    /// The first record since a time, as in 2026-01-31T09:30:00.000; UTC unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = time::at)]
    to_datetime: Option<i64>,
    /// The first record since this long ago, as in P1DT12H or 90m
    #[arg(long, value_name = "DURATION", value_parser = time::ago)]
    by_duration: Option<i64>,
}

#[derive(Serialize)]
struct Move<'a> {
    topic: &'a str,
    partition: i32,
    current_offset: Option<i64>,
    new_offset: i64,
}

impl Reset {
    pub(super) fn run(
        self,
        cluster: &mut Cluster,
        json: bool,
        problems: &mut Problems,
    ) -> Result<()> {
        let Self { group, execute, .. } = &self;
        let context = || format!("cannot reset group {group:?}");
        let (current, mut new) = self.plan(cluster).with_context(context)?;
        if *execute {
            for (partition, outcome) in cluster.set_offsets(group, &new).with_context(context)? {
                let outcome = outcome.with_context(|| format!("cannot reset {partition}"));
                if problems.note(outcome).is_none() {
                    new.remove(&partition);
                }
            }
        }

        let moves = new.iter().map(|(partition, &new_offset)| Move {
            topic: &partition.topic,
            partition: partition.index,
            current_offset: current.get(partition).copied(),
            new_offset,
        });
        if json {
            let moves = Vec::from_iter(moves);
            output::json(&json!({ "group": group, "executed": execute, "offsets": moves }))?;
        } else {
            let rows = moves.map(|it| {
                let (current, new) = (optional(it.current_offset), it.new_offset.to_string());
                [group.clone(), it.topic.to_owned(), it.partition.to_string(), current, new]
            });
            output::table(["GROUP", "TOPIC", "PARTITION", "CURRENT-OFFSET", "NEW-OFFSET"], rows)?;
        }
        if !execute && !self.dry_run {
            output::warn("nothing was changed; add --execute to commit these offsets");
        }
        Ok(())
    }

    /// The offsets that the group has, and those that it should get.
    fn plan(&self, cluster: &mut Cluster) -> Result<(Offsets, Offsets)> {
        match cluster.describe_group(&self.group) {
            Ok(group) => ensure!(group.members.is_empty(), "it still has members; stop them first"),
            Err(failure) if failure.is(GroupIdNotFound) => {}
            Err(failure) => bail!(failure),
        }
        let current = cluster.committed_offsets(&self.group)?;
        let mut partitions = BTreeSet::new();
        if self.all_topics {
            ensure!(!current.is_empty(), "it has no offsets; name a topic with --topic");
            partitions.extend(current.keys().cloned());
        }
        for Scope { topic, partitions: indexes } in &self.topic {
            let known = cluster.topic(topic).with_context(|| format!("topic {topic:?}"))?;
            match indexes {
                Some(some) => {
                    partitions.extend(some.iter().map(|&i| TopicPartition::new(topic, i)))
                }
                None => partitions.extend(known.each_partition()),
            }
        }
        let new = self.goal.offsets(cluster, &partitions, &current)?;
        Ok((current, new))
    }
}

impl Goal {
    fn offsets(
        &self,
        cluster: &mut Cluster,
        partitions: &BTreeSet<TopicPartition>,
        current: &Offsets,
    ) -> Result<Offsets> {
        let mut at = |time| offsets::at(cluster, partitions, time, Isolation::ReadUncommitted);
        // The end comes first, so that a record which arrives between two lookups is not skipped.
        let (ends, starts) = (at(LATEST)?, at(EARLIEST)?);
        let timed = self.to_datetime.or(self.by_duration).map(at).transpose()?;

        let place = |partition: &TopicPartition| {
            let (start, end) = (starts[partition], ends[partition]);
            let current = current.get(partition).copied();
            let wanted = match (self, &timed) {
                (_, Some(timed)) => Some(timed[partition]).filter(|&it| it >= 0).unwrap_or(end),
                (Self { to_offset: Some(offset), .. }, _) => *offset,
                (Self { shift_by: Some(count), .. }, _) => current
                    .with_context(|| format!("it has no offset in {partition} to shift"))?
                    .saturating_add(*count),
                (Self { to_current: true, .. }, _) => current.unwrap_or(end),
                (Self { to_earliest: true, .. }, _) => start,
                _ => end,
            };
            let new = wanted.min(end).max(start);
            if new != wanted && timed.is_none() {
                output::warn(format!("offset {wanted} is outside {partition}; using {new}"));
            }
            Ok((partition.clone(), new))
        };
        partitions.iter().map(place).collect()
    }
}

fn scope(text: &str) -> Result<Scope, &'static str> {
    let Some((topic, list)) = text.split_once(':') else {
        return Ok(Scope { topic: text.into(), partitions: None });
    };
    let partitions = list.split(',').map(|index| index.trim().parse()).collect::<Result<_, _>>();
    let partitions = partitions.map_err(|_| "expected partition numbers, as in orders:0,2")?;
    Ok(Scope { topic: topic.into(), partitions: Some(partitions) })
}
