//! The real tool against a real broker. Nothing here depends on how fast either is.

mod proxy;

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use skidway_bench::load::{Observer, Target};
use skidway_bench::results::Outcome;
use skidway_bench::wait;
use skidway_bench::workload::{Acks, Cleanup, Rate, Workload};
use skidway_client::{Connection, request};
use skidway_harness::{Broker, Setup};
use skidway_security::Authority;
use skidway_storage::batch::Codec;
use tempfile::TempDir;

use self::proxy::Fault;

const TOOL: &str = env!("CARGO_BIN_EXE_skidway-bench");
const PATIENCE: Duration = Duration::from_secs(120);
const BRIEF: [&str; 4] = ["--set", "warm_up=0s", "--set", "duration=500ms"];

fn setup() -> Setup {
    let skidway = Path::new(TOOL).with_file_name("skidway");
    assert!(skidway.exists(), "run `cargo test --workspace`, which builds the broker too");
    Setup::new(skidway, env!("CARGO_TARGET_TMPDIR"))
}

fn scratch() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// A broker that clients reach only through the fault.
fn faulty(fault: Fault) -> (Broker, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let broker = setup().set("advertised.listeners", format!("PLAINTEXT://{address}")).start();
    proxy::serve(listener, broker.address(), fault);
    (broker, address)
}

fn tool_run(workload: &str, broker: SocketAddr) -> Command {
    let mut command = Command::new(TOOL);
    command.args(["run", workload, "--bootstrap-server", &broker.to_string()]);
    command
}

fn printed(output: &Output) -> String {
    String::from_utf8([&output.stdout[..], &output.stderr].concat()).unwrap()
}

/// What the tool says as it fails. Each request holds one record.
fn complaint(fault: Fault, timeout: &str) -> String {
    let (_broker, address) = faulty(fault);
    let mut command = tool_run("steady", address);
    let one_by_one = ["rate=20", "batch_size=1", "producers=1", "partitions=1", "idempotent=false"];
    for change in one_by_one.into_iter().chain(["warm_up=0s", "duration=2s", "in_flight=100"]) {
        command.args(["--set", change]);
    }
    let output = command.args(["--timeout", timeout]).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{}", printed(&output));
    printed(&output)
}

struct Silent;

impl Observer for Silent {
    fn progress(&mut self, _: &str) {}
}

fn brief() -> Workload {
    let (warm_up, duration) = (Duration::ZERO, Duration::from_millis(300));
    Workload { rate: Rate::Fixed(vec![1000]), warm_up, duration, ..Workload::default() }
}

fn target(broker: SocketAddr, budget_bytes: u64) -> Target {
    let (bootstrap, security) = (vec![broker.to_string()], Default::default());
    Target { bootstrap, security, budget_bytes, timeout: PATIENCE }
}

fn offer(workload: &Workload, broker: SocketAddr, budget_bytes: u64) -> Outcome {
    target(broker, budget_bytes).run(workload, &mut Silent).unwrap().remove(0).0
}

fn topic_count(broker: &Broker) -> usize {
    let all = request::metadata(&[]).with_topics(None);
    Connection::connect(broker.address()).unwrap().call(4, &all).unwrap().topics.len()
}

fn files_in(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_run_prints_a_table_writes_its_reports_and_deletes_its_topic() {
    let (broker, out) = (setup().cores(2).start(), scratch());
    let mut command = tool_run("steady", broker.address());
    command.args(BRIEF).args(["--set", "rate=500", "--out"]).arg(out.path());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", printed(&output));
    assert!(printed(&output).contains("p99.99"), "{}", printed(&output));
    for file in ["report.html", "results.json"] {
        assert!(fs::read_to_string(out.path().join(file)).unwrap().contains("steady"));
    }
    assert_eq!(topic_count(&broker), 0);
}

#[test]
fn each_kind_of_workload_gets_all_its_records_back() {
    let broker = setup().cores(2).start();
    let plain = Workload { idempotent: false, ..brief() };
    let kinds = [
        Workload { keys: 100, producers: 7, codec: Codec::Lz4, ..brief() },
        Workload { consumer_groups: 2, consumers: 3, linger: Duration::ZERO, ..brief() },
        Workload { backlog_bytes: 1 << 20, consumer_groups: 1, codec: Codec::Zstd, ..brief() },
        Workload { rate: Rate::Max, partitions: 1, ..brief() },
        Workload { acks: Acks::None, ..plain.clone() },
        Workload { acks: Acks::Leader, in_flight: 1, record_bytes: 100_000, ..plain },
    ];
    for workload in kinds {
        let outcome = offer(&workload, broker.address(), 1 << 30);
        assert!(outcome.verified_records >= outcome.produced.records.max(1), "{workload:?}");
    }
}

#[test]
fn a_pause_counts_against_every_record_that_fell_due_during_it() {
    let (_broker, address) = faulty(Fault::Pause(Duration::from_secs(2)));
    let workload = Workload { duration: Duration::from_secs(3), in_flight: 1, ..brief() };
    let latencies = offer(&workload, address, 1 << 30).ack.total;
    // A loop that waited for each answer would have had one slow request.
    assert!(latencies.count_between(1_000_000, u64::MAX) > 500, "of {}", latencies.len());
}

#[test]
fn each_window_of_a_session_times_its_own_records_and_none_fall_due_between_them() {
    let (broker, workload) = (setup().start(), Workload { consumer_groups: 1, ..brief() });
    let windows =
        target(broker.address(), 1 << 30).hold(&workload, Some(1000), &mut Silent, |it| {
            let first = it.window(Duration::ZERO, Duration::from_secs(1))?;
            wait::pause(Duration::from_secs(1))?;
            let resumed = Instant::now();
            let second = it.window(Duration::ZERO, Duration::from_secs(1))?;
            Ok((first, second, resumed.elapsed()))
        });
    let (first, second, since_resumed) = windows.unwrap();
    let written = second.verified_records - first.verified_records;
    assert!(written <= since_resumed.as_millis() as u64 + 1, "{written} in {since_resumed:?}");
    assert!((1..=written).contains(&second.end_to_end.total.len()), "of {written}");
    assert!(second.produced.records.max(second.consumed.records) <= written);
}

#[test]
#[should_panic = "the script's own"]
fn a_script_that_panics_ends_its_session() {
    let (broker, workload) = (setup().start(), Workload { consumer_groups: 1, ..brief() });
    let _: anyhow::Result<()> =
        target(broker.address(), 1 << 30).hold(&workload, Some(100), &mut Silent, |it| {
            it.window(Duration::ZERO, Duration::ZERO)?;
            panic!("the script's own")
        });
}

#[test]
fn the_disk_budget_ends_a_window_early() {
    let broker = setup().start();
    let workload = Workload { rate: Rate::Max, duration: 10 * PATIENCE, ..brief() };
    let outcome = offer(&workload, broker.address(), 16 << 20);
    assert!(outcome.cut_short);
    assert!(outcome.verified_records <= 16 << 10, "{} KiB", outcome.verified_records);
}

#[test]
fn a_rate_far_past_the_broker_is_not_kept_up_and_stays_within_the_budget() {
    let broker = setup().start();
    let workload = Workload { rate: Rate::Fixed(vec![5_000_000]), ..brief() };
    let outcome = offer(&workload, broker.address(), 16 << 20);
    assert!(!outcome.kept_up);
    assert!(outcome.verified_records <= 16 << 10, "{} KiB", outcome.verified_records);
}

#[test]
fn a_search_that_finds_no_rate_says_how_low_it_went() {
    let broker = setup().start();
    let mut command = tool_run("search", broker.address());
    let output = command.args(BRIEF).args(["--set", "rate=p99:1us"]).output().unwrap();
    assert!(printed(&output).contains("p99 is over 1µs even at"), "{}", printed(&output));
}

#[test]
fn an_interrupted_run_deletes_its_topic() {
    let broker = setup().start();
    let mut command = tool_run("steady", broker.address());
    command.args(["--set", "rate=100", "--set", "duration=1h"]).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let created = || Ok((topic_count(&broker) == 1).then_some(()));
    let waited = wait::until("the run's topic", PATIENCE, created);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    waited.unwrap();
    assert_eq!(topic_count(&broker), 0);
}

#[test]
fn a_lost_record_fails_the_run() {
    let complaint = complaint(Fault::Lose, "60s");
    assert!(complaint.contains("lost or out of order: producer 0's number 6"), "{complaint}");
}

#[test]
fn records_lost_from_the_end_fail_the_run() {
    let complaint = complaint(Fault::LoseTheRest, "10s");
    assert!(complaint.contains("records are lost: 5 of producer 0's"), "{complaint}");
}

#[test]
fn a_doubled_record_fails_the_run() {
    let complaint = complaint(Fault::Double, "60s");
    assert!(complaint.contains("doubled: producer 0's number 5"), "{complaint}");
}

#[test]
fn a_stalled_broker_fails_the_run() {
    let complaint = complaint(Fault::Stall, "10s");
    assert!(complaint.contains("has stalled: it acknowledged nothing for 10s"), "{complaint}");
}

#[test]
fn an_address_with_no_broker_is_named() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = tool_run("bulk", address.local_addr().unwrap());
    let output = command.args(["--timeout", "100ms"]).output().unwrap();
    assert!(printed(&output).contains("no bootstrap server could be used"), "{output:?}");
}

/// A command that starts its own brokers.
fn on_rig(arguments: &[&str], dir: &Path) -> Command {
    setup();
    let mut command = Command::new(TOOL);
    command.args(arguments).args(["--rounds", "1", "--dir"]).arg(dir);
    command.args(["--skidway", "skidway.journal.bytes=4194304"]);
    command
}

/// One that offers them workloads.
fn loading_rig(arguments: &[&str], dir: &Path) -> Command {
    let mut command = on_rig(arguments, dir);
    command.args(["--set", "rate=500", "--disk-budget", "1GiB"]);
    command
}

/// What the command writes into an empty section of a page.
fn section_from(mut command: Command, name: &str) -> String {
    let dir = scratch();
    let page = dir.path().join("page.md");
    fs::write(&page, format!("<!-- begin {name} -->\n<!-- end {name} -->\n")).unwrap();
    let output = command.arg("--page").arg(&page).output().unwrap();
    assert!(output.status.success(), "{}", printed(&output));
    fs::read_to_string(page).unwrap()
}

fn comparison(dir: &Path) -> Command {
    loading_rig(&["compare", "steady", "--only", "skidway", "--mode", "timed"], dir)
}

#[test]
fn the_experiments_fill_their_sections_of_a_page() {
    let dir = scratch();
    let journal = ["journal", "--partitions", "3", "--appends", "4KiB"];
    for (arguments, row) in [(&journal[..], "| 3 | 4.0 KiB |"), (&["cores"], "| ingest |")] {
        let mut command = loading_rig(arguments, dir.path());
        command.args(BRIEF);
        let section = section_from(command, arguments[0]);
        assert!(section.contains(row), "{section}");
    }
}

#[test]
fn commits_are_compared_with_produces_in_both_modes() {
    let dir = scratch();
    let arguments = ["commits", "--only", "skidway", "--clients", "3", "--duration", "100ms"];
    let section = section_from(on_rig(&arguments, dir.path()), "commits");
    for mode in ["timed", "synced"] {
        assert!(section.contains(&format!("| {mode} | 3 | Skidway | Produce |")), "{section}");
    }
    assert_eq!(section.matches("| OffsetCommit |").count(), 2, "{section}");
}

#[test]
fn transactions_are_timed_in_both_modes() {
    let dir = scratch();
    let arguments = ["transactions", "--only", "skidway", "--clients", "3", "--duration", "100ms"];
    let section = section_from(on_rig(&arguments, dir.path()), "transactions");
    for mode in ["timed", "synced"] {
        assert!(section.contains(&format!("| {mode} | 3 | Skidway |")), "{section}");
    }
}

#[test]
fn a_run_logs_in_over_tls_and_again_as_its_sessions_run_out() {
    let (authority, files) = (Authority::new("test"), scratch());
    let write = |name, text: &str| {
        fs::write(files.path().join(name), text).unwrap();
        files.path().join(name).display().to_string()
    };
    let module = "org.apache.kafka.common.security.plain.PlainLoginModule required";
    let broker = setup()
        .set("listeners", "SASL_SSL://127.0.0.1:0")
        .set("ssl.keystore.type", "PEM")
        .set("ssl.keystore.location", write("keystore.pem", &authority.keystore("broker")))
        .set("sasl.enabled.mechanisms", "PLAIN")
        .set("listener.name.sasl_ssl.plain.sasl.jaas.config", format!("{module} user_load=\"pw\";"))
        .set("connections.max.reauth.ms", 4000)
        .start();
    let truststore = write("truststore.pem", &authority.truststore());
    let run = |password| {
        let properties = format!(
            "security.protocol=SASL_SSL\nssl.truststore.type=PEM\nssl.truststore.location={truststore}\n\
             sasl.mechanism=PLAIN\nsasl.jaas.config={module} username=\"load\" password=\"{password}\";"
        );
        let mut command = tool_run("steady", broker.address());
        // Each request is larger than TLS takes at once.
        for change in ["rate=10", "record_size=200KiB", "producers=1", "warm_up=0s", "duration=5s"]
        {
            command.args(["--set", change]);
        }
        command
            .args(["--command-config", &write("client.properties", &properties)])
            .output()
            .unwrap()
    };
    let output = run("pw");
    assert!(output.status.success() && printed(&output).contains("TLS"), "{}", printed(&output));
    assert_eq!(run("wrong").status.code(), Some(1));
}

#[test]
fn a_workload_for_tls_runs_over_it_or_not_at_all() {
    let (broker, dir) = (setup().start(), scratch());
    let refused = printed(&tool_run("tls", broker.address()).output().unwrap());
    assert!(refused.contains("the workload needs TLS"), "{refused}");

    let mut command = loading_rig(&["compare", "tls", "--only", "skidway"], dir.path());
    command.args(BRIEF).args(["--mode", "timed", "--ceiling-time", "0s", "--section", "tls"]);
    let section = section_from(command, "tls");
    assert!(section.contains("CPU-s/GiB") && section.contains("TLSv1.3"), "{section}");
}

#[test]
fn a_greedy_tenant_is_measured_writing_and_reading_in_both_modes() {
    let dir = scratch();
    let mut command = loading_rig(&["quotas", "--quota", "1MiB"], dir.path());
    command.args(BRIEF).args(["--set", "rate=100", "--set", "partitions=1"]);
    let section = section_from(command, "quotas");
    for row in ["| absent |", "| produces |", "| fetches |"] {
        assert_eq!(section.matches(row).count(), 2, "{section}");
    }
}

#[test]
fn producers_are_measured_with_and_without_scrapes_in_both_modes() {
    let dir = scratch();
    let mut command = loading_rig(&["scrape", "--partitions", "20"], dir.path());
    command.args(BRIEF).args(["--set", "rate=100", "--set", "partitions=1"]);
    let section = section_from(command, "scrape");
    for row in ["| none |", "| every 1s |"] {
        assert_eq!(section.matches(row).count(), 2, "{section}");
    }
}

#[test]
fn offsets_are_reloaded_after_a_kill_at_each_history() {
    let dir = scratch();
    let mut command = on_rig(&["reload", "--only", "skidway"], dir.path());
    command.args(["--groups", "20", "--partitions", "5", "--histories", "3,1"]);
    let section = section_from(command, "reload");
    for part in ["with 100 live offsets", "| Skidway | 1 |", "| Skidway | 3 |"] {
        assert!(section.contains(part), "{section}");
    }
    assert_eq!(files_in(dir.path()), [] as [PathBuf; 0]);
}

#[test]
fn overwrites_are_measured_and_leave_nothing() {
    let dir = scratch();
    let mut command = Command::new(TOOL);
    command.args(["overwrite", "--rounds", "1", "--size", "2MiB", "--dir"]).arg(dir.path());
    let section = section_from(command, "overwrite");
    assert_eq!(section.matches("× |").count(), 4, "{section}");
    assert_eq!(files_in(dir.path()), [] as [PathBuf; 0]);
}

#[test]
fn retention_and_compaction_are_seen_in_a_window_and_pass_the_audit() {
    let prompt = ["log.retention.check.interval.ms", "log.cleaner.backoff.ms"];
    let setup = prompt.into_iter().fold(setup(), |setup, key| setup.set(key, "20"));
    let broker = setup.set("log.initial.task.delay.ms", "0").start();
    let changes = [
        ("rate", "2000"),
        ("keys", "100"),
        ("partitions", "2"),
        ("backlog", "0"),
        ("warm_up", "0s"),
        ("duration", "1s"),
        ("topic.internal.segment.bytes", "200000"),
        ("topic.retention.bytes", "200000"),
    ];
    for name in ["retention", "compaction"] {
        let changes = changes.map(|(key, value)| (key.to_owned(), value.to_owned()));
        let workload = Workload::load(name, &changes).unwrap();
        // On a busy machine a window may pass with none. Every try is audited.
        let removed = || {
            let outcome = offer(&workload, broker.address(), 1 << 30);
            Ok(outcome.removed_share.filter(|&share| share > 0.25))
        };
        wait::until(&format!("{name} in a window"), PATIENCE, removed).unwrap();
    }
}

#[test]
fn cleanup_that_never_came_is_reported() {
    let broker = setup().start();
    let outcome =
        offer(&Workload { cleanup: Cleanup::Retention, ..brief() }, broker.address(), 1 << 30);
    assert_eq!((outcome.removed_share, outcome.lacks_cleanup()), (Some(0.0), true));
}

#[test]
fn a_comparison_measures_the_drive_and_the_broker_and_leaves_nothing() {
    let dir = scratch();
    let mut command = comparison(dir.path());
    command.args(BRIEF).args(["--ceiling-time", "20ms", "--precondition", "8MiB"]);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", printed(&output));
    assert!(printed(&output).contains("CPU-s/GiB"), "{}", printed(&output));
    assert_eq!(files_in(dir.path()), [] as [PathBuf; 0]);
}

#[test]
fn an_interrupted_comparison_leaves_nothing() {
    let dir = scratch();
    let mut command = comparison(dir.path());
    command.args(["--set", "duration=1h", "--ceiling-time", "0s"]).stderr(Stdio::piped());
    let child = command.spawn().unwrap();
    let has_topic = || {
        let data = files_in(dir.path()).pop().and_then(|home| fs::read_dir(home.join("data")).ok());
        let mut names = data.into_iter().flatten().flatten().map(|entry| entry.file_name());
        Ok(names.find(|name| name.to_string_lossy().starts_with("skidway-bench-")))
    };
    let waited = wait::until("the run's topic", PATIENCE, has_topic);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    waited.unwrap();
    assert!(printed(&output).contains("interrupted"), "{}", printed(&output));
    assert_eq!(files_in(dir.path()), [] as [PathBuf; 0]);
}
