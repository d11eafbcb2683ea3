//! A running broker of either kind. Dropping it kills it and removes its data.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use kafka_protocol::messages::ApiVersionsRequest;
use skidway_client::Connection;
use tempfile::TempDir;

use crate::load::TOPIC_PREFIX;
use crate::{Process, wait};

/// Enough for a JVM to start or stop on a busy machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(180);

/// How to start a broker.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The broker's files go into a new directory under this one.
    pub dir: PathBuf,
    /// These take precedence over the launcher's own.
    pub settings: Vec<(String, String)>,
    pub cpu: Option<usize>,
}

#[derive(Debug)]
pub struct Broker {
    // Dropped first, so that nothing writes to the directory while it is being removed.
    pub(crate) process: Process,
    home: Home,
    name: &'static str,
    /// Starts it again, at the same address.
    pub(crate) command: Command,
    cpu: Option<usize>,
    address: SocketAddr,
    pub(crate) tls_address: Option<SocketAddr>,
    time_to_first_answer: Duration,
}

/// A broker that has been launched. A node of a cluster answers only once the others run too.
pub(crate) struct Starting {
    process: Process,
    home: Home,
    name: &'static str,
    command: Command,
    cpu: Option<usize>,
    launched: Instant,
}

impl Starting {
    pub(crate) fn spawn(
        name: &'static str,
        mut command: Command,
        cpu: Option<usize>,
        home: Home,
    ) -> Result<Self> {
        let launched = Instant::now();
        let process = Process::spawn(name, &mut command, cpu)?;
        Ok(Self { process, home, name, command, cpu, launched })
    }

    /// Waits for its first answer. `address` is asked until it knows where.
    pub(crate) fn answering_at(
        self,
        address: impl Fn(&Process) -> Result<Option<SocketAddr>>,
    ) -> Result<Broker> {
        let Self { mut process, home, name, command, cpu, launched } = self;
        let address = first_answer(name, &mut process, address)?;
        let time_to_first_answer = launched.elapsed();
        Ok(Broker {
            process,
            home,
            name,
            command,
            cpu,
            address,
            tls_address: None,
            time_to_first_answer,
        })
    }
}

impl Broker {
    /// Kills it with SIGKILL, and restarts it.
    pub fn crash_and_restart(&mut self) -> Result<()> {
        self.crash()?;
        self.restart()
    }

    pub fn crash(&mut self) -> Result<()> {
        self.process.ensure_running()?;
        self.process.kill()
    }

    /// Starts it on the same data and port, and waits for its first answer.
    pub fn restart(&mut self) -> Result<()> {
        let launched = Instant::now();
        self.process = Process::spawn(self.name, &mut self.command, self.cpu)?;
        first_answer(self.name, &mut self.process, |_| Ok(Some(self.address)))?;
        self.time_to_first_answer = launched.elapsed();
        Ok(())
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where Skidway has served its metrics since its last start.
    pub fn metrics_url(&self) -> Result<String> {
        wait::until("Skidway's HTTP address", PATIENCE, || {
            let announced = self.process.stdout()?;
            let address = announced.split_once("http=").and_then(|it| it.1.strip_suffix('\n'));
            Ok(address.map(|address| format!("http://{address}/metrics")))
        })
    }

    pub fn log_dir(&self) -> PathBuf {
        self.home.log_dir()
    }

    /// From the last launch of the process to its first answer to ApiVersions.
    pub fn time_to_first_answer(&self) -> Duration {
        self.time_to_first_answer
    }

    /// Leaves no work for the disk from a run's topic that the next run would pay for.
    pub fn wait_for_deletions(&self) -> Result<()> {
        wait::until("the topic's files to be removed", PATIENCE, || {
            let mut names = fs::read_dir(self.log_dir())?.flatten().map(|it| it.file_name());
            Ok((!names.any(|name| name.to_string_lossy().contains(TOPIC_PREFIX))).then_some(()))
        })?;
        Ok(rustix::fs::syncfs(fs::File::open(self.log_dir())?)?)
    }

    /// The end of its log, for an error message.
    pub fn last_words(&self) -> String {
        self.process.last_words()
    }

    /// Waits until this program is interrupted, and fails if the broker exits first.
    pub fn supervise(&mut self) -> Result<()> {
        let ended = wait::until("", Duration::MAX, || self.process.ensure_running().map(|()| None));
        if wait::interrupted() { Ok(()) } else { ended }
    }

    /// Stops the broker cleanly, and keeps its data until it is dropped.
    pub fn stop(&mut self) -> Result<()> {
        self.process.terminate(PATIENCE)
    }
}

fn first_answer(
    name: &str,
    process: &mut Process,
    address: impl Fn(&Process) -> Result<Option<SocketAddr>>,
) -> Result<SocketAddr> {
    wait::until(&format!("{name} to answer"), PATIENCE, || {
        process.ensure_running()?;
        Ok(address(process)?.filter(|&address| answers(address)))
    })
}

fn answers(address: SocketAddr) -> bool {
    let request = ApiVersionsRequest::default();
    Connection::connect(address).and_then(|mut broker| broker.call(0, &request)).is_ok()
}

/// A directory that lasts as long as its owner.
#[derive(Debug)]
pub(crate) struct Home(TempDir);

impl Home {
    pub(crate) fn under(parent: &Path) -> Result<Self> {
        fs::create_dir_all(parent)
            .and_then(|()| TempDir::with_prefix_in("skidway-bench-", parent))
            .map(Self)
            .with_context(|| format!("cannot create a directory in {}", parent.display()))
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn log_dir(&self) -> PathBuf {
        self.path().join("data")
    }
}
