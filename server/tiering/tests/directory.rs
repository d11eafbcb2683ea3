//! The real client, on a directory. `server/compat` has it on an S3 server.

use std::fs;
use std::time::Duration;

use bytes::Bytes;
use futures_lite::future::block_on;
use skidway_cluster::{ClusterId, StoreId};
use skidway_config::StoreSettings;
use skidway_tiering::keys::Keys;
use skidway_tiering::{Client, Marker, Operation, Store, StoreError};
use tempfile::TempDir;
use uuid::Uuid;

const PATIENCE: Duration = Duration::from_secs(120);

fn start() -> (TempDir, Client) {
    let root = TempDir::with_prefix("a b%#é").unwrap();
    let client = Client::start(&StoreSettings::Directory(root.path().into()), PATIENCE).unwrap();
    (root, client)
}

#[test]
fn a_removal_takes_what_a_crash_left_and_nothing_of_a_neighbour() {
    let (root, store) = start();
    for key in ["t/1/a/x", "t/1/b/x", "t/10/a/x"] {
        block_on(store.put(key.into(), vec![Bytes::from("one "), Bytes::from("two")])).unwrap();
    }
    fs::write(root.path().join("t/1/a/y#1"), "half an upload").unwrap();
    assert_eq!(block_on(store.list("t/1".into())).unwrap(), ["a", "b"]);

    (0..2).for_each(|_| block_on(store.remove("t/1".into())).unwrap());
    assert_eq!(block_on(store.list("t".into())).unwrap(), ["10"]);
    assert_eq!(block_on(store.get("t/10/a/x".into(), Some(2..5))).unwrap(), "e t");
    let gone = block_on(store.get("t/1/b/x".into(), None));
    assert_eq!(gone, Err(StoreError::Missing("t/1/b/x".into())));
}

#[test]
fn a_directory_that_is_gone_is_neither_made_anew_nor_taken_for_empty() {
    let (root, store) = start();
    fs::remove_dir(&root).unwrap();
    assert!(block_on(store.put("t/x".into(), vec![Bytes::from("x")])).is_err());
    assert!(block_on(store.list("t".into())).is_err() && !root.path().exists());
    assert_eq!(store.health().counts(Operation::Put).failures, 1);
}

#[test]
fn a_directory_that_has_lost_its_marker_takes_no_call() {
    let (root, store) = start();
    let marker = Marker::new(Keys { cluster: ClusterId(Uuid::nil()), store: StoreId(0xbeef) });
    block_on(store.put(marker.key.clone(), vec![marker.content.clone()])).unwrap();
    assert_eq!(block_on(store.check(marker.clone())), Ok(()));
    let path = root.path().join("AAAAAAAAAAAAAAAAAAAAAA/store-000000000000beef/marker");
    assert_eq!(fs::read_to_string(&path).unwrap(), "version=1\nstore.id=000000000000beef\n");

    for (content, fault) in [
        ("version=2\nstore.id=000000000000beef\n", "format version 2, which needs a newer Skidway"),
        ("version=1\nstore.id=000000000000bee", "is damaged"),
    ] {
        fs::write(&path, content).unwrap();
        let error = block_on(store.check(marker.clone())).unwrap_err();
        assert!(error.to_string().contains(fault), "{error}");
    }

    fs::remove_file(path).unwrap();
    let put = store.put("t/x".into(), vec![Bytes::from("x")]);
    for call in [store.check(marker.clone()), put, store.remove("t".into())] {
        assert_eq!(block_on(call), Err(StoreError::Unmarked(marker.key.clone())));
    }
    assert!(!root.path().join("t").exists());
}

#[test]
fn each_page_of_a_long_listing_is_a_call_of_its_own() {
    let (root, store) = start();
    let names = Vec::from_iter((0..1_001).map(|number| format!("{number:04}")));
    names.iter().for_each(|name| fs::create_dir_all(root.path().join("t").join(name)).unwrap());
    assert_eq!(block_on(store.list("t".into())).unwrap(), names);
    assert_eq!(store.health().counts(Operation::List).calls, 2);
}
