//! The search and the sweep.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use skidway_bench::wait;
use tempfile::TempDir;

use crate::{TOOL, assert_says, finish, printed, scratch, setup};

const LIGHT: &str = "--workload-set rate=200 --workload-set partitions=2 --disk-budget 1GiB \
                     --fix skidway.journal.bytes=4MiB";

/// A drive that already holds a file of the user's, and a place for the results.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(scratch());
        fs::create_dir(site.drive()).unwrap();
        fs::write(site.drive().join("precious"), "mine").unwrap();
        site
    }

    fn drive(&self) -> PathBuf {
        self.0.path().join("the drive")
    }

    fn out(&self, file: &str) -> PathBuf {
        self.0.path().join("new/out").join(file)
    }

    fn tool(&self, arguments: &str) -> Command {
        let mut command = Command::new(TOOL);
        command.args(arguments.split_whitespace()).arg("--dir").arg(self.drive());
        command.arg("--out").arg(self.out(""));
        command
    }

    fn results(&self) -> Value {
        serde_json::from_slice(&fs::read(self.out("results.json")).unwrap()).unwrap()
    }

    #[track_caller]
    fn assert_drive_is_as_it_was(&self) {
        assert_eq!(entries(&self.drive()), [self.drive().join("precious")]);
        assert_eq!(fs::read(self.drive().join("precious")).unwrap(), b"mine");
    }
}

fn entries(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

#[test]
fn a_search_names_the_goal_that_binds_and_writes_settings_that_a_broker_starts_on() {
    let site = Site::new();
    let mut command = site.tool(&format!("{LIGHT} --budget 25s --window 100ms --p99 1us"));
    // This is for the machine's own broker, and must not reach the tuner's.
    let text = finish(command.env("KAFKA_LOG_FLUSH_INTERVAL_MS", "500"), 3);
    assert_says(&text, &["s left, measuring the drive", "trying the defaults", "No candidate"]);
    site.assert_drive_is_as_it_was();

    let results = site.results();
    let missed = results["result"]["missed_goals"].as_array().unwrap();
    assert!(missed.iter().any(|it| it["goal"] == "--p99"), "{missed:?}");
    assert_eq!(results["result"]["settings"]["log.flush.interval.ms"], "0");
    assert_eq!(results["trials"][0]["unsynced_kib"], 0.0);
    assert_eq!(results["drive"]["synced_writes"].as_array().unwrap().len(), 11);

    let settings = fs::read_to_string(site.out("server.toml")).unwrap();
    assert_says(&settings, &["not searched. skidway.journal.bytes = 4194304"]);
    let broker = setup().file("server.toml", &settings).start();
    assert!(!broker.stderr().contains("WARN"), "{}", broker.stderr());
}

#[test]
fn a_sweep_runs_its_grid_and_the_figures_follow_the_settings() {
    let site = Site::new();
    let grid = "--set flush.ms=0,100 --set skidway.journal.bypass.bytes=0,64KiB";
    let text = finish(&mut site.tool(&format!("sweep {LIGHT} {grid} --rounds 1 --window 1s")), 0);
    assert_says(&text, &["left, round 1, log.flush.interval.ms=100"]);
    site.assert_drive_is_as_it_was();
    assert!(site.out("report.html").exists() && !site.out("server.toml").exists());

    let results = site.results();
    let trials = results["trials"].as_array().unwrap();
    let setting =
        |name: &str| Value::from_iter(trials.iter().map(|it| it["settings"][name].clone()));
    assert_eq!(setting("log.flush.interval.ms"), json!([null, null, "100", "100"]));
    assert_eq!(setting("skidway.journal.bypass.bytes"), json!(["0", null, "0", null]));
    for (trial, is_timed) in trials.iter().zip([false, false, true, true]) {
        let figure = |name: &str| trial[name].as_f64().unwrap();
        assert_eq!(figure("unsynced_kib") > 0.0, is_timed, "{trial}");
        assert!(figure("p99_ms") <= figure("p99_9_ms") && figure("recovery_ms") > 0.0, "{trial}");
        // Each record is far smaller than a block.
        assert!(figure("write_amplification") > 1.0, "{trial}");
    }
    assert!(trials.iter().any(|it| it["roll_stall_ms"].is_number()));
}

#[test]
fn ctrl_c_leaves_nothing() {
    let site = Site::new();
    let mut command = site.tool(&format!("sweep {LIGHT} --set flush.ms=0 --window 10m"));
    let child =
        command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let topic = || {
        let inside = |paths: Vec<PathBuf>| Vec::from_iter(paths.iter().flat_map(|it| entries(it)));
        let logs = inside(inside(inside(entries(&site.drive()))));
        Ok(logs.into_iter().find(|log| log.join("identity.skidway").exists()))
    };
    let waited = wait::until("the run's topic", Duration::from_secs(120), topic);
    // As a terminal sends it: to the broker too.
    kill_process_group(Pid::from_child(&child), Signal::INT).unwrap();
    assert_says(&printed(&child.wait_with_output().unwrap(), 1), &["interrupted"]);
    waited.unwrap();
    site.assert_drive_is_as_it_was();
    assert_eq!(entries(site.0.path()), [site.drive()]);
}

#[test]
fn a_closed_standard_error_does_not_end_a_run() {
    let (site, (closed, stderr)) = (Site::new(), std::io::pipe().unwrap());
    drop(closed);
    let mut command = site.tool(&format!("sweep {LIGHT} --set flush.ms=0 --rounds 1 --window 1s"));
    assert_says(&finish(command.stderr(stderr), 0), &["The report is"]);
    site.assert_drive_is_as_it_was();
}

#[test]
fn what_cannot_be_done_is_refused_before_anything_is_made() {
    let site = Site::new();
    for (arguments, wanted) in [
        ("--disk-budget 1PiB", "free, and needs twice the --disk-budget of 1.0 PiB"),
        ("--disk-budget 900MiB", "1.0 GiB or more"),
        ("--fix skidway.journal.bytes=64GiB", "needs a --disk-budget of twice that"),
        ("sweep --set skidway.journal.bytes=4MiB,64GiB", "needs a --disk-budget of twice that"),
        ("--budget 1s", "from 10s to 24h"),
        ("--window 1h", "from 100ms to 10m"),
        ("--fix flush.ms=50", "needs a --max-loss"),
        ("--workload-set topic.flush.ms=50 --max-loss 49ms", "needs a --max-loss"),
        ("--workload rolls --fix segment.bytes=1GiB", "fixed at two values"),
        ("--workload ladder", "one rate"),
        ("--workload replicated-bulk", "replicas=1"),
        ("--workload nothing", "there is no workload"),
        ("--workload-set duration=1s", "--window"),
        ("sweep --workload rolls --set segment.bytes=1MiB", "already set"),
        ("sweep --workload-set topic.segment.ms=99 --set log.roll.ms=1s", "already set"),
    ] {
        assert_says(&finish(&mut site.tool(arguments), 1), &[wanted]);
        assert_eq!(entries(site.0.path()), [site.drive()], "{arguments}");
    }

    let with = |dir: &Path, out: &Path| {
        let mut command = Command::new(TOOL);
        finish(command.args(["--disk-budget", "1GiB", "--dir"]).arg(dir).arg("--out").arg(out), 1)
    };
    assert_says(&with(&site.drive(), &site.drive()), &["is not empty"]);
    assert_says(&with(&site.drive().join("absent"), &site.out("")), &["is not a directory"]);
    let empty = site.0.path().join("empty");
    fs::create_dir(&empty).unwrap();
    with(&site.drive().join("absent"), &site.0.path().join("detour/../empty"));
    assert!(empty.exists() && !site.0.path().join("detour").exists());
    let with_comma = site.0.path().join("a,b");
    fs::create_dir(&with_comma).unwrap();
    assert_says(&with(&with_comma, &site.out("")), &["has a comma"]);
    site.assert_drive_is_as_it_was();
}
