//! The index of the transactions that a segment's markers abort, in Kafka's format. It is kept as
//! the [other indexes](super::index) are, but has a file only once it has an entry.
//!
//! ```text
//! .txnindex:  version i16, producer i64, first offset i64, marker's offset i64, stable offset i64
//! ```

use std::ops::{ControlFlow, Range};

use bytes::{Buf, BufMut};

use super::{IndexKind, Open, PartitionDir, Scanner, Segment};
use crate::batch::Marker;
use crate::{BytePosition, Offset, Result};

pub(super) const ENTRY_BYTES: usize = 34;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aborted {
    pub producer_id: i64,
    pub first_offset: Offset,
    pub marker: Offset,
}

impl Aborted {
    /// No transaction that ends later began before `stable`.
    pub(super) fn entry(self, stable: Offset) -> [u8; ENTRY_BYTES] {
        let mut entry = [0; ENTRY_BYTES];
        let mut out = &mut entry[size_of::<i16>()..];
        for field in [self.producer_id, self.first_offset.0, self.marker.0, stable.0] {
            out.put_i64(field);
        }
        entry
    }

    fn read(entry: &[u8; ENTRY_BYTES]) -> (Self, Offset) {
        let mut fields = &entry[size_of::<i16>()..];
        let producer_id = fields.get_i64();
        let [first_offset, marker, stable] = [(); 3].map(|()| Offset(fields.get_i64()));
        (Self { producer_id, first_offset, marker }, stable)
    }

    /// Adds those in `index` that overlap `offsets`. It breaks once no later index can have any.
    pub(crate) fn gather(
        index: &[u8],
        offsets: &Range<Offset>,
        found: &mut Vec<Self>,
    ) -> ControlFlow<()> {
        let (entries, _) = index.as_chunks();
        let first = entries.partition_point(|entry| Self::read(entry).0.marker < offsets.start);
        for (aborted, stable) in entries[first..].iter().map(Self::read) {
            found.extend((aborted.first_offset < offsets.end).then_some(aborted));
            if stable >= offsets.end {
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    }
}

impl PartitionDir {
    /// Like [`Self::rebuild_indexes`]. But damage may hide a marker, so it is an error here.
    pub(crate) async fn rebuild_aborts(
        &self,
        segment: &Segment,
        open_before: Open,
        gaps_until: Option<Offset>,
    ) -> Result<Segment> {
        let mut rebuilt = Segment::after(open_before, segment.base);
        let mut scanner =
            Scanner::from_start(self.records(segment.base), segment.base, segment.saved_through);
        scanner.gaps_until = gaps_until;
        while let Some((position, header, bytes)) = scanner.next().await? {
            rebuilt.add(&header, Marker::of(&header, &bytes), position, usize::MAX, 0);
        }
        let (file, entries) = (self.index_file(segment.base, IndexKind::Aborts), &rebuilt.aborts);
        file.write(BytePosition(0), vec![entries.unsaved().to_vec().into()]).await?;
        file.trim(BytePosition(entries.len() as u64)).await?;
        Ok(rebuilt)
    }
}
