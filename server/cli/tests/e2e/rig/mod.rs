//! What the tests are made of: brokers, a client, batches, and views of files and metrics.

pub(crate) mod batches;
mod client;
pub(crate) mod files;
pub(crate) mod http;
pub(crate) mod procfs;
pub(crate) mod secure;
pub(crate) mod store;

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::str::FromStr;
use std::time::{Duration, Instant};
use std::{env, thread};

pub(crate) use client::{Client, Outcome, newest, outcome, versions};
use fastrand::Rng;
use rustix::process::{Resource, Rlimit, setrlimit};
use skidway_client::DEFAULT_TIMEOUT;
use skidway_harness::{Broker, Setup};
use tempfile::TempDir;

pub(crate) const KIB: usize = 1 << 10;
pub(crate) const MIB: usize = 1 << 20;

/// The least that `skidway.memory.bytes` may be.
pub(crate) const MIN_MEMORY_BYTES: usize = 32 * MIB;

/// A topic setting: the smallest segments that Kafka allows.
pub(crate) const SMALL_SEGMENTS: (&str, &str) = ("segment.bytes", "1048576");

const BINARY: &str = env!("CARGO_BIN_EXE_skidway");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// A small broker with two cores, so that some partitions are a hop away from any connection.
pub(crate) fn setup() -> Setup {
    Setup::new(BINARY, SCRATCH).cores(2).set("skidway.memory.bytes", 64 * MIB)
}

pub(crate) fn start(setup: Setup) -> (Broker, Client) {
    let broker = setup.start();
    let client = Client::of(&broker);
    (broker, client)
}

pub(crate) fn scratch_dir() -> TempDir {
    TempDir::new_in(SCRATCH).unwrap()
}

/// The binary, with no settings from the test's own environment.
pub(crate) fn skidway() -> Command {
    let mut command = Command::new(BINARY);
    command.env_clear();
    command
}

pub(crate) fn limit(command: &mut Command, resource: Resource, value: u64) -> &mut Command {
    let limit = Rlimit { current: Some(value), maximum: Some(value) };
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(move || Ok(setrlimit(resource, limit)?)) }
}

/// What a command that ran to its end left behind.
#[derive(Debug)]
pub(crate) struct Finished {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    stderr: String,
}

impl Finished {
    pub(crate) fn running(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).expect("the output is text");
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    pub(crate) fn everything_printed(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "expected {word:?} in:\n{text}");
    }
}

/// Polls until `holds` does.
#[track_caller]
pub(crate) fn wait_until(condition: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < DEFAULT_TIMEOUT, "gave up waiting until {condition}");
        thread::sleep(Duration::from_millis(5));
    }
}

pub(crate) fn seeded() -> Rng {
    let seed = number_from_env("SKIDWAY_SEED").unwrap_or_else(|| fastrand::u64(..));
    println!("SKIDWAY_SEED={seed}");
    Rng::with_seed(seed)
}

pub(crate) fn number_from_env<N: FromStr>(name: &str) -> Option<N> {
    let value = env::var(name).ok()?;
    Some(value.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {value:?}")))
}
