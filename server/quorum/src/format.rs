//! What the database stores. These types are our own, so that no release of openraft can change
//! the files. They are stored by name: add fields with a `#[serde(default)]`, and rename nothing.

use std::collections::BTreeSet;

use openraft::EntryPayload;
use openraft::type_config::alias::{EntryOf, LeaderIdOf, LogIdOf, SnapshotMetaOf, VoteOf};
use serde::{Deserialize, Serialize};
use skidway_cluster::{Image, Record, ReplayError};

use crate::raft::{ImageSnapshot, Proposal, Types};

/// A value of which the database holds at most one.
pub(crate) trait Singleton {
    const KEY: &'static str;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Vote {
    term: u64,
    node: u64,
    committed: bool,
}

/// The last entry that was dropped from the start of the log.
#[derive(Serialize, Deserialize)]
pub(crate) struct Purged(pub(crate) EntryId);

#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshot {
    last_entry: Option<EntryId>,
    membership_entry: Option<EntryId>,
    membership: Membership,
    image: skidway_cluster::Snapshot,
}

impl Singleton for Vote {
    const KEY: &'static str = "vote";
}

impl Singleton for Purged {
    const KEY: &'static str = "purged";
}

impl Singleton for Snapshot {
    const KEY: &'static str = "snapshot";
}

#[derive(Serialize, Deserialize)]
pub(crate) struct EntryId {
    term: u64,
    leader: u64,
    pub(crate) index: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) id: EntryId,
    payload: Payload,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Payload {
    /// Opens a leader's term.
    Blank,
    Records(Vec<Record>),
    Membership(Membership),
}

/// Holds no addresses, so a node's may change between starts.
#[derive(Serialize, Deserialize)]
struct Membership {
    /// One set, or the old and the new while they change.
    voters: Vec<BTreeSet<u64>>,
    learners: BTreeSet<u64>,
}

impl From<&VoteOf<Types>> for Vote {
    fn from(vote: &VoteOf<Types>) -> Self {
        let leader = vote.leader_id();
        Self { term: leader.term, node: leader.node_id, committed: vote.is_committed() }
    }
}

impl From<Vote> for VoteOf<Types> {
    fn from(Vote { term, node, committed }: Vote) -> Self {
        Self { leader_id: LeaderIdOf::<Types> { term, node_id: node }, committed }
    }
}

impl From<LogIdOf<Types>> for EntryId {
    fn from(id: LogIdOf<Types>) -> Self {
        Self { term: id.leader_id.term, leader: id.leader_id.node_id, index: id.index }
    }
}

impl From<EntryId> for LogIdOf<Types> {
    fn from(EntryId { term, leader, index }: EntryId) -> Self {
        Self::new(LeaderIdOf::<Types> { term, node_id: leader }, index)
    }
}

impl From<EntryOf<Types>> for Entry {
    fn from(entry: EntryOf<Types>) -> Self {
        let payload = match entry.payload {
            EntryPayload::Blank => Payload::Blank,
            EntryPayload::Normal(Proposal(records)) => Payload::Records(records),
            EntryPayload::Membership(membership) => Payload::Membership((&membership).into()),
        };
        Self { id: entry.log_id.into(), payload }
    }
}

impl From<Entry> for EntryOf<Types> {
    fn from(entry: Entry) -> Self {
        let payload = match entry.payload {
            Payload::Blank => EntryPayload::Blank,
            Payload::Records(records) => EntryPayload::Normal(Proposal(records)),
            Payload::Membership(membership) => EntryPayload::Membership(membership.into()),
        };
        Self { log_id: entry.id.into(), payload }
    }
}

impl From<&openraft::Membership<u64, ()>> for Membership {
    fn from(membership: &openraft::Membership<u64, ()>) -> Self {
        Self {
            voters: membership.get_joint_config().clone(),
            learners: membership.learner_ids().collect(),
        }
    }
}

impl From<Membership> for openraft::Membership<u64, ()> {
    fn from(Membership { voters, learners }: Membership) -> Self {
        Self::new_with_defaults(voters, learners)
    }
}

impl From<&ImageSnapshot> for Snapshot {
    fn from(ImageSnapshot { meta, snapshot: image }: &ImageSnapshot) -> Self {
        Self {
            last_entry: meta.last_log_id.map(Into::into),
            membership_entry: meta.last_membership.log_id().map(Into::into),
            membership: meta.last_membership.membership().into(),
            image: image.snapshot(),
        }
    }
}

impl TryFrom<Snapshot> for ImageSnapshot {
    type Error = ReplayError;

    fn try_from(stored: Snapshot) -> Result<Self, ReplayError> {
        let meta = SnapshotMetaOf::<Types> {
            last_log_id: stored.last_entry.map(Into::into),
            last_membership: openraft::StoredMembership::new(
                stored.membership_entry.map(Into::into),
                stored.membership.into(),
            ),
        };
        Ok(Self { meta, snapshot: Image::restore(&stored.image)? })
    }
}
