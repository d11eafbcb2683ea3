//! The memory that stands in for the page cache on one core.
//!
//! Recent batches stay in their logs' tails until the core's budget pushes out the oldest. Readers
//! further back have a budget of their own, so they never push out a tail.

mod cursors;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use tokio::sync::Semaphore;

use self::cursors::Cursors;
use crate::Log;
use crate::log::Mark;

/// Each holds an index and a chunk or two in memory.
const DISK_READS_AT_ONCE: usize = 8;

pub struct Cache {
    tail_budget: u64,
    tail_bytes: Cell<u64>,
    /// Oldest first: a log, how far it may be evicted, and the memory that this frees.
    tails: RefCell<VecDeque<(Weak<Log>, Mark, u64)>>,
    pub(crate) cursors: Cursors,
    pub(crate) disk_reads: Semaphore,
    logs_opened: Cell<u64>,
}

impl Cache {
    pub fn new(tail_bytes: u64, read_ahead_bytes: u64) -> Self {
        Self {
            tail_budget: tail_bytes,
            tail_bytes: Cell::new(0),
            tails: RefCell::default(),
            cursors: Cursors::new(read_ahead_bytes),
            disk_reads: Semaphore::new(DISK_READS_AT_ONCE),
            logs_opened: Cell::new(0),
        }
    }

    /// A number that no other log on this core has had.
    pub(crate) fn next_serial(&self) -> u64 {
        self.logs_opened.replace(self.logs_opened.get() + 1)
    }

    /// Takes over the charge for `log`'s batches up to `through`, which can now be read from disk.
    pub(crate) fn admit(&self, log: &Rc<Log>, through: Mark, bytes: u64) {
        let mut tails = self.tails.borrow_mut();
        tails.push_back((Rc::downgrade(log), through, bytes));
        self.tail_bytes.update(|used| used + bytes);
        while self.tail_bytes.get() > self.tail_budget
            && let Some((log, through, bytes)) = tails.pop_front()
        {
            self.tail_bytes.update(|used| used - bytes);
            if let Some(log) = log.upgrade() {
                log.evict(through);
            }
        }
    }
}
