//! Moves a replica to another of its broker's log directories, while it goes on serving.
//!
//! | Step | After a crash there |
//! |---|---|
//! | The log is copied under a scratch name | The start removes the copy |
//! | The replica gives up its role, and the rest is copied | The same |
//! | The copy takes its [arrival name](arrival_dir_name) | The start finds both, and removes the copy |
//! | The original is deleted | The start finds only the copy, and renames it |
//! | The copy takes the partition's name | It has moved |

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use futures_lite::FutureExt;
use skidway_storage::{
    CopyError, Durability, Error, Log, LogSettings, PartitionId, ReadError, Retention, Shard,
    arrival_dir_name,
};
use tokio::sync::{SetOnce, oneshot};

use crate::continuity::{self, Origin};
use crate::replica::Role;
use crate::{Replica, Replicator, remote};

/// A copy is of no use before it is closed, which syncs it.
const UNHURRIED: Durability =
    Durability::Timed { within: Duration::from_secs(60), max_records: u64::MAX };

/// Before another try at a step that could not be taken just then.
const PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Relocation {
    replica: Rc<Replica>,
    target: Rc<Shard>,
    name: String,
    /// The log that is being copied, and its copy.
    logs: RefCell<Option<(Rc<Log>, Rc<Log>)>>,
    is_cancelled: SetOnce<()>,
    /// Set while the copy is level. It lets the last steps be taken, and is told if they were.
    go_ahead: Cell<Option<oneshot::Sender<oneshot::Sender<()>>>>,
}

pub struct Progress {
    pub target: Rc<Shard>,
    pub bytes: u64,
    /// How many offsets the copy lacks.
    pub lag: i64,
}

#[derive(Debug, thiserror::Error)]
enum MoveError {
    #[error("it was cancelled")]
    Cancelled,
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Copy(#[from] CopyError),
    #[error(transparent)]
    Storage(#[from] Error),
}

impl Replicator {
    /// Starts a move in place of any other, or with no target only cancels. Each time that the copy is
    /// level, `on_level` is called, and [`Self::end_relocation`] must follow.
    pub fn relocate(
        self: &Rc<Self>,
        id: PartitionId,
        target: Option<Rc<Shard>>,
        on_level: impl Fn() + 'static,
    ) {
        let present = self.relocation(id).map(|it| Rc::as_ptr(&it.target));
        if present == target.as_ref().map(Rc::as_ptr) {
            return;
        }
        self.cancel_relocation(id);
        let replica = self.replicas.borrow().get(&id).cloned();
        let Some((replica, target)) = replica.zip(target) else { return };
        let (name, (logs, is_cancelled, go_ahead)) = (target.scratch_name(), Default::default());
        let relocation =
            Rc::new(Relocation { replica, target, name, logs, is_cancelled, go_ahead });
        self.relocations.borrow_mut().insert(id, relocation.clone());
        self.spawn(relocation.run(self.clone(), on_level));
    }

    /// Gives the shard that the replica is in from now on, unless the move goes on or has failed.
    /// Nothing may delete the replica meanwhile.
    pub async fn end_relocation(&self, id: PartitionId) -> Option<Rc<Shard>> {
        let relocation = self.relocations.borrow().get(&id).cloned()?;
        let (moved, has_moved) = oneshot::channel();
        relocation.go_ahead.take()?.send(moved).ok()?;
        has_moved.await.ok().map(|()| relocation.target.clone())
    }

    pub fn relocation(&self, id: PartitionId) -> Option<Progress> {
        let relocation = self.relocations.borrow().get(&id).cloned()?;
        let (log, logs) = (relocation.replica.log(), relocation.logs.borrow());
        let copy = logs.as_ref().map(|(_, copy)| (copy.size_bytes(), copy.appended_offset()));
        let (bytes, end) = copy.unwrap_or((0, log.start_offset()));
        let lag = (log.appended_offset() - end).max(0);
        Some(Progress { target: relocation.target.clone(), bytes, lag })
    }

    pub(crate) fn cancel_relocation(&self, id: PartitionId) {
        if let Some(relocation) = self.relocations.borrow_mut().remove(&id) {
            relocation.is_cancelled.set(()).ok();
        }
    }
}

impl Relocation {
    async fn run(self: Rc<Self>, replicator: Rc<Replicator>, on_level: impl Fn()) {
        let (_turn, partition) = (replicator.copying.lock().await, &self.replica.name);
        let outcome = self.carry_out(&replicator, on_level).await;
        replicator.relocations.borrow_mut().retain(|_, it| !Rc::ptr_eq(it, &self));
        match outcome {
            Ok(moved) => {
                tracing::info!(partition, "a replica has moved to another log directory");
                moved.send(()).ok();
            }
            Err(MoveError::Cancelled) => {}
            Err(error) => tracing::error!(partition, "a replica has not moved: {error}"),
        }
        if self.logs.take().is_some() {
            // A failure takes the directory offline.
            drop(self.target.delete_log(&self.name).await);
        }
    }

    async fn carry_out(
        &self,
        replicator: &Rc<Replicator>,
        on_level: impl Fn(),
    ) -> Result<oneshot::Sender<()>, MoveError> {
        let (replica, runtime) = (&self.replica, &replicator.runtime);
        loop {
            let source = replica.log();
            match self.catch_up(replicator, true).await {
                // It has been cut, or is about to be. The copy starts afresh.
                Err(MoveError::Read(_))
                    if source.check().is_err() && replica.shard().check().is_ok() => {}
                Err(error) => return Err(error),
                Ok(()) => {
                    let (go_ahead, allowed) = oneshot::channel();
                    self.go_ahead.set(Some(go_ahead));
                    on_level();
                    let moved = self.unless_cancelled(allowed).await?;
                    // The next term would not know to wait for the replicas in a pending proposal.
                    if let Ok(moved) = moved
                        && Rc::ptr_eq(&source, &replica.log())
                        && replica.term().is_none_or(|term| !term.has_proposal())
                        && let Ok(reshaping) = replica.reshaping.try_lock()
                    {
                        replica.change_role(|| Role::Idle);
                        let outcome = self.swap(replicator).await;
                        drop(reshaping);
                        replicator.assume_role(replica);
                        return outcome.map(|()| moved);
                    }
                }
            }
            self.unless_cancelled(runtime.sleep_until(runtime.now() + PAUSE)).await?;
        }
    }

    /// Copies until a read reaches the end of the log.
    async fn catch_up(&self, replicator: &Replicator, is_throttled: bool) -> Result<(), MoveError> {
        let (source, runtime) = (self.replica.log(), &replicator.runtime);
        let _markers = source.hold_markers();
        let present = self.logs.borrow().clone().filter(|(of, _)| Rc::ptr_eq(of, &source));
        let mut copy = match present {
            Some((_, copy)) => copy,
            None => self.start_afresh(replicator, &source, Origin::of(&source)).await?,
        };
        loop {
            let (next, end) = (copy.appended_offset(), source.appended_offset());
            let from = next.max(source.start_offset());
            let read = match source.read_appended(from, replicator.settings.chunk_bytes).await {
                Err(ReadError::OutOfRange) if from < source.start_offset() => continue,
                read => read?,
            };
            if let Err(origin) = continuity::check(&source, &read, next, copy.erased_before()) {
                copy = self.start_afresh(replicator, &source, origin).await?;
                continue;
            }
            copy.raise_epoch(source.epoch());
            for batch in &read.batches {
                copy.room().await;
                copy.append_copies(batch, UNHURRIED)?;
            }
            // Or it would remember every transaction in the log as yet to be settled.
            copy.commit_up_to(source.high_watermark());
            // One chunk at a time, which leaves the disk to producers.
            copy.stored(copy.appended_offset()).await?;
            if is_throttled {
                let due = replicator.throttles.moving.charge(read.bytes, runtime.now());
                self.unless_cancelled(runtime.sleep_until(due)).await?;
            }
            if read.next >= end {
                return Ok(());
            }
        }
    }

    async fn start_afresh(
        &self,
        replicator: &Replicator,
        source: &Rc<Log>,
        origin: Origin,
    ) -> Result<Rc<Log>, MoveError> {
        self.unless_cancelled(async {}).await?;
        if self.logs.borrow().is_none() {
            let settings = LogSettings {
                retention: Retention::default(),
                compaction: None,
                ..source.settings()
            };
            self.target.create_log(&self.name, self.replica.id, settings).await?;
        }
        let Origin { start, erased_before } = origin;
        let heritage = remote::heritage(&replicator.image(), self.replica.id, source, start);
        let copy = self.target.reset_log_with(&self.name, start, erased_before, heritage).await?;
        self.logs.replace(Some((source.clone(), copy.clone())));
        Ok(copy)
    }

    /// The replica has no role, so its log takes no appends.
    async fn swap(&self, replicator: &Replicator) -> Result<(), MoveError> {
        let Replica { id, name, .. } = &*self.replica;
        self.catch_up(replicator, false).await?;
        let (source, copy) = self.logs.borrow().clone().expect("it has just been copied");
        copy.commit_up_to(source.high_watermark());
        copy.delete_before(source.deleted_before()).await?;

        let arrival = arrival_dir_name(*id);
        self.target.rename_log(&self.name, &arrival).await?;
        self.logs.take();
        self.replica.shard().delete_log(name).await?;
        let opened = async {
            self.target.rename_log(&arrival, name).await?;
            self.target.open_log(name, (*id).into(), source.epoch(), source.settings()).await
        };
        // The original is gone, so only the next start can serve it again.
        let offline = |error: &Error| self.replica.shard().go_offline(error.clone());
        self.replica.adopt(opened.await.inspect_err(offline)?);
        self.replica.shard.replace(self.target.clone());
        Ok(())
    }

    async fn unless_cancelled<T>(&self, wait: impl Future<Output = T>) -> Result<T, MoveError> {
        let cancelled = async {
            self.is_cancelled.wait().await;
            Err(MoveError::Cancelled)
        };
        cancelled.or(async { Ok(wait.await) }).await
    }
}
