//! The files of a stopped node, for tests that read or tamper with them.

use std::path::{Path, PathBuf};

use redb::{ReadableDatabase, ReadableTable, TableDefinition};
use serde_json::Value;
use skidway_cluster::ClusterId;
use skidway_quorum::{DIRECTORY_NAME, Options, Quorum, StartError};
use tempfile::TempDir;

use crate::node::*;

pub(crate) const IDENTITY: &str = "identity.json";
pub(crate) const DATABASE: &str = "raft.redb";

pub(crate) const LOG: TableDefinition<u64, &[u8]> = TableDefinition::new("log");
pub(crate) const SINGLETONS: TableDefinition<&str, &[u8]> = TableDefinition::new("singletons");

pub(crate) fn file(dir: impl AsRef<Path>, name: &str) -> PathBuf {
    dir.as_ref().join(DIRECTORY_NAME).join(name)
}

/// The directory of a node that created a topic and stopped.
pub(crate) fn used_directory() -> (TempDir, ClusterId) {
    let dir = scratch();
    let quorum = start(&dir);
    create(&quorum, "orders", 3).unwrap();
    (dir, quorum.cluster_id())
}

pub(crate) fn refusal(dir: impl AsRef<Path>, cluster_id: Option<ClusterId>) -> StartError {
    Quorum::start(Options { cluster_id, ..options(dir) }).expect_err("the start is refused")
}

pub(crate) fn log_entries(dir: impl AsRef<Path>) -> Vec<Value> {
    let database = redb::Database::open(file(dir, DATABASE)).unwrap();
    let log = database.begin_read().unwrap().open_table(LOG).unwrap();
    log.iter().unwrap().map(|row| serde_json::from_slice(row.unwrap().1.value()).unwrap()).collect()
}
