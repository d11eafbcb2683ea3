use std::fs;

use futures_lite::future::block_on;
use skidway_cluster::{DeleteTopics, ForgetDeleted, TopicId, TopicRef};
use skidway_quorum::{Options, Quorum};

use crate::files::*;
use crate::node::*;

fn delete(quorum: &Quorum, id: TopicId) {
    block_on(quorum.delete_topics(DeleteTopics { topics: vec![TopicRef::Id(id)] })).unwrap();
}

/// Makes history that leaves no metadata behind.
fn churn(quorum: &Quorum, partitions: i32) {
    let id = create(quorum, "brief", partitions).unwrap();
    delete(quorum, id);
    block_on(quorum.submit(ForgetDeleted { broker: NODE, topics: vec![id] })).unwrap();
}

/// Checks that the image comes back exactly.
fn restart(quorum: Quorum, options: Options) -> Quorum {
    quorum.shutdown().unwrap();
    let cluster_id = Some(quorum.cluster_id());
    let restarted = Quorum::start(Options { cluster_id, ..options }).unwrap();
    assert_eq!(restarted.image(), quorum.image());
    restarted
}

#[test]
fn each_new_directory_forms_a_cluster_of_its_own() {
    let dir = scratch();
    let [first, second] = ["a", "b/c"].map(|name| start(dir.path().join(name)));

    assert_ne!(first.cluster_id(), second.cluster_id());
    assert_eq!(first.image().cluster_id(), Some(first.cluster_id()));
}

#[test]
fn a_restart_keeps_everything() {
    let dir = scratch();
    let mut quorum = start(&dir);
    for round in 0..3 {
        create(&quorum, &format!("kept-{round}"), 4).unwrap();
        delete(&quorum, create(&quorum, "deleted", 2).unwrap());
        let block = allocate(&quorum).unwrap();

        quorum = restart(quorum, options(&dir));
        assert_eq!(allocate(&quorum).unwrap().start, block.end);
    }
    assert_eq!(quorum.image().partition_count(), 12);
    assert_eq!(quorum.image().deleted_topics(NODE).count(), 3);
}

#[test]
fn a_caller_that_names_no_cluster_gets_the_existing_one() {
    let (dir, cluster_id) = used_directory();
    let quorum = start(&dir);

    assert_eq!(quorum.cluster_id(), cluster_id);
    assert!(quorum.image().topic("orders").is_some());
}

#[test]
fn what_a_start_reads_follows_the_live_metadata_and_not_its_history() {
    let dir = scratch();
    let mut quorum = start(&dir);
    create(&quorum, "kept", 10).unwrap();
    delete(&quorum, create(&quorum, "deleted", 1).unwrap());
    allocate(&quorum).unwrap();

    // Some 600 entries and 3 MB of records.
    for _ in 0..2 {
        (0..100).for_each(|_| churn(&quorum, 200));
        quorum = restart(quorum, options(&dir));
    }
    quorum.shutdown().unwrap();

    let (entries, bytes) =
        (log_entries(&dir).len(), file(&dir, DATABASE).metadata().unwrap().len());
    assert!(entries < 30, "{entries} entries");
    assert!(bytes < 2 << 20, "{bytes} bytes");
}

#[test]
fn the_leader_epochs_of_unclean_starts_add_up_without_growing_the_log() {
    let dir = scratch();
    create(&start(&dir), "orders", 1000).unwrap();
    for starts in 1..=20 {
        let image = start(&dir).image();
        assert_eq!(image.topic("orders").unwrap().partitions[999].leader_epoch, starts);
    }
    let entries = log_entries(&dir).len();
    assert!(entries < 12, "{entries} entries");
}

#[test]
fn a_creation_that_stopped_before_the_identity_file_starts_again() {
    let dir = scratch();
    fs::create_dir(file(&dir, "")).unwrap();
    for draft in ["raft.redb.new", "identity.json.new"] {
        fs::write(file(&dir, draft), "torn").unwrap();
    }

    restart(start(&dir), options(&dir));

    let mut names =
        Vec::from_iter(file(&dir, "").read_dir().unwrap().map(|it| it.unwrap().file_name()));
    names.sort();
    assert_eq!(names, [IDENTITY, DATABASE]);
}

#[test]
fn a_creation_that_stopped_before_the_last_rename_is_finished() {
    let (dir, cluster_id) = used_directory();
    fs::rename(file(&dir, DATABASE), file(&dir, "raft.redb.new")).unwrap();

    assert_eq!(start(&dir).cluster_id(), cluster_id);
}
