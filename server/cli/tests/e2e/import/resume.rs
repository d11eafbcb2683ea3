//! An import that did not finish: no broker starts on it, and the next one carries on.

use std::fs;
use std::io::{self, PipeReader, Write};
use std::process::{Child, Stdio};

use bytes::Bytes;
use rustix::fs::{OFlags, fcntl_setfl};
use skidway_client::request::EARLIEST;
use skidway_harness::Setup;
use skidway_storage::batch::{Builder, Codec};
use walkdir::WalkDir;

use super::kafka::{CLEANED, HIGH_WATERMARKS, STARTS, stored};
use super::{Import, Kafka, import, pair, record};
use crate::rig::batches::{self, now_ms};
use crate::rig::{Finished, KIB, MIB, assert_mentions, files, skidway, start, wait_until};

const ONE_THREAD: &str = "--override skidway.cores=1";

/// An import that stands still where it first writes to a pipe, since that is full.
struct Stalled {
    child: Child,
    pipe: PipeReader,
}

#[derive(Clone, Copy)]
enum At {
    /// Standard output, once it has finished.
    Report = 1,
    /// Standard error, a tenth of the way.
    Progress = 2,
}

impl Stalled {
    fn at(at: At, Import { mut command, .. }: Import<'_>) -> Self {
        let (pipe, mut full) = io::pipe().unwrap();
        fcntl_setfl(&full, OFlags::NONBLOCK).unwrap();
        while full.write(&[b' '; 4096]).is_ok() {}
        fcntl_setfl(&full, OFlags::empty()).unwrap();
        match at {
            At::Report => command.stdout(full).stderr(Stdio::null()),
            At::Progress => command.stdout(Stdio::null()).stderr(full),
        };
        let stalled = Self { child: command.spawn().unwrap(), pipe };
        let call = format!("{} {:#x} ", libc::SYS_write, at as u8);
        wait_until("it stands still", || {
            let threads = fs::read_dir(format!("/proc/{}/task", stalled.child.id())).unwrap();
            let calls = threads.flatten().map(|it| fs::read_to_string(it.path().join("syscall")));
            calls.flatten().any(|it| it.starts_with(&call))
        });
        stalled
    }

    /// Lets it end, and gives its status and what it wrote to the pipe.
    fn release(mut self) -> (Option<i32>, String) {
        let printed = io::read_to_string(&mut self.pipe).unwrap();
        (self.child.wait().unwrap().code(), printed.trim().to_owned())
    }

    fn peak_memory_bytes(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let peak = status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1);
        peak.unwrap().parse::<usize>().unwrap() * KIB
    }
}

impl Drop for Stalled {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}

fn bytes_of_segments(node: &Setup) -> u64 {
    let files = WalkDir::new(node.log_dir()).into_iter().flatten();
    let segments = files.filter(|file| file.path().extension() == Some("log".as_ref()));
    segments.flat_map(|file| file.metadata()).map(|status| status.len()).sum()
}

/// It has a random part, so a partition that was made again, or emptied, would have another.
fn identity_of_only_partition(node: &Setup) -> Vec<u8> {
    let mut files = WalkDir::new(node.log_dir()).into_iter().flatten();
    fs::read(files.find(|file| file.file_name() == "identity.skidway").unwrap().path()).unwrap()
}

/// So large that a tenth of it does not fit in the import's memory for unwritten batches.
fn long_log(kafka: &Kafka) -> Vec<Bytes> {
    let batch = Builder::new(Codec::None).record(now_ms(), None, Some(&vec![7; 500 * KIB])).build();
    let batches = Vec::from_iter((0..400).map(|offset| stored(offset, 0, &batch)));
    for (base, some) in (0..).step_by(100).zip(batches.chunks(100)) {
        kafka.segment("events-0", base, some);
    }
    batches
}

#[test]
fn an_import_that_is_killed_inside_a_partition_resumes_there_in_bounded_memory() {
    let (node, kafka) = pair();
    let topic = kafka.create("events", 1, &[("segment.bytes", "16777216")]);
    let sent = long_log(&kafka);
    let stalled = Stalled::at(At::Progress, import(&[&kafka], &node));
    assert!(bytes_of_segments(&node) > 0);
    let second = Finished::running(&mut import(&[&kafka], &node).command);
    assert_mentions(&second.everything_printed(), &["another process is using"]);
    drop(stalled);
    let begun = identity_of_only_partition(&node);
    assert_mentions(&node.refusal(), &["holds part of an import", "skidway import"]);

    let resumed = Stalled::at(At::Report, import(&[&kafka], &node).with(ONE_THREAD));
    let peak = resumed.peak_memory_bytes();
    let (other, empty) = pair();
    let least = Stalled::at(At::Report, import(&[&empty], &other).with(ONE_THREAD));
    let more = peak.saturating_sub(least.peak_memory_bytes());
    assert!(more < 128 * MIB, "195 MiB of records took {more} bytes more memory than none");
    assert_eq!(resumed.release().0, Some(0));
    assert_eq!(identity_of_only_partition(&node), begun, "it was written from its start again");
    assert!(files::stored_log(&node.log_dir().join("events-0")) == sent);
    let verified = Finished::running(skidway().args(["log", "verify"]).arg(node.log_dir()));
    assert_eq!(verified.stdout, "checked: partitions=1 batches=400 records=400\n");
    assert_eq!(start(node).1.produce(&topic, 0, &batches::sized(1)), Ok(400));
}

#[test]
fn a_resume_inside_a_partition_with_gaps_and_a_later_start_gives_the_same_log() {
    let ((node, kafka), straight) = (pair(), pair().0);
    let topic = kafka.create("table", 1, &[("cleanup.policy", "compact")]);
    let add = |batch: Builder, key| batch.record(now_ms(), Some(key), Some(&vec![7; 250 * KIB]));
    let batch = [&b"a"[..], b"b"].into_iter().fold(Builder::new(Codec::None), add).build();
    // More than the import's memory for unwritten batches.
    let batches = Vec::from_iter((100..340).step_by(5).map(|offset| stored(offset, 0, &batch)));
    kafka.segment("table-0", 90, &batches);
    kafka.checkpoint(STARTS, &["table 0 101"]);
    // It stops at the partition's end, with its last batches unwritten.
    kafka.checkpoint(HIGH_WATERMARKS, &["table 0 350"]);
    kafka.checkpoint(CLEANED, &["table 0 337"]);
    import(&[&kafka], &node).fails(&["Kafka once had it up to 350"]);
    assert!(bytes_of_segments(&node) > 0);
    // Its ids and its random part. The rest changes as the start is set.
    let identity = || identity_of_only_partition(&node)[20..48].to_vec();
    let begun = identity();

    let [resumed, expected] = [&node, &straight].map(|node| {
        import(&[&kafka], node).with("--accept-loss").succeeds(&[]);
        files::stored_log(&node.log_dir().join("table-0"))
    });
    assert_eq!(identity(), begun, "it was written from its start again");
    assert!(resumed == expected && resumed.len() == 2 * batches.len(), "{}", resumed.len());
    let (_broker, mut client) = start(node.set("log.cleaner.enable", false));
    wait_until("it starts at 101", || client.list_offset(&topic, 0, EARLIEST).offset == 101);
    assert_eq!(client.end_offset(&topic, 0), 350);
}

#[test]
fn a_resume_does_not_take_a_missing_mount_for_an_empty_disk() {
    let (node, kafka) = pair();
    kafka.create("events", 2, &[]);
    kafka.checkpoint(HIGH_WATERMARKS, &["events 1 5"]);
    let [first, second, away] = ["first", "second", "away"].map(|it| node.scratch().join(it));
    let dirs = format!("--override log.dirs={},{}", first.display(), second.display());
    let run = || import(&[&kafka], &node).with(&dirs).with("--accept-loss");
    import(&[&kafka], &node).with(&dirs).fails(&["once had it up to 5"]);

    fs::rename(&second, &away).unwrap();
    run().fails(&["second\" is missing or empty"]);
    fs::create_dir(&second).unwrap();
    run().fails(&["second\" is missing or empty"]);
    assert_eq!(fs::read_dir(&second).unwrap().count(), 0);

    // As after an interruption between the two ledgers.
    let ledger = fs::read_to_string(away.join("import.jsonl")).unwrap();
    fs::remove_dir_all(&first).and_then(|()| fs::create_dir(&first)).unwrap();
    fs::write(first.join("import.jsonl"), ledger).unwrap();
    run().succeeds(&[]);
}

#[test]
fn partitions_that_are_whole_are_not_copied_again_and_one_that_fails_can_be_skipped() {
    let (node, kafka) = pair();
    let topic = kafka.create("events", 2, &[]);
    kafka.create("broken", 2, &[]);
    // The largest go first.
    for (partition, bytes) in [("events-0", 400), ("events-1", 300), ("broken-0", 200)] {
        kafka.segment(partition, 0, &[record(0, &"v".repeat(bytes))]);
    }
    kafka.segment("broken-1", 0, &[record(0, "a"), record(0, "b")]);
    import(&[&kafka], &node).with(ONE_THREAD).fails(&["cannot import broken-1"]);
    assert_mentions(&node.refusal(), &["holds part of an import"]);
    // It has a random part, so a partition that was made again would have another.
    let identity = |it: &str| fs::read(node.log_dir().join(it).join("identity.skidway"));
    let before = ["events-0", "events-1"].map(|it| identity(it).unwrap());

    // A power cut may tear the ledger, so that a partition has to be read again.
    let ledger = node.log_dir().join("import.jsonl");
    let text = fs::read_to_string(&ledger).unwrap();
    fs::write(&ledger, &text[..text.find("events-1").unwrap()]).unwrap();
    let resumed = import(&[&kafka], &node).with("--skip-topic broken");
    resumed.succeeds(&["an earlier run had finished: 2", "broken: it was to be skipped"]);
    assert_eq!(["events-0", "events-1"].map(|it| identity(it).unwrap()), before);
    assert!(!node.log_dir().join("broken-0").exists() && !ledger.exists());

    let (_broker, mut client) = start(node);
    assert_eq!(client.topic_names(), ["events"]);
    assert_eq!([0, 1].map(|index| client.served(&topic, index).records.len()), [1, 1]);
}

#[test]
fn an_import_that_is_interrupted_at_its_last_step_is_finished() {
    let (node, kafka) = pair();
    let topic = kafka.create("events", 1, &[]);
    kafka.segment("events-0", 0, &[record(0, "a")]);
    let stalled = Stalled::at(At::Progress, import(&[&kafka], &node));
    let ledger = node.log_dir().join("import.jsonl");
    let begun = fs::read(&ledger).unwrap();
    assert_eq!(stalled.release().0, Some(0));
    fs::write(ledger, begun).unwrap();

    assert_mentions(&node.refusal(), &["holds part of an import"]);
    import(&[&kafka], &node).succeeds(&["an earlier run had finished: 1"]);
    start(node).1.assert_serves(&topic, 0, [0, 1], &["0=a"]);
}

#[test]
fn what_an_earlier_run_found_is_judged_by_the_flags_and_settings_of_this_one() {
    let (node, kafka) = pair();
    kafka.create("events", 1, &[]);
    kafka.create("broken", 1, &[]);
    let old = |offset| stored(offset, 0, &batches::timed(Codec::None, &[1000]));
    kafka.segment("events-0", 0, &[0, 1, 2].map(old));
    kafka.checkpoint(HIGH_WATERMARKS, &["events 0 5"]);
    kafka.segment("broken-0", 0, &[old(0), old(0)]);
    let run = |flags: &str| import(&[&kafka], &node).with(ONE_THREAD).with(flags);
    run("--accept-loss --override log.retention.ms=-1").fails(&["cannot import broken-0"]);

    let loss = "Kafka once had it up to 5";
    run("--skip-topic broken").fails(&[loss, "--accept-loss"]);
    run("--skip-topic broken --accept-loss").succeeds(&[loss, "had finished: 1", "Retention will"]);
}

#[test]
fn a_resume_takes_a_directory_with_no_ledger_only_if_it_was_marked_with_the_first() {
    let (node, kafka) = pair();
    kafka.create("events", 2, &[]);
    kafka.segment("events-0", 0, &[record(0, "a")]);
    let [first, second, away] = ["first", "second", "away"].map(|it| node.scratch().join(it));
    let dirs = format!("--override log.dirs={},{}", first.display(), second.display());
    let stalled = Stalled::at(At::Progress, import(&[&kafka], &node).with(&dirs));
    let begun = fs::read(first.join("import.jsonl")).unwrap();
    assert_eq!(stalled.release().0, Some(0));
    fs::write(first.join("import.jsonl"), begun).unwrap();

    // Another disk is mounted there, though of the same cluster and node.
    fs::rename(&second, &away).unwrap();
    import(&[&kafka], &node).succeeds(&[]);
    fs::rename(node.log_dir(), &second).unwrap();
    let before = files::fingerprint(&second);
    import(&[&kafka], &node).with(&dirs).fails(&["second\" is not empty"]);
    assert_eq!(files::fingerprint(&second), before);

    fs::remove_dir_all(&second).unwrap();
    fs::rename(&away, &second).unwrap();
    import(&[&kafka], &node).with(&dirs).succeeds(&["an earlier run had finished: 2"]);
}

#[test]
fn a_resume_refuses_another_source_node_or_format() {
    let (node, kafka) = pair();
    kafka.create("events", 1, &[]);
    kafka.segment("events-0", 0, &[record(0, "a"), record(0, "b")]);
    import(&[&kafka], &node).fails(&["is damaged"]);
    let before = files::fingerprint(&node.log_dir());

    import(&[&kafka], &node).with("--override node.id=2").fails(&["for node.id 1"]);
    let compacting = import(&[&kafka], &node).with("--override log.cleanup.policy=compact");
    compacting.fails(&["under another log.cleanup.policy"]);
    kafka.segment("events-0", 0, &[record(0, "a"), record(1, "longer")]);
    import(&[&kafka], &node).fails(&["Kafka's have changed since"]);
    assert_eq!(files::fingerprint(&node.log_dir()), before);
    fs::write(node.log_dir().join("import.jsonl"), "{\"format\":2}\n").unwrap();
    import(&[&kafka], &node).fails(&["format version 2"]);
}

#[test]
fn a_source_that_changes_under_the_import_leaves_no_node() {
    let (node, kafka) = pair();
    kafka.create("events", 1, &[]);
    kafka.segment("events-0", 0, &[record(0, "a")]);
    let stalled = Stalled::at(At::Progress, import(&[&kafka], &node));
    kafka.segment("events-0", 1, &[record(1, "late")]);

    let (code, printed) = stalled.release();
    assert_mentions(&printed, &["changed while they were being read"]);
    assert_eq!(code, Some(1));
    assert_mentions(&node.refusal(), &["holds part of an import"]);
}
