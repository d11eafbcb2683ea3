//! The latest offset of each key, in a fixed amount of memory.
//!
//! A key is known by its 128-bit SipHash under a secret that is new for each pass. So two keys are
//! not confused by chance, and no producer can choose two that are.

use siphasher::sip128::SipHasher13;

use super::Aborts;
use crate::Offset;
use crate::batch::{Batch, Malformed};

/// A hash, then the offset after its key's latest record. That is 0 in a free slot, so the table
/// starts as pages that were never touched.
type Slot = [u64; 3];

pub(crate) struct KeyMap {
    hasher: SipHasher13,
    slots: Vec<Slot>,
    /// How many more keys it takes. A tenth of the slots stay free, to keep searches short.
    room: usize,
    end: Offset,
    is_full: bool,
}

impl KeyMap {
    /// For up to `records` records from `start` on. Whatever the budget, it takes one key.
    pub(crate) fn new(
        start: Offset,
        records: usize,
        budget_bytes: usize,
        secret: [u64; 2],
    ) -> Self {
        let slots = (budget_bytes / size_of::<Slot>()).min(records.saturating_mul(2)).max(2);
        Self {
            hasher: SipHasher13::new_with_keys(secret[0], secret[1]),
            slots: vec![[0; 3]; slots],
            room: slots - slots.div_ceil(10),
            end: start,
            is_full: false,
        }
    }

    /// It has taken the records before this, which may lie inside a batch.
    pub(crate) fn end(&self) -> Offset {
        self.end
    }

    pub(crate) fn is_full(&self) -> bool {
        self.is_full
    }

    /// Takes as many as fit of the next batch's records.
    pub(crate) fn add(&mut self, batch: Batch<'_>, aborts: &Aborts) -> Result<(), Malformed> {
        let header = batch.header();
        if self.is_full || header.next_offset() <= self.end {
            return Ok(());
        }
        if !header.is_control() && !aborts.contains(header) {
            batch.for_each_record(|record| {
                if let Some(key) = record.key.filter(|_| record.offset >= self.end && !self.is_full)
                {
                    self.insert(key, record.offset);
                }
            })?;
        }
        if !self.is_full {
            self.end = header.next_offset();
        }
        Ok(())
    }

    pub(super) fn has_later(&self, key: &[u8], offset: Offset) -> bool {
        let (place, _) = self.find(key);
        self.slots[place][2] > offset.0 as u64 + 1
    }

    fn insert(&mut self, key: &[u8], offset: Offset) {
        let (place, [low, high]) = self.find(key);
        let is_new = self.slots[place][2] == 0;
        if is_new && self.room == 0 {
            (self.is_full, self.end) = (true, offset);
            return;
        }
        self.room -= usize::from(is_new);
        self.slots[place] = [low, high, offset.0 as u64 + 1];
    }

    /// The slot that `key` has or would take, and its hash.
    fn find(&self, key: &[u8]) -> (usize, [u64; 2]) {
        let hash: [u64; 2] = self.hasher.hash(key).as_u64().into();
        let mut place = (hash[0] % self.slots.len() as u64) as usize;
        while self.slots[place][2] != 0 && self.slots[place][..2] != hash {
            place = if place + 1 == self.slots.len() { 0 } else { place + 1 };
        }
        (place, hash)
    }
}
