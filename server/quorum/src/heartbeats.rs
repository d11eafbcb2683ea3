//! Every node calls every voter at each interval, and each end says who it is.
//!
//! One exchange keeps a broker's session, tells it who the controller is, tells the controller that
//! it has a majority, and asks for a vote. Neither end touches Raft's core or a disk.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::sync::Arc;

use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, sleep_until};

use crate::network::{Request, Response};
use crate::node::Node;
use crate::peers::{Presence, Trouble};

/// Heartbeats are this many times as frequent while no controller is known.
const HASTE: u32 = 4;

/// Keeps one task for each address, so that a silent voter delays no other's heartbeats.
pub(crate) async fn run(node: &Arc<Node>) -> Infallible {
    let mut tasks: HashMap<String, AbortHandle> = HashMap::new();
    loop {
        let wanted = addresses(node);
        for (address, task) in tasks.extract_if(|address, _| !wanted.contains(address)) {
            task.abort();
            node.peers.tables().answers.remove(&address);
            node.network.forget(&address);
        }
        for address in wanted {
            let spawn = |it: &String| tokio::spawn(beat(node.clone(), it.clone())).abort_handle();
            tasks.entry(address).or_insert_with_key(spawn);
        }
        node.review_controller();
        sleep(node.peers.timing.heartbeat).await;
    }
}

pub(crate) fn answer(node: &Node, caller: Presence) -> Presence {
    if let (Some(office), Some(epoch)) = (node.office(), caller.broker_epoch) {
        office.note_heartbeat(&node.peers, caller.node, epoch);
    }
    node.peers.note_caller(caller);
    node.presence()
}

/// Those in the settings, those in this node's log, and those that the controller has named.
fn addresses(node: &Node) -> BTreeSet<String> {
    let mut voters = node.seat.as_ref().map(|seat| seat.voters()).unwrap_or_default();
    voters.extend(node.peers.tables().claimant.iter().flat_map(|it| it.claim.voters.clone()));
    let others = voters.iter().filter(|(member, _)| member.node() != node.id);
    let addresses = others.map(|(member, recorded)| node.peers.address_of(*member, recorded));
    addresses.chain(node.peers.seeds.iter().cloned()).filter(|it| !it.is_empty()).collect()
}

async fn beat(node: Arc<Node>, address: String) -> Infallible {
    let timing = node.peers.timing;
    let own_member = node.seat.as_ref().map(|seat| seat.member);
    loop {
        let sent = Instant::now();
        let request = Request::Heartbeat(node.presence());
        let mut answer = match node.network.call(&address, request, timing.election).await {
            Ok(Response::Heartbeat(presence)) => Ok(presence),
            Ok(_) => Err(Trouble::Other("its answer does not fit a heartbeat".into())),
            Err(error) => Err(Trouble::from(error)),
        };
        // The bootstrap servers may include this node, which is no other controller.
        if let Ok(presence) = &mut answer
            && presence.candidacy.as_ref().map(|it| it.member) == own_member
        {
            presence.claim = None;
        }
        let trouble = answer.as_ref().err().cloned();
        match (node.peers.note_answer(&address, answer), trouble) {
            (Some(_), None) => tracing::info!(address, "a voter answers"),
            (None, Some(trouble)) => tracing::warn!(address, %trouble, "cannot reach a voter"),
            (Some(Trouble::Other(_)), Some(trouble @ Trouble::Stranger(_))) => {
                tracing::warn!(address, %trouble, "cannot reach a voter");
            }
            _ => {}
        }
        node.review_controller();
        let is_led = node.controller.borrow().is_some();
        sleep_until(sent + timing.heartbeat / if is_led { 1 } else { HASTE }).await;
    }
}
