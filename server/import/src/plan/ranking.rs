//! Which of a partition's replicas has the most of it.
//!
//! Kafka acknowledges what it has not synced, so after a power cut even the leader may have less
//! than a follower. And high watermarks are recorded only now and then. So the logs' ends decide.

use skidway_storage::{LeaderEpoch, Offset};

use super::Replica;
use super::reach::Reach;
use crate::metadata::Partition;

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
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank {
    /// Metadata that is older than a replica cannot speak against it.
    pub(super) is_electable: bool,
    epoch: LeaderEpoch,
    whole_until: Offset,
    end: Offset,
    has_every_segment: bool,
    trust: Trust,
}

impl Rank {
    pub(super) fn of(replica: &Replica, reach: &Reach, state: &Partition, node: i32) -> Self {
        let (trust, &Reach { epoch, whole_until, end, .. }) = (Trust::of(state, node), reach);
        let is_ahead = epoch.max(replica.last_epoch) > LeaderEpoch(state.leader_epoch);
        let is_electable = trust > Trust::OutOfSync || is_ahead;
        let has_every_segment = replica.missing.is_empty();
        Self { is_electable, epoch, whole_until, end, has_every_segment, trust }
    }
}
