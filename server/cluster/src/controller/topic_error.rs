//! Why a command was refused, in the terms of Kafka's error codes.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{NodeId, Topic};

/// The topic that was created or deleted.
pub type TopicResult = Result<Arc<Topic>, TopicError>;

/// Displays as the message for the client. A message quotes only names that passed validation.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum TopicError {
    #[error("No topic has this name.")]
    UnknownTopicOrPartition,
    #[error("{0}")]
    InvalidTopic(String),
    #[error("Topic '{0}' already exists.")]
    TopicAlreadyExists(String),
    #[error("{0}")]
    InvalidPartitions(String),
    #[error("{0}")]
    InvalidReplicationFactor(String),
    #[error("{0}")]
    InvalidReplicaAssignment(String),
    #[error("{0}")]
    InvalidConfig(String),
    #[error("{0}")]
    InvalidRequest(Cow<'static, str>),
    /// Kafka has this code, not that of [`Self::InvalidConfig`], for a broker's settings.
    #[error("{0}")]
    InvalidBrokerConfig(String),
    #[error("{0}")]
    PolicyViolation(String),
    #[error("No topic has this id.")]
    UnknownTopicId,
    #[error("The topic has no partition {0}.")]
    UnknownPartition(i32),
    #[error("The preferred leader is not in sync.")]
    PreferredLeaderNotAvailable,
    #[error("No replica is on an active broker.")]
    EligibleLeadersNotAvailable,
    #[error("The partition needs no election.")]
    ElectionNotNeeded,
    #[error("The partition is not being reassigned.")]
    NoReassignmentInProgress,
    #[error("Broker {0} is not registered.")]
    BrokerIdNotRegistered(NodeId),
    /// For the caller, who is to try again from the present settings.
    #[error("The settings were changed meanwhile.")]
    Outdated,
}

impl TopicError {
    pub const NAMED_TWICE: Self =
        Self::InvalidRequest(Cow::Borrowed("The request names this topic more than once."));

    /// Kafka's number for the error.
    pub fn code(&self) -> i16 {
        match self {
            Self::UnknownTopicOrPartition | Self::UnknownPartition(_) => 3,
            Self::Outdated => 7,
            Self::InvalidTopic(_) => 17,
            Self::TopicAlreadyExists(_) => 36,
            Self::InvalidPartitions(_) => 37,
            Self::InvalidReplicationFactor(_) => 38,
            Self::InvalidReplicaAssignment(_) => 39,
            Self::InvalidConfig(_) => 40,
            Self::InvalidRequest(_) | Self::InvalidBrokerConfig(_) => 42,
            Self::PolicyViolation(_) => 44,
            Self::PreferredLeaderNotAvailable => 80,
            Self::EligibleLeadersNotAvailable => 83,
            Self::ElectionNotNeeded => 84,
            Self::NoReassignmentInProgress => 85,
            Self::UnknownTopicId => 100,
            Self::BrokerIdNotRegistered(_) => 102,
        }
    }
}

/// The items that occur more than once. Kafka refuses every mention of a topic that is repeated.
pub(super) fn repeated<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeSet<T> {
    let mut seen = BTreeSet::new();
    items.into_iter().filter_map(|item| seen.replace(item)).collect()
}
