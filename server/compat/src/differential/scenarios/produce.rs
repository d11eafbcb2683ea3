//! Produce as a request. What it carries is the subject of [`super::batch`].

use anyhow::Result;
use skidway_client::{Topic, request};
use skidway_storage::batch::Codec;

use crate::batches::{TRANSACTIONAL, flagged, pair, plain, sequenced, with_wrong_crc};
use crate::differential::probe::Probe;

scenarios!(produce: every_version, acks, addressing, mixed_outcomes, zstd_by_version, transactional_ids);

fn end_offset(probe: &mut Probe, topic: &Topic) -> Result<()> {
    let request = request::list_offsets(topic, 0, request::LATEST);
    probe.ask_about("the end offset", 7, &request, |response| {
        response.topics[0].partitions[0].offset
    })
}

fn every_version(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    probe.ask_all("a batch", &request::produce(&topic, [(0, plain())]))?;
    probe.ask_all("a wrong CRC", &request::produce(&topic, [(0, with_wrong_crc(&plain()))]))?;
    let stamped = probe.topic("stamped", 1, &[("message.timestamp.type", "LogAppendTime")])?;
    probe.ask_at("LogAppendTime", [3, 13], &request::produce(&stamped, [(0, plain())]))
}

fn acks(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (probe.topic("t", 1, &[])?, probe.missing_topic("missing"));
    let produce = request::produce(&topic, [(0, plain())]);
    for acks in [1, -1, 2, -2] {
        probe.ask(&format!("acks={acks}"), &produce.clone().with_acks(acks))?;
    }
    probe.ask_at(
        "acks=2 to a missing topic",
        [12],
        &request::produce(&missing, [(0, plain())]).with_acks(2),
    )?;
    probe.ask("a negative timeout", &produce.clone().with_timeout_ms(-1))?;

    let silent = [
        ("open after acks=0", produce),
        (
            "open after acks=0 with a wrong CRC",
            request::produce(&topic, [(0, with_wrong_crc(&plain()))]),
        ),
        ("open after acks=0 to a missing topic", request::produce(&missing, [(0, plain())])),
    ];
    for (label, request) in silent {
        probe.send(12, &request.with_acks(0))?;
        probe.ask_if_open(label)?;
    }
    end_offset(probe, &topic)?;

    let strict = probe.topic("strict", 1, &[("min.insync.replicas", "2")])?;
    probe.ask(
        "min.insync.replicas above the replica count",
        &request::produce(&strict, [(0, plain())]),
    )
}

fn addressing(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (probe.topic("t", 1, &[])?, probe.missing_topic("missing"));
    let to = |topic: &Topic, partition| request::produce(topic, [(partition, plain())]);
    probe.ask_all("a missing topic", &to(&missing, 0))?;
    probe.ask_at("a missing partition", [12, 13], &to(&topic, 1))?;
    probe.ask_at("a negative partition", [12, 13], &to(&topic, -1))?;
    probe.ask_at("an invalid name", [12], &to(&Topic::named("a/b"), 0))?;
    probe.ask_at("an empty name, a zero id", [12, 13], &to(&Topic::named(""), 0))?;
    probe.ask_at("an internal topic", [12], &to(&Topic::named("__consumer_offsets"), 0))?;
    probe.ask("no topics", &to(&topic, 0).with_topic_data(Vec::new()))?;
    probe.ask("no partitions", &request::produce(&topic, []))?;
    probe.ask(
        "a partition twice",
        &request::produce(&topic, [(0, plain()), (0, pair(Codec::Gzip))]),
    )?;
    probe.ask("what was stored", &request::fetch(&topic, [(0, 0)]))
}

fn mixed_outcomes(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (probe.topic("t", 4, &[])?, probe.missing_topic("missing"));
    let two = [plain(), plain()].concat().into();
    let partitions =
        [(0, plain()), (1, with_wrong_crc(&plain())), (2, two), (3, plain()), (4, plain())];
    let mut request = request::produce(&topic, partitions);
    request.topic_data.extend(request::produce(&missing, [(0, plain())]).topic_data);
    probe.ask_at("each partition for itself", [12, 13], &request)
}

fn zstd_by_version(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    probe.ask_at(
        "the producer's zstd",
        [3, 6, 7],
        &request::produce(&topic, [(0, pair(Codec::Zstd))]),
    )?;
    let zstd = probe.topic("zstd", 1, &[("compression.type", "zstd")])?;
    probe.ask_at("the topic's zstd", [3, 7], &request::produce(&zstd, [(0, plain())]))
}

fn transactional_ids(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 2, &[])?;
    let id = Some(super::transactor::unknown(probe, "id")?.id);
    let produce = |batch| request::produce(&topic, [(0, batch)]);
    let transactional = flagged(&sequenced(1, 0, 0), TRANSACTIONAL);
    probe.ask("an id with a plain batch", &produce(plain()).with_transactional_id(id.clone()))?;
    let beside = request::produce(&topic, [(0, transactional.clone()), (1, plain())]);
    probe.ask_at("a transactional batch with no id", [3, 13], &beside)?;
    probe.ask_at(
        "a transactional batch with an id",
        [3, 11, 13],
        &produce(transactional).with_transactional_id(id),
    )?;
    end_offset(probe, &topic)
}
