//! How far one replica's log goes, from reading what was never synced and otherwise as little as it can.

use anyhow::Result;
use skidway_storage::{LeaderEpoch, Offset};

use super::Replica;
use crate::scan::Gap;
use crate::source::{Batches, Step, epochs_in, furthest_in};

pub(super) struct Reach {
    /// Of its last batch, once any damage is cut.
    pub(super) epoch: LeaderEpoch,
    /// Where its first hole begins, as far as it was read, or else its end.
    pub(super) whole_until: Offset,
    pub(super) end: Offset,
    /// Whether there is data after damage.
    is_cut: bool,
}

/// What some of a log's segments have shown.
struct Stretch {
    /// Of the last batch.
    epoch: Option<LeaderEpoch>,
    first_hole: Option<Offset>,
    end: Offset,
    is_cut: bool,
}

impl Reach {
    pub(super) fn of(replica: &Replica, compacts: bool) -> Result<Self> {
        let (Replica { segments, checkpoints, was_clean, .. }, start) = (replica, replica.start());
        let synced = if *was_clean { Offset::MAX } else { checkpoints.recovery_point };
        let last_synced = segments.partition_point(|it| it.base <= synced).saturating_sub(1);
        let (mut end, mut is_cut, mut rest) = (start, false, &segments[..]);
        let mut whole_until = replica.missing.first().copied().unwrap_or(Offset::MAX);
        // Goes back a segment at a time for as long as they have no batch.
        for first in (0..=last_synced).rev() {
            let (earlier, tail) = rest.split_at(first);
            let Some(segment) = tail.first() else { break };
            let indexed =
                was_clean.then(|| segment.last_indexed_position()).flatten().and_then(|at| {
                    let batches = Batches::within(segment, at, start).ok()?;
                    Stretch::read(batches, None, end, replica, compacts)
                        .ok()
                        .filter(|it| it.epoch.is_some())
                });
            let (batches, due) = (Batches::new(tail, start), Some(segment.base.max(start)));
            let stretch =
                indexed.map_or_else(|| Stretch::read(batches, due, end, replica, compacts), Ok)?;
            (end, is_cut, rest) = (end.max(stretch.end), is_cut || stretch.is_cut, earlier);
            whole_until = whole_until.min(stretch.first_hole.unwrap_or(end));
            if let Some(epoch) = stretch.epoch {
                return Ok(Self { epoch, whole_until, end, is_cut });
            }
        }
        // Retention has emptied it, or it never had a record.
        let history = replica.dir.as_deref().map(epochs_in).transpose()?.unwrap_or_default();
        let begun = history.into_iter().take_while(|&(_, start)| start <= end).last();
        let epoch = begun.map_or(LeaderEpoch(-1), |(epoch, _)| epoch);
        Ok(Self { epoch, whole_until: whole_until.min(end), end, is_cut })
    }

    /// The epoch and the end that the log had before any damage, as far as its files show.
    pub(super) fn furthest(&self, replica: &Replica) -> Result<(LeaderEpoch, Offset)> {
        let end = self.end.max(replica.last_base());
        for segment in replica.segments.iter().rev().filter(|_| self.is_cut) {
            if let Some((epoch, found_end)) = furthest_in(segment)? {
                return Ok((epoch.max(self.epoch), end.max(found_end)));
            }
        }
        Ok((self.epoch, end))
    }
}

impl Stretch {
    /// The first batch is `due` there, if that is known. What follows the stretch ends at `log_end`.
    fn read(
        mut batches: Batches<'_>,
        mut due: Option<Offset>,
        log_end: Offset,
        replica: &Replica,
        compacts: bool,
    ) -> Result<Self> {
        let (mut epoch, mut first_hole, mut follows_swap) = (None, None, false);
        let hole = |due: Option<Offset>, until, segment_base, follows_swap| {
            let gap = Gap { offsets: due?..until, segment_base, follows_swap };
            Some(gap.hole(replica, compacts)?.start)
        };
        let is_cut = loop {
            let header = match batches.next()? {
                Step::Batch(header) => header,
                Step::Fault(fault) => break !fault.is_last,
                Step::End => break false,
            };
            let segment = batches.segment();
            first_hole = first_hole.or(hole(due, header.base_offset, segment.base, follows_swap));
            (due, follows_swap) = (Some(header.next_offset()), segment.is_swap);
            epoch = Some(header.leader_epoch);
        };
        let end = batches.end().max(log_end);
        Ok(Self {
            epoch,
            first_hole: first_hole.or(hole(due, end, end, follows_swap)),
            end,
            is_cut,
        })
    }
}
