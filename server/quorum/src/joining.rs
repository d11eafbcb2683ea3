//! From a start until the node is part of a cluster, and has all that was committed before.
//!
//! | The node | Does |
//! |---|---|
//! | has a log, or does not vote | Waits for a controller. |
//! | is empty, and its settings name no other node | Founds a cluster. |
//! | is empty, and has the lowest id in its list | Founds one with the others, once all say that they are empty and have the same list. |
//! | is empty otherwise | Waits for the founder, or for a controller to admit it. |
//!
//! So nodes that are new, or wiped, never make a cluster beside one that has data.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use openraft::errors::RaftError;
use skidway_cluster::{ClusterId, FormCluster};
use tokio::time::{Instant, sleep};

use crate::client::{Client, Patience};
use crate::format::Cluster;
use crate::handle::random_uuid;
use crate::member::Member;
use crate::network::Order;
use crate::node::{Node, Seat};
use crate::peers::{Presence, Trouble};
use crate::{Failure, StartError};

const FIRST_REMINDER: Duration = Duration::from_secs(2);
const LATER_REMINDERS: Duration = Duration::from_secs(15);

/// Refuses a log that these settings could never get a majority for.
pub(crate) async fn check_log(node: &Node, seat: &Seat, dir: &Path) -> Result<(), StartError> {
    let members = seat
        .raft
        .with_raft_state(|state| Vec::from_iter(state.membership_state.effective().voter_ids()));
    let voters = members.await.map_err(|error| failed(dir, Failure::new(error)))?;
    let mut ids = Vec::from_iter(voters.iter().map(|voter| voter.node().0));
    ids.sort_unstable();
    match (voters.as_slice(), node.network.cluster_id.get()) {
        ([], Some(&expected)) if node.peers.seeds.is_empty() => {
            Err(StartError::Missing { dir: dir.to_owned(), expected })
        }
        ([only], _) if node.is_alone && *only != seat.member => {
            let cause = format!("node {} has the log of nodes {ids:?}", node.id);
            Err(StartError::Damaged { path: dir.to_owned(), source: cause.into() })
        }
        ([_, _, ..], _) if node.is_alone => {
            Err(StartError::NotAlone { dir: dir.to_owned(), voters: ids })
        }
        _ => Ok(()),
    }
}

/// Waits until every node in the settings has been tried once. A stranger's directory that is its
/// own majority would otherwise elect itself, and serve in the place of this node.
pub(crate) async fn survey(node: &Node) -> Result<(), StartError> {
    while !node.peers.seeds.iter().all(|seed| node.peers.tables().answers.contains_key(seed)) {
        sleep(node.peers.timing.heartbeat / 20).await;
    }
    check_strangers(node)
}

pub(crate) async fn join(
    node: &Node,
    client: &Client,
    dir: &Path,
) -> Result<ClusterId, StartError> {
    let expected = node.network.cluster_id.get().copied();
    let arrive = async {
        if let Some(seat) = node.seat.as_ref().filter(|_| node.is_alone) {
            take_office(seat).await.map_err(|failure| failed(dir, failure))?;
        }
        // In a cluster that has formed this changes nothing, but brings the image up to date.
        let form = Order::Submit(FormCluster(ClusterId(random_uuid())).into());
        let answer = client.order(form, Patience::Endless).await;
        let (_, image) = answer.map_err(|error| failed(dir, Failure::new(error)))?;
        let found = image.cluster_id().expect("the cluster has formed");
        if let Some(expected) = expected.filter(|&expected| expected != found) {
            return Err(StartError::WrongCluster { dir: dir.to_owned(), found, expected });
        }
        if let Some(seat) = &node.seat {
            settle(seat, found).await.map_err(|failure| failed(dir, failure))?;
        }
        Ok(found)
    };
    tokio::select! {
        arrived = arrive => arrived,
        Err(error) = keep_watch(node, dir), if !node.is_alone => Err(error),
    }
}

/// Holds the election at once: a lone node has no other leader to wait for.
pub(crate) async fn take_office(seat: &Seat) -> Result<(), Failure> {
    if seat.raft.is_initialized().await.map_err(Failure::new)? {
        seat.raft.trigger().elect(false).await.map_err(Failure::new)
    } else {
        found(seat, BTreeMap::from([(seat.member, String::new())])).await
    }
}

async fn found(seat: &Seat, voters: BTreeMap<Member, String>) -> Result<(), Failure> {
    match seat.raft.initialize(voters).await {
        Err(RaftError::Fatal(fatal)) => Err(Failure::new(fatal)),
        // It is refused if this node has been given a log or asked for a vote meanwhile.
        Ok(()) | Err(RaftError::APIError(_)) => Ok(()),
    }
}

/// Waits for a vote, so that whoever sees this node serve may safely stop another.
async fn settle(seat: &Seat, cluster_id: ClusterId) -> Result<(), Failure> {
    let stored = seat.database.read(|database| database.get::<Cluster>()).await;
    if stored.map_err(Failure::new)?.is_none() {
        let written = seat.database.write(move |it| it.put(&Cluster(cluster_id))).await;
        written.map_err(Failure::new)?;
    }
    seat.until(|metrics| {
        let sets = metrics.committed_membership_config.membership().get_joint_config();
        matches!(sets.as_slice(), [voters] if voters.contains(&seat.member))
    })
    .await
}

/// Founds the cluster if that falls to this node, and says what the wait is for.
async fn keep_watch(node: &Node, dir: &Path) -> Result<Infallible, StartError> {
    let mut reminder = Instant::now() + FIRST_REMINDER;
    loop {
        check_strangers(node)?;
        if let Some((seat, voters)) = node.seat.as_ref().zip(founders(node)) {
            found(seat, voters).await.map_err(|failure| failed(dir, failure))?;
        }
        if Instant::now() >= reminder {
            reminder += LATER_REMINDERS;
            remind(node);
        }
        sleep(node.peers.timing.heartbeat / 4).await;
    }
}

fn founders(node: &Node) -> Option<BTreeMap<Member, String>> {
    let own = node.presence().candidacy.filter(|own| own.is_empty)?;
    let is_founder = own.listed.first().map_or(node.peers.seeds.is_empty(), |&id| id == node.id);
    let tables = node.peers.tables();
    let others =
        node.peers.listed.iter().filter(|&(&id, _)| id != node.id).map(|(&id, address)| {
            let other = tables.answers.get(address)?.as_ref().ok()?.candidacy.as_ref()?;
            let agrees = other.is_empty && other.member.node() == id && other.listed == own.listed;
            agrees.then(|| (other.member, other.address.clone()))
        });
    is_founder.then(|| others.chain([Some((own.member, own.address.clone()))]).collect())?
}

/// This node is the stranger if most of the voters in its settings belong to other clusters. A sole
/// voter needs nobody's vote, so it would serve beside even one of those, and split the cluster.
fn check_strangers(node: &Node) -> Result<(), StartError> {
    let Some(&expected) = node.network.cluster_id.get() else { return Ok(()) };
    let is_sole_voter = node.seat.as_ref().is_some_and(|seat| seat.voters().len() == 1);
    let (peers, tables) = (&node.peers, node.peers.tables());
    let mut addresses = Vec::new();
    for seed in &peers.seeds {
        let Some(&Err(Trouble::Stranger(found))) = tables.answers.get(seed) else { continue };
        addresses.push(seed.clone());
        if is_sole_voter || 2 * addresses.len() > peers.listed.len().max(peers.seeds.len()) {
            return Err(StartError::Stranger { expected, found, addresses });
        }
    }
    Ok(())
}

fn remind(node: &Node) {
    let own = node.presence().candidacy;
    let describe = |(address, answer): (&String, &Result<Presence, Trouble>)| match answer {
        Err(trouble) => format!("{address}: {trouble}"),
        Ok(Presence { node: id, candidacy, .. }) => {
            let state = match candidacy {
                Some(it) if own.as_ref().is_some_and(|own| own.listed != it.listed) => {
                    "lists other voters"
                }
                Some(it) if it.is_empty => "is empty",
                _ => "has metadata",
            };
            format!("{address}: node {id} {state}")
        }
    };
    let others = Vec::from_iter(node.peers.tables().answers.iter().map(describe)).join("; ");
    if node.controller.borrow().is_some() && own.is_some() {
        tracing::warn!(
            others,
            "waiting to become a voter, which takes a place in the controller's \
             controller.quorum.voters, and a node.id that no running node has"
        );
    } else if own.is_some_and(|own| own.is_empty) {
        tracing::warn!(
            others,
            "waiting for a cluster to join; a new one forms only when every node in \
             controller.quorum.voters is running, is empty and has the same list"
        );
    } else {
        tracing::warn!(others, "waiting for a majority of the voters to elect a controller");
    }
}

pub(crate) fn failed(dir: &Path, source: Failure) -> StartError {
    StartError::Failed { dir: dir.to_owned(), source }
}
