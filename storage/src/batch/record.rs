//! The records of a batch, once inflated. Every integer is a varint.
//!
//! ```text
//! record: length, unused byte, timestamp delta, offset delta, key, value, header count, headers
//! header: key, value
//! ```
//!
//! [`walk`] runs over every record produced, so it is written to inline into its caller whole.

use super::{Header, Malformed, TimestampType, varint};
use crate::Offset;

#[derive(Clone, Debug)]
pub struct Record<'a> {
    pub offset: Offset,
    pub timestamp: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: RecordHeaders<'a>,
}

/// A key, meant to be UTF-8 but never checked, and its value.
pub type RecordHeader<'a> = (&'a [u8], Option<&'a [u8]>);

/// Iterates over a record's headers, which are known to be well formed.
#[derive(Clone, Debug)]
pub struct RecordHeaders<'a>(&'a [u8]);

impl<'a> Iterator for RecordHeaders<'a> {
    type Item = RecordHeader<'a>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        Some((varint::read_bytes(&mut self.0)??, varint::read_bytes(&mut self.0)?))
    }
}

/// Visits as many records as `header` counts, which must fill `records` exactly.
#[inline]
pub(super) fn walk<'a>(
    header: &Header,
    mut records: &'a [u8],
    mut visit: impl FnMut(Record<'a>),
) -> Result<(), Malformed> {
    for index in 0..header.record_count {
        let Some(record) = read(header, &mut records) else { return Err(Malformed::Record(index)) };
        visit(record);
    }
    match records.len() {
        0 => Ok(()),
        left => Err(Malformed::TrailingBytes(left)),
    }
}

#[inline(always)]
fn read<'a>(batch: &Header, records: &mut &'a [u8]) -> Option<Record<'a>> {
    let mut fields = varint::read_bytes(records)??;
    let _attributes = fields.split_off_first()?;
    let timestamp_delta = varint::read_i64(&mut fields)?;
    let offset_delta = varint::read_i32(&mut fields)?;
    let key = varint::read_bytes(&mut fields)?;
    let value = varint::read_bytes(&mut fields)?;

    let header_count = u32::try_from(varint::read_i32(&mut fields)?).ok()?;
    let mut unchecked = RecordHeaders(fields);
    for _ in 0..header_count {
        unchecked.next()?;
    }
    unchecked.0.is_empty().then(|| Record {
        offset: Offset(batch.base_offset.0.wrapping_add(offset_delta.into())),
        timestamp: match batch.timestamp_type() {
            TimestampType::CreateTime => batch.base_timestamp.wrapping_add(timestamp_delta),
            TimestampType::LogAppendTime => batch.max_timestamp,
        },
        key,
        value,
        headers: RecordHeaders(fields),
    })
}

pub(super) fn write<'a>(
    out: &mut Vec<u8>,
    timestamp_delta: i64,
    offset_delta: i32,
    key: Option<&[u8]>,
    value: Option<&[u8]>,
    headers: impl Iterator<Item = RecordHeader<'a>> + Clone,
) {
    let (header_count, header_bytes) = headers.clone().fold((0, 0), |(count, bytes), header| {
        (count + 1, bytes + varint::size_of_bytes(Some(header.0)) + varint::size_of_bytes(header.1))
    });
    let length = 1
        + varint::size(timestamp_delta)
        + varint::size(offset_delta.into())
        + varint::size_of_bytes(key)
        + varint::size_of_bytes(value)
        + varint::size(header_count)
        + header_bytes;

    varint::write(out, length as i64);
    out.push(0);
    varint::write(out, timestamp_delta);
    varint::write(out, offset_delta.into());
    varint::write_bytes(out, key);
    varint::write_bytes(out, value);
    varint::write(out, header_count);
    for (key, value) in headers {
        varint::write_bytes(out, Some(key));
        varint::write_bytes(out, value);
    }
}
