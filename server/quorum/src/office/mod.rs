//! The controller: what a voter does for as long as Raft has it as leader.
//!
//! It decides and commits `commands`, fences silent `brokers`, and admits and removes `voters`.

mod brokers;
mod commands;
mod describe;
mod voters;

use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use openraft::{RaftMetrics, ServerState};
use skidway_cluster::{Liveness, NodeId};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use self::commands::Job;
pub use self::describe::{Description, Replica};
use crate::Failure;
use crate::commands::AnyCommand;
use crate::network::{Order, Outcome, Refusal};
use crate::node::{Node, Seat};
use crate::peers::Peers;
use crate::raft::{Types, is_majority};

/// Callers wait for room once this many commands are queued.
const QUEUE_COMMANDS: usize = 256;

/// A controller whose write takes this long has a hung disk or cannot reach the voters. It then
/// lets them elect another.
const STUCK: Duration = Duration::from_secs(10);

const HAND_OVER_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct Office {
    pub(crate) term: u64,
    began: Duration,
    queue: mpsc::Sender<Job>,
    liveness: Mutex<Liveness>,
    writing_since: Mutex<Option<Duration>>,
    /// Held while a proposal is in flight.
    floor: tokio::sync::Mutex<()>,
}

/// Takes office at each election that this node wins.
pub(crate) async fn run(node: &Node, seat: &Seat) -> Result<Infallible, Failure> {
    let leads = |metrics: &RaftMetrics<Types>| metrics.state == ServerState::Leader;
    loop {
        seat.until(leads).await?;
        let term = seat.metrics().current_term;
        let (queue, mut jobs) = mpsc::channel(QUEUE_COMMANDS);
        let office = Arc::new(Office::new(&node.peers, term, queue));
        seat.office.send_replace(Some(office.clone()));
        node.review_controller();

        let ended = tokio::select! {
            biased;
            Err(failure) = commands::run(node, seat, &office, &mut jobs) => Err(failure),
            ended = seat.until(|it| !leads(it) || it.current_term != term) => ended,
            never = brokers::run(node, seat, &office) => match never {},
            never = voters::run(node, seat, &office), if !node.is_alone => match never {},
        };

        seat.office.send_replace(None);
        node.review_controller();
        jobs.close();
        while let Ok(job) = jobs.try_recv() {
            drop(job.reply.send(Err(Refusal::NotController)));
        }
        ended?;
    }
}

pub(crate) async fn answer(node: &Node, order: Order) -> Result<Outcome, Refusal> {
    let office = node.claimed_term().and_then(|_| node.office());
    let (office, seat) = office.zip(node.seat.as_ref()).ok_or(Refusal::NotController)?;
    match order {
        Order::Submit(command) => office.enqueue(command).await?.await,
        Order::Describe => Ok(Outcome::Described(describe::describe(node, seat))),
        Order::RemoveVoter(id) => {
            voters::remove(node, seat, &office, id).await.map(Outcome::VoterRemoved)
        }
    }
}

/// Gives the office to the voter that has most of the log, so that nobody waits out an election.
pub(crate) async fn hand_over(node: &Node) {
    let Some(seat) = &node.seat else { return };
    seat.is_retiring.store(true, Ordering::Relaxed);
    let Some(office) = node.office() else { return };
    let transfer = async {
        let _floor = office.floor.lock().await;
        let progress = seat.metrics().replication?;
        let heirs = seat.voters().into_iter().map(|(member, _)| member);
        let heirs = heirs.filter(|&it| it != seat.member && node.peers.hears(it));
        let heir = heirs.max_by_key(|it| progress.get(it).copied())?;
        seat.raft.trigger().transfer_leader(heir).await.ok()?;
        let mut controllers = node.controller.subscribe();
        let found = controllers.wait_for(|it| it.as_ref().is_some_and(|it| it.node != node.id));
        found.await.ok().map(drop)
    };
    if timeout(HAND_OVER_PATIENCE, transfer).await.is_err() {
        tracing::warn!("no other voter took over as controller in time");
    }
}

impl Office {
    fn new(peers: &Peers, term: u64, queue: mpsc::Sender<Job>) -> Self {
        let ms = |time: Duration| time.as_millis() as u64;
        let (began, former) = (peers.clock.now(), peers.former_controller());
        let former = former.map(|(node, heard)| (node, ms(heard)));
        Self {
            term,
            began,
            queue,
            liveness: Mutex::new(Liveness::new(ms(began), ms(peers.timing.session), former)),
            writing_since: Mutex::default(),
            floor: tokio::sync::Mutex::default(),
        }
    }

    /// Whether it can still commit. If not, it says so, and other nodes look elsewhere.
    pub(crate) fn is_fit(&self, peers: &Peers, seat: &Seat) -> bool {
        let is_stuck = lock(&self.writing_since).is_some_and(|at| peers.clock.now() - at > STUCK);
        let is_present = |member| member == seat.member || peers.hears(member);
        !is_stuck && (self.is_new(peers) || is_majority(seat.membership().membership(), is_present))
    }

    pub(crate) fn note_heartbeat(&self, peers: &Peers, broker: NodeId, epoch: i64) {
        lock(&self.liveness).heartbeat(broker, epoch, peers.clock.now_ms());
    }

    pub(crate) async fn until_idle(&self) {
        drop(self.floor.lock().await);
    }

    /// Others may not have found it yet, so their silence means nothing.
    fn is_new(&self, peers: &Peers) -> bool {
        peers.clock.now() - self.began < peers.timing.election
    }

    /// Gives the future of the outcome, once the command has its place in the queue.
    async fn enqueue(
        &self,
        command: AnyCommand,
    ) -> Result<impl Future<Output = Result<Outcome, Refusal>> + use<>, Refusal> {
        let (reply, outcome) = oneshot::channel();
        self.queue.send(Job { command, reply }).await.map_err(|_| Refusal::NotController)?;
        Ok(async { outcome.await.unwrap_or(Err(Refusal::Interrupted)) })
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
