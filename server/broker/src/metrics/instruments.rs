//! One core's counters and histograms. No other thread touches them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use kafka_protocol::messages::ApiKey;
use rustc_hash::FxHashMap;
use skidway_cluster::{Image, TopicId};
use skidway_storage::UnsyncedWindow;

use super::request_log::{Request, RequestLog};
use super::stages::STAGES;
use super::window::{PERIOD, Window};
use super::{Recent, Stage, Timeline, Trace, Traffic};
use crate::core::Core;

/// Those whose stages have histograms.
pub(super) const STAGED: [ApiKey; 2] = [ApiKey::Produce, ApiKey::Fetch];

/// Times are in microseconds.
#[derive(Default)]
pub(crate) struct Instruments {
    pub(super) traffic: Traffic,
    /// Only for topics that exist.
    pub(super) topics: FxHashMap<TopicId, Traffic>,
    pub(super) produce: Window,
    pub(super) fetch: Window,
    /// By API key.
    requests: BTreeMap<i16, Window>,
    stages: [[Window; STAGES]; STAGED.len()],
    sync: Window,
    sync_bytes: Window,
    unsynced: Window,
    unsynced_bytes: Window,
    slow_requests: u64,
    pub(super) load: Load,
    log: RequestLog,
}

/// A copy of the histograms that only a scrape shows.
#[derive(Default)]
pub(crate) struct Timings {
    pub(super) requests: BTreeMap<i16, Recent>,
    pub(super) stages: BTreeMap<(i16, Stage), Recent>,
    pub(super) sync: Recent,
    pub(super) sync_bytes: Recent,
    pub(super) unsynced: Recent,
    pub(super) unsynced_bytes: Recent,
    pub(super) slow_requests: u64,
}

/// The core's busy time at two earlier surveys, a period or more apart.
pub(super) struct Load([(Instant, Duration); 2]);

impl Core {
    /// For a request whose reply has been sent.
    pub(crate) fn note_request(&self, peer: SocketAddr, timeline: &Timeline, trace: Trace) {
        let (Trace { mut stages, subject }, api, now) = (trace, timeline.api, timeline.sent);
        stages.complete(timeline);
        let total = now - timeline.read;
        let unasked = total.saturating_sub(stages[Stage::Wait]);

        let instruments = &mut *self.instruments.borrow_mut();
        instruments.requests.entry(api as i16).or_default().add_micros(now, total);
        if let Some(kind) = STAGED.iter().position(|&staged| staged == api) {
            [&mut instruments.produce, &mut instruments.fetch][kind].add_micros(now, unasked);
            for &stage in Stage::all_of(api) {
                instruments.stages[kind][stage as usize].add_micros(now, stages[stage]);
            }
        }
        let request = Request { core: self, peer, api, subject: subject.as_ref() };
        if self.node.settings.slow_request.is_some_and(|limit| unasked >= limit) {
            instruments.slow_requests += 1;
            instruments.log.slow(now, &request, total, &stages);
        }
        instruments.log.failed(now, &request);
    }
}

impl Instruments {
    /// `topic` must exist, or its counts would stay until the next deletion.
    pub(crate) fn count(&mut self, topic: TopicId, traffic: Traffic) {
        self.traffic += traffic;
        *self.topics.entry(topic).or_default() += traffic;
    }

    pub(crate) fn forget_deleted_topics(&mut self, image: &Image) {
        self.topics.retain(|&id, _| image.topic_by_id(id).is_some());
    }

    pub(crate) fn note_sync(&mut self, took: Duration, bytes: u64, window: UnsyncedWindow) {
        let now = Instant::now();
        self.sync.add_micros(now, took);
        self.sync_bytes.add(now, bytes);
        if window.bytes > 0 {
            self.unsynced.add_micros(now, window.span);
            self.unsynced_bytes.add(now, window.bytes);
        }
    }

    pub(super) fn timings(&mut self, now: Instant) -> Timings {
        let mut stages = BTreeMap::new();
        for (api, windows) in STAGED.into_iter().zip(&mut self.stages) {
            for &stage in Stage::all_of(api) {
                stages.insert((api as i16, stage), windows[stage as usize].recent(now));
            }
        }
        Timings {
            requests: self.requests.iter_mut().map(|(&api, it)| (api, it.recent(now))).collect(),
            stages,
            sync: self.sync.recent(now),
            sync_bytes: self.sync_bytes.recent(now),
            unsynced: self.unsynced.recent(now),
            unsynced_bytes: self.unsynced_bytes.recent(now),
            slow_requests: self.slow_requests,
        }
    }
}

impl Timings {
    pub(super) fn merge(&mut self, other: &Self) {
        other
            .requests
            .iter()
            .for_each(|(&key, it)| self.requests.entry(key).or_default().merge(it));
        other.stages.iter().for_each(|(&key, it)| self.stages.entry(key).or_default().merge(it));
        self.sync.merge(&other.sync);
        self.sync_bytes.merge(&other.sync_bytes);
        self.unsynced.merge(&other.unsynced);
        self.unsynced_bytes.merge(&other.unsynced_bytes);
        self.slow_requests += other.slow_requests;
    }
}

impl Default for Load {
    fn default() -> Self {
        Self([(Instant::now(), Duration::ZERO); 2])
    }
}

impl Load {
    pub(super) fn measure(&mut self, now: Instant, busy: Duration) -> f64 {
        if now - self.0[1].0 >= PERIOD {
            self.0 = [self.0[1], (now, busy)];
        }
        let (then, was_busy) = self.0[0];
        (busy - was_busy).div_duration_f64(now - then).min(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn load_forgets_what_is_more_than_two_periods_old() {
        let mut load = Load::default();
        let start = load.0[0].0;
        assert_eq!(load.measure(start + PERIOD, PERIOD), 1.0);
        assert_eq!(load.measure(start + PERIOD * 2, PERIOD * 5 / 4), 0.25);
        assert_eq!(load.measure(start + PERIOD * 3, PERIOD * 5 / 4), 0.0);
    }
}
