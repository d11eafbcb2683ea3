//! Cluster metadata and the controller's decisions, with no I/O, clock or randomness.
//!
//! A [`Command`] looks at an [`Image`] and decides on [`Record`]s and a reply. Once the records
//! are committed, [`Image::replay`] makes the next image from them. Nothing else changes an image,
//! so all nodes that replay the same records agree.

pub mod acl;
mod controller;
mod id;
mod image;
mod liveness;
mod partition;
mod policy;
pub mod quota;
mod record;
mod remote;
pub mod scram;

pub use acl::{CreateAcls, DeleteAcls};
pub use controller::{
    AdoptStore, AllocateProducerIds, AlterIsr, AlterRemoteLog, AlterSettings, Alteration, Command,
    CreatePartitions, CreateTopics, Decision, DeleteTopics, ElectLeaders, Elected, Election,
    ForgetDeleted, ForgetRemoteTopic, ForgetRemoved, FormCluster, Growth, IsrChange, Layout,
    LayoutDefaults, LogEnd, MAX_CLUSTER_PARTITIONS, MAX_REPORTED_EPOCHS, MAX_REQUEST_PARTITIONS,
    MAX_REQUEST_SETTINGS_BYTES, MAX_SETTINGS_BYTES, Maintain, Move, NewTopic, Owner,
    PRODUCER_ID_BLOCK, ReassignPartitions, RegisterBroker, ReportLogEnds, ReportOffline,
    SetStanding, SettingsChange, TopicError, TopicRef, TopicResult, UnregisterBroker,
    check_request_size, check_topic_name,
};
pub use id::{ClusterId, NodeId, ParseIdError, StoreId, TopicId};
pub use image::{Image, ReplayError, TopicChange};
pub use liveness::{Liveness, SETTLING_MS};
pub use partition::{Partition, Reassignment, Report};
pub use quota::AlterQuotas;
pub use record::{Broker, Endpoint, Overrides, Record, RemovedReplica, Snapshot, Standing, Topic};
pub use remote::{
    MAX_REMOTE_SEGMENTS, MAX_SEGMENT_EPOCHS, RemoteLog, RemoteLogChange, RemoteLogs, RemoteSegment,
    SegmentName,
};
pub use scram::AlterCredentials;
