//! Producer ids and sequences: each batch is stored once and in order, whatever is resent.

use std::collections::BTreeSet;
use std::{array, thread};

use bytes::Bytes;
use kafka_protocol::ResponseError::*;
use skidway_client::request;
use skidway_harness::Broker;
use skidway_storage::batch::{Builder, Codec};

use crate::rig::{Client, KIB, SMALL_SEGMENTS, batches, setup, start, wait_until};

/// Two records, so the next batch starts at `sequence + 2`.
fn pair(producer: i64, epoch: i16, sequence: i32) -> Bytes {
    let (now, batch) = (batches::now_ms(), Builder::new(Codec::None));
    let value = format!("{producer}/{epoch}/{sequence}");
    let batch = batch.producer(producer, epoch, sequence).record(now, None, Some(value.as_bytes()));
    batch.record(now, None, None).build()
}

#[test]
fn any_of_the_last_fifteen_batches_gets_its_first_offset_again() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let producer = client.producer_id();
    let sequences: [i32; 16] = array::from_fn(|place| 2 * place as i32);
    let now = batches::now_ms();
    let sent = sequences.map(|sequence| {
        let batch = Builder::new(Codec::None).producer(producer, 0, sequence);
        batch.record(now, None, None).record(now + i64::from(sequence), None, None).build()
    });
    let offsets = sequences.map(|sequence| Ok(sequence.into()));
    assert_eq!(sent.each_ref().map(|batch| client.produce(&topic, 0, batch)), offsets);

    let resent = sent.each_ref().map(|batch| client.produce(&topic, 0, batch));
    assert_eq!(resent[0], Err(DuplicateSequenceNumber), "its offset is forgotten");
    assert_eq!(resent[1..], offsets[1..]);
    client.assert_log(&topic, 0, &sent);
}

#[test]
fn a_resend_that_overtakes_the_reply_is_stored_once() {
    let (broker, mut first) = start(setup());
    let topic = first.create("events", 1, &[]);
    let (producer, mut second) = (first.producer_id(), Client::of(&broker));
    let sent: Vec<_> = (0..50).map(|index| pair(producer, 0, index * 2)).collect();
    for (offset, batch) in (0..).step_by(2).zip(&sent) {
        let request = request::produce(&topic, [(0, batch.clone())]);
        let (original, resend) = (first.post(&request), second.post(&request));
        assert_eq!(Client::base_offsets(second.answer(resend)), [Ok(offset)]);
        assert_eq!(second.end_offset(&topic, 0), offset + 2, "acknowledged before it was visible");
        assert_eq!(Client::base_offsets(first.answer(original)), [Ok(offset)]);
    }
    first.assert_log(&topic, 0, &sent);
}

#[test]
fn a_gap_is_refused_until_it_is_filled() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let producer = client.producer_id();
    let mut send = |sequence| client.produce(&topic, 0, &pair(producer, 0, sequence));
    assert_eq!(send(0), Ok(0));
    assert_eq!(send(4), Err(OutOfOrderSequenceNumber));
    assert_eq!(send(1), Err(OutOfOrderSequenceNumber));
    assert_eq!([send(2), send(4)], [Ok(2), Ok(4)]);
}

/// A later start means that the first batch went astray, and accepting it would lose that batch.
#[test]
fn a_partition_that_never_held_a_record_accepts_only_sequence_zero() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let producer = client.producer_id();
    assert_eq!(client.produce(&topic, 0, &pair(producer, 0, 17)), Err(OutOfOrderSequenceNumber));
    assert_eq!(client.produce(&topic, 0, &pair(producer, 0, 0)), Ok(0));
}

#[test]
fn sequences_are_kept_apart_by_producer_and_partition() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 2, &[]);
    let producers = [client.producer_id(), client.producer_id()];
    for partition in 0..2 {
        let offsets = producers.map(|id| client.produce(&topic, partition, &pair(id, 0, 0)));
        assert_eq!(offsets, [Ok(0), Ok(2)]);
    }
}

#[test]
fn a_new_epoch_starts_from_zero_and_fences_the_old_one_across_a_kill() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let producer = client.producer_id();
    let send = |client: &mut Client, epoch, sequence| {
        client.produce(&topic, 0, &pair(producer, epoch, sequence))
    };
    assert_eq!(send(&mut client, 0, 0), Ok(0));
    assert_eq!(send(&mut client, 1, 2), Err(OutOfOrderSequenceNumber));
    assert_eq!(send(&mut client, 1, 0), Ok(2));
    assert_eq!(send(&mut client, 0, 2), Err(InvalidProducerEpoch));

    let (_broker, mut client) = start(broker.kill());
    assert_eq!(send(&mut client, 0, 2), Err(InvalidProducerEpoch));
    assert_eq!(send(&mut client, 1, 2), Ok(4));
}

#[test]
fn sequences_wrap_past_the_largest_integer() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    // Once the log has records, an unknown producer may start anywhere.
    client.fill(&topic, 0, 1, 10);
    let producer = client.producer_id();
    let mut send = |sequence| client.produce(&topic, 0, &pair(producer, 0, sequence));
    assert_eq!([send(i32::MAX - 2), send(i32::MAX), send(1)], [Ok(1), Ok(3), Ok(5)]);
    assert_eq!(send(i32::MAX), Ok(3));
}

#[test]
fn five_batches_whose_replies_were_lost_are_recognised_after_any_restart() {
    for flush_ms in [0, 60_000] {
        let (mut broker, mut client) = start(setup().set("log.flush.interval.ms", flush_ms));
        let topic = client.create("events", 1, &[]);
        let producer = client.producer_id();
        let sent = [0, 2, 4, 6, 8].map(|sequence| pair(producer, 0, sequence));
        let mut unheard = Client::of(&broker);
        for batch in &sent {
            unheard.post(&request::produce(&topic, [(0, batch.clone())]));
        }
        wait_until("all five are stored", || client.end_offset(&topic, 0) == 10);

        for (stop, cores) in
            [Broker::kill, Broker::terminate, Broker::kill].into_iter().zip([3, 1, 2])
        {
            (broker, client) = start(stop(broker).cores(cores));
            let offsets = sent.each_ref().map(|batch| client.produce(&topic, 0, batch));
            assert_eq!(offsets, [0, 2, 4, 6, 8].map(Ok));
            client.assert_log(&topic, 0, &sent);
        }
        assert_eq!(client.produce(&topic, 0, &pair(producer, 0, 10)), Ok(10));
    }
}

#[test]
fn a_producer_whose_batches_lie_segments_back_is_remembered_after_a_kill() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[SMALL_SEGMENTS]);
    let producer = client.producer_id();
    let sent = [0, 2, 4, 6, 8].map(|sequence| pair(producer, 0, sequence));
    let offsets = sent.each_ref().map(|batch| client.produce(&topic, 0, batch).unwrap());
    // Enough to recycle the journal, as well as to roll.
    client.fill(&topic, 0, 300, 30 * KIB);

    let (_broker, mut client) = start(broker.kill());
    assert_eq!(sent.each_ref().map(|batch| client.produce(&topic, 0, batch)), offsets.map(Ok));
    assert_eq!(client.produce(&topic, 0, &pair(producer, 0, 12)), Err(OutOfOrderSequenceNumber));
    assert_eq!(client.end_offset(&topic, 0), 310);
}

#[test]
fn a_request_out_of_time_gets_no_definite_error_and_its_resend_is_stored_once() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let producer = client.producer_id();
    let sent: Vec<_> = (0..20).map(|index| pair(producer, 0, index * 2)).collect();
    for (offset, batch) in (0..).step_by(2).zip(&sent) {
        let hasty = request::produce(&topic, [(0, batch.clone())]).with_timeout_ms(0);
        let first = Client::base_offsets(client.ask(&hasty))[0];
        assert!(first == Ok(offset) || first == Err(RequestTimedOut), "{first:?}");
        assert_eq!(client.produce(&topic, 0, batch), Ok(offset));
    }
    client.assert_log(&topic, 0, &sent);
}

#[test]
fn a_producer_id_is_never_given_out_twice() {
    let mut broker = setup().start();
    let mut given = BTreeSet::new();
    // Ids are reserved in blocks, and the long run crosses from one into the next.
    let stops = [Broker::kill, Broker::terminate, Broker::kill, Broker::kill];
    for (stop, each) in stops.into_iter().zip([1, 5, 400, 5]) {
        let take = || {
            let mut client = Client::of(&broker);
            (0..each).map(|_| client.producer_id()).collect::<Vec<_>>()
        };
        let taken = thread::scope(|scope| {
            [(); 3].map(|()| scope.spawn(take)).map(|taker| taker.join().unwrap()).concat()
        });
        for id in taken {
            assert!(given.insert(id), "producer id {id} was given out again");
        }
        broker = stop(broker).start();
    }
}

#[test]
fn a_recreated_topic_has_forgotten_its_producers() {
    let (_broker, mut client) = start(setup());
    let batch = pair(client.producer_id(), 0, 0);
    let old = client.create("events", 1, &[]);
    client.fill(&old, 0, 1, 10);
    assert_eq!(client.produce(&old, 0, &batch), Ok(1));
    client.delete(&old);

    let new = client.create("events", 1, &[]);
    assert_eq!(client.produce(&new, 0, &batch), Ok(0));
    client.assert_log(&new, 0, &[batch]);
}
