//! Clients that ask for far more than `skidway.memory.bytes`. Memory stays bounded, and a
//! well-behaved client is served all the while.

use std::thread;

use bytes::Bytes;
use skidway_client::{Error, Topic, request, wire};
use skidway_harness::Broker;

use crate::fetch::with_partition_max_bytes;
use crate::rig::{Client, KIB, MIB, MIN_MEMORY_BYTES, batches, setup, start, wait_until};

/// The budget, its reserves and what the allocator keeps. Each load asks for more than this.
const ALLOWED_GROWTH_BYTES: usize = 4 * MIN_MEMORY_BYTES;

/// A broker with the least memory, and a client with modest needs.
struct Squeeze {
    broker: Broker,
    modest: Client,
    quiet: Topic,
    peak_before: u64,
}

impl Squeeze {
    fn begin() -> Self {
        let (broker, mut modest) = start(setup().set("skidway.memory.bytes", MIN_MEMORY_BYTES));
        let quiet = modest.create("quiet", 2, &[]);
        let peak_before = broker.peak_rss_bytes();
        Self { broker, modest, quiet, peak_before }
    }

    fn clients(&self, count: usize) -> Vec<Client> {
        (0..count).map(|_| Client::of(&self.broker)).collect()
    }

    /// Uses an old connection and new ones, which between them reach every core.
    #[track_caller]
    fn assert_others_are_served(&mut self) {
        for client in self.clients(2).iter_mut().chain([&mut self.modest]) {
            for partition in 0..2 {
                client.assert_round_trip(&self.quiet, partition);
            }
        }
    }

    #[track_caller]
    fn assert_memory_was_bounded(&self) {
        let grown = self.broker.peak_rss_bytes().saturating_sub(self.peak_before) as usize;
        assert!(grown < ALLOWED_GROWTH_BYTES, "peak memory grew by {} MiB", grown / MIB);
    }
}

#[test]
fn producers_far_ahead_of_the_disk_are_slowed_and_lose_nothing() {
    const PRODUCERS: usize = 24;
    const REQUESTS: i64 = 16;
    let mut squeeze = Squeeze::begin();
    let topic = squeeze.modest.create("flood", 32, &[]);
    // Of each request's megabyte, half is bound for the journal and half goes around it.
    let (small, large) = (batches::sized(16 * KIB), batches::sized(512 * KIB));
    let batch_for = |partition| (partition, if partition == 0 { &large } else { &small }.clone());
    let request = request::produce(&topic, (0..32).map(batch_for));

    thread::scope(|scope| {
        let flood = |mut client: Client| {
            let request = &request;
            scope.spawn(move || {
                let in_flight: Vec<_> = (0..REQUESTS).map(|_| client.post(request)).collect();
                for pending in in_flight {
                    let results = Client::base_offsets(client.answer(pending));
                    assert!(results.iter().all(Result::is_ok), "{results:?}");
                }
            })
        };
        let producers: Vec<_> = squeeze.clients(PRODUCERS).into_iter().map(flood).collect();
        while !producers.iter().all(|producer| producer.is_finished()) {
            squeeze.assert_others_are_served();
        }
    });
    for partition in 0..32 {
        assert_eq!(squeeze.modest.end_offset(&topic, partition), PRODUCERS as i64 * REQUESTS);
    }
    squeeze.assert_memory_was_bounded();
}

#[test]
fn consumers_that_leave_large_replies_unread_take_bounded_memory() {
    let mut squeeze = Squeeze::begin();
    let topic = squeeze.modest.create("backlog", 1, &[]);
    let sent = squeeze.modest.fill(&topic, 0, 160, MIB / 2);

    let mut consumers = Vec::new();
    for (index, mut consumer) in squeeze.clients(40).into_iter().enumerate() {
        let offset = index * 3;
        let request = request::fetch(&topic, [(0, offset as i64)]);
        let pending = consumer.post(&with_partition_max_bytes(request, 12 * MIB));
        consumers.push((consumer, pending, &sent[offset..]));
        squeeze.assert_others_are_served();
    }
    // All at once, since any of them may be waiting for memory that another holds.
    let served = thread::scope(|scope| {
        let readers = consumers.into_iter().map(|(mut consumer, pending, expected)| {
            scope.spawn(move || match consumer.receive(pending) {
                // On a slow machine the first have by now kept the others waiting for too long.
                Err(Error::Closed) => false,
                response => {
                    let got = batches::fetched(&Client::partitions(response.unwrap())[0]);
                    batches::assert_same(&got, &expected[..got.len().max(1)]);
                    true
                }
            })
        });
        Vec::from_iter(readers).into_iter().any(|reader| reader.join().unwrap())
    });
    assert!(served);
    squeeze.assert_memory_was_bounded();
}

#[test]
fn a_client_that_never_reads_is_no_longer_read_from() {
    let mut squeeze = Squeeze::begin();
    let topic = squeeze.modest.create("events", 1, &[]);
    squeeze.modest.fill(&topic, 0, 1, 100 * KIB);
    let fetch = wire::encode(1, 12, &request::fetch(&topic, [(0, 0)])).unwrap();
    let refused = wire::encode(1, 9, &request::produce(&topic, [(7, batches::sized(1))])).unwrap();

    let mut deaf = squeeze.clients(2);
    for (client, frame) in deaf.iter_mut().zip([fetch, refused]) {
        let block = frame.repeat(16 * KIB / frame.len());
        let blocks = 2 * ALLOWED_GROWTH_BYTES / block.len();
        let stopped = (0..blocks).find_map(|_| client.offer(&block).err());
        assert!(matches!(stopped, Some(Error::TimedOut)), "{stopped:?}");
    }
    squeeze.assert_others_are_served();
    squeeze.assert_memory_was_bounded();
}

#[test]
fn frames_that_are_announced_and_never_sent_hold_nothing_up() {
    let mut squeeze = Squeeze::begin();
    let mut stalled = squeeze.clients(50);
    for client in &mut stalled {
        client.send_raw(&[&(20 * MIB as i32).to_be_bytes()[..], &[0, 0, 0, 9]].concat()).unwrap();
    }
    squeeze.assert_others_are_served();

    let topic = squeeze.modest.create("large", 1, &[("max.message.bytes", "10000000")]);
    let sent = squeeze.modest.fill(&topic, 0, 2, 8 * MIB);
    squeeze.modest.assert_log(&topic, 0, &sent);
    squeeze.assert_memory_was_bounded();
}

#[test]
fn frames_that_stall_near_their_end_neither_block_small_requests_nor_leak() {
    let mut squeeze = Squeeze::begin();
    let topic = squeeze.modest.create("large", 1, &[("max.message.bytes", "10000000")]);
    let batch = batches::sized(8 * MIB);
    let frame = wire::encode(1, 9, &request::produce(&topic, [(0, batch.clone())])).unwrap();

    let mut stalled = squeeze.clients(32);
    thread::scope(|scope| {
        for client in &mut stalled {
            // Each sends as much as the broker will take.
            let mut blocks = frame[..frame.len() - 1].chunks(64 * KIB);
            scope.spawn(move || blocks.try_for_each(|block| client.offer(block)));
        }
    });
    squeeze.assert_others_are_served();
    squeeze.assert_memory_was_bounded();

    drop(stalled);
    assert_eq!(squeeze.modest.produce(&topic, 0, &batch), Ok(0));
}

#[test]
fn large_frames_that_together_exceed_the_budget_all_finish() {
    let mut squeeze = Squeeze::begin();
    let topic = squeeze.modest.create("large", 1, &[("max.message.bytes", "10000000")]);
    let batch = batches::sized(8 * MIB);
    thread::scope(|scope| {
        for mut client in squeeze.clients(20) {
            let (topic, batch) = (&topic, &batch);
            scope.spawn(move || client.produce(topic, 0, batch).unwrap());
        }
    });
    assert_eq!(squeeze.modest.end_offset(&topic, 0), 20);
    squeeze.assert_memory_was_bounded();
}

#[test]
fn requests_that_wait_for_memory_are_not_decoded_meanwhile() {
    let mut squeeze = Squeeze::begin();
    // Each is a small request on the wire, and takes over a megabyte decoded.
    let frame = wire::encode(1, 1, &request::metadata(&[""; 16_000])).unwrap();
    let topic = squeeze.modest.create("large", 1, &[("max.message.bytes", "20000000")]);
    let huge = huge_frame(&topic);
    let mut holders = squeeze.clients(2);
    holders.iter_mut().for_each(|holder| holder.send_raw(&huge[..huge.len() - 1]).unwrap());

    let mut waiting = squeeze.clients(300);
    waiting.iter_mut().for_each(|client| client.send_raw(&frame).unwrap());
    waiting.iter_mut().for_each(|client| drop(client.receive_raw().unwrap()));
    squeeze.assert_memory_was_bounded();
}

#[test]
fn freed_memory_leaves_a_broker_that_is_over_its_budget() {
    const BATCH_BYTES: usize = 20 * MIB;
    let (broker, mut client, _) = one_budget();
    let topic = client.create("larger", 1, &[("max.message.bytes", "30000000")]);
    let before = broker.rss_bytes() as usize;
    // The request and the cache's copy are both freed: that is more than the cache keeps.
    client.fill(&topic, 0, 1, BATCH_BYTES);
    assert!(broker.peak_rss_bytes() as usize > before + BATCH_BYTES * 3 / 2);
    wait_until("it is given back", || (broker.rss_bytes() as usize) < before + BATCH_BYTES * 3 / 2);
}

/// One core, so one request budget, and a topic that takes batches larger than that.
fn one_budget() -> (Broker, Client, Topic) {
    let (broker, mut client) =
        start(setup().cores(1).set("skidway.memory.bytes", MIN_MEMORY_BYTES));
    let topic = client.create("large", 2, &[("max.message.bytes", "20000000")]);
    (broker, client, topic)
}

/// Larger than the budget and the sockets' buffers together.
fn huge_frame(topic: &Topic) -> Bytes {
    wire::encode(1, 9, &request::produce(topic, [(0, batches::sized(16 * MIB))])).unwrap()
}

#[test]
fn a_stalled_frame_is_closed_once_another_request_needs_its_memory() {
    let (broker, mut client, topic) = one_budget();
    let frame = huge_frame(&topic);
    let mut stalled = Client::of(&broker);
    stalled.send_raw(&frame[..frame.len() - 1]).unwrap();
    stalled.assert_silent();

    let sent = client.fill(&topic, 0, 1, 8 * MIB);
    stalled.assert_closed("a stall while holding the budget");
    client.assert_log(&topic, 0, &sent);
}

#[test]
fn large_frames_queued_behind_long_polls_do_not_block_a_large_produce() {
    let (broker, mut client, topic) = one_budget();
    let poll = request::fetch(&topic, [(1, 0)]).with_min_bytes(1).with_max_wait_ms(i32::MAX);
    let frame = huge_frame(&topic);
    let mut parked = [(); 2].map(|()| Client::of(&broker));
    for client in &mut parked {
        client.post(&poll);
        // Each sends as much as the broker will take.
        let sent = frame.chunks(64 * KIB).try_for_each(|block| client.offer(block));
        assert!(matches!(sent, Ok(()) | Err(Error::TimedOut)), "{sent:?}");
    }

    let batch = batches::sized(8 * MIB);
    let offset = client.produce(&topic, 0, &batch).unwrap();
    batches::assert_same(&batches::fetched(&client.fetch(&topic, 0, offset)), &[batch]);
}
