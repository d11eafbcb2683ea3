//! Which of each partition's records are in the object store.
//!
//! A segment is recorded only under the leader epoch and the generation that its name carries, and
//! neither ever falls. So any image, however old, can tell that a name will never be recorded.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

use crate::{Record, StoreId, TopicId};

/// Over the whole cluster. Each deleted topic whose objects are yet to go counts as one.
pub const MAX_REMOTE_SEGMENTS: usize = 500_000;

/// The leader epochs in one remote segment.
pub const MAX_SEGMENT_EPOCHS: usize = 16;

/// Tells one upload from every other of its partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SegmentName {
    pub start: i64,
    /// Of the leader that uploaded it.
    pub leader_epoch: i32,
    pub generation: u64,
    /// Random.
    pub attempt: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteSegment {
    pub name: SegmentName,
    /// The offset after its last record.
    pub end: i64,
    pub bytes: u64,
    pub max_timestamp: i64,
    /// What its age is counted from.
    pub latest_ms: i64,
    /// Those of its records, each with its first offset here.
    pub epochs: Vec<(i32, i64)>,
}

/// One partition's. It exists from before the first upload until the topic is deleted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RemoteLog {
    start: i64,
    generation: u64,
    discarded_before: i64,
    /// By their ends. They leave a gap only where the leader had lost the records.
    segments: OrdMap<i64, Arc<RemoteSegment>>,
    bytes: u64,
}

/// A new state for a [`RemoteLog`], which makes it if need be. Segments before `start` go.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteLogChange {
    pub topic: TopicId,
    pub index: i32,
    pub start: i64,
    pub generation: u64,
    #[serde(default)]
    pub discarded_before: i64,
    /// Whether all the segments go.
    #[serde(default)]
    pub empties: bool,
    #[serde(default)]
    pub added: Vec<Arc<RemoteSegment>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RemoteLogs {
    store: Option<StoreId>,
    logs: OrdMap<(TopicId, i32), Arc<RemoteLog>>,
    removals: OrdSet<TopicId>,
    segment_count: usize,
}

impl RemoteLog {
    /// The partition's records before this are deleted.
    pub fn start(&self) -> i64 {
        self.start
    }

    /// Where the next segment begins.
    pub fn end(&self) -> i64 {
        self.segments.get_max().map_or(self.start, |&(end, _)| end)
    }

    /// Rises with each segment that is added, and whenever uploads under way are given up.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Where the store ended when tiering was switched off, so how far replicas may have released
    /// records that are now gone. It is 0 again once they all start at one offset.
    pub fn discarded_before(&self) -> i64 {
        self.discarded_before
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn segment_count(&self) -> usize {
        self.segments.len()
    }

    /// Oldest first.
    pub fn segments(&self) -> impl DoubleEndedIterator<Item = &Arc<RemoteSegment>> {
        self.segments.values()
    }

    /// The one that holds `offset`, and all after it.
    pub fn segments_from(&self, offset: i64) -> impl Iterator<Item = &Arc<RemoteSegment>> {
        self.segments.range(offset.saturating_add(1)..).map(|(_, segment)| segment)
    }

    pub fn contains(&self, name: SegmentName) -> bool {
        self.segments_from(name.start).next().is_some_and(|segment| segment.name == name)
    }

    /// `None` unless a segment holds that offset.
    pub fn epoch_at(&self, offset: i64) -> Option<i32> {
        let epochs = &self.segments_from(offset).next()?.epochs;
        epochs.iter().rfind(|&&(_, start)| start <= offset).map(|&(epoch, _)| epoch)
    }

    /// The change that leaves it as it is.
    pub(crate) fn unchanged(&self, topic: TopicId, index: i32) -> RemoteLogChange {
        let Self { start, generation, discarded_before, .. } = *self;
        let (empties, added) = (false, Vec::new());
        RemoteLogChange { topic, index, start, generation, discarded_before, empties, added }
    }

    fn apply(&mut self, change: &RemoteLogChange) {
        (self.start, self.generation) = (change.start, change.generation);
        self.discarded_before = change.discarded_before;
        let kept_after = if change.empties { i64::MAX } else { change.start };
        while let Some(&(end, _)) = self.segments.get_min().filter(|(end, _)| *end <= kept_after) {
            self.bytes -= self.segments.remove(&end).map_or(0, |segment| segment.bytes);
        }
        for segment in &change.added {
            self.bytes += segment.bytes;
            self.segments.insert(segment.end, segment.clone());
        }
    }
}

impl RemoteLogs {
    /// Recorded before the first upload, and never changed.
    pub fn store(&self) -> Option<StoreId> {
        self.store
    }

    pub fn get(&self, topic: TopicId, index: i32) -> Option<&Arc<RemoteLog>> {
        self.logs.get(&(topic, index))
    }

    /// By partition index.
    pub fn of_topic(&self, topic: TopicId) -> impl Iterator<Item = (i32, &Arc<RemoteLog>)> {
        self.logs.range((topic, 0)..=(topic, i32::MAX)).map(|(&(_, index), log)| (index, log))
    }

    /// The deleted topics that may still have objects.
    pub fn removals(&self) -> impl Iterator<Item = TopicId> {
        self.removals.iter().copied()
    }

    pub fn awaits_removal(&self, topic: TopicId) -> bool {
        self.removals.contains(&topic)
    }

    /// What counts toward [`MAX_REMOTE_SEGMENTS`].
    pub fn count(&self) -> usize {
        self.segment_count + self.removals.len()
    }

    pub fn is_full(&self) -> bool {
        self.count() >= MAX_REMOTE_SEGMENTS
    }

    pub(crate) fn weight(&self) -> usize {
        usize::from(self.store.is_some()) + self.logs.len() + self.count()
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = Record> {
        let logs = self.logs.iter().map(|(&(topic, index), log)| {
            let added = log.segments().cloned().collect();
            Record::RemoteLogChanged(RemoteLogChange { added, ..log.unchanged(topic, index) })
        });
        let store = self.store.map(Record::StoreAdopted).into_iter();
        store.chain(logs).chain(self.removals().map(Record::RemoteRemovalOrdered))
    }

    pub(crate) fn adopt(&mut self, store: StoreId) {
        self.store = Some(store);
    }

    pub(crate) fn apply(&mut self, change: &RemoteLogChange) {
        let log = Arc::make_mut(self.logs.entry((change.topic, change.index)).or_default());
        self.segment_count -= log.segment_count();
        log.apply(change);
        self.segment_count += log.segment_count();
    }

    pub(crate) fn forget_topic(&mut self, topic: TopicId) {
        for index in Vec::from_iter(self.of_topic(topic).map(|(index, _)| index)) {
            self.segment_count -=
                self.logs.remove(&(topic, index)).map_or(0, |it| it.segment_count());
        }
    }

    pub(crate) fn order_removal(&mut self, topic: TopicId) {
        self.removals.insert(topic);
    }

    pub(crate) fn finish_removal(&mut self, topic: TopicId) {
        self.removals.remove(&topic);
    }
}
