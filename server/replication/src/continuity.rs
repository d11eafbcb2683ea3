//! Whether a copy of a log can go on from where it is, or must start afresh.

use serde::{Deserialize, Serialize};
use skidway_storage::batch::Header;
use skidway_storage::{Batches, Log, Offset};

/// Where an empty copy begins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub(crate) start: Offset,
    /// It needs no tombstone before this: the records that they deleted are gone.
    pub(crate) erased_before: Offset,
}

impl Origin {
    pub(crate) fn of(log: &Log) -> Self {
        let erased_before = log.cleaned_before().max(log.erased_before());
        Self { start: log.start_offset(), erased_before }
    }
}

/// Checks what was read for a copy that ends at `next`. It fails if retention has taken records that
/// the copy lacks, or compaction a tombstone or a marker. Without those it would keep a deleted
/// record, or an open transaction, for ever.
pub(crate) fn check(
    log: &Log,
    read: &Batches,
    next: Offset,
    erased_before: Offset,
) -> Result<(), Origin> {
    let (origin, start) = (Origin::of(log), log.start_offset());
    let header = read.batches.first().and_then(|batch| Header::parse(batch).ok());
    let first = header.map_or(start.max(next), |header| header.base_offset);
    // A log may start inside a batch, and a copy must start with all of it.
    if next <= start && next != first.min(start) {
        Err(Origin { start: first.min(start), ..origin })
    } else if first < next || next.max(erased_before) < log.erased_before() {
        Err(origin)
    } else {
        Ok(())
    }
}
