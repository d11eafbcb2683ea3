//! `skidway group describe`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use kafka_protocol::ResponseError::{GroupIdNotFound, UnknownTopicOrPartition};
use serde::Serialize;
use skidway_client::cluster::Isolation;
use skidway_client::group::{GroupInfo, MemberInfo};
use skidway_client::request::LATEST;
use skidway_client::{Cluster, Failure};

use crate::commands::output::{self, Problems, commas, optional};

#[derive(Args)]
pub(super) struct Describe {
    /// A group's id; may be repeated
    #[arg(long, required_unless_present = "all_groups")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    group: Vec<String>,
    /// Every group
    #[arg(long, conflicts_with = "group")]
    all_groups: bool,
    /// Show each partition's offset and lag [default]
    #[arg(long, group = "view")]
    offsets: bool,
    /// Show each member and its partitions
    #[arg(long, group = "view")]
    members: bool,
    /// Show each group's state, assignor and total lag
    #[arg(long, group = "view")]
    state: bool,
}

#[derive(Serialize)]
struct Group {
    group: String,
    state: String,
    #[serde(rename = "type")]
    kind: &'static str,
    assignor: String,
    /// Over the partitions whose lag is known.
    lag: Option<i64>,
    members: Vec<Member>,
    offsets: Vec<Progress>,
}

#[derive(Serialize)]
struct Member {
    consumer_id: String,
    group_instance_id: Option<String>,
    host: String,
    client_id: String,
    assignment: BTreeMap<String, Vec<i32>>,
}

#[derive(Serialize)]
struct Progress {
    topic: String,
    partition: i32,
    current_offset: Option<i64>,
    log_end_offset: Option<i64>,
    lag: Option<i64>,
    consumer_id: Option<String>,
    host: Option<String>,
    client_id: Option<String>,
}

impl Describe {
    pub(super) fn run(
        self,
        cluster: &mut Cluster,
        json: bool,
        problems: &mut Problems,
    ) -> Result<()> {
        let ids = match self.all_groups {
            true => super::listings(cluster, problems)?.into_iter().map(|it| it.id).collect(),
            false => self.group,
        };
        let mut groups = Vec::new();
        for id in ids {
            let group = match Group::ask(cluster, &id, problems) {
                // Deleted since it was listed, or not a consumer group.
                Err(failure) if self.all_groups && failure.is(GroupIdNotFound) => continue,
                group => group.with_context(|| format!("cannot describe group {id:?}")),
            };
            groups.extend(problems.note(group));
        }
        match groups.as_slice() {
            groups if json => output::json(&groups),
            [] => Ok(()),
            groups if self.members => print_members(groups),
            groups if self.state => print_states(groups),
            groups => print_offsets(groups),
        }
    }
}

impl Group {
    fn ask(cluster: &mut Cluster, id: &str, problems: &mut Problems) -> Result<Self, Failure> {
        let GroupInfo { state, kind, assignor, mut members } = cluster.describe_group(id)?;
        members.sort_by(|a, b| a.id.cmp(&b.id));
        let owned =
            members.iter().flat_map(|it| it.partitions.iter().map(move |owned| (owned, it)));
        let owners: BTreeMap<_, _> = owned.collect();

        // The ends are read after the commits, so a running group's lag is never negative.
        let committed = cluster.committed_offsets(id)?;
        let partitions: BTreeSet<_> = committed.keys().chain(owners.keys().copied()).collect();
        let ends = cluster.list_offsets(partitions, LATEST, Isolation::ReadUncommitted);
        let offsets = ends.into_iter().map(|(partition, end)| {
            let end = match end {
                Err(failure) if failure.is(UnknownTopicOrPartition) => None,
                end => problems.note(end.with_context(|| format!("cannot measure {partition}"))),
            };
            let (current, owner) = (committed.get(&partition).copied(), owners.get(&partition));
            Progress {
                topic: partition.topic,
                partition: partition.index,
                current_offset: current,
                log_end_offset: end,
                lag: end.zip(current).map(|(end, current)| end.saturating_sub(current)),
                consumer_id: owner.map(|it| it.id.clone()),
                host: owner.map(|it| it.host.clone()),
                client_id: owner.map(|it| it.client_id.clone()),
            }
        });
        let offsets: Vec<_> = offsets.collect();
        let lag = offsets.iter().filter_map(|it| it.lag).reduce(i64::saturating_add);
        let members = members.into_iter().map(Member::from).collect();
        Ok(Self { group: id.to_owned(), state, kind, assignor, lag, members, offsets })
    }
}

impl From<MemberInfo> for Member {
    fn from(MemberInfo { id, instance_id, client_id, host, mut partitions }: MemberInfo) -> Self {
        partitions.sort();
        let mut assignment = BTreeMap::<_, Vec<_>>::new();
        for partition in partitions {
            assignment.entry(partition.topic).or_default().push(partition.index);
        }
        Self { consumer_id: id, group_instance_id: instance_id, host, client_id, assignment }
    }
}

fn print_offsets(groups: &[Group]) -> Result<()> {
    let header = [
        "GROUP",
        "TOPIC",
        "PARTITION",
        "CURRENT-OFFSET",
        "LOG-END-OFFSET",
        "LAG",
        "CONSUMER-ID",
        "HOST",
        "CLIENT-ID",
    ];
    let row = |group: &Group, it: &Progress| {
        [
            group.group.clone(),
            it.topic.clone(),
            it.partition.to_string(),
            optional(it.current_offset),
            optional(it.log_end_offset),
            optional(it.lag),
            optional(it.consumer_id.as_ref()),
            optional(it.host.as_ref()),
            optional(it.client_id.as_ref()),
        ]
    };
    let rows = groups.iter().flat_map(|group| group.offsets.iter().map(|it| row(group, it)));
    output::table(header, rows)
}

fn print_members(groups: &[Group]) -> Result<()> {
    let header = ["GROUP", "CONSUMER-ID", "GROUP-INSTANCE-ID", "HOST", "CLIENT-ID", "ASSIGNMENT"];
    let row = |group: &Group, it: &Member| {
        let topics = it.assignment.iter().map(|(topic, all)| format!("{topic}:{}", commas(all)));
        [
            group.group.clone(),
            it.consumer_id.clone(),
            optional(it.group_instance_id.as_ref()),
            it.host.clone(),
            it.client_id.clone(),
            topics.collect::<Vec<_>>().join(";"),
        ]
    };
    let rows = groups.iter().flat_map(|group| group.members.iter().map(|it| row(group, it)));
    output::table(header, rows)
}

fn print_states(groups: &[Group]) -> Result<()> {
    let rows = groups.iter().map(|Group { group, state, kind, assignor, lag, members, .. }| {
        let (kind, members) = (kind.to_string(), members.len().to_string());
        [group.clone(), state.clone(), kind, assignor.clone(), members, optional(*lag)]
    });
    output::table(["GROUP", "STATE", "TYPE", "ASSIGNOR", "MEMBERS", "LAG"], rows)
}
