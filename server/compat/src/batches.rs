//! Record batches to send, sound and unsound.

use std::io::Write;
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use skidway_client::Transactor;
use skidway_storage::batch::{Builder, Codec, HEADER_BYTES};

/// Where the fields of a batch's header start.
pub(crate) mod at {
    pub(crate) const BASE_OFFSET: usize = 0;
    pub(crate) const LENGTH: usize = 8;
    pub(crate) const LEADER_EPOCH: usize = 12;
    pub(crate) const MAGIC: usize = 16;
    pub(crate) const CRC: usize = 17;
    pub(crate) const ATTRIBUTES: usize = 21;
    pub(crate) const LAST_OFFSET_DELTA: usize = 23;
    pub(crate) const MAX_TIMESTAMP: usize = 35;
    pub(crate) const RECORD_COUNT: usize = 57;
}

pub(crate) const LOG_APPEND_TIME: u16 = 1 << 3;
pub(crate) const TRANSACTIONAL: u16 = 1 << 4;
pub(crate) const CONTROL: u16 = 1 << 5;

pub(crate) fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("it is after 1970").as_millis() as i64
}

/// One keyless record at each of these times.
pub(crate) fn at_times(codec: Codec, times: &[i64]) -> Bytes {
    let add = |batch: Builder, &time| batch.record(time, None, Some(b"v"));
    times.iter().fold(Builder::new(codec), add).build()
}

pub(crate) fn pair(codec: Codec) -> Bytes {
    at_times(codec, &[2, 4])
}

pub(crate) fn plain() -> Bytes {
    pair(Codec::None)
}

/// Two records from an idempotent producer.
pub(crate) fn sequenced(producer: i64, epoch: i16, sequence: i32) -> Bytes {
    let batch = Builder::new(Codec::None).producer(producer, epoch, sequence);
    batch.record(2, None, Some(b"v")).record(4, None, Some(b"v")).build()
}

/// [`sequenced`], in a transaction.
pub(crate) fn transactional(writer: &Transactor, sequence: i32) -> Bytes {
    flagged(&sequenced(writer.producer_id.0, writer.epoch, sequence), TRANSACTIONAL)
}

/// One record whose value is this many zeros.
pub(crate) fn zeros(codec: Codec, count: usize) -> Bytes {
    Builder::new(codec).record(2, None, Some(&vec![0; count])).build()
}

/// Overwrites part of a batch, and makes the CRC right again.
pub(crate) fn patched(batch: &[u8], at: usize, with: &[u8]) -> Bytes {
    let mut batch = batch.to_vec();
    batch[at..][..with.len()].copy_from_slice(with);
    let crc = crc32c::crc32c(&batch[at::ATTRIBUTES..]);
    batch[at::CRC..at::ATTRIBUTES].copy_from_slice(&crc.to_be_bytes());
    batch.into()
}

pub(crate) fn flagged(batch: &[u8], flags: u16) -> Bytes {
    let attributes = u16::from_be_bytes([batch[at::ATTRIBUTES], batch[at::ATTRIBUTES + 1]]);
    patched(batch, at::ATTRIBUTES, &(attributes | flags).to_be_bytes())
}

pub(crate) fn with_wrong_crc(batch: &[u8]) -> Bytes {
    let mut batch = batch.to_vec();
    batch[at::CRC] ^= 1;
    batch.into()
}

/// A batch at time 2 that claims `count` records and whose payload is exactly `payload`.
pub(crate) fn around(codec: Codec, count: i32, payload: &[u8]) -> Bytes {
    let batch = [&at_times(codec, &[2])[..HEADER_BYTES], payload].concat();
    let length = (batch.len() - at::LEADER_EPOCH) as i32;
    let batch = patched(&batch, at::LENGTH, &length.to_be_bytes());
    let batch = patched(&batch, at::LAST_OFFSET_DELTA, &(count - 1).to_be_bytes());
    patched(&batch, at::RECORD_COUNT, &count.to_be_bytes())
}

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("a vector takes any write")
}
