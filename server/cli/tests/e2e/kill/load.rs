//! One topic's writers and its consumer, which outlive the brokers that they talk to.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;

use bytes::Bytes;
use fastrand::Rng;
use kafka_protocol::messages::FetchRequest;
use skidway_client::{Topic, request};
use skidway_harness::{Broker, Setup};

use super::audit::{self, Totals};
use super::writer::{Interruption, Writer};
use crate::fetch::until_woken;
use crate::rig::{Client, SMALL_SEGMENTS, batches, newest, outcome};

pub(super) const PARTITIONS: usize = 24;
const WRITERS: usize = 4;

/// The longest rounds write some 30 MiB, and go round a journal more than once.
const MAX_REPLIES_PER_ROUND: usize = 400;

pub(super) struct Load {
    topic: Topic,
    rng: Rng,
    writers: Vec<Writer>,
    /// What the consumer has been shown of each partition, from its start.
    seen: Vec<Vec<Bytes>>,
}

impl Load {
    /// Creates the topic, always under the same name.
    pub(super) fn new(broker: &Broker, rng: &mut Rng) -> Self {
        let mut client = Client::of(broker);
        let topic = client.create("ledger", PARTITIONS as i32, &[SMALL_SEGMENTS]);
        let writer = |index: usize| {
            Writer::new(index, index.is_multiple_of(2).then(|| client.producer_id()), rng.fork())
        };
        let writers = (0..WRITERS).map(writer).collect();
        Self { topic, rng: rng.fork(), writers, seen: vec![Vec::new(); PARTITIONS] }
    }

    pub(super) fn topic(&self) -> &Topic {
        &self.topic
    }

    /// Writes and reads, and stops the broker in full flow after a random number of replies.
    pub(super) fn run_until(&mut self, broker: Broker, stop: fn(Broker) -> Setup) -> Setup {
        let replies = self.rng.usize(1..=MAX_REPLIES_PER_ROUND);
        let Self { topic, writers, seen, .. } = self;
        let (topic, stopping) = (&*topic, &AtomicBool::new(false));
        let excuse = |result| match result {
            Err(Interruption::Refused(error)) if !error.is_retriable() => panic!("{error}"),
            Err(cause) => assert!(stopping.load(Ordering::SeqCst), "too early: {cause:?}"),
            Ok(()) => (),
        };

        thread::scope(|scope| {
            let (reply_sender, reply_arrivals) = mpsc::channel();
            for writer in writers {
                let (mut client, sender) = (Client::of(&broker), reply_sender.clone());
                // Enough that even one writer alone would still be busy at the stop.
                let requests = replies + 50;
                scope.spawn(move || {
                    excuse(writer.run(&mut client, topic, requests, || _ = sender.send(())));
                });
            }
            drop(reply_sender);
            let mut consumer = Client::of(&broker);
            scope.spawn(move || excuse(follow(&mut consumer, topic, seen)));

            reply_arrivals.iter().take(replies).for_each(drop);
            stopping.store(true, Ordering::SeqCst);
            stop(broker)
        })
    }

    /// Reads the whole topic, and holds it against all that was sent, heard and seen.
    pub(super) fn audit(&mut self, broker: &Broker) {
        let mut client = Client::of(broker);
        for (partition, seen) in self.seen.iter_mut().enumerate() {
            let log = client.read_log(&self.topic, partition as i32);
            audit::check(partition, &log, seen, &self.writers);
            *seen = log;
        }
    }

    /// Lets the writers make their last resends, and audits the result.
    pub(super) fn settle(&mut self, broker: &Broker) -> Totals {
        for writer in &mut self.writers {
            writer.run(&mut Client::of(broker), &self.topic, 0, || ()).unwrap();
        }
        self.audit(broker);
        Totals::of(&self.writers)
    }
}

/// Tails every partition until the broker goes away.
fn follow(client: &mut Client, topic: &Topic, seen: &mut [Vec<Bytes>]) -> Result<(), Interruption> {
    let end = |log: &Vec<Bytes>| log.last().map_or(0, |last| batches::header(last).next_offset().0);
    loop {
        let request = until_woken(request::fetch(topic, (0..).zip(seen.iter().map(end))));
        for data in Client::partitions(client.call(newest::<FetchRequest>(), &request)?) {
            outcome(data.error_code)?;
            seen[data.partition_index as usize].extend(batches::fetched(&data));
        }
    }
}
