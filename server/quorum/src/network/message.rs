//! What nodes say to each other. As on disk, the types are our own and travel by name: add fields
//! with a `#[serde(default)]`, and rename nothing.

use serde::{Deserialize, Serialize};
use skidway_cluster::{ClusterId, NodeId};

use super::raft::{RaftRequest, RaftResponse};
use crate::commands::{AnyCommand, AnyReply};
use crate::feed::Update;
use crate::member::Member;
use crate::peers::Presence;
use crate::{Description, VoterError};

#[derive(Serialize, Deserialize)]
pub(super) struct Envelope {
    pub(super) cluster_id: Option<ClusterId>,
    pub(super) request: Request,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Heartbeat(Presence),
    Raft {
        to: Member,
        request: RaftRequest,
    },
    /// Asks for what came after this version of the image, and waits a while for there to be any.
    Follow {
        version: u64,
    },
    Order(Order),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Response {
    Heartbeat(Presence),
    Raft(RaftResponse),
    Follow(Update),
    Order(Outcome),
}

/// What only the controller can do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Order {
    Submit(AnyCommand),
    Describe,
    RemoveVoter(NodeId),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Outcome {
    /// The image of this version is the first to show it.
    Committed {
        reply: AnyReply,
        version: u64,
    },
    Described(Description),
    VoterRemoved(Result<(), VoterError>),
}

/// Except for [`Self::Interrupted`], nothing was done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub(crate) enum Refusal {
    #[error("it belongs to cluster {0}")]
    OtherCluster(ClusterId),
    #[error("it is another node, or has a new metadata directory")]
    OtherMember,
    #[error("it is not the controller")]
    NotController,
    #[error("a running broker has node id {0}")]
    NodeIdInUse(NodeId),
    #[error("it could not read the request")]
    Unreadable,
    #[error("the controller lost its place, or stopped, before it could finish")]
    Interrupted,
}

impl Order {
    pub(crate) fn is_repeatable(&self) -> bool {
        match self {
            Self::Submit(command) => command.is_repeatable(),
            Self::Describe => true,
            Self::RemoveVoter(_) => false,
        }
    }
}

impl Request {
    pub(super) fn is_small(&self) -> bool {
        match self {
            Self::Heartbeat(_) | Self::Follow { .. } => true,
            Self::Raft { request, .. } => request.is_small(),
            Self::Order(_) => false,
        }
    }
}

impl Response {
    pub(super) fn is_small(&self) -> bool {
        matches!(self, Self::Heartbeat(_) | Self::Raft(_))
    }
}
