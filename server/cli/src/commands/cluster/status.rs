//! `skidway cluster status`. What one node cannot tell is left blank, and counts as a problem.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use skidway_client::cluster::{PartitionInfo, Quorum};
use skidway_client::{Cluster, TopicPartition};

use super::sizes;
use super::survey::{Survey, is_draining};
use crate::commands::output::{self, Problems, commas, optional};

/// After this a voter is taken to be down. Voters are heard several times a second.
const MAX_SILENCE: Duration = Duration::from_secs(3);

#[derive(Serialize)]
struct Status {
    cluster_id: String,
    controller: Option<i32>,
    nodes: Vec<Node>,
    partition_count: usize,
    /// Those that need attention, or are moving.
    partitions: Vec<Partition>,
}

#[derive(Default, Serialize)]
struct Node {
    id: i32,
    address: Option<String>,
    rack: Option<String>,
    state: &'static str,
    quorum: Option<&'static str>,
    quorum_lag: Option<u64>,
    replicas: usize,
    leaders: usize,
    bytes: Option<u64>,
}

#[derive(Serialize)]
struct Partition {
    topic: String,
    partition: i32,
    state: &'static str,
    leader: Option<i32>,
    replicas: Vec<i32>,
    isr: Vec<i32>,
    target: Option<Vec<i32>>,
}

const MOVING: &str = "moving";

pub(super) fn run(cluster: &mut Cluster, json: bool) -> Result<()> {
    let (survey, mut problems) = (Survey::take(cluster)?, Problems::default());
    let quorum = problems.note(cluster.quorum().context("cannot describe the quorum"));
    let status = Status {
        cluster_id: survey.members.cluster_id.clone(),
        controller: quorum.as_ref().map(|quorum| quorum.leader),
        nodes: nodes(cluster, &survey, quorum.as_ref(), &mut problems),
        partition_count: survey.partitions().count(),
        partitions: partitions(cluster, &survey),
    };
    if json { output::json(&status) } else { status.print() }?;

    let mut ailing = BTreeMap::<_, usize>::new();
    for partition in status.partitions.iter().filter(|partition| partition.state != MOVING) {
        *ailing.entry(partition.state).or_default() += 1;
    }
    let absent = status.nodes.iter().filter(|node| !matches!(node.state, "up" | "draining"));
    let absent = absent.map(|node| anyhow!("node {} is {}", node.id, node.state));
    let ailing = ailing.iter().map(|(state, count)| anyhow!("{count} partition(s) are {state}"));
    absent.chain(ailing).for_each(|problem| _ = problems.note::<()>(Err(problem)));
    problems.finish()
}

fn nodes(
    cluster: &mut Cluster,
    survey: &Survey,
    quorum: Option<&Quorum>,
    problems: &mut Problems,
) -> Vec<Node> {
    let mut nodes = BTreeMap::<i32, Node>::new();
    for (_, partition) in survey.partitions() {
        for &id in &partition.replicas {
            let node = nodes.entry(id).or_insert(Node { state: "unregistered", ..Node::default() });
            node.replicas += 1;
            node.leaders += usize::from(partition.leader == Some(id));
        }
    }
    for (&id, voter) in quorum.iter().flat_map(|quorum| &quorum.voters) {
        let is_heard = voter.silence.is_some_and(|silence| silence < MAX_SILENCE);
        let state = if is_heard { "up" } else { "down" };
        let node = nodes.entry(id).or_insert(Node { state, ..Node::default() });
        let leads = quorum.is_some_and(|quorum| quorum.leader == id);
        (node.quorum, node.quorum_lag) = (Some(if leads { "leader" } else { "voter" }), voter.lag);
    }
    for (&id, member) in &survey.members.brokers {
        let node = nodes.entry(id).or_default();
        (node.address, node.rack) = (Some(member.address.clone()), member.rack.clone());
        let mut ask = || {
            let bytes = cluster.replica_sizes(id, None)?.values().sum();
            anyhow::Ok((if is_draining(cluster, id)? { "draining" } else { "up" }, Some(bytes)))
        };
        (node.state, node.bytes) = match member.is_fenced {
            true => ("down", None),
            false => problems.note(ask()).unwrap_or(("unreachable", None)),
        };
    }
    nodes.into_iter().map(|(id, node)| Node { id, ..node }).collect()
}

fn partitions(cluster: &mut Cluster, survey: &Survey) -> Vec<Partition> {
    let mut minimums = BTreeMap::new();
    let describe = |(name, info): (TopicPartition, &PartitionInfo)| {
        let moving = survey.moving.get(&name);
        // Replicas that are being added were never expected to be in sync.
        let due = moving.map_or(info.replicas.len(), |it| it.original.len().min(it.target.len()));
        let state = if info.leader.is_none() {
            "leaderless"
        } else if info.in_sync.len() < due {
            let minimum = minimums.entry(name.topic.clone());
            let minimum = minimum.or_insert_with(|| min_insync_replicas(cluster, &name.topic));
            let is_short = minimum.is_some_and(|minimum| info.in_sync.len() < minimum);
            if is_short { "under-min-isr" } else { "under-replicated" }
        } else {
            moving.map(|_| MOVING)?
        };
        Some(Partition {
            topic: name.topic,
            partition: name.index,
            state,
            leader: info.leader,
            replicas: info.replicas.clone(),
            isr: info.in_sync.clone(),
            target: moving.map(|moving| moving.target.clone()),
        })
    };
    survey.partitions().filter_map(describe).collect()
}

fn min_insync_replicas(cluster: &mut Cluster, topic: &str) -> Option<usize> {
    cluster.topic_settings(topic).ok()?.remove("min.insync.replicas")?.value?.parse().ok()
}

impl Status {
    fn print(&self) -> Result<()> {
        let Self { cluster_id, nodes, partition_count, partitions, .. } = self;
        output::line(format!("Cluster {cluster_id} has {partition_count} partition(s)."))?;
        output::line("")?;
        let nodes = nodes.iter().map(|node| {
            [
                node.id.to_string(),
                optional(node.address.as_ref()),
                optional(node.rack.as_ref()),
                node.state.to_owned(),
                optional(node.quorum),
                optional(node.quorum_lag),
                node.replicas.to_string(),
                node.leaders.to_string(),
                optional(node.bytes.map(sizes::show)),
            ]
        });
        let header =
            ["NODE", "ADDRESS", "RACK", "STATE", "QUORUM", "LAG", "REPLICAS", "LEADERS", "BYTES"];
        output::table(header, nodes)?;
        if partitions.is_empty() {
            return Ok(());
        }
        let partitions = partitions.iter().map(|it| {
            [
                it.topic.clone(),
                it.partition.to_string(),
                it.state.to_owned(),
                optional(it.leader),
                commas(&it.replicas),
                commas(&it.isr),
                commas(it.target.iter().flatten()),
            ]
        });
        output::line("")?;
        let header = ["TOPIC", "PARTITION", "STATE", "LEADER", "REPLICAS", "ISR", "TARGET"];
        output::table(header, partitions)
    }
}
