//! ListOffsets: the ends of a log, and looking a record up by its time.

use bytes::BufMut;
use kafka_protocol::ResponseError::{UnknownTopicOrPartition, UnsupportedVersion};
use skidway_client::Topic;
use skidway_client::request::{self, EARLIEST, LATEST, MAX_TIMESTAMP};
use skidway_harness::Broker;
use skidway_storage::batch::{Builder, Codec};

use crate::rig::{Client, KIB, SMALL_SEGMENTS, batches, outcome, seeded, setup, start};

/// These tests' records date from 1970.
const KEEP_FOREVER: (&str, &str) = ("retention.ms", "-1");
const NOT_FOUND: (i64, i64) = (-1, -1);

/// The offset and the timestamp.
#[track_caller]
fn look_up(client: &mut Client, topic: &Topic, timestamp: i64) -> (i64, i64) {
    let found = client.list_offset(topic, 0, timestamp);
    assert_eq!(outcome(found.error_code), Ok(()));
    (found.offset, found.timestamp)
}

#[test]
fn a_new_topic_starts_and_ends_at_zero() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    assert_eq!(look_up(&mut client, &topic, EARLIEST), (0, -1));
    assert_eq!(look_up(&mut client, &topic, LATEST), (0, -1));
    assert_eq!(look_up(&mut client, &topic, MAX_TIMESTAMP), NOT_FOUND);
    assert_eq!(look_up(&mut client, &topic, 0), NOT_FOUND);
}

#[test]
fn a_reader_can_always_reach_the_latest_offset() {
    let (broker, mut producer) = start(setup());
    let topic = producer.create("events", 1, &[]);
    let mut reader = Client::of(&broker);
    for round in 0..100 {
        let appending = producer.post(&request::produce(&topic, [(0, batches::sized(10))]));
        let latest = reader.end_offset(&topic, 0);
        assert!(latest == round || latest == round + 1, "{latest} in round {round}");
        let unread = batches::fetched(&reader.fetch(&topic, 0, round));
        assert!(round + unread.len() as i64 >= latest);
        producer.answer(appending);
    }
    let committed = request::list_offsets(&topic, 0, LATEST).with_isolation_level(1);
    assert_eq!(reader.ask(&committed).topics[0].partitions[0].offset, 100);
    assert_eq!(look_up(&mut reader, &topic, EARLIEST), (0, -1));
}

#[test]
fn a_time_is_found_inside_a_batch_under_every_codec() {
    let (_broker, mut client) = start(setup());
    for codec in Codec::ALL {
        let topic = client.create(&codec.to_string(), 1, &[KEEP_FOREVER]);
        client.produce(&topic, 0, &batches::timed(codec, &[2, 4, 6, 8])).unwrap();
        for (timestamp, found) in [(0, (0, 2)), (4, (1, 4)), (5, (2, 6)), (9, NOT_FOUND)] {
            assert_eq!(look_up(&mut client, &topic, timestamp), found, "{codec} at {timestamp}");
        }
    }
}

#[test]
fn the_largest_timestamp_is_found_at_its_first_record() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[KEEP_FOREVER]);
    for timestamps in [[1, 5, 2], [3, 9, 4], [9, 8, 7]] {
        client.produce(&topic, 0, &batches::timed(Codec::Gzip, &timestamps)).unwrap();
    }
    assert_eq!(look_up(&mut client, &topic, MAX_TIMESTAMP), (4, 9));
}

#[test]
fn disordered_times_are_found_across_segments_and_restarts() {
    let mut rng = seeded();
    let (mut broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[KEEP_FOREVER, SMALL_SEGMENTS]);
    let times: Vec<i64> = (0..120).map(|index| index * 10 + rng.i64(0..300)).collect();
    for pair in times.chunks(2) {
        let value = vec![0; rng.choice([10, 5 * KIB, 150 * KIB]).unwrap()];
        let batch = Builder::new(Codec::None).record(pair[0], None, Some(&value));
        client.produce(&topic, 0, &batch.record(pair[1], None, None).build()).unwrap();
    }

    let first_from = |wanted| (0..).zip(times.iter().copied()).find(|&(_, time)| time >= wanted);
    let mut check = |client: &mut Client| {
        for wanted in (0..60).map(|_| rng.i64(0..1600)) {
            let expected = first_from(wanted).unwrap_or(NOT_FOUND);
            assert_eq!(look_up(client, &topic, wanted), expected, "at time {wanted}");
        }
        let largest = first_from(*times.iter().max().unwrap());
        assert_eq!(Some(look_up(client, &topic, MAX_TIMESTAMP)), largest);
    };
    check(&mut client);
    for stop in [Broker::kill, Broker::terminate] {
        (broker, client) = start(stop(broker));
        check(&mut client);
    }
}

#[test]
fn log_append_time_is_the_time_that_is_looked_up() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[("message.timestamp.type", "LogAppendTime")]);
    let batch = batches::timed(Codec::None, &[2, 4]);
    let stamp = client.produce_in_full(&topic, 0, &batch).log_append_time_ms;
    assert_eq!(look_up(&mut client, &topic, 3), (0, stamp));
    assert_eq!(look_up(&mut client, &topic, stamp + 1), NOT_FOUND);
}

#[test]
fn an_unknown_topic_or_partition_is_reported() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    for (topic, partition) in [(&topic, 1), (&topic, -1), (&Topic::named("absent"), 0)] {
        let found = client.list_offset(topic, partition, LATEST);
        assert_eq!((outcome(found.error_code), found.offset), (Err(UnknownTopicOrPartition), -1));
    }
}

/// No library at hand has this version, so both frames are spelled out.
#[test]
fn version_0_gives_the_ends_of_a_log_and_refuses_times() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("t", 3, &[KEEP_FOREVER]);
    for partition in 0..3 {
        client.produce(&topic, partition, &batches::timed(Codec::None, &[2, 4, 6])).unwrap();
    }
    let cases = [
        (LATEST, Ok(3)),
        (EARLIEST, Ok(0)),
        (4, Err(UnsupportedVersion)),
        (LATEST, Err(UnknownTopicOrPartition)),
    ];

    let four_partitions_of_t = b"\0\0\0\x01\0\x01t\0\0\0\x04";
    let (key_and_version, correlation_id, no_client_or_replica) =
        (b"\0\x02\0\0", b"1234", [255; 6]);
    let mut request =
        [key_and_version, correlation_id, &no_client_or_replica[..], four_partitions_of_t].concat();
    let mut expected = [&correlation_id[..], four_partitions_of_t].concat();
    for (partition, (timestamp, answer)) in (0..).zip(cases) {
        request.put_i32(partition);
        request.put_i64(timestamp);
        request.put_i32(1);
        expected.put_i32(partition);
        expected.put_i16(answer.err().map_or(0, |error| error.code()));
        expected.put_i32(answer.is_ok().into());
        answer.into_iter().for_each(|offset| expected.put_i64(offset));
    }
    client.send_raw(&[&(request.len() as i32).to_be_bytes(), &request[..]].concat()).unwrap();
    assert_eq!(client.receive_raw().unwrap(), expected);
}
