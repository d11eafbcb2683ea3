//! One core's indexes and blocks from the store, under a budget. It has no I/O and no clock.
//!
//! A block that its reader has yet to finish is not evicted for a while. So more readers than fit
//! wait their turn, and do not throw out each other's downloads.

use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use hashlink::LinkedHashMap;
use skidway_cluster::SegmentName;
use skidway_storage::{PartitionId, Watch};

use crate::Error;
use crate::index::{Block, Index};

/// What has not been touched for this long has lost its reader.
const ABANDONED_AFTER: Duration = Duration::from_secs(5);

/// Each entry counts as at least this, which bounds their number.
const MIN_ENTRY_BYTES: usize = 32 << 10;

const MAX_LOADS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) partition: PartitionId,
    pub(crate) segment: SegmentName,
    /// `None` for the index.
    pub(crate) block: Option<usize>,
}

#[derive(Clone)]
pub(crate) enum Content {
    Index(Rc<Index>),
    Block(Rc<Block>),
}

/// Why something is loaded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Now,
    Soon,
}

enum State {
    Loading(Need, Waiters),
    Ready(Content),
    /// For the reader that was waiting.
    Failed(Error),
}

struct Slot {
    state: State,
    bytes: usize,
    touched: Instant,
    /// Its reader has no more use for it.
    is_spent: bool,
}

/// Weak, so that a fetch which ends need not say so.
#[derive(Default)]
struct Waiters(Vec<Weak<Watch>>);

pub(crate) struct Cache {
    /// The least recently used is first.
    slots: LinkedHashMap<Key, Slot>,
    budget_bytes: usize,
    bytes: usize,
    loads: usize,
    /// Those whose loads there was no room for.
    crowded_out: Waiters,
}

impl Waiters {
    fn add(&mut self, watch: Option<&Arc<Watch>>) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|watch| watch.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        self.0.extend(watch.map(Arc::downgrade));
    }

    fn wake(&mut self) {
        self.0.drain(..).filter_map(|watch| watch.upgrade()).for_each(|watch| watch.wake());
    }
}

impl Slot {
    fn is_needed(&self, now: Instant) -> bool {
        matches!(self.state, State::Loading(..))
            || (!self.is_spent && now - self.touched < ABANDONED_AFTER)
    }
}

impl Cache {
    pub(crate) fn new(budget_bytes: usize) -> Self {
        let (slots, crowded_out) = Default::default();
        Self { slots, budget_bytes, bytes: 0, loads: 0, crowded_out }
    }

    /// `None` unless it is ready. This is no use of it.
    pub(crate) fn peek(&self, key: Key) -> Option<Content> {
        match &self.slots.get(&key)?.state {
            State::Ready(content) => Some(content.clone()),
            _ => None,
        }
    }

    /// `None` unless its load has ended. A failure is given once.
    pub(crate) fn get(&mut self, key: Key, now: Instant) -> Option<Result<Content, Error>> {
        let slot = self.slots.to_back(&key)?;
        match &slot.state {
            State::Loading(..) => None,
            State::Ready(content) => {
                // An index is small, and quickly had again.
                (slot.touched, slot.is_spent) = (now, key.block.is_none());
                Some(Ok(content.clone()))
            }
            State::Failed(error) => {
                let failure = slot.is_needed(now).then(|| Err(error.clone()));
                self.remove(key);
                failure
            }
        }
    }

    pub(crate) fn mark_spent(&mut self, key: Key) {
        if let Some(slot) = self.slots.get_mut(&key) {
            slot.is_spent = true;
            self.crowded_out.wake();
        }
    }

    /// Has `watch` woken when it is worth asking for `key` again.
    pub(crate) fn wait_for(&mut self, key: Key, watch: Option<&Arc<Watch>>) {
        match self.slots.get_mut(&key).map(|slot| &mut slot.state) {
            Some(State::Loading(need, waiters)) => {
                *need = Need::Now;
                waiters.add(watch);
            }
            _ => self.crowded_out.add(watch),
        }
    }

    pub(crate) fn contains(&self, key: Key) -> bool {
        self.slots.contains_key(&key)
    }

    /// True if the caller is to load it, and then to [finish](Self::finish). Prefetching gets half the
    /// budget. An index, or a block that has no rival, is never refused for its size.
    pub(crate) fn begin(&mut self, key: Key, bytes: usize, need: Need, now: Instant) -> bool {
        if self.contains(key) || self.loads >= MAX_LOADS {
            return false;
        }
        let bytes = bytes.max(MIN_ENTRY_BYTES);
        let needed = self.slots.values().filter(|slot| slot.is_needed(now));
        let needed: usize = needed.map(|slot| slot.bytes).sum();
        let fits = match need {
            Need::Soon => needed + bytes <= self.budget_bytes / 2,
            Need::Now => needed + bytes <= self.budget_bytes || needed == 0 || key.block.is_none(),
        };
        if fits {
            let state = State::Loading(need, Waiters::default());
            self.slots.insert(key, Slot { state, bytes, touched: now, is_spent: false });
            (self.bytes, self.loads) = (self.bytes + bytes, self.loads + 1);
            self.evict(now);
        }
        fits
    }

    pub(crate) fn finish(&mut self, key: Key, outcome: Result<Content, Error>, now: Instant) {
        let Some(Slot { state: State::Loading(need, mut waiters), .. }) = self.remove(key) else {
            unreachable!("a load stays in the cache until it ends");
        };
        self.loads -= 1;
        waiters.wake();
        self.crowded_out.wake();
        let (bytes, state) = match outcome {
            Err(_) if need == Need::Soon => return,
            Err(error) => (0, State::Failed(error)),
            Ok(content) => (content.memory_bytes(), State::Ready(content)),
        };
        let bytes = bytes.max(MIN_ENTRY_BYTES);
        self.slots.insert(key, Slot { state, bytes, touched: now, is_spent: false });
        self.bytes += bytes;
        self.evict(now);
    }

    fn evict(&mut self, now: Instant) {
        while self.bytes > self.budget_bytes
            && let Some((&key, _)) = self.slots.iter().find(|(_, slot)| !slot.is_needed(now))
        {
            self.remove(key);
        }
    }

    fn remove(&mut self, key: Key) -> Option<Slot> {
        self.slots.remove(&key).inspect(|slot| self.bytes -= slot.bytes)
    }
}

impl Content {
    fn memory_bytes(&self) -> usize {
        match self {
            Self::Index(index) => index.memory_bytes(),
            Self::Block(block) => block.memory_bytes(),
        }
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    const SLOTS: usize = 4;

    fn key(block: usize) -> Key {
        let segment = SegmentName { start: 0, leader_epoch: 0, generation: 0, attempt: 0 };
        Key { partition: PartitionId { topic: Uuid::nil(), index: 0 }, segment, block: Some(block) }
    }

    fn load(cache: &mut Cache, block: usize, need: Need, now: Instant) -> bool {
        let may = cache.begin(key(block), 0, need, now);
        if may {
            cache.finish(key(block), Ok(Content::Index(Rc::default())), now);
        }
        assert!(cache.bytes <= SLOTS * MIN_ENTRY_BYTES);
        may
    }

    #[test]
    fn readers_wait_for_room_until_a_block_is_spent_or_abandoned() {
        let (mut cache, now) = (Cache::new(SLOTS * MIN_ENTRY_BYTES), Instant::now());
        assert_eq!([0, 1, 2].map(|it| load(&mut cache, it, Need::Soon, now)), [true, true, false]);
        assert_eq!([2, 3, 4].map(|it| load(&mut cache, it, Need::Now, now)), [true, true, false]);

        cache.mark_spent(key(1));
        assert_eq!([4, 5].map(|it| load(&mut cache, it, Need::Now, now)), [true, false]);
        assert_eq!([0, 1].map(|it| cache.contains(key(it))), [true, false]);
        assert!(load(&mut cache, 5, Need::Now, now + ABANDONED_AFTER));
    }

    #[test]
    fn a_failure_is_given_once_and_only_if_a_reader_waited() {
        let (mut cache, now) = (Cache::new(SLOTS * MIN_ENTRY_BYTES), Instant::now());
        assert!([0, 1].iter().all(|&it| cache.begin(key(it), 0, Need::Soon, now)));
        cache.wait_for(key(1), None);
        (0..2).for_each(|it| cache.finish(key(it), Err(Error::TimedOut), now));
        assert_eq!([0, 1, 1].map(|it| cache.get(key(it), now).is_some()), [false, true, false]);
        assert_eq!(cache.bytes, 0);
    }
}
