//! `skidway dev`.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use skidway_client::{Connection, request};

use crate::rig::{Client, Finished, assert_mentions, scratch_dir, skidway, wait_until};

fn dev(dir: &Path, nodes: usize) -> Command {
    let mut command = skidway();
    command.args(["dev", "--port", "0", "--nodes", &nodes.to_string(), "--dir"]).arg(dir);
    command.args(["--override", "skidway.journal.bytes=4194304"]);
    command
}

/// Killed when dropped.
struct Running {
    child: Child,
    addresses: Vec<String>,
}

impl Running {
    fn start(mut command: Command) -> Self {
        let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (mut running, mut line) = (Self { child, addresses: Vec::new() }, String::new());
        BufReader::new(running.child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let list = line.trim_end().strip_prefix("ready bootstrap=").expect("a ready line");
        running.addresses = list.split(',').map(str::to_owned).collect();
        running
    }

    fn client(&self, index: usize) -> Client {
        Client(Connection::connect(self.addresses[index].parse::<SocketAddr>().unwrap()).unwrap())
    }

    fn node_pids(&self) -> Vec<String> {
        let pid = self.child.id();
        let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
        children.split_whitespace().map(str::to_owned).collect()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Nobody may have waited for it yet.
fn has_ended(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

fn temporary(parent: &Path) -> Command {
    let mut command = skidway();
    command.args(["dev", "--override", "skidway.journal.bytes=4194304"]);
    command.env("TMPDIR", parent).current_dir(parent);
    command
}

fn entries(dir: &Path) -> usize {
    std::fs::read_dir(dir).unwrap().count()
}

#[test]
fn by_default_runs_share_nothing_and_leave_nothing() {
    let parent = scratch_dir();
    let [one, other] = [(); 2].map(|()| Running::start(temporary(parent.path())));
    assert_eq!((one.addresses.len(), entries(parent.path())), (1, 2));
    let topic = one.client(0).create("events", 1, &[]);
    let sent = one.client(0).fill(&topic, 0, 3, 10);
    one.client(0).assert_log(&topic, 0, &sent);
    assert!(other.client(0).topic_names().is_empty());

    for (mut running, signal) in [(one, Signal::TERM), (other, Signal::INT)] {
        kill_process(Pid::from_child(&running.child), signal).unwrap();
        assert!(running.child.wait().unwrap().success());
    }
    assert_eq!(entries(parent.path()), 0);
}

#[test]
fn the_next_run_removes_a_killed_runs_directory_and_no_other() {
    let parent = scratch_dir();
    let kept = parent.path().join("skidway-dev-kept");
    // A killed run left it, and another has taken it up by name.
    std::fs::create_dir(&kept).unwrap();
    std::fs::write(kept.join("temporary.lock"), "").unwrap();
    let _resumed = Running::start(dev(&kept, 1));
    drop(Running::start(temporary(parent.path())));
    assert_eq!(entries(parent.path()), 2);

    // Its node holds the directory until it has stopped. A failed run cleans up too.
    wait_until("a later run has removed it", || {
        let mut failing = temporary(parent.path());
        assert_eq!(
            Finished::running(failing.args(["--override", "num.partitions=0"])).code,
            Some(1)
        );
        entries(parent.path()) == 1
    });
    assert!(kept.exists());
}

#[test]
fn a_temporary_directory_on_tmpfs_is_passed_over() {
    let tmpfs = tempfile::TempDir::new_in("/dev/shm").unwrap();
    let mut running = Running::start(temporary(tmpfs.path()));
    assert!(running.client(0).is_served());
    assert_eq!(entries(tmpfs.path()), 0);
    kill_process(Pid::from_child(&running.child), Signal::TERM).unwrap();
    assert!(running.child.wait().unwrap().success());
}

#[test]
fn a_cluster_grows_keeps_its_data_and_ends_with_the_command() {
    let dir = scratch_dir();
    let mut first = Running::start(dev(dir.path(), 1));
    first.client(0).ask(&request::create_topic("kept", 1, &[]));
    let pids = first.node_pids();
    kill_process(Pid::from_child(&first.child), Signal::INT).unwrap();
    assert!(first.child.wait().unwrap().success());
    assert!(pids.len() == 1 && has_ended(&pids[0]));

    let second = Running::start(dev(dir.path(), 3));
    assert_eq!(second.client(2).topic_names(), ["kept"]);
    let pids = second.node_pids();
    assert_eq!(pids.len(), 3);
    drop(second);
    wait_until("the nodes have followed the killed command", || {
        pids.iter().all(|it| has_ended(it))
    });

    let fewer = Finished::running(&mut dev(dir.path(), 2));
    assert_eq!(fewer.code, Some(1));
    assert_mentions(&fewer.everything_printed(), &["more than 2 nodes"]);
}

#[test]
fn a_node_that_cannot_start_ends_the_command_with_its_reason() {
    let dir = scratch_dir();
    let finished =
        Finished::running(dev(dir.path(), 2).args(["--override", "num.partitions=many"]));
    assert_eq!(finished.code, Some(1));
    assert_mentions(
        &finished.everything_printed(),
        &["num.partitions=many", "before the cluster was ready"],
    );
}
