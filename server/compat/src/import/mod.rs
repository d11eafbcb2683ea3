//! Kafka writes a directory, `skidway import` converts it, and clients see no difference.

mod groups;
mod history;
mod view;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use skidway_bench::Broker;
use skidway_client::{ClientSecurity, Cluster, Connection};
use tempfile::TempDir;

use self::groups::Groups;
use self::history::{GROUP, History, PASSWORD, USER};
use self::view::View;
use crate::Test;
use crate::rig::{PATIENCE, Rig, eventually, refusal, run, with_log};

const AUTHORIZING: [(&str, &str); 2] = [
    ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
    ("super.users", "User:ANONYMOUS"),
];

/// Skidway keeps its own defaults for the first two, so the topics' counts must win.
const KAFKAS: [(&str, &str); 5] = [
    ("offsets.topic.num.partitions", "3"),
    ("transaction.state.log.num.partitions", "2"),
    ("log.cleaner.backoff.ms", "50"),
    ("log.cleaner.dedupe.buffer.size", "2000000"),
    ("metadata.log.max.record.bytes.between.snapshots", "1500"),
];

pub(crate) fn tests() -> impl Iterator<Item = Test> {
    let name = "import::skidway_serves_what_kafka_wrote_before_a_stop_and_before_a_kill";
    [(name.into(), Box::new(stopped_and_killed) as _)].into_iter()
}

fn stopped_and_killed(rig: &Rig) -> Result<()> {
    let mut kafka = rig.start_reference(&[&AUTHORIZING[..], &KAFKAS].concat())?;
    let (source, home) = (kafka.log_dir(), TempDir::new_in(&rig.dir)?);
    let (after_stop, after_kill) = (home.path().join("stopped"), home.path().join("killed"));

    let mut history = with_log(&kafka, History::write(rig, &kafka))?;
    let mut groups = with_log(&kafka, Groups::form_and_leave(rig, &kafka))?;
    let metadata = || files_in(&source.join("__cluster_metadata-0")).map(BTreeMap::into_keys);
    let is_snapshot = |path: PathBuf| {
        path.extension() == Some("checkpoint".as_ref())
            && !path.to_string_lossy().contains("/00000000000000000000-")
    };
    // A file may go while it is being read.
    eventually("a snapshot", || Ok(metadata().is_ok_and(|mut it| it.any(is_snapshot))), |&is| is)?;
    let (stopped, vacant) = (View::of(&kafka)?, groups.copied());
    refusal(import(&source, &after_stop), "Kafka is running")?;
    kafka.stop()?;
    import_unchanged(&source, &after_stop, &["Groups: 4", "ACLs: 1", "controller_mutation_rate"])?;

    kafka.restart()?;
    with_log(&kafka, history.go_on(&kafka))?;
    let members = with_log(&kafka, groups.occupy())?;
    let killed = View::of(&kafka)?;
    kafka.crash()?;
    let open = "The transaction of \"ledger\" in ledger-0 is open";
    import_unchanged(&source, &after_kill, &["did not stop cleanly", open])?;
    if rig.control {
        return Ok(());
    }

    // First, since the members try Kafka's address less and less often.
    let listener = format!("PLAINTEXT://{}", kafka.address());
    let mut skidway = serve(rig, &after_kill, &[("listeners", &listener)])?;
    with_log(&skidway, killed.compare(&skidway).and_then(|()| carries_on(&skidway, history)))?;
    with_log(&skidway, groups.carry_on(&members))?;
    skidway.stop()?;
    let skidway = serve(rig, &after_stop, &[])?;
    with_log(&skidway, stopped.compare(&skidway).and_then(|()| vacant.resume_on(&skidway)))?;
    run("log verify", binary()?.args(["log", "verify"]).arg(&after_kill), "")?;
    lets_the_user_in(rig, &after_kill)
}

/// The group, the open transaction and the producer ids all go on from where they were.
fn carries_on(skidway: &Broker, mut history: History) -> Result<()> {
    let next = view::consume(skidway, &format!("--topic plain --group {GROUP} --max-messages 1"))?;
    ensure!(next.contains("Offset:7\t"), "the group resumed at {next}");

    history.commit_the_open_one(skidway)?;
    let committed = || view::read(skidway, "ledger", 0, "read_committed");
    let ledger = eventually("the marker", committed, |seen| seen.contains("undecided"))?;
    let values = Vec::from_iter(ledger.lines().filter_map(|line| line.rsplit('\t').next()));
    ensure!(values == ["kept", "also kept", "undecided"], "a reader sees {ledger}");

    let new = Cluster::connect(&[skidway.address().to_string()], PATIENCE)?.new_producer_id()?.id;
    let old = history.last_producer_id;
    ensure!(new > old, "the producer id {new} is not above Kafka's {old}");
    Ok(())
}

/// With Kafka's password, and to see what Kafka's ACL allows.
fn lets_the_user_in(rig: &Rig, dir: &Path) -> Result<()> {
    let sasl = [
        ("listeners", "SASL_PLAINTEXT://127.0.0.1:0"),
        ("sasl.enabled.mechanisms", "SCRAM-SHA-256"),
    ];
    let skidway = serve(rig, dir, &sasl)?;
    let module = "org.apache.kafka.common.security.scram.ScramLoginModule required";
    let properties = [
        ("security.protocol", "SASL_PLAINTEXT"),
        ("sasl.mechanism", "SCRAM-SHA-256"),
        ("sasl.jaas.config", &format!("{module} username=\"{USER}\" password=\"{PASSWORD}\";")),
    ];
    let properties = properties.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
    let security = Arc::new(ClientSecurity::from_properties(&properties)?);
    let mut user = Connection::open(&skidway.address().to_string(), &security, PATIENCE)?;
    let all = skidway_client::request::metadata(&[]).with_topics(None);
    let topics = user.call(12, &all)?.topics.into_iter().filter_map(|topic| topic.name);
    let names = Vec::from_iter(topics.map(|name| name.to_string()));
    ensure!(names == ["plain"], "the user sees {names:?}");
    Ok(())
}

fn serve(rig: &Rig, dir: &Path, more: &[(&str, &str)]) -> Result<Broker> {
    let dirs = [("log.dirs", dir.to_str().context("the path is not text")?)];
    rig.start_subject(&[&AUTHORIZING[..], &dirs, more].concat())
}

fn binary() -> Result<Command> {
    Ok(Command::new(env::current_exe()?.with_file_name("skidway")))
}

fn import(from: &Path, to: &Path) -> Result<String> {
    let mut command = binary()?;
    command.args(["import", "--from"]).arg(from).arg("--override");
    run("import", command.arg(format!("log.dirs={}", to.display())), "")
}

fn import_unchanged(from: &Path, to: &Path, phrases: &[&str]) -> Result<()> {
    let before = files_in(from)?;
    let report = import(from, to)?;
    ensure!(files_in(from)? == before, "the import changed Kafka's directory");
    for phrase in phrases {
        ensure!(report.contains(phrase), "expected {phrase:?} in:\n{report}");
    }
    ensure!(!report.contains("none of Kafka's data"), "a file of Kafka's is unknown:\n{report}");
    for alarm in ["hanging", "metadata is older"] {
        ensure!(!report.contains(alarm), "a false alarm of {alarm:?} in:\n{report}");
    }
    Ok(())
}

/// Each with its size and CRC.
fn files_in(dir: &Path) -> Result<BTreeMap<PathBuf, (usize, u32)>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if path.is_dir() {
            files.append(&mut files_in(&path)?);
        } else {
            let bytes = fs::read(&path)?;
            files.insert(path, (bytes.len(), crc32c::crc32c(&bytes)));
        }
    }
    Ok(files)
}
