//! CreateTopics.

use anyhow::Result;
use kafka_protocol::messages::CreateTopicsRequest;
use kafka_protocol::messages::create_topics_request::{CreatableReplicaAssignment, CreatableTopic};
use skidway_client::request;

use crate::differential::probe::{Probe, versions};

scenarios!(create_topics: every_version, names, counts, assignments, settings, reported_settings, validate_only);

fn topic(name: &str, settings: &[(&str, &str)]) -> CreatableTopic {
    request::create_topic(name, 1, settings).topics.remove(0)
}

fn creating(topics: impl Into<Vec<CreatableTopic>>) -> CreateTopicsRequest {
    CreateTopicsRequest::default().with_topics(topics.into()).with_timeout_ms(30_000)
}

/// Of the settings in the response, notes those set on the topic: the rest are always the same.
fn ask(probe: &mut Probe, label: &str, version: i16, request: &CreateTopicsRequest) -> Result<()> {
    const SET_ON_THE_TOPIC: i8 = 1;
    probe.ask_about(label, version, request, |mut response| {
        for configs in response.topics.iter_mut().filter_map(|topic| topic.configs.as_mut()) {
            configs.retain(|config| config.config_source == SET_ON_THE_TOPIC);
            configs.sort_by(|a, b| a.name.cmp(&b.name));
        }
        response
    })
}

fn every_version(probe: &mut Probe) -> Result<()> {
    for version in versions::<CreateTopicsRequest>() {
        let request = request::create_topic(&probe.name(&format!("v{version}")), 2, &[]);
        ask(probe, "a new topic", version, &request)?;
        ask(probe, "the same again", version, &request)?;
    }
    ask(probe, "no topics", 7, &creating([]))
}

fn names(probe: &mut Probe) -> Result<()> {
    let of_length = |length| format!("{:x<length$}", probe.name(""));
    let cases = [
        ("empty", String::new()),
        ("a dot", ".".into()),
        ("two dots", "..".into()),
        ("a slash", "a/b".into()),
        ("not ASCII", "é".into()),
        ("249 letters", of_length(249)),
        ("250 letters", of_length(250)),
        ("a.b", probe.name("a.b")),
        ("a_b, which collides", probe.name("a_b")),
        ("the metadata log", "__cluster_metadata".into()),
    ];
    for (label, name) in cases {
        ask(probe, label, 7, &creating([topic(&name, &[])]))?;
    }
    let several = |names: &[&str]| {
        creating(names.iter().map(|name| topic(&probe.name(name), &[])).collect::<Vec<_>>())
    };
    let (twice, colliding) = (several(&["twice", "once", "twice"]), several(&["c.d", "c_d"]));
    ask(probe, "a name twice", 7, &twice)?;
    ask(probe, "a collision within the request", 7, &colliding)
}

fn counts(probe: &mut Probe) -> Result<()> {
    for (partitions, replicas) in
        [(-1, -1), (0, 1), (-2, 1), (1, 0), (1, -2), (1, 2), (0, 0), (i32::MAX, 1)]
    {
        let name = probe.name(&format!("{partitions}x{replicas}"));
        let topic =
            topic(&name, &[]).with_num_partitions(partitions).with_replication_factor(replicas);
        ask(
            probe,
            &format!("{partitions} partitions, {replicas} replicas"),
            7,
            &creating([topic]),
        )?;
    }
    let defaults =
        topic(&probe.name("old"), &[]).with_num_partitions(-1).with_replication_factor(-1);
    ask(probe, "defaults before they were allowed", 2, &creating([defaults]))
}

fn assignments(probe: &mut Probe) -> Result<()> {
    let on = |partition, brokers: &[i32]| {
        CreatableReplicaAssignment::default()
            .with_partition_index(partition)
            .with_broker_ids(brokers.iter().map(|&id| id.into()).collect())
    };
    let cases = [
        ("two partitions", -1, -1, vec![on(1, &[1]), on(0, &[1])]),
        ("with a partition count", 1, -1, vec![on(0, &[1])]),
        ("with a replica count", -1, 1, vec![on(0, &[1])]),
        ("a partition twice", -1, -1, vec![on(0, &[1]), on(0, &[1])]),
        ("a gap", -1, -1, vec![on(0, &[1]), on(2, &[1])]),
        ("not from 0", -1, -1, vec![on(1, &[1])]),
        ("no brokers", -1, -1, vec![on(0, &[])]),
        ("a broker twice", -1, -1, vec![on(0, &[1, 1])]),
        ("an unknown broker", -1, -1, vec![on(0, &[2])]),
    ];
    for (label, partitions, replicas, assignments) in cases {
        let topic = topic(&probe.name(&label.replace(' ', "-")), &[])
            .with_num_partitions(partitions)
            .with_replication_factor(replicas)
            .with_assignments(assignments);
        ask(probe, label, 7, &creating([topic]))?;
    }
    Ok(())
}

fn settings(probe: &mut Probe) -> Result<()> {
    let cases: [&[(&str, &str)]; _] = [
        &[("retention.ms", "9223372036854775807"), ("cleanup.policy", "delete,compact")],
        &[("cleanup.policy", "compact, delete"), ("preallocate", "TRUE")],
        &[("retention.ms", "1"), ("retention.ms", "2")],
        &[("retention.ms", "soon")],
        &[("retention.ms", "")],
        &[("retention.ms", "-2")],
        &[("no.such.setting", "1")],
        &[("log.retention.ms", "1")],
        &[("segment.bytes", "1048575")],
        &[("segment.bytes", "2147483648")],
        &[("compression.type", "none")],
        &[("compression.type", "GZIP")],
        &[("compression.gzip.level", "0")],
        &[("cleanup.policy", "")],
        &[("cleanup.policy", "shred")],
        &[("flush.ms", "0"), ("flush.messages", "1")],
        &[("flush.messages", "0")],
        &[("min.insync.replicas", "0")],
        &[("message.timestamp.type", "logappendtime")],
        &[("min.compaction.lag.ms", "2"), ("max.compaction.lag.ms", "1")],
        &[("remote.storage.enable", "true")],
    ];
    for (index, settings) in cases.into_iter().enumerate() {
        let label: Vec<_> = settings.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let request = creating([topic(&probe.name(&index.to_string()), settings)]);
        ask(probe, &label.join(" "), 7, &request)?;
    }
    let mut null = topic(&probe.name("null"), &[("retention.ms", "")]);
    null.configs[0].value = None;
    ask(probe, "a null value", 7, &creating([null]))?;
    let doubly_bad = topic(&probe.name("bad"), &[("no.such.setting", "1")]).with_num_partitions(0);
    ask(probe, "a bad setting and a bad count", 7, &creating([doubly_bad]))
}

fn reported_settings(probe: &mut Probe) -> Result<()> {
    let response = probe.unnoted(&creating([topic(&probe.name("t"), &[])]))?;
    let mut configs: Vec<_> =
        response.topics.into_iter().flat_map(|topic| topic.configs).flatten().collect();
    configs.sort_by(|a, b| a.name.cmp(&b.name));
    for config in configs {
        probe.note(&config.name.clone(), 7, &config.with_name(Default::default()));
    }
    Ok(())
}

fn validate_only(probe: &mut Probe) -> Result<()> {
    let existing = probe.topic("existing", 1, &[])?;
    let new = topic(&probe.name("new"), &[("retention.ms", "5")]);
    let request = creating([new.clone(), topic(&existing.name, &[]), topic("a/b", &[])]);
    ask(probe, "validating", 7, &request.with_validate_only(true))?;
    ask(probe, "creating afterwards", 7, &creating([new]))
}
