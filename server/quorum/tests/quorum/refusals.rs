//! Directories that are not this node's to use. A refusal says why, and harms nothing.

use std::fs;

use skidway_cluster::NodeId;
use skidway_quorum::{Options, Quorum, StartError};

use crate::files::*;
use crate::node::*;

#[track_caller]
fn assert_says(error: &StartError, words: &str) {
    assert!(causes(error).contains(words), "{:?} lacks {words:?}", causes(error));
}

#[test]
fn a_second_opener_is_refused_until_the_first_is_gone() {
    let dir = scratch();
    let first = start(&dir);

    let error = refusal(&dir, None);
    assert!(matches!(error, StartError::InUse { .. }), "{error:?}");
    assert_says(&error, dir.path().to_str().unwrap());

    create(&first, "orders", 1).unwrap();
    drop(first);
    assert!(start(&dir).image().topic("orders").is_some());
}

#[test]
fn another_node_id_is_refused() {
    let (dir, cluster_id) = used_directory();

    let error = Quorum::start(Options { node_id: NodeId(2), ..options(&dir) }).unwrap_err();
    assert_says(&error, "belongs to node 1, but node.id is 2");
    assert_eq!(start(&dir).cluster_id(), cluster_id);
}

#[test]
fn the_database_of_another_node_is_refused() {
    let (dir, _) = used_directory();
    fs::write(file(&dir, IDENTITY), r#"{"format":1,"node_id":2}"#).unwrap();

    let error = Quorum::start(Options { node_id: NodeId(2), ..options(&dir) }).unwrap_err();
    assert_says(&error, "node 2 has the log of nodes [1]");
}

#[test]
fn a_newer_format_is_refused_by_its_number_and_left_untouched() {
    let (dir, _) = used_directory();
    fs::write(file(&dir, IDENTITY), r#"{"format":2,"node":{"id":"one"}}"#).unwrap();
    let before = fs::read(file(&dir, DATABASE)).unwrap();

    assert_says(&refusal(&dir, None), "is in metadata format 2, and this Skidway reads format 1");
    assert!(fs::read(file(&dir, DATABASE)).unwrap() == before);
}

#[test]
fn a_named_cluster_is_never_replaced_by_a_new_one() {
    let (dir, cluster_id) = used_directory();
    let metadata = file(&dir, "");
    let check_refusal = || {
        let error = refusal(&dir, Some(cluster_id));
        assert_says(
            &error,
            &format!("belong to cluster {cluster_id}, but its metadata is missing"),
        );
    };

    fs::remove_dir_all(&metadata).unwrap();
    check_refusal();
    assert!(!metadata.exists());

    fs::create_dir(&metadata).unwrap();
    check_refusal();
    assert_eq!(metadata.read_dir().unwrap().count(), 0);
}

#[test]
fn an_emptied_database_does_not_pass_for_the_named_cluster() {
    let (dir, cluster_id) = used_directory();
    let database = redb::Database::open(file(&dir, DATABASE)).unwrap();
    let transaction = database.begin_write().unwrap();
    transaction.open_table(LOG).unwrap().retain(|_, _| false).unwrap();
    transaction.open_table(SINGLETONS).unwrap().retain(|_, _| false).unwrap();
    transaction.commit().unwrap();
    drop(database);

    let error = refusal(&dir, Some(cluster_id));
    assert!(matches!(error, StartError::Missing { .. }), "{error:?}");
}

#[test]
fn the_metadata_of_another_cluster_is_refused() {
    let [(dir, found), (_, expected)] = [used_directory(), used_directory()];

    let error = refusal(&dir, Some(expected));
    assert_says(&error, &format!("belong to cluster {expected}"));
    assert_says(&error, &format!("holds that of cluster {found}"));
}

#[test]
fn a_path_that_cannot_be_a_directory_is_refused_with_the_cause() {
    let dir = scratch();
    let path = dir.path().join("a-file");
    fs::write(&path, "").unwrap();

    let error = refusal(&path, None);
    assert_says(&error, "a-file");
    assert_says(&error, "Not a directory");
}
