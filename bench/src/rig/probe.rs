//! Watches the brokers' processes and files through a run, from outside.

use std::iter::Sum;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::load::Observer;
use crate::proc::{self, Proc};
use crate::progress::Progress;
use crate::results::Usage;
use crate::{Broker, disk};

/// A JVM is warm once its compilers take less than this share of a second.
const QUIET_COMPILERS: f64 = 0.05;
const MAX_WARM_UP: Duration = Duration::from_secs(40);

pub(super) struct Probe<'a> {
    nodes: &'a [Broker],
    progress: &'a Progress,
    /// None, unless the broker is a JVM.
    compilers: Vec<Proc>,
    warming: Option<Warming>,
    opened: Option<Totals>,
    /// One for each window that has closed.
    pub(super) usages: Vec<Usage>,
}

struct Warming {
    began: Instant,
    looked: Instant,
    compiler_cpu: Duration,
    is_quiet: bool,
}

struct Totals {
    cpu: Duration,
    compiler_cpu: Duration,
    disk_written_bytes: Option<u64>,
    stolen_ticks: (u64, u64),
}

impl<'a> Probe<'a> {
    pub(super) fn new(nodes: &'a [Broker], progress: &'a Progress) -> Result<Self> {
        let mut compilers = Vec::new();
        for node in nodes {
            compilers.extend(node.process.proc().threads("CompilerThre")?);
        }
        Ok(Self { nodes, progress, compilers, warming: None, opened: None, usages: Vec::new() })
    }

    fn compiler_cpu(&self) -> Duration {
        self.compilers.iter().filter_map(|thread| thread.cpu_time().ok()).sum()
    }

    fn sum<T: Sum>(&self, of: impl Fn(&Proc) -> Result<T>) -> Result<T> {
        self.nodes.iter().map(|node| of(&node.process.proc())).sum()
    }

    /// A directory on the drive that all the nodes share.
    fn drive(&self) -> PathBuf {
        self.nodes[0].log_dir()
    }

    fn totals(&self) -> Result<Totals> {
        Ok(Totals {
            cpu: self.sum(Proc::cpu_time)?,
            compiler_cpu: self.compiler_cpu(),
            disk_written_bytes: disk::written_bytes(&self.drive()),
            stolen_ticks: proc::stolen_ticks()?,
        })
    }
}

impl Observer for Probe<'_> {
    fn progress(&mut self, line: &str) {
        self.progress.show(line);
    }

    /// A backlog stands for one larger than memory, so the page cache may not keep it.
    fn backlog_written(&mut self) -> Result<()> {
        self.nodes.iter().try_for_each(|node| disk::evict_cached(&node.log_dir()))
    }

    fn is_warm(&mut self) -> Result<bool> {
        let (now, compiler_cpu) = (Instant::now(), self.compiler_cpu());
        let fresh = Warming { began: now, looked: now, compiler_cpu, is_quiet: false };
        let warming = self.warming.get_or_insert(fresh);
        let since = now - warming.looked;
        if since >= Duration::from_secs(1) {
            let share = compiler_cpu.saturating_sub(warming.compiler_cpu).div_duration_f64(since);
            let is_quiet = share < QUIET_COMPILERS;
            *warming = Warming { looked: now, compiler_cpu, is_quiet, ..*warming };
        }
        Ok(self.compilers.is_empty() || warming.is_quiet || now - warming.began > MAX_WARM_UP)
    }

    fn window_opens(&mut self) -> Result<()> {
        (self.warming, self.opened) = (None, Some(self.totals()?));
        Ok(())
    }

    fn window_closed(&mut self) -> Result<()> {
        let (first, last) = (self.opened.take().expect("the window is open"), self.totals()?);
        let written = last.disk_written_bytes.zip(first.disk_written_bytes);
        let stolen = last.stolen_ticks.0 - first.stolen_ticks.0;
        let ticks = last.stolen_ticks.1 - first.stolen_ticks.1;
        self.usages.push(Usage {
            cpu: last.cpu - first.cpu,
            compiler_cpu: last.compiler_cpu.saturating_sub(first.compiler_cpu),
            resident_bytes: self.sum(Proc::rss_bytes)?,
            disk_written_bytes: written.map(|(last, first)| last - first),
            stolen_share: stolen as f64 / ticks.max(1) as f64,
        });
        Ok(())
    }

    fn topic_deleted(&mut self) -> Result<()> {
        self.progress.show("waiting for the files to go");
        self.nodes.iter().try_for_each(Broker::wait_for_deletions)
    }
}
