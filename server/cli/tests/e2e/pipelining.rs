//! Many requests in flight on one connection, bound for different cores.

use kafka_protocol::messages::ProduceRequest;
use skidway_client::{Pending, request, wire};

use crate::rig::{Client, KIB, batches, seeded, setup, start, wait_until};

#[test]
fn appends_keep_their_order_and_replies_come_in_request_order() {
    const PARTITIONS: usize = 6;
    let mut rng = seeded();
    let (_broker, mut client) = start(setup().cores(3));
    // Replies from the timed topic are ready before earlier ones from the synced topic.
    let topics = [("synced", "0"), ("timed", "60000")]
        .map(|(name, flush_ms)| client.create(name, PARTITIONS as i32, &[("flush.ms", flush_ms)]));
    let mut logs = [(); 2].map(|()| vec![Vec::new(); PARTITIONS]);

    let mut in_flight = Vec::new();
    for _ in 0..300 {
        let (topic, partition) = (rng.usize(..2), rng.usize(..PARTITIONS));
        let batch = batches::sized(if rng.u8(..8) == 0 { 150 * KIB } else { rng.usize(..500) });
        let request = request::produce(&topics[topic], [(partition as i32, batch.clone())]);
        let log = &mut logs[topic][partition];
        in_flight.push((client.post(&request.with_acks(rng.choice([1, -1]).unwrap())), log.len()));
        log.push(batch);
    }
    for (pending, offset) in in_flight {
        assert_eq!(Client::base_offsets(client.answer(pending)), [Ok(offset as i64)]);
    }
    for (topic, logs) in topics.iter().zip(&logs) {
        for (partition, log) in (0..).zip(logs) {
            client.assert_log(topic, partition, log);
        }
    }
}

#[test]
fn produces_behind_a_waiting_fetch_are_answered_after_it_and_acks_zero_never() {
    let (_broker, mut client) = start(setup());
    let (idle, busy) = (client.create("idle", 1, &[]), client.create("busy", 4, &[]));
    let produce = |partition| request::produce(&busy, [(partition, batches::sized(10))]);

    let poll = request::fetch(&idle, [(0, 0)]).with_min_bytes(1).with_max_wait_ms(200);
    let fetch = client.post(&poll);
    let first = client.post(&produce(0));
    client.post(&produce(1).with_acks(0));
    let rest = [2, 3].map(|partition| client.post(&produce(partition)));

    assert!(batches::fetched(&Client::partitions(client.answer(fetch))[0]).is_empty());
    for pending in [first].into_iter().chain(rest) {
        assert_eq!(Client::base_offsets(client.answer(pending)), [Ok(0)]);
    }
    wait_until("the unacknowledged record is visible", || client.end_offset(&busy, 1) == 1);
}

#[test]
fn a_read_sees_the_produces_sent_before_it_and_none_after() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 2, &[]);
    let rounds: Vec<_> = (0..40)
        .map(|round| {
            let (partition, offset, batch) = (round % 2, i64::from(round / 2), batches::sized(10));
            let produce = client.post(&request::produce(&topic, [(partition, batch.clone())]));
            let fetch = client.post(&request::fetch(&topic, [(partition, offset)]));
            let latest = client.post(&request::list_offsets(&topic, partition, request::LATEST));
            (offset, batch, produce, fetch, latest)
        })
        .collect();

    for (offset, batch, produce, fetch, latest) in rounds {
        assert_eq!(Client::base_offsets(client.answer(produce)), [Ok(offset)]);
        let data = Client::partitions(client.answer(fetch)).remove(0);
        batches::assert_same(&batches::fetched(&data), &[batch]);
        assert_eq!(client.answer(latest).topics[0].partitions[0].offset, offset + 1);
    }
}

#[test]
fn requests_may_be_cut_into_packets_anywhere() {
    let mut rng = seeded();
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let sent: Vec<_> = (0..20).map(|_| batches::sized(rng.usize(..100))).collect();
    let mut stream = Vec::new();
    for (id, batch) in (0..).zip(&sent) {
        stream
            .extend(wire::encode(id, 9, &request::produce(&topic, [(0, batch.clone())])).unwrap());
    }

    let mut rest = &stream[..];
    while !rest.is_empty() {
        client.send_raw(rest.split_off(..rng.usize(1..=rest.len().min(7))).unwrap()).unwrap();
    }
    for id in 0..20 {
        let response = client.answer(Pending::<ProduceRequest>::new(id, 9));
        assert_eq!(Client::base_offsets(response), [Ok(id.into())]);
    }
    client.assert_log(&topic, 0, &sent);
}

#[test]
fn what_a_producer_sent_before_it_hung_up_is_stored() {
    let (broker, mut reader) = start(setup());
    let topic = reader.create("events", 2, &[]);
    let sent: Vec<_> = (0..50).map(|_| batches::sized(100)).collect();

    let mut producer = Client::of(&broker);
    for batch in &sent {
        let request = request::produce(&topic, [(0, batch.clone()), (1, batch.clone())]);
        producer.post(&request.with_acks(0));
    }
    drop(producer);
    for partition in 0..2 {
        wait_until("every record is visible", || reader.end_offset(&topic, partition) == 50);
        reader.assert_log(&topic, partition, &sent);
    }
}
