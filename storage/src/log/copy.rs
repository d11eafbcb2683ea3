//! Appends a leader's batches as they are, on a follower.
//!
//! Where compaction has left a gap between them, an empty batch stands in for the missing offsets.
//! So whatever takes appends has no gaps, and recovery can tell a rotted offset from a true one.

use std::rc::Rc;

use super::{Log, MAX_BATCH_BYTES};
use crate::batch::{Batch, Header, Malformed, batches};
use crate::{Durability, Error, LeaderEpoch, Offset};

/// No segment spans more offsets, and each ends with a batch.
const MAX_GAP: i64 = i32::MAX as i64;

/// None of the batches is in the log.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CopyError {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("a batch takes {0} bytes, and the limit is {MAX_BATCH_BYTES}")]
    TooLarge(usize),
    #[error("a batch starts at offset {base_offset}, and cannot follow offset {end}")]
    Misplaced { base_offset: Offset, end: Offset },
    #[error("a batch has leader epoch {epoch}, where only {least} to {most} can come")]
    Epoch { epoch: LeaderEpoch, least: LeaderEpoch, most: LeaderEpoch },
    #[error(transparent)]
    Storage(#[from] Error),
}

impl Log {
    /// Appends all the batches in `bytes` or none, and gives the new end. The log's epoch must have
    /// been raised to the leader's. Wait for [`Self::room`] first.
    pub fn append_copies(
        self: &Rc<Self>,
        bytes: &[u8],
        durability: Durability,
    ) -> Result<Offset, CopyError> {
        self.check_appendable()?;
        self.check_space()?;
        let (mut end, mut least) = (self.appended_offset(), self.last_epoch().unwrap_or_default());
        for batch in batches(bytes) {
            let header = check_copy(batch?, end)?;
            let (epoch, most) = (header.leader_epoch, self.epoch());
            if !(least..=most).contains(&epoch) {
                return Err(CopyError::Epoch { epoch, least, most });
            }
            (end, least) = (header.next_offset(), epoch);
        }

        let push = |header: &Header, bytes: &[u8]| {
            self.push(header, durability, |out| out.extend_from_slice(bytes));
        };
        for batch in batches(bytes).flatten() {
            let (header, end) = (batch.header(), self.appended_offset());
            let overlaps = header.base_offset < end;
            let gap = end..if overlaps { header.next_offset() } else { header.base_offset };
            if !gap.is_empty() {
                // Under the later epoch, or the earlier one would seem to reach further than it
                // did, and a replica that diverged there would not be told to truncate.
                let filler = Header::filler(gap, header.leader_epoch, header.max_timestamp);
                push(&filler, &filler.encode());
            }
            if !overlaps {
                push(header, batch.bytes());
            }
        }
        self.dispatch();
        self.tell_observer();
        Ok(end)
    }
}

/// Checks another replica's batch that is to follow `end`. Only a filler may begin before that.
pub(super) fn check_copy(batch: Batch<'_>, end: Offset) -> Result<Header, CopyError> {
    let header = *batch.header();
    if header.size > MAX_BATCH_BYTES {
        return Err(CopyError::TooLarge(header.size));
    }
    batch.verify_crc()?;
    let follows = (0..=MAX_GAP).contains(&(header.base_offset - end));
    let continues = header.is_filler() && (header.base_offset..header.next_offset()).contains(&end);
    let misplaced = CopyError::Misplaced { base_offset: header.base_offset, end };
    if follows || continues { Ok(header) } else { Err(misplaced) }
}
