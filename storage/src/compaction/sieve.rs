//! Which records outlast a pass.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Aborts, KeyMap};
use crate::Offset;
use crate::batch::{Batch, Filtered, Header, Malformed, Marker};
use crate::partition::Open;

/// So that markers which are held do not make a pass due at once.
const LEAST_HOLD_MS: i64 = 1_000;

pub(crate) struct Sieve {
    pub(crate) keys: KeyMap,
    /// Those among the dirty records. No others are left.
    pub(crate) aborts: Arc<Aborts>,
    /// As it was before this pass.
    pub(crate) first_dirty: Offset,
    /// Of the producers that the log remembers, by base offset.
    pub(crate) last_batches: BTreeSet<Offset>,
    pub(crate) tombstone_ms: i64,
    /// Starts afresh the delay of each marker that is due.
    pub(crate) holds_markers: bool,
}

impl Sieve {
    /// Moves `erased_before` past each marker that goes, and each tombstone that goes with no later
    /// record in its place. `open` is by the batches that were kept before this one.
    pub(super) fn sift(
        &self,
        batch: Batch<'_>,
        open: &Open,
        now_ms: i64,
        erased_before: &Cell<Offset>,
    ) -> Result<Filtered, Malformed> {
        let (header, end) = (batch.header(), self.keys.end());
        if header.base_offset >= end {
            return Ok(Filtered::Unchanged);
        }
        // A horizon on a dirty batch may be its producer's invention.
        let stamped = header.delete_horizon().filter(|_| header.next_offset() <= self.first_dirty);
        let are_tombstones_due = stamped.is_some_and(|horizon| horizon <= now_ms);
        // The delay starts once all the values that the batch deletes are gone.
        let fresh = (header.next_offset() <= end).then(|| now_ms.saturating_add(self.tombstone_ms));
        if header.is_control() {
            return match (open.of(header.producer_id), are_tombstones_due) {
                (Some(_), _) => batch.filter(None, |_| true),
                (None, false) => batch.filter(stamped.or(fresh), |_| true),
                (None, true) if self.holds_markers => {
                    batch.filter(fresh.max(Some(now_ms + LEAST_HOLD_MS)), |_| true)
                }
                (None, true) => {
                    erased_before.set(header.next_offset());
                    Ok(Filtered::Emptied)
                }
            };
        }
        if self.aborts.contains(header) {
            return Ok(Filtered::Emptied);
        }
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
        open: &mut Open,
        end: Offset,
        now_ms: i64,
    ) -> Result<bool, Malformed> {
        let (header, sifted) = (batch.header(), self.sift(batch, open, now_ms, &Cell::default())?);
        open.add(header, Marker::of(header, batch.bytes()), now_ms);
        Ok(match sifted {
            Filtered::Unchanged => false,
            Filtered::Emptied if header.record_count == 0 => {
                !self.pins(header) && header.next_offset() < end
            }
            Filtered::Emptied | Filtered::Rewritten(_) => true,
        })
    }
}
