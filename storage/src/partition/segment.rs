//! One segment in a [`Summary`](super::Summary). It indexes and rolls where Kafka would.
//!
//! ```text
//! base offset i64, size u64, started i64, appended i64, max timestamp i64, its offset i64,
//! delete horizon i64, digest of offsets u64, last indexed position u64, last indexed timestamp i64,
//! offset index, time index, abort index, the offset after its last entry i64, open transactions
//! ```

use bytes::{Buf, BufMut};

use super::index::{Index, IndexKind, offset_entry, time_entry};
use super::transactions::Turn;
use super::{Aborted, Open, TRANSACTIONS_SINCE};
use crate::batch::{Header, Marker, NO_TIMESTAMP};
use crate::{BytePosition, LogSettings, Offset};

#[derive(Clone, Debug)]
pub(crate) struct Segment {
    pub(crate) base: Offset,
    /// Where the last batch ends. The file may be longer, or not yet that long.
    pub(crate) size: BytePosition,
    pub(crate) max_timestamp: i64,
    /// The last offset of the first batch with that timestamp.
    pub(crate) offset_of_max: Offset,
    /// The time of the first batch.
    pub(crate) started_ms: i64,
    /// When the last batch came, by the broker's clock.
    pub(crate) appended_ms: i64,
    /// The earliest of its batches', or else `i64::MAX`.
    pub(crate) delete_horizon_ms: i64,
    pub(crate) digest: Digest,
    last_indexed_position: BytePosition,
    last_indexed_timestamp: i64,
    /// The saved parts of the indexes describe the batches before this.
    pub(super) saved_through: BytePosition,
    pub(super) offsets: Index,
    pub(super) times: Index,
    pub(super) aborts: Index,
    /// The offset after the last marker in that index, and after the last in its saved part.
    pub(crate) aborts_until: Offset,
    pub(crate) saved_aborts_until: Offset,
    /// After its last batch. Once earlier segments are compacted, some may have no batch left.
    pub(crate) open: Open,
}

/// Of a segment's base offsets, which no CRC covers and which, once compacted, no longer follow
/// from each other. Changing any one changes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Digest(u64);

impl Digest {
    pub(crate) const MISMATCH: &str = "one of its batches has an offset that is not its own";

    pub(crate) fn add(&mut self, header: &Header) {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        self.0 = (self.0.rotate_left(26) ^ header.base_offset.0 as u64).wrapping_mul(ODD);
    }
}

impl Segment {
    pub(crate) fn new(base: Offset) -> Self {
        Self::after(Open::default(), base)
    }

    /// One that begins while these transactions are `open`.
    pub(crate) fn after(open: Open, base: Offset) -> Self {
        Self {
            base,
            size: BytePosition(0),
            max_timestamp: NO_TIMESTAMP,
            offset_of_max: base,
            started_ms: 0,
            appended_ms: 0,
            delete_horizon_ms: i64::MAX,
            digest: Digest::default(),
            last_indexed_position: BytePosition(0),
            last_indexed_timestamp: NO_TIMESTAMP,
            saved_through: BytePosition(0),
            offsets: Index::default(),
            times: Index::default(),
            aborts: Index::default(),
            aborts_until: Offset(0),
            saved_aborts_until: Offset(0),
            open,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.size == BytePosition(0)
    }

    /// How much of it no checkpoint covers.
    pub(crate) fn unsaved_bytes(&self) -> u64 {
        self.size.0 - self.saved_through.0
    }

    /// What its age is counted from.
    pub(crate) fn latest_ms(&self) -> i64 {
        if self.max_timestamp < 0 { self.appended_ms } else { self.max_timestamp }
    }

    /// Whether `header`'s batch must start a new segment. `seed` picks this segment's jitter.
    pub(crate) fn is_full(
        &self,
        header: &Header,
        settings: &LogSettings,
        seed: u64,
        now_ms: i64,
    ) -> bool {
        let max_lag_ms = settings.compaction.map_or(i64::MAX, |compaction| compaction.max_lag_ms);
        let segment_ms = settings.segment_ms.min(max_lag_ms);
        let jitter_ms = match settings.segment_jitter_ms.min(segment_ms) {
            ..=0 => 0,
            most => fastrand::Rng::with_seed(seed ^ self.base.0 as u64).i64(0..most),
        };
        let age_ms = time_of(header, now_ms).saturating_sub(self.started_ms);
        let reasons = [
            (self.size + header.size).0 > settings.segment_bytes,
            age_ms > segment_ms - jitter_ms,
            self.offsets.len() + IndexKind::Offsets.entry_bytes() > settings.index_bytes,
            // Sealing takes one more entry.
            self.times.len() + 2 * IndexKind::Times.entry_bytes() > settings.index_bytes,
            self.aborts.len() + IndexKind::Aborts.entry_bytes() > settings.index_bytes
                && self.aborts.len() > 0,
            header.last_offset() - self.base > i64::from(i32::MAX),
        ];
        !self.is_empty() && reasons.contains(&true)
    }

    pub(crate) fn add(
        &mut self,
        header: &Header,
        marker: Option<Marker>,
        position: BytePosition,
        index_interval_bytes: usize,
        now_ms: i64,
    ) -> Option<Turn> {
        if self.is_empty() {
            self.started_ms = time_of(header, now_ms);
        }
        self.appended_ms = now_ms;
        self.digest.add(header);
        if let Some(horizon) = header.delete_horizon() {
            self.delete_horizon_ms = self.delete_horizon_ms.min(horizon);
        }
        // An emptied batch keeps the timestamp of records that are gone.
        if header.max_timestamp > self.max_timestamp && header.record_count > 0 {
            self.max_timestamp = header.max_timestamp;
            self.offset_of_max = header.last_offset();
        }
        if position - self.last_indexed_position > index_interval_bytes {
            self.offsets.push(&offset_entry(header.last_offset() - self.base, position));
            self.last_indexed_position = position;
            self.index_max_timestamp();
        }
        self.size = position + header.size;

        let turn = self.open.add(header, marker, now_ms);
        if let Some(Turn::Ended { first_offset, commits: false }) = turn {
            let Header { producer_id, base_offset: marker, .. } = *header;
            let stable = self.open.first_offset().unwrap_or(header.next_offset());
            self.aborts.push(&Aborted { producer_id, first_offset, marker }.entry(stable));
            self.aborts_until = header.next_offset();
        }
        turn
    }

    /// A sealed segment's time index ends with its greatest timestamp.
    pub(crate) fn seal(&mut self) {
        self.index_max_timestamp();
    }

    pub(crate) fn index(&self, kind: IndexKind) -> &Index {
        match kind {
            IndexKind::Offsets => &self.offsets,
            IndexKind::Times => &self.times,
            IndexKind::Aborts => &self.aborts,
        }
    }

    /// Notes that the indexes of `earlier`, a copy of this segment, are now in their files.
    pub(crate) fn mark_saved(&mut self, earlier: &Self) {
        self.offsets.mark_saved(&earlier.offsets);
        self.times.mark_saved(&earlier.times);
        self.aborts.mark_saved(&earlier.aborts);
        self.saved_aborts_until = earlier.aborts_until;
        self.saved_through = earlier.size;
    }

    /// Notes that the file of this `kind` now holds the index of `rebuilt`, as may its sibling's.
    pub(crate) fn adopt(&mut self, rebuilt: &Self, kind: IndexKind) {
        if kind == IndexKind::Aborts {
            return self.aborts.replace_saved(&rebuilt.aborts);
        }
        self.offsets.replace_saved(&rebuilt.offsets);
        self.times.replace_saved(&rebuilt.times);
    }

    fn index_max_timestamp(&mut self) {
        if self.max_timestamp > self.last_indexed_timestamp {
            self.times.push(&time_entry(self.max_timestamp, self.offset_of_max - self.base));
            self.last_indexed_timestamp = self.max_timestamp;
        }
    }

    /// `end` is the offset after it.
    pub(super) fn is_possible(&self, end: Offset) -> bool {
        let within = self.base..=end;
        self.base.is_possible()
            && end.is_possible()
            && self.size.is_possible()
            && self.last_indexed_position <= self.size
            // A batch is longer than all its entries.
            && IndexKind::ALL.iter().all(|&kind| self.index(kind).len() as u64 <= self.size.0)
            && within.contains(&self.offset_of_max)
            && self.open.iter().all(|(_, open)| open.first_offset.is_possible())
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_i64(self.base.0);
        out.put_u64(self.size.0);
        out.put_i64(self.started_ms);
        out.put_i64(self.appended_ms);
        out.put_i64(self.max_timestamp);
        out.put_i64(self.offset_of_max.0);
        out.put_i64(self.delete_horizon_ms);
        out.put_u64(self.digest.0);
        out.put_u64(self.last_indexed_position.0);
        out.put_i64(self.last_indexed_timestamp);
        self.offsets.encode(out);
        self.times.encode(out);
        self.aborts.encode(out);
        out.put_i64(self.aborts_until.0);
        self.open.encode(out);
    }

    pub(super) fn decode(bytes: &mut &[u8], version: u32) -> Option<Self> {
        let base = Offset(bytes.try_get_i64().ok()?);
        let size = BytePosition(bytes.try_get_u64().ok()?);
        let mut segment = Self {
            size,
            saved_through: size,
            started_ms: bytes.try_get_i64().ok()?,
            appended_ms: bytes.try_get_i64().ok()?,
            max_timestamp: bytes.try_get_i64().ok()?,
            offset_of_max: Offset(bytes.try_get_i64().ok()?),
            delete_horizon_ms: bytes.try_get_i64().ok()?,
            digest: Digest(bytes.try_get_u64().ok()?),
            last_indexed_position: BytePosition(bytes.try_get_u64().ok()?),
            last_indexed_timestamp: bytes.try_get_i64().ok()?,
            offsets: Index::decode(bytes)?,
            times: Index::decode(bytes)?,
            ..Self::new(base)
        };
        if version >= TRANSACTIONS_SINCE {
            segment.aborts = Index::decode(bytes)?;
            segment.aborts_until = Offset(bytes.try_get_i64().ok()?);
            segment.saved_aborts_until = segment.aborts_until;
            segment.open = Open::decode(bytes)?;
        }
        Some(segment)
    }
}

/// A segment ages by its records' own clock, so replaying old records does not roll it.
fn time_of(header: &Header, now_ms: i64) -> i64 {
    if header.max_timestamp < 0 { now_ms } else { header.max_timestamp }
}
