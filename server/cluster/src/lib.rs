//! Cluster metadata and the controller's decisions, with no I/O, clock or randomness.
//!
//! A [`Command`] looks at an [`Image`] and decides on [`Record`]s and a reply. Once the records
//! are committed, [`Image::replay`] makes the next image from them. Nothing else changes an image,
//! so all nodes that replay the same records agree.

mod controller;
mod id;
mod image;
mod record;

pub use controller::{
    AllocateProducerIds, AlterSettings, Command, CreatePartitions, CreateTopics, Decision,
    DeleteTopics, ForgetDeleted, FormCluster, Growth, Layout, LayoutDefaults,
    MAX_CLUSTER_PARTITIONS, MAX_REQUEST_PARTITIONS, MAX_REQUEST_SETTINGS_BYTES, MAX_SETTINGS_BYTES,
    NewTopic, Owner, PRODUCER_ID_BLOCK, RegisterBroker, TopicError, TopicRef, TopicResult,
    check_topic_name,
};
pub use id::{ClusterId, NodeId, ParseIdError, TopicId};
pub use image::{Image, ReplayError, TopicChange};
pub use record::{Broker, Endpoint, Overrides, Partition, Record, Snapshot, Topic};
