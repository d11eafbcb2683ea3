//! What the database stores, and voters send each other. These types are our own, so that no release
//! of openraft can change them. They go by name:
//! add fields with a `#[serde(default)]`, and rename nothing.

use std::collections::{BTreeMap, BTreeSet};

use openraft::EntryPayload;
use openraft::type_config::alias::{EntryOf, LeaderIdOf, LogIdOf, SnapshotMetaOf, VoteOf};
use serde::{Deserialize, Serialize};
use skidway_cluster::{ClusterId, Image, Record, ReplayError};

use crate::member::Member;
use crate::raft::{self, ImageSnapshot, Proposal, Types};

/// A value of which the database holds at most one.
pub(crate) trait Singleton {
    const KEY: &'static str;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Vote {
    term: u64,
    node: Member,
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

/// Whose metadata this is, known before any of the log is replayed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Cluster(pub(crate) ClusterId);

impl Singleton for Cluster {
    const KEY: &'static str = "cluster";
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
    leader: Member,
    pub(crate) index: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) id: EntryId,
    payload: Payload,
    /// See [`Proposal::follows`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    follows: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Payload {
    /// Opens a leader's term.
    Blank,
    Records(Vec<Record>),
    Membership(Membership),
}

#[derive(Serialize, Deserialize)]
struct Membership {
    /// One set, or the old and the new while they change.
    voters: Vec<BTreeSet<Member>>,
    learners: BTreeSet<Member>,
    /// Where each was last seen. The settings come first, so an address may change between starts.
    #[serde(default)]
    addresses: Vec<(Member, String)>,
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
        let (payload, follows) = match entry.payload {
            EntryPayload::Blank => (Payload::Blank, None),
            EntryPayload::Normal(it) => (Payload::Records(it.records), it.follows),
            EntryPayload::Membership(it) => (Payload::Membership((&it).into()), None),
        };
        Self { id: entry.log_id.into(), payload, follows }
    }
}

impl From<Entry> for EntryOf<Types> {
    fn from(entry: Entry) -> Self {
        let payload = match entry.payload {
            Payload::Blank => EntryPayload::Blank,
            Payload::Records(records) => {
                EntryPayload::Normal(Proposal { records, follows: entry.follows })
            }
            Payload::Membership(membership) => EntryPayload::Membership(membership.into()),
        };
        Self { log_id: entry.id.into(), payload }
    }
}

impl From<&raft::Membership> for Membership {
    fn from(membership: &raft::Membership) -> Self {
        Self {
            voters: membership.get_joint_config().clone(),
            learners: membership.learner_ids().collect(),
            addresses: membership.nodes().map(|(&id, address)| (id, address.clone())).collect(),
        }
    }
}

impl From<Membership> for raft::Membership {
    fn from(Membership { voters, learners, addresses }: Membership) -> Self {
        let members = voters.iter().flatten().copied().chain(learners);
        let nodes = BTreeMap::from_iter(members.map(|id| (id, String::new())).chain(addresses));
        // `new` refuses only an empty set of voters, which this keeps as it is.
        let plain = || Self::new_with_defaults(voters.clone(), []);
        Self::new(voters.clone(), nodes).unwrap_or_else(|_| plain())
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
