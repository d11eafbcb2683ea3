//! Where cold readers left off, so that their next fetch needs no index and finds its bytes read.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use hashlink::LinkedHashMap;
use tokio::sync::oneshot;

use crate::Offset;
use crate::partition::Scanner;

const MAX_CURSORS: usize = 16_384;

/// A reader that has not come back in this long makes way for others.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);

/// A log's serial number, a segment's base, and the offset that the reader will ask for.
type Key = (u64, Offset, Offset);

pub(crate) struct Cursors {
    budget: u64,
    used: Cell<u64>,
    /// Oldest first.
    parked: RefCell<LinkedHashMap<Key, Parked>>,
}

struct Parked {
    /// Arrives once it has read ahead.
    scanner: oneshot::Receiver<Scanner>,
    bytes: u64,
    since: Instant,
}

impl Cursors {
    pub(super) fn new(budget: u64) -> Self {
        Self { budget, used: Cell::new(0), parked: RefCell::default() }
    }

    pub(crate) async fn take(&self, key: Key) -> Option<Scanner> {
        let parked = self.parked.borrow_mut().remove(&key)?;
        self.used.update(|used| used - parked.bytes);
        parked.scanner.await.ok()
    }

    /// Keeps a place for a scanner, and tells whether it may hold `bytes` meanwhile. Live readers
    /// are not evicted for it: with more of them than fit, each would lose its bytes unread.
    pub(crate) fn park(
        &self,
        key: Key,
        bytes: u64,
        now: Instant,
    ) -> (oneshot::Sender<Scanner>, bool) {
        let mut parked = self.parked.borrow_mut();
        let discard = |old: Parked| self.used.update(|used| used - old.bytes);
        parked.remove(&key).map(discard);
        while parked.len() >= MAX_CURSORS
            || parked.front().is_some_and(|(_, oldest)| now - oldest.since > ABANDONED_AFTER)
        {
            parked.pop_front().map(|(_, oldest)| oldest).map(discard);
        }
        let fits = self.used.get() + bytes <= self.budget;
        let bytes = if fits { bytes } else { 0 };
        self.used.update(|used| used + bytes);
        let (sender, scanner) = oneshot::channel();
        parked.insert(key, Parked { scanner, bytes, since: now });
        (sender, fits)
    }
}
