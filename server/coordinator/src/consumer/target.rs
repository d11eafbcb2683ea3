//! Gives each member its target, when the group's epoch has moved on.

use std::collections::BTreeMap;

use skidway_config::GroupSettings;

use super::ConsumerGroup;
use crate::assign::{Cohort, assign};
use crate::record::ConsumerRecord;
use crate::turn::Turn;

/// After an assignment, a group rests for 10 ms for each thousand members and partitions. So when
/// the members of a large group all arrive at once, many share each assignment.
const ITEMS_PER_REST: usize = 1000;
const REST_MS: i64 = 10;

impl ConsumerGroup {
    /// The one that most members ask for. A tie goes to the earlier in the setting.
    pub(super) fn assignor<'a>(&self, settings: &'a GroupSettings) -> &'a str {
        let assignors = settings.consumer_assignors.iter().rev();
        assignors.max_by_key(|name| self.members.votes(name)).expect("there is at least one")
    }

    pub(super) fn assign_if_due(&mut self, turn: &mut Turn<'_>) {
        if self.assignment_epoch == self.epoch || turn.now.steady_ms < self.rests_until {
            return;
        }
        // Static members come first and by instance id, so that a restart changes nobody's range.
        let mut members = Vec::from_iter(self.members.iter());
        members.sort_by_key(|(_, member)| {
            let instance_id = member.profile.instance_id.as_ref();
            (instance_id.is_none(), instance_id)
        });
        let mut subscribers = BTreeMap::<_, Vec<usize>>::new();
        for (index, (_, member)) in members.iter().enumerate() {
            subscribers.entry(&member.profile.subscription).or_default().push(index);
        }
        // Members that differ only in who they are, and see the same topics, are alike.
        let mut alike = BTreeMap::<_, Vec<usize>>::new();
        for (it, members) in subscribers {
            let key = (&it.names, &it.pattern, self.interest.topics_of(it));
            alike.entry(key).or_default().extend(members);
        }
        let cohorts = Vec::from_iter(alike.into_iter().map(|((.., topics), mut members)| {
            members.sort_unstable();
            Cohort { members, topics }
        }));
        let previous = Vec::from_iter(members.iter().map(|(_, member)| member.target()));
        let targets = assign(self.assignor(turn.settings), &cohorts, &previous);

        let subscribed = cohorts.iter().map(|cohort| cohort.members.len() + cohort.topics.len());
        let items: usize = subscribed.chain(targets.iter().map(|target| target.len())).sum();
        self.rests_until = turn.now.steady_ms + (items / ITEMS_PER_REST) as i64 * REST_MS;

        let changed = members.into_iter().zip(targets).filter_map(|((id, member), target)| {
            (member.target.as_ref() != Some(&target)).then(|| (id.clone(), target))
        });
        for (id, target) in Vec::from_iter(changed) {
            turn.write(ConsumerRecord::Target(id.clone(), Some(target.clone())));
            self.members.set_target(&id, target);
        }
        self.assignment_epoch = self.epoch;
        turn.write(ConsumerRecord::AssignmentEpoch(Some((self.epoch, turn.now.wall_ms))));
    }
}
