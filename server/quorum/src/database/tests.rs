//! The store on a simulated disk, which alone can show a missing sync.

use std::sync::{Arc, Mutex};

use openraft::storage::{RaftLogStorage, RaftLogStorageExt, RaftStateMachine};
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::testing::{blank_ent, log_id};
use openraft::type_config::alias::{SnapshotMetaOf, VoteOf};
use openraft::{RaftLogReader, RaftSnapshotBuilder, StorageError};
use redb::{BackendError, StorageBackend};
use skidway_cluster::{Image, Record};

use super::Database;
use crate::raft::Types;
use crate::state_machine::StateMachine;

#[derive(Clone, Debug, Default)]
struct Disk(Arc<Mutex<Contents>>);

#[derive(Debug, Default)]
struct Contents {
    written: Vec<u8>,
    synced: Vec<u8>,
}

impl Disk {
    fn open(&self) -> Database {
        Database(Arc::new(redb::Builder::new().create_with_backend(self.clone()).unwrap()))
    }

    fn create(&self) -> Database {
        let database = self.open();
        database.create_tables().unwrap();
        database
    }

    /// The database that would be found if the power failed now.
    fn after_power_loss(&self) -> Database {
        let synced = self.0.lock().unwrap().synced.clone();
        Self(Arc::new(Mutex::new(Contents { written: synced.clone(), synced }))).open()
    }

    fn with<T>(&self, action: impl FnOnce(&mut Contents) -> T) -> Result<T, BackendError> {
        Ok(action(&mut self.0.lock().unwrap()))
    }
}

impl StorageBackend for Disk {
    fn len(&self) -> Result<u64, BackendError> {
        self.with(|it| it.written.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.with(|it| out.copy_from_slice(&it.written[offset as usize..][..out.len()]))
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.with(|it| it.written[offset as usize..][..data.len()].copy_from_slice(data))
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.with(|it| it.written.resize(len as usize, 0))
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.with(|it| it.synced.clone_from(&it.written))
    }
}

struct EmptyStores;

impl StoreBuilder<Types, Database, StateMachine> for EmptyStores {
    async fn build(&self) -> Result<((), Database, StateMachine), StorageError<Types>> {
        let database = Disk::default().create();
        Ok(((), database.clone(), StateMachine::load(database).unwrap()))
    }
}

/// The paused clock skips the suite's sleeps.
#[tokio::test(start_paused = true)]
async fn the_store_passes_the_suite_of_openraft() {
    Suite::test_all(EmptyStores).await.unwrap();
}

#[tokio::test]
async fn each_change_to_the_log_is_synced_before_it_returns() {
    let disk = Disk::default();
    let mut log = disk.create();
    let id = |index| log_id::<Types>(3, 1.into(), index);
    let surviving = async || {
        let entries = disk.after_power_loss().try_get_log_entries(..).await.unwrap();
        Vec::from_iter(entries.iter().map(|entry| entry.log_id))
    };

    let vote = VoteOf::<Types>::new(3, 1.into());
    log.save_vote(&vote).await.unwrap();
    assert_eq!(disk.after_power_loss().read_vote().await.unwrap(), Some(vote));

    log.blocking_append([0, 1, 2].map(|index| blank_ent::<Types>(3, 1.into(), index)))
        .await
        .unwrap();
    assert_eq!(surviving().await, [0, 1, 2].map(id));

    log.truncate_after(Some(id(1))).await.unwrap();
    assert_eq!(surviving().await, [0, 1].map(id));

    log.purge(id(0)).await.unwrap();
    assert_eq!(surviving().await, [id(1)]);
}

#[tokio::test]
async fn a_snapshot_is_synced_and_an_older_one_never_replaces_it() {
    let disk = Disk::default();
    let mut machine = StateMachine::load(disk.create()).unwrap();
    let mut older = machine.get_snapshot_builder().await;
    let image = Image::default().replay(&[Record::ProducerIdsAllocated { next: 7 }]).unwrap();
    let meta = SnapshotMetaOf::<Types> {
        last_log_id: Some(log_id::<Types>(3, 1.into(), 9)),
        ..Default::default()
    };

    machine.install_snapshot(&meta, image.clone()).await.unwrap();
    older.build_snapshot().await.unwrap();

    let mut restarted = StateMachine::load(disk.after_power_loss()).unwrap();
    assert_eq!(restarted.applied_state().await.unwrap().0, meta.last_log_id);
    assert_eq!(*restarted.watch().borrow().image, image);
}
