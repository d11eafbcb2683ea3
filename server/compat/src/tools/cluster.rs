//! The tools that only a cluster has a use for, against three nodes.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use skidway_bench::{Broker, Process};
use tempfile::NamedTempFile;

use super::Tools;
use crate::rig::{PATIENCE, eventually, with_log};

const TOPICS: &str = "TopicCommand";
const REASSIGN: &str = "reassign.ReassignPartitionsCommand";
const CREATE: &str = "--create --topic NAME --partitions 12 --replication-factor 3 \
                      --config min.insync.replicas=2";

/// A row of `kafka-topics --describe`.
#[derive(Debug)]
struct Partition {
    leader: String,
    replicas: Vec<String>,
    in_sync: BTreeSet<String>,
}

pub(super) fn reassigns_and_shows_the_quorum(tools: &Tools<'_>) -> Result<()> {
    let nodes = tools.rig.start_cluster()?;
    let tools = &Tools { broker: &nodes[1], ..*tools };
    with_log(&nodes[1], reassigns(tools).and_then(|()| shows_the_quorum(tools)))
}

fn reassigns(tools: &Tools<'_>) -> Result<()> {
    tools.prints(TOPICS, CREATE, &["Created topic NAME."])?;
    let partitions = settled(tools)?;
    for node in ["1", "2", "3"] {
        let led = partitions.iter().filter(|partition| partition.leader == node).count();
        ensure!(led == 4 && partitions.iter().all(|it| it.replicas.len() == 3), "{partitions:?}");
    }
    let load = "--topic NAME --num-records 12000 --record-size 1000 --throughput -1";
    tools.prints("ProducerPerformance", load, &["12000 records sent,"])?;
    let ends = || tools.run("GetOffsetShell", "--topic NAME");
    let before = ends()?;

    let (fewer, _file) = plan(tools, &[3, 2])?;
    tools.prints(REASSIGN, &format!("--execute {fewer}"), &["Successfully started"])?;
    completes(tools, &fewer, &["3", "2"])?;

    let (back, _file) = plan(tools, &[1, 3])?;
    tools.run(REASSIGN, &format!("--execute {back} --throttle 1"))?;
    tools.prints(REASSIGN, "--list", &["adding: 1. removing: 2."])?;
    tools.prints(REASSIGN, &format!("--cancel {back}"), &["Successfully cancelled"])?;
    tools.soon_prints(REASSIGN, "--list", "No partition reassignments found.")?;

    tools.run(REASSIGN, &format!("--execute {back} --throttle 100000000"))?;
    completes(tools, &back, &["1", "3"])?;
    tools.run("LeaderElectionCommand", "--election-type preferred --all-topic-partitions")?;
    let is_led_by_1 = |all: &Vec<Partition>| all.iter().all(|it| it.leader == "1");
    eventually("the preferred leaders", || describe(tools), is_led_by_1)?;
    eventually("the same end offsets", ends, |after| *after == before).map(drop)
}

fn shows_the_quorum(tools: &Tools<'_>) -> Result<()> {
    let status = tools.run("MetadataQuorumCommand", "describe --status")?;
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    let voters: Vec<Value> = serde_json::from_str(field("CurrentVoters:").context("no voters")?)?;
    let ids = BTreeSet::from_iter(voters.iter().map(|voter| voter["id"].to_string()));
    let leader = field("LeaderId:").context("no leader")?;
    ensure!(ids.iter().eq(["1", "2", "3"]) && ids.contains(leader), "{status}");

    let rows = tools.run("MetadataQuorumCommand", "describe --replication")?;
    let count = |role| rows.lines().filter(|row| row.trim_end().ends_with(role)).count();
    ensure!((count("Leader"), count("Follower")) == (1, 2), "{rows}");
    Ok(())
}

/// The Java client reports no error, and each record is stored once.
pub(super) fn produces_through_a_rolling_restart(tools: &Tools<'_>) -> Result<()> {
    let mut nodes = tools.rig.start_cluster()?;
    let mut settings = NamedTempFile::new()?;
    settings.write_all(b"enable.idempotence=true\nretries=2147483647\n")?;
    let load = format!(
        "--topic NAME --throughput 200 --repeating-keys 100 --command-config {}",
        settings.path().display()
    );
    let mut command = on(tools, &nodes[0]).command("VerifiableProducer", &load);
    on(tools, &nodes[0]).run(TOPICS, CREATE)?;
    let mut producer = Process::spawn("the producer", &mut command, None)?;
    let count = |producer: &Process| anyhow::Ok(producer.stdout()?.matches("send_success").count());

    for node in &mut nodes {
        let before = count(&producer)?;
        eventually("more writes", || count(&producer), |&now| now > before + 100)?;
        node.stop()?;
        node.restart()?;
        with_log(node, settled(&on(tools, node)))?;
    }
    producer.terminate(PATIENCE)?;
    ensure!(!producer.stdout()?.contains("send_error"), "{}", producer.last_words());

    let stored = || {
        let ends = on(tools, &nodes[0]).run("GetOffsetShell", "--topic NAME")?;
        let ends = ends.lines().filter_map(|line| line.rsplit(':').next()).map(str::parse::<usize>);
        Ok(ends.sum::<Result<usize, _>>()?)
    };
    let acknowledged = count(&producer)?;
    eventually(&format!("{acknowledged} records"), stored, |&it| it == acknowledged).map(drop)
}

fn on<'a>(tools: &Tools<'a>, broker: &'a Broker) -> Tools<'a> {
    Tools { broker, ..*tools }
}

/// The flag that puts every partition on these brokers, and the file that it names.
fn plan(tools: &Tools<'_>, replicas: &[i32]) -> Result<(String, NamedTempFile)> {
    let partition = |index| json!({"topic": tools.name, "partition": index, "replicas": replicas});
    let file = NamedTempFile::new()?;
    let partitions = Vec::from_iter((0..12).map(partition));
    serde_json::to_writer(&file, &json!({"version": 1, "partitions": partitions}))?;
    Ok((format!("--reassignment-json-file {}", file.path().display()), file))
}

fn completes(tools: &Tools<'_>, plan: &str, replicas: &[&str]) -> Result<()> {
    let verify = || tools.run(REASSIGN, &format!("--verify {plan}"));
    eventually("the moves to end", verify, |it| it.matches("is completed").count() == 12)?;
    let partitions = settled(tools)?;
    ensure!(partitions.iter().all(|it| it.replicas == replicas), "{partitions:?}");
    Ok(())
}

/// Once all twelve have every replica in sync.
fn settled(tools: &Tools<'_>) -> Result<Vec<Partition>> {
    let is_whole = |it: &Partition| it.replicas.iter().all(|id| it.in_sync.contains(id));
    let are_whole = |all: &Vec<_>| all.len() == 12 && all.iter().all(is_whole);
    eventually("every replica to be in sync", || describe(tools), are_whole)
}

fn describe(tools: &Tools<'_>) -> Result<Vec<Partition>> {
    let output = tools.run(TOPICS, "--describe --topic NAME")?;
    let partitions = output.lines().filter_map(|row| {
        let field = |name| row.split('\t').find_map(|field| field.strip_prefix(name));
        let list = |name| Some(field(name)?.split(',').map(str::to_owned));
        Some(Partition {
            leader: field("Leader: ")?.to_owned(),
            replicas: list("Replicas: ")?.collect(),
            in_sync: list("Isr: ")?.collect(),
        })
    });
    Ok(partitions.collect())
}
