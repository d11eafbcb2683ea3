//! Tells the gaps that compaction has left from holes, where batches have been lost.

use std::ops::Range;

use skidway_storage::Offset;

use crate::plan::Replica;

/// Offsets with no batch, before a segment or within it.
pub(crate) struct Gap {
    pub(crate) offsets: Range<Offset>,
    /// Of the segment that it ends in.
    pub(crate) segment_base: Offset,
    /// Whether the batch before it is from a pass of the cleaner that Kafka had yet to record.
    pub(crate) follows_swap: bool,
}

impl Gap {
    /// The part that compaction does not explain.
    pub(crate) fn hole(&self, replica: &Replica, compacts: bool) -> Option<Range<Offset>> {
        let Range { start, end } = self.offsets;
        let missing = replica.missing.range(start..).next().copied();
        let dirty = (!self.follows_swap).then(|| start.max(replica.checkpoints.cleaned_before));
        let from = missing.into_iter().chain(dirty).min()?;
        // A follower copies the gaps of its leader's cleaner, past its own cleaner's offset. Losing
        // a file, or the end of one, leaves no gap within a segment.
        let until = if compacts { self.segment_base } else { end };
        (from < until).then_some(from..until)
    }
}
