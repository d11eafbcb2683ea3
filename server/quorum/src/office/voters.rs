//! Brings the set of voters in line with the nodes that are running and their settings.
//!
//! | A member that | Is |
//! |---|---|
//! | asks for a vote, and is in the controller's list or there is none | added as a learner |
//! | is a learner, and has caught up | made a voter, in place of its node's former directory |
//! | is a learner, and is silent | dropped |
//! | is a voter that the list of no running voter names | removed |

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use openraft::ChangeMembers;
use openraft::errors::{ClientWriteError, RaftError};
use skidway_cluster::NodeId;
use tokio::time::sleep;

use super::Office;
use crate::VoterError;
use crate::member::Member;
use crate::network::Refusal;
use crate::node::{Node, Seat};
use crate::peers::Candidacy;
use crate::raft::{Membership, is_majority};

/// For a cluster without a list. More voters only make each write wait for more of them.
const MAX_VOTERS: usize = 15;

/// A learner may be this many entries behind when it is made a voter.
const PROMOTION_LAG: u64 = 8;

type Change = ChangeMembers<Member, String>;

/// What the controller knows, to plan from.
struct Roll {
    membership: Membership,
    own: Candidacy,
    /// Those of this cluster that are heard now, the controller too.
    present: BTreeMap<Member, Candidacy>,
    caught_up: BTreeSet<Member>,
    /// Whether everyone who runs has had the time to be heard.
    is_complete: bool,
}

pub(super) async fn run(node: &Node, seat: &Seat, office: &Office) -> Infallible {
    loop {
        let change = Roll::call(node, seat, office).plan();
        let is_done = match change.filter(|_| !seat.is_retiring()) {
            Some(change) => apply(seat, change).await.is_ok(),
            None => false,
        };
        if !is_done {
            sleep(node.peers.timing.heartbeat).await;
        }
    }
}

pub(super) async fn remove(
    node: &Node,
    seat: &Seat,
    office: &Office,
    id: NodeId,
) -> Result<Result<(), VoterError>, Refusal> {
    let roll = Roll::call(node, seat, office);
    if !roll.is_complete {
        return Err(Refusal::NotController);
    }
    let Some(voter) = roll.membership.voter_ids().find(|voter| voter.node() == id) else {
        return Ok(Err(VoterError::NotAVoter(id)));
    };
    if roll.present.keys().any(|member| member.node() == id) {
        return Ok(Err(VoterError::IsRunning(id)));
    }
    apply(seat, Change::RemoveVoters([voter].into())).await.map(Ok)
}

async fn apply(seat: &Seat, change: Change) -> Result<(), Refusal> {
    let before = seat.membership();
    match seat.raft.change_membership(change, false).await {
        Ok(written) => {
            let after = written.membership.filter(|it| !it.voter_ids().eq(before.voter_ids()));
            if let Some(after) = after {
                let voters = BTreeSet::from_iter(after.voter_ids().map(|it| it.node().0));
                tracing::info!(?voters, "the quorum's voters have changed");
            }
            Ok(())
        }
        Err(RaftError::APIError(ClientWriteError::ChangeMembershipError(_))) => {
            Err(Refusal::NotController)
        }
        // It takes two entries, and the first may be in.
        Err(_) => Err(Refusal::Interrupted),
    }
}

impl Roll {
    fn call(node: &Node, seat: &Seat, office: &Office) -> Self {
        let (own, metrics) = (node.presence(), seat.metrics());
        let callers = Vec::from_iter(node.peers.tables().callers.values().cloned());
        // A newcomer learns the cluster's id first, and is no stranger if it then names it.
        let ours = callers.into_iter().map(|heard| heard.presence);
        let ours = ours.filter(|it| it.cluster_id.is_some() && it.cluster_id == own.cluster_id);
        let present = ours.filter_map(|it| it.candidacy).filter(|it| node.peers.hears(it.member));
        let is_complete = own.cluster_id.is_some() && !office.is_new(&node.peers);
        let own = own.candidacy.expect("a controller has a seat");

        let last = metrics.last_log_index.unwrap_or(0);
        let progress = metrics.replication.iter().flatten();
        let caught_up =
            progress.filter(|(_, it)| it.is_some_and(|it| it.index + PROMOTION_LAG >= last));
        Self {
            membership: metrics.membership_config.membership().clone(),
            present: present.chain([own.clone()]).map(|it| (it.member, it)).collect(),
            own,
            caught_up: caught_up.map(|(&member, _)| member).collect(),
            is_complete,
        }
    }

    fn plan(&self) -> Option<Change> {
        match self.membership.get_joint_config().as_slice() {
            // A former controller got half way.
            [_, new] => Some(Change::ReplaceAllVoters(new.clone())),
            _ => self.readdress().or_else(|| self.admit()).or_else(|| self.dismiss()),
        }
    }

    fn readdress(&self) -> Option<Change> {
        let has_moved = |it: &&Candidacy| {
            self.membership.get_node(&it.member).is_some_and(|recorded| *recorded != it.address)
        };
        let moved = self.present.values().find(has_moved)?;
        Some(Change::SetNodes([(moved.member, moved.address.clone())].into()))
    }

    fn admit(&self) -> Option<Change> {
        let voters = BTreeSet::from_iter(self.membership.voter_ids());
        self.present.values().filter(|it| !voters.contains(&it.member)).find_map(|newcomer| {
            let (member, id) = (newcomer.member, newcomer.member.node());
            let mut next = BTreeSet::from_iter(voters.iter().copied().filter(|it| it.node() != id));
            let is_wanted = match self.own.listed.is_empty() {
                true => next.len() < MAX_VOTERS,
                false => self.own.listed.contains(&id),
            };
            let has_twin = self.present.keys().any(|&it| it != member && it.node() == id);
            let replaces = next.len() < voters.len();
            if !is_wanted || has_twin || (replaces && !self.is_complete) {
                return None;
            }
            if self.membership.get_node(&member).is_none() {
                return Some(Change::AddNodes([(member, newcomer.address.clone())].into()));
            }
            next.insert(member);
            self.caught_up.contains(&member).then_some(Change::ReplaceAllVoters(next))
        })
    }

    fn dismiss(&self) -> Option<Change> {
        let is_present = |member| self.present.contains_key(&member);
        if !self.is_complete || !is_majority(&self.membership, is_present) {
            return None;
        }
        if let Some(learner) = self.membership.learner_ids().find(|&it| !is_present(it)) {
            return Some(Change::RemoveNodes([learner].into()));
        }
        let running = || self.membership.voter_ids().filter_map(|it| self.present.get(&it));
        // A voter with no list has no way to say that another should go.
        let wants = |voter: &Candidacy, id| voter.listed.is_empty() || voter.listed.contains(&id);
        let mut voters = self.membership.voter_ids();
        let unwanted = voters.find(|it| !running().any(|voter| wants(voter, it.node())))?;
        Some(Change::RemoveVoters([unwanted].into()))
    }
}
