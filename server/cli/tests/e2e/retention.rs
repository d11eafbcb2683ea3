//! Retention and DeleteRecords: where a partition starts, and what leaves the disk.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::DeleteRecordsRequest;
use kafka_protocol::messages::delete_records_request::{
    DeleteRecordsPartition, DeleteRecordsTopic,
};
use skidway_client::configs::{Edit, Resource};
use skidway_client::{Topic, request};
use skidway_harness::Setup;
use skidway_storage::batch::{Builder, Codec};

use crate::rig::{
    Client, Finished, KIB, MIB, Outcome, SMALL_SEGMENTS, assert_mentions, batches, files, outcome,
    setup, skidway, start, versions, wait_until,
};

const HOUR_MS: i64 = 3_600_000;

fn eager() -> Setup {
    setup().set("log.initial.task.delay.ms", 0).set("log.retention.check.interval.ms", 20)
}

fn start_offset(client: &mut Client, topic: &Topic) -> i64 {
    let earliest = client.list_offset(topic, 0, request::EARLIEST);
    outcome(earliest.error_code).map(|()| earliest.offset).unwrap()
}

pub(crate) fn deletion(
    topic: &Topic,
    offsets: impl IntoIterator<Item = (i32, i64)>,
) -> DeleteRecordsRequest {
    let partition = |(index, offset)| {
        DeleteRecordsPartition::default().with_partition_index(index).with_offset(offset)
    };
    let topic = DeleteRecordsTopic::default()
        .with_name(topic.name.clone())
        .with_partitions(offsets.into_iter().map(partition).collect());
    DeleteRecordsRequest::default().with_topics(vec![topic])
}

pub(crate) fn delete_before(client: &mut Client, topic: &Topic, offset: i64) -> Outcome<i64> {
    let request = deletion(topic, [(0, offset)]).with_timeout_ms(i32::MAX);
    let result = client.ask(&request).topics.remove(0).partitions.remove(0);
    outcome(result.error_code).map(|()| result.low_watermark)
}

/// Once this one has been emptied twice, retention has been past every other log on each core.
fn await_full_round(client: &mut Client) {
    let witness = client.create("witness", 2, &[("retention.bytes", "0")]);
    for end in 1..=2 {
        for partition in 0..2 {
            client.fill(&witness, partition, 1, 1);
            wait_until("the witness is empty", || {
                client.list_offset(&witness, partition, request::EARLIEST).offset == end
            });
        }
    }
}

#[test]
fn size_removes_whole_segments_and_never_cuts_below_the_limit() {
    let (broker, mut client) = start(eager());
    let topic =
        client.create("events", 1, &[SMALL_SEGMENTS, ("retention.bytes", &MIB.to_string())]);
    // Three to a segment.
    let sent = client.fill(&topic, 0, 11, 300 * KIB);
    wait_until("two segments are gone", || start_offset(&mut client, &topic) == 6);
    await_full_round(&mut client);

    assert_eq!(
        outcome(client.fetch(&topic, 0, 5).error_code),
        Err(ResponseError::OffsetOutOfRange)
    );
    assert_eq!(client.fetch(&topic, 0, 6).log_start_offset, 6);
    let setup = broker.terminate();
    let dir = files::partition_dir(&setup.log_dir(), &topic, 0);
    batches::assert_same(&files::stored_log(&dir), &sent[6..]);
}

#[test]
fn an_idle_log_empties_and_keeps_its_end_and_its_producers_through_kill_9() {
    let (broker, mut client) = start(eager());
    let topic = client.create("events", 1, &[("retention.ms", "1")]);
    let producer = client.producer_id();
    let sent = |sequence| {
        Builder::new(Codec::None)
            .producer(producer, 0, sequence)
            .record(batches::now_ms(), None, Some(b"v"))
            .build()
    };
    for sequence in 0..3 {
        client.produce(&topic, 0, &sent(sequence)).unwrap();
    }
    wait_until("the log is empty", || start_offset(&mut client, &topic) == 3);

    let setup = broker.kill();
    let dir = files::partition_dir(&setup.log_dir(), &topic, 0);
    let (_broker, mut client) = start(setup);
    assert_eq!((start_offset(&mut client, &topic), client.end_offset(&topic, 0)), (3, 3));
    assert_eq!(files::segments(&dir).len(), 0);
    assert_eq!(client.produce(&topic, 0, &sent(2)), Ok(2));
    assert_eq!(client.produce(&topic, 0, &sent(3)), Ok(3));
}

#[test]
fn only_the_delete_policy_and_a_real_limit_remove_old_records() {
    let (_broker, mut client) = start(eager().set("log.retention.hours", 1));
    let forever = i64::MAX.to_string();
    let cases = [
        (("cleanup.policy", "delete"), 1),
        (("cleanup.policy", "compact,delete"), 1),
        (("cleanup.policy", "compact"), 0),
        (("cleanup.policy", ""), 0),
        (("retention.ms", "-1"), 0),
        (("retention.ms", &forever), 0),
    ];
    let old = Builder::new(Codec::None)
        .record(batches::now_ms() - 2 * HOUR_MS, Some(b"k"), Some(b"v"))
        .build();
    let mut topics = Vec::new();
    for (setting, _) in cases {
        let topic = client.create(&format!("t{}", topics.len()), 1, &[setting]);
        client.produce(&topic, 0, &old).unwrap();
        topics.push(topic);
    }
    await_full_round(&mut client);
    for (topic, (setting, start)) in topics.iter().zip(cases) {
        assert_eq!(start_offset(&mut client, topic), start, "{setting:?}");
    }
}

#[test]
fn a_change_of_policy_or_limit_needs_no_restart() {
    let (_broker, mut client) = start(eager().set("log.cleaner.backoff.ms", 20));
    let topic = client.create("events", 1, &[]);
    let record = |batch: Builder| batch.record(batches::now_ms(), Some(b"k"), Some(b"v"));
    client.produce(&topic, 0, &record(record(Builder::new(Codec::None))).build()).unwrap();
    let edit = |client: &mut Client, edits: &[Edit<'_>]| {
        let response = client.ask(&Resource::topic(&topic.name).edit(edits));
        assert_eq!(outcome(response.responses[0].error_code), Ok(()));
    };

    edit(
        &mut client,
        &[
            Edit::Set("cleanup.policy", "compact"),
            Edit::Set("max.compaction.lag.ms", "1"),
            Edit::Set("retention.ms", "1"),
        ],
    );
    wait_until("the log is compacted", || {
        batches::header(&batches::fetched(&client.fetch(&topic, 0, 0))[0]).record_count == 1
    });
    assert_eq!(delete_before(&mut client, &topic, 1), Err(ResponseError::PolicyViolation));
    edit(&mut client, &[Edit::Set("cleanup.policy", "compact,delete")]);
    wait_until("the log is empty", || start_offset(&mut client, &topic) == 2);
}

#[test]
fn deleted_records_stay_deleted_after_kill_9_even_inside_a_batch() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[("flush.ms", "3600000")]);
    let now = batches::now_ms();
    client
        .produce(&topic, 0, &batches::timed(Codec::Zstd, &[now + 9, now, now + 2, now + 1]))
        .unwrap();
    assert_eq!(delete_before(&mut client, &topic, 5), Err(ResponseError::OffsetOutOfRange));
    assert_eq!(delete_before(&mut client, &topic, 1), Ok(1));

    let (broker, mut client) = start(broker.kill());
    assert_eq!(
        (start_offset(&mut client, &topic), delete_before(&mut client, &topic, 0)),
        (1, Ok(1))
    );
    assert_eq!(
        outcome(client.fetch(&topic, 0, 0).error_code),
        Err(ResponseError::OffsetOutOfRange)
    );
    assert_eq!(batches::fetched(&client.fetch(&topic, 0, 1)).len(), 1);
    let found =
        [0, request::MAX_TIMESTAMP, now + 3].map(|time| client.list_offset(&topic, 0, time).offset);
    assert_eq!(found, [1, 2, -1]);

    let dump = Finished::running(skidway().args(["log", "dump"]).arg(broker.terminate().log_dir()));
    assert_mentions(&dump.stdout, &["log start offset=1"]);
}

#[test]
fn every_version_deletes_from_many_partitions_and_the_files_follow() {
    let (broker, mut client) = start(eager());
    let topic = client.create("events", 20, &[]);
    for (version, end) in versions::<DeleteRecordsRequest>().zip(1..) {
        (0..20).for_each(|partition| drop(client.fill(&topic, partition, 1, 10)));
        let response = client.call(version, &deletion(&topic, (0..=20).map(|index| (index, -1))));
        let results = response.unwrap().topics.remove(0).partitions;
        let found: Vec<_> =
            results.iter().map(|r| outcome(r.error_code).map(|()| r.low_watermark)).collect();
        assert_eq!(
            found,
            [vec![Ok(end); 20], vec![Err(ResponseError::UnknownTopicOrPartition)]].concat()
        );
    }
    await_full_round(&mut client);
    let setup = broker.terminate();
    for dir in (0..20).map(|index| files::partition_dir(&setup.log_dir(), &topic, index)) {
        assert!(dir.is_dir() && files::segments(&dir).is_empty(), "{dir:?}");
    }
}

#[test]
fn a_topic_that_is_only_compacted_refuses_deletion() {
    let (_broker, mut client) = start(setup());
    for (policy, expected) in
        [("compact", Err(ResponseError::PolicyViolation)), ("compact,delete", Ok(0))]
    {
        let topic = client.create(&policy.replace(',', "-"), 1, &[("cleanup.policy", policy)]);
        assert_eq!(delete_before(&mut client, &topic, 0), expected);
    }
}
