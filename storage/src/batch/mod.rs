//! Kafka's v2 record batch: the unit that is produced, stored, replicated and fetched.
//!
//! A batch is a fixed [`Header`] followed by its records, compressed as a whole or not at all.
//! [`validate`] admits one from a client, [`Batch`] reads one in place and [`Builder`] makes one.
//! No bytes, however damaged, cause a panic, and reading an uncompressed batch allocates nothing.
//! This module knows neither the disk nor the wire protocol.

mod builder;
mod codec;
mod filler;
mod filter;
mod header;
mod marker;
mod record;
#[cfg(test)]
mod tests;
mod validate;
mod varint;

pub use builder::Builder;
pub use codec::{Codec, MAX_INFLATED_BYTES};
pub use filler::fillers;
pub(crate) use filter::Filtered;
pub use header::{HEADER_BYTES, Header, NO_TIMESTAMP, TimestampType};
pub use marker::Marker;
pub use record::{Record, RecordHeader, RecordHeaders};
pub use validate::{
    MAX_RECORD_ERRORS, RecordError, Rejection, Rules, Validated, validate, validate_briefly,
};

use crate::Offset;

/// Why some bytes are not a batch.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("the bytes end before the batch does")]
    Incomplete,
    #[error("the batch has magic {0}, and only 2 is supported")]
    Magic(i8),
    #[error("the batch's length of {0} is too short for its header")]
    Length(i32),
    #[error("base offset {base} and last offset delta {last_delta} are not a range of offsets")]
    Offsets { base: Offset, last_delta: i32 },
    #[error("the batch claims {0} records")]
    RecordCount(i32),
    #[error("the batch names compression codec {0}, which does not exist")]
    UnknownCodec(u8),
    #[error("the batch carries CRC {stored:#010x}, but its bytes have {computed:#010x}")]
    Crc { stored: u32, computed: u32 },
    #[error("the records are not valid {codec}: {cause}")]
    Compression { codec: Codec, cause: String },
    #[error("the records inflate to more than {MAX_INFLATED_BYTES} bytes")]
    InflatesTooFar,
    #[error("record {0} is missing, or its fields do not add up to its length")]
    Record(i32),
    #[error("{0} bytes follow the batch's last record")]
    TrailingBytes(usize),
}

/// A whole batch, borrowed. Only its header has been checked.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    header: Header,
    bytes: &'a [u8],
}

impl<'a> Batch<'a> {
    /// Takes the batch at the start of `bytes`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let header = Header::parse(bytes)?;
        let bytes = bytes.get(..header.size).ok_or(Malformed::Incomplete)?;
        Ok(Self { header, bytes })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The batch and nothing after it.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The CRC does not cover the base offset, the length, the leader epoch or the magic.
    pub fn verify_crc(&self) -> Result<(), Malformed> {
        header::verify_crc(self.header.crc, self.bytes)
    }

    /// Visits the records in order. On an error, those before the damage have been visited.
    pub fn for_each_record(&self, visit: impl FnMut(Record<'_>)) -> Result<(), Malformed> {
        let records = self.header.codec().inflate(&self.bytes[HEADER_BYTES..])?;
        record::walk(&self.header, &records, visit)
    }

    /// The offset and timestamp of the first record that has reached both `offset` and `timestamp`.
    pub fn first_at_or_after(
        &self,
        offset: Offset,
        timestamp: i64,
    ) -> Result<Option<(Offset, i64)>, Malformed> {
        let mut first = None;
        if self.header.max_timestamp >= timestamp {
            self.for_each_record(|record| {
                if first.is_none() && record.offset >= offset && record.timestamp >= timestamp {
                    first = Some((record.offset, record.timestamp));
                }
            })?;
        }
        Ok(first)
    }
}

/// The batches that lie end to end in `bytes`. Nothing follows an error.
pub fn batches(mut bytes: &[u8]) -> impl Iterator<Item = Result<Batch<'_>, Malformed>> {
    std::iter::from_fn(move || {
        if bytes.is_empty() {
            return None;
        }
        let batch = Batch::parse(bytes);
        bytes = batch.as_ref().map_or(&[], |batch| &bytes[batch.header.size..]);
        Some(batch)
    })
}
