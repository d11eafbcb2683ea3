//! Fetch outside any session.

use anyhow::Result;
use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_request::{FetchPartition, ReplicaState};
use skidway_client::{Topic, request};
use skidway_storage::batch::Codec;

use super::text;
use crate::batches::{at_times, pair, plain};
use crate::differential::probe::Probe;

scenarios!(fetch: offsets, addressing, byte_limits, waiting, isolation, leader_epochs, divergence, zstd_by_version, replicas);

/// Longer than the client waits, so a fetch that should not wait fails the scenario if it does.
const FOREVER_MS: i32 = 600_000;

/// A topic whose partitions each hold offsets 0-1 and 2-3.
fn filled(probe: &mut Probe, partitions: i32) -> Result<Topic> {
    let topic = probe.topic("t", partitions, &[])?;
    (0..partitions).try_for_each(|index| probe.fill(&topic, index, &[plain(), plain()]))?;
    Ok(topic)
}

fn each(mut request: FetchRequest, change: impl Fn(&mut FetchPartition)) -> FetchRequest {
    request.topics.iter_mut().flat_map(|topic| &mut topic.partitions).for_each(change);
    request
}

fn patiently(request: FetchRequest) -> FetchRequest {
    request.with_min_bytes(1).with_max_wait_ms(FOREVER_MS)
}

fn offsets(probe: &mut Probe) -> Result<()> {
    let (topic, empty) = (filled(probe, 1)?, probe.topic("empty", 1, &[])?);
    let from = |offset| request::fetch(&topic, [(0, offset)]);
    probe.ask_all("the start", &from(0))?;
    probe.ask("inside a batch", &from(3))?;
    probe.ask_all("the end", &from(4))?;
    probe.ask_all("past the end", &patiently(from(5)))?;
    probe.ask("a negative offset", &from(-1))?;
    probe.ask("the largest offset", &from(i64::MAX))?;
    probe.ask("an empty log", &request::fetch(&empty, [(0, 0)]))?;
    probe.ask("past an empty log", &request::fetch(&empty, [(0, 1)]))
}

fn addressing(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (filled(probe, 2)?, probe.missing_topic("missing"));
    probe.ask_all("a missing topic", &patiently(request::fetch(&missing, [(0, 0)])))?;
    probe.ask_at("a missing partition", [12, 18], &request::fetch(&topic, [(2, 0)]))?;
    probe.ask("a negative partition", &request::fetch(&topic, [(-1, 0)]))?;
    probe.ask_at(
        "an invalid name, a zero id",
        [12, 18],
        &request::fetch(&Topic::named("a/b"), [(0, 0)]),
    )?;
    probe.ask("no topics", &patiently(FetchRequest::default()))?;
    probe.ask("no partitions", &request::fetch(&topic, []))?;
    probe.ask("a partition twice", &request::fetch(&topic, [(0, 0), (1, 4), (0, 2)]))?;
    probe.ask("the order of partitions", &request::fetch(&topic, [(1, 4), (9, 0), (0, 4)]))?;

    let mut mixed = request::fetch(&missing, [(0, 0)]);
    mixed.topics.extend(request::fetch(&topic, [(0, 4)]).topics);
    probe.ask_at("the order of topics", [12, 18], &mixed)?;
    let foreign = request::fetch(&topic, [(0, 4)])
        .with_cluster_id(Some(text("other")))
        .with_rack_id(text("r"));
    probe.ask("a rack and another cluster's id", &foreign)
}

fn byte_limits(probe: &mut Probe) -> Result<()> {
    let topic = filled(probe, 2)?;
    let batch = i32::try_from(plain().len())?;
    let both = request::fetch(&topic, [(0, 0), (1, 0)]);
    let limits = [
        ("-1", -1),
        ("0", 0),
        ("1", 1),
        ("one batch", batch),
        ("a batch and a half", batch * 3 / 2),
        ("three batches", batch * 3),
    ];
    for (label, limit) in limits {
        probe.ask(&format!("max_bytes of {label}"), &both.clone().with_max_bytes(limit))?;
        let request = each(both.clone(), |partition| partition.partition_max_bytes = limit);
        probe.ask(&format!("partition_max_bytes of {label}"), &request)?;
    }
    let first_at_end = request::fetch(&topic, [(0, 4), (1, 0)]).with_max_bytes(1);
    probe.ask("the first batch is in the second partition", &first_at_end)
}

fn waiting(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 2, &[])?;
    let batch = i32::try_from(plain().len())?;
    let both = request::fetch(&topic, [(0, 0), (1, 0)]);
    probe.ask("nothing comes", &both.clone().with_min_bytes(1).with_max_wait_ms(50))?;
    probe.ask("min_bytes of 0", &both.clone().with_max_wait_ms(FOREVER_MS))?;
    probe.ask("a negative wait", &both.clone().with_min_bytes(1).with_max_wait_ms(-1))?;
    probe.ask("one partition fails", &patiently(request::fetch(&topic, [(0, 0), (1, 1)])))?;

    let pending = probe.send(18, &patiently(both.clone()).with_min_bytes(2 * batch))?;
    let mut producer = probe.connect()?;
    for partition in [1, 0] {
        producer.call(13, &request::produce(&topic, [(partition, plain())]))?;
    }
    probe.receive("two appends add up to min_bytes", 18, pending)?;
    probe.ask("too little comes", &both.with_min_bytes(3 * batch).with_max_wait_ms(50))
}

fn isolation(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (filled(probe, 1)?, probe.missing_topic("missing"));
    for (label, topic, offset) in [
        ("records", &topic, 2),
        ("the end", &topic, 4),
        ("past the end", &topic, 5),
        ("a missing topic", &missing, 0),
    ] {
        let request = request::fetch(topic, [(0, offset)]).with_isolation_level(1);
        probe.ask_at(&format!("read_committed: {label}"), [4, 18], &request)?;
    }
    Ok(())
}

fn leader_epochs(probe: &mut Probe) -> Result<()> {
    let topic = filled(probe, 1)?;
    // A new partition is in epoch 0.
    for (label, epoch) in [("current", 0), ("newer", 1), ("negative", -2)] {
        let request = each(request::fetch(&topic, [(0, 4)]), |p| p.current_leader_epoch = epoch);
        probe.ask_at(label, 9..=18, &request)?;
    }
    Ok(())
}

fn divergence(probe: &mut Probe) -> Result<()> {
    let (topic, empty) = (filled(probe, 1)?, probe.topic("empty", 1, &[])?);
    let after = |topic, epoch, offset| {
        each(request::fetch(topic, [(0, offset)]), |p| p.last_fetched_epoch = epoch)
    };
    probe.ask_at("epoch 0 up to 2", [12, 18], &after(&topic, 0, 2))?;
    probe.ask("epoch 0 up to the end", &after(&topic, 0, 4))?;
    probe.ask_at("epoch 0 past the end", [12, 18], &patiently(after(&topic, 0, 5)))?;
    probe.ask("epoch 0, a negative offset", &after(&topic, 0, -1))?;
    probe.ask("an epoch yet to come", &after(&topic, 1, 2))?;
    probe.ask("epoch -2", &after(&topic, -2, 2))?;
    probe.ask("an empty log, at 0", &after(&empty, 0, 0))?;
    probe.ask("an empty log, at 1", &after(&empty, 0, 1))
}

fn zstd_by_version(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    probe.fill(&topic, 0, &[pair(Codec::Zstd)])?;
    probe.ask_at("the producer's zstd", [4, 9, 10], &request::fetch(&topic, [(0, 0)]))?;
    let zstd = probe.topic("zstd", 1, &[("compression.type", "zstd")])?;
    probe.ask_at("the topic's zstd, empty", [9], &request::fetch(&zstd, [(0, 0)]))?;
    probe.fill(&zstd, 0, &[at_times(Codec::None, &[2])])?;
    probe.ask_at("the topic's zstd", [4, 9, 10], &request::fetch(&zstd, [(0, 0)]))
}

fn replicas(probe: &mut Probe) -> Result<()> {
    let topic = filled(probe, 1)?;
    let request = request::fetch(&topic, [(0, 2)]);
    for (label, id) in [
        ("the leader itself", 1),
        ("a stranger", 2),
        ("a debugger", -2),
        ("a future replica", -3),
        ("id -4", -4),
    ] {
        probe.ask_at(label, [4, 14], &request.clone().with_replica_id(id.into()))?;
        let state = ReplicaState::default().with_replica_id(id.into());
        probe.ask(label, &request.clone().with_replica_state(state))?;
    }
    let in_epoch = each(request.with_replica_id(2.into()), |p| p.current_leader_epoch = 0);
    probe.ask_at("a stranger in the current epoch", [14], &in_epoch)
}
