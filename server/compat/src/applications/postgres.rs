//! A PostgreSQL server of the test's own, from Debian's package.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use skidway_bench::Process;
use tempfile::TempDir;

use crate::rig::{eventually, free_address, run};

pub(super) const USER: &str = "postgres";

/// It refuses to run as root.
const NOBODY: u32 = 65_534;

pub(super) struct Postgres {
    pub(super) address: SocketAddr,
    programs: PathBuf,
    /// Its other processes end when they find this one gone.
    process: Process,
    _home: TempDir,
}

impl Postgres {
    pub(super) fn start() -> Result<Self> {
        let versions =
            fs::read_dir("/usr/lib/postgresql")?.map(|entry| Ok(entry?.path().join("bin")));
        let programs = versions
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .filter(|it| it.join("initdb").exists())
            .max();
        let programs = programs.context("PostgreSQL is not installed")?;
        let (home, address) = (TempDir::new()?, free_address()?);
        let owner = Some(home.path().metadata()?.uid()).filter(|&own| own != 0).unwrap_or(NOBODY);
        chown(&home, Some(owner), None)?;
        let program = |name: &str| {
            let mut command = Command::new(programs.join(name));
            command.uid(owner).current_dir(&home).args(["-D", "data"]);
            command
        };
        run(
            "initdb",
            program("initdb").args(["--auth=trust", "--no-sync", "--username", USER]),
            "",
        )?;
        let settings = [
            format!("--listen_addresses={}", address.ip()),
            format!("--port={}", address.port()),
            "--unix_socket_directories=".into(),
            "--wal_level=logical".into(),
        ];
        let process = Process::spawn("PostgreSQL", program("postgres").args(settings), None)?;
        let mut postgres = Self { address, programs, process, _home: home };
        let ask = || postgres.process.ensure_running().map(|()| postgres.execute("").is_ok());
        eventually("PostgreSQL to serve", ask, |&serves| serves)?;
        Ok(postgres)
    }

    /// Each statement is a transaction.
    pub(super) fn execute(&self, sql: &str) -> Result<()> {
        let mut psql = Command::new(self.programs.join("psql"));
        psql.args([
            "--no-psqlrc",
            "--set=ON_ERROR_STOP=1",
            &format!("postgresql://{USER}@{}", self.address),
        ]);
        run("psql", &mut psql, sql).map(drop)
    }
}
