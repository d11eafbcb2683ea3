//! Which records outlast a pass.

use std::cell::Cell;
use std::collections::BTreeSet;

use super::KeyMap;
use crate::Offset;
use crate::batch::{Batch, Filtered, Header, Malformed};

pub(crate) struct Sieve {
    pub(crate) keys: KeyMap,
    /// As it was before this pass.
    pub(crate) first_dirty: Offset,
    /// Of the producers that the log remembers, by base offset.
    pub(crate) last_batches: BTreeSet<Offset>,
    pub(crate) tombstone_ms: i64,
}

impl Sieve {
    /// Moves `erased_before` past each tombstone that goes with no later record in its place.
    pub(super) fn sift(
        &self,
        batch: Batch<'_>,
        now_ms: i64,
        erased_before: &Cell<Offset>,
    ) -> Result<Filtered, Malformed> {
        let (header, end) = (batch.header(), self.keys.end());
        if header.base_offset >= end || !header.is_compactable() {
            return Ok(Filtered::Unchanged);
        }
        // A horizon on a dirty batch may be its producer's invention.
        let stamped = header.delete_horizon().filter(|_| header.next_offset() <= self.first_dirty);
        let are_tombstones_due = stamped.is_some_and(|horizon| horizon <= now_ms);
        // The delay starts once all the values that the batch deletes are gone.
        let fresh = (header.next_offset() <= end).then(|| now_ms.saturating_add(self.tombstone_ms));
        batch.filter(stamped.or(fresh), |record| match record.key {
            _ if record.offset >= end => true,
            // As in Kafka. It is from before the topic was compacted.
            None => false,
            Some(key) if self.keys.has_later(key, record.offset) => false,
            Some(_) if record.value.is_none() && are_tombstones_due => {
                erased_before.set(record.offset + 1);
                false
            }
            Some(_) => true,
        })
    }

    /// Whether the batch stays even when empty, so that its producer's state follows from the log.
    pub(super) fn pins(&self, header: &Header) -> bool {
        self.last_batches.contains(&header.base_offset)
    }

    /// Whether a segment that ends at `end` is worth rewriting for this batch of it.
    pub(crate) fn changes(
        &self,
        batch: Batch<'_>,
        end: Offset,
        now_ms: i64,
    ) -> Result<bool, Malformed> {
        let header = batch.header();
        Ok(match self.sift(batch, now_ms, &Cell::default())? {
            Filtered::Unchanged => false,
            Filtered::Emptied if header.record_count == 0 => {
                !self.pins(header) && header.next_offset() < end
            }
            Filtered::Emptied | Filtered::Rewritten(_) => true,
        })
    }
}
