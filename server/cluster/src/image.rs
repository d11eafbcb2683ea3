//! The whole of the metadata at one point in its log.
//!
//! An image never changes. Its successor shares all that the records between them left alone, so
//! making it, and finding what differs, take time in proportion to the change.

use std::iter;
use std::sync::Arc;

use imbl::ordmap::DiffItem;
use imbl::{OrdMap, OrdSet};
use uuid::Uuid;

use crate::acl::Acls;
use crate::quota::Quotas;
use crate::scram::Credentials;
use crate::{
    Broker, ClusterId, NodeId, Overrides, Record, RemoteLogs, RemovedReplica, Snapshot, Standing,
    Topic, TopicId,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    version: u64,
    cluster_id: Option<ClusterId>,
    brokers: OrdMap<NodeId, Arc<Broker>>,
    /// None is empty.
    broker_settings: OrdMap<Option<NodeId>, Arc<Overrides>>,
    topics_by_id: OrdMap<TopicId, Arc<Topic>>,
    topics_by_name: OrdMap<Arc<str>, Arc<Topic>>,
    names_by_collision_key: OrdMap<String, Arc<str>>,
    partition_count: usize,
    removals: OrdSet<(NodeId, TopicId)>,
    removed_replicas: OrdMap<(NodeId, TopicId, i32), RemovedReplica>,
    next_producer_id: i64,
    acls: Acls,
    quotas: Quotas,
    credentials: Credentials,
    remote_logs: RemoteLogs,
}

/// How one topic differs between two images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopicChange<'a> {
    Removed(&'a Arc<Topic>),
    Changed { old: &'a Arc<Topic>, new: &'a Arc<Topic> },
    Added(&'a Arc<Topic>),
}

/// A record that cannot follow the ones before it. No [`Command`](crate::Command) decides on one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplayError {
    #[error("a record forms cluster {0} in a cluster that has formed")]
    FormedTwice(ClusterId),
    #[error("a record creates topic {0}, whose name or id is taken")]
    TopicTaken(TopicId),
    #[error("a record names topic {0}, which does not exist")]
    UnknownTopic(TopicId),
    #[error("a record names partition {1} of topic {0}, which does not exist")]
    UnknownPartition(TopicId, usize),
    #[error("a record takes the next producer id back to {0}")]
    ProducerIdsReused(i64),
}

impl Image {
    /// The number of records ever replayed: of two images, the later has the higher version.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// `None` until the cluster has formed.
    pub fn cluster_id(&self) -> Option<ClusterId> {
        self.cluster_id
    }

    pub fn broker(&self, id: NodeId) -> Option<&Arc<Broker>> {
        self.brokers.get(&id)
    }

    /// `None` if the broker has registered again since it had this epoch.
    pub fn broker_in_epoch(&self, id: NodeId, epoch: i64) -> Option<&Broker> {
        self.broker(id).map(|broker| &**broker).filter(|broker| broker.epoch == epoch)
    }

    pub fn is_active(&self, id: NodeId) -> bool {
        self.broker(id).is_some_and(|broker| broker.standing == Standing::Active)
    }

    /// False if any broker differs, or any setting that clients have made for brokers.
    pub fn has_same_brokers_and_defaults(&self, other: &Image) -> bool {
        self.brokers == other.brokers && self.broker_settings == other.broker_settings
    }

    /// In order of id, the fenced ones too.
    pub fn brokers(&self) -> impl ExactSizeIterator<Item = &Arc<Broker>> {
        self.brokers.values()
    }

    /// What clients have set for one broker, or with `None` for all.
    pub fn broker_settings(&self, broker: Option<NodeId>) -> &Overrides {
        static NONE: Overrides = Overrides::new();
        self.broker_settings.get(&broker).map_or(&NONE, |settings| settings)
    }

    pub fn topic(&self, name: &str) -> Option<&Arc<Topic>> {
        self.topics_by_name.get(name)
    }

    pub fn topic_by_id(&self, id: TopicId) -> Option<&Arc<Topic>> {
        self.topics_by_id.get(&id)
    }

    /// In order of name.
    pub fn topics(&self) -> impl ExactSizeIterator<Item = &Arc<Topic>> {
        self.topics_by_name.values()
    }

    /// Those from this name on, in order.
    pub fn topics_from(&self, name: &str) -> impl Iterator<Item = &Arc<Topic>> + use<'_> {
        self.topics_by_name.range(Arc::<str>::from(name)..).map(|(_, topic)| topic)
    }

    /// Over all topics.
    pub fn partition_count(&self) -> usize {
        self.partition_count
    }

    /// The deleted topics whose directories `broker` has not yet reported gone.
    ///
    /// Only this permits removing a directory. A topic's absence from the image does not: the
    /// metadata may be what was lost.
    pub fn deleted_topics(&self, broker: NodeId) -> impl Iterator<Item = TopicId> {
        let all = (broker, TopicId(Uuid::nil()))..=(broker, TopicId(Uuid::max()));
        self.removals.range(all).map(|&(_, topic)| topic)
    }

    /// Whether `topic` is among the [`deleted_topics`](Self::deleted_topics) of `broker`.
    pub fn is_deleted(&self, broker: NodeId, topic: TopicId) -> bool {
        self.removals.contains(&(broker, topic))
    }

    /// The partitions of which `broker` has a replica.
    pub fn replicas_on(&self, broker: NodeId) -> Vec<(TopicId, Vec<i32>)> {
        let held = self.topics().map(|topic| {
            let partitions = (0..).zip(&topic.partitions);
            let held = partitions.filter(|(_, partition)| partition.replicas.contains(&broker));
            (topic.id, Vec::from_iter(held.map(|(index, _)| index)))
        });
        held.filter(|(_, indexes)| !indexes.is_empty()).collect()
    }

    /// The replicas that were taken off `broker`, and that it has not yet reported gone. Their
    /// topics exist, and none of them is assigned to it again.
    pub fn removed_replicas(&self, broker: NodeId) -> impl Iterator<Item = RemovedReplica> {
        let all = (broker, TopicId(Uuid::nil()), 0)..=(broker, TopicId(Uuid::max()), i32::MAX);
        self.removed_replicas.range(all).map(|(_, &replica)| replica)
    }

    /// One of the [`removed_replicas`](Self::removed_replicas) of `broker`.
    pub fn removed_replica(
        &self,
        broker: NodeId,
        topic: TopicId,
        index: i32,
    ) -> Option<RemovedReplica> {
        self.removed_replicas.get(&(broker, topic, index)).copied()
    }

    /// Their brokers, which need not be registered, and their indexes.
    pub(crate) fn removed_replicas_of_topic(
        &self,
        topic: TopicId,
    ) -> impl Iterator<Item = (NodeId, i32)> {
        let first = self.removed_replicas.get_min().map(|&((broker, ..), _)| broker);
        let brokers = iter::successors(first, |&broker| {
            let later = self.removed_replicas.get_next(&(broker, TopicId(Uuid::max()), i32::MAX));
            later.map(|(&(broker, ..), _)| broker)
        });
        let on = move |id| self.removed_replicas.range((id, topic, 0)..=(id, topic, i32::MAX));
        brokers.flat_map(on).map(|(&(broker, _, index), _)| (broker, index))
    }

    /// Where the next block of producer ids starts. None from here on has been given out.
    pub fn next_producer_id(&self) -> i64 {
        self.next_producer_id
    }

    pub fn acls(&self) -> &Acls {
        &self.acls
    }

    pub fn quotas(&self) -> &Quotas {
        &self.quotas
    }

    pub fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    pub fn remote_logs(&self) -> &RemoteLogs {
        &self.remote_logs
    }

    /// The name of the topic that is called `name`, if '.' and '_' are taken to be the same.
    pub(crate) fn colliding_name(&self, name: &str) -> Option<&str> {
        self.names_by_collision_key.get(&collision_key(name)).map(|name| &**name)
    }

    /// The topics that differ from `earlier`. Removals come first, since a topic that was deleted
    /// and created again is a removal and an addition under one name.
    pub fn changes_since<'a>(&'a self, earlier: &'a Image) -> Vec<TopicChange<'a>> {
        let differences = earlier.topics_by_id.diff(&self.topics_by_id);
        let mut changes: Vec<_> = differences
            .map(|difference| match difference {
                DiffItem::Remove(_, topic) => TopicChange::Removed(topic),
                DiffItem::Update { old: (_, old), new: (_, new) } => {
                    TopicChange::Changed { old, new }
                }
                DiffItem::Add(_, topic) => TopicChange::Added(topic),
            })
            .collect();
        changes.sort_by_key(|change| !matches!(change, TopicChange::Removed(_)));
        changes
    }

    /// The image that follows from `records`.
    pub fn replay(&self, records: &[Record]) -> Result<Image, ReplayError> {
        let mut next = self.clone();
        records.iter().try_for_each(|record| next.apply(record))?;
        Ok(next)
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut records = Vec::from_iter(self.cluster_id.map(Record::ClusterFormed));
        records.extend(self.brokers().cloned().map(Record::BrokerRegistered));
        for (&broker, settings) in &self.broker_settings {
            records.push(Record::BrokerSettingsChanged { broker, settings: (**settings).clone() });
        }
        records.extend(self.topics().cloned().map(Record::TopicCreated));
        for &(broker, topic) in &self.removals {
            records.push(Record::RemovalOrdered { broker, topic });
        }
        for (&(broker, ..), &replica) in &self.removed_replicas {
            records.push(Record::ReplicaRemovalOrdered { broker, replica });
        }
        records.push(Record::ProducerIdsAllocated { next: self.next_producer_id });
        records.extend(self.acls.changes().map(Record::AclChanged));
        records.extend(self.quotas.changes().map(Record::QuotaChanged));
        records.extend(self.credentials.changes().map(Record::CredentialChanged));
        records.extend(self.remote_logs.records());
        Snapshot { version: self.version, records }
    }

    pub fn restore(snapshot: &Snapshot) -> Result<Image, ReplayError> {
        Ok(Image { version: snapshot.version, ..Image::default().replay(&snapshot.records)? })
    }

    /// The [weight](Record::weight) of a snapshot, without making one.
    pub fn weight(&self) -> usize {
        let singletons = usize::from(self.cluster_id.is_some()) + 1;
        let brokers = self.brokers.len() + self.broker_settings.len();
        let removals = self.removals.len() + self.removed_replicas.len();
        let security = self.acls.count() + self.quotas.count() + self.credentials.count();
        let topics = self.topics().len() + self.partition_count + self.remote_logs.weight();
        singletons + brokers + topics + removals + security
    }

    pub(crate) fn apply(&mut self, record: &Record) -> Result<(), ReplayError> {
        match *record {
            Record::ClusterFormed(id) => {
                if self.cluster_id.replace(id).is_some() {
                    return Err(ReplayError::FormedTwice(id));
                }
            }
            Record::BrokerRegistered(ref broker) => {
                self.brokers.insert(broker.id, broker.clone());
            }
            Record::BrokerUnregistered(id) => {
                self.brokers.remove(&id);
            }
            Record::TopicCreated(ref topic) => {
                if self.topic_by_id(topic.id).is_some()
                    || self.colliding_name(&topic.name).is_some()
                {
                    return Err(ReplayError::TopicTaken(topic.id));
                }
                self.add_topic(topic.clone());
            }
            Record::PartitionsChanged { topic: id, ref partitions } => {
                let mut topic = Arc::unwrap_or_clone(self.take_topic(id)?);
                for (index, partition) in partitions {
                    let slot = topic.partitions.get_mut(*index);
                    slot.ok_or(ReplayError::UnknownPartition(id, *index))?.clone_from(partition);
                }
                self.add_topic(Arc::new(topic));
            }
            Record::PartitionsAdded { topic: id, ref partitions } => {
                let mut topic = Arc::unwrap_or_clone(self.take_topic(id)?);
                topic.partitions.extend_from_slice(partitions);
                self.add_topic(Arc::new(topic));
            }
            Record::TopicSettingsChanged { topic: id, ref settings } => {
                let topic = Arc::unwrap_or_clone(self.take_topic(id)?);
                self.add_topic(Arc::new(Topic { settings: settings.clone(), ..topic }));
            }
            Record::BrokerSettingsChanged { broker, ref settings } if settings.is_empty() => {
                self.broker_settings.remove(&broker);
            }
            Record::BrokerSettingsChanged { broker, ref settings } => {
                self.broker_settings.insert(broker, Arc::new(settings.clone()));
            }
            Record::TopicDeleted(id) => {
                self.take_topic(id)?;
                self.remote_logs.forget_topic(id);
            }
            Record::RemovalOrdered { broker, topic } => {
                self.removals.insert((broker, topic));
            }
            Record::RemovalFinished { broker, topic } => {
                self.removals.remove(&(broker, topic));
            }
            Record::ReplicaRemovalOrdered { broker, replica } => {
                self.removed_replicas.insert((broker, replica.topic, replica.index), replica);
            }
            Record::ReplicaRemovalEnded { broker, topic, index } => {
                self.removed_replicas.remove(&(broker, topic, index));
            }
            Record::ProducerIdsAllocated { next } => {
                if next < self.next_producer_id {
                    return Err(ReplayError::ProducerIdsReused(next));
                }
                self.next_producer_id = next;
            }
            Record::AclChanged(ref change) => self.acls.apply(change),
            Record::QuotaChanged(ref change) => self.quotas.apply(change),
            Record::CredentialChanged(ref change) => self.credentials.apply(change),
            Record::StoreAdopted(store) => self.remote_logs.adopt(store),
            Record::RemoteLogChanged(ref change) => {
                self.topic_by_id(change.topic).ok_or(ReplayError::UnknownTopic(change.topic))?;
                self.remote_logs.apply(change);
            }
            Record::RemoteRemovalOrdered(topic) => self.remote_logs.order_removal(topic),
            Record::RemoteRemovalFinished(topic) => self.remote_logs.finish_removal(topic),
        }
        self.version += 1;
        Ok(())
    }

    /// Its name and id must be free.
    pub(crate) fn add_topic(&mut self, topic: Arc<Topic>) {
        self.partition_count += topic.partitions.len();
        self.names_by_collision_key.insert(collision_key(&topic.name), topic.name.clone());
        self.topics_by_name.insert(topic.name.clone(), topic.clone());
        self.topics_by_id.insert(topic.id, topic);
    }

    fn take_topic(&mut self, id: TopicId) -> Result<Arc<Topic>, ReplayError> {
        let topic = self.topics_by_id.remove(&id).ok_or(ReplayError::UnknownTopic(id))?;
        self.topics_by_name.remove(&topic.name);
        self.names_by_collision_key.remove(&collision_key(&topic.name));
        self.partition_count -= topic.partitions.len();
        Ok(topic)
    }
}

/// Kafka's metric names spell '.' as '_', so two topics may not differ in that alone.
fn collision_key(name: &str) -> String {
    name.replace('.', "_")
}
