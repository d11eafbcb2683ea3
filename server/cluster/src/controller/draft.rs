//! A decision in the making, for the commands that change partitions.

use std::collections::BTreeMap;

use super::revision::Revision;
use crate::{Decision, Image, Partition, Record, RemovedReplica, Topic, TopicId};

pub(super) struct Draft {
    /// With `records` applied, but not `revised`: applying those one by one would copy a topic
    /// once for each of its partitions.
    image: Image,
    records: Vec<Record>,
    revised: BTreeMap<TopicId, BTreeMap<usize, Partition>>,
}

impl Draft {
    pub(super) fn new(image: &Image) -> Self {
        Self { image: image.clone(), records: Vec::new(), revised: BTreeMap::new() }
    }

    pub(super) fn image(&self) -> &Image {
        &self.image
    }

    pub(super) fn record(&mut self, record: Record) {
        self.image.apply(&record).expect("a decision follows from its image");
        self.records.push(record);
    }

    /// Changes one partition, and all that follows from that. `None` if there is no such partition.
    pub(super) fn revise<T>(
        &mut self,
        topic: TopicId,
        index: i32,
        change: impl FnOnce(&mut Revision<'_>) -> T,
    ) -> Option<T> {
        let (found, slot) = (self.image.topic_by_id(topic)?, usize::try_from(index).ok()?);
        let revised = self.revised.get(&topic).and_then(|partitions| partitions.get(&slot));
        let before = revised.or(found.partitions.get(slot))?;
        let mut revision = Revision::new(&self.image, found, index, before);
        let outcome = change(&mut revision);
        let Some(next) = revision.finish() else { return Some(outcome) };

        let replica = RemovedReplica { topic, index, partition_epoch: next.partition_epoch };
        let gone = before.replicas.iter().filter(|broker| !next.replicas.contains(broker));
        let ordered = gone.map(|&broker| Record::ReplicaRemovalOrdered { broker, replica });
        // A broker that gets a replica back must no longer remove it.
        let withdrawn = next.replicas.iter().filter_map(|&broker| {
            self.image.removed_replica(broker, topic, index)?;
            Some(Record::ReplicaRemovalEnded { broker, topic, index })
        });
        for record in Vec::from_iter(ordered.chain(withdrawn)) {
            self.record(record);
        }
        self.revised.entry(topic).or_default().insert(slot, next);
        Some(outcome)
    }

    /// Revises each partition of `topic` that is `wanted`, as it was before this draft.
    pub(super) fn revise_topic(
        &mut self,
        topic: &Topic,
        wanted: impl Fn(&Partition) -> bool,
        mut change: impl FnMut(&mut Revision<'_>),
    ) {
        for (index, _) in (0..).zip(&topic.partitions).filter(|(_, partition)| wanted(partition)) {
            self.revise(topic.id, index, &mut change);
        }
    }

    /// The same over all topics.
    pub(super) fn revise_all(
        &mut self,
        wanted: impl Fn(&Partition) -> bool,
        mut change: impl FnMut(&mut Revision<'_>),
    ) {
        for topic in self.image.clone().topics() {
            self.revise_topic(topic, &wanted, &mut change);
        }
    }

    pub(super) fn decide<Reply>(mut self, reply: Reply) -> Decision<Reply> {
        self.records.extend(self.revised.into_iter().map(|(topic, partitions)| {
            Record::PartitionsChanged { topic, partitions: partitions.into_iter().collect() }
        }));
        Decision { records: self.records, reply }
    }
}
