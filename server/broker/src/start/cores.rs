//! Starts the cores' threads and their shards, and stops them.

use std::sync::Arc;
use std::thread::JoinHandle;

use futures_util::future::join_all;
use skidway_storage::{Error as StorageError, Replayed};
use tokio::sync::oneshot;

use super::Capacity;
use crate::Error;
use crate::core::{Core, CoreId, Inbox, Mailbox, mailbox};
use crate::node::Node;
use crate::reconcile::Errand;
use crate::runtime::spawn_thread;

type Thread = JoinHandle<Result<(), Error>>;

/// Executors that are running, and waiting for their node. They come first, so that a machine
/// without io_uring is refused before anything is written.
pub(super) struct Waiting {
    threads: Vec<Thread>,
    starts: Vec<oneshot::Sender<(Arc<Node>, Inbox)>>,
}

pub(super) struct Cores {
    node: Arc<Node>,
    threads: Vec<Thread>,
    capacity: Capacity,
}

impl Waiting {
    pub(super) fn spawn(cpus: &[usize], capacity: Capacity) -> Result<Self, Error> {
        let mut waiting = Self { threads: Vec::new(), starts: Vec::new() };
        for (id, &cpu) in cpus.iter().enumerate() {
            let ((up, is_up), (start, started)) = (oneshot::channel(), oneshot::channel());
            let thread = spawn_thread(format!("core-{id}"), cpu, async move |executor| {
                up.send(()).ok();
                if let Ok((node, inbox)) = started.await {
                    Core::run(CoreId(id), node, capacity, executor, inbox).await;
                }
            })?;
            if is_up.blocking_recv().is_err() {
                return Err(join(thread).expect_err("only a failed executor runs nothing"));
            }
            waiting.threads.push(thread);
            waiting.starts.push(start);
        }
        Ok(waiting)
    }

    pub(super) fn start(
        self,
        capacity: Capacity,
        node: impl FnOnce(Vec<Mailbox>) -> Arc<Node>,
    ) -> Cores {
        let (mailboxes, inboxes): (_, Vec<_>) = self.starts.iter().map(|_| mailbox()).unzip();
        let node = node(mailboxes);
        for (start, inbox) in self.starts.into_iter().zip(inboxes) {
            drop(start.send((node.clone(), inbox)));
        }
        Cores { node, threads: self.threads, capacity }
    }
}

impl Cores {
    pub(super) fn node(&self) -> &Arc<Node> {
        &self.node
    }

    /// Replays one log directory on one core, then opens it on all.
    pub(super) async fn open_dir(&self, dir: usize) -> Result<Replayed, StorageError> {
        let (cores, settings) = (&self.node.cores, self.capacity.shard);
        let replayed =
            cores[dir % cores.len()].ask(async move |core| core.replay(dir, &settings).await);
        let replayed = replayed.await.unwrap_or(Err(StorageError::Closed))?;
        let opened = self.on_all(|core| {
            core.ask(async move |core| {
                let ended = core.open_shard(dir, settings).await?;
                let node = core.node.clone();
                core.executor
                    .spawn(async move { node.send(Errand::TakeOffline(dir, ended.await)) });
                Ok(())
            })
        });
        if let Err(cause) = opened.await {
            for core in cores {
                let cause = cause.clone();
                core.tell(async move |core| core.take_offline(dir, cause).await);
            }
            return Err(cause);
        }
        Ok(replayed)
    }

    pub(super) async fn close_shards(&self) -> Result<(), Error> {
        self.on_all(|core| core.ask(async |core| core.close_shards().await))
            .await
            .map_err(Error::UncleanStop)
    }

    pub(super) fn exit(self) -> Result<(), Error> {
        self.node.cores.iter().for_each(Mailbox::exit);
        self.threads.into_iter().try_for_each(join)
    }

    async fn on_all(
        &self,
        ask: impl Fn(&Mailbox) -> oneshot::Receiver<Result<(), StorageError>>,
    ) -> Result<(), StorageError> {
        let answers = join_all(self.node.cores.iter().map(ask)).await;
        answers.into_iter().try_for_each(|answer| answer.unwrap_or(Err(StorageError::Closed)))
    }
}

fn join(thread: Thread) -> Result<(), Error> {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
