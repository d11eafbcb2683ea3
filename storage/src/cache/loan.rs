//! Memory that counts against a total for as long as it is held.

use std::cell::Cell;
use std::rc::Rc;

/// Gives its bytes back when dropped.
pub struct Loan {
    total: Rc<Cell<u64>>,
    bytes: u64,
}

impl Loan {
    pub(super) fn new(total: &Rc<Cell<u64>>, bytes: u64) -> Self {
        total.update(|total| total + bytes);
        Self { total: total.clone(), bytes }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.total.update(|total| total - self.bytes);
    }
}
