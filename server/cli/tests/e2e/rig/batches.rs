//! Batches to send, sound or not, and what to make of those that come back.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use fastrand::Rng;
use kafka_protocol::messages::fetch_response::PartitionData;
use skidway_storage::batch::{
    Batch, Builder, Codec, HEADER_BYTES, Header, Malformed, Record, batches,
};

use super::outcome;

pub(crate) const LENGTH_AT: usize = 8;
pub(crate) const MAGIC_AT: usize = 16;
pub(crate) const CRC_AT: usize = 17;
pub(crate) const ATTRIBUTES_AT: usize = 21;
pub(crate) const RECORD_COUNT_AT: usize = 57;

pub(crate) fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64
}

/// A record for each value, with no key.
pub(crate) fn of(codec: Codec, values: &[&str]) -> Bytes {
    let now = now_ms();
    let add = |batch: Builder, value: &&str| batch.record(now, None, Some(value.as_bytes()));
    values.iter().fold(Builder::new(codec), add).build()
}

/// A record for each timestamp.
pub(crate) fn timed(codec: Codec, timestamps: &[i64]) -> Bytes {
    let add = |batch: Builder, &timestamp: &i64| batch.record(timestamp, None, Some(b"tick"));
    timestamps.iter().fold(Builder::new(codec), add).build()
}

/// One uncompressed record of this many bytes, unlike any other.
pub(crate) fn sized(bytes: usize) -> Bytes {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    let mut rng = Rng::with_seed(SERIAL.fetch_add(1, Ordering::Relaxed));
    Builder::new(Codec::None).record(now_ms(), None, Some(&filler(&mut rng, bytes))).build()
}

/// Cheap to make, and repeats at no power of two, so that a misplaced block shows.
pub(crate) fn filler(rng: &mut Rng, bytes: usize) -> Vec<u8> {
    let mut pattern = [0; 251];
    rng.fill(&mut pattern);
    let mut filler = pattern.repeat(bytes.div_ceil(pattern.len()));
    filler.truncate(bytes);
    filler
}

/// Edits a batch, and then makes its length and CRC fit, as a faulty producer would.
pub(crate) fn forged(batch: &[u8], edit: impl FnOnce(&mut Vec<u8>)) -> Bytes {
    let mut batch = batch.to_vec();
    edit(&mut batch);
    let length = (batch.len() - LENGTH_AT - 4) as i32;
    batch[LENGTH_AT..][..4].copy_from_slice(&length.to_be_bytes());
    let crc = crc32c::crc32c(&batch[ATTRIBUTES_AT..]);
    batch[CRC_AT..][..4].copy_from_slice(&crc.to_be_bytes());
    batch.into()
}

/// A batch whose compressed records are these bytes.
pub(crate) fn with_payload(codec: Codec, payload: &[u8]) -> Bytes {
    forged(&of(codec, &["replaced"])[..HEADER_BYTES], |batch| batch.extend_from_slice(payload))
}

pub(crate) fn header(batch: &[u8]) -> Header {
    Header::parse(batch).unwrap()
}

pub(crate) fn map_records<T>(batch: &[u8], mut map: impl FnMut(Record<'_>) -> T) -> Vec<T> {
    let mut mapped = Vec::new();
    Batch::parse(batch).unwrap().for_each_record(|record| mapped.push(map(record))).unwrap();
    mapped
}

/// The batches of a successful fetch. Like any consumer, this ignores a last one that is cut off.
#[track_caller]
pub(crate) fn fetched(data: &PartitionData) -> Vec<Bytes> {
    assert_eq!(outcome(data.error_code), Ok(()), "in partition {}", data.partition_index);
    let records = data.records.as_ref().expect("records are never null");
    let whole = batches(records).take_while(|batch| !matches!(batch, Err(Malformed::Incomplete)));
    whole.map(|batch| verified(records, batch)).collect()
}

/// The batches that fill `bytes` exactly.
pub(crate) fn split(bytes: &Bytes) -> Vec<Bytes> {
    batches(bytes).map(|batch| verified(bytes, batch)).collect()
}

fn verified(whole: &Bytes, batch: Result<Batch<'_>, Malformed>) -> Bytes {
    let batch = batch.unwrap();
    batch.verify_crc().unwrap();
    whole.slice_ref(batch.bytes())
}

/// Asserts that the batches are equal but for the offsets and epochs that a broker stamps.
#[track_caller]
pub(crate) fn assert_same(stored: &[Bytes], sent: &[Bytes]) {
    assert_eq!(stored.len(), sent.len(), "the number of batches");
    for (index, (stored, sent)) in stored.iter().zip(sent).enumerate() {
        assert!(
            is_same(stored, sent),
            "batch {index} differs: {:?}",
            [stored, sent].map(|b| header(b))
        );
    }
}

pub(crate) fn is_same(stored: &[u8], sent: &[u8]) -> bool {
    stored[MAGIC_AT..] == sent[MAGIC_AT..]
}
