//! What the kernel has counted for a process, and for the machine.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

/// A process's or a thread's directory under `/proc`.
#[derive(Clone, Debug)]
pub(crate) struct Proc(PathBuf);

impl Proc {
    pub(crate) fn of(pid: u32) -> Self {
        Self(format!("/proc/{pid}").into())
    }

    /// User and system time of all its threads, past and present.
    pub(crate) fn cpu_time(&self) -> Result<Duration> {
        let ticks = self.stat(14)? + self.stat(15)?;
        Ok(Duration::from_secs(ticks) / u32::try_from(rustix::param::clock_ticks_per_second())?)
    }

    pub(crate) fn rss_bytes(&self) -> Result<u64> {
        Ok(self.stat(24)? * rustix::param::page_size() as u64)
    }

    pub(crate) fn peak_rss_bytes(&self) -> Result<u64> {
        Ok(self.count("status", "VmHWM")? * 1024)
    }

    /// What it has sent to drives.
    pub(crate) fn written_bytes(&self) -> Result<u64> {
        self.count("io", "write_bytes")
    }

    pub(crate) fn open_files(&self) -> Result<usize> {
        Ok(fs::read_dir(self.0.join("fd"))?.count())
    }

    pub(crate) fn sockets(&self) -> Result<usize> {
        // A descriptor may be closed at any moment.
        let entries = fs::read_dir(self.0.join("fd"))?.flatten();
        let targets = entries.filter_map(|entry| fs::read_link(entry.path()).ok());
        Ok(targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count())
    }

    pub(crate) fn id(&self) -> String {
        self.0.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Those whose names contain `part`, in order of name.
    pub(crate) fn threads(&self, part: &str) -> Result<Vec<Self>> {
        let mut threads = Vec::new();
        for entry in fs::read_dir(self.0.join("task"))? {
            let path = entry?.path();
            // A thread may end at any moment.
            let name = fs::read_to_string(path.join("comm")).ok();
            threads.extend(name.filter(|name| name.contains(part)).map(|name| (name, path)));
        }
        threads.sort();
        Ok(threads.into_iter().map(|(_, path)| Self(path)).collect())
    }

    /// The number after a label in one of its files, less any unit.
    fn count(&self, file: &str, label: &str) -> Result<u64> {
        let value = labelled(&self.0.join(file).to_string_lossy(), label);
        let value = value.with_context(|| format!("no {label} in {:?}", self.0.join(file)))?;
        Ok(value.trim_end_matches(" kB").parse()?)
    }

    /// A field of `stat`, numbered as in proc(5).
    fn stat(&self, field: usize) -> Result<u64> {
        let stat = fs::read_to_string(self.0.join("stat"))?;
        // The second field is the program's name, which may itself hold spaces and brackets.
        let value = stat.rsplit_once(") ").and_then(|(_, rest)| rest.split(' ').nth(field - 3));
        Ok(value.with_context(|| format!("no field {field} in {stat:?}"))?.parse()?)
    }
}

/// Over all CPUs since the machine started: the ticks that a hypervisor took, and all ticks.
pub(crate) fn stolen_ticks() -> Result<(u64, u64)> {
    let stat = fs::read_to_string("/proc/stat")?;
    // The eighth figure is the stolen time. Those after it are counted in the first two already.
    let ticks = stat.split_whitespace().skip(1).take(8).map(str::parse);
    let ticks = ticks.collect::<Result<Vec<u64>, _>>()?;
    Ok((*ticks.last().context("/proc/stat is empty")?, ticks.iter().sum()))
}

/// The value of the first line of a file such as `/proc/cpuinfo` that has this label.
pub(crate) fn labelled(file: &str, label: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let mut lines = text.lines().filter_map(|line| line.split_once(':'));
    lines.find(|(found, _)| found.trim() == label).map(|(_, value)| value.trim().to_owned())
}
