//! The way in from other threads. Its futures wait only on channels, so any executor runs them.

use std::ops::Range;
use std::panic;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use futures_lite::future::{block_on, or};
use skidway_cluster::{
    AllocateProducerIds, ClusterId, CreateTopics, DeleteTopics, Image, NodeId, RegisterBroker,
    TopicId, TopicResult,
};
use tokio::sync::{mpsc, oneshot, watch};
use uuid::Uuid;

use crate::client::{Answer, Patience};
use crate::joining::failed;
use crate::network::{Order, Outcome};
use crate::peers::Controller;
use crate::worker::{self, Call, Channels};
use crate::{
    CommandError, DIRECTORY_NAME, Description, Failure, Forwardable, Options, StartError,
    VoterError,
};

/// Callers wait for room once this many commands are queued.
const QUEUE_COMMANDS: usize = 256;

/// The reply to a command whose records are durable.
#[derive(Clone, Debug)]
pub struct Committed<Reply> {
    pub reply: Reply,
    /// This node's image, which shows the command and perhaps later ones.
    pub image: Arc<Image>,
}

type Submitted<Reply> = Result<Committed<Reply>, CommandError>;

/// A handle on the running quorum, which stops at [`shutdown`](Self::shutdown) or with the last
/// handle. Dropping a command's future does not withdraw the command once it is queued.
#[derive(Clone, Debug)]
pub struct Quorum {
    cluster_id: ClusterId,
    shared: Arc<Shared>,
}

#[derive(Debug)]
struct Shared {
    node_id: NodeId,
    calls: mpsc::Sender<Call>,
    images: watch::Receiver<Arc<Image>>,
    controller: watch::Receiver<Option<Controller>>,
    broker_epoch: watch::Sender<Option<i64>>,
    worker: Mutex<Worker>,
}

/// A node that is looking for its cluster. Dropping this stops it.
#[derive(Debug)]
pub struct Starting {
    dir: PathBuf,
    started: oneshot::Receiver<Result<ClusterId, StartError>>,
    shared: Arc<Shared>,
}

impl Starting {
    /// Waits, for as long as it takes, until the cluster has formed, this node has all that was
    /// committed before it asked and, if it is to vote, has its vote.
    pub async fn joined(self) -> Result<Quorum, StartError> {
        let Self { dir, started, shared } = self;
        match started.await {
            Ok(joined) => Ok(Quorum { cluster_id: joined?, shared }),
            Err(closed) => Err(failed(&dir, shared.stop().err().unwrap_or(Failure::new(closed)))),
        }
    }
}

impl Quorum {
    /// Blocks until the node has [joined](Starting::joined).
    pub fn start(options: Options) -> Result<Self, StartError> {
        block_on(Self::launch(options)?.joined())
    }

    pub fn launch(options: Options) -> Result<Starting, StartError> {
        let (dir, node_id) = (options.dir.join(DIRECTORY_NAME), options.node_id);
        let (calls, queued) = mpsc::channel(QUEUE_COMMANDS);
        let (stop, stopped) = oneshot::channel();
        let (has_started, started) = oneshot::channel();
        let (broker_epoch, epochs) = watch::channel(None);
        let channels = Channels {
            calls: queued,
            stop: stopped,
            started: has_started,
            images: watch::Sender::default(),
            controller: watch::Sender::default(),
            broker_epoch: epochs,
        };
        let (images, controller) = (channels.images.subscribe(), channels.controller.subscribe());

        let thread = thread::Builder::new().name("quorum".into());
        let thread = thread.spawn(|| worker::run(options, channels));
        let thread = thread.map_err(|error| failed(&dir, Failure::new(error)))?;
        let worker = Mutex::new(Worker { stop: Some(stop), thread: Some(thread), outcome: Ok(()) });
        let shared = Shared { node_id, calls, images, controller, broker_epoch, worker };
        Ok(Starting { dir, started, shared: Arc::new(shared) })
    }

    pub fn cluster_id(&self) -> ClusterId {
        self.cluster_id
    }

    /// The latest committed metadata that has reached this node.
    pub fn image(&self) -> Arc<Image> {
        self.shared.images.borrow().clone()
    }

    /// Follows the image. The present one counts as a change; a slow reader skips versions. The
    /// channel closes when the quorum stops, and [`shutdown`](Self::shutdown) then tells why.
    pub fn watch(&self) -> watch::Receiver<Arc<Image>> {
        let mut images = self.shared.images.clone();
        images.mark_changed();
        images
    }

    /// The voter that leads, if this node is in touch with one. It need not be a broker.
    pub fn controller(&self) -> Option<NodeId> {
        self.shared.controller.borrow().as_ref().map(|controller| controller.node)
    }

    /// Replies with the broker's new epoch. It waits for a controller for as long as it takes, and
    /// for the session of the broker's former process to end.
    pub async fn register_broker(&self, command: RegisterBroker) -> Submitted<i64> {
        self.submit_with(command, Patience::Endless).await
    }

    /// From now on this node's heartbeats keep that registration of its broker from being fenced.
    pub fn keep_alive(&self, broker_epoch: i64) {
        self.shared.broker_epoch.send_replace(Some(broker_epoch));
    }

    /// Ends once the epoch that is [kept alive](Self::keep_alive) is not the registered one:
    /// another process has taken this node's id, or the broker was unregistered.
    pub async fn superseded(&self) {
        let (mut images, mut epochs) = (self.watch(), self.shared.broker_epoch.subscribe());
        loop {
            let (image, epoch) = (images.borrow_and_update().clone(), *epochs.borrow_and_update());
            if epoch.is_some_and(|it| image.broker_in_epoch(self.shared.node_id, it).is_none()) {
                return;
            }
            if or(images.changed(), epochs.changed()).await.is_err() {
                return std::future::pending().await;
            }
        }
    }

    pub async fn create_topics(&self, command: CreateTopics) -> Submitted<Vec<TopicResult>> {
        self.submit(command).await
    }

    pub async fn delete_topics(&self, command: DeleteTopics) -> Submitted<Vec<TopicResult>> {
        self.submit(command).await
    }

    pub async fn allocate_producer_ids(&self) -> Submitted<Range<i64>> {
        self.submit(AllocateProducerIds).await
    }

    /// Has the controller decide and commit any command, within [`Timing::command`](crate::Timing).
    pub async fn submit<C: Forwardable>(&self, command: C) -> Submitted<C::Reply> {
        self.submit_with(command, Patience::Limited).await
    }

    pub async fn describe(&self) -> Result<Description, CommandError> {
        match self.order(Order::Describe, Patience::Limited).await? {
            (Outcome::Described(description), _) => Ok(description),
            _ => Err(mismatch()),
        }
    }

    /// Takes the vote from a node that has stopped for good.
    pub async fn remove_voter(&self, id: NodeId) -> Result<Result<(), VoterError>, CommandError> {
        match self.order(Order::RemoveVoter(id), Patience::Limited).await? {
            (Outcome::VoterRemoved(outcome), _) => Ok(outcome),
            _ => Err(mismatch()),
        }
    }

    /// Before a stop: has another voter take over if this one is the controller, and keeps this one
    /// from standing again. It gives up after three seconds.
    pub async fn hand_over(&self) {
        let (done, is_done) = oneshot::channel();
        drop(self.shared.calls.send(Call::HandOver(done)).await);
        drop(is_done.await);
    }

    /// Blocks until the queued commands are done, or in a cluster have had a second, and the files
    /// are closed. If the quorum had stopped by itself, returns the cause.
    pub fn shutdown(&self) -> Result<(), Failure> {
        self.shared.stop()
    }

    async fn submit_with<C: Forwardable>(
        &self,
        command: C,
        patience: Patience,
    ) -> Submitted<C::Reply> {
        match self.order(Order::Submit(command.into()), patience).await? {
            (Outcome::Committed { reply, .. }, image) => {
                Ok(Committed { reply: C::reply_in(reply).ok_or_else(mismatch)?, image })
            }
            _ => Err(mismatch()),
        }
    }

    async fn order(&self, order: Order, patience: Patience) -> Answer {
        let (reply, answer) = oneshot::channel();
        let call = Call::Order(order, patience, reply);
        self.shared.calls.send(call).await.map_err(|_| CommandError::Stopped)?;
        answer.await.map_err(|_| CommandError::Stopped)?
    }
}

fn mismatch() -> CommandError {
    CommandError::OutcomeUnknown(Failure::message(
        "the controller's answer does not fit the request",
    ))
}

impl Shared {
    fn stop(&self) -> Result<(), Failure> {
        let mut worker = self.worker.lock().unwrap_or_else(PoisonError::into_inner);
        worker.stop();
        worker.outcome.clone()
    }
}

#[derive(Debug)]
struct Worker {
    /// Dropping it tells the thread to stop.
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<Result<(), Failure>>>,
    outcome: Result<(), Failure>,
}

impl Worker {
    fn stop(&mut self) {
        self.stop = None;
        if let Some(thread) = self.thread.take() {
            self.outcome = thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
    }
}

/// An id for a [`NewTopic`](skidway_cluster::NewTopic).
pub fn random_topic_id() -> TopicId {
    TopicId(random_uuid())
}

/// Avoids ids whose text starts with '-', which a command line would take for a flag.
pub(crate) fn random_uuid() -> Uuid {
    loop {
        let id = Uuid::new_v4();
        if !TopicId(id).to_string().starts_with('-') {
            return id;
        }
    }
}
