//! `skidway doctor`, and the broker under the filters that it recommends.

mod confined;

use std::fs;
use std::path::Path;
use std::process::Command;

use rustix::fs::inotify;
use rustix::process::Resource;
use tempfile::TempDir;

use crate::rig::{Finished, assert_mentions, files, limit, scratch_dir, setup, skidway, start};

fn doctor(log_dir: &Path, settings: &[&str]) -> Command {
    let mut command = skidway();
    command.args(["doctor", "--override", &format!("log.dirs={}", log_dir.display())]);
    // So that the verdicts do not depend on the machine's size.
    for setting in ["skidway.cores=1"].iter().chain(settings) {
        command.args(["--override", setting]);
    }
    command
}

/// Requires that verdict of that check, with a fix, and the exit status to match.
#[track_caller]
fn assert_finds(command: &mut Command, verdict: &str, check: &str, words: &[&str]) {
    let finished = Finished::running(command);
    let head = format!("{verdict}  {check:11}");
    let mut lines = finished.stdout.lines().skip_while(|line| !line.starts_with(&head));
    let first = lines.next().unwrap_or_else(|| panic!("no {head:?} in:\n{}", finished.stdout));
    let finding = String::from_iter([first].into_iter().chain(lines.take(1)));
    assert_mentions(&finding, &[words, &["Fix: "]].concat());
    assert_eq!(finished.code, Some((verdict == "FAIL").into()), "{}", finished.stdout);
}

#[test]
fn every_check_is_printed_and_nothing_is_created() {
    let dir = scratch_dir();
    let finished = Finished::running(&mut doctor(&dir.path().join("new/data"), &[]));
    assert_eq!(finished.code, Some(0), "{}", finished.stdout);
    for check in
        ["settings", "kernel", "io_uring", "directory", "O_DIRECT", "alignment", "addresses"]
    {
        assert_mentions(&finished.stdout, &[&format!("ok    {check}")]);
    }
    // Their verdicts are the machine's.
    for check in ["memlock", "open files", "cpu", "free space", "sync", "write cache", "scheduler"]
    {
        assert_mentions(&finished.stdout, &[&format!("  {check:11}  ")]);
    }
    assert_mentions(&finished.stdout, &["at the median"]);
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
}

#[test]
fn beside_a_broker_it_passes_and_no_name_appears_in_the_directory() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let sent = client.fill(&topic, 0, 3, 10);
    let listeners = format!("listeners=PLAINTEXT://{}", broker.address());
    let http = format!("skidway.http.listener={}", broker.http_address());
    let mut command = doctor(&broker.setup().log_dir(), &[&listeners, &http]);
    assert_eq!(Finished::running(&mut command).code, Some(0));
    client.assert_log(&topic, 0, &sent);

    // With the broker stopped, any event is the doctor's.
    let setup = broker.terminate();
    let before = files::fingerprint(&setup.log_dir());
    let watch =
        inotify::init(inotify::CreateFlags::NONBLOCK | inotify::CreateFlags::CLOEXEC).unwrap();
    let changes = inotify::WatchFlags::CREATE | inotify::WatchFlags::DELETE;
    inotify::add_watch(&watch, setup.log_dir(), changes).unwrap();
    assert_mentions(&Finished::running(&mut command).stdout, &["at the median"]);
    assert_eq!(rustix::io::read(&watch, &mut [0; 4096]), Err(rustix::io::Errno::AGAIN));
    assert_eq!(files::fingerprint(&setup.log_dir()), before);
}

#[test]
fn a_directory_that_a_broker_would_refuse_fails() {
    let (dir, tmpfs) = (scratch_dir(), TempDir::new_in("/dev/shm").unwrap());
    let no_reserve = ["skidway.min.free.bytes=0"];
    assert_finds(&mut doctor(tmpfs.path(), &no_reserve), "FAIL", "O_DIRECT", &["tmpfs", "XFS"]);
    let full = ["skidway.min.free.bytes=1000000T"];
    assert_finds(&mut doctor(dir.path(), &full), "FAIL", "free space", &["retention"]);

    let file = dir.path().join("meta.properties");
    fs::write(&file, "").unwrap();
    assert_finds(&mut doctor(dir.path(), &[]), "FAIL", "directory", &["Kafka's data"]);
    assert_finds(&mut doctor(&file.join("data"), &[]), "FAIL", "directory", &["not a directory"]);
}

#[test]
fn a_low_memlock_limit_fails() {
    let dir = scratch_dir();
    let mut command = doctor(dir.path(), &["skidway.cores=2"]);
    limit(&mut command, Resource::Memlock, 64 << 10);
    assert_finds(&mut command, "FAIL", "memlock", &["ulimit -l 2048"]);
    assert_mentions(&Finished::running(&mut command).stdout, &["skip  io_uring"]);
}

#[test]
fn it_asks_for_as_many_files_as_the_broker_does() {
    let setup = setup().set("log.dirs", "a,b").cores(3);
    let refusal = setup.refusal_with(|command| _ = limit(command, Resource::Nofile, 64));
    let needed = refusal.split("need ").nth(1).and_then(|it| it.split(';').next()).unwrap();
    let needed: u64 = needed.parse().unwrap();

    for (files, verdict) in [(needed - 1, "FAIL"), (needed, "warn")] {
        let mut command = doctor("a,b".as_ref(), &["skidway.cores=3"]);
        limit(command.current_dir(setup.scratch()), Resource::Nofile, files);
        assert_finds(&mut command, verdict, "open files", &["LimitNOFILE"]);
    }
}

#[test]
fn a_warning_changes_the_status_only_if_strict() {
    let dir = scratch_dir();
    let cpus = rustix::thread::sched_getaffinity(None).unwrap().count();
    let mut command = doctor(dir.path(), &[&format!("skidway.cores={}", cpus + 1)]);
    assert_finds(&mut command, "warn", "cpu", &["skidway.cores"]);
    assert_eq!(Finished::running(command.arg("--strict")).code, Some(1));
}

#[test]
fn a_file_is_read_and_a_bad_one_does_not_hide_the_machine() {
    let dir = scratch_dir();
    let file = dir.path().join("server.properties");
    fs::write(&file, "listeners=PLAINTEXT://192.0.2.77:9092\n").unwrap();
    let mut command = doctor(dir.path(), &[]);
    assert_finds(command.arg(&file), "FAIL", "addresses", &["no interface has 192.0.2.77"]);

    fs::write(&file, "num.partitions=many\n").unwrap();
    assert_finds(&mut command, "FAIL", "settings", &["num.partitions=many"]);
    assert_mentions(
        &Finished::running(&mut command).stdout,
        &["ok    io_uring", "skip  directory"],
    );
}

#[test]
fn a_path_cannot_steer_the_terminal() {
    let dir = scratch_dir();
    let finished = Finished::running(&mut doctor(&dir.path().join("a\u{1b}[2Jb\nok"), &[]));
    assert_mentions(&finished.stdout, &[r"a\u{1b}[2Jb\nok"]);
}
