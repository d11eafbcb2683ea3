//! A log's batches in order, as Kafka would find them at its next start.

use anyhow::{Result, bail};
use skidway_storage::Offset;
use skidway_storage::batch::{Batch, Header};

use super::reader::{Entry, Fault, Reader};
use super::segments::{MAX_SEGMENT_SPAN, Segment};

pub(crate) enum Step {
    /// [`Batches::batch`] has it.
    Batch(Header),
    End,
    /// Nothing further may be asked for.
    Fault(Fault),
}

pub(crate) struct Batches<'a> {
    segments: &'a [Segment],
    /// The next to be opened.
    next: usize,
    reader: Option<Reader>,
    start: Offset,
    end: Offset,
    /// Segments before this have been replaced by a swap.
    replaced_before: Offset,
    /// Of the segments that have been read or passed over.
    finished_bytes: u64,
    /// The zeros after the last batch.
    padding: Option<Fault>,
}

impl<'a> Batches<'a> {
    /// Gives the batches that have an offset from `start` on.
    pub(crate) fn new(segments: &'a [Segment], start: Offset) -> Self {
        let is_deleted = |pair: &&[Segment]| !pair[0].is_swap && pair[1].base <= start;
        let next = segments.windows(2).take_while(is_deleted).count();
        let finished_bytes = segments[..next].iter().map(|segment| segment.bytes).sum();
        let (end, replaced_before, padding) = Default::default();
        Self { segments, next, reader: None, start, end, replaced_before, finished_bytes, padding }
    }

    /// The same, of one segment from `position` on.
    pub(crate) fn within(segment: &'a Segment, position: u64, start: Offset) -> Result<Self> {
        let mut reader = Reader::open(&segment.path)?;
        reader.skip_to(position)?;
        let whole = Self::new(std::slice::from_ref(segment), start);
        Ok(Self { next: 1, reader: Some(reader), end: segment.base, ..whole })
    }

    /// The offset after the last batch, or the base of the last segment opened if that is later.
    pub(crate) fn end(&self) -> Offset {
        self.end
    }

    /// The one that the last batch came from.
    pub(crate) fn segment(&self) -> &'a Segment {
        &self.segments[self.next - 1]
    }

    /// Zeros at the log's end, for a log that Kafka never preallocates.
    pub(crate) fn take_padding(&mut self) -> Option<Fault> {
        self.padding.take()
    }

    pub(crate) fn bytes_read(&self) -> u64 {
        self.finished_bytes + self.reader.as_ref().map_or(0, |reader| reader.next_position)
    }

    pub(crate) fn batch(&self) -> Batch<'_> {
        self.reader().batch()
    }

    /// About the last batch.
    pub(crate) fn fault(&self, cause: impl ToString) -> Fault {
        self.reader().fault(cause, false)
    }

    pub(crate) fn next(&mut self) -> Result<Step> {
        loop {
            let Some(reader) = &mut self.reader else {
                let Some(segment) = self.segments.get(self.next) else { return Ok(Step::End) };
                self.next += 1;
                if segment.base < self.replaced_before {
                    self.finished_bytes += segment.bytes;
                } else {
                    self.reader = Some(Reader::open(&segment.path)?);
                    self.end = self.end.max(segment.base);
                }
                continue;
            };
            match reader.next()? {
                Entry::Batch(header) => {
                    if let Err(cause) = self.check_offsets(&header) {
                        return Ok(Step::Fault(self.fault(cause)));
                    }
                    (self.end, self.padding) = (header.next_offset(), None);
                    if self.end > self.start {
                        return Ok(Step::Batch(header));
                    }
                }
                Entry::Old { offset, .. } if offset < self.start => {}
                Entry::Old { offset, magic } => bail!(
                    "{:?} has offset {offset} in message format v{magic}, and Skidway stores only \
                     v2; have Kafka delete the old records, or copy the topic with MirrorMaker 2",
                    reader.path()
                ),
                Entry::Fault(mut fault) => {
                    let offsets = self.end..=self.segment().base + MAX_SEGMENT_SPAN;
                    fault.is_last = fault.is_last
                        && !self.has_later_data()
                        && !self.reader().may_hide_batch(offsets)?;
                    return Ok(Step::Fault(fault));
                }
                Entry::Zeros => {
                    // Kafka trims a preallocated segment as it rolls. A power cut can undo that,
                    // but then the next segment still begins where the batches end.
                    let later = &self.segments[self.next..];
                    let is_joined = later.binary_search_by_key(&self.end, |it| it.base).is_ok();
                    if !is_joined && self.has_later_data() {
                        return Ok(Step::Fault(self.reader().zeros(false)));
                    }
                    self.padding = Some(self.reader().zeros(true));
                    self.close_segment();
                }
                Entry::End => self.close_segment(),
            }
        }
    }

    /// An empty segment counts too, if Kafka must have had more records to roll there.
    fn has_later_data(&self) -> bool {
        self.segments[self.next..].iter().any(|it| it.bytes > 0 || it.base > self.end)
    }

    fn close_segment(&mut self) {
        if self.segment().is_swap {
            self.replaced_before = self.end;
        }
        self.finished_bytes += self.segment().bytes;
        self.reader = None;
    }

    /// No CRC covers a base offset.
    fn check_offsets(&self, header: &Header) -> Result<(), String> {
        let (found, due) = (header.base_offset, self.end);
        let is_near = header.last_offset() - self.segment().base <= MAX_SEGMENT_SPAN;
        match found >= due && is_near {
            true => Ok(()),
            false => Err(format!("a batch has offset {found}, which cannot follow {due}")),
        }
    }

    fn reader(&self) -> &Reader {
        self.reader.as_ref().expect("a batch has just been read")
    }
}
