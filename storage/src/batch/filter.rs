//! Removes records from a batch. What stays keeps its offset, timestamp and sequence number, and
//! the batch keeps its range of offsets, its producer and its codec.

use std::ops::Range;

use super::codec::Levels;
use super::{
    Batch, Codec, HEADER_BYTES, Header, MAX_INFLATED_BYTES, Malformed, NO_TIMESTAMP, Record,
    TimestampType, record,
};
use crate::{LeaderEpoch, Offset};

/// The most that a record grows by when its timestamp is counted from another base.
const REBASING_BYTES: usize = 10;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Filtered {
    Unchanged,
    Emptied,
    Rewritten(Vec<u8>),
}

impl Batch<'_> {
    /// `horizon` is the delete horizon that the batch is to have if a tombstone or a marker stays in it.
    pub(crate) fn filter(
        &self,
        horizon: Option<i64>,
        keeps: impl Fn(&Record<'_>) -> bool,
    ) -> Result<Filtered, Malformed> {
        let old = &self.header;
        let records = old.codec().inflate(&self.bytes[HEADER_BYTES..])?;
        let mut new = *old;
        new.record_count = 0;
        let (mut verdicts, mut has_tombstone) = (Vec::new(), false);
        let (mut first_timestamp, mut max_timestamp) = (None, NO_TIMESTAMP);
        record::walk(old, &records, |record| {
            let is_kept = keeps(&record);
            verdicts.push(is_kept);
            if is_kept {
                new.record_count += 1;
                has_tombstone |= record.value.is_none() || old.is_control();
                first_timestamp.get_or_insert(record.timestamp);
                max_timestamp = max_timestamp.max(record.timestamp);
            }
        })?;
        let Some(first_timestamp) = first_timestamp else { return Ok(Filtered::Emptied) };

        // Wider deltas must not take the batch past what its readers will inflate.
        let may_rebase = records.len() + REBASING_BYTES * verdicts.len() <= MAX_INFLATED_BYTES;
        let horizon =
            horizon.filter(|&at| has_tombstone && (may_rebase || at == old.base_timestamp));
        if new.record_count == old.record_count && horizon == old.delete_horizon() {
            return Ok(Filtered::Unchanged);
        }
        if may_rebase {
            new.base_timestamp = first_timestamp;
        }
        new.set_delete_horizon(horizon);
        if old.timestamp_type() == TimestampType::CreateTime {
            new.max_timestamp = max_timestamp;
        }

        let (mut kept, mut verdicts) = (Vec::new(), verdicts.into_iter());
        record::walk(old, &records, |Record { offset, timestamp, key, value, headers }| {
            if verdicts.next() == Some(true) {
                let timestamp_delta = timestamp.wrapping_sub(new.base_timestamp);
                let offset_delta = (offset - new.base_offset) as i32;
                record::write(&mut kept, timestamp_delta, offset_delta, key, value, headers);
            }
        })?;
        let mut bytes = vec![0; HEADER_BYTES];
        new.codec().compress(&kept, Levels::default(), &mut bytes);
        new.seal(&bytes[HEADER_BYTES..]);
        bytes[..HEADER_BYTES].copy_from_slice(&new.encode());
        Ok(Filtered::Rewritten(bytes))
    }
}

impl Header {
    /// A whole batch that stands for `offsets`, of which there are at most 2³¹, and nothing else.
    pub(crate) fn filler(offsets: Range<Offset>, epoch: LeaderEpoch, max_timestamp: i64) -> Self {
        let mut header = Self::EMPTY;
        header.base_offset = offsets.start;
        header.last_offset_delta = (offsets.end - offsets.start - 1) as i32;
        (header.leader_epoch, header.max_timestamp) = (epoch, max_timestamp);
        header.seal(&[]);
        header
    }

    pub(crate) fn is_filler(&self) -> bool {
        self.record_count == 0 && !self.has_producer()
    }

    /// A whole batch with no records, which still stands for its offsets and its producer.
    pub(crate) fn emptied(mut self) -> [u8; HEADER_BYTES] {
        (self.record_count, self.base_timestamp) = (0, NO_TIMESTAMP);
        self.set_codec(Codec::None);
        self.set_delete_horizon(None);
        self.seal(&[]);
        self.encode()
    }
}
