//! The memory that stands in for the page cache on one core.
//!
//! Recent batches stay in their logs' tails until the core's budget pushes out the oldest. Readers
//! further back have a budget of their own, so they never push out a tail.

mod cursors;
mod loan;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use tokio::sync::{Mutex, Semaphore};

use self::cursors::Cursors;
pub use self::loan::Loan;
use crate::Log;
use crate::log::Mark;

/// Each holds an index and a chunk or two in memory.
const DISK_READS_AT_ONCE: usize = 8;

pub struct Cache {
    tail_budget: u64,
    /// Includes the batches that may not leave yet.
    tail_bytes: Cell<u64>,
    lent_bytes: Rc<Cell<u64>>,
    /// Oldest first: a log, how far it may be evicted, and the memory that this frees.
    tails: RefCell<VecDeque<(Weak<Log>, Mark, u64)>>,
    pub(crate) cursors: Cursors,
    pub(crate) disk_reads: Semaphore,
    /// Held through a pass of the cleaner, so that a core has one key map at a time.
    pub(crate) cleaning: Mutex<()>,
    logs_opened: Cell<u64>,
}

impl Cache {
    pub fn new(tail_bytes: u64, read_ahead_bytes: u64) -> Self {
        Self {
            tail_budget: tail_bytes,
            tail_bytes: Cell::new(0),
            lent_bytes: Rc::default(),
            tails: RefCell::default(),
            cursors: Cursors::new(read_ahead_bytes),
            disk_reads: Semaphore::new(DISK_READS_AT_ONCE),
            cleaning: Mutex::default(),
            logs_opened: Cell::new(0),
        }
    }

    /// The memory that the tails take.
    pub fn bytes(&self) -> u64 {
        self.tail_bytes.get()
    }

    /// Has the tails make way for memory that is used elsewhere on the core, by up to two thirds.
    pub fn lend(&self, bytes: u64) -> Loan {
        let loan = Loan::new(&self.lent_bytes, bytes);
        self.evict();
        loan
    }

    /// What is left of a limit on the tails.
    pub(crate) fn less_loans(&self, limit: u64) -> u64 {
        limit - self.lent_bytes.get().min(limit / 3 * 2)
    }

    /// A number that no other log on this core has had.
    pub(crate) fn next_serial(&self) -> u64 {
        self.logs_opened.replace(self.logs_opened.get() + 1)
    }

    /// Charges for an append, at the cost of the oldest batches that may leave.
    pub(crate) fn make_room(&self, bytes: u64) {
        self.tail_bytes.update(|used| used + bytes);
        self.evict();
    }

    /// For appends that will never be admitted.
    pub(crate) fn give_back(&self, bytes: u64) {
        self.tail_bytes.update(|used| used - bytes);
    }

    /// Notes that `log`'s batches up to `through` may leave, since they can now be read from disk.
    pub(crate) fn admit(&self, log: &Rc<Log>, through: Mark, bytes: u64) {
        self.tails.borrow_mut().push_back((Rc::downgrade(log), through, bytes));
        self.evict();
    }

    fn evict(&self) {
        while self.tail_bytes.get() > self.less_loans(self.tail_budget)
            && let Some((log, through, bytes)) = self.tails.borrow_mut().pop_front()
        {
            self.give_back(bytes);
            if let Some(log) = log.upgrade() {
                log.evict(through);
            }
        }
    }
}
