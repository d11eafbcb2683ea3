//! What has been done to a log's older segments, which its batches alone cannot tell.
//!
//! It is stored beside the identity, so it changes atomically and outlasts any checkpoint. Each
//! change is durable before a file is touched for it, and [`PartitionDir::tidy`] finishes the work.
//!
//! ```text
//! start i64, first segment i64, gaps before i64, first dirty i64, erased before i64,
//! deleted before i64, swaps u64, then u8: 0, or 1 and the last swap: end i64, segment
//! ```

use std::rc::Rc;

use bytes::{Buf, BufMut};

use super::{PartitionDir, Segment};
use crate::units::is_possible_count;
use crate::{Offset, Result, names};

#[derive(Clone, Debug, Default)]
pub(crate) struct Bounds {
    /// The first offset that is served. It may lie inside a segment, or a batch.
    pub(crate) start: Offset,
    /// Segments before this are removed, whatever files are left of them. During a reset, that
    /// is all of them.
    pub(crate) first_segment: Offset,
    /// Segments before this may have been compacted, and so may skip offsets. Each still ends with
    /// its last batch, if only an empty one, so a reader always finds a way to the next.
    pub(crate) gaps_before: Offset,
    /// No two records before this share a key.
    pub(crate) first_dirty: Offset,
    /// No marker from here on has been removed, nor any tombstone but for a later record with its key.
    pub(crate) erased_before: Offset,
    /// The start, as far as it was a deletion: the loss or release of the oldest files does not
    /// raise this.
    pub(crate) deleted_before: Offset,
    /// How many times the cleaner has replaced segments.
    pub(crate) swaps: u64,
    /// Brings up to date a checkpoint from before it. One from before the swap before is void.
    pub(crate) last_swap: Option<Rc<Swap>>,
}

/// One segment in place of all those from its base to `end`.
#[derive(Debug)]
pub(crate) struct Swap {
    pub(crate) segment: Segment,
    pub(crate) end: Offset,
}

impl Bounds {
    /// Whether a file of the segment at `base` is only waiting to be removed.
    pub(crate) fn is_void(&self, base: Offset) -> bool {
        let is_merged = |swap: &Rc<Swap>| swap.segment.base < base && base < swap.end;
        base < self.first_segment || self.last_swap.as_ref().is_some_and(is_merged)
    }

    pub(crate) fn delete_before(&mut self, offset: Offset) {
        self.start = self.start.max(offset);
        self.deleted_before = self.deleted_before.max(offset);
    }

    /// Segments before this were synced for good, and may have been replaced or removed since.
    pub(crate) fn settled_before(&self) -> Offset {
        self.first_segment.max(self.gaps_before)
    }

    /// For a [`Scanner`](super::Scanner) of the segment at `base`, which `next` follows.
    pub(crate) fn gaps_until(&self, base: Offset, next: Option<Offset>) -> Option<Offset> {
        (base < self.gaps_before).then(|| next.unwrap_or(self.gaps_before))
    }

    pub(super) fn is_possible(&self) -> bool {
        let Self { start, gaps_before, first_dirty, erased_before, deleted_before, .. } = *self;
        let offsets = [start, gaps_before, first_dirty, erased_before, deleted_before];
        offsets.into_iter().all(Offset::is_possible)
            && (self.first_segment.is_possible() || self.is_resetting())
            && is_possible_count(self.swaps)
            && self.last_swap.as_ref().is_none_or(|swap| swap.segment.is_possible(swap.end))
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        let Self { start, first_segment, gaps_before, first_dirty, erased_before, .. } = *self;
        for offset in [start, first_segment, gaps_before, first_dirty, erased_before] {
            out.put_i64(offset.0);
        }
        out.put_i64(self.deleted_before.0);
        out.put_u64(self.swaps);
        out.put_u8(self.last_swap.is_some().into());
        if let Some(swap) = &self.last_swap {
            out.put_i64(swap.end.0);
            swap.segment.encode(out);
        }
    }

    pub(super) fn decode(bytes: &mut &[u8], version: u32) -> Option<Self> {
        let offset = |bytes: &mut &[u8]| bytes.try_get_i64().ok().map(Offset);
        let (start, first_segment) = (offset(bytes)?, offset(bytes)?);
        let (gaps_before, first_dirty) = (offset(bytes)?, offset(bytes)?);
        // Version 1 has neither, so each is the most that it may have been.
        let (erased_before, deleted_before) =
            if version < 2 { (first_dirty, start) } else { (offset(bytes)?, offset(bytes)?) };
        Some(Self {
            start,
            first_segment,
            gaps_before,
            first_dirty,
            erased_before,
            deleted_before,
            swaps: bytes.try_get_u64().ok()?,
            last_swap: match bytes.try_get_u8().ok()? {
                0 => None,
                _ => Some(Rc::new(Swap {
                    end: offset(bytes)?,
                    segment: Segment::decode(bytes, version)?,
                })),
            },
        })
    }
}

impl PartitionDir {
    /// Finishes what `bounds` record, and removes what is left of any work that they do not, durably.
    /// Gives the names of the files that stay.
    pub(super) async fn tidy(&self, bounds: &Bounds) -> Result<Vec<String>> {
        let is_void = |name: &str| names::parse_segment(name).is_some_and(|s| bounds.is_void(s.0));
        let (leftovers, mut others): (Vec<_>, Vec<_>) = (self.files.list(&self.path).await?)
            .into_iter()
            .partition(|name| names::is_temporary(name) || is_void(name));
        if leftovers.is_empty() {
            return Ok(others);
        }
        // The process that wrote the bounds may have died before they were durable.
        self.sync().await?;
        for path in leftovers.iter().map(|name| self.path.join(name)) {
            match &bounds.last_swap {
                Some(swap) if path == self.cleaned(bounds.swaps).path() => {
                    let records = self.records(swap.segment.base);
                    self.files.rename(&path, records.path()).await?;
                    others.extend(records.path().file_name().map(|it| it.to_string_lossy().into()));
                }
                _ => self.files.remove_file(&path).await?,
            }
        }
        self.sync().await.map(|()| others)
    }
}
