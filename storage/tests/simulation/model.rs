//! What a partition should hold: a list of batches, and how many of them were promised.

use std::ops::Range;
use std::time::{Duration, Instant};

use bytes::{BufMut, Bytes};
use skidway_storage::batch::{Batch, Header, Validated};
use skidway_storage::{Found, LeaderEpoch, Offset, PartitionId};

/// The bound of every timed append.
pub(crate) const TIMED_BOUND: Duration = Duration::from_millis(25);

pub(crate) struct Entry {
    /// `None` for the empty batch that stands in for a gap.
    pub(crate) sent: Option<Validated>,
    pub(crate) header: Header,
    pub(crate) bytes: Bytes,
    is_synced: bool,
    acknowledged_at: Option<Instant>,
}

/// How far the making or the removal of the partition's directory is known to have got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presence {
    Absent,
    Creating,
    Present,
    Deleting,
}

pub(crate) struct Model {
    pub(crate) id: PartitionId,
    pub(crate) presence: Presence,
    pub(crate) epoch: LeaderEpoch,
    pub(crate) entries: Vec<Entry>,
    /// Both are as the last reset left them. One that is under way may or may not take effect.
    pub(crate) start: Offset,
    pub(crate) erased_before: Offset,
    pub(crate) resetting: Option<(Offset, Offset)>,
    /// No record from here on was ever committed.
    pub(crate) once_committed: Offset,
    /// How many must outlast kill -9, and how many a power cut too.
    acknowledged: usize,
    durable: usize,
    /// Set during a truncation, when an acknowledgement promises nothing past this.
    kept: Option<usize>,
}

impl Model {
    pub(crate) fn new(id: PartitionId) -> Self {
        Self {
            id,
            presence: Presence::Absent,
            epoch: LeaderEpoch(0),
            entries: Vec::new(),
            start: Offset(0),
            erased_before: Offset(0),
            resetting: None,
            once_committed: Offset(0),
            acknowledged: 0,
            durable: 0,
            kept: None,
        }
    }

    pub(crate) fn end(&self) -> Offset {
        self.entries.last().map_or(self.start, |entry| entry.header.next_offset())
    }

    /// How many batches end at or before `offset`.
    pub(crate) fn count_before(&self, offset: Offset) -> usize {
        self.entries.partition_point(|entry| entry.header.next_offset() <= offset)
    }

    /// Gives the batch as the log must hold it, which is `gap` offsets past the end.
    pub(crate) fn append(&mut self, sent: Validated, gap: i64, is_synced: bool) -> Bytes {
        let (end, mut bytes) = (self.end(), Vec::new());
        sent.write_to(&mut bytes, end + gap, self.epoch);
        if gap > 0 {
            self.push(
                None,
                filler(end..end + gap, self.epoch, sent.header().max_timestamp),
                is_synced,
            );
        }
        let bytes = Bytes::from(bytes);
        self.push(Some(sent), bytes.clone(), is_synced);
        bytes
    }

    fn push(&mut self, sent: Option<Validated>, bytes: Bytes, is_synced: bool) {
        let header = Header::parse(&bytes).unwrap();
        self.entries.push(Entry { sent, header, bytes, is_synced, acknowledged_at: None });
    }

    /// Notes that a producer or a reader has been told of the batches before `end`.
    pub(crate) fn acknowledge(&mut self, end: Offset, now: Instant) {
        for count in
            self.acknowledged + 1..=self.count_before(end).min(self.kept.unwrap_or(usize::MAX))
        {
            let entry = &mut self.entries[count - 1];
            entry.acknowledged_at.get_or_insert(now);
            self.acknowledged = count;
            self.durable = if entry.is_synced { count } else { self.durable };
        }
    }

    /// Releases the batches that end past `end` from every promise.
    pub(crate) fn begin_truncation(&mut self, end: Offset) {
        let kept = self.count_before(end);
        self.kept = Some(kept);
        self.acknowledged = self.acknowledged.min(kept);
        self.durable = self.durable.min(kept);
        self.entries[kept..].iter_mut().for_each(|entry| entry.acknowledged_at = None);
    }

    /// Says that exactly the first `count` batches are there, and synced.
    pub(crate) fn settle(&mut self, count: usize) {
        self.entries.truncate(count);
        self.once_committed = self.once_committed.min(self.end());
        (self.acknowledged, self.durable, self.kept) = (count, count, None);
    }

    pub(crate) fn finish_reset(&mut self) {
        (self.start, self.erased_before) = self.resetting.take().unwrap();
        self.once_committed = self.start;
        self.settle(0);
    }

    pub(crate) fn lose_unsynced(&mut self) {
        self.acknowledged = self.durable;
    }

    /// Checks what a restart found, which then becomes the truth.
    pub(crate) fn recovered(&mut self, found: &[Bytes]) {
        assert!(found.len() >= self.acknowledged, "an acknowledged batch is lost");
        assert!(found.len() <= self.entries.len(), "a batch came back from the dead");
        let same = found.iter().zip(&self.entries).all(|(found, entry)| *found == entry.bytes);
        assert!(same, "the log is not a prefix of what was appended");

        let lost = self.entries[found.len()..].iter().filter_map(|entry| entry.acknowledged_at);
        if let Some((first, last)) = lost.clone().min().zip(lost.max()) {
            assert!(last - first <= TIMED_BOUND, "{:?} of timed appends are lost", last - first);
        }
        self.settle(found.len());
    }

    pub(crate) fn by_producer(&self, id: i64) -> impl Iterator<Item = &Entry> {
        self.entries.iter().rev().filter(move |entry| entry.header.producer_id == id)
    }

    pub(crate) fn latest_by_time(&self, end: Offset) -> Option<Found> {
        let greatest = self.with_records(end).map(|entry| entry.header.max_timestamp).max()?;
        self.first_at_or_after(greatest, end)
    }

    fn with_records(&self, end: Offset) -> impl Iterator<Item = &Entry> {
        self.entries[..self.count_before(end)].iter().filter(|entry| entry.sent.is_some())
    }

    pub(crate) fn first_at_or_after(&self, wanted: i64, end: Offset) -> Option<Found> {
        let entry = self.with_records(end).find(|entry| entry.header.max_timestamp >= wanted)?;
        let found =
            Batch::parse(&entry.bytes).unwrap().first_at_or_after(Offset(0), wanted).unwrap();
        found.map(|(offset, timestamp)| Found {
            offset,
            timestamp,
            epoch: entry.header.leader_epoch,
        })
    }

    pub(crate) fn end_of_epoch(&self, epoch: LeaderEpoch) -> Offset {
        let later = self.entries.iter().find(|entry| entry.header.leader_epoch > epoch);
        later.map_or(self.end(), |entry| entry.header.base_offset)
    }
}

/// A batch with no records and no producer, laid out as Kafka's documentation has it.
pub(crate) fn filler(offsets: Range<Offset>, epoch: LeaderEpoch, max_timestamp: i64) -> Bytes {
    let mut covered = Vec::new();
    covered.put_i16(0);
    covered.put_i32((offsets.end - offsets.start - 1) as i32);
    covered.put_i64(-1);
    covered.put_i64(max_timestamp);
    covered.put_bytes(0xff, 8 + 2 + 4);
    covered.put_i32(0);
    let mut bytes = Vec::new();
    bytes.put_i64(offsets.start.0);
    bytes.put_i32(49);
    bytes.put_i32(epoch.0);
    bytes.put_i8(2);
    bytes.put_u32(crc32c::crc32c(&covered));
    [bytes, covered].concat().into()
}
