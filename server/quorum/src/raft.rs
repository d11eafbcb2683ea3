//! How openraft is set up: the types it carries for us, and its settings.

use std::collections::BTreeSet;
use std::fmt;

use openraft::type_config::alias::SnapshotOf;
use openraft::{Config, SnapshotPolicy};
use serde::{Deserialize, Serialize};
use skidway_cluster::{Image, Record};

use crate::member::Member;
use crate::state_machine::StateMachine;

// A member's `String` is its `host:port`, which is empty for a node that has only run alone.
openraft::declare_raft_types!(
    pub(crate) Types: D = Proposal, R = Applied, NodeId = Member, Node = String
);

pub(crate) type Raft = openraft::Raft<Types, StateMachine>;
pub(crate) type ImageSnapshot = SnapshotOf<Types, Image>;
pub(crate) type Membership = openraft::Membership<Member, String>;

/// The records of one entry, which take effect together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Proposal {
    pub(crate) records: Vec<Record>,
    /// The version of the image that they were decided on. After any other they have no effect.
    pub(crate) follows: Option<u64>,
}

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} records", self.records.len())
    }
}

/// The state machine's answer to a proposal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Applied {
    pub(crate) took_effect: bool,
}

/// Whether those that `agree` are a majority: of both sets of voters, while they change.
pub(crate) fn is_majority(membership: &Membership, agree: impl Fn(Member) -> bool) -> bool {
    let carries = |voters: &BTreeSet<Member>| {
        2 * voters.iter().filter(|&&it| agree(it)).count() > voters.len()
    };
    let sets = membership.get_joint_config();
    !sets.is_empty() && sets.iter().all(carries)
}

pub(crate) fn config(is_alone: bool) -> Config {
    Config {
        cluster_name: "skidway".into(),
        // A lone node has nobody to call, so an idle one never wakes.
        enable_tick: !is_alone,
        // `election` decides when to stand, and holds the pre-vote. These times only bound how long
        // a vote or an acknowledgement may wait for a disk.
        enable_elect: false,
        enable_pre_vote: Some(false),
        heartbeat_interval: 1_000,
        election_timeout_min: 10_000,
        election_timeout_max: 15_000,
        backoff: "50ms ...400ms".into(),
        // A voter that was restored from a backup catches up, and does not stop the leader.
        allow_log_reversion: Some(true),
        // A leader that resumed its old term would serve an image that lacks its last entries.
        enable_leader_restore: Some(false),
        // openraft's policy counts entries, which here differ in size by 10,000 times.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: 0,
        ..Config::default()
    }
}
