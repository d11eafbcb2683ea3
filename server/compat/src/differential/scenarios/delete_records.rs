//! DeleteRecords, and what the other requests make of a log that starts late or is compacted.

use anyhow::Result;
use kafka_protocol::messages::delete_records_request::{
    DeleteRecordsPartition, DeleteRecordsTopic,
};
use kafka_protocol::messages::{
    DeleteRecordsRequest, FetchResponse, ListOffsetsResponse, ProduceRequest, ProduceResponse,
};
use skidway_client::Topic;
use skidway_client::request::{self, EARLIEST, LATEST, MAX_TIMESTAMP};
use skidway_storage::batch::{Builder, Codec, batches};

use crate::batches::{at_times, now_ms, plain, sequenced};
use crate::differential::probe::{Probe, versions};

scenarios!(delete_records: offsets, errors, policies, a_late_start, an_emptied_log, cleanup {
    "log.initial.task.delay.ms" = "0",
    "log.retention.check.interval.ms" = "100",
    "log.cleaner.backoff.ms" = "100",
});

fn delete(topic: &Topic, partition: i32, offset: i64) -> DeleteRecordsRequest {
    let partition =
        DeleteRecordsPartition::default().with_partition_index(partition).with_offset(offset);
    let topic = DeleteRecordsTopic::default()
        .with_name(topic.name.clone())
        .with_partitions(vec![partition]);
    DeleteRecordsRequest::default().with_topics(vec![topic]).with_timeout_ms(30_000)
}

fn offsets(probe: &mut Probe) -> Result<()> {
    for version in versions::<DeleteRecordsRequest>() {
        let topic = probe.topic(&format!("v{version}"), 1, &[])?;
        probe.ask_at("an empty log", [version], &delete(&topic, 0, -1))?;
        probe.fill(&topic, 0, &[plain(), plain(), plain()])?;
        for offset in [0, 3, 3, 1, 7, i64::MAX, -2, i64::MIN, -1, 6] {
            probe.ask_at(&format!("before {offset}"), [version], &delete(&topic, 0, offset))?;
        }
    }
    Ok(())
}

fn errors(probe: &mut Probe) -> Result<()> {
    let (topic, missing) = (probe.topic("t", 2, &[])?, probe.missing_topic("missing"));
    probe.fill(&topic, 0, &[plain(), plain()])?;
    probe.ask_all("a missing topic", &delete(&missing, 0, 0))?;
    probe.ask("a missing partition", &delete(&topic, 2, 0))?;
    probe.ask("a negative partition", &delete(&topic, -1, 0))?;
    probe.ask("an invalid name", &delete(&Topic::named("a/b"), 0, 0))?;
    probe.group("g")?;
    probe.ask("an internal topic", &delete(&Topic::named("__consumer_offsets"), 0, 0))?;
    probe.ask("no topics", &DeleteRecordsRequest::default())?;
    probe.ask("no time", &delete(&topic, 0, 1).with_timeout_ms(0))?;

    let mut several = delete(&topic, 0, 3);
    let others = [delete(&missing, 0, 0), delete(&topic, 1, 1), delete(&topic, 0, 2)];
    several.topics.extend(others.into_iter().flat_map(|request| request.topics));
    probe.ask("several, and one twice", &several)?;
    several.topics.truncate(1);
    several.topics[0].partitions.clear();
    probe.ask("no partitions", &several)
}

fn policies(probe: &mut Probe) -> Result<()> {
    for (name, policy) in [("compact", "compact"), ("both", "compact,delete"), ("neither", "")] {
        let topic = probe.topic(name, 1, &[("cleanup.policy", policy)])?;
        probe.ask_all(name, &delete(&topic, 0, 0))?;
        probe.ask(&format!("{name}, out of range"), &delete(&topic, 0, 1))?;
    }
    Ok(())
}

fn look_around(probe: &mut Probe, topic: &Topic, offsets: &[i64]) -> Result<()> {
    for &offset in offsets {
        probe.ask(&format!("fetch {offset}"), &request::fetch(topic, [(0, offset)]))?;
    }
    let times = [
        ("earliest", EARLIEST),
        ("latest", LATEST),
        ("max timestamp", MAX_TIMESTAMP),
        ("time 0", 0),
        ("time 5", 5),
        ("time 9", 9),
    ];
    for (label, time) in times {
        probe.ask(label, &request::list_offsets(topic, 0, time))?;
    }
    probe.ask("the end of epoch 0", &request::offset_for_leader_epoch(topic, 0, 0))
}

fn a_late_start(probe: &mut Probe) -> Result<()> {
    let topic = probe.topic("t", 1, &[])?;
    probe.fill(&topic, 0, &[plain(), at_times(Codec::Gzip, &[9, 4, 6]), plain()])?;
    probe.ask("inside a batch", &delete(&topic, 0, 3))?;
    look_around(probe, &topic, &[0, 2, 3, 7])?;
    probe.ask("produce", &request::produce(&topic, [(0, plain())]))
}

fn an_emptied_log(probe: &mut Probe) -> Result<()> {
    let (topic, producer) = (probe.topic("t", 1, &[])?, probe.producer_id()?.0);
    probe.fill(&topic, 0, &[sequenced(producer, 0, 0)])?;
    probe.ask("everything", &delete(&topic, 0, -1))?;
    look_around(probe, &topic, &[1, 2])?;
    let produce = |sequence| request::produce(&topic, [(0, sequenced(producer, 0, sequence))]);
    probe.ask("a resend", &produce(0))?;
    let code = |response: ProduceResponse| response.responses[0].partition_responses[0].error_code;
    probe.ask_about("a gap", *versions::<ProduceRequest>().end(), &produce(5), code)?;
    probe.ask("the next", &produce(2))
}

fn cleanup(probe: &mut Probe) -> Result<()> {
    let expiring = probe.topic("expiring", 1, &[("retention.ms", "1000")])?;
    probe.fill(&expiring, 0, &[at_times(Codec::None, &[2, 4, 6])])?;
    let is_empty = |found: &ListOffsetsResponse| found.topics[0].partitions[0].offset == 3;
    probe.until("the log to empty", &request::list_offsets(&expiring, 0, EARLIEST), is_empty)?;
    look_around(probe, &expiring, &[0, 3])?;

    // The last batch is so much later that it rolls the segment.
    let table = probe.topic("table", 1, &[("cleanup.policy", "compact")])?;
    let producer = probe.producer_id()?.0;
    let keyed = |batch: Builder, records: &[(i64, &str, Option<&str>)]| {
        let add = |batch: Builder, &(time, key, value): &(i64, &str, Option<&str>)| {
            batch.record(time, Some(key.as_bytes()), value.map(str::as_bytes))
        };
        records.iter().fold(batch, add).build()
    };
    let sent = [
        keyed(Builder::new(Codec::None), &[(1, "a", Some("1"))]),
        keyed(
            Builder::new(Codec::Zstd),
            &[(2, "a", Some("2")), (3, "b", Some("1")), (9, "c", Some("1"))],
        ),
        keyed(Builder::new(Codec::Lz4).producer(producer, 0, 0), &[(4, "a", Some("3"))]),
        keyed(Builder::new(Codec::Gzip), &[(5, "a", Some("4")), (6, "c", None)]),
        keyed(Builder::new(Codec::None), &[(now_ms(), "a", Some("5"))]),
    ];
    probe.fill(&table, 0, &sent)?;
    let is_cleaned = |found: &FetchResponse| {
        let records = found.responses[0].partitions[0].records.as_deref().unwrap_or_default();
        batches(records).flatten().next().is_some_and(|batch| batch.header().base_offset.0 > 0)
    };
    probe.until("the log to be compacted", &request::fetch(&table, [(0, 0)]), is_cleaned)?;
    for offset in [0, 3, 4] {
        probe.ask(&format!("compacted, fetch {offset}"), &request::fetch(&table, [(0, offset)]))?;
    }
    for time in [EARLIEST, 0, 4] {
        probe.ask(&format!("compacted, time {time}"), &request::list_offsets(&table, 0, time))?;
    }
    Ok(())
}
