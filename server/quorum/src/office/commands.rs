//! Decides and commits queued commands.
//!
//! One proposal is in flight at a time, so every command is decided on exactly the image that its
//! records will follow. Commands that queue up meanwhile share the next entry, and its sync.

use std::convert::Infallible;

use openraft::ReadPolicy;
use openraft::errors::{ClientWriteError, RaftError};
use skidway_cluster::{Decision, Image, Record};
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use super::{Office, lock};
use crate::commands::AnyCommand;
use crate::feed::weight;
use crate::network::{Outcome, Refusal};
use crate::node::{Node, Seat};
use crate::raft::Proposal;
use crate::{Failure, off_thread, state_machine};

/// An entry takes no further command once its records have this [weight](Record::weight).
const FULL_ENTRY_WEIGHT: usize = 10_000;

type Reply = oneshot::Sender<Result<Outcome, Refusal>>;

pub(super) struct Job {
    pub(super) command: AnyCommand,
    /// Dropping it says that the outcome is unknown.
    pub(super) reply: Reply,
}

pub(super) async fn run(
    node: &Node,
    seat: &Seat,
    office: &Office,
    jobs: &mut mpsc::Receiver<Job>,
) -> Result<Infallible, Failure> {
    // Until an entry of its own term is committed, a leader's image may lack earlier ones.
    *lock(&office.writing_since) = Some(node.peers.clock.now());
    while confirm(seat).await?.is_err() {
        sleep(node.peers.timing.heartbeat / 4).await;
    }
    loop {
        *lock(&office.writing_since) = None;
        let first = jobs.recv().await.expect("the office holds a sender");
        let _floor = office.floor.lock().await;
        *lock(&office.writing_since) = Some(node.peers.clock.now());
        run_batch(node, seat, office, first, jobs).await?;
        // A lone node that always stops soon after it starts would otherwise never get to it.
        if node.is_alone && seat.history.borrow().is_snapshot_due {
            let last = state_machine::snapshot(seat).await?;
            seat.until(|metrics| metrics.purged >= last).await?;
        }
    }
}

async fn run_batch(
    node: &Node,
    seat: &Seat,
    office: &Office,
    first: Job,
    jobs: &mut mpsc::Receiver<Job>,
) -> Result<(), Failure> {
    let mut image = Image::clone(&seat.image());
    let follows = image.version();
    let (mut records, mut replies, mut total) = (Vec::new(), Vec::new(), 0);
    let (mut next, mut is_awaited) = (Some(first), false);
    while let Some(Job { command, reply }) = next {
        if let Err(refusal) = admit(node, office, &image, &command, &reply) {
            drop(reply.send(Err(refusal)));
        } else {
            is_awaited |= !matches!(command, AnyCommand::Maintain(_));
            let (decision, replayed) = off_thread(move || {
                let decision = command.decide(&image);
                // This also keeps a record that no node could replay out of the log.
                let replayed = image.replay(&decision.records);
                (decision, replayed)
            })
            .await;
            let Decision { records: decided, reply: answer } = decision;
            image = replayed.map_err(Failure::new)?;
            total += 1 + weight(&decided);
            records.extend(decided);
            replies.push((reply, Outcome::Committed { reply: answer, version: image.version() }));
        }
        next = if total < FULL_ENTRY_WEIGHT { jobs.try_recv().ok() } else { None };
    }

    // Even a refusal waits: it may rest on an earlier command of this batch, or on the image of a
    // controller that has been replaced and does not know it.
    let verdict = match records.is_empty() {
        false => commit(seat, records, follows).await?,
        true if is_awaited && !node.is_alone => confirm(seat).await?.and_then(|()| {
            (seat.image().version() == follows).then_some(()).ok_or(Refusal::NotController)
        }),
        true => Ok(()),
    };
    for (reply, outcome) in replies {
        drop(reply.send(verdict.map(|()| outcome)));
    }
    Ok(())
}

fn admit(
    node: &Node,
    office: &Office,
    image: &Image,
    command: &AnyCommand,
    reply: &Reply,
) -> Result<(), Refusal> {
    // Its caller has given up, and may by now have done something that should come after it.
    if reply.is_closed() {
        return Err(Refusal::NotController);
    }
    if let AnyCommand::RegisterBroker(new) = command
        && image.broker(new.id).is_some_and(|old| old.incarnation != new.incarnation)
        && !node.is_alone
        && lock(&office.liveness).is_taken(image, new.id, node.peers.clock.now_ms())
    {
        return Err(Refusal::NodeIdInUse(new.id));
    }
    Ok(())
}

/// Returns once `records` are synced on a majority, and replayed here.
async fn commit(
    seat: &Seat,
    records: Vec<Record>,
    follows: u64,
) -> Result<Result<(), Refusal>, Failure> {
    match seat.raft.client_write(Proposal { records, follows: Some(follows) }).await {
        Ok(written) if written.data.took_effect => Ok(Ok(())),
        Ok(_) | Err(RaftError::APIError(ClientWriteError::ForwardToLeader(_))) => {
            Ok(Err(Refusal::NotController))
        }
        Err(RaftError::APIError(_)) => Ok(Err(Refusal::Interrupted)),
        Err(RaftError::Fatal(fatal)) => Err(Failure::new(fatal)),
    }
}

/// Returns once a majority has confirmed this leader, and it has replayed all that is committed.
async fn confirm(seat: &Seat) -> Result<Result<(), Refusal>, Failure> {
    match seat.raft.ensure_linearizable(ReadPolicy::ReadIndex).await {
        Ok(_) => Ok(Ok(())),
        Err(RaftError::APIError(_)) => Ok(Err(Refusal::NotController)),
        Err(RaftError::Fatal(fatal)) => Err(Failure::new(fatal)),
    }
}
