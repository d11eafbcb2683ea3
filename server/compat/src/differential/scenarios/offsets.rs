//! ListOffsets and OffsetForLeaderEpoch.

use anyhow::Result;
use skidway_client::Topic;
use skidway_client::request::{self, EARLIEST, LATEST, MAX_TIMESTAMP};
use skidway_storage::batch::{Codec, NO_TIMESTAMP};

use crate::batches::{at_times, plain};
use crate::differential::probe::Probe;

scenarios!(offsets: special_timestamps, by_time, list_errors, epoch_ends, epoch_errors);

fn special_timestamps(probe: &mut Probe) -> Result<()> {
    let (empty, topic) = (probe.topic("empty", 1, &[])?, probe.topic("t", 1, &[])?);
    probe.fill(
        &topic,
        0,
        &[at_times(Codec::Gzip, &[2, 8, 8, 4]), at_times(Codec::None, &[8, 6])],
    )?;
    let specials = [
        ("latest", LATEST),
        ("earliest", EARLIEST),
        ("max timestamp", MAX_TIMESTAMP),
        ("earliest local", -4),
        ("latest tiered", -5),
        ("earliest pending upload", -6),
        ("-7", -7),
    ];
    for (label, timestamp) in specials {
        probe.ask_all(label, &request::list_offsets(&topic, 0, timestamp))?;
        probe.ask(&format!("{label}, empty"), &request::list_offsets(&empty, 0, timestamp))?;
    }
    Ok(())
}

fn by_time(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 3, &[])?;
    let batches = [
        at_times(Codec::Lz4, &[2, 4, 6, 8]),
        at_times(Codec::None, &[3]),
        at_times(Codec::None, &[20, 10]),
    ];
    probe.fill(&topic, 0, &batches)?;
    probe.ask_all("time 5", &request::list_offsets(&topic, 0, 5))?;
    for time in [0, 3, 8, 9, 20, 21, i64::MAX] {
        probe.ask(&format!("time {time}"), &request::list_offsets(&topic, 0, time))?;
    }
    probe.ask("an empty log", &request::list_offsets(&topic, 1, 0))?;
    probe.fill(&topic, 2, &[at_times(Codec::None, &[NO_TIMESTAMP; 2])])?;
    probe.ask("no timestamps", &request::list_offsets(&topic, 2, 0))?;
    probe.ask("the max of no timestamps", &request::list_offsets(&topic, 2, MAX_TIMESTAMP))?;

    let stamped = probe.topic("stamped", 1, &[("message.timestamp.type", "LogAppendTime")])?;
    probe.fill(&stamped, 0, &[plain()])?;
    probe.ask("LogAppendTime", &request::list_offsets(&stamped, 0, 3))?;
    probe.ask("the max of LogAppendTime", &request::list_offsets(&stamped, 0, MAX_TIMESTAMP))
}

fn list_errors(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (probe.topic("t", 2, &[])?, probe.missing_topic("missing"));
    probe.fill(&topic, 0, &[plain()])?;
    let latest = |topic: &Topic, partition| request::list_offsets(topic, partition, LATEST);
    probe.ask_all("a missing topic", &latest(&missing, 0))?;
    probe.ask("a missing partition", &latest(&topic, 2))?;
    probe.ask("an invalid name", &latest(&Topic::named("a/b"), 0))?;
    probe.ask("no topics", &latest(&topic, 0).with_topics(Vec::new()))?;

    let mut twice = latest(&topic, 0);
    twice.topics.extend([latest(&topic, 1).topics, latest(&topic, 0).topics].concat());
    probe.ask("a partition twice", &twice)?;
    for (label, epoch) in [("the current epoch", 0), ("a newer epoch", 1), ("an older epoch", -2)] {
        let mut request = latest(&topic, 0);
        request.topics[0].partitions[0].current_leader_epoch = epoch;
        probe.ask_at(label, 4..=10, &request)?;
    }
    probe.ask_at("read_committed", 2..=10, &latest(&topic, 0).with_isolation_level(1))?;
    for replica in [-2, 0, 2] {
        probe.ask(
            &format!("replica {replica}"),
            &latest(&topic, 0).with_replica_id(replica.into()),
        )?;
    }
    Ok(())
}

fn epoch_ends(probe: &mut Probe) -> Result<()> {
    let (empty, topic) = (probe.topic("empty", 1, &[])?, probe.topic("t", 1, &[])?);
    probe.fill(&topic, 0, &[plain()])?;
    for epoch in [-2, -1, 0, 1] {
        probe.ask_all(
            &format!("epoch {epoch}"),
            &request::offset_for_leader_epoch(&topic, 0, epoch),
        )?;
        probe.ask_all(
            &format!("epoch {epoch}, empty"),
            &request::offset_for_leader_epoch(&empty, 0, epoch),
        )?;
    }
    Ok(())
}

fn epoch_errors(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (probe.topic("t", 1, &[])?, probe.missing_topic("missing"));
    probe.fill(&topic, 0, &[plain()])?;
    let end = |topic: &Topic, partition| request::offset_for_leader_epoch(topic, partition, 0);
    probe.ask_all("a missing topic", &end(&missing, 0))?;
    probe.ask("a missing partition", &end(&topic, 1))?;
    probe.ask("an invalid name", &end(&Topic::named("a/b"), 0))?;
    probe.ask("a replica", &end(&topic, 0).with_replica_id(2.into()))?;
    for (label, epoch) in [("the current epoch", 0), ("a newer epoch", 1), ("an older epoch", -2)] {
        let mut request = end(&topic, 0);
        request.topics[0].partitions[0].current_leader_epoch = epoch;
        probe.ask_all(label, &request)?;
    }
    let mut twice = end(&topic, 0);
    twice.topics[0].partitions.extend_from_within(..);
    probe.ask("a partition twice", &twice)
}
