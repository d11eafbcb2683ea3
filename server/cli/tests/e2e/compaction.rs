//! Compacted topics, as a consumer and the log tools see them.

use std::collections::BTreeMap;
use std::fs;

use bytes::Bytes;
use skidway_client::Topic;
use skidway_harness::{Broker, Setup};
use skidway_storage::batch::{Builder, Codec};

use crate::rig::{
    Client, Finished, SMALL_SEGMENTS, batches, files, seeded, setup, skidway, start, wait_until,
};

/// Everything is cleaned at the cleaner's next look, the active segment too.
const PROMPTLY: [(&str, &str); 2] = [("cleanup.policy", "compact"), ("max.compaction.lag.ms", "1")];

/// A key, and its value unless this is a tombstone.
type Pair = (u32, Option<u32>);

fn eager() -> Setup {
    setup().set("log.cleaner.backoff.ms", 20)
}

fn batch(codec: Codec, pairs: impl IntoIterator<Item = Pair>) -> Bytes {
    let now = batches::now_ms();
    let add = |batch: Builder, (key, value): Pair| {
        let value = value.map(u32::to_be_bytes);
        batch.record(now, Some(&key.to_be_bytes()), value.as_ref().map(|value| &value[..]))
    };
    pairs.into_iter().fold(Builder::new(codec), add).build()
}

/// By offset, reading until the end as Kafka Connect does.
fn consume(client: &mut Client, topic: &Topic) -> BTreeMap<i64, Pair> {
    let number = |bytes: &[u8]| u32::from_be_bytes(bytes.try_into().unwrap());
    let (mut records, mut next, end) = (BTreeMap::new(), 0, client.end_offset(topic, 0));
    while next < end {
        let fetched = batches::fetched(&client.fetch(topic, 0, next));
        assert!(!fetched.is_empty(), "stuck at offset {next}");
        for batch in fetched {
            records.extend(batches::map_records(&batch, |record| {
                (record.offset.0, (number(record.key.unwrap()), record.value.map(number)))
            }));
            next = batches::header(&batch).next_offset().0;
        }
    }
    records
}

#[track_caller]
fn stop_and_verify(broker: Broker) -> Setup {
    let setup = broker.terminate();
    let verified = Finished::running(skidway().args(["log", "verify"]).arg(setup.log_dir()));
    assert_eq!(verified.code, Some(0), "{verified:?}");
    setup
}

#[test]
fn the_latest_value_of_each_key_stays_in_every_codec() {
    let (broker, mut client) = start(eager());
    for codec in Codec::ALL {
        let topic = client.create(&codec.to_string(), 1, &PROMPTLY);
        client
            .produce(&topic, 0, &batch(codec, [(1, Some(1)), (2, Some(1)), (3, Some(1))]))
            .unwrap();
        client.produce(&topic, 0, &batch(codec, [(1, Some(2)), (3, None), (1, Some(3))])).unwrap();
        let expected = BTreeMap::from([(1, (2, Some(1))), (4, (3, None)), (5, (1, Some(3)))]);
        wait_until("the log is compacted", || consume(&mut client, &topic) == expected);
        let stored = batches::fetched(&client.fetch(&topic, 0, 0));
        assert!(stored.iter().all(|batch| batches::header(batch).codec() == codec));
    }
    stop_and_verify(broker);
}

#[test]
fn tombstones_leave_a_log_that_gets_no_more_writes() {
    let (broker, mut client) = start(eager());
    let topic =
        client.create("table", 1, &[&PROMPTLY[..], &[("delete.retention.ms", "50")]].concat());
    client.produce(&topic, 0, &batch(Codec::Lz4, [(1, Some(1)), (2, Some(1))])).unwrap();
    client.produce(&topic, 0, &batch(Codec::Lz4, [(1, None), (2, None)])).unwrap();
    wait_until("every record is gone", || consume(&mut client, &topic).is_empty());

    let (_broker, mut client) = start(stop_and_verify(broker));
    assert_eq!(client.produce(&topic, 0, &batch(Codec::None, [(1, Some(2))])), Ok(4));
    assert_eq!(consume(&mut client, &topic), BTreeMap::from([(4, (1, Some(2)))]));
}

#[test]
fn ten_times_more_keys_than_fit_are_compacted() {
    // Each core has half of the buffer, at 24 bytes a slot.
    const SLOTS: u32 = 500;
    let (broker, mut client) = start(eager().set("log.cleaner.dedupe.buffer.size", 2 * 24 * SLOTS));
    let topic = client.create("table", 1, &PROMPTLY);
    let round = |value| (0..10 * SLOTS).map(move |key| (key, Some(value)));
    client.produce(&topic, 0, &batch(Codec::Snappy, round(1).chain(round(2)))).unwrap();
    wait_until("one round is left", || consume(&mut client, &topic).into_values().eq(round(2)));
    stop_and_verify(broker);
}

#[test]
fn a_roll_is_enough_to_start_the_cleaner_and_small_segments_are_merged() {
    let (broker, mut client) = start(setup().set("log.cleaner.backoff.ms", i64::MAX));
    let topic = client.create("table", 1, &[("cleanup.policy", "compact"), SMALL_SEGMENTS]);
    let padding = vec![0; 100_000];
    for value in 0..51_u32 {
        let (key, value) = (0_u32.to_be_bytes(), value.to_be_bytes());
        let headers = [(&b"padding"[..], Some(&padding[..]))];
        let batch = Builder::new(Codec::None).record_with_headers(
            batches::now_ms(),
            Some(&key),
            Some(&value),
            headers,
        );
        client.produce(&topic, 0, &batch.build()).unwrap();
    }
    wait_until("five segments are cleaned", || consume(&mut client, &topic).into_keys().eq(49..51));
    let setup = stop_and_verify(broker);
    let dir = files::partition_dir(&setup.log_dir(), &topic, 0);
    assert_eq!(files::segments(&dir).len(), 2);
}

#[test]
fn kill_9_while_cleaning_loses_no_latest_value_and_leaves_nothing_behind() {
    let mut random = seeded();
    let (mut broker, mut client) = start(eager());
    let topic =
        client.create("table", 1, &[&PROMPTLY[..], &[("delete.retention.ms", "0")]].concat());
    let mut table = BTreeMap::new();
    let live = |table: BTreeMap<u32, Option<u32>>| {
        Vec::from_iter(table.into_iter().filter(|(_, value)| value.is_some()))
    };
    for _ in 0..6 {
        for _ in 0..random.u32(10..40) {
            let pairs = [(); 8]
                .map(|()| (random.u32(..100), (random.u32(..4) > 0).then(|| random.u32(..))));
            client.produce(&topic, 0, &batch(Codec::ALL[random.usize(..5)], pairs)).unwrap();
            table.extend(pairs);
        }
        let setup = broker.kill();
        // With the cleaner off, no tombstone can go between a reader's fetches.
        (broker, client) = start(setup.set("log.cleaner.enable", false));
        assert_eq!(live(consume(&mut client, &topic).into_values().collect()), live(table.clone()));
        let setup = stop_and_verify(broker);
        let names = fs::read_dir(files::partition_dir(&setup.log_dir(), &topic, 0)).unwrap();
        let ours =
            names.filter(|entry| entry.as_ref().unwrap().path().extension().unwrap() == "skidway");
        assert_eq!(ours.count(), 3, "an identity and two checkpoints");
        (broker, client) = start(setup.set("log.cleaner.enable", true));
    }
    let count = live(table).len();
    wait_until("only the live records are left", || consume(&mut client, &topic).len() == count);
}
