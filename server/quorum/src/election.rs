//! When a voter stands for election, and whom it would vote for.
//!
//! A voter stands once the controller has been silent for the election timeout. First it holds a
//! pre-vote, which changes no term and writes nothing. Any voter that still hears a controller
//! refuses, so one that was cut off, paused or restarted never unseats a healthy one.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use openraft::type_config::alias::LogIdOf;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Failure;
use crate::node::{Node, Seat};
use crate::raft::{Types, is_majority};

/// A vote waits for two disks in turn, and standing again before it is in would void it. So the
/// wait doubles after each election that brought no controller, up to this many times.
const MAX_DOUBLINGS: u32 = 3;

pub(crate) async fn run(node: &Node, seat: &Seat) -> Result<Infallible, Failure> {
    let (clock, timing) = (&node.peers.clock, node.peers.timing);
    let (mut vote, mut fruitless, mut not_before) = (seat.vote(), 0, Duration::ZERO);
    loop {
        if seat.vote() != vote {
            // Someone is standing, or has just won.
            vote = seat.vote();
            not_before = not_before.max(clock.now() + timing.election + turn(node, seat));
        }
        if node.office().is_some() || node.peers.controller(timing.election).is_some() {
            fruitless = 0;
        }
        let silent_by = node.peers.last_claim().map_or(Duration::ZERO, |at| at + timing.election);
        let due = not_before.max(silent_by + turn(node, seat));
        if let Some(wait) = due.checked_sub(clock.now()).filter(|wait| !wait.is_zero()) {
            sleep(wait.min(timing.heartbeat)).await;
            continue;
        }

        node.review_controller();
        let may_stand = node.office().is_none() && !seat.is_retiring();
        if may_stand && would_win(node, seat).await && seat.vote() == vote {
            tracing::info!(term = vote.leader_id.term + 1, "standing for election as controller");
            seat.raft.trigger().elect(false).await.map_err(Failure::new)?;
            not_before = clock.now() + timing.election * (1 << fruitless.min(MAX_DOUBLINGS));
            fruitless += 1;
        } else {
            not_before = clock.now() + timing.heartbeat;
        }
    }
}

/// A candidate's silence began at most one heartbeat before this node's, hence the shorter time.
pub(crate) fn would_vote(node: &Node, seat: &Seat, last_entry: Option<LogIdOf<Types>>) -> bool {
    let lately = node.peers.timing.election.saturating_sub(node.peers.timing.heartbeat * 2);
    let is_led = node.claimed_term().is_some() || node.peers.controller(lately).is_some();
    !is_led && last_entry >= seat.last_entry()
}

/// Voters stand one after another, so that two seldom do at once. Raft's order among candidates of
/// one term is the same, so that the first also wins when two do.
fn turn(node: &Node, seat: &Seat) -> Duration {
    let former = node.peers.former_controller().map(|(node, _)| node);
    let stored = seat.membership();
    let ahead = stored.voter_ids().filter(|&it| it > seat.member && Some(it.node()) != former);
    node.peers.timing.heartbeat * ahead.count() as u32
}

async fn would_win(node: &Node, seat: &Seat) -> bool {
    let (stored, last_entry) = (seat.membership(), seat.last_entry());
    // A voter whose removal is not yet committed may be the only one that can commit it.
    let committed = seat.metrics().committed_membership_config;
    if !stored.voter_ids().chain(committed.voter_ids()).any(|it| it == seat.member) {
        return false;
    }
    let mut answers = JoinSet::new();
    for (member, address) in seat.voters().into_iter().filter(|&(it, _)| it != seat.member) {
        let link = node.links().link(member, &address);
        answers.spawn(async move { link.would_vote(last_entry).await.then_some(member) });
    }
    let count = async {
        let mut granted = BTreeSet::from([seat.member]);
        while !is_majority(stored.membership(), |it| granted.contains(&it)) {
            granted.extend(answers.join_next().await?.ok().flatten());
        }
        Some(())
    };
    // A voter that hangs must not delay the next round, which the others may then grant.
    let has_won = matches!(timeout(node.peers.timing.election / 5, count).await, Ok(Some(())));
    has_won && would_vote(node, seat, last_entry)
}
