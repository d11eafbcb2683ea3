//! The metadata that the cores have acted on, and which core has each partition.

use std::sync::Arc;

use imbl::OrdMap;
use kafka_protocol::ResponseError;
use kafka_protocol::protocol::StrBytes;
use skidway_cluster::{Image, Topic, TopicId};
use skidway_config::LiveSettings;
use skidway_storage::PartitionId;
use uuid::Uuid;

use crate::core::CoreId;

/// Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct View {
    pub(crate) image: Arc<Image>,
    /// The node's, under those that the image has for it.
    pub(crate) settings: Arc<LiveSettings>,
    /// For each topic in the image, by partition.
    pub(crate) slots: OrdMap<TopicId, Arc<[Slot]>>,
    /// By place in `log.dirs`.
    pub(crate) online: Vec<bool>,
}

/// What this node has of a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    Elsewhere,
    /// It is to have a replica, whose log did not open.
    Failed,
    Here(Place),
}

impl Slot {
    pub(crate) fn place(self) -> Option<Place> {
        if let Self::Here(place) = self { Some(place) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) core: CoreId,
    pub(crate) dir: usize,
}

pub(crate) type Route = (CoreId, PartitionId);

/// Where one topic's partitions are.
#[derive(Clone, Copy)]
pub(crate) struct Routes<'a> {
    topic: TopicId,
    slots: &'a [Slot],
    online: &'a [bool],
}

/// How a request names a topic, which depends on its version.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TopicKey {
    Name(StrBytes),
    Id(Uuid),
}

impl View {
    pub(crate) fn topic(&self, key: &TopicKey) -> Result<&Arc<Topic>, ResponseError> {
        match key {
            TopicKey::Name(name) => {
                self.image.topic(name).ok_or(ResponseError::UnknownTopicOrPartition)
            }
            TopicKey::Id(id) => {
                self.image.topic_by_id(TopicId(*id)).ok_or(ResponseError::UnknownTopicId)
            }
        }
    }

    /// The core to ask about a partition. Only that core knows whether it leads.
    pub(crate) fn route(&self, key: &TopicKey, index: i32) -> Result<Route, ResponseError> {
        self.routes(key)?.to(index)
    }

    /// For a request that names many partitions of one topic.
    pub(crate) fn routes(&self, key: &TopicKey) -> Result<Routes<'_>, ResponseError> {
        Ok(self.routes_by_id(self.topic(key)?.id))
    }

    pub(crate) fn owner(&self, topic: TopicId, index: i32) -> Result<CoreId, ResponseError> {
        Ok(self.routes_by_id(topic).to(index)?.0)
    }

    pub(crate) fn slots_of(&self, topic: TopicId) -> &[Slot] {
        self.slots.get(&topic).map_or(&[], |slots| slots)
    }

    fn routes_by_id(&self, topic: TopicId) -> Routes<'_> {
        Routes { topic, slots: self.slots_of(topic), online: &self.online }
    }
}

impl Routes<'_> {
    pub(crate) fn to(self, index: i32) -> Result<Route, ResponseError> {
        let slot = usize::try_from(index).ok().and_then(|index| self.slots.get(index));
        match slot.ok_or(ResponseError::UnknownTopicOrPartition)? {
            Slot::Here(place) if self.online[place.dir] => {
                Ok((place.core, PartitionId { topic: self.topic.0, index }))
            }
            Slot::Here(_) | Slot::Failed => Err(ResponseError::KafkaStorageError),
            Slot::Elsewhere => Err(ResponseError::NotLeaderOrFollower),
        }
    }
}
