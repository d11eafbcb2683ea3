//! MirrorMaker 2 between a Kafka and a Skidway, each of which has a topic and a group of its own.

use std::fs;

use anyhow::Result;
use skidway_bench::{Broker, Process, topic};
use skidway_client::{Cluster, Connection};
use tempfile::TempDir;

use super::{connect, read_committed, write};
use crate::group::Group;
use crate::rig::{PATIENCE, Rig, eventually, with_log};

const TOPIC: &str = "events";
const RECORDS: usize = 30;
/// The end, since MirrorMaker translates earlier offsets only roughly.
const COMMITTED: i64 = RECORDS as i64;
const SETTINGS: [(&str, &str); 2] = [("retention.ms", "123456789"), ("segment.bytes", "2000000")];

pub(super) fn copies_records_settings_and_offsets_both_ways(rig: &Rig) -> Result<()> {
    let few =
        [("offsets.topic.num.partitions", "2"), ("transaction.state.log.num.partitions", "2")];
    let (kafka, skidway) = (rig.start_reference(&few)?, rig.start_subject(&few)?);
    let ways = [("kafka", &kafka, &skidway), ("skidway", &skidway, &kafka)];
    for (name, source, _) in ways {
        let created =
            topic::create(&mut Connection::connect(source.address())?, TOPIC, 1, &SETTINGS)?;
        write(&source.address().to_string(), TOPIC, &(records(name).join("\n") + "\n"))?;
        let commit =
            || Ok(Group::new(source.address(), name).commit(&created, &[COMMITTED]).is_ok());
        eventually("a coordinator", commit, |&has_committed| has_committed)?;
    }

    let home = TempDir::new()?;
    fs::write(home.path().join("mirror.properties"), settings(&kafka, &skidway))?;
    let mut command = connect::java(rig);
    command
        .current_dir(&home)
        .args(["org.apache.kafka.connect.mirror.MirrorMaker", "mirror.properties"]);
    let mirror = Process::spawn("MirrorMaker", &mut command, None)?;
    let outcome = ways.into_iter().try_for_each(|(name, _, target)| is_mirrored(name, target));
    with_log(&skidway, outcome.map_err(|error| error.context(mirror.last_words())))
}

fn records(source: &str) -> Vec<String> {
    (0..RECORDS).map(|number| format!("{source} {number}")).collect()
}

fn settings(kafka: &Broker, skidway: &Broker) -> String {
    let topics = [
        "config.storage",
        "offset.storage",
        "status.storage",
        "checkpoints.topic",
        "heartbeats.topic",
        "offset-syncs.topic",
    ];
    let replicas = String::from_iter(topics.map(|topic| format!("{topic}.replication.factor=1\n")));
    format!(
        "clusters=kafka,skidway
        kafka.bootstrap.servers={}
        skidway.bootstrap.servers={}
        kafka->skidway.enabled=true
        skidway->kafka.enabled=true
        topics={TOPIC}
        plugin.discovery=service_load
        offset.storage.partitions=1
        status.storage.partitions=1
        offset.lag.max=0
        offset.flush.interval.ms=500
        emit.checkpoints.interval.seconds=1
        refresh.groups.interval.seconds=2
        refresh.topics.interval.seconds=2
        sync.group.offsets.enabled=true
        sync.group.offsets.interval.seconds=1
        replication.factor=1
        {replicas}",
        kafka.address(),
        skidway.address(),
    )
}

fn is_mirrored(source: &str, target: &Broker) -> Result<()> {
    let (copy, brokers) = (format!("{source}.{TOPIC}"), target.address().to_string());
    let read = || read_committed(&brokers, &copy, "%s");
    eventually(&format!("the records of {copy}"), read, |all| *all == records(source))?;

    let mut cluster = Cluster::connect(&[brokers], PATIENCE)?;
    let values = || {
        let all = cluster.topic_settings(&copy)?;
        Ok(SETTINGS.map(|(key, _)| all[key].value.clone()))
    };
    let wanted = SETTINGS.map(|(_, value)| Some(value.to_owned()));
    eventually(&format!("the settings of {copy}"), values, |values| *values == wanted)?;

    let committed =
        || Ok(Group::new(target.address(), source).committed()?.get(&(copy.clone(), 0)).copied());
    eventually(&format!("the group's offset in {copy}"), committed, |it| *it == Some(COMMITTED))
        .map(drop)
}
