//! Streams that are catching up from the disk, or under a throttle. They take turns, with a bound
//! on what the follower has yet to store, so that they leave its socket and its disk to the others.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_lite::FutureExt;
use skidway_storage::{Offset, Runtime};
use tokio::sync::Notify;

use super::feed::Feed;
use super::outflow::{Outflow, Throttled};
use crate::message::Why;
use crate::throttle::MAX_DEBT;

const WINDOW_BYTES: usize = 4 << 20;

/// A throttled stream is sent no more than this at once, which keeps its rate even.
const THROTTLED_CHUNK_BYTES: usize = 256 << 10;

/// A stream that joins the in-sync set during a rest holds up producers for no longer than this.
const LONGEST_NAP: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Lane {
    waiting: RefCell<VecDeque<Rc<Outflow>>>,
    /// The chunks that are not known to be stored: where each ends, and its size.
    in_flight: RefCell<VecDeque<(Rc<Outflow>, Offset, usize)>>,
    bytes_in_flight: Cell<usize>,
    rests_until: Cell<Option<Instant>>,
    is_closed: Cell<bool>,
    changed: Notify,
}

impl Lane {
    pub(super) fn push(&self, outflow: Rc<Outflow>) {
        self.waiting.borrow_mut().push_back(outflow);
        self.changed.notify_one();
    }

    /// Some stream has ended, or is stored further.
    pub(super) fn confirmed(&self) {
        let mut in_flight = self.in_flight.borrow_mut();
        while let Some((_, _, bytes)) =
            in_flight.pop_front_if(|(it, end, _)| it.is_over() || it.confirmed.get() >= *end)
        {
            self.bytes_in_flight.update(|total| total - bytes);
            self.changed.notify_one();
        }
    }

    pub(super) fn rest(&self, runtime: &dyn Runtime, duration: Duration) {
        let until = runtime.now() + duration.min(MAX_DEBT);
        self.rests_until.update(|earlier| earlier.max(Some(until)));
    }

    pub(super) fn close(&self) {
        self.is_closed.set(true);
        self.changed.notify_one();
    }

    /// A task of its own, so that no disk call is abandoned when the connection ends.
    pub(super) async fn run(self: Rc<Self>, feed: Rc<Feed>) {
        let runtime = &*feed.replicator.runtime;
        while !self.is_closed.get() {
            if let Some(until) = self.rests_until.get().filter(|&until| until > runtime.now()) {
                let until = until.min(runtime.now() + LONGEST_NAP);
                self.changed.notified().or(runtime.sleep_until(until)).await;
                self.release_unthrottled(&feed);
            } else if let Some(outflow) = self.next() {
                self.serve(&feed, outflow).await;
            } else {
                self.changed.notified().await;
            }
        }
    }

    fn release_unthrottled(&self, feed: &Feed) {
        self.waiting.borrow_mut().retain(|outflow| {
            let is_free = outflow.throttled() == Throttled::default();
            if is_free {
                feed.queue_records(outflow.clone());
            }
            !is_free
        });
    }

    fn next(&self) -> Option<Rc<Outflow>> {
        let has_room = self.bytes_in_flight.get() < WINDOW_BYTES;
        self.waiting.borrow_mut().pop_front_if(|_| has_room)
    }

    async fn serve(&self, feed: &Feed, outflow: Rc<Outflow>) {
        if outflow.is_over() {
            return;
        }
        let (replicator, throttled) = (&feed.replicator, outflow.throttled());
        let mut max_bytes = replicator.settings.chunk_bytes;
        if throttled != Throttled::default() {
            max_bytes = max_bytes.min(THROTTLED_CHUNK_BYTES);
        }
        let Ok(read) = outflow.log.read_appended(outflow.read_from(), max_bytes).await else {
            return outflow.end(Some(Why::NotNow));
        };
        if throttled.by_leader {
            let due = replicator.throttles.sending.charge(read.bytes, replicator.runtime.now());
            self.rests_until.update(|earlier| earlier.max(Some(due)));
        }
        self.in_flight.borrow_mut().push_back((outflow.clone(), read.next, read.bytes));
        self.bytes_in_flight.update(|total| total + read.bytes);
        outflow.send(feed, read, throttled.by_follower);
        self.confirmed();
    }
}
