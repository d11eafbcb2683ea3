//! The controller's decisions, each a pure function of a command and an image.
//!
//! The records of a decision are committed all together or not at all, directly after those that
//! made the image. The reply holds only from then on.

mod alter_settings;
mod create_partitions;
mod create_topics;
mod delete_topics;
mod draft;
mod elect_leaders;
mod maintain;
mod membership;
mod placement;
mod producer_ids;
mod reassign;
mod remote_logs;
mod replicas;
mod revision;
mod topic_error;

pub use alter_settings::{
    AlterSettings, MAX_REQUEST_SETTINGS_BYTES, MAX_SETTINGS_BYTES, Owner, SettingsChange,
    check_request_size,
};
pub use create_partitions::{CreatePartitions, Growth};
pub use create_topics::{
    CreateTopics, MAX_CLUSTER_PARTITIONS, MAX_REQUEST_PARTITIONS, NewTopic, check_topic_name,
};
pub use delete_topics::{DeleteTopics, ForgetDeleted, TopicRef};
pub use elect_leaders::{ElectLeaders, Elected, Election};
pub use maintain::Maintain;
pub use membership::{FormCluster, RegisterBroker, SetStanding, UnregisterBroker};
pub use placement::{Layout, LayoutDefaults};
pub use producer_ids::{AllocateProducerIds, PRODUCER_ID_BLOCK};
pub use reassign::{ForgetRemoved, Move, ReassignPartitions};
pub use remote_logs::{AdoptStore, AlterRemoteLog, Alteration, ForgetRemoteTopic};
pub use replicas::{
    AlterIsr, IsrChange, LogEnd, MAX_REPORTED_EPOCHS, ReportLogEnds, ReportOffline,
};
pub use topic_error::{TopicError, TopicResult};

use crate::{Image, Record};

pub trait Command {
    type Reply;

    fn decide(self, image: &Image) -> Decision<Self::Reply>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Decision<Reply> {
    pub records: Vec<Record>,
    pub reply: Reply,
}
