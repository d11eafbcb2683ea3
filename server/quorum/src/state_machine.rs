//! Replays committed entries into images, publishes them, and keeps a snapshot.
//!
//! The image lives in memory: a start loads the snapshot and replays the log after it. A new
//! snapshot is due once that would cost twice what the live metadata does. So start time follows
//! the live metadata, not its history, and snapshots add a constant factor to the writing.

use std::io;
use std::sync::Arc;

use futures_lite::{Stream, StreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{LogIdOf, SnapshotMetaOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder, StoredMembership};
use skidway_cluster::{Image, Record};
use tokio::sync::{Mutex, watch};

use crate::database::{Database, DatabaseError};
use crate::format;
use crate::raft::{Applied, ImageSnapshot, Proposal, Types};

/// History of this [weight](Record::weight) replays too fast to be worth a snapshot.
const SLACK_WEIGHT: usize = 500;

pub(crate) struct StateMachine {
    /// The last entry and the last membership in `image`.
    position: SnapshotMetaOf<Types>,
    image: Image,
    /// The weight of the snapshot and of every entry since.
    replay_weight: usize,
    published: watch::Sender<Arc<Image>>,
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
            published: watch::Sender::new(Arc::new(image.clone())),
            image,
            snapshots: SnapshotStore { database, current: Arc::new(Mutex::new(snapshot)) },
        })
    }

    pub(crate) fn watch(&self) -> watch::Receiver<Arc<Image>> {
        self.published.subscribe()
    }

    fn publish(&self) {
        self.published.send_replace(Arc::new(self.image.clone()));
    }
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
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Normal(Proposal(records)) => {
                    self.image = self.image.replay(&records).map_err(DatabaseError::from)?;
                    self.replay_weight += records.iter().map(Record::weight).sum::<usize>();
                    self.publish();
                }
                EntryPayload::Membership(membership) => {
                    self.position.last_membership =
                        StoredMembership::new(Some(entry.log_id), membership);
                }
            }
            self.position.last_log_id = Some(entry.log_id);
            self.replay_weight += 1;
            if let Some(responder) = responder {
                let snapshot_due = self.replay_weight > 2 * self.image.weight() + SLACK_WEIGHT;
                responder.send(Applied { snapshot_due });
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> SnapshotBuilder {
        self.replay_weight = self.image.weight();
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
        self.image = image;
        self.publish();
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
        let stored = format::Snapshot::from(&snapshot);
        self.database.write(move |transaction| transaction.put(&stored)).await?;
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
