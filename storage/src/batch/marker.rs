//! The control batch that ends a transaction in one partition.
//!
//! ```text
//! key:    version i16, type i16 (0 aborts, 1 commits)
//! value:  version i16, coordinator epoch i32
//! ```

use bytes::Buf;

use super::{Batch, Builder, Codec, Header, Record, Validated};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    pub commits: bool,
    /// The leader epoch of the coordinator that sent it.
    pub coordinator_epoch: i32,
}

impl Marker {
    /// `None` for any other batch, and for one whose marker compaction has removed.
    pub fn of(header: &Header, bytes: &[u8]) -> Option<Self> {
        let mut marker = None;
        if header.is_control() {
            Batch { header: *header, bytes }.for_each_record(|it| marker = Self::read(&it)).ok()?;
        }
        marker
    }

    pub fn batch(self, producer_id: i64, producer_epoch: i16, now_ms: i64) -> Validated {
        let key = [0, 0, 0, self.commits.into()];
        let value = [&[0, 0][..], &self.coordinator_epoch.to_be_bytes()].concat();
        let batch = Builder::new(Codec::None).producer(producer_id, producer_epoch, -1);
        batch.transactional().control().record(now_ms, Some(&key), Some(&value)).build_own()
    }

    fn read(record: &Record<'_>) -> Option<Self> {
        let commits = match record.key?.get(2..4)? {
            [0, 0] => false,
            [0, 1] => true,
            _ => return None,
        };
        Some(Self { commits, coordinator_epoch: record.value?.get(2..6)?.get_i32() })
    }
}
