//! Admits a producer's batch to a topic, or refuses it with the error that Kafka would give.
//!
//! Whatever is admitted can be read back: its records are well formed and numbered from 0 without
//! a gap, and its header tells the truth about them. The producer's bytes are kept, not copied,
//! unless the topic wants another codec or the records themselves must be corrected.

mod envelope;
mod rejection;
#[cfg(test)]
mod tests;

use bytes::{BufMut, Bytes};

use self::rejection::{Fault, Faults};
pub use self::rejection::{MAX_RECORD_ERRORS, RecordError, Rejection};
use super::codec::Levels;
use super::{
    Codec, HEADER_BYTES, Header, MAX_INFLATED_BYTES, Malformed, NO_TIMESTAMP, Record,
    TimestampType, record,
};
use crate::{LeaderEpoch, Offset};

const BRIEF_INFLATION_BYTES: usize = 8 << 20;
const BRIEF_REWRITE_BYTES: usize = 128 << 10;
const BRIEF_ZSTD_LEVEL: i32 = 9;

/// What a topic, and the request's version, ask of a batch. The default asks nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    /// Holds for the batch both as sent and as stored.
    pub max_batch_bytes: usize,
    /// `None` keeps the producer's.
    pub codec: Option<Codec>,
    /// 1 to 9, or -1 for gzip's default.
    pub gzip_level: i32,
    pub zstd_level: i32,
    pub timestamp_type: TimestampType,
    /// How far a producer's timestamp may lie behind the broker's clock.
    pub timestamp_before_max_ms: i64,
    /// How far it may lie ahead.
    pub timestamp_after_max_ms: i64,
    /// Set for a compacted topic.
    pub require_keys: bool,
    /// Whether the producer may send zstd, which it may from version 7 of Produce.
    pub allow_zstd: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            max_batch_bytes: usize::MAX,
            codec: None,
            gzip_level: Levels::default().gzip,
            zstd_level: Levels::default().zstd,
            timestamp_type: TimestampType::CreateTime,
            timestamp_before_max_ms: i64::MAX,
            timestamp_after_max_ms: i64::MAX,
            require_keys: false,
            allow_zstd: true,
        }
    }
}

impl Rules {
    fn check_size(&self, size: usize) -> Result<(), Rejection> {
        let max = self.max_batch_bytes;
        if size > max {
            let message = format!("the batch takes {size} bytes, and max.message.bytes is {max}");
            return Err(Rejection::TooLarge { message });
        }
        Ok(())
    }

    /// Kafka means to refuse a producer's LogAppendTime mark, but notices it only when it has no
    /// timestamp to check. Tools that copy whole batches get by on that.
    fn refuses_mark(&self, sent: &Header) -> bool {
        sent.timestamp_type() == TimestampType::LogAppendTime
            && (self.timestamp_type == TimestampType::LogAppendTime
                || sent.max_timestamp == NO_TIMESTAMP)
    }

    #[inline]
    fn fault(&self, record: &Record<'_>, mark_refused: bool, now_ms: i64) -> Option<Fault> {
        let timestamp = record.timestamp;
        if self.require_keys && record.key.is_none() {
            Some(Fault::NoKey)
        } else if mark_refused {
            Some(Fault::LogAppendTime)
        } else if self.timestamp_type == TimestampType::CreateTime && timestamp != NO_TIMESTAMP {
            let outside = now_ms.saturating_sub(timestamp) > self.timestamp_before_max_ms
                || timestamp.saturating_sub(now_ms) > self.timestamp_after_max_ms;
            outside.then(|| Fault::Timestamp {
                timestamp,
                earliest: now_ms.saturating_sub(self.timestamp_before_max_ms),
                latest: now_ms.saturating_add(self.timestamp_after_max_ms),
            })
        } else {
            None
        }
    }
}

/// A batch that lacks only its place in the log.
#[derive(Clone, Debug)]
pub struct Validated {
    pub(super) header: Header,
    /// What follows the header.
    pub(super) payload: Bytes,
}

impl Validated {
    /// The header as it will be stored, but for the base offset (here 0) and the leader epoch.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Appends the batch's `header().size` bytes to `out`. The CRC covers neither argument.
    pub fn write_to(&self, out: &mut impl BufMut, base_offset: Offset, epoch: LeaderEpoch) {
        let mut header = self.header;
        header.base_offset = base_offset;
        header.leader_epoch = epoch;
        out.put_slice(&header.encode());
        out.put_slice(&self.payload);
    }
}

/// Checks what a Produce request carries for one partition. That can take seconds, or more.
pub fn validate(records: Bytes, rules: &Rules, now_ms: i64) -> Result<Validated, Rejection> {
    Ok(admit(&records, rules, now_ms, false)?.expect("it may take its time"))
}

/// Like [`validate`], but gives `None` for a batch that needs more than some milliseconds.
pub fn validate_briefly(
    records: &Bytes,
    rules: &Rules,
    now_ms: i64,
) -> Result<Option<Validated>, Rejection> {
    admit(records, rules, now_ms, true)
}

fn admit(
    records: &Bytes,
    rules: &Rules,
    now_ms: i64,
    is_brief: bool,
) -> Result<Option<Validated>, Rejection> {
    let sent = envelope::check(records, rules)?;
    let payload = records.slice(HEADER_BYTES..sent.size);

    let limit = if is_brief { BRIEF_INFLATION_BYTES } else { MAX_INFLATED_BYTES };
    let inflated = match sent.codec().inflate_within(&payload, limit) {
        Err(Malformed::InflatesTooFar) if is_brief => return Ok(None),
        inflated => inflated?,
    };
    let survey = check_records(&sent, &inflated, rules, now_ms)?;

    let mut header = sent;
    header.set_codec(rules.codec.unwrap_or(sent.codec()));
    header.set_timestamp_type(rules.timestamp_type);
    header.max_timestamp = match rules.timestamp_type {
        TimestampType::CreateTime => survey.max_timestamp,
        TimestampType::LogAppendTime => now_ms,
    };

    if survey.misnumbered || header.codec() != sent.codec() {
        let is_slow = header.codec() == Codec::Zstd && rules.zstd_level > BRIEF_ZSTD_LEVEL;
        if is_brief && (is_slow || inflated.len() > BRIEF_REWRITE_BYTES) {
            return Ok(None);
        }
        let rewritten = survey.misnumbered.then(|| renumber(&sent, &inflated)).transpose()?;
        let levels = Levels { gzip: rules.gzip_level, zstd: rules.zstd_level };
        let mut payload = Vec::new();
        header.codec().compress(rewritten.as_deref().unwrap_or(&inflated), levels, &mut payload);
        rules.check_size(HEADER_BYTES + payload.len())?;
        header.seal(&payload);
        return Ok(Some(Validated { header, payload: payload.into() }));
    }
    if header != sent {
        header.seal(&payload);
    }
    Ok(Some(Validated { header, payload }))
}

/// What the records say, whatever the header claims.
struct Survey {
    max_timestamp: i64,
    /// Some old clients get offset deltas wrong. Kafka stores those as they are.
    misnumbered: bool,
}

fn check_records(
    sent: &Header,
    records: &[u8],
    rules: &Rules,
    now_ms: i64,
) -> Result<Survey, Rejection> {
    let mut survey = Survey { max_timestamp: NO_TIMESTAMP, misnumbered: false };
    let mut faults = Faults::default();
    let mut index = 0;
    let mark_refused = rules.refuses_mark(sent);
    record::walk(&unmarked(sent), records, |record| {
        if let Some(fault) = rules.fault(&record, mark_refused, now_ms) {
            faults.add(index, fault);
        }
        survey.max_timestamp = survey.max_timestamp.max(record.timestamp);
        survey.misnumbered |= record.offset != Offset(index.into());
        index += 1;
    })?;
    faults.into_result().map(|()| survey)
}

/// A producer's LogAppendTime mark is never stored, so it must not hide the records' own times.
fn unmarked(sent: &Header) -> Header {
    let mut header = *sent;
    header.set_timestamp_type(TimestampType::CreateTime);
    header
}

/// Encodes the records afresh, numbered in order.
fn renumber(header: &Header, records: &[u8]) -> Result<Vec<u8>, Malformed> {
    let mut out = Vec::with_capacity(records.len());
    let mut index = 0;
    record::walk(
        &unmarked(header),
        records,
        |Record { timestamp, key, value, headers, .. }| {
            let timestamp_delta = timestamp.wrapping_sub(header.base_timestamp);
            record::write(&mut out, timestamp_delta, index, key, value, headers);
            index += 1;
        },
    )?;
    // Wider deltas must not take the batch past what its readers will inflate.
    if out.len() > MAX_INFLATED_BYTES { Err(Malformed::InflatesTooFar) } else { Ok(out) }
}
