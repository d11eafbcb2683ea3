//! What transactions leave in a partition, and what its readers are told.

use anyhow::Result;
use kafka_protocol::messages::DescribeProducersRequest;
use kafka_protocol::messages::describe_producers_request::TopicRequest;
use skidway_client::{Topic, request};

use super::transactor::{Protocol, TIMEOUT_MS, end, initialized, note_init, write};
use crate::batches::{plain, sequenced, transactional};
use crate::differential::probe::Probe;

scenarios!(transaction_records: reading, misplaced_batches, markers_by_hand);

const READ_COMMITTED: i8 = 1;
/// A marker is decades younger than these records, and Kafka reads one segment at a time.
const ONE_SEGMENT: (&str, &str) = ("segment.ms", "9223372036854775807");

fn note_log(probe: &mut Probe, label: &str, topic: &Topic, from: i64) -> Result<()> {
    for isolation in [0, READ_COMMITTED] {
        let fetch = request::fetch(topic, [(0, from)]).with_isolation_level(isolation);
        probe.ask_at(&format!("{label}: isolation {isolation}"), [4, 18], &fetch)?;
        for time in [request::LATEST, request::MAX_TIMESTAMP, 3] {
            let list = request::list_offsets(topic, 0, time).with_isolation_level(isolation);
            probe.ask_about(
                &format!("{label}: isolation {isolation}, at {time}"),
                10,
                &list,
                |mut it| {
                    let found = it.topics.remove(0).partitions.remove(0);
                    // Which marker is the latest depends on the clock.
                    if found.timestamp > 4 { found.with_offset(0) } else { found }
                },
            )?;
        }
    }
    let partition =
        TopicRequest::default().with_name(topic.name.clone()).with_partition_indexes(vec![0]);
    probe.ask(
        &format!("{label}: producers"),
        &DescribeProducersRequest::default().with_topics(vec![partition]),
    )
}

fn reading(probe: &mut Probe) -> Result<()> {
    for protocol in Protocol::BOTH {
        let topic = probe.topic(&format!("{protocol:?}"), 1, &[ONE_SEGMENT])?;
        let note = |probe: &mut Probe, label, from| {
            note_log(probe, &format!("{protocol:?}, {label}"), &topic, from)
        };
        let mut a = initialized(probe, &format!("{protocol:?} a"), TIMEOUT_MS)?;
        let mut b = initialized(probe, &format!("{protocol:?} b"), TIMEOUT_MS)?;
        write(probe, &a, protocol, &topic, 0)?;
        note(probe, "one open", 0)?;
        write(probe, &b, protocol, &topic, 0)?;
        probe.fill(&topic, 0, &[plain()])?;
        end(probe, &mut a, protocol, false)?;
        note(probe, "one aborted, one open", 0)?;
        note(probe, "past the stable offset", 4)?;
        write(probe, &a, protocol, &topic, if protocol == Protocol::Classic { 2 } else { 0 })?;
        end(probe, &mut b, protocol, true)?;
        end(probe, &mut a, protocol, false)?;
        for (label, from) in
            [("all ended", 0), ("at a marker", 6), ("after it", 7), ("at the end", 11)]
        {
            note(probe, label, from)?;
        }
    }
    Ok(())
}

fn misplaced_batches(probe: &mut Probe) -> Result<()> {
    for protocol in Protocol::BOTH {
        let topic = probe.topic(&format!("{protocol:?}"), 1, &[ONE_SEGMENT])?;
        let mut it = initialized(probe, &format!("{protocol:?}"), TIMEOUT_MS)?;
        let first = it.clone();
        let send = |probe: &mut Probe, label: &str, batch| {
            let (label, request) =
                (format!("{protocol:?}: {label}"), first.produce(&topic, [(0, batch)]));
            probe.ask_about(&label, protocol.produce(), &request, |it| {
                it.responses[0].partition_responses.clone()
            })
        };
        write(probe, &it, protocol, &topic, 0)?;
        send(probe, "a resend", transactional(&it, 0))?;
        send(probe, "a gap", transactional(&it, 5))?;
        send(probe, "outside the open transaction", sequenced(it.producer_id.0, it.epoch, 2))?;
        end(probe, &mut it, protocol, true)?;
        send(probe, "after the end", transactional(&first, 2))?;
        note_init(probe, &format!("{protocol:?}: recovering"), &it)?;
        send(probe, "after fencing", transactional(&it, 0))?;
        note_log(probe, &format!("{protocol:?}"), &topic, 0)?;
    }
    Ok(())
}

fn markers_by_hand(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (probe.topic("t", 1, &[ONE_SEGMENT])?, probe.missing_topic("missing"));
    let it = initialized(probe, "a", TIMEOUT_MS)?;
    write(probe, &it, Protocol::Classic, &topic, 0)?;
    probe.ask("an old epoch", &it.in_epoch(0).abort_in(&topic, 0, 5))?;
    probe.ask("a missing topic", &it.abort_in(&missing, 0, 5))?;
    probe.ask("a missing partition", &it.abort_in(&topic, 1, 5))?;
    probe.ask("an abort", &it.abort_in(&topic, 0, 5))?;
    probe.ask("an old coordinator", &it.abort_in(&topic, 0, 4))?;
    probe.ask("again", &it.abort_in(&topic, 0, 5))?;
    note_log(probe, "afterwards", &topic, 0)
}
