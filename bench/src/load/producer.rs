//! One producer. It batches as Kafka's Java client does: a request goes when any of a broker's
//! batches is full or has lingered, and takes one batch from each partition that has records.
//!
//! A record that waits is only its key and its time. Its bytes are made when it is sent.

use std::collections::VecDeque;

use anyhow::Result;
use skidway_client::request;

use super::clock::{Micros, NEVER, micros};
use super::link::Link;
use super::record::{Payloads, Stamp};
use super::{Latest, Run};
use crate::wall_clock::now_ms;
use crate::workload::Cleanup;

pub(super) struct Producer<'a> {
    run: &'a Run<'a>,
    index: u16,
    /// Its id and epoch, if it is idempotent.
    identity: Option<(i64, i16)>,
    pub(super) lanes: Vec<Lane>,
    /// By partition.
    streams: Vec<Stream>,
    /// Empty unless the topic is compacted.
    pub(super) latest: Latest,
    random: fastrand::Rng,
    /// Without keys, this decides the partition.
    accepted: usize,
    waiting: usize,
}

/// The way to one leader.
pub(super) struct Lane {
    pub(super) link: Link,
    /// The partitions that have records waiting, in the order that they are served.
    ready: VecDeque<usize>,
    send_at: Micros,
}

#[derive(Clone, Default)]
struct Stream {
    lane: usize,
    waiting: VecDeque<(Micros, u32)>,
    sent: u64,
}

impl<'a> Producer<'a> {
    pub(super) fn connect(run: &'a Run<'a>, index: usize) -> Result<Self> {
        let Run { workload, topic, sizes, .. } = run;
        let mut streams = vec![Stream::default(); workload.partitions];
        let mut lanes = Vec::new();
        for (address, led) in &topic.leaders {
            led.iter().for_each(|&partition| streams[partition as usize].lane = lanes.len());
            let link = Link::connect(address, &topic.dialer)?;
            lanes.push(Lane { link, ready: VecDeque::new(), send_at: NEVER });
        }
        Ok(Self {
            run,
            index: index.try_into()?,
            identity: workload.idempotent.then(|| topic.producer_id()).transpose()?,
            lanes,
            streams,
            latest: Latest::new(),
            random: fastrand::Rng::with_seed(index as u64),
            // Producers start evenly spread over the partitions.
            accepted: index * workload.partitions / workload.producers * sizes.batch_records,
            waiting: 0,
        })
    }

    pub(super) fn waiting(&self) -> usize {
        self.waiting
    }

    /// How many records it has sent to each partition.
    pub(super) fn sent(&self) -> Vec<u64> {
        self.streams.iter().map(|stream| stream.sent).collect()
    }

    pub(super) fn accept(&mut self, due: Micros) {
        let (key, spread) = match self.run.workload.keys {
            0 => (0, self.accepted / self.run.sizes.batch_records),
            keys => {
                let key = self.random.u32(..keys);
                (key, key as usize)
            }
        };
        self.accepted += 1;
        self.waiting += 1;
        let partition = spread % self.streams.len();
        let stream = &mut self.streams[partition];
        let lane = &mut self.lanes[stream.lane];
        if stream.waiting.is_empty() {
            lane.ready.push_back(partition);
        }
        stream.waiting.push_back((due, key));
        lane.send_at = lane.send_at.min(stream.send_at(self.run));
    }

    /// At full speed, records are made only when a connection could take them.
    pub(super) fn fill(&mut self, now: Micros) {
        if self.lanes.iter().any(|lane| lane.link.has_room(self.run.workload.in_flight)) {
            let Run { sizes, .. } = self.run;
            let one_each = self.streams.len() * sizes.batch_records;
            let wanted = one_each.min(self.lanes.len() * sizes.request_records);
            (self.waiting..wanted).for_each(|_| self.accept(now));
            for lane in self.lanes.iter_mut().filter(|lane| !lane.ready.is_empty()) {
                lane.send_at = now;
            }
        }
    }

    /// When it next has something to send, unless an answer comes first.
    pub(super) fn next_send(&self) -> Micros {
        let free = self.lanes.iter().filter(|lane| lane.link.has_room(self.run.workload.in_flight));
        free.map(|lane| lane.send_at).min().unwrap_or(NEVER)
    }

    /// Sends a request on each lane where one is due, and gives the bytes of their batches.
    pub(super) fn send(&mut self, now: Micros, payloads: &mut Payloads) -> Result<usize> {
        let mut bytes = 0;
        for index in 0..self.lanes.len() {
            let lane = &self.lanes[index];
            if lane.send_at <= now && lane.link.has_room(self.run.workload.in_flight) {
                bytes += self.send_on(index, now, payloads)?;
            }
        }
        Ok(bytes)
    }

    /// Gives up on the records that are still waiting, and tells when they were due.
    pub(super) fn abandon(&mut self) -> impl Iterator<Item = Micros> {
        self.waiting = 0;
        for lane in &mut self.lanes {
            (lane.ready, lane.send_at) = (VecDeque::new(), NEVER);
        }
        self.streams.iter_mut().flat_map(|stream| stream.waiting.drain(..).map(|(due, _)| due))
    }

    fn send_on(&mut self, lane: usize, now: Micros, payloads: &mut Payloads) -> Result<usize> {
        let Run { workload, sizes, topic, .. } = self.run;
        let lane = &mut self.lanes[lane];
        let timestamp_ms = now_ms()?;
        let (mut batches, mut dues) = (Vec::new(), Vec::new());
        for _ in 0..lane.ready.len() {
            let partition = lane.ready[0];
            let stream = &mut self.streams[partition];
            let count = stream.waiting.len().min(sizes.batch_records);
            if dues.len() + count > sizes.request_records {
                break;
            }
            let first = stream.sent;
            let records = stream.waiting.drain(..count).enumerate().map(|(n, (due, key))| {
                dues.push(due);
                let sequence = first + n as u64;
                if workload.cleanup == Cleanup::Compaction {
                    self.latest.insert(key, (partition as i32, sequence));
                }
                (key, Stamp { producer: self.index, sequence, due })
            });
            let identity = self.identity.map(|(id, epoch)| (id, epoch, first as i32 & i32::MAX));
            batches.push((partition as i32, payloads.batch(identity, timestamp_ms, records)));
            stream.sent += count as u64;
            lane.ready.pop_front();
            if !stream.waiting.is_empty() {
                lane.ready.push_back(partition);
            }
        }
        self.waiting -= dues.len();

        lane.send_at = NEVER;
        for &partition in &lane.ready {
            lane.send_at = lane.send_at.min(self.streams[partition].send_at(self.run));
            if lane.send_at <= now {
                break;
            }
        }
        let bytes = batches.iter().map(|(_, batch)| batch.len()).sum();
        let request = request::produce(&topic.topic, batches).with_acks(workload.acks as i16);
        lane.link.send(&request, dues, now)?;
        lane.link.write()?;
        Ok(bytes)
    }
}

impl Stream {
    /// It must have a record waiting.
    fn send_at(&self, run: &Run<'_>) -> Micros {
        let is_full = self.waiting.len() >= run.sizes.batch_records;
        if is_full { 0 } else { self.waiting[0].0 + micros(run.workload.linger) }
    }
}
