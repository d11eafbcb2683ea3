//! Wakes a waiting fetch when enough has been committed, in any of its logs, on any core.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use tokio::sync::Notify;

use super::Log;
use crate::Offset;

#[derive(Debug)]
pub struct Watch {
    wanted_bytes: u64,
    bytes: AtomicU64,
    woken: Notify,
}

impl Watch {
    pub fn new(wanted_bytes: u64) -> Arc<Self> {
        Arc::new(Self { wanted_bytes, bytes: AtomicU64::new(0), woken: Notify::new() })
    }

    /// Counts bytes that the fetch could return. False once that is enough.
    pub fn add(&self, bytes: u64) -> bool {
        let is_short = self.bytes.fetch_add(bytes, Ordering::Relaxed) + bytes < self.wanted_bytes;
        if !is_short {
            self.wake();
        }
        is_short
    }

    /// Ends the wait, whatever the count.
    pub fn wake(&self) {
        self.woken.notify_one();
    }

    /// For one waiter, which may arrive after the wake-up.
    pub async fn wait(&self) {
        self.woken.notified().await;
    }
}

/// Weak, so that a fetch which ends need not tell each log.
#[derive(Default)]
pub(super) struct Watchers(Vec<Weak<Watch>>);

impl Watchers {
    /// A number that is not known is taken to be enough.
    pub(super) fn add(&mut self, bytes: Option<u64>) {
        let Some(bytes) = bytes else { return self.wake_all() };
        self.0.retain(|watch| watch.upgrade().is_some_and(|watch| watch.add(bytes)));
    }

    pub(super) fn wake_all(&mut self) {
        self.0.drain(..).filter_map(|watch| watch.upgrade()).for_each(|watch| watch.wake());
    }

    fn push(&mut self, watch: &Arc<Watch>) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|watch| watch.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        self.0.push(Arc::downgrade(watch));
    }
}

impl Log {
    /// Counts toward `watch` what is committed from now on, for a reader that has come to `next`. If
    /// there is more to read already, or the log has ended, it wakes at once.
    pub fn watch(&self, watch: &Arc<Watch>, next: Offset) {
        if next < self.high_watermark() || self.check().is_err() {
            watch.wake();
        } else {
            self.state.borrow_mut().watchers.push(watch);
        }
    }

    /// Like [`Self::watch`], for a reader that stops at the last stable offset.
    pub fn watch_stable(&self, watch: &Arc<Watch>, next: Offset) {
        if next < self.last_stable_offset() || self.check().is_err() {
            watch.wake();
        } else {
            self.state.borrow_mut().stable_watchers.push(watch);
        }
    }
}
