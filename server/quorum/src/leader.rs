//! The quorum's thread: becomes leader, then decides and commits queued commands.
//!
//! One proposal is in flight at a time, so every command is decided on exactly the image that its
//! records will follow. Commands that queue up meanwhile share the next entry, and its sync.

use std::collections::BTreeSet;
use std::iter;
use std::sync::Arc;

use openraft::{RaftMetrics, ReadPolicy, ServerState};
use skidway_cluster::{ClusterId, Command, Decision, FormCluster, Image, Record};
use tokio::sync::{mpsc, oneshot, watch};

use crate::database::Database;
use crate::directory::Directory;
use crate::handle::random_uuid;
use crate::network::NoPeers;
use crate::raft::{self, Applied, Proposal, Raft, Types};
use crate::state_machine::StateMachine;
use crate::{Failure, Options, StartError};

/// An entry takes no further command once its records have this [weight](Record::weight).
const FULL_ENTRY_WEIGHT: usize = 10_000;

/// A queued command, with its type erased.
pub(crate) type Job = Box<dyn FnOnce(&Image) -> Decision<Respond> + Send>;

/// Sends a command's reply, given the image after its records or the reason there is none.
pub(crate) type Respond = Box<dyn FnOnce(Result<Arc<Image>, Failure>)>;

pub(crate) struct Leader {
    raft: Raft,
    pub(crate) images: watch::Receiver<Arc<Image>>,
}

impl Leader {
    /// Returns once the whole log is replayed and the cluster has formed.
    pub(crate) async fn start(
        options: &Options,
        directory: &Directory,
        database: Database,
    ) -> Result<(Self, ClusterId), StartError> {
        let dir = || directory.path.clone();
        let failed = |source| StartError::Failed { dir: dir(), source };
        let id = u64::from(options.node_id.0.cast_unsigned());

        let machine = StateMachine::load(database.clone());
        let machine = machine.map_err(|error| directory.database_error(error))?;
        let images = machine.watch();
        let raft = Raft::new(id, Arc::new(raft::config()), NoPeers, database, machine).await;
        let leader = Self { raft: raft.map_err(Failure::new).map_err(failed)?, images };

        let members = leader.members().await.map_err(failed)?;
        if members.iter().any(|&member| member != id) {
            return Err(directory.damaged(format!("node {id} has the log of nodes {members:?}")));
        }
        leader.take_office(id, members.is_empty()).await.map_err(failed)?;

        let image = leader.image();
        match (options.cluster_id, image.cluster_id()) {
            (Some(expected), None) => return Err(StartError::Missing { dir: dir(), expected }),
            (Some(expected), Some(found)) if found != expected => {
                return Err(StartError::WrongCluster { dir: dir(), found, expected });
            }
            _ => {}
        }
        let Decision { records, reply } = FormCluster(ClusterId(random_uuid())).decide(&image);
        leader.commit(records).await.map_err(failed)?;
        Ok((leader, reply))
    }

    /// Serves until Raft fails, or until `stop` ends and the commands queued by then are done.
    pub(crate) async fn serve(
        self,
        mut queue: mpsc::Receiver<Job>,
        mut stop: oneshot::Receiver<()>,
    ) -> Result<(), Failure> {
        loop {
            tokio::select! {
                job = queue.recv() => match job {
                    Some(job) => self.run_batch(job, &mut queue).await?,
                    None => return self.raft.shutdown().await.map_err(Failure::new),
                },
                _ = &mut stop, if !queue.is_closed() => queue.close(),
                // Raft stops by itself when any write fails.
                failure = self.until("failure", |_| false) => return failure,
            }
        }
    }

    async fn members(&self) -> Result<Vec<u64>, Failure> {
        let members = self.raft.with_raft_state(|state| {
            state.membership_state.effective().nodes().map(|(&id, ())| id).collect()
        });
        members.await.map_err(Failure::new)
    }

    /// Holds the election at once: a sole voter has no other leader to wait for.
    async fn take_office(&self, id: u64, is_new: bool) -> Result<(), Failure> {
        if is_new {
            self.raft.initialize(BTreeSet::from([id])).await.map_err(Failure::new)?;
        } else {
            self.raft.trigger().elect(false).await.map_err(Failure::new)?;
        }
        self.until("election", |metrics| metrics.state == ServerState::Leader).await?;
        self.raft.ensure_linearizable(ReadPolicy::ReadIndex).await.map_err(Failure::new)?;
        Ok(())
    }

    async fn run_batch(&self, first: Job, queue: &mut mpsc::Receiver<Job>) -> Result<(), Failure> {
        let mut image = self.image();
        let (mut records, mut replies, mut weight) = (Vec::new(), Vec::new(), 0);
        for job in iter::once(first).chain(iter::from_fn(|| queue.try_recv().ok())) {
            let decision = job(&image);
            // This also keeps a record that no node could replay out of the log.
            image = Arc::new(image.replay(&decision.records).map_err(Failure::new)?);
            weight += 1 + decision.records.iter().map(Record::weight).sum::<usize>();
            records.extend(decision.records);
            replies.push((decision.reply, image.clone()));
            if weight >= FULL_ENTRY_WEIGHT {
                break;
            }
        }
        // Even a refusal waits, since it may rest on an earlier command of this batch.
        let outcome = self.commit(records).await;
        for (respond, image) in replies {
            respond(outcome.clone().map(|_| image));
        }
        if outcome?.snapshot_due {
            self.snapshot_and_purge().await?;
        }
        Ok(())
    }

    /// Returns once `records` are synced, replayed and published.
    async fn commit(&self, records: Vec<Record>) -> Result<Applied, Failure> {
        if records.is_empty() {
            return Ok(Applied { snapshot_due: false });
        }
        Ok(self.raft.client_write(Proposal(records)).await.map_err(Failure::new)?.data)
    }

    /// Waits for both, or a node that always stops soon after it starts would never purge. That
    /// delays no command by much, since the database has one writer at a time.
    async fn snapshot_and_purge(&self) -> Result<(), Failure> {
        let last = self.raft.with_raft_state(|state| state.log_ids.last().copied()).await;
        let last = last.map_err(Failure::new)?;
        self.raft.trigger().snapshot().await.map_err(Failure::new)?;
        self.until("purge", |metrics| metrics.purged >= last).await
    }

    /// Waits for `condition`, unless Raft stops first.
    async fn until(
        &self,
        name: &str,
        condition: impl Fn(&RaftMetrics<Types>) -> bool + Send,
    ) -> Result<(), Failure> {
        let wait = self.raft.wait(None);
        let ended = wait.metrics(move |it| it.running_state.is_err() || condition(it), name);
        ended.await.map_err(Failure::new)?.running_state.map_err(Failure::new)
    }

    fn image(&self) -> Arc<Image> {
        self.images.borrow().clone()
    }
}
