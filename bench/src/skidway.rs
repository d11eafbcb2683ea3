//! Finds the `skidway` binary and starts it on loopback.

use std::env;
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use rustix::process::{Signal, set_parent_process_death_signal};

use crate::broker::{Home, Starting};
use crate::options::Setting;
use crate::{Broker, Launch, Process, seats, tls};

#[derive(Debug)]
pub struct Skidway {
    binary: PathBuf,
    file: Option<PathBuf>,
    is_tied: bool,
}

impl Skidway {
    /// Looks beside this program, then on PATH.
    pub fn find() -> Result<Self> {
        let beside = env::current_exe()?.with_file_name("skidway");
        let path = env::var_os("PATH").unwrap_or_default();
        let on_path = env::split_paths(&path).map(|dir| dir.join("skidway"));
        let binary = [beside].into_iter().chain(on_path).find(|file| file.is_file()).context(
            "found no `skidway` beside this program or on PATH; run `cargo build --release`",
        )?;
        Ok(Self { binary, file: None, is_tied: false })
    }

    /// Its brokers read this settings file at every start.
    pub fn with_file(self, file: PathBuf) -> Self {
        Self { file: Some(file), ..self }
    }

    /// Its brokers die with the thread that last started them, however that ends.
    pub fn tied_to_thread(self) -> Self {
        Self { is_tied: true, ..self }
    }

    /// A single node, which needs no controller listener.
    pub fn start(&self, launch: &Launch) -> Result<Broker> {
        let mut broker = self.spawn(launch)?.answering_at(announced_address)?;
        let same_port = format!("listeners=PLAINTEXT://{}", broker.address());
        broker.command.args(["--override", &same_port]);
        Ok(broker)
    }

    /// Nodes 1 to `count`.
    pub fn start_cluster(&self, count: usize, launch: &Launch) -> Result<Vec<Broker>> {
        match count {
            1 if !tls::is_wanted(launch) => Ok(vec![self.start(launch)?]),
            _ => seats::fill(count, launch, |launch| self.spawn(launch)),
        }
    }

    fn spawn(&self, launch: &Launch) -> Result<Starting> {
        let home = Home::under(&launch.dir)?;
        let log_dir = home.log_dir().display().to_string();
        let own = [
            ("log.dirs", log_dir.as_str()),
            ("listeners", "PLAINTEXT://127.0.0.1:0"),
            ("skidway.http.listener", "127.0.0.1:0"),
        ];
        let own = own.into_iter().chain(launch.cpu.map(|_| ("skidway.cores", "1")));
        let own = own.map(|(key, value)| (key.to_owned(), value.to_owned()));
        let command = self.serve(&Vec::from_iter(own.chain(launch.settings.iter().cloned())));
        Starting::spawn("Skidway", command, launch.cpu, home)
    }

    /// Of two values for one key, the later holds.
    pub(crate) fn serve(&self, settings: &[Setting]) -> Command {
        let mut command = Command::new(&self.binary);
        command.arg("serve").args(&self.file);
        for (key, value) in settings {
            command.arg("--override").arg(format!("{key}={value}"));
        }
        // These are for the machine's own broker, and could even make this one join its cluster.
        skidway_config::withhold_variables(&mut command);
        if self.is_tied {
            let tie = || Ok(set_parent_process_death_signal(Some(Signal::KILL))?);
            // SAFETY: the closure makes one system call, and neither allocates nor locks.
            unsafe { command.pre_exec(tie) };
        }
        command
    }
}

fn announced_address(process: &Process) -> Result<Option<SocketAddr>> {
    let stdout = process.stdout()?;
    let ready = stdout.strip_prefix("ready kafka=").and_then(|rest| rest.split_once(' '));
    Ok(ready.map(|(address, _)| address.parse()).transpose()?)
}
