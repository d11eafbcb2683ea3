//! Produce: acknowledgements, timestamps, and the batches that are refused.

use bytes::Bytes;
use kafka_protocol::ResponseError::*;
use skidway_client::{Topic, request};
use skidway_storage::batch::{Builder, Codec, HEADER_BYTES, TimestampType};
use uuid::Uuid;

use crate::rig::batches::{self, ATTRIBUTES_AT, MAGIC_AT, RECORD_COUNT_AT, forged, now_ms};
use crate::rig::{Client, KIB, MIB, outcome, setup, start, wait_until};

#[test]
fn offsets_count_records_from_zero_in_each_partition() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 4, &[]);
    let batch = batches::of(Codec::None, &["a", "b", "c"]);
    for (acks, base_offset) in [(1, 0), (-1, 3)] {
        let request = request::produce(&topic, (0..4).map(|index| (index, batch.clone())));
        let response = client.ask(&request.with_acks(acks));
        assert_eq!(Client::base_offsets(response), [Ok(base_offset); 4], "acks={acks}");
    }
    for partition in 0..4 {
        client.assert_log(&topic, partition, &[batch.clone(), batch.clone()]);
    }
}

#[test]
fn one_request_may_span_topics_and_fail_in_part() {
    let (_broker, mut client) = start(setup());
    let (first, second) = (client.create("first", 1, &[]), client.create("second", 2, &[]));
    let sent = [10, 20, 30].map(batches::sized);
    let mut request = request::produce(&first, [(0, sent[0].clone()), (1, sent[0].clone())]);
    let rest = request::produce(&second, [(1, sent[2].clone()), (0, sent[1].clone())]);
    request.topic_data.extend(rest.topic_data);

    let mut results = Vec::new();
    for topic in client.ask(&request).responses {
        let of_first = topic.topic_id == first.id;
        let partitions = topic.partition_responses.iter();
        results.extend(partitions.map(|p| (of_first, p.index, outcome(p.error_code))));
    }
    results.sort_by_key(|&(of_first, index, _)| (!of_first, index));
    let unknown = Err(UnknownTopicOrPartition);
    assert_eq!(
        results,
        [(true, 0, Ok(())), (true, 1, unknown), (false, 0, Ok(())), (false, 1, Ok(()))]
    );
    client.assert_log(&first, 0, &sent[..1]);
    client.assert_log(&second, 0, &sent[1..2]);
    client.assert_log(&second, 1, &sent[2..]);
}

#[test]
fn acks_zero_is_stored_and_never_answered() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 2, &[]);
    let sent = [10, 100 * KIB, 10].map(batches::sized);
    for batch in &sent {
        client
            .post(&request::produce(&topic, [(0, batch.clone()), (1, batch.clone())]).with_acks(0));
    }
    // A stray response would fail these calls by its correlation id.
    for partition in 0..2 {
        wait_until("the records are visible", || client.end_offset(&topic, partition) == 3);
        client.assert_log(&topic, partition, &sent);
    }
}

#[test]
fn a_failure_under_acks_zero_closes_the_connection() {
    let (broker, mut admin) = start(setup());
    let topic = admin.create("events", 2, &[]);
    let garbage = Bytes::from_static(&[1; 100]);
    for (partition, records) in [(0, garbage.clone()), (1, garbage), (2, batches::sized(10))] {
        let mut client = Client::of(&broker);
        client.post(&request::produce(&topic, [(partition, records)]).with_acks(0));
        client.assert_closed(&format!("a failure in partition {partition}"));
    }
}

#[test]
fn other_values_of_acks_are_refused() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    for acks in [2, -2] {
        let request = request::produce(&topic, [(0, batches::sized(10))]).with_acks(acks);
        assert_eq!(Client::base_offsets(client.ask(&request)), [Err(InvalidRequiredAcks)]);
    }
    client.assert_log(&topic, 0, &[]);
}

#[test]
fn an_unknown_topic_or_partition_is_reported_and_not_created() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let batch = batches::sized(10);
    for partition in [1, -1, i32::MAX] {
        assert_eq!(client.produce(&topic, partition, &batch), Err(UnknownTopicOrPartition));
    }
    let absent = Topic { id: Uuid::from_u128(0xabcdef), ..Topic::named("absent") };
    for (version, error) in [(12, UnknownTopicOrPartition), (13, UnknownTopicId)] {
        let response = client.call(version, &request::produce(&absent, [(0, batch.clone())]));
        assert_eq!(Client::base_offsets(response.unwrap()), [Err(error)]);
    }
    assert_eq!(client.topic_names(), ["events"]);
}

#[test]
fn an_invalid_batch_gets_kafkas_error_and_takes_no_offset() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let sound = batches::of(Codec::None, &["a", "b"]);
    let mut damaged = sound.to_vec();
    damaged[HEADER_BYTES + 3] ^= 1;
    let cases = [
        ("a wrong CRC", damaged.into(), CorruptMessage),
        ("no bytes", Bytes::new(), InvalidRecord),
        ("half a batch", sound.slice(..sound.len() / 2), InvalidRecord),
        ("two batches", [&sound[..], &sound[..]].concat().into(), InvalidRecord),
        ("a base offset", forged(&sound, |batch| batch[7] = 5), InvalidRecord),
        ("an old format", forged(&sound, |batch| batch[MAGIC_AT] = 1), InvalidRecord),
        ("a control batch", forged(&sound, |b| b[ATTRIBUTES_AT + 1] |= 0x20), InvalidRecord),
        ("a wrong count", forged(&sound, |batch| batch[RECORD_COUNT_AT + 3] = 3), InvalidRecord),
        ("a cut record", forged(&sound, |batch| batch.truncate(batch.len() - 1)), InvalidRecord),
        ("trailing bytes", forged(&sound, |batch| batch.push(0)), InvalidRecord),
    ];
    for (fault, batch, error) in cases {
        assert_eq!(client.produce(&topic, 0, &batch), Err(error), "{fault}");
    }
    assert_eq!(client.produce(&topic, 0, &sound), Ok(0));
    client.assert_log(&topic, 0, &[sound]);
}

#[test]
fn a_transactional_batch_is_refused_outside_a_transaction() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let batch = Builder::new(Codec::None).producer(client.producer_id(), 0, 0);
    let batch = batch.record(now_ms(), None, None).build();
    let transactional = forged(&batch, |batch| batch[ATTRIBUTES_AT + 1] |= 0x10);
    assert_eq!(client.produce(&topic, 0, &transactional), Err(TransactionalIdAuthorizationFailed));
    client.assert_log(&topic, 0, &[]);
}

#[test]
fn a_compacted_topic_names_the_records_that_lack_a_key() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("table", 1, &[("cleanup.policy", "compact")]);
    let keyed = Builder::new(Codec::None).record(now_ms(), Some(b"key"), None);
    let mixed = keyed.clone().record(now_ms(), None, Some(b"value")).build();

    let refused = client.produce_in_full(&topic, 0, &mixed);
    assert_eq!(outcome(refused.error_code), Err(InvalidRecord));
    assert!(refused.record_errors.iter().map(|error| error.batch_index).eq([1]));
    assert_eq!(client.produce(&topic, 0, &keyed.build()), Ok(0));
}

#[test]
fn message_max_bytes_holds_to_the_byte_unless_the_topic_overrides_it() {
    let (fits, too_large) = (batches::sized(10 * KIB), batches::sized(10 * KIB + 1));
    let (_broker, mut client) = start(setup().set("message.max.bytes", fits.len()));
    let plain = client.create("plain", 1, &[]);
    assert_eq!(client.produce(&plain, 0, &too_large), Err(MessageTooLarge));
    assert_eq!(client.produce(&plain, 0, &fits), Ok(0));

    // Larger than the journal, too.
    let roomy = client.create("roomy", 1, &[("max.message.bytes", "10000000")]);
    let sent = client.fill(&roomy, 0, 2, 6 * MIB);
    client.assert_log(&roomy, 0, &sent);
}

#[test]
fn create_time_keeps_the_producers_timestamps() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let now = now_ms();
    let batch = batches::timed(Codec::None, &[now - 5, now - 9000, now - 1]);

    let response = client.produce_in_full(&topic, 0, &batch);
    assert_eq!((response.log_append_time_ms, response.log_start_offset), (-1, 0));
    client.assert_log(&topic, 0, &[batch]);
}

#[test]
fn log_append_time_stamps_the_brokers_clock_under_every_codec() {
    let (_broker, mut client) = start(setup().set("log.message.timestamp.type", "LogAppendTime"));
    let topic = client.create("stamped", 1, &[]);
    for codec in Codec::ALL {
        let before = now_ms();
        let response = client.produce_in_full(&topic, 0, &batches::timed(codec, &[2, 4]));
        let stamp = response.log_append_time_ms;
        assert!((before..=now_ms()).contains(&stamp), "{codec}: {response:?}");

        let stored = batches::fetched(&client.fetch(&topic, 0, response.base_offset)).remove(0);
        assert_eq!(batches::header(&stored).timestamp_type(), TimestampType::LogAppendTime);
        assert_eq!(batches::map_records(&stored, |record| record.timestamp), [stamp; 2]);
    }

    let exempt = client.create("exempt", 1, &[("message.timestamp.type", "CreateTime")]);
    assert_eq!(client.produce_in_full(&exempt, 0, &batches::sized(1)).log_append_time_ms, -1);
}

#[test]
fn a_timestamp_outside_the_topics_limits_is_refused() {
    const HOUR_MS: i64 = 3_600_000;
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[("message.timestamp.before.max.ms", "7200000")]);
    let mut produce_at = |hours_ahead: i64| {
        client.produce(&topic, 0, &batches::timed(Codec::None, &[now_ms() + hours_ahead * HOUR_MS]))
    };
    assert_eq!(produce_at(-3), Err(InvalidTimestamp));
    assert_eq!(produce_at(2), Err(InvalidTimestamp), "an hour ahead is the default limit");
    assert_eq!(produce_at(-1), Ok(0));
}
