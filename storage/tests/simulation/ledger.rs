//! What a partition may hold once records can be removed: every record that was appended, and the
//! rules that excuse one's absence.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use bytes::Bytes;
use skidway_storage::Offset;
use skidway_storage::batch::{Batch, Header, Validated};

pub(crate) const RETENTION_MS: i64 = 4000;
pub(crate) const TOMBSTONE_MS: i64 = 1500;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub(crate) timestamp: i64,
    pub(crate) key: Option<Vec<u8>>,
    pub(crate) value: Option<Vec<u8>>,
}

pub(crate) fn records_in(batches: &[Bytes]) -> BTreeMap<i64, Record> {
    let mut records = BTreeMap::new();
    for batch in batches.iter().map(|bytes| Batch::parse(bytes).unwrap()) {
        batch.verify_crc().unwrap();
        let visited = batch.for_each_record(|record| {
            let (key, value) = (record.key.map(Vec::from), record.value.map(Vec::from));
            records.insert(record.offset.0, Record { timestamp: record.timestamp, key, value });
        });
        visited.unwrap();
    }
    records
}

pub(crate) struct Line {
    pub(crate) record: Record,
    /// As it was sent, with its place in the log.
    batch: (Validated, Header),
    appended_ms: i64,
    /// A later record had its key, though a truncation has since taken that one.
    was_replaced: bool,
    /// A reader has missed it, or a later one with its key, so it must never be seen again.
    is_gone: bool,
}

#[derive(Default)]
pub(crate) struct Ledger {
    /// By offset.
    pub(crate) lines: Vec<Line>,
    /// How many must outlast kill -9, and how many a power cut too.
    pub(crate) acknowledged: usize,
    pub(crate) durable: usize,
    /// The greatest start that has been seen, and the greatest that has been asked for.
    start: i64,
    pub(crate) deleted_before: i64,
    /// The greatest high watermark that these records have had. Nothing past it may be removed, or
    /// be the reason for a removal.
    pub(crate) committed: Rc<Cell<usize>>,
    /// Which settings the log has ever had.
    pub(crate) compacts: bool,
    pub(crate) expires_by_time: bool,
    pub(crate) expires_by_size: bool,
}

impl Ledger {
    pub(crate) fn end(&self) -> i64 {
        self.lines.len() as i64
    }

    pub(crate) fn append(&mut self, sent: &Validated, now_ms: i64) {
        let mut bytes = Vec::new();
        sent.write_to(&mut bytes, Offset(self.end()), Default::default());
        let header = Header::parse(&bytes).unwrap();
        self.lines.extend(records_in(&[bytes.into()]).into_values().map(|record| Line {
            record,
            batch: (sent.clone(), header),
            appended_ms: now_ms,
            was_replaced: false,
            is_gone: false,
        }));
    }

    /// The end of the batch that holds `offset`.
    pub(crate) fn batch_end(&self, offset: i64) -> Offset {
        self.lines
            .get(offset as usize)
            .map_or(Offset(self.end()), |line| line.batch.1.next_offset())
    }

    pub(crate) fn last_batch_of(&self, producer: i64) -> Option<(Validated, Header)> {
        let mut batches = self.lines.iter().map(|line| &line.batch);
        batches.rfind(|(_, header)| header.producer_id == producer).cloned()
    }

    pub(crate) fn is_replaced(&self, offset: usize) -> bool {
        let line = &self.lines[offset];
        let mut later = self.lines.iter().take(self.committed.get()).skip(offset + 1);
        line.was_replaced || later.any(|later| later.record.key == line.record.key)
    }

    fn may_be_compacted(&self, offset: usize, now_ms: i64) -> bool {
        let Line { record, appended_ms, .. } = &self.lines[offset];
        let is_old_tombstone = record.value.is_none() && now_ms - appended_ms >= TOMBSTONE_MS;
        self.compacts
            && offset < self.committed.get()
            && (is_old_tombstone || self.is_replaced(offset))
    }

    pub(crate) fn saw_start(&mut self, start: Offset, now_ms: i64) {
        assert!(start.0 >= self.start, "the start fell back from {} to {start}", self.start);
        assert!(start.0 <= self.committed.get() as i64, "uncommitted records were deleted");
        for offset in self.start.max(self.deleted_before)..start.0 {
            let age_ms = now_ms - self.lines[offset as usize].record.timestamp;
            let is_old = age_ms > RETENTION_MS || self.may_be_compacted(offset as usize, now_ms);
            let is_expired = self.expires_by_size || (self.expires_by_time && is_old);
            assert!(is_expired, "offset {offset} was deleted early");
        }
        self.start = start.0;
    }

    /// Checks one read, which came from one state of the log.
    pub(crate) fn saw(
        &mut self,
        from: Offset,
        next: Offset,
        batches: &[Bytes],
        erased_before: Offset,
        now_ms: i64,
    ) {
        let found = records_in(batches);
        for offset in (from.0..next.0).filter(|offset| !found.contains_key(offset)) {
            let offset = offset as usize;
            assert!(self.may_be_compacted(offset, now_ms), "offset {offset} is lost");
            let is_recorded = (offset as i64) < erased_before.0;
            assert!(is_recorded || self.is_replaced(offset), "tombstone {offset} went unrecorded");
            let key = self.lines[offset].record.key.clone();
            let earlier = self.lines[..=offset].iter_mut();
            earlier.filter(|line| line.record.key == key).for_each(|line| line.is_gone = true);
        }
        for (&offset, record) in found.range(from.0..) {
            let line = &self.lines[offset as usize];
            assert_eq!(*record, line.record, "at offset {offset}");
            assert!(!line.is_gone, "offset {offset} is back, or has outlasted a later one");
        }
        for header in batches.iter().map(|batch| Header::parse(batch).unwrap()) {
            let kept = |h: Header| (h.base_offset, h.next_offset(), h.producer_id, h.base_sequence);
            assert_eq!(kept(header), kept(self.lines[header.base_offset.0 as usize].batch.1));
        }
    }

    /// Releases from every promise what a truncation at `end` may take.
    pub(crate) fn begin_truncation(&mut self, end: i64, now_ms: i64) {
        (0..self.lines.len()).for_each(|at| self.lines[at].was_replaced = self.is_replaced(at));
        let must_stay = |&at: &usize| {
            self.lines[at].batch.1.next_offset().0 <= end
                && !self.may_be_compacted(at, now_ms + 1000)
        };
        let kept = (0..self.lines.len()).rfind(must_stay).map_or(0, |last| last + 1);
        (self.acknowledged, self.durable) = (self.acknowledged.min(kept), self.durable.min(kept));
    }

    /// Checks the end that a start or a truncation left, which then becomes the truth.
    pub(crate) fn ends_at(&mut self, end: Offset) {
        let end = end.0 as usize;
        assert!(end >= self.acknowledged, "the end fell back from {} to {end}", self.acknowledged);
        assert!(end <= self.lines.len(), "offsets were skipped");
        self.lines.truncate(end);
        self.committed.update(|committed| committed.min(end));
        (self.acknowledged, self.durable) = (end, end);
    }
}
