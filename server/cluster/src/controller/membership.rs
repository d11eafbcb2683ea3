//! Forming the cluster, and brokers joining and leaving it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::draft::Draft;
use crate::{
    Broker, ClusterId, Command, Decision, Endpoint, Image, NodeId, Overrides, Partition, Record,
    Standing, TopicError, TopicId,
};

/// Gives the cluster this id unless it has one. Replies with the id that it then has.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FormCluster(pub ClusterId);

impl Command for FormCluster {
    type Reply = ClusterId;

    fn decide(self, image: &Image) -> Decision<ClusterId> {
        match image.cluster_id() {
            Some(id) => Decision { records: Vec::new(), reply: id },
            None => Decision { records: vec![Record::ClusterFormed(self.0)], reply: self.0 },
        }
    }
}

/// Sent by a broker at every start, before it appends anything. It is then active. Replies with
/// its new epoch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RegisterBroker {
    pub id: NodeId,
    pub rack: Option<String>,
    /// Advertised addresses, by listener name. They replace the earlier ones.
    pub endpoints: BTreeMap<String, Endpoint>,
    /// From the settings that it started with.
    pub min_insync_replicas: usize,
    /// Random for each process. A repeat changes nothing, and gets the same epoch.
    pub incarnation: Uuid,
    /// Whether the broker's logs are known to hold everything it ever appended.
    pub clean: bool,
    /// The replicas that are known to hold everything they ever stored.
    pub whole: Vec<(TopicId, Vec<i32>)>,
    /// The replicas that it cannot use.
    pub offline: Vec<(TopicId, Vec<i32>)>,
}

impl Command for RegisterBroker {
    type Reply = i64;

    fn decide(self, image: &Image) -> Decision<i64> {
        let Self { id, rack, endpoints, min_insync_replicas, incarnation, clean, .. } = self;
        let mut draft = Draft::new(image);
        if let Some(broker) = image.broker(id).filter(|broker| broker.incarnation == incarnation) {
            return draft.decide(broker.epoch);
        }
        // Every registration raises the version, so no two share an epoch.
        let epoch = image.version().cast_signed();
        draft.record(Record::BrokerRegistered(Arc::new(Broker {
            id,
            epoch,
            incarnation,
            rack,
            endpoints,
            standing: Standing::Active,
            is_leaving: false,
            min_insync_replicas,
        })));

        let (whole, offline) = (flatten(self.whole), flatten(self.offline));
        draft.revise_all(held_by(id), |revision| {
            let key = (revision.topic.id, revision.index);
            let is_whole = whole.contains(&key) && !offline.contains(&key);
            revision.next.reports.retain(|report| report.broker != id);
            revision.next.offline.retain(|&replica| replica != id);
            revision.next.offline.extend(offline.contains(&key).then_some(id));
            if revision.next.leader == Some(id) {
                // A leader that lost its tail will give the same offsets to other records. A new
                // epoch keeps the two apart for anyone who saw the old ones.
                if !(clean && is_whole) {
                    revision.raise_leader_epoch();
                }
                let is_peer = |other: &NodeId| *other != id && revision.next.isr.contains(other);
                revision.next.leader = revision.first_usable(is_peer).or(Some(id));
            }
            if !is_whole {
                revision.doubt(id);
            }
        });
        draft.decide(epoch)
    }
}

/// Fences a broker, unfences it, or has it hand over what it can before it stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetStanding {
    pub broker: NodeId,
    pub broker_epoch: i64,
    pub standing: Standing,
}

impl Command for SetStanding {
    type Reply = ();

    fn decide(self, image: &Image) -> Decision<()> {
        let mut draft = Draft::new(image);
        let Some(broker) = image.broker_in_epoch(self.broker, self.broker_epoch) else {
            return draft.decide(());
        };
        let is_leaving = broker.is_leaving || self.standing == Standing::Stopping;
        let standing = match (broker.standing, self.standing) {
            (Standing::Fenced, _) | (_, Standing::Active) if is_leaving => broker.standing,
            (_, asked) => asked,
        };
        let next = Broker { standing, is_leaving, ..broker.clone() };
        if next != *broker {
            draft.record(Record::BrokerRegistered(Arc::new(next)));
            draft.revise_all(held_by(broker.id), |_| {});
        }
        draft.decide(())
    }
}

/// Forgets a fenced broker and its settings. Replicas stay assigned to it until they are reassigned.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct UnregisterBroker(pub NodeId);

impl Command for UnregisterBroker {
    type Reply = Result<(), TopicError>;

    fn decide(self, image: &Image) -> Decision<Self::Reply> {
        let (Self(id), mut draft) = (self, Draft::new(image));
        let Some(broker) = image.broker(id) else {
            return draft.decide(Err(TopicError::BrokerIdNotRegistered(id)));
        };
        if broker.standing != Standing::Fenced {
            let message = format!("Broker {id} is running. Stop it before you unregister it.");
            return draft.decide(Err(TopicError::InvalidRequest(message.into())));
        }
        draft.record(Record::BrokerUnregistered(id));
        let settings = Overrides::new();
        draft.record(Record::BrokerSettingsChanged { broker: Some(id), settings });
        draft.revise_all(held_by(id), |revision| {
            revision.next.reports.retain(|report| report.broker != id);
            revision.doubt(id);
        });
        draft.decide(Ok(()))
    }
}

fn held_by(broker: NodeId) -> impl Fn(&Partition) -> bool {
    move |partition| partition.replicas.contains(&broker)
}

fn flatten(replicas: Vec<(TopicId, Vec<i32>)>) -> BTreeSet<(TopicId, i32)> {
    let of_topic = |(topic, indexes): (_, Vec<_>)| indexes.into_iter().map(move |it| (topic, it));
    replicas.into_iter().flat_map(of_topic).collect()
}
