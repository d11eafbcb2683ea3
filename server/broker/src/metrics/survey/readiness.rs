//! Whether a node has recovered and caught up, so that the next may be restarted.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

use skidway_cluster::{NodeId, Partition, Standing};

use crate::node::{Node, Phase};
use crate::view::View;

/// It displays as its name, and then its reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Readiness {
    Joining,
    Recovering,
    CatchingUp { replicas: usize },
    Ready,
    Fenced,
    Stopping,
}

impl Readiness {
    pub(crate) fn is_ready(self) -> bool {
        self == Self::Ready
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Joining => "joining",
            Self::Recovering => "recovering",
            Self::CatchingUp { .. } => "catching up",
            Self::Ready => "ready",
            Self::Fenced => "fenced",
            Self::Stopping => "stopping",
        }
    }

    /// Why it is not ready.
    pub(crate) fn reason(self) -> Option<String> {
        Some(match self {
            Self::Joining => "waiting for a majority of the voters".into(),
            Self::Recovering => "opening the logs, and registering with the controller".into(),
            Self::CatchingUp { replicas: 1 } => "1 replica is not in sync".into(),
            Self::CatchingUp { replicas } => format!("{replicas} replicas are not in sync"),
            Self::Ready => return None,
            Self::Fenced => "the controller takes this broker for dead".into(),
            Self::Stopping => "it was asked to stop".into(),
        })
    }
}

impl fmt::Display for Readiness {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())?;
        self.reason().map_or(Ok(()), |reason| write!(out, ": {reason}"))
    }
}

/// It asks no core, so it answers at once.
pub(crate) fn readiness(node: &Node) -> Readiness {
    let phase = *node.phase.borrow();
    let view = node.view.borrow().clone();
    match (phase, view.image.broker(node.id)) {
        (Phase::Recovering, _) => Readiness::Recovering,
        (Phase::Stopping, _) => Readiness::Stopping,
        (_, Some(broker)) if broker.is_leaving => Readiness::Stopping,
        (_, Some(broker)) if broker.standing != Standing::Fenced => catching_up(node, &view),
        _ => Readiness::Fenced,
    }
}

/// Sees the moment at which the broker has caught up, whether or not anyone is asking.
pub(crate) async fn await_catching_up(node: &Node) {
    drop(node.phase.subscribe().wait_for(|&phase| phase != Phase::Recovering).await);
    let mut views = node.view.subscribe();
    while !readiness(node).is_ready() && views.changed().await.is_ok() {}
}

/// Having caught up is for good, or one slow leader would make all its followers unready.
fn catching_up(node: &Node, view: &View) -> Readiness {
    if !node.history.has_caught_up.load(Relaxed) {
        let behind = view.image.topics().flat_map(|topic| {
            (0..).zip(topic.partitions.iter()).filter(|&(index, partition)| {
                is_behind(partition, node.id) && view.owner(topic.id, index).is_ok()
            })
        });
        if let replicas @ 1.. = behind.count() {
            return Readiness::CatchingUp { replicas };
        }
        node.history.has_caught_up.store(true, Relaxed);
    }
    Readiness::Ready
}

/// A partition with no leader may need a broker that is started only once this one is ready.
fn is_behind(partition: &Partition, broker: NodeId) -> bool {
    partition.leader.is_some()
        && partition.original().contains(&broker)
        && !partition.isr.contains(&broker)
        && !partition.offline.contains(&broker)
}

#[cfg(test)]
mod tests {
    use skidway_cluster::Reassignment;

    use super::*;

    #[test]
    fn only_a_replica_that_can_catch_up_and_was_not_just_added_is_waited_for() {
        let [leader, me] = [1, 2].map(NodeId);
        let behind = || Partition {
            replicas: vec![leader, me],
            isr: vec![leader],
            leader: Some(leader),
            ..Partition::default()
        };
        assert!(is_behind(&behind(), me));
        let adding = Reassignment { original: vec![leader], target: vec![leader, me] };
        for excused in [
            Partition { isr: vec![leader, me], ..behind() },
            Partition { leader: None, isr: Vec::new(), ..behind() },
            Partition { offline: vec![me], ..behind() },
            Partition { reassignment: Some(adding.into()), ..behind() },
            Partition { replicas: vec![leader], ..behind() },
        ] {
            assert!(!is_behind(&excused, me), "{excused:?}");
        }
    }
}
