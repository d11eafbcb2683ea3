//! How openraft is set up: the types it carries for us, and its settings.

use std::fmt;

use openraft::type_config::alias::SnapshotOf;
use openraft::{Config, SnapshotPolicy};
use serde::{Deserialize, Serialize};
use skidway_cluster::{Image, Record};

use crate::state_machine::StateMachine;

openraft::declare_raft_types!(pub(crate) Types: D = Proposal, R = Applied, Node = ());

pub(crate) type Raft = openraft::Raft<Types, StateMachine>;
pub(crate) type ImageSnapshot = SnapshotOf<Types, Image>;

/// The records of one entry, which take effect together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Proposal(pub(crate) Vec<Record>);

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} records", self.0.len())
    }
}

/// The state machine's answer to a proposal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Applied {
    pub(crate) snapshot_due: bool,
}

pub(crate) fn config() -> Config {
    Config {
        cluster_name: "skidway".into(),
        // A sole voter has no heartbeat to send or to miss, so an idle one never wakes.
        enable_tick: false,
        enable_pre_vote: Some(true),
        // A leader that resumed its old term would serve an image that lacks its last entries.
        enable_leader_restore: Some(false),
        // openraft's policy counts entries, which here differ in size by 10,000 times.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: 0,
        ..Config::default()
    }
}
