//! Replays committed entries into images, tells the feed of them, and keeps a snapshot.
//!
//! The image lives in memory: a start loads the snapshot and replays the log after it. A new
//! snapshot is due once that would cost twice what the live metadata does. So start time follows
//! the live metadata, not its history, and snapshots add a constant factor to the writing.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use futures_lite::{Stream, StreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{LogIdOf, SnapshotMetaOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder, StoredMembership};
use skidway_cluster::{Image, Record};
use tokio::sync::{Mutex, watch};

use crate::database::{Database, DatabaseError};
use crate::feed::{History, weight};
use crate::node::Seat;
use crate::raft::{Applied, ImageSnapshot, Proposal, Types};
use crate::{Failure, format, off_thread};

/// History of this [weight](Record::weight) replays too fast to be worth a snapshot.
const SLACK_WEIGHT: usize = 500;

pub(crate) struct StateMachine {
    /// The last entry and the last membership in `image`.
    position: SnapshotMetaOf<Types>,
    image: Image,
    /// The weight of the snapshot and of every entry since.
    replay_weight: usize,
    published: watch::Sender<History>,
    snapshots: SnapshotStore,
}

impl StateMachine {
    pub(crate) fn load(database: Database) -> Result<Self, DatabaseError> {
        let stored = database.get::<format::Snapshot>()?;
        let snapshot = stored.map(ImageSnapshot::try_from).transpose()?;
        let (position, image) = snapshot.clone().map(|s| (s.meta, s.snapshot)).unwrap_or_default();
        Ok(Self {
            position,
            replay_weight: image.weight(),
            published: watch::Sender::new(History::starting_at(image.clone())),
            image,
            snapshots: SnapshotStore { database, current: Arc::new(Mutex::new(snapshot)) },
        })
    }

    pub(crate) fn watch(&self) -> watch::Receiver<History> {
        self.published.subscribe()
    }

    /// Returns whether the records took effect.
    async fn replay(&mut self, Proposal { records, follows }: Proposal) -> io::Result<bool> {
        if follows.is_some_and(|version| version != self.image.version()) {
            return Ok(false);
        }
        let (image, records) = (self.image.clone(), Arc::<[Record]>::from(records));
        let (replayed, records) = off_thread(move || (image.replay(&records), records)).await;
        self.image = replayed.map_err(DatabaseError::from)?;
        self.replay_weight += weight(&records);
        self.published.send_modify(|history| history.advance(records, self.image.clone()));
        Ok(true)
    }

    fn review_snapshot(&self) {
        let is_due = self.replay_weight > 2 * self.image.weight() + SLACK_WEIGHT;
        self.published
            .send_if_modified(|it| std::mem::replace(&mut it.is_snapshot_due, is_due) != is_due);
    }
}

/// Takes each snapshot as it falls due. Raft then drops the log before it.
pub(crate) async fn keep_snapshot(seat: &Seat) -> Result<Infallible, Failure> {
    let mut history = seat.history.clone();
    while history.wait_for(|it| it.is_snapshot_due).await.is_ok() {
        snapshot(seat).await?;
    }
    // Raft has stopped, and will say why.
    std::future::pending().await
}

/// Returns once a snapshot of all that is applied is synced, with its last entry.
pub(crate) async fn snapshot(seat: &Seat) -> Result<Option<LogIdOf<Types>>, Failure> {
    let applied = seat.raft.with_state_machine(|it| {
        let applied = it.position.last_log_id;
        Box::pin(async move { applied })
    });
    let applied = applied.await.map_err(Failure::new)?;
    seat.raft.trigger().snapshot().await.map_err(Failure::new)?;
    seat.until(|metrics| metrics.snapshot >= applied).await.map(|()| applied)
}

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = Image;
    type SnapshotBuilder = SnapshotBuilder;

    async fn applied_state(
        &mut self,
    ) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        Ok((self.position.last_log_id, self.position.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let mut took_effect = true;
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Normal(proposal) => took_effect = self.replay(proposal).await?,
                EntryPayload::Membership(membership) => {
                    self.position.last_membership =
                        StoredMembership::new(Some(entry.log_id), membership);
                }
            }
            self.position.last_log_id = Some(entry.log_id);
            self.replay_weight += 1;
            self.review_snapshot();
            if let Some(responder) = responder {
                responder.send(Applied { took_effect });
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> SnapshotBuilder {
        self.replay_weight = self.image.weight();
        self.review_snapshot();
        SnapshotBuilder {
            snapshot: ImageSnapshot { meta: self.position.clone(), snapshot: self.image.clone() },
            store: self.snapshots.clone(),
        }
    }

    async fn install_snapshot(
        &mut self,
        meta: &SnapshotMetaOf<Types>,
        image: Image,
    ) -> io::Result<()> {
        self.snapshots.save(ImageSnapshot { meta: meta.clone(), snapshot: image.clone() }).await?;
        self.position = meta.clone();
        self.replay_weight = image.weight();
        self.published.send_replace(History::starting_at(image.clone()));
        self.image = image;
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<ImageSnapshot>> {
        Ok(self.snapshots.current.lock().await.clone())
    }
}

#[derive(Clone)]
struct SnapshotStore {
    database: Database,
    /// What the database holds. Locked for the length of a save.
    current: Arc<Mutex<Option<ImageSnapshot>>>,
}

impl SnapshotStore {
    async fn save(&self, snapshot: ImageSnapshot) -> io::Result<()> {
        let mut current = self.current.lock().await;
        // One built here can be overtaken by a later one from the leader.
        if current.as_ref().is_some_and(|it| it.meta.last_log_id > snapshot.meta.last_log_id) {
            return Ok(());
        }
        let stored = snapshot.clone();
        self.database.write(move |it| it.put(&format::Snapshot::from(&stored))).await?;
        *current = Some(snapshot);
        Ok(())
    }
}

pub(crate) struct SnapshotBuilder {
    snapshot: ImageSnapshot,
    store: SnapshotStore,
}

impl RaftSnapshotBuilder<Types> for SnapshotBuilder {
    type SnapshotData = Image;

    async fn build_snapshot(&mut self) -> io::Result<ImageSnapshot> {
        self.store.save(self.snapshot.clone()).await?;
        Ok(self.snapshot.clone())
    }
}
