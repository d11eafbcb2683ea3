//! Decides what the node is to hold, before anything is written.

mod ranking;
mod reach;
mod replicas;
mod security;
mod settings;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use skidway_broker::importing::log_settings;
use skidway_cluster::{
    ClusterId, Image, MAX_CLUSTER_PARTITIONS, NodeId, Overrides, Partition, Record, Topic, TopicId,
    check_topic_name,
};
use skidway_config::LiveSettings;
use skidway_storage::{LeaderEpoch, LogSettings, PartitionId, partition_dir_name};
use uuid::Uuid;

pub(crate) use self::replicas::Replica;
use self::replicas::{Kind, Replicas};
use crate::metadata::{self, Metadata, TOPIC_RESOURCE};
use crate::scan::Outcome;
use crate::source::Source;
use crate::{Notes, Request};

/// Kafka's own topics that mean nothing here.
const UNSERVED_TOPICS: [(&str, &str); 2] = [
    ("__share_group_state", "share groups are not served"),
    ("__remote_log_metadata", "it describes Kafka's tiered storage"),
];

/// No broker has given out an id this high, so a client has made it up.
const MAX_PRODUCER_ID: i64 = 1 << 62;

/// Leaves room for every election to come.
const MAX_LEADER_EPOCH: i32 = 1 << 30;

pub(crate) struct Plan {
    pub(crate) cluster_id: ClusterId,
    /// As the node is to start, but for the producer ids that only the batches tell of.
    pub(crate) image: Image,
    /// In order of topic and index.
    pub(crate) partitions: Vec<Job>,
    pub(crate) notes: Notes,
}

/// One partition to import.
pub(crate) struct Job {
    pub(crate) topic: Arc<Topic>,
    pub(crate) id: PartitionId,
    /// Of its directory, in the source and the target alike.
    pub(crate) name: String,
    /// Kafka's last, which no batch can pass.
    pub(crate) epoch: LeaderEpoch,
    pub(crate) settings: LogSettings,
    pub(crate) replica: Replica,
}

impl Plan {
    pub(crate) fn new(request: &Request<'_>, source: &Source) -> Result<Self> {
        let (node, mut notes) = (NodeId(request.settings.node_id), Notes::default());
        let mut kafka = Metadata::read(source, &mut notes)?;
        let cluster_id = cluster_id(source, &mut notes);
        let next = kafka.next_producer_id;
        ensure!(next <= MAX_PRODUCER_ID, "the metadata has given out producer ids up to {next}");
        let mut records =
            vec![Record::ClusterFormed(cluster_id), Record::ProducerIdsAllocated { next }];
        let live = settings::of_brokers(request.settings, source, &kafka, &mut records, &mut notes);

        let mut replicas = Replicas::new(source, &kafka, &mut notes);
        let (mut partitions, mut behind) = (Vec::new(), Vec::new());
        for (id, mut topic) in choose_topics(request, &mut kafka, &mut replicas, &mut notes)? {
            let given = kafka.settings.remove(&(TOPIC_RESOURCE, topic.name.clone()));
            let given = given.unwrap_or_default();
            let is_tiered = settings::is_tiered(&given);
            let settings = settings::of_topic(&topic.name, given, &live, &mut notes);
            let compacts = log_settings(&live.topic(&settings)).compaction.is_some();
            let (kind, mut chosen) = (Kind { is_tiered, compacts }, Vec::new());
            for (&index, state) in &mut topic.partitions {
                let name = partition_dir_name(&topic.name, index);
                let replica = replicas.choose(&name, id, state, kind, &mut notes)?;
                if replica.last_epoch.0 > state.leader_epoch {
                    state.leader_epoch = replica.last_epoch.0;
                    behind.push(name);
                }
                chosen.push((index, replica));
            }
            let created = Arc::new(on_one_node(id, &topic, settings, node)?);
            let job = |(index, replica)| Job::new(&created, index, replica, &live);
            partitions.extend(chosen.into_iter().map(job));
            records.push(Record::TopicCreated(created));
        }
        replicas.note_the_rest(&mut notes)?;
        if !behind.is_empty() {
            notes.warn(format!(
                "Kafka's metadata is older than these partitions, which keep their own leader \
                 epochs: {}. It may lack the last changes to topics, settings, ACLs and users too, \
                 so give --from for a controller's.",
                behind.join(", ")
            ));
        }
        settings::note_default_retention(&partitions, &live, &mut notes);
        let count = partitions.len();
        ensure!(
            count <= MAX_CLUSTER_PARTITIONS,
            "there are {count} partitions, and a cluster may have {MAX_CLUSTER_PARTITIONS}"
        );

        let image = Image::default().replay(&records).context("the metadata contradicts itself")?;
        let image = security::add(image, &kafka, request.settings, &mut notes)?;
        Ok(Self { cluster_id, image, partitions, notes })
    }

    /// A broker's metadata may be a moment behind its partitions.
    pub(crate) fn next_producer_id(&self, outcomes: &[Outcome]) -> i64 {
        let after_seen = outcomes.iter().map(|outcome| outcome.producers_before);
        after_seen.fold(self.image.next_producer_id(), i64::max)
    }

    pub(crate) fn records_after(&self, outcomes: &[Outcome]) -> Vec<Record> {
        let mut records = self.image.snapshot().records;
        records.push(Record::ProducerIdsAllocated { next: self.next_producer_id(outcomes) });
        records
    }
}

impl Job {
    fn new(topic: &Arc<Topic>, index: i32, replica: Replica, live: &LiveSettings) -> Self {
        Self {
            topic: topic.clone(),
            id: PartitionId { topic: topic.id.0, index },
            name: partition_dir_name(&topic.name, index),
            epoch: LeaderEpoch(topic.partitions[index as usize].leader_epoch),
            settings: log_settings(&live.topic(&topic.settings)),
            replica,
        }
    }
}

/// The first id above `producer_id` that could be given out again by mistake.
pub(crate) fn id_after(producer_id: i64) -> i64 {
    if producer_id < MAX_PRODUCER_ID { producer_id + 1 } else { 0 }
}

/// Kafka takes any text for an id. A stand-in follows from the source, so a resume has the same.
fn cluster_id(source: &Source, notes: &mut Notes) -> ClusterId {
    let given = &source.dirs[0].cluster;
    given.parse().unwrap_or_else(|_| {
        notes.leave(format!("The cluster id {given:?}: it is not a UUID, so there is a new one."));
        ClusterId(Uuid::from_u128(source.fingerprint))
    })
}

/// In order of name.
fn choose_topics(
    request: &Request<'_>,
    kafka: &mut Metadata,
    replicas: &mut Replicas<'_>,
    notes: &mut Notes,
) -> Result<Vec<(TopicId, metadata::Topic)>> {
    let names = BTreeSet::from_iter(kafka.topics.values().map(|topic| &topic.name));
    if let Some(name) = request.skipped_topics.iter().find(|name| !names.contains(name)) {
        return Err(anyhow!("there is no topic {name:?} to skip"));
    }
    let mut topics = Vec::from_iter(std::mem::take(&mut kafka.topics));
    topics.sort_by(|a, b| a.1.name.cmp(&b.1.name));
    let unserved = BTreeMap::from(UNSERVED_TOPICS);
    topics.retain(|(id, topic @ metadata::Topic { name, .. })| {
        let skipped = request.skipped_topics.contains(name).then_some("it was to be skipped");
        let Some(reason) = skipped.or(unserved.get(name.as_str()).copied()) else { return true };
        notes.leave(format!("The topic {name}: {reason}."));
        replicas.pass_over(*id, topic);
        false
    });
    Ok(topics)
}

/// With no leader, so that the broker's first start elects it under a new epoch.
fn on_one_node(
    id: TopicId,
    metadata::Topic { name, partitions }: &metadata::Topic,
    settings: Overrides,
    node: NodeId,
) -> Result<Topic> {
    let refused =
        || format!("cannot import the topic {name:?}, which --skip-topic would leave out");
    check_topic_name(name).with_context(refused)?;
    let is_sound = |(due, (&index, state)): (i32, (&i32, &metadata::Partition))| {
        index == due && (0..=MAX_LEADER_EPOCH).contains(&state.leader_epoch)
    };
    let is_whole = !partitions.is_empty() && (0..).zip(partitions).all(is_sound);
    ensure!(is_whole, "{}: the metadata lacks a partition of it, or its epoch", refused());
    let partitions = partitions.values().map(|state| Partition {
        replicas: vec![node],
        leader_epoch: state.leader_epoch,
        ..Partition::default()
    });
    Ok(Topic { name: name.as_str().into(), id, settings, partitions: partitions.collect() })
}
