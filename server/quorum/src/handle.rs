//! The way in from other threads. Its futures wait only on channels, so any executor runs them.

use std::ops::Range;
use std::panic;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use skidway_cluster::{
    AllocateProducerIds, ClusterId, Command, CreateTopics, Decision, DeleteTopics, ForgetDeleted,
    Image, NodeId, RegisterBroker, TopicId, TopicResult,
};
use tokio::sync::{mpsc, oneshot, watch};
use uuid::Uuid;

use crate::directory::Directory;
use crate::leader::{Job, Leader, Respond};
use crate::{CommandError, Failure, StartError};

/// Callers wait for room once this many commands are queued.
const QUEUE_COMMANDS: usize = 256;

#[derive(Clone, Debug)]
pub struct Options {
    /// The quorum's files go in a [directory of their own](crate::DIRECTORY_NAME) inside this one.
    pub dir: PathBuf,
    pub node_id: NodeId,
    /// The cluster that the log directories belong to, if they do. The quorum then refuses to
    /// start without that cluster's metadata.
    pub cluster_id: Option<ClusterId>,
}

/// The reply to a command whose records are durable.
#[derive(Clone, Debug)]
pub struct Committed<Reply> {
    pub reply: Reply,
    /// The metadata directly after the command. [`Quorum::image`] is by now at least as new.
    pub image: Arc<Image>,
}

type Outcome<Reply> = Result<Committed<Reply>, CommandError>;

/// A handle on the running quorum, which stops at [`shutdown`](Self::shutdown) or with the last
/// handle. Dropping a command's future does not withdraw the command once it is queued.
#[derive(Clone, Debug)]
pub struct Quorum {
    cluster_id: ClusterId,
    queue: mpsc::Sender<Job>,
    images: watch::Receiver<Arc<Image>>,
    worker: Arc<Mutex<Worker>>,
}

impl Quorum {
    /// Blocks until this node leads, the cluster has formed, and the image is up to date.
    pub fn start(options: Options) -> Result<Self, StartError> {
        let (directory, database) = Directory::open(&options)?;
        let dir = directory.path.clone();
        let failed = |error| StartError::Failed { dir: dir.clone(), source: Failure::new(error) };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .max_blocking_threads(1)
            .thread_name("quorum-disk")
            .build()
            .map_err(failed)?;
        let (leader, cluster_id) =
            runtime.block_on(Leader::start(&options, &directory, database))?;

        let images = leader.images.clone();
        let (queue, jobs) = mpsc::channel(QUEUE_COMMANDS);
        let (stop, stopped) = oneshot::channel();
        let serve = move || {
            let outcome = runtime.block_on(leader.serve(jobs, stopped));
            if let Err(failure) = &outcome {
                tracing::error!(dir = ?directory.path, %failure, "the metadata quorum has stopped");
            }
            // The runtime's tasks hold the database, which must close before the lock is released.
            drop(runtime);
            drop(directory);
            outcome
        };
        let thread = thread::Builder::new().name("quorum".into()).spawn(serve).map_err(failed)?;
        let worker = Worker { stop: Some(stop), thread: Some(thread), outcome: Ok(()) };
        Ok(Self { cluster_id, queue, images, worker: Arc::new(Mutex::new(worker)) })
    }

    pub fn cluster_id(&self) -> ClusterId {
        self.cluster_id
    }

    /// The latest committed metadata.
    pub fn image(&self) -> Arc<Image> {
        self.images.borrow().clone()
    }

    /// Follows the image. The present one counts as a change; a slow reader skips versions. The
    /// channel closes when the quorum stops, and [`shutdown`](Self::shutdown) then tells why.
    pub fn watch(&self) -> watch::Receiver<Arc<Image>> {
        let mut images = self.images.clone();
        images.mark_changed();
        images
    }

    /// Replies with the broker's new epoch.
    pub async fn register_broker(&self, command: RegisterBroker) -> Outcome<i64> {
        self.submit(command).await
    }

    pub async fn create_topics(&self, command: CreateTopics) -> Outcome<Vec<TopicResult>> {
        self.submit(command).await
    }

    pub async fn delete_topics(&self, command: DeleteTopics) -> Outcome<Vec<TopicResult>> {
        self.submit(command).await
    }

    pub async fn forget_deleted(&self, command: ForgetDeleted) -> Outcome<()> {
        self.submit(command).await
    }

    pub async fn allocate_producer_ids(&self) -> Outcome<Range<i64>> {
        self.submit(AllocateProducerIds).await
    }

    /// Any other command.
    pub async fn submit<C>(&self, command: C) -> Outcome<C::Reply>
    where
        C: Command<Reply: Send> + Send + 'static,
    {
        let (sender, outcome) = oneshot::channel();
        let job: Job = Box::new(move |image| {
            let Decision { records, reply } = command.decide(image);
            let respond: Respond = Box::new(move |image| {
                let committed = image.map(|image| Committed { reply, image });
                // The caller may have stopped waiting.
                let _ = sender.send(committed.map_err(CommandError::OutcomeUnknown));
            });
            Decision { records, reply: respond }
        });
        self.queue.send(job).await.map_err(|_| CommandError::Stopped)?;
        outcome.await.map_err(|_| CommandError::Stopped)?
    }

    /// Blocks until the queued commands are done and the files are closed. If the quorum had
    /// stopped by itself, returns the cause.
    pub fn shutdown(&self) -> Result<(), Failure> {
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
