//! SIGKILL during starts, commits and snapshots.
//!
//! The test is alone in its program: a child holds copies of its parent's file locks until it
//! execs, which would get another test's restart refused.

mod node;

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::{env, thread};

use futures_lite::future::block_on;
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use skidway_cluster::{ClusterId, DeleteTopics, Image, TopicId, TopicRef};
use skidway_quorum::{Options, Quorum, StartError};

use crate::node::*;

const TEST: &str = "a_killed_node_loses_nothing_acknowledged_and_reuses_no_producer_id";
/// Set for the child, which runs the same test function.
const CHILD_DIR: &str = "SKIDWAY_TEST_CHILD_DIR";
const ROUNDS: usize = 30;

/// What the child reports on standard error, a line each.
#[derive(Debug, Serialize, Deserialize)]
enum Event {
    Starting,
    Started(ClusterId),
    Allocated { start: i64, end: i64 },
    Created(TopicId),
    Deleting(TopicId),
    Deleted(TopicId),
}

impl Event {
    /// In one write, so that a kill leaves no half line.
    fn report(self) {
        let line = serde_json::to_string(&self).unwrap() + "\n";
        eprint!("{line}");
    }
}

#[derive(Default)]
struct Acknowledged {
    cluster_id: Option<ClusterId>,
    next_producer_id: i64,
    live: BTreeSet<TopicId>,
    deleted: BTreeSet<TopicId>,
}

impl Acknowledged {
    fn note(&mut self, line: &str) {
        match serde_json::from_str(line).unwrap_or_else(|_| panic!("the child said: {line}")) {
            Event::Starting => {}
            Event::Started(id) => assert_eq!(*self.cluster_id.get_or_insert(id), id),
            Event::Allocated { start, end } => {
                assert!(start >= self.next_producer_id, "producer id {start} is given out twice");
                self.next_producer_id = end;
            }
            Event::Created(id) => assert!(self.live.insert(id)),
            Event::Deleting(id) => assert!(self.live.remove(&id)),
            Event::Deleted(id) => assert!(self.deleted.insert(id)),
        }
    }

    fn check(&self, image: &Image) {
        assert!(image.next_producer_id() >= self.next_producer_id);
        for &id in &self.live {
            assert!(image.topic_by_id(id).is_some(), "topic {id} is lost");
        }
        for &id in &self.deleted {
            assert!(image.topic_by_id(id).is_none(), "topic {id} is back");
            assert!(image.is_deleted(NODE, id), "the deletion of topic {id} is lost");
        }
    }
}

#[test]
fn a_killed_node_loses_nothing_acknowledged_and_reuses_no_producer_id() {
    if let Some(dir) = env::var_os(CHILD_DIR) {
        commit_until_killed(dir.as_ref());
    }
    let seed = env::var("SEED").map_or_else(|_| fastrand::u64(..), |seed| seed.parse().unwrap());
    println!("SEED={seed}");
    let mut rng = fastrand::Rng::with_seed(seed);
    let dir = scratch();
    let mut acknowledged = Acknowledged::default();

    for round in 0..ROUNDS {
        let events = if round % 3 == 0 { 1 } else { rng.usize(2..60) };
        kill_after(events, dir.path(), &mut acknowledged);
        // Otherwise the next child does the recovery, and may be killed in it.
        if rng.bool() || round == ROUNDS - 1 {
            let options = Options { cluster_id: acknowledged.cluster_id, ..options(&dir) };
            acknowledged.check(&Quorum::start(options).unwrap().image());
        }
    }
    assert!(!acknowledged.live.is_empty() && !acknowledged.deleted.is_empty());
}

fn kill_after(events: usize, dir: &Path, acknowledged: &mut Acknowledged) {
    let mut child = Command::new(env::current_exe().unwrap())
        .args([TEST, "--exact", "--no-capture"])
        .env(CHILD_DIR, dir)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);

    lines.by_ref().take(events).for_each(|line| acknowledged.note(&line));
    if events > 1 {
        let second = Quorum::start(options(dir));
        assert!(matches!(second, Err(StartError::InUse { .. })), "{second:?}");
    }
    child.kill().unwrap();
    lines.for_each(|line| acknowledged.note(&line));
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::KILL.as_raw()));
}

fn commit_until_killed(dir: &Path) -> ! {
    // Standard input ends with the parent, which the child must not outlive.
    thread::spawn(|| process::exit(io::stdin().read_to_end(&mut Vec::new()).map_or(2, |_| 1)));

    Event::Starting.report();
    let quorum = start(dir);
    Event::Started(quorum.cluster_id()).report();

    let allocator = quorum.clone();
    thread::spawn(move || {
        while let Ok(block) = allocate(&allocator) {
            Event::Allocated { start: block.start, end: block.end }.report();
        }
    });
    loop {
        let version = quorum.image().version();
        Event::Created(create(&quorum, &format!("kept-{version}"), 1).unwrap()).report();

        // Large enough that a snapshot falls due every few turns.
        let id = create(&quorum, &format!("brief-{version}"), 300).unwrap();
        Event::Created(id).report();
        Event::Deleting(id).report();
        block_on(quorum.delete_topics(DeleteTopics { topics: vec![TopicRef::Id(id)] })).unwrap();
        Event::Deleted(id).report();
    }
}
