//! The 61 big-endian bytes that start every batch.
//!
//! ```text
//!  0 base offset    8 length          12 leader epoch    16 magic           17 CRC-32C of 21..
//! 21 attributes    23 last offset delta                  27 base timestamp  35 max timestamp
//! 43 producer id   51 producer epoch  53 base sequence   57 record count    61 records
//! ```

use bytes::{Buf, BufMut};

use super::{Codec, Malformed};
use crate::{LeaderEpoch, Offset, crc};

pub const HEADER_BYTES: usize = 61;

/// The timestamp of a record that has none.
pub const NO_TIMESTAMP: i64 = -1;

/// The base offset and the length, which the length does not count.
pub(super) const PREFIX_BYTES: usize = 12;
pub(super) const LENGTH_AT: usize = 8;
pub(super) const MAGIC_AT: usize = 16;
pub(super) const ATTRIBUTES_AT: usize = 21;
pub(super) const MAGIC: i8 = 2;

const CODEC_BITS: u16 = 0b111;
const LOG_APPEND_TIME: u16 = 1 << 3;
const TRANSACTIONAL: u16 = 1 << 4;
const CONTROL: u16 = 1 << 5;
const DELETE_HORIZON: u16 = 1 << 6;

/// Whose clock a batch's timestamps come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimestampType {
    /// The producer's, record by record.
    #[default]
    CreateTime,
    /// The leader's: every record has the batch's `max_timestamp`.
    LogAppendTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub base_offset: Offset,
    /// Of the whole batch, header included.
    pub size: usize,
    pub leader_epoch: LeaderEpoch,
    pub crc: u32,
    pub last_offset_delta: i32,
    pub base_timestamp: i64,
    pub max_timestamp: i64,
    /// Negative unless the producer is idempotent.
    pub producer_id: i64,
    pub producer_epoch: i16,
    pub base_sequence: i32,
    /// Fewer than the offsets spanned, once compaction has removed some.
    pub record_count: i32,
    /// Kept whole, so that bits we do not know survive under the CRC.
    attributes: u16,
}

impl Header {
    /// That of an uncompressed batch from no producer, before its first record.
    pub(super) const EMPTY: Self = Self {
        base_offset: Offset(0),
        size: HEADER_BYTES,
        leader_epoch: LeaderEpoch(-1),
        crc: 0,
        last_offset_delta: -1,
        base_timestamp: NO_TIMESTAMP,
        max_timestamp: NO_TIMESTAMP,
        producer_id: -1,
        producer_epoch: -1,
        base_sequence: -1,
        record_count: 0,
        attributes: 0,
    };

    /// Reads the first [`HEADER_BYTES`] of `bytes`. The rest of the batch need not be there.
    pub fn parse(bytes: &[u8]) -> Result<Self, Malformed> {
        let header = Self::decode(bytes)?;
        header.check()?;
        Ok(header)
    }

    /// Reads the fields, which mean little until they pass [`Self::check`].
    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let mut bytes = bytes.get(..HEADER_BYTES).ok_or(Malformed::Incomplete)?;
        let base_offset = Offset(bytes.get_i64());
        let length = bytes.get_i32();
        let leader_epoch = LeaderEpoch(bytes.get_i32());
        let magic = bytes.get_i8();
        if magic != MAGIC {
            return Err(Malformed::Magic(magic));
        }
        if length < (HEADER_BYTES - PREFIX_BYTES) as i32 {
            return Err(Malformed::Length(length));
        }
        Ok(Self {
            base_offset,
            size: PREFIX_BYTES + length as usize,
            leader_epoch,
            crc: bytes.get_u32(),
            attributes: bytes.get_u16(),
            last_offset_delta: bytes.get_i32(),
            base_timestamp: bytes.get_i64(),
            max_timestamp: bytes.get_i64(),
            producer_id: bytes.get_i64(),
            producer_epoch: bytes.get_i16(),
            base_sequence: bytes.get_i32(),
            record_count: bytes.get_i32(),
        })
    }

    pub(super) fn check(&self) -> Result<(), Malformed> {
        self.known_codec()?;
        let (base, last_delta) = (self.base_offset, self.last_offset_delta);
        if base.0 < 0 || last_delta < 0 || base.0.checked_add(i64::from(last_delta) + 1).is_none() {
            return Err(Malformed::Offsets { base, last_delta });
        }
        if self.record_count < 0 {
            return Err(Malformed::RecordCount(self.record_count));
        }
        Ok(())
    }

    pub(crate) fn encode(&self) -> [u8; HEADER_BYTES] {
        let length = i32::try_from(self.size - PREFIX_BYTES).expect("a batch is under 2 GiB");
        let mut bytes = [0; HEADER_BYTES];
        let mut out = &mut bytes[..];
        out.put_i64(self.base_offset.0);
        out.put_i32(length);
        out.put_i32(self.leader_epoch.0);
        out.put_i8(MAGIC);
        out.put_u32(self.crc);
        out.put_u16(self.attributes);
        out.put_i32(self.last_offset_delta);
        out.put_i64(self.base_timestamp);
        out.put_i64(self.max_timestamp);
        out.put_i64(self.producer_id);
        out.put_i16(self.producer_epoch);
        out.put_i32(self.base_sequence);
        out.put_i32(self.record_count);
        bytes
    }

    /// Sets the size and the CRC for a batch of this header followed by `payload`.
    pub(super) fn seal(&mut self, payload: &[u8]) {
        self.size = HEADER_BYTES + payload.len();
        self.crc = crc::extended(crc::of(&self.encode()[ATTRIBUTES_AT..]), payload);
    }

    pub fn last_offset(&self) -> Offset {
        self.base_offset + i64::from(self.last_offset_delta)
    }

    /// Where the batch after this one starts.
    pub fn next_offset(&self) -> Offset {
        self.last_offset() + 1
    }

    pub fn codec(&self) -> Codec {
        self.known_codec().expect("a checked header names a codec")
    }

    pub(super) fn known_codec(&self) -> Result<Codec, Malformed> {
        let id = (self.attributes & CODEC_BITS) as u8;
        Codec::ALL.get(usize::from(id)).copied().ok_or(Malformed::UnknownCodec(id))
    }

    pub(super) fn set_codec(&mut self, codec: Codec) {
        self.attributes = self.attributes & !CODEC_BITS | codec as u16;
    }

    pub fn timestamp_type(&self) -> TimestampType {
        match self.attributes & LOG_APPEND_TIME {
            0 => TimestampType::CreateTime,
            _ => TimestampType::LogAppendTime,
        }
    }

    pub(super) fn set_timestamp_type(&mut self, timestamp_type: TimestampType) {
        match timestamp_type {
            TimestampType::CreateTime => self.attributes &= !LOG_APPEND_TIME,
            TimestampType::LogAppendTime => self.attributes |= LOG_APPEND_TIME,
        }
    }

    /// When compaction may remove the batch's tombstones. It takes the base timestamp's place.
    pub fn delete_horizon(&self) -> Option<i64> {
        (self.attributes & DELETE_HORIZON != 0).then_some(self.base_timestamp)
    }

    pub(super) fn set_delete_horizon(&mut self, horizon: Option<i64>) {
        self.attributes &= !DELETE_HORIZON;
        if let Some(horizon) = horizon {
            self.attributes |= DELETE_HORIZON;
            self.base_timestamp = horizon;
        }
    }

    pub fn has_producer(&self) -> bool {
        self.producer_id >= 0
    }

    pub fn is_transactional(&self) -> bool {
        self.attributes & TRANSACTIONAL != 0
    }

    /// Whether the batch holds a broker's marker in place of a producer's records.
    pub fn is_control(&self) -> bool {
        self.attributes & CONTROL != 0
    }

    pub(super) fn set_transactional(&mut self) {
        self.attributes |= TRANSACTIONAL;
    }

    pub(super) fn set_control(&mut self) {
        self.attributes |= CONTROL;
    }
}

pub(super) fn verify_crc(stored: u32, batch: &[u8]) -> Result<(), Malformed> {
    let computed = crc::of(&batch[ATTRIBUTES_AT..]);
    if stored == computed { Ok(()) } else { Err(Malformed::Crc { stored, computed }) }
}
