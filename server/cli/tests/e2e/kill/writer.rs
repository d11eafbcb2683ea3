//! A producer that keeps five requests in flight, and remembers all that it sent and heard.

use std::collections::VecDeque;

use bytes::{Buf, Bytes};
use fastrand::Rng;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};
use skidway_client::{Topic, request};
use skidway_storage::batch::{Builder, Codec};

use super::load::PARTITIONS;
use crate::rig::{Client, KIB, batches, newest, outcome};

const MAX_IN_FLIGHT: usize = 5;

/// Large batches go to this many partitions, whose segments therefore roll every round or two.
const HOT_PARTITIONS: usize = 3;

/// Why a writer or a consumer could not go on.
#[derive(Debug, thiserror::Error)]
pub(super) enum Interruption {
    #[error(transparent)]
    Connection(#[from] skidway_client::Error),
    #[error(transparent)]
    Refused(#[from] ResponseError),
}

/// Names a batch, and is the key of its records.
#[derive(Clone, Copy, Debug)]
pub(super) struct Label {
    pub(super) writer: usize,
    /// The batch's place among all that its writer sent.
    pub(super) serial: usize,
}

impl Label {
    pub(super) fn of(batch: &[u8]) -> Self {
        let keys = batches::map_records(batch, |record| {
            let mut key = record.key.expect("every record has a key");
            Self { writer: key.get_u32() as usize, serial: key.get_u32() as usize }
        });
        keys[0]
    }

    fn key(self) -> Vec<u8> {
        [self.writer, self.serial].map(|part| (part as u32).to_be_bytes()).concat()
    }
}

pub(super) struct Sent {
    pub(super) partition: usize,
    pub(super) batch: Bytes,
    pub(super) acknowledged_at: Option<i64>,
    /// Whether the broker stopped while this batch awaited its reply.
    pub(super) was_unanswered: bool,
}

pub(super) struct Writer {
    index: usize,
    /// An idempotent writer resends what went unanswered. A plain one gives it up.
    producer_id: Option<i64>,
    rng: Rng,
    next_sequences: [i32; PARTITIONS],
    pub(super) sent: Vec<Sent>,
    /// The serials of each request that awaits its reply, oldest first.
    unanswered: VecDeque<Vec<usize>>,
}

impl Writer {
    pub(super) fn new(index: usize, producer_id: Option<i64>, rng: Rng) -> Self {
        let (sent, unanswered) = Default::default();
        Self { index, producer_id, rng, next_sequences: [0; PARTITIONS], sent, unanswered }
    }

    /// Resends what is due, then sends `new_requests` more, calling `on_reply` after each reply.
    pub(super) fn run(
        &mut self,
        client: &mut Client,
        topic: &Topic,
        mut new_requests: usize,
        on_reply: impl Fn(),
    ) -> Result<(), Interruption> {
        for &serial in self.unanswered.iter().flatten() {
            self.sent[serial].was_unanswered = true;
        }
        if self.producer_id.is_none() {
            self.unanswered.clear();
        }
        let mut in_flight = VecDeque::new();
        loop {
            while new_requests > 0 && self.unanswered.len() < MAX_IN_FLIGHT {
                let serials = self.compose();
                self.unanswered.push_back(serials);
                new_requests -= 1;
            }
            for serials in self.unanswered.range(in_flight.len()..) {
                let request = self.request(topic, serials);
                in_flight.push_back(client.send(newest::<ProduceRequest>(), &request)?);
            }
            let Some(oldest) = in_flight.pop_front() else { return Ok(()) };
            self.note(client.receive(oldest)?)?;
            on_reply();
        }
    }

    /// Makes the batches of one request, each for another partition, and returns their serials.
    fn compose(&mut self) -> Vec<usize> {
        let count = self.rng.usize(1..=8);
        let partitions = self.rng.choose_multiple(0..PARTITIONS, count);
        partitions.into_iter().map(|partition| self.compose_batch(partition)).collect()
    }

    fn compose_batch(&mut self, partition: usize) -> usize {
        let Self { rng, sent, .. } = self;
        let (codec, record_bytes) = match rng.u8(..10) {
            0..5 if partition < HOT_PARTITIONS => (Codec::None, 20 * KIB..60 * KIB),
            0..3 => (Codec::None, KIB..12 * KIB),
            3 => (rng.choice(Codec::ALL).unwrap(), 0..KIB),
            _ => (Codec::None, 0..200),
        };
        let records = rng.i32(1..=5);
        let mut batch = Builder::new(codec);
        if let Some(id) = self.producer_id {
            batch = batch.producer(id, 0, self.next_sequences[partition]);
            self.next_sequences[partition] += records;
        }
        let serial = sent.len();
        let key = Label { writer: self.index, serial }.key();
        let bytes = rng.usize(record_bytes);
        let value = batches::filler(rng, bytes);
        for _ in 0..records {
            batch = batch.record(batches::now_ms(), Some(&key), Some(&value));
        }
        let batch = batch.build();
        sent.push(Sent { partition, batch, acknowledged_at: None, was_unanswered: false });
        serial
    }

    fn request(&self, topic: &Topic, serials: &[usize]) -> ProduceRequest {
        let sent = serials.iter().map(|&serial| &self.sent[serial]);
        let acks = if self.producer_id.is_some() { -1 } else { 1 };
        request::produce(topic, sent.map(|sent| (sent.partition as i32, sent.batch.clone())))
            .with_acks(acks)
    }

    /// Takes in the reply to the oldest request, which stays unanswered if any part failed.
    fn note(&mut self, response: ProduceResponse) -> Result<(), ResponseError> {
        let results = &response.responses[0].partition_responses;
        for &serial in &self.unanswered[0] {
            let sent = &mut self.sent[serial];
            let result = results.iter().find(|result| result.index == sent.partition as i32);
            let result = result.expect("the reply covers every partition");
            outcome(result.error_code)?;
            let offset = *sent.acknowledged_at.get_or_insert(result.base_offset);
            assert_eq!(offset, result.base_offset, "one batch was given two offsets");
        }
        self.unanswered.pop_front();
        Ok(())
    }
}
