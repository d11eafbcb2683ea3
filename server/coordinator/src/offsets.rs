//! One group's committed offsets.
//!
//! An offset belongs to one incarnation of its topic. Once that is deleted the offset is never
//! served, so a consumer of a new topic with the old name does not skip its first records.

use std::collections::BTreeMap;
use std::ops::Bound;

use skidway_cluster::{Image, Topic};
use uuid::Uuid;

use crate::pending::Pending;
use crate::record::Record;
use crate::turn::Turn;
use crate::{Caller, Error, MAX_COMMIT_BYTES, Result, Text};

/// What an offset takes beside its text, in memory or in the log.
const OFFSET_BYTES: usize = 80;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Committed {
    pub offset: i64,
    /// -1 if the client gave none.
    pub leader_epoch: i32,
    pub metadata: Text,
    pub committed_ms: i64,
    /// Replaces `offsets.retention.minutes`.
    pub expires_ms: Option<i64>,
    /// Older releases of Kafka do not record it.
    pub topic_id: Option<Uuid>,
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub caller: Caller,
    pub retention_ms: Option<i64>,
    pub offsets: Vec<CommitOffset>,
}

#[derive(Clone, Debug)]
pub struct CommitOffset {
    pub topic: Text,
    /// Of a topic that the caller has seen to have this partition.
    pub topic_id: Uuid,
    pub partition: i32,
    pub offset: i64,
    pub leader_epoch: i32,
    pub metadata: Text,
}

/// A topic, and what is committed for some of its partitions.
pub type TopicOffsets = (Text, Vec<(i32, Option<Committed>)>);

#[derive(Debug, Default)]
pub(crate) struct Offsets {
    topics: BTreeMap<Text, BTreeMap<i32, Committed>>,
    pending: Pending,
    bytes: usize,
}

impl Committed {
    fn is_for(&self, topic: Option<&Topic>) -> bool {
        topic.is_some_and(|topic| self.topic_id.is_none_or(|id| id == topic.id.0))
    }
}

impl Offsets {
    pub(crate) fn is_empty(&self) -> bool {
        self.topics.is_empty() && self.pending.is_empty()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Each topic, partition and offset, with those that a transaction may yet commit.
    pub(crate) fn positions(&self) -> impl Iterator<Item = (&str, i32, i64)> {
        let committed = self.topics.iter().flat_map(|(topic, partitions)| {
            partitions.iter().map(move |(&index, it)| (&**topic, index, it.offset))
        });
        committed
            .chain(self.pending.iter().map(|((topic, index), it)| (&**topic, *index, it.offset)))
    }

    pub(crate) fn is_pending(&self, topic: &Text, partition: i32) -> bool {
        self.pending.contains(topic, partition)
    }

    /// This and the next two are the only ways that offsets change.
    pub(crate) fn apply(
        &mut self,
        group: &str,
        topic: Text,
        partition: i32,
        committed: Option<Committed>,
    ) {
        let superseded = self.pending.supersede(&(topic.clone(), partition));
        self.bytes -= superseded.map(|it| size(group, &topic, &it.metadata)).sum::<usize>();
        self.set(group, topic, partition, committed);
    }

    pub(crate) fn apply_pending(
        &mut self,
        group: &str,
        (topic, partition): (Text, i32),
        producer_id: i64,
        offset: Committed,
    ) {
        self.bytes += size(group, &topic, &offset.metadata);
        let replaced = self.pending.add((topic.clone(), partition), producer_id, offset);
        self.bytes -= replaced.map_or(0, |it| size(group, &topic, &it.metadata));
    }

    pub(crate) fn apply_marker(&mut self, group: &str, producer_id: i64, commits: bool) {
        for ((topic, partition), offset) in self.pending.end(producer_id, commits) {
            self.bytes -= size(group, &topic, &offset.metadata);
            if commits {
                self.set(group, topic, partition, Some(offset));
            }
        }
    }

    fn set(&mut self, group: &str, topic: Text, partition: i32, committed: Option<Committed>) {
        let size = |committed: &Committed| size(group, &topic, &committed.metadata);
        self.bytes += committed.as_ref().map_or(0, size);
        let partitions = self.topics.entry(topic.clone()).or_default();
        let replaced = match committed {
            Some(committed) => partitions.insert(partition, committed),
            None => partitions.remove(&partition),
        };
        self.bytes -= replaced.as_ref().map_or(0, size);
        if partitions.is_empty() {
            self.topics.remove(&topic);
        }
    }

    /// Gives an outcome for each offset, unless all fail alike.
    pub(crate) fn commit(
        &mut self,
        turn: &mut Turn<'_>,
        commit: Commit,
    ) -> Result<Vec<Result<()>>> {
        let sizes = commit.offsets.iter().map(|new| size(turn.group, &new.topic, &new.metadata));
        if sizes.sum::<usize>() > MAX_COMMIT_BYTES {
            return Err(Error::InvalidCommitOffsetSize);
        }
        let (committed_ms, most_bytes) = (turn.now.wall_ms, self.bytes + turn.room);
        let outcomes = commit.offsets.into_iter().map(|new| {
            let CommitOffset { topic, topic_id, partition, offset, leader_epoch, metadata } = new;
            // Kafka counts as Java does, whatever the setting's name says.
            if metadata.encode_utf16().count() > turn.settings.offset_metadata_max_bytes {
                return Err(Error::OffsetMetadataTooLarge);
            }
            // A full coordinator still lets its groups move on.
            if self.bytes + size(turn.group, &topic, &metadata) > most_bytes
                && self.get(&topic, partition).is_none_or(|old| old.metadata.len() < metadata.len())
            {
                return Err(Error::InvalidCommitOffsetSize);
            }
            let expires_ms = commit.retention_ms.map(|ms| committed_ms.saturating_add(ms).max(0));
            let topic_id = Some(topic_id);
            let committed =
                Committed { offset, leader_epoch, metadata, committed_ms, expires_ms, topic_id };
            match turn.output.producer {
                Some(producer) => {
                    let offset = committed.clone();
                    turn.write(Record::Offset {
                        topic: topic.clone(),
                        partition,
                        committed: Some(committed),
                    });
                    self.apply_pending(turn.group, (topic, partition), producer.id, offset);
                }
                None => self.write(turn, topic, partition, Some(committed)),
            }
            Ok(())
        });
        Ok(outcomes.collect())
    }

    /// With no topics given, all that have an offset.
    pub(crate) fn fetch(
        &self,
        image: &Image,
        wanted: Option<Vec<(Text, Vec<i32>)>>,
    ) -> Vec<TopicOffsets> {
        let find = |name: &str, partitions: &mut dyn Iterator<Item = i32>| -> Vec<_> {
            let topic = image.topic(name).map(|topic| &**topic);
            let current =
                |index| self.get(name, index).filter(|found| found.is_for(topic)).cloned();
            partitions.map(|index| (index, current(index))).collect()
        };
        let Some(wanted) = wanted else {
            let all = self.topics.iter().filter_map(|(name, partitions)| {
                let mut found = find(name, &mut partitions.keys().copied());
                found.retain(|(_, committed)| committed.is_some());
                (!found.is_empty()).then(|| (name.clone(), found))
            });
            return all.collect();
        };
        let listed = wanted.into_iter().map(|(name, partitions)| {
            let found = find(&name, &mut partitions.into_iter());
            (name, found)
        });
        listed.collect()
    }

    /// In order, starting at `from`. One of a deleted topic has no offset.
    pub(crate) fn walk<'a>(
        &'a self,
        image: &'a Image,
        from: Option<&'a (Text, i32)>,
    ) -> impl Iterator<Item = (&'a Text, i32, Option<i64>)> {
        let first_topic = from.map_or(Bound::Unbounded, |(topic, _)| Bound::Included(topic));
        self.topics.range::<Text, _>((first_topic, Bound::Unbounded)).flat_map(
            move |(name, all)| {
                let first = from.filter(|(topic, _)| topic == name).map_or(i32::MIN, |from| from.1);
                let topic = image.topic(name).map(|topic| &**topic);
                all.range(first..)
                    .map(move |(&index, it)| (name, index, it.is_for(topic).then_some(it.offset)))
            },
        )
    }

    pub(crate) fn delete(&mut self, turn: &mut Turn<'_>, topic: Text, partition: i32) {
        if self.get(&topic, partition).is_some() || self.is_pending(&topic, partition) {
            self.write(turn, topic, partition, None);
        }
    }

    pub(crate) fn delete_all(&mut self, turn: &mut Turn<'_>) {
        self.delete_where(turn, |_| |_: &Committed| true);
        let pending = Vec::from_iter(self.pending.iter().map(|(key, _)| key.clone()));
        pending.into_iter().for_each(|(topic, partition)| self.delete(turn, topic, partition));
    }

    pub(crate) fn forget_deleted_topics(&mut self, turn: &mut Turn<'_>) {
        let image = turn.now.image;
        self.delete_where(turn, |name| {
            let topic = image.topic(name).map(|topic| &**topic);
            move |committed: &Committed| !committed.is_for(topic)
        });
    }

    /// `unused_since` gives the wall time since which the group has not read a topic, or `None` if it may be reading.
    pub(crate) fn expire(
        &mut self,
        turn: &mut Turn<'_>,
        unused_since: impl Fn(&str) -> Option<i64>,
    ) {
        let (now_ms, retention_ms) = (turn.now.wall_ms, turn.settings.offsets_retention_ms);
        self.delete_where(turn, |topic| {
            let since_ms = unused_since(topic);
            move |committed: &Committed| {
                let usual = |since_ms: i64| {
                    since_ms.max(committed.committed_ms).saturating_add(retention_ms)
                };
                since_ms.is_some_and(|since_ms| {
                    now_ms >= committed.expires_ms.unwrap_or(usual(since_ms))
                })
            }
        });
    }

    /// `judge` gives the test for each topic's offsets. A deletion would take a pending offset
    /// with it, so those partitions are left.
    fn delete_where<Test: Fn(&Committed) -> bool>(
        &mut self,
        turn: &mut Turn<'_>,
        judge: impl Fn(&str) -> Test,
    ) {
        let mut doomed = Vec::new();
        for (topic, partitions) in &self.topics {
            let is_doomed = judge(topic);
            let partitions = partitions.iter().filter(|(_, committed)| is_doomed(committed));
            doomed.extend(partitions.map(|(&index, _)| (topic.clone(), index)));
        }
        doomed.retain(|(topic, index)| !self.is_pending(topic, *index));
        doomed.into_iter().for_each(|(topic, index)| self.write(turn, topic, index, None));
    }

    fn get(&self, topic: &str, partition: i32) -> Option<&Committed> {
        self.topics.get(topic)?.get(&partition)
    }

    fn write(
        &mut self,
        turn: &mut Turn<'_>,
        topic: Text,
        partition: i32,
        committed: Option<Committed>,
    ) {
        turn.write(Record::Offset {
            topic: topic.clone(),
            partition,
            committed: committed.clone(),
        });
        self.apply(turn.group, topic, partition, committed);
    }
}

/// The group and topic count for each offset, since each one's key in the log has them.
fn size(group: &str, topic: &str, metadata: &str) -> usize {
    OFFSET_BYTES + group.len() + topic.len() + metadata.len()
}
