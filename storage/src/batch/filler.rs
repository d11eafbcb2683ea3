//! Stands in for offsets that have no batch, in a log that comes from outside.

use std::ops::Range;

use super::{HEADER_BYTES, Header};
use crate::{LeaderEpoch, Offset};

/// Empty batches that lie end to end and span `offsets`. Segments roll by `timestamp`, so it should
/// be that of a batch beside them.
pub fn fillers(
    offsets: Range<Offset>,
    epoch: LeaderEpoch,
    timestamp: i64,
) -> impl Iterator<Item = [u8; HEADER_BYTES]> {
    const MAX_SPAN: i64 = i32::MAX as i64;
    (offsets.start.0..offsets.end.0).step_by(MAX_SPAN as usize).map(Offset).map(move |base| {
        let end = base + MAX_SPAN.min(offsets.end - base);
        Header::filler(base..end, epoch, timestamp).encode()
    })
}
