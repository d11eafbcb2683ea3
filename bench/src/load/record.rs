//! The records of a run. Each value starts with a [`Stamp`], by which a consumer times and checks it.

use bytes::{Buf, BufMut, Bytes};
use skidway_storage::batch::{Builder, Codec, HEADER_BYTES};

use super::clock::Micros;
use crate::workload::{MIN_RECORD_BYTES, Workload};

const KEY_BYTES: usize = 8;
/// About what the format adds to a record.
const OVERHEAD_BYTES: usize = 10;
/// Small enough to stay in a CPU's cache.
const MIN_POOL_BYTES: usize = 256 << 10;
const SEQUENCE_BITS: u32 = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    pub(super) producer: u16,
    /// Counts this producer's records in this partition, from 0.
    pub(super) sequence: u64,
    pub(super) due: Micros,
}

impl Stamp {
    pub(super) fn read(value: &[u8]) -> Option<Self> {
        let mut stamp = value.get(..MIN_RECORD_BYTES)?;
        let (producer, sequence) = (stamp.get_u16(), stamp.get_uint(SEQUENCE_BITS as usize / 8));
        Some(Self { producer, sequence, due: stamp.get_u64() })
    }

    fn write(self, mut value: &mut [u8]) {
        value.put_u64(u64::from(self.producer) << SEQUENCE_BITS | self.sequence);
        value.put_u64(self.due);
    }
}

pub(super) fn read_key(key: &[u8]) -> Option<u32> {
    u64::from_be_bytes(key.try_into().ok()?).try_into().ok()
}

/// What a workload's limits in bytes come to, since all its records have one size.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    /// Of a key and a value.
    pub(super) payload_bytes: usize,
    pub(super) batch_records: usize,
    pub(super) request_records: usize,
}

impl Sizes {
    pub(super) fn of(workload: &Workload) -> Self {
        let payload_bytes = workload.record_bytes + if workload.keys > 0 { KEY_BYTES } else { 0 };
        let record_bytes = payload_bytes + OVERHEAD_BYTES;
        let batch_records =
            (workload.batch_bytes.saturating_sub(HEADER_BYTES) / record_bytes).max(1);
        let batches = workload.request_bytes / (HEADER_BYTES + batch_records * record_bytes);
        Self { payload_bytes, batch_records, request_records: batches.max(1) * batch_records }
    }
}

/// Makes batches from values that are prepared once, and only stamped for each record.
pub(super) struct Payloads {
    /// More than a batch of values, so that no codec meets one twice.
    pool: Vec<u8>,
    next: usize,
    value_bytes: usize,
    is_keyed: bool,
    codec: Codec,
}

impl Payloads {
    pub(super) fn new(workload: &Workload) -> Self {
        let value_bytes = workload.record_bytes;
        let values = MIN_POOL_BYTES.max(workload.batch_bytes).div_ceil(value_bytes);
        let repeating = (value_bytes as f64 * workload.compressibility) as usize;
        let mut random = fastrand::Rng::with_seed(0);
        let mut pool = vec![0; values * value_bytes];
        for value in pool.chunks_mut(value_bytes) {
            let (fresh, repeated) = value.split_at_mut(value_bytes - repeating);
            random.fill(fresh);
            fastrand::Rng::with_seed(1).fill(repeated);
        }
        Self { pool, next: 0, value_bytes, is_keyed: workload.keys > 0, codec: workload.codec }
    }

    /// `producer` is an idempotent producer's id, epoch and sequence.
    pub(super) fn batch(
        &mut self,
        producer: Option<(i64, i16, i32)>,
        timestamp_ms: i64,
        records: impl ExactSizeIterator<Item = (u32, Stamp)>,
    ) -> Bytes {
        let room = records.len() * (KEY_BYTES + self.value_bytes + 2 * OVERHEAD_BYTES);
        let mut batch = Builder::with_capacity(self.codec, room);
        if let Some((id, epoch, sequence)) = producer {
            batch = batch.producer(id, epoch, sequence);
        }
        for (key, stamp) in records {
            if self.next == self.pool.len() {
                self.next = 0;
            }
            let value = &mut self.pool[self.next..][..self.value_bytes];
            self.next += self.value_bytes;
            stamp.write(value);
            let key = u64::from(key).to_be_bytes();
            batch = batch.record(timestamp_ms, self.is_keyed.then_some(&key), Some(value));
        }
        batch.build()
    }
}

#[cfg(test)]
mod tests {
    use skidway_storage::batch::Batch;

    use super::*;

    fn full_batch(workload: &Workload) -> Bytes {
        let stamp = |n| Stamp { producer: 7, sequence: (1 << 40) + n as u64, due: n as u64 };
        let records = (0..Sizes::of(workload).batch_records).map(|n| (3, stamp(n)));
        Payloads::new(workload).batch(None, 0, records)
    }

    #[test]
    fn a_full_batch_nearly_fills_its_limit_and_its_stamps_read_back() {
        let workload = Workload { batch_bytes: 128 << 10, keys: 10, ..Workload::default() };
        let bytes = full_batch(&workload);
        assert!((126 << 10..=128 << 10).contains(&bytes.len()), "{} bytes", bytes.len());

        let mut last = None;
        let batch = Batch::parse(&bytes).unwrap();
        batch.for_each_record(|record| last = Stamp::read(record.value.unwrap())).unwrap();
        assert_eq!(last, Some(Stamp { producer: 7, sequence: (1 << 40) + 124, due: 124 }));
    }

    #[test]
    fn compressibility_is_the_share_that_a_codec_saves() {
        for compressibility in [0.0, 0.5, 0.9] {
            let plain = Workload { compressibility, batch_bytes: 1 << 20, ..Workload::default() };
            let zstd = Workload { codec: Codec::Zstd, ..plain.clone() };
            let saved = 1.0 - full_batch(&zstd).len() as f64 / full_batch(&plain).len() as f64;
            assert!((saved - compressibility).abs() < 0.03, "{saved} for {compressibility}");
        }
    }
}
