//! One node, across its restarts.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;

use super::history::Event;
use super::network::{self, Network};
use super::volume::Volume;
use crate::options::Setting;
use crate::{Process, Skidway};

pub(super) const IDS: [i32; 3] = [1, 2, 3];

/// So that a short run sees rolls, retention, compaction and scrubs. Failure detection is as by default.
const SETTINGS: [(&str, &str); 15] = [
    ("process.roles", "broker,controller"),
    ("controller.listener.names", "CONTROLLER"),
    ("min.insync.replicas", "2"),
    ("replica.selector.class", "org.apache.kafka.common.replica.RackAwareReplicaSelector"),
    ("replica.lag.time.max.ms", "3000"),
    ("offsets.topic.num.partitions", "3"),
    ("transaction.state.log.num.partitions", "3"),
    ("log.initial.task.delay.ms", "500"),
    ("log.retention.check.interval.ms", "1000"),
    ("log.cleaner.backoff.ms", "1000"),
    ("skidway.scrub.delay.ms", "500"),
    ("skidway.scrub.bytes.per.second", "64MiB"),
    ("skidway.journal.bytes", "8MiB"),
    ("skidway.memory.bytes", "128MiB"),
    ("listeners", "PLAINTEXT://:9092,CONTROLLER://:9093"),
];

pub(super) struct Node {
    pub(super) id: i32,
    // Dropped before the disk is.
    process: Option<Process>,
    pub(super) volume: Volume,
    settings: Vec<Setting>,
    /// What its processes have logged, but for the present one.
    log: File,
    pub(super) is_paused: bool,
    /// Since the present process started.
    pub(super) has_been_full: bool,
}

pub(super) fn client_address(id: i32) -> String {
    format!("{}:9092", network::address(id))
}

impl Node {
    pub(super) fn new(id: i32, dir: &Path, out: &Path, overrides: &[Setting]) -> Result<Self> {
        let volume = Volume::under(dir)?;
        let voters = IDS.map(|id| format!("{id}@{}:9093", network::address(id))).join(",");
        let own = [
            ("node.id", id.to_string()),
            ("broker.rack", id.to_string()),
            ("log.dirs", volume.log_dir().display().to_string()),
            ("advertised.listeners", format!("PLAINTEXT://{}", client_address(id))),
            ("skidway.http.listener", format!("{}:9404", network::address(id))),
            ("controller.quorum.voters", voters),
        ];
        let settings = SETTINGS.map(|(key, value)| (key, value.to_owned())).into_iter().chain(own);
        let settings = settings.map(|(key, value)| (key.to_owned(), value));
        Ok(Self {
            id,
            process: None,
            volume,
            settings: settings.chain(overrides.iter().cloned()).collect(),
            log: File::create(out.join(format!("node-{id}.log")))?,
            is_paused: false,
            has_been_full: false,
        })
    }

    pub(super) fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// It serves, and has its vote.
    pub(super) fn ensure_ready(&self) -> Result<()> {
        self.get("ready").map(drop).with_context(|| format!("node {} is not ready", self.id))
    }

    /// As far as it knows.
    pub(super) fn ensure_undamaged(&self) -> Result<()> {
        let is_sound = self.get("metrics")?.lines().any(|it| it == "skidway_damaged_replicas 0");
        ensure!(is_sound, "node {} has damage that is not repaired", self.id);
        Ok(())
    }

    fn get(&self, path: &str) -> Result<String> {
        let request = ureq::get(format!("http://{}:9404/{path}", network::address(self.id)));
        let request = request.config().proxy(None).timeout_global(Some(Duration::from_secs(2)));
        Ok(request.build().call()?.body_mut().read_to_string()?)
    }

    pub(super) fn start(&mut self, skidway: &Skidway, network: &Network, cores: u8) -> Result<()> {
        let cores = [("skidway.cores".to_owned(), cores.to_string())];
        let mut command = skidway.serve(&[&cores[..], &self.settings].concat());
        let name = format!("node {}", self.id);
        self.process = Some(network.on(self.id, || Process::spawn(&name, &mut command, None))?);
        (self.is_paused, self.has_been_full) = (false, false);
        Ok(())
    }

    pub(super) fn set_paused(&mut self, is_paused: bool) -> Result<()> {
        self.is_paused = is_paused;
        let signal = if is_paused { Signal::STOP } else { Signal::CONT };
        self.process.iter().try_for_each(|process| process.signal(signal))
    }

    pub(super) fn kill(&mut self) -> Result<()> {
        let Some(mut process) = self.process.take() else { return Ok(()) };
        process.kill()?;
        Ok(writeln!(self.log, "{}", process.stderr()?)?)
    }

    /// Fails unless it exits with success.
    pub(super) fn stop(&mut self, patience: Duration) -> Result<()> {
        let process = self.process.as_mut().context("the node is not running")?;
        process.signal(Signal::TERM)?;
        process.wait(patience)?;
        self.kill()
    }

    /// Reports it once, if the process has ended by itself.
    pub(super) fn exit(&mut self) -> Result<Option<Event>> {
        let Some(Err(error)) = self.process.as_mut().map(Process::ensure_running) else {
            return Ok(None);
        };
        self.kill()?;
        let last_words = error.to_string();
        let is_disk_full = self.has_been_full && last_words.contains("No space left on device");
        Ok(Some(Event::Exit { node: self.id, is_disk_full, last_words }))
    }

    /// Kills it, and copies its files.
    pub(super) fn preserve(&mut self, out: &Path) -> Result<()> {
        self.kill()?;
        let mut copy = Command::new("cp");
        copy.args(["--archive", "--sparse=always", "--no-target-directory"]);
        // This must work after an interruption too.
        copy.arg(self.volume.log_dir()).arg(out.join(format!("node-{}", self.id))).status()?;
        Ok(())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        // For its log, which is of no use if that cannot be written.
        let _ = self.kill();
    }
}
