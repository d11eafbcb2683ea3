//! A segment's indexes, in Kafka's format: two sparse ones, and that of its [aborts](super::aborts).
//!
//! Memory holds an index's length, its CRC and the entries since the last checkpoint. The file is
//! never synced or trusted: it is checked against that CRC when read, and rebuilt if it differs.
//!
//! ```text
//! .index:      last offset of a batch less the base i32, its position i32
//! .timeindex:  greatest timestamp so far i64, last offset of its batch less the base i32
//! checkpoint:  length u32, CRC-32C u32
//! ```

use bytes::{Buf, BufMut};

use super::{Expect, PartitionDir, Scanner, Segment};
use crate::files::Handle;
use crate::{BytePosition, Cause, Offset, Result, crc, names};

const OFFSET_ENTRY_BYTES: usize = 8;
const TIME_ENTRY_BYTES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IndexKind {
    Offsets,
    Times,
    Aborts,
}

impl IndexKind {
    pub(crate) const ALL: [Self; 3] = [Self::Offsets, Self::Times, Self::Aborts];
    const SPARSE: [Self; 2] = [Self::Offsets, Self::Times];

    pub(super) fn entry_bytes(self) -> usize {
        match self {
            Self::Offsets => OFFSET_ENTRY_BYTES,
            Self::Times => TIME_ENTRY_BYTES,
            Self::Aborts => super::aborts::ENTRY_BYTES,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Index {
    saved_bytes: usize,
    unsaved: Vec<u8>,
    /// Of the saved bytes and then the unsaved.
    crc: u32,
}

impl Index {
    pub(crate) fn len(&self) -> usize {
        self.saved_bytes + self.unsaved.len()
    }

    pub(crate) fn unsaved(&self) -> &[u8] {
        &self.unsaved
    }

    pub(super) fn push(&mut self, entry: &[u8]) {
        self.unsaved.extend_from_slice(entry);
        self.crc = crc::extended(self.crc, entry);
    }

    pub(super) fn mark_saved(&mut self, earlier: &Self) {
        self.unsaved = self.unsaved[earlier.unsaved.len()..].to_vec();
        self.saved_bytes = earlier.len();
    }

    pub(super) fn replace_saved(&mut self, rebuilt: &Self) {
        self.saved_bytes = rebuilt.len();
        self.crc = crc::extended(rebuilt.crc, &self.unsaved);
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_u32(self.len() as u32);
        out.put_u32(self.crc);
    }

    pub(super) fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let (saved_bytes, crc) = (bytes.try_get_u32().ok()? as usize, bytes.try_get_u32().ok()?);
        Some(Self { saved_bytes, unsaved: Vec::new(), crc })
    }
}

pub(super) fn offset_entry(past_base: i64, position: BytePosition) -> [u8; OFFSET_ENTRY_BYTES] {
    ((past_base as u64) << 32 | position.0).to_be_bytes()
}

pub(super) fn time_entry(timestamp: i64, past_base: i64) -> [u8; TIME_ENTRY_BYTES] {
    let mut entry = [0; TIME_ENTRY_BYTES];
    let mut out = &mut entry[..];
    out.put_i64(timestamp);
    out.put_i32(past_base as i32);
    entry
}

/// The last indexed batch that ends at or before `offset`, or else the segment's first.
pub(crate) fn floor_position(index: &[u8], base: Offset, offset: Offset) -> (BytePosition, Expect) {
    let decode = |mut entry: &[u8]| (base + i64::from(entry.get_i32()), entry.get_u32());
    match last_where::<OFFSET_ENTRY_BYTES>(index, |entry| decode(entry).0 <= offset).map(decode) {
        Some((last, position)) => (BytePosition(position.into()), Expect::LastOffset(last)),
        None => (BytePosition(0), Expect::BaseOffset(base)),
    }
}

/// An offset up to which all of the segment's records are older than `timestamp`.
pub(crate) fn last_offset_before(index: &[u8], base: Offset, timestamp: i64) -> Option<Offset> {
    let decode = |mut entry: &[u8]| (entry.get_i64(), base + i64::from(entry.get_i32()));
    last_where::<TIME_ENTRY_BYTES>(index, |entry| decode(entry).0 < timestamp)
        .map(|entry| decode(entry).1)
}

/// The last offset of a batch before `end` whose timestamp no earlier one in the segment reaches.
pub(crate) fn last_rise_before(index: &[u8], base: Offset, end: Offset) -> Option<Offset> {
    let decode = |entry: &[u8]| base + i64::from((&entry[size_of::<i64>()..]).get_i32());
    last_where::<TIME_ENTRY_BYTES>(index, |entry| decode(entry) < end).map(decode)
}

fn last_where<const ENTRY: usize>(index: &[u8], holds: impl Fn(&[u8]) -> bool) -> Option<&[u8]> {
    let (entries, _) = index.as_chunks::<ENTRY>();
    Some(entries[..entries.partition_point(|entry| holds(entry))].last()?)
}

impl PartitionDir {
    pub(crate) fn index_file(&self, base: Offset, kind: IndexKind) -> Handle {
        let extension = match kind {
            IndexKind::Offsets => names::OFFSET_INDEX,
            IndexKind::Times => names::TIME_INDEX,
            IndexKind::Aborts => names::ABORT_INDEX,
        };
        self.files.buffered(names::segment(&self.path, base, extension)).counted_as(Cause::Index)
    }

    /// All of an index's entries, or `None` if its file does not hold what was saved there.
    pub(crate) async fn load_index(
        &self,
        base: Offset,
        kind: IndexKind,
        index: &Index,
    ) -> Result<Option<Vec<u8>>> {
        let mut entries = match index.saved_bytes {
            0 => Vec::new(),
            saved => self.index_file(base, kind).read_prefix(saved).await?,
        };
        entries.extend_from_slice(&index.unsaved);
        let intact = entries.len() == index.len() && crc::of(&entries) == index.crc;
        Ok(intact.then_some(entries))
    }

    /// Writes the unsaved entries. A segment with records gets both sparse files, even empty.
    pub(crate) async fn save_indexes(&self, segment: &Segment) -> Result<()> {
        let is_first_save = segment.saved_through == BytePosition(0) && !segment.is_empty();
        for kind in IndexKind::ALL {
            let Index { saved_bytes, unsaved, .. } = segment.index(kind);
            if (is_first_save && IndexKind::SPARSE.contains(&kind)) || !unsaved.is_empty() {
                let at = BytePosition(*saved_bytes as u64);
                self.index_file(segment.base, kind).write(at, vec![unsaved.clone().into()]).await?;
            }
        }
        Ok(())
    }

    /// Cuts off the entries of batches that the segment no longer has.
    pub(crate) async fn trim_indexes(&self, segment: &Segment) -> Result<()> {
        self.trim(segment, &IndexKind::ALL).await
    }

    async fn trim(&self, segment: &Segment, kinds: &[IndexKind]) -> Result<()> {
        for &kind in kinds {
            let end = BytePosition(segment.index(kind).len() as u64);
            self.index_file(segment.base, kind).trim(end).await?;
        }
        Ok(())
    }

    /// Writes the saved parts of `segment`'s sparse indexes afresh, for it to [adopt](Segment::adopt).
    pub(crate) async fn rebuild_indexes(
        &self,
        segment: &Segment,
        is_sealed: bool,
        gaps_until: Option<Offset>,
        interval_bytes: usize,
    ) -> Result<Segment> {
        let mut rebuilt = Segment::new(segment.base);
        let mut scanner =
            Scanner::from_start(self.records(segment.base), segment.base, segment.saved_through);
        scanner.gaps_until = gaps_until;
        while let Some((position, header)) = scanner.next_intact().await? {
            rebuilt.add(&header, None, position, interval_bytes, 0);
        }
        if is_sealed && segment.saved_through == segment.size && segment.times.unsaved.is_empty() {
            rebuilt.seal();
        }
        self.save_indexes(&rebuilt).await?;
        self.trim(&rebuilt, &IndexKind::SPARSE).await?;
        Ok(rebuilt)
    }
}
