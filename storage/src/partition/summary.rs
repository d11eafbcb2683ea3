//! All that a log knows about its batches without reading them.
//!
//! Appends and recovery both build it through [`Summary::add`], so it follows from the batches alone.
//!
//! ```text
//! end offset i64, segment count u32, segments, epochs, producers
//! ```

use std::ops::Range;

use bytes::{Buf, BufMut};

use super::Segment;
use super::epochs::Epochs;
use crate::batch::Header;
use crate::producers::Producers;
use crate::{BytePosition, LogSettings, Offset};

#[derive(Debug)]
pub(crate) struct Summary {
    /// Never empty. The last is active, and has no file until something is written to it.
    segments: Vec<Segment>,
    end: Offset,
    pub(crate) epochs: Epochs,
    pub(crate) producers: Producers,
}

impl Summary {
    pub(crate) fn starting_at(start: Offset) -> Self {
        let (epochs, producers) = Default::default();
        Self { segments: vec![Segment::new(start)], end: start, epochs, producers }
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

    /// The segment that holds `offset`, and all after it.
    pub(crate) fn segments_from(&self, offset: Offset) -> &[Segment] {
        &self.segments[self.place_of(offset)..]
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
        position: BytePosition,
        settings: &LogSettings,
        now_ms: i64,
    ) {
        let active = self.segments.last_mut().expect("a log has a segment");
        active.add(header, position, settings.index_interval_bytes, now_ms);
        self.epochs.record(header.leader_epoch, header.base_offset);
        self.producers.record(header, now_ms);
        self.end = header.next_offset();
    }

    /// Starts a segment at `base`, which is past the end only if records were lost.
    pub(crate) fn roll(&mut self, base: Offset) {
        self.segments.pop_if(|active| active.is_empty());
        self.segments.last_mut().map(Segment::seal);
        self.segments.push(Segment::new(base));
        self.end = base;
    }

    /// Drops the oldest sealed segments for as long as they are `gone`.
    pub(crate) fn drop_oldest(&mut self, gone: impl Fn(Offset) -> bool) {
        let sealed = &self.segments[..self.segments.len() - 1];
        let count = sealed.iter().take_while(|segment| gone(segment.base)).count();
        self.segments.drain(..count);
    }

    fn place_of(&self, offset: Offset) -> usize {
        self.segments.partition_point(|segment| segment.base <= offset).saturating_sub(1)
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_i64(self.end.0);
        out.put_u32(self.segments.len() as u32);
        self.segments.iter().for_each(|segment| segment.encode(out));
        self.epochs.encode(out);
        self.producers.encode(out);
    }

    pub(super) fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let end = Offset(bytes.try_get_i64().ok()?);
        let count = bytes.try_get_u32().ok().filter(|&count| count > 0)?;
        let segments = (0..count).map(|_| Segment::decode(bytes)).collect::<Option<_>>()?;
        let (epochs, producers) = (Epochs::decode(bytes)?, Producers::decode(bytes)?);
        Some(Self { segments, end, epochs, producers })
    }
}
