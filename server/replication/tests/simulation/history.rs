//! Every record that was ever appended, which of them are committed, and what must hold throughout.

use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use skidway_cluster::{NodeId, Partition};
use skidway_replication::Replica;
use skidway_storage::{LeaderEpoch, Log, Offset};

use crate::world::{Subject, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) key: u8,
    /// Random, so that no two are alike. `None` is a tombstone.
    pub(crate) value: Option<u64>,
}

#[derive(Default)]
pub(crate) struct History {
    /// Each with the epoch of the record that was before it.
    appended: BTreeMap<(Offset, LeaderEpoch), (Entry, Option<LeaderEpoch>)>,
    /// By offset.
    pub(crate) committed: Vec<LeaderEpoch>,
    pub(crate) acknowledged: u64,
    /// Some replica may have compacted the records before this.
    cleaned_before: Offset,
    /// As the operator was told.
    pub(crate) deleted_before: Offset,
    /// The greatest latest offset that a consumer could have been given, after its leader's epoch.
    shown: (LeaderEpoch, Offset),
    logs: BTreeMap<NodeId, (Weak<Replica>, Weak<Log>)>,
}

impl History {
    pub(crate) fn add(
        &mut self,
        base: Offset,
        epoch: LeaderEpoch,
        mut previous: Option<LeaderEpoch>,
        entries: &[Entry],
    ) {
        for (offset, &entry) in (base.0..).zip(entries) {
            let earlier = self.appended.insert((Offset(offset), epoch), (entry, previous));
            assert!(earlier.is_none(), "two records have offset {offset} in epoch {epoch}");
            previous = Some(epoch);
        }
    }

    pub(crate) fn entry(&self, offset: Offset, epoch: LeaderEpoch) -> Entry {
        self.appended[&(offset, epoch)].0
    }

    pub(crate) fn committed_entries(&self) -> impl Iterator<Item = Entry> {
        (0..).zip(&self.committed).map(|(offset, &epoch)| self.entry(Offset(offset), epoch))
    }

    fn end(&self) -> Offset {
        Offset(self.committed.len() as i64)
    }

    /// Takes all that is below a replica's high watermark for committed.
    fn extend(&mut self, node: NodeId, log: &Log) {
        let (known, end) = (self.end(), log.high_watermark());
        assert!(self.agrees(log, known.min(end)), "broker {node} shows other records as committed");
        if end > known && end > log.start_offset() {
            let (mut epoch, mut chain) = (Some(log.epoch_at(end + -1)), Vec::new());
            for offset in (known.0..end.0).rev() {
                chain.extend(epoch);
                epoch = self.appended[&(Offset(offset), epoch.unwrap())].1;
            }
            self.committed.extend(chain.into_iter().rev());
        }
        self.cleaned_before = self.cleaned_before.max(log.cleaned_before());
    }

    /// Whether a log has the committed record just before `end`, and so all before that.
    fn agrees(&self, log: &Log, end: Offset) -> bool {
        end <= log.start_offset() || {
            let (found, expected) = (log.epoch_at(end + -1), self.committed[end.0 as usize - 1]);
            // What stands in for compacted records has the epoch of the next.
            found == expected || (end <= self.cleaned_before && found > expected)
        }
    }

    fn check_claim(&self, node: NodeId, log: &Log, partition: &Partition) {
        let (stored, end) = (log.stored_offset(), self.end());
        assert!(
            stored >= end && self.agrees(log, end),
            "broker {node} lacks committed records: it has {stored} of {end} in {partition:?}"
        );
        assert!(log.start_offset() >= self.deleted_before, "broker {node} has deleted records");
    }

    fn check_latest_offset(&mut self, replica: &Replica) {
        let Some(term) = replica.term().filter(|term| term.is_established()) else { return };
        let shown = (term.epoch(), term.log().high_watermark());
        if shown.0 >= self.shown.0 {
            assert!(shown.1 >= self.shown.1, "the latest offset fell: {:?}, {shown:?}", self.shown);
            self.shown = shown;
        }
    }

    /// True if the replica has another log than at the last look.
    fn note_log(&mut self, node: NodeId, replica: &Rc<Replica>) -> bool {
        let now = (Rc::downgrade(replica), Rc::downgrade(&replica.log()));
        let before = self.logs.insert(node, now.clone());
        before.is_some_and(|before| before.0.ptr_eq(&now.0) && !before.1.ptr_eq(&now.1))
    }
}

impl World {
    /// Checks every replica as it is at this instant.
    pub(crate) fn look(&self) {
        self.look_at_releases();
        self.look_at_stale_followers();
        let image = self.image();
        for subject in Subject::PLAIN.into_iter().filter(|_| !self.scenario.elects_unclean) {
            let Some(partition) = subject.in_image(&image) else { continue };
            let history = &mut *self.history(subject).borrow_mut();
            let replicas =
                self.nodes.iter().filter_map(|node| Some((node, node.replica(subject)?)));
            let replicas = Vec::from_iter(replicas.filter(|(_, it)| it.log().check().is_ok()));
            for (node, replica) in &replicas {
                history.extend(node.id, &replica.log());
                history.check_latest_offset(replica);
                if history.note_log(node.id, replica) {
                    self.note("log replaced");
                }
            }
            if partition.leader.is_none() && partition.eligible.is_empty() {
                // The longest log may be one that was out of sync when records were deleted.
                history.deleted_before = Offset(0);
                self.note("doubted by all");
            }
            for (node, replica) in replicas.iter().filter(|(node, _)| node.is_registered(&image)) {
                if partition.isr.contains(&node.id) || partition.eligible.contains(&node.id) {
                    history.check_claim(node.id, &replica.log(), partition);
                }
                if replica.term().is_some_and(|term| term.epoch().0 == partition.leader_epoch) {
                    let start = node.whole_log(subject).unwrap().start_offset();
                    assert!(start >= history.deleted_before, "records are back from {start}");
                    assert!(subject != Subject::Kept || start == Offset(0), "it starts at {start}");
                }
            }
        }
    }

    pub(crate) fn acknowledge(&self, subject: Subject, base: Offset, entries: &[Entry]) {
        let history = &mut *self.history(subject).borrow_mut();
        history.acknowledged += 1;
        self.note("acknowledged");
        for (offset, &entry) in (base.0..).zip(entries).filter(|_| !self.scenario.elects_unclean) {
            let found = history.committed.get(offset as usize);
            let found = found.map(|&epoch| history.entry(Offset(offset), epoch));
            assert_eq!(found, Some(entry), "offset {offset} of {subject:?} is not as acknowledged");
        }
    }
}
