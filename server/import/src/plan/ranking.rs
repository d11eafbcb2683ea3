//! Which of a partition's replicas has the most of it.
//!
//! Kafka acknowledges what it has not synced, so after a power cut even the leader may have less
//! than a follower. And high watermarks are recorded only now and then. So the logs' ends decide.

use anyhow::Result;
use skidway_storage::{LeaderEpoch, Offset};

use super::Replica;
use crate::metadata::Partition;
use crate::source::{Batches, Step, epochs_in};

/// How much Kafka would trust a replica, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trust {
    OutOfSync,
    Eligible,
    InSync,
    Leader,
}

impl Trust {
    pub(super) fn of(state: &Partition, node: i32) -> Self {
        match state {
            Partition { leader, .. } if *leader == node => Self::Leader,
            Partition { isr, replicas, .. } if isr.contains(&node) || *replicas == [node] => {
                Self::InSync
            }
            Partition { eligible, .. } if eligible.contains(&node) => Self::Eligible,
            _ => Self::OutOfSync,
        }
    }
}

/// The greatest wins, field by field.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    /// Metadata that is older than a replica cannot speak against it.
    is_electable: bool,
    reach: Reach,
    has_every_segment: bool,
    trust: Trust,
}

impl Rank {
    pub(super) fn of(replica: &Replica, state: &Partition, node: i32) -> Result<Self> {
        let (trust, reach) = (Trust::of(state, node), Reach::of(replica)?);
        let is_ahead = reach.epoch.max(replica.last_epoch) > LeaderEpoch(state.leader_epoch);
        let is_electable = trust > Trust::OutOfSync || is_ahead;
        Ok(Self { is_electable, reach, has_every_segment: replica.missing.is_empty(), trust })
    }
}

/// Where a log ends, once any damage that was never synced is cut.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Reach {
    /// Of its last batch.
    epoch: LeaderEpoch,
    end: Offset,
    /// As far as it was read.
    has_no_gap: bool,
}

impl Reach {
    /// Reads what was never synced, and otherwise as little as it can.
    fn of(replica: &Replica) -> Result<Self> {
        let (Replica { segments, checkpoints, was_clean, .. }, start) = (replica, replica.start());
        let synced = if *was_clean { Offset::MAX } else { checkpoints.recovery_point };
        let last_synced = segments.partition_point(|it| it.base <= synced).saturating_sub(1);
        let (mut end, mut rest) = (start, &segments[..]);
        // Goes back a segment at a time for as long as they have no batch.
        for first in (0..=last_synced).rev() {
            let (earlier, tail) = rest.split_at(first);
            let indexed = tail.first().filter(|_| *was_clean).and_then(|segment| {
                let position = segment.last_indexed_position()?;
                Self::reading(&mut Batches::within(segment, position, start).ok()?).ok()?
            });
            let mut batches = Batches::new(tail, start);
            let reach = if indexed.is_some() { indexed } else { Self::reading(&mut batches)? };
            if let Some(reach) = reach {
                return Ok(Self { end: end.max(reach.end), ..reach });
            }
            (end, rest) = (end.max(batches.end()), earlier);
        }
        // Retention has emptied it, or it never had a record.
        let history = replica.dir.as_deref().map(epochs_in).transpose()?.unwrap_or_default();
        let begun = history.into_iter().take_while(|&(_, start)| start <= end).last();
        let epoch = begun.map_or(LeaderEpoch(-1), |(epoch, _)| epoch);
        Ok(Self { epoch, end, has_no_gap: true })
    }

    /// `None` if there is no batch.
    fn reading(batches: &mut Batches<'_>) -> Result<Option<Self>> {
        let mut reach: Option<Self> = None;
        while let Step::Batch(header) = batches.next()? {
            let has_no_gap = reach.is_none_or(|it| it.has_no_gap && it.end == header.base_offset);
            reach =
                Some(Self { epoch: header.leader_epoch, end: header.next_offset(), has_no_gap });
        }
        let end = batches.end();
        Ok(reach.map(|it| Self { end, has_no_gap: it.has_no_gap && it.end == end, ..it }))
    }
}
