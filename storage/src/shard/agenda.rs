//! The logs that one of a shard's tasks has yet to visit, and when that visit is due.

use std::cell::{Cell, Ref, RefCell};
use std::rc::Rc;
use std::time::Instant;

use futures_lite::future;
use tokio::sync::Notify;

use crate::{Log, Runtime};

#[derive(Clone, Copy)]
pub(super) enum Task {
    Commit,
    Sync,
    Reclaim,
    Checkpoint,
    Clean,
}

pub(super) struct Agenda {
    /// Set in each log that is listed here, so that listing it again costs no search.
    bit: u8,
    logs: RefCell<Vec<Rc<Log>>>,
    due: Cell<Option<Instant>>,
    bytes: Cell<u64>,
    hastened: Notify,
}

impl Agenda {
    pub(super) fn new(task: Task) -> Self {
        let (logs, due, bytes, hastened) = Default::default();
        Self { bit: 1 << task as u8, logs, due, bytes, hastened }
    }

    /// `due` is asked only if no visit is planned.
    pub(super) fn add(&self, log: &Rc<Log>, due: impl FnOnce() -> Instant) {
        if log.agendas.replace(log.agendas.get() | self.bit) & self.bit == 0 {
            self.logs.borrow_mut().push(log.clone());
        }
        if !self.is_planned() {
            self.hasten(due());
        }
    }

    pub(super) fn is_planned(&self) -> bool {
        self.due.get().is_some()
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

    pub(super) fn len(&self) -> usize {
        self.logs.borrow().len()
    }

    pub(super) fn lists(&self, log: &Log) -> bool {
        log.agendas.get() & self.bit != 0
    }

    pub(super) fn borrow_logs(&self) -> Ref<'_, Vec<Rc<Log>>> {
        self.logs.borrow()
    }

    pub(super) fn logs(&self) -> Vec<Rc<Log>> {
        self.logs.borrow().clone()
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
        let logs = self.logs.replace(Vec::with_capacity(self.len()));
        logs.iter().for_each(|log| log.agendas.update(|bits| bits & !self.bit));
        logs
    }
}
