//! CreatePartitions.

use anyhow::Result;
use kafka_protocol::messages::CreatePartitionsRequest;
use kafka_protocol::messages::create_partitions_request::{
    CreatePartitionsAssignment, CreatePartitionsTopic,
};
use skidway_client::request;

use super::text;
use crate::batches::plain;
use crate::differential::probe::{Probe, versions};

scenarios!(create_partitions: every_version, refusals);

pub(super) fn to(name: &str, count: i32) -> CreatePartitionsTopic {
    CreatePartitionsTopic::default().with_name(text(name)).with_count(count).with_assignments(None)
}

pub(super) fn growing(topics: impl Into<Vec<CreatePartitionsTopic>>) -> CreatePartitionsRequest {
    CreatePartitionsRequest::default().with_topics(topics.into()).with_timeout_ms(30_000)
}

fn every_version(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    let mut count = 1;
    for version in versions::<CreatePartitionsRequest>() {
        count += 1;
        let request = growing([to(&topic.name, count)]);
        probe.ask_at("validating", [version], &request.clone().with_validate_only(true))?;
        probe.ask_at("one more", [version], &request)?;
        probe.ask_at("the same again", [version], &request)?;
    }
    let latest = request::list_offsets(&topic, count - 1, request::LATEST);
    probe.until("the last partition", &latest, |found| {
        found.topics[0].partitions[0].error_code == 0
    })?;
    probe.ask("afterwards", &request::metadata(&[&topic.name]))?;
    probe.ask("a write to the last", &request::produce(&topic, [(count - 1, plain())]))
}

fn refusals(probe: &mut Probe) -> Result<()> {
    let name = &probe.topic("t", 2, &[])?.name;
    let on = |count, partitions: &[&[i32]]| {
        let replicas = partitions.iter().map(|ids| {
            CreatePartitionsAssignment::default()
                .with_broker_ids(ids.iter().map(|&id| id.into()).collect())
        });
        vec![to(name, count).with_assignments(Some(replicas.collect()))]
    };
    probe.await_coordinators()?;
    let cases = [
        ("no topics", vec![]),
        ("a missing topic", vec![to(&probe.name("missing"), 3)]),
        ("an illegal name", vec![to("a/b", 3)]),
        ("fewer", vec![to(name, 1)]),
        ("a negative count", vec![to(name, -1)]),
        ("too many", vec![to(name, 20_000)]),
        ("a topic twice", vec![to(name, 3), to(name, 4)]),
        ("assigned", on(4, &[&[1], &[1]])),
        ("an empty assignment", on(3, &[])),
        ("too few assigned", on(4, &[&[1]])),
        ("no replicas", on(3, &[&[]])),
        ("a broker twice", on(3, &[&[1, 1]])),
        ("an unknown broker", on(3, &[&[2]])),
        ("the offsets topic", vec![to("__consumer_offsets", 51)]),
    ];
    for (label, topics) in cases {
        probe.ask(label, &growing(topics).with_validate_only(true))?;
    }
    Ok(())
}
