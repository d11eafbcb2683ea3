//! Where cold readers left off, so that their next fetch needs no index and finds its bytes read.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use hashlink::LinkedHashMap;
use tokio::sync::oneshot;

use super::Loan;
use crate::Offset;
use crate::partition::Scanner;

const MAX_CURSORS: usize = 16_384;

/// A reader that has not come back in this long makes way for others.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);

/// A log's serial number, a segment's base, and the offset that the reader will ask for.
type Key = (u64, Offset, Offset);

/// A scanner, and the memory for its buffer unless it has none.
pub(crate) type Cursor = (Scanner, Option<Loan>);

pub(crate) struct Cursors {
    budget: u64,
    used: Rc<Cell<u64>>,
    /// Oldest first.
    parked: RefCell<LinkedHashMap<Key, Parked>>,
}

struct Parked {
    /// Arrives once it has read ahead.
    cursor: oneshot::Receiver<Cursor>,
    since: Instant,
}

impl Cursors {
    pub(super) fn new(budget: u64) -> Self {
        Self { budget, used: Rc::default(), parked: RefCell::default() }
    }

    pub(crate) async fn take(&self, key: Key) -> Option<Cursor> {
        let parked = self.parked.borrow_mut().remove(&key)?;
        parked.cursor.await.ok()
    }

    /// Keeps a place for a scanner, and lends it `bytes` if there is room. Live readers are not
    /// evicted for it: with more of them than fit, each would lose its bytes unread.
    pub(crate) fn park(
        &self,
        key: Key,
        bytes: u64,
        now: Instant,
    ) -> (oneshot::Sender<Cursor>, Option<Loan>) {
        let mut parked = self.parked.borrow_mut();
        parked.remove(&key);
        while parked.len() >= MAX_CURSORS
            || parked.front().is_some_and(|(_, oldest)| now - oldest.since > ABANDONED_AFTER)
        {
            parked.pop_front();
        }
        let fits = self.used.get() + bytes <= self.budget;
        let (sender, cursor) = oneshot::channel();
        parked.insert(key, Parked { cursor, since: now });
        (sender, fits.then(|| Loan::new(&self.used, bytes)))
    }
}

#[cfg(test)]
mod tests {
    use futures_lite::future::block_on;

    use super::*;

    #[test]
    fn a_buffer_counts_until_its_loan_ends_though_its_place_is_gone() {
        let (cursors, now) = (Cursors::new(100), Instant::now());
        let key = |serial| (serial, Offset(0), Offset(0));
        let (place, loan) = cursors.park(key(1), 60, now);
        drop(place);
        assert!(block_on(cursors.take(key(1))).is_none());
        assert!(cursors.park(key(2), 60, now).1.is_none());
        drop(loan);
        assert!(cursors.park(key(2), 60, now).1.is_some());
    }

    #[test]
    fn the_oldest_place_goes_past_16_384_or_after_ten_seconds() {
        let (cursors, now) = (Cursors::new(0), Instant::now());
        let park = |serial, at| cursors.park((serial, Offset(0), Offset(0)), 0, at).0;
        let places = Vec::from_iter((0..=16_384).map(|serial| park(serial, now)));
        assert!(places[0].is_closed() && !places[1].is_closed());
        park(0, now + Duration::from_secs(11));
        assert!(places.iter().all(oneshot::Sender::is_closed));
    }
}
