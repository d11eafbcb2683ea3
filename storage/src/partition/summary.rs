//! All that a log knows about its batches without reading them.
//!
//! Appends and recovery both build it through [`Summary::add`], so it follows from the batches alone.
//!
//! ```text
//! end offset i64, swaps u64, segment count u32, segments, epochs, producers, damage, unsettled
//! ```

use std::ops::Range;

use bytes::{Buf, BufMut};

use super::epochs::Epochs;
use super::transactions::Unsettled;
use super::{Bounds, Damage, Open, Segment, TRANSACTIONS_SINCE};
use crate::batch::{Header, Marker};
use crate::producers::Producers;
use crate::units::is_possible_count;
use crate::{BytePosition, LogSettings, Offset};

/// How much a rewound summary leaves to be read again, at least.
const REREAD_BYTES: u64 = 8 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Summary {
    /// Never empty. The last is active, and has no file until something is written to it.
    segments: Vec<Segment>,
    end: Offset,
    /// How many of the cleaner's swaps it reflects.
    pub(crate) swaps: u64,
    pub(crate) epochs: Epochs,
    pub(crate) producers: Producers,
    pub(crate) damage: Damage,
    pub(crate) unsettled: Unsettled,
}

impl Summary {
    pub(crate) fn starting_at(start: Offset) -> Self {
        let (epochs, producers, damage, unsettled) = Default::default();
        Self {
            segments: vec![Segment::new(start)],
            end: start,
            swaps: 0,
            epochs,
            producers,
            damage,
            unsettled,
        }
    }

    pub(crate) fn start(&self) -> Offset {
        self.segments[0].base
    }

    /// The offset of the next batch.
    pub(crate) fn end(&self) -> Offset {
        self.end
    }

    pub(crate) fn segments(&self) -> &[Segment] {
        &self.segments
    }

    pub(crate) fn size_bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.size.0).sum()
    }

    pub(crate) fn active(&self) -> &Segment {
        self.segments.last().expect("a log has a segment")
    }

    /// The segment that holds `offset`, or the nearest.
    pub(crate) fn segment(&self, offset: Offset) -> &Segment {
        &self.segments[self.place_of(offset)]
    }

    pub(crate) fn segment_mut(&mut self, offset: Offset) -> &mut Segment {
        let place = self.place_of(offset);
        &mut self.segments[place]
    }

    /// The transactions that are open where the segment that holds `offset` starts. The first
    /// segment has none that matter.
    pub(crate) fn open_before(&self, offset: Offset) -> Open {
        self.segments[..self.place_of(offset)].last().map(|it| it.open.clone()).unwrap_or_default()
    }

    /// The segment that holds `offset`, and all after it.
    pub(crate) fn segments_from(&self, offset: Offset) -> &[Segment] {
        &self.segments[self.place_of(offset)..]
    }

    /// Like [`Self::segments_from`], each with the offset after it.
    pub(crate) fn spans_from(&self, offset: Offset) -> impl Iterator<Item = (&Segment, Offset)> {
        let segments = self.segments_from(offset);
        segments.iter().zip(segments[1..].iter().map(|next| next.base).chain([self.end]))
    }

    /// The offset after the segment that holds `offset`.
    pub(crate) fn end_of_segment(&self, offset: Offset) -> Offset {
        self.segments.get(self.place_of(offset) + 1).map_or(self.end, |next| next.base)
    }

    pub(crate) fn bases_covering(&self, offsets: Range<Offset>) -> Vec<Offset> {
        if offsets.is_empty() {
            return Vec::new();
        }
        let bases = self.segments_from(offsets.start).iter().map(|segment| segment.base);
        bases.take_while(|&base| base < offsets.end).collect()
    }

    /// Notes a batch at `position` in the active segment.
    pub(crate) fn add(
        &mut self,
        header: &Header,
        marker: Option<Marker>,
        position: BytePosition,
        settings: &LogSettings,
        now_ms: i64,
    ) {
        let active = self.segments.last_mut().expect("a log has a segment");
        if let Some(turn) =
            active.add(header, marker, position, settings.index_interval_bytes, now_ms)
        {
            self.unsettled.add(turn, header.base_offset);
        }
        self.epochs.record(header.leader_epoch, header.base_offset);
        self.producers.record(header, marker, now_ms);
        self.end = header.next_offset();
    }

    /// Forgets the producers that have written nothing after `idle_since_ms`, unless a transaction
    /// of theirs is open.
    pub(crate) fn expire_producers(&mut self, idle_since_ms: i64) {
        let open = &self.segments.last().expect("a log has a segment").open;
        self.producers.expire(idle_since_ms, |id| open.of(id).is_some());
    }

    /// Starts a segment at `base`, which is past the end only if records were lost.
    pub(crate) fn roll(&mut self, base: Offset) {
        let next = Segment::after(self.active().open.clone(), base);
        self.segments.pop_if(|active| active.is_empty());
        self.segments.last_mut().map(Segment::seal);
        self.segments.push(next);
        self.damage.add(self.end..base);
        self.end = base;
    }

    /// Drops the oldest sealed segments for as long as they are `gone`.
    pub(super) fn drop_oldest(&mut self, gone: impl Fn(Offset) -> bool) {
        let sealed = &self.segments[..self.segments.len() - 1];
        let count = sealed.iter().take_while(|segment| gone(segment.base)).count();
        self.segments.drain(..count);
        self.damage.remove(Offset(0)..self.start());
    }

    /// Drops the segments that `bounds` have removed, and the epochs of those that were deleted.
    /// Records that were only released still have readers, and replicas that may differ there.
    pub(crate) fn drop_removed(&mut self, bounds: &Bounds) {
        self.drop_oldest(|base| base < bounds.first_segment);
        self.epochs.forget_before(self.start().min(bounds.deleted_before));
    }

    /// Puts `cleaned` in place of the sealed segments from its base to `end`.
    pub(crate) fn swap(&mut self, cleaned: Segment, end: Offset) {
        let count_before = |offset| self.segments.partition_point(|segment| segment.base < offset);
        let replaced = count_before(cleaned.base)..count_before(end);
        self.damage.remove(cleaned.base..end);
        self.segments.splice(replaced, [cleaned]);
        self.swaps += 1;
    }

    /// As it was at the start of a segment well before `offset`, to be brought up to there by
    /// reading on. Producers regain the last batches that they have in that stretch. Any earlier one
    /// that is forgotten had fifteen more follow it, so it is unlikely to be sent again.
    pub(super) fn rewound(&self, offset: Offset) -> Self {
        let mut place = self.place_of(offset);
        let Segment { base, size, .. } = self.segments[place];
        let share = (offset - base) as f64 / (self.end_of_segment(offset) - base).max(1) as f64;
        let mut bytes = (size.0 as f64 * share.min(1.0)) as u64;
        while bytes < REREAD_BYTES && place > 0 {
            place -= 1;
            bytes += self.segments[place].size.0;
        }
        let mut rewound = self.clone();
        rewound.end = self.segments[place].base;
        let open = self.open_before(rewound.end);
        rewound.unsettled = self.unsettled.rewound(rewound.end, &open);
        rewound.segments.splice(place.., [Segment::after(open, rewound.end)]);
        rewound.producers.forget_from(rewound.end);
        rewound.recall(self);
        rewound
    }

    /// Takes from a longer summary of the same log what reading its batches again may not tell.
    pub(super) fn recall(&mut self, longer: &Self) {
        self.epochs = longer.epochs.before(self.end);
        self.damage.remove(self.end..Offset::MAX);
        longer.damage.within(Offset(0)..self.end).for_each(|known| _ = self.damage.add(known));
    }

    /// Applies what `bounds` record and this does not. False if it is too old for that.
    pub(super) fn catch_up(&mut self, bounds: &Bounds) -> bool {
        if self.active().base < bounds.settled_before() {
            return false;
        }
        if let Some(swap) = bounds.last_swap.as_ref().filter(|_| self.swaps + 1 == bounds.swaps) {
            self.swap(swap.segment.clone(), swap.end);
        }
        self.drop_removed(bounds);
        self.swaps == bounds.swaps
    }

    fn place_of(&self, offset: Offset) -> usize {
        self.segments.partition_point(|segment| segment.base <= offset).saturating_sub(1)
    }

    /// Whether batches could have built it. Its arithmetic relies on that.
    pub(super) fn is_possible(&self) -> bool {
        let ends = self.segments[1..].iter().map(|next| next.base).chain([self.end]);
        self.segments.iter().zip(ends).all(|(segment, end)| segment.is_possible(end))
            && is_possible_count(self.swaps)
            && self.epochs.is_possible(self.end)
            && self.damage.is_possible()
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_i64(self.end.0);
        out.put_u64(self.swaps);
        out.put_u32(self.segments.len() as u32);
        self.segments.iter().for_each(|segment| segment.encode(out));
        self.epochs.encode(out);
        self.producers.encode(out);
        self.damage.encode(out);
        self.unsettled.encode(out);
    }

    pub(super) fn decode(bytes: &mut &[u8], version: u32) -> Option<Self> {
        let end = Offset(bytes.try_get_i64().ok()?);
        let swaps = bytes.try_get_u64().ok()?;
        let count = bytes.try_get_u32().ok().filter(|&count| count > 0)?;
        let segments: Vec<_> =
            (0..count).map(|_| Segment::decode(bytes, version)).collect::<Option<_>>()?;
        let has_transactions = version >= TRANSACTIONS_SINCE;
        let (epochs, producers) = (Epochs::decode(bytes)?, Producers::decode(bytes, version)?);
        let damage = if version < 2 { Damage::default() } else { Damage::decode(bytes)? };
        let unsettled = match has_transactions {
            true => Unsettled::decode(bytes, &segments.last()?.open)?,
            false => Unsettled::default(),
        };
        Some(Self { segments, end, swaps, epochs, producers, damage, unsettled })
    }
}
