//! What is refused before anything is written, and the dry run, which never writes.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use rustix::fs::{FlockOperation, fcntl_lock};

use super::{Kafka, import, pair, record};
use crate::rig::{Finished, assert_mentions, files};

#[test]
fn a_dry_run_reports_what_the_import_then_does_and_writes_nothing() {
    let (node, kafka) = pair();
    kafka.create("events", 2, &[]);
    kafka.segment("events-1", 0, &[record(0, "a"), record(1, "b")]);

    let planned = import(&[&kafka], &node).with("--dry-run").succeeds(&["nothing was written"]);
    assert!(!node.log_dir().exists());
    let done = import(&[&kafka], &node).succeeds(&[]);
    let row = |report: &str| report.lines().find(|line| line.contains("events")).map(str::to_owned);
    assert_eq!(row(&planned), row(&done));
    assert_eq!(Vec::from_iter(row(&done).unwrap().split_whitespace())[2..5], ["2", "0", "2"]);
}

#[test]
fn a_target_that_has_anything_in_it_is_left_alone() {
    let (node, kafka) = pair();
    fs::create_dir_all(node.log_dir().join("lost+found")).unwrap();
    import(&[&kafka], &node).succeeds(&[]);
    let before = files::fingerprint(&node.log_dir());
    import(&[&kafka], &node).fails(&["is not empty", "directory.json"]);
    assert_eq!(files::fingerprint(&node.log_dir()), before);
}

#[test]
fn a_target_within_the_source_is_refused_by_whatever_name() {
    let (node, kafka) = pair();
    let link = node.scratch().join("link");
    symlink(kafka.dir(), &link).unwrap();
    for dir in [kafka.dir().into(), link.join("new"), node.scratch().join("none/../link/new")] {
        let within = format!("--override log.dirs={}", dir.display());
        import(&[&kafka], &node).with(&within).fails(&["nothing may be written within"]);
    }
}

#[test]
fn a_broker_that_is_running_is_refused() {
    let (node, kafka) = pair();
    let lock = File::create(kafka.write(".lock", "")).unwrap();
    fcntl_lock(&lock, FlockOperation::NonBlockingLockExclusive).unwrap();
    // Not through `fails`: reading the file here would release the lock.
    let refused = Finished::running(&mut import(&[&kafka], &node).command);
    assert_mentions(&refused.everything_printed(), &["Kafka is running on"]);
    assert!(refused.code == Some(1) && !node.log_dir().exists());
    drop(lock);
    import(&[&kafka], &node).succeeds(&[]);
}

#[test]
fn sources_and_settings_that_do_not_suit_are_refused_with_the_cause() {
    let (node, kafka) = pair();
    let (other, quorum) = (Kafka::directory(2), "--override controller.listener.names=CONTROLLER");
    let voters = "--override controller.quorum.voters=1@127.0.0.1:1,2@127.0.0.1:2";
    let listeners = "--override listeners=PLAINTEXT://127.0.0.1:0,CONTROLLER://127.0.0.1:1";
    for (arguments, cause) in [
        ("--from /no/such/directory", "cannot read \"/no/such/directory\""),
        (&format!("--from {}", node.scratch().display()), "has no meta.properties"),
        (&format!("--from {}/.", kafka.dir().display()), "is given twice"),
        ("--skip-topic absent", "no topic \"absent\""),
        (&format!("--override skidway.min.free.bytes={}", i64::MAX), "the import needs about"),
        (&format!("{quorum} {voters} {listeners}"), "a cluster of one node"),
    ] {
        import(&[&kafka], &node).with(arguments).fails(&[cause]);
    }
    other.write("meta.properties", "version=1\nnode.id=2\ncluster.id=another\n");
    import(&[&kafka, &other], &node).fails(&["different clusters"]);
    other.write("meta.properties", "version=0\nbroker.id=2\n");
    import(&[&other], &node).fails(&["ZooKeeper", "MirrorMaker 2"]);
    assert!(!node.log_dir().exists());
}

#[test]
fn a_ledger_of_a_newer_version_is_refused_by_name_and_left_alone() {
    let (node, kafka) = pair();
    fs::create_dir_all(node.log_dir()).unwrap();
    fs::write(node.log_dir().join("import.jsonl"), "{\"format\":99}\n").unwrap();
    let before = files::fingerprint(&node.log_dir());
    import(&[&kafka], &node).fails(&["import.jsonl\" has format version 99"]);
    assert_mentions(&node.refusal(), &["part of an import"]);
    assert_eq!(files::fingerprint(&node.log_dir()), before);
}
