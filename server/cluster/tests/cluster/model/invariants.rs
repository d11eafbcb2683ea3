//! What must hold after every step.

use std::collections::BTreeSet;

use skidway_cluster::{Image, NodeId, Partition, Standing};

use super::World;
use super::broker::partition;

impl World {
    /// Those that are in sync, eligible or doubted, and do hold all that is committed.
    pub(super) fn complete_claimants(&self) -> impl Iterator<Item = NodeId> {
        let now = partition(&self.controller.image);
        let claimants = now.isr.iter().chain(&now.eligible).chain(&now.doubted);
        claimants.copied().filter(|&id| self.is_complete(id))
    }

    pub(super) fn check_claims(&self) {
        let now = partition(&self.controller.image);
        for &id in now.isr.iter().chain(&now.eligible) {
            assert!(self.is_complete(id), "broker {id} lacks committed records in {now:?}");
        }
        assert!(self.complete_claimants().next().is_some(), "no copy counts in {now:?}");
    }

    fn is_complete(&self, id: NodeId) -> bool {
        self.brokers[id.0 as usize].log.starts_with(&self.committed)
    }
}

pub(super) fn check_change(before: &Partition, image: &Image) {
    let now = partition(image);
    let check = |holds: bool, what: &str| assert!(holds, "{what}:\n{before:?}\n{now:?}");
    let is_set_of_replicas = |ids: &[NodeId]| {
        BTreeSet::from_iter(ids).len() == ids.len()
            && ids.iter().all(|id| now.replicas.contains(id))
    };
    let claims = [&*now.isr, &now.eligible, &now.doubted].concat();
    let sets = [&*now.replicas, &claims, &now.offline, now.target(), now.original()];
    check(sets.into_iter().all(is_set_of_replicas), "a stranger, or a replica twice");

    check(now.leader.map_or(now.isr.is_empty(), |id| now.isr.contains(&id)), "leader not in sync");
    let may_be_in_sync = |&id: &NodeId| {
        let standing = image.broker(id).map(|broker| broker.standing);
        let is_last = standing == Some(Standing::Stopping) && now.isr == [id];
        (standing == Some(Standing::Active) || is_last) && !now.offline.contains(&id)
    };
    check(now.isr.iter().all(may_be_in_sync), "an absent replica is in sync");
    let could_lead = |&id: &NodeId| image.is_active(id) && !now.offline.contains(&id);
    check(now.leader.is_some() || !now.eligible.iter().any(could_lead), "a needless vacancy");
    let minimum = image.min_insync_replicas(image.topic("t").unwrap(), now);
    check(now.isr.len() < minimum || claims == now.isr, "a claim outlives the shortage");

    check(now == before || now.partition_epoch > before.partition_epoch, "same partition epoch");
    let least_epoch = before.leader_epoch + i32::from(now.leader != before.leader);
    check(now.leader_epoch >= least_epoch, "two leaders in one epoch");
    let is_removed = |&id: &NodeId| image.removed_replicas(id).count() > 0;
    let is_right = |id| is_removed(id) != now.replicas.contains(id);
    check(before.replicas.iter().chain(&now.replicas).all(is_right), "a wrong order to remove");
}
