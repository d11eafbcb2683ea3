//! A consumer group from its records. Compaction leaves them in no useful order, so each key's last
//! value is gathered first, and the group is made from those.

use std::collections::BTreeMap;

use super::member::{Holding, Member, Profile};
use super::{ConsumerGroup, FIRST_EPOCH};
use crate::record::ConsumerRecord;
use crate::turn::Turn;
use crate::{Partitions, Text};

#[derive(Debug, Default, PartialEq)]
pub(crate) struct StoredGroup {
    epoch: Option<(i32, i64)>,
    assignment_epoch: Option<i32>,
    profiles: BTreeMap<Text, Profile>,
    targets: BTreeMap<Text, Partitions>,
    holdings: BTreeMap<Text, Holding>,
}

impl StoredGroup {
    pub(crate) fn replay(&mut self, record: ConsumerRecord) {
        match record {
            ConsumerRecord::Epoch(epoch) => self.epoch = epoch,
            ConsumerRecord::AssignmentEpoch(it) => {
                self.assignment_epoch = it.map(|(epoch, _)| epoch)
            }
            ConsumerRecord::Profile(id, profile) => set(&mut self.profiles, id, profile),
            ConsumerRecord::Target(id, target) => set(&mut self.targets, id, target),
            ConsumerRecord::Holding(id, holding) => set(&mut self.holdings, id, holding),
        }
    }

    pub(crate) fn into_group(mut self) -> Option<ConsumerGroup> {
        let (epoch, fingerprint) = self.epoch?;
        let assignment_epoch = self.assignment_epoch.unwrap_or(FIRST_EPOCH);
        let mut group =
            ConsumerGroup { epoch, fingerprint, assignment_epoch, ..Default::default() };
        for (id, profile) in self.profiles {
            let target = self.targets.remove(&id);
            let holding = self.holdings.remove(&id).unwrap_or_default();
            group.interest.add(&profile.subscription);
            group.members.insert(id, Member { profile, target, holding, ..Member::default() });
        }
        Some(group)
    }
}

impl ConsumerGroup {
    /// Gives each member a whole session, and a whole rebalance timeout if it is letting go.
    pub(crate) fn resume(&mut self, turn: &mut Turn<'_>) {
        self.interest.follow(turn.now.image);
        for id in Vec::from_iter(self.members.iter().map(|(id, _)| id.clone())) {
            self.members.renew(turn, &id);
            self.members.set_due(turn, &id, !self.members[&id].holding.revoking.is_empty());
        }
    }

    /// Deletes all its records.
    pub(crate) fn erase(mut self, turn: &mut Turn<'_>) {
        for id in Vec::from_iter(self.members.iter().map(|(id, _)| id.clone())) {
            self.remove(turn, &id);
        }
        turn.write(ConsumerRecord::AssignmentEpoch(None));
        turn.write(ConsumerRecord::Epoch(None));
    }
}

fn set<T>(values: &mut BTreeMap<Text, T>, id: Text, value: Option<T>) {
    match value {
        Some(value) => values.insert(id, value),
        None => values.remove(&id),
    };
}
