//! Rebuilds a coordinator from its log. Only each key's last value counts.

use std::collections::BTreeMap;

use skidway_config::GroupSettings;

use crate::classic::ClassicGroup;
use crate::consumer::StoredGroup;
use crate::coordinator::Senders;
use crate::group::Group;
use crate::membership::Membership;
use crate::record::Record;
use crate::{Coordinator, Entry, Now, Text, Unreadable};

#[derive(Default)]
pub struct Loader {
    groups: BTreeMap<Text, Group>,
    consumer_groups: BTreeMap<Text, StoredGroup>,
    senders: Senders,
}

impl Loader {
    pub fn replay(&mut self, entry: Entry<&[u8]>) -> Result<(), Unreadable> {
        let Some((id, record)) = Record::decode(entry)? else { return Ok(()) };
        let groups = &mut self.groups;
        match record {
            Record::Offset { topic, partition, committed } => {
                change(groups, id, Group::is_blank, |group| {
                    group.offsets.apply(id, topic, partition, committed)
                })
            }
            Record::Classic(record) => change(groups, id, Group::is_blank, |group| {
                group.membership = Membership::Classic(Box::new(
                    record.map(ClassicGroup::from).unwrap_or_default(),
                ))
            }),
            Record::Consumer(record) => {
                let is_blank = |stored: &StoredGroup| *stored == StoredGroup::default();
                change(&mut self.consumer_groups, id, is_blank, |stored| stored.replay(record))
            }
        }
        Ok(())
    }

    /// For an entry in a transaction, which can only be an offset.
    pub fn replay_pending(
        &mut self,
        producer_id: i64,
        entry: Entry<&[u8]>,
    ) -> Result<(), Unreadable> {
        if let Some((id, Record::Offset { topic, partition, committed: Some(offset) })) =
            Record::decode(entry)?
        {
            self.senders.entry(producer_id).or_default().insert(id.into());
            change(&mut self.groups, id, Group::is_blank, |group| {
                group.offsets.apply_pending(id, (topic, partition), producer_id, offset)
            });
        }
        Ok(())
    }

    pub fn replay_marker(&mut self, producer_id: i64, commits: bool) {
        for id in self.senders.remove(&producer_id).unwrap_or_default() {
            change(&mut self.groups, &id, Group::is_blank, |group| {
                group.offsets.apply_marker(&id, producer_id, commits)
            });
        }
    }

    /// Each group with each topic, partition and offset that it has committed, or has in a transaction.
    pub fn positions(&self) -> impl Iterator<Item = (&str, (&str, i32, i64))> {
        self.groups.iter().flat_map(|(id, group)| group.offsets.positions().map(|it| (&**id, it)))
    }

    /// `seed` is for members' ids, so no two coordinators may share one. There may be output.
    pub fn finish(mut self, settings: GroupSettings, seed: u64, now: Now<'_>) -> Coordinator {
        for (id, stored) in self.consumer_groups {
            if let Some(group) = stored.into_group() {
                self.groups.entry(id).or_default().membership =
                    Membership::Consumer(Box::new(group));
            }
        }
        Coordinator::new(self.groups, self.senders, settings, seed, now)
    }
}

/// What is left blank is dropped, so that memory follows the live groups and not the history.
fn change<T: Default>(
    all: &mut BTreeMap<Text, T>,
    id: &str,
    is_blank: fn(&T) -> bool,
    edit: impl FnOnce(&mut T),
) {
    let one = match all.get_mut(id) {
        Some(one) => one,
        None => all.entry(id.into()).or_default(),
    };
    edit(one);
    if is_blank(one) {
        all.remove(id);
    }
}
