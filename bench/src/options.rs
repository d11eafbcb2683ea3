//! The flags that several commands share.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use clap::Args;

use crate::load::Target;
use crate::report::{self, Table, page};
use crate::results::Results;
use crate::workload::Workload;

pub type Setting = (String, String);

pub fn setting(text: &str) -> Result<Setting> {
    let (key, value) = text.split_once('=').context("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

#[derive(Args, Debug)]
pub(crate) struct Load {
    /// Changes a key of the workload, such as rate=50000; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = setting)]
    changes: Vec<Setting>,
    /// The most to have on disk at once. A window ends early to stay within it
    #[arg(long, default_value = "20GiB", value_name = "SIZE")]
    pub(crate) disk_budget: ByteSize,
    /// How long a broker may stay silent before the run fails
    #[arg(long, default_value = "30s", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

impl Load {
    pub(crate) fn workload(&self, name_or_path: &str) -> Result<Workload> {
        self.varied_workload(name_or_path, &[])
    }

    /// The user's changes come after these.
    pub(crate) fn varied_workload(&self, name: &str, changes: &[(&str, &str)]) -> Result<Workload> {
        let changes = changes.iter().map(|&(key, value)| (key.to_owned(), value.to_owned()));
        Workload::load(name, &changes.chain(self.changes.clone()).collect::<Vec<_>>())
    }

    pub(crate) fn target(&self, bootstrap: Vec<String>) -> Target {
        // The other half is for what a broker adds: preallocated space, indexes, a journal.
        let budget_bytes = self.disk_budget.0 / 2;
        Target { bootstrap, security: Arc::default(), budget_bytes, timeout: self.timeout }
    }
}

#[derive(Args, Debug)]
pub(crate) struct Output {
    /// Writes report.html, results.json and HDR interval logs to this directory
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Output {
    /// Fails now, and not after the run, if the directory cannot be made.
    pub(crate) fn prepare(&self) -> Result<()> {
        self.out.iter().try_for_each(|dir| {
            std::fs::create_dir_all(dir).with_context(|| format!("cannot create {dir:?}"))
        })
    }

    pub(crate) fn write(&self, results: &Results) -> Result<()> {
        println!("{}", report::terminal(results));
        self.out.iter().try_for_each(|dir| report::write(results, dir))
    }
}

#[derive(Args, Debug)]
pub(crate) struct Page {
    /// Rewrites this command's marked sections of a Markdown page
    #[arg(long = "page", value_name = "FILE")]
    pub(crate) path: Option<PathBuf>,
}

impl Page {
    /// Fails now, and not after the run, if the page lacks a section.
    pub(crate) fn check(&self, sections: &[&str]) -> Result<()> {
        self.path.iter().try_for_each(|path| page::check(path, sections))
    }

    /// Prints the table too.
    pub(crate) fn show(&self, section: &str, table: &Table) -> Result<()> {
        print!("{table}");
        self.path
            .iter()
            .try_for_each(|path| page::replace_section(path, section, &table.markdown()))
    }
}
