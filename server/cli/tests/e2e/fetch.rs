//! Fetch outside a session: offsets, byte limits, long polls and cold reads.

use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_protocol::ResponseError::*;
use kafka_protocol::messages::{BrokerId, FetchRequest};
use skidway_client::{Topic, request};
use skidway_storage::batch::Codec;
use uuid::Uuid;

use crate::rig::batches::{self, assert_same, fetched};
use crate::rig::{Client, KIB, MIB, MIN_MEMORY_BYTES, SMALL_SEGMENTS};
use crate::rig::{outcome, seeded, setup, start, versions};

/// Outlasts the client's patience, so a reply can only mean that the fetch was woken.
pub(crate) fn until_woken(request: FetchRequest) -> FetchRequest {
    request.with_max_wait_ms(i32::MAX).with_min_bytes(1)
}

pub(crate) fn with_partition_max_bytes(mut request: FetchRequest, bytes: usize) -> FetchRequest {
    for partition in &mut request.topics[0].partitions {
        partition.partition_max_bytes = bytes as i32;
    }
    request
}

#[test]
fn at_the_end_of_the_log_records_are_empty_and_never_null() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 2, &[]);
    client.fill(&topic, 1, 3, 10);
    for version in versions::<FetchRequest>() {
        let response = client.call(version, &request::fetch(&topic, [(0, 0), (1, 3)])).unwrap();
        let partitions = Client::partitions(response);
        assert_eq!(partitions.len(), 2, "v{version}");
        for (data, end) in partitions.into_iter().zip([0, 3]) {
            assert_eq!((outcome(data.error_code), data.records), (Ok(()), Some(Bytes::new())));
            assert_eq!((data.high_watermark, data.last_stable_offset), (end, end));
            assert_eq!(data.preferred_read_replica, BrokerId(-1));
            assert_eq!(data.log_start_offset, if version < 5 { -1 } else { 0 });
        }
    }
}

#[test]
fn an_offset_outside_the_log_fails_at_once_and_alone() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 2, &[]);
    client.fill(&topic, 0, 3, 10);
    for offset in [4, -1, i64::MAX, i64::MIN] {
        let data = client.fetch_all(&until_woken(request::fetch(&topic, [(0, offset), (1, 0)])));
        assert_eq!(outcome(data[0].error_code), Err(OffsetOutOfRange), "offset {offset}");
        assert_eq!(data[0].records, Some(Bytes::new()));
        assert_eq!(outcome(data[1].error_code), Ok(()));
    }
}

#[test]
fn an_unknown_topic_or_partition_fails_at_once() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let absent = Topic { id: Uuid::from_u128(0xabcdef), ..Topic::named("absent") };
    let cases = [
        (13, &topic, 1, UnknownTopicOrPartition),
        (13, &topic, -1, UnknownTopicOrPartition),
        (12, &absent, 0, UnknownTopicOrPartition),
        (13, &absent, 0, UnknownTopicId),
    ];
    for (version, topic, partition, error) in cases {
        let request = until_woken(request::fetch(topic, [(partition, 0)]));
        let data = Client::partitions(client.call(version, &request).unwrap()).remove(0);
        assert_eq!((outcome(data.error_code), data.records), (Err(error), Some(Bytes::new())));
    }
}

#[test]
fn an_offset_inside_a_batch_gets_that_whole_batch() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let sent = [["a", "b", "c"], ["d", "e", "f"]].map(|values| batches::of(Codec::Lz4, &values));
    for batch in &sent {
        client.produce(&topic, 0, batch).unwrap();
    }
    for offset in 0..6 {
        assert_same(&fetched(&client.fetch(&topic, 0, offset)), &sent[offset as usize / 3..]);
    }
}

#[test]
fn only_read_committed_gets_a_list_of_aborted_transactions() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let sent = client.fill(&topic, 0, 2, 10);
    for (isolation_level, aborted) in [(0, None), (1, Some(Vec::new()))] {
        let request = request::fetch(&topic, [(0, 0)]).with_isolation_level(isolation_level);
        let data = client.fetch_all(&request).remove(0);
        assert_same(&fetched(&data), &sent);
        assert_eq!((data.aborted_transactions, data.last_stable_offset), (aborted, 2));
    }
}

#[test]
fn a_partitions_byte_limit_holds() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 2, &[]);
    let sent = [0, 1].map(|partition| client.fill(&topic, partition, 5, KIB));
    let limit = sent[0][0].len() * 5 / 2;

    let request = with_partition_max_bytes(request::fetch(&topic, [(0, 0), (1, 0)]), limit);
    for (data, sent) in client.fetch_all(&request).iter().zip(&sent) {
        assert!(data.records.as_ref().unwrap().len() <= limit);
        assert_same(&fetched(data), &sent[..2]);
    }
}

#[test]
fn the_requests_byte_limit_holds_across_cores() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 4, &[]);
    let sent = [0, 1, 2, 3].map(|partition| client.fill(&topic, partition, 2, KIB));
    let limit = sent[0][0].len() * 3;

    let request = request::fetch(&topic, [3, 2, 1, 0].map(|partition| (partition, 0)));
    let data = client.fetch_all(&request.with_max_bytes(limit as i32));
    let bytes: usize = data.iter().map(|data| data.records.as_ref().unwrap().len()).sum();
    assert!(bytes <= limit, "{bytes} bytes");
    assert!(!fetched(&data[3]).is_empty(), "the partition asked for first is served first");
    assert!(data.iter().all(|data| data.high_watermark == 2));
}

#[test]
fn the_first_batch_alone_may_pass_both_limits() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 3, &[]);
    let sent = [0, 1, 2].map(|partition| client.fill(&topic, partition, 2, KIB));
    // Partition 0 has nothing to give, so the next in the request is first.
    for (first, other) in [(1, 2), (2, 1)] {
        let request = request::fetch(&topic, [(0, 2), (first as i32, 0), (other as i32, 0)]);
        for tight in [request.clone().with_max_bytes(1), with_partition_max_bytes(request, 1)] {
            let data = client.fetch_all(&tight);
            assert_same(&fetched(&data[first]), &sent[first][..1]);
            assert_same(&fetched(&data[other]), &[]);
        }
    }
}

#[test]
fn the_brokers_fetch_max_bytes_caps_any_request() {
    let (_broker, mut client) = start(setup().set("fetch.max.bytes", 10 * KIB));
    let topic = client.create("events", 1, &[]);
    let sent = client.fill(&topic, 0, 5, 4 * KIB);
    assert_same(&fetched(&client.fetch(&topic, 0, 0)), &sent[..2]);
}

#[test]
fn a_long_poll_is_woken_by_an_append_on_any_core() {
    let (broker, mut producer) = start(setup());
    let topic = producer.create("events", 4, &[]);
    let mut consumer = Client::of(&broker);
    let mut ends = [0; 4];
    for (partition, bytes) in [(0, 10), (1, 10), (2, 200 * KIB), (3, 200 * KIB)] {
        let waiting = consumer.post(&until_woken(request::fetch(&topic, (0..).zip(ends))));
        consumer.assert_silent();

        let sent = producer.fill(&topic, partition as i32, 1, bytes);
        let data = Client::partitions(consumer.answer(waiting));
        assert_same(&fetched(&data[partition]), &sent);
        ends[partition] += 1;
    }
}

#[test]
fn an_append_that_races_a_long_poll_wakes_every_consumer() {
    let (broker, mut producer) = start(setup());
    let topic = producer.create("events", 1, &[]);
    let mut consumers = [(); 4].map(|()| Client::of(&broker));
    for offset in 0..200 {
        let poll = until_woken(request::fetch(&topic, [(0, offset)]));
        let batch = batches::sized(10);
        let appending = producer.post(&request::produce(&topic, [(0, batch.clone())]));
        // An offset equal to the log's end is in range before the append, and after it.
        let waiting = consumers.each_mut().map(|consumer| consumer.post(&poll));
        for (consumer, waiting) in consumers.iter_mut().zip(waiting) {
            let data = Client::partitions(consumer.answer(waiting)).remove(0);
            assert_same(&fetched(&data), std::slice::from_ref(&batch));
        }
        assert_eq!(Client::base_offsets(producer.answer(appending)), [Ok(offset)]);
    }
}

#[test]
fn min_bytes_adds_up_over_partitions_on_different_cores() {
    let (broker, mut producer) = start(setup());
    let topic = producer.create("events", 4, &[]);
    let mut consumer = Client::of(&broker);
    let request = request::fetch(&topic, (0..4).map(|partition| (partition, 0)));
    let waiting = consumer.post(&until_woken(request).with_min_bytes(4 * KIB as i32));

    for partition in 0..3 {
        producer.fill(&topic, partition, 1, KIB);
    }
    consumer.assert_silent();
    producer.fill(&topic, 3, 1, KIB);
    let data = Client::partitions(consumer.answer(waiting));
    assert!(data.iter().map(|data| fetched(data).len()).eq([1; 4]));
}

#[test]
fn a_long_poll_gives_what_there_is_once_its_time_is_up() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let sent = client.fill(&topic, 0, 1, 10);
    for (offset, expected) in [(0, &sent[..]), (1, &[])] {
        let request = request::fetch(&topic, [(0, offset)]).with_min_bytes(KIB as i32);
        let started = Instant::now();
        let data = client.fetch_all(&request.with_max_wait_ms(200)).remove(0);
        // Brokers count in whole milliseconds.
        assert!(started.elapsed() >= Duration::from_millis(198));
        assert_same(&fetched(&data), expected);
    }
}

#[test]
fn a_fetch_that_needs_no_bytes_does_not_wait() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let request = until_woken(request::fetch(&topic, [(0, 0)])).with_min_bytes(0);
    assert_same(&fetched(&client.fetch_all(&request)[0]), &[]);
}

#[test]
fn deleting_a_topic_ends_its_long_polls() {
    let (broker, mut admin) = start(setup());
    let topic = admin.create("events", 2, &[]);
    let mut consumer = Client::of(&broker);
    let waiting = consumer.post(&until_woken(request::fetch(&topic, [(0, 0), (1, 0)])));
    consumer.assert_silent();

    admin.delete(&topic);
    let data = Client::partitions(consumer.answer(waiting));
    let gone = |code| {
        matches!(outcome(code), Err(UnknownTopicId | UnknownTopicOrPartition | NotLeaderOrFollower))
    };
    assert!(data.iter().any(|data| gone(data.error_code)), "{data:?}");
}

#[test]
fn a_waiting_consumer_does_not_hold_up_a_clean_stop() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 2, &[]);
    let sent = client.fill(&topic, 0, 1, 10);
    client.post(&until_woken(request::fetch(&topic, [(0, 1), (1, 0)])));
    client.assert_silent();

    let (_broker, mut client) = start(broker.terminate());
    client.assert_log(&topic, 0, &sent);
}

#[test]
fn a_log_larger_than_memory_is_read_from_its_start_while_it_grows() {
    let (broker, mut producer) = start(setup().set("skidway.memory.bytes", MIN_MEMORY_BYTES));
    let topic = producer.create("events", 1, &[("segment.bytes", "16000000")]);
    let mut sent = producer.fill(&topic, 0, 3 * MIN_MEMORY_BYTES / (MIB / 2), MIB / 2);

    let mut consumer = Client::of(&broker);
    let mut offset = 0;
    while offset < sent.len() {
        let got = fetched(&consumer.fetch(&topic, 0, offset as i64));
        assert!(!got.is_empty(), "stuck at offset {offset}");
        assert_same(&got, &sent[offset..][..got.len()]);
        offset += got.len();
        if offset % 8 == 0 {
            sent.extend(producer.fill(&topic, 0, 1, 100));
        }
    }
}

#[test]
fn after_a_restart_any_offset_is_found_on_disk() {
    let mut rng = seeded();
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[SMALL_SEGMENTS]);
    let mut sent = Vec::new();
    for _ in 0..150 {
        let bytes = rng.choice([10, 700, 4 * KIB, 100 * KIB]).unwrap() + rng.usize(..100);
        sent.extend(client.fill(&topic, 0, 1, bytes));
    }

    let (_broker, mut client) = start(broker.terminate().cores(3));
    let mut offsets: Vec<_> = (0..sent.len()).collect();
    rng.shuffle(&mut offsets);
    for offset in offsets {
        let request = request::fetch(&topic, [(0, offset as i64)]);
        let data = client.fetch_all(&with_partition_max_bytes(request, rng.usize(..200 * KIB)));
        let got = fetched(&data[0]);
        assert_same(&got, &sent[offset..][..got.len().max(1)]);
    }
    client.assert_log(&topic, 0, &sent);
}
