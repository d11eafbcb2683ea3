//! The logs that one of a shard's tasks has yet to visit, and when that visit is due.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Instant;

use futures_lite::future;
use tokio::sync::Notify;

use crate::{Log, Runtime};

#[derive(Default)]
pub(super) struct Agenda {
    logs: RefCell<BTreeMap<u64, Rc<Log>>>,
    due: Cell<Option<Instant>>,
    bytes: Cell<u64>,
    hastened: Notify,
}

impl Agenda {
    pub(super) fn add(&self, log: &Rc<Log>, due: Instant) {
        self.logs.borrow_mut().entry(log.serial()).or_insert_with(|| log.clone());
        self.hasten(due);
    }

    pub(super) fn hasten(&self, due: Instant) {
        if self.due.get().is_none_or(|planned| due < planned) {
            self.due.set(Some(due));
            self.hastened.notify_waiters();
        }
    }

    /// Counts work since the last visit, and returns the total.
    pub(super) fn add_bytes(&self, bytes: u64) -> u64 {
        self.bytes.update(|total| total + bytes);
        self.bytes.get()
    }

    pub(super) fn logs(&self) -> Vec<Rc<Log>> {
        self.logs.borrow().values().cloned().collect()
    }

    /// Waits until the visit is due, and starts a new list.
    pub(super) async fn next(&self, runtime: &dyn Runtime) -> Vec<Rc<Log>> {
        loop {
            match self.due.get() {
                Some(due) if due <= runtime.now() => return self.take(),
                Some(due) => future::or(runtime.sleep_until(due), self.hastened.notified()).await,
                None => self.hastened.notified().await,
            }
        }
    }

    pub(super) fn take(&self) -> Vec<Rc<Log>> {
        self.due.take();
        self.bytes.take();
        self.logs.take().into_values().collect()
    }
}
