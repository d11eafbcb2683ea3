//! Who holds a partition, who leads it, and who could.

use serde::{Deserialize, Serialize};

use crate::NodeId;

/// Every replica in `isr` or `eligible` holds all that is committed, since the leader's high
/// watermark waits for both. A replica is in at most one of `isr`, `eligible` and `doubted`, and
/// the last two are empty while `isr` has its minimum.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition {
    /// The preferred leader comes first.
    pub replicas: Vec<NodeId>,
    /// The in-sync replicas. The leader is one of them, and without a leader there are none.
    pub isr: Vec<NodeId>,
    pub leader: Option<NodeId>,
    /// Rises when the leader changes or may have lost part of its log, and when a replica goes.
    pub leader_epoch: i32,
    /// Rises with every change to this state.
    pub partition_epoch: i32,
    /// Those that left `isr` while it was below its minimum.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub eligible: Vec<NodeId>,
    /// Those that were in sync or eligible, but came back without proof that they lost nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubted: Vec<NodeId>,
    /// Reported by their brokers as unusable, until these register again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offline: Vec<NodeId>,
    /// Where the replicas' logs end. Gathered only while there is no leader.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reports: Vec<Report>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reassignment: Option<Box<Reassignment>>,
}

/// What is kept of a [`LogEnd`](crate::LogEnd).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub broker: NodeId,
    pub last_epoch: i32,
    pub end: i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub epoch_starts: Vec<(i32, i64)>,
}

/// Until it ends, the partition has the replicas of both sides.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reassignment {
    /// What a cancellation goes back to.
    pub original: Vec<NodeId>,
    pub target: Vec<NodeId>,
}

impl Partition {
    /// Whether `broker` is to send [`ReportLogEnds`](crate::ReportLogEnds) for its replica.
    pub fn awaits_report(&self, broker: NodeId) -> bool {
        self.leader.is_none()
            && self.replicas.contains(&broker)
            && !self.offline.contains(&broker)
            && self.report_of(broker).is_none()
    }

    /// The replicas that it has once any reassignment is complete.
    pub fn target(&self) -> &[NodeId] {
        self.reassignment.as_ref().map_or(&self.replicas, |it| &it.target)
    }

    /// The replicas that it had before any reassignment began.
    pub fn original(&self) -> &[NodeId] {
        self.reassignment.as_ref().map_or(&self.replicas, |it| &it.original)
    }

    pub fn adding(&self) -> impl Iterator<Item = NodeId> {
        self.replicas.iter().copied().filter(|replica| !self.original().contains(replica))
    }

    pub fn removing(&self) -> impl Iterator<Item = NodeId> {
        self.replicas.iter().copied().filter(|replica| !self.target().contains(replica))
    }

    pub(crate) fn report_of(&self, broker: NodeId) -> Option<&Report> {
        self.reports.iter().find(|report| report.broker == broker)
    }
}

impl Report {
    /// Greater for the log that reaches further.
    pub(crate) fn reach(&self) -> (i32, i64) {
        (self.last_epoch, self.end)
    }

    /// Whether this log has the last record of `other`, and so all before it. One that lies before
    /// the reported epochs is taken to be there.
    pub(crate) fn continues(&self, other: &Report) -> bool {
        let at_last_record = self.epoch_starts.iter().rfind(|&&(_, start)| start < other.end);
        self.end >= other.end && at_last_record.is_none_or(|&(epoch, _)| epoch == other.last_epoch)
    }
}
