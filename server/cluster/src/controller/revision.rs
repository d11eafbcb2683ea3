//! One change to one partition. A command says only what happened. Who is then in sync, who is
//! eligible, who leads and which epochs rise is settled here, the same way for all of them.

use std::cmp::Reverse;

use crate::{Image, NodeId, Partition, Reassignment, Report, Standing, Topic};

pub(super) struct Revision<'a> {
    pub(super) image: &'a Image,
    pub(super) topic: &'a Topic,
    pub(super) index: i32,
    before: &'a Partition,
    pub(super) next: Partition,
}

impl<'a> Revision<'a> {
    pub(super) fn new(
        image: &'a Image,
        topic: &'a Topic,
        index: i32,
        before: &'a Partition,
    ) -> Self {
        Self { image, topic, index, before, next: before.clone() }
    }

    /// The partition's next state, unless that is its present one.
    pub(super) fn finish(mut self) -> Option<Partition> {
        self.drop_the_absent();
        self.fill_vacancy();
        if self.is_reassigned() {
            self.end_reassignment(self.next.target().to_vec());
            self.fill_vacancy();
        }
        if self.next.isr.len() >= self.image.min_insync_replicas(self.topic, &self.next) {
            // The high watermark may now pass them.
            self.next.eligible.clear();
            self.next.doubted.clear();
        }
        if self.next.leader.is_some() {
            self.next.reports.clear();
        }
        if self.next.leader != self.before.leader {
            self.raise_leader_epoch();
        }
        (self.next != *self.before).then(|| {
            self.raise_partition_epoch();
            self.next
        })
    }

    pub(super) fn raise_leader_epoch(&mut self) {
        self.next.leader_epoch = self.before.leader_epoch + 1;
    }

    pub(super) fn raise_partition_epoch(&mut self) {
        self.next.partition_epoch = self.before.partition_epoch + 1;
    }

    /// Whether the replica may be elected, or join the in-sync set.
    pub(super) fn is_usable(&self, replica: NodeId) -> bool {
        self.image.is_active(replica) && !self.next.offline.contains(&replica)
    }

    /// The first usable replica, in order of preference, that is `wanted`.
    pub(super) fn first_usable(&self, wanted: impl Fn(&NodeId) -> bool) -> Option<NodeId> {
        self.next.replicas.iter().copied().find(|id| wanted(id) && self.is_usable(*id))
    }

    /// Those that leave stay eligible, for as long as the set is below its minimum.
    pub(super) fn set_isr(&mut self, isr: Vec<NodeId>) {
        let Partition { isr: earlier, eligible, doubted, .. } = &mut self.next;
        eligible.append(earlier);
        eligible.retain(|replica| !isr.contains(replica));
        doubted.retain(|replica| !isr.contains(replica));
        self.next.leader = self.next.leader.filter(|leader| isr.contains(leader));
        self.next.isr = isr;
    }

    /// The replica may have lost part of its log.
    pub(super) fn doubt(&mut self, replica: NodeId) {
        let Partition { isr, eligible, doubted, leader, .. } = &mut self.next;
        if isr.contains(&replica) || eligible.contains(&replica) {
            isr.retain(|&id| id != replica);
            eligible.retain(|&id| id != replica);
            doubted.push(replica);
            leader.take_if(|leader| *leader == replica);
        }
    }

    /// Elects the usable replica that is known to reach furthest, whatever it lacks. What the
    /// others hold beyond it is no longer committed, so they lose their claims.
    pub(super) fn elect_unclean(&mut self) -> Option<NodeId> {
        let usable = self.next.replicas.iter().copied().filter(|&id| self.is_usable(id));
        let leader =
            usable.min_by_key(|&id| Reverse(self.next.report_of(id).map(Report::reach)))?;
        self.lead_alone(leader);
        self.next.eligible.clear();
        self.next.doubted.clear();
        Some(leader)
    }

    /// Starts a reassignment, or gives the present one another target.
    pub(super) fn reassign(&mut self, target: Vec<NodeId>) {
        let original = self.next.original().to_vec();
        let leaving = self.next.replicas.iter().filter(|replica| !target.contains(replica));
        self.next.replicas = target.iter().chain(leaving).copied().collect();
        let is_reordering =
            self.next.replicas.len() == target.len() && original.len() == target.len();
        self.next.reassignment =
            (!is_reordering).then(|| Box::new(Reassignment { original, target }));
    }

    /// Whether enough of `replicas` are in sync for the partition to do without the others.
    pub(super) fn can_rely_on(&self, replicas: &[NodeId]) -> bool {
        let in_sync = replicas.iter().filter(|replica| self.next.isr.contains(replica)).count();
        in_sync >= self.image.wanted_in_sync(self.topic, replicas).min(replicas.len())
    }

    /// Leaves the partition with only these of its replicas.
    pub(super) fn end_reassignment(&mut self, replicas: Vec<NodeId>) {
        if replicas.len() < self.next.replicas.len() {
            // What the leader knows of a replica that goes must not count if it comes back empty.
            self.raise_leader_epoch();
        }
        let Partition { isr, eligible, doubted, offline, reports, leader, .. } = &mut self.next;
        for set in [isr, eligible, doubted, offline] {
            set.retain(|replica| replicas.contains(replica));
        }
        reports.retain(|report| replicas.contains(&report.broker));
        leader.take_if(|leader| !replicas.contains(leader));
        self.next.replicas = replicas;
        self.next.reassignment = None;
    }

    /// A leader that is stopping stays for as long as nobody can take over.
    fn drop_the_absent(&mut self) {
        let mut isr = self.next.isr.clone();
        isr.retain(|&replica| self.is_usable(replica));
        let can_stay = |leader: &NodeId| {
            self.image.broker(*leader).is_some_and(|broker| broker.standing == Standing::Stopping)
                && !self.next.offline.contains(leader)
        };
        if isr.is_empty() {
            isr.extend(self.next.leader.filter(can_stay));
        }
        self.set_isr(isr);
    }

    fn fill_vacancy(&mut self) {
        if self.next.leader.is_some() {
            return;
        }
        self.next.leader = self.first_usable(|id| self.next.isr.contains(id));
        if self.next.leader.is_some() {
            return;
        }
        let successor = match self.next.eligible.is_empty() {
            false => self.first_usable(|id| self.next.eligible.contains(id)),
            true if self.next.replicas.len() == 1 => self.first_usable(|_| true),
            true => self.longest_log(),
        };
        if let Some(leader) = successor {
            self.lead_alone(leader);
        }
    }

    /// Any doubted replica may be the only one that lost nothing, so all of them are waited for.
    fn longest_log(&self) -> Option<NodeId> {
        let Partition { replicas, doubted, offline, .. } = &self.next;
        // If the only one has nothing, it may have a new disk. Whatever another has is then better.
        let is_empty = |id| self.next.report_of(id).is_some_and(|report| report.last_epoch < 0);
        let awaits_all = matches!(doubted[..], [only] if is_empty(only));
        let is_awaited = |&&id: &&NodeId| {
            (awaits_all && !offline.contains(&id)) || doubted.contains(&id) || self.is_usable(id)
        };
        let awaited = replicas.iter().filter(is_awaited);
        let mut reports: Vec<_> =
            awaited.map(|&id| self.next.report_of(id)).collect::<Option<_>>()?;
        // A replica that was out of sync may end in a later epoch and yet lack committed records:
        // it led for a moment, and its successor then committed older ones in their place.
        let claimants = reports.iter().copied().filter(|report| doubted.contains(&report.broker));
        if let Some(best) = claimants.max_by_key(|report| report.reach()) {
            reports.retain(|report| report.reach() == best.reach() || report.continues(best));
        }
        let furthest = reports.iter().map(|report| report.reach()).max()?;
        self.first_usable(|&id| reports.iter().any(|it| it.broker == id && it.reach() == furthest))
    }

    fn lead_alone(&mut self, leader: NodeId) {
        self.set_isr(vec![leader]);
        self.next.leader = Some(leader);
    }

    /// The additions must be in sync. If the partition is to have fewer replicas, all must be.
    fn is_reassigned(&self) -> bool {
        self.next.reassignment.as_deref().is_some_and(|Reassignment { original, target }| {
            let may_lag = |replica| original.contains(replica) && target.len() >= original.len();
            target.iter().all(|replica| self.next.isr.contains(replica) || may_lag(replica))
                && self.can_rely_on(target)
        })
    }
}
