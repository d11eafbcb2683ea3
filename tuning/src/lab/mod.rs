//! Runs candidates on a real broker, in a folder of its own that goes when the lab is dropped.
//!
//! The broker has one CPU and the load another. Every run starts the broker afresh, on a settings
//! file like the one that the user gets, and has a new topic.

mod display;
mod options;
mod probe;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use skidway_bench::disk::{self, Survey};
use skidway_bench::load::Target;
use skidway_bench::process::{on_cpu, two_cpus};
use skidway_bench::results::Outcome;
use skidway_bench::workload::{Cleanup, Workload};
use skidway_bench::{Broker, Launch, Skidway, wait};
use tempfile::TempDir;

use self::display::Display;
pub(crate) use self::options::{Options, Plan};
use self::probe::Probe;
use crate::candidate::Candidate;
use crate::reading::Reading;

const MIN_DISK_BUDGET: ByteSize = ByteSize::gib(1);
const MAX_SURVEY_BYTES: u64 = 2 << 30;
/// A broker that is silent for this long has stalled.
const TIMEOUT: Duration = Duration::from_secs(60);

/// In the run that times a roll, each partition rolls at this age, early in the window.
const ROLL_AGE: Duration = Duration::from_millis(250);
const ROLL_WARM_UP: Duration = Duration::from_millis(150);
const ROLL_WINDOW: Duration = Duration::from_millis(300);
/// Thousands that all rolled at once would say little of one roll.
const MAX_ROLLING_PARTITIONS: usize = 16;

pub(crate) struct RealLab {
    // Dropped first, so that nothing writes to the folder while it is being removed.
    broker: Option<Broker>,
    folder: TempDir,
    skidway: Skidway,
    settings_file: PathBuf,
    workload: Workload,
    disk_budget: u64,
    pub(crate) broker_cpu: usize,
    pub(crate) load_cpu: usize,
    pub(crate) display: Display,
}

impl RealLab {
    pub(crate) fn open(options: &Options, plan: &Plan) -> Result<Self> {
        let (Options { dir, disk_budget, .. }, (broker_cpu, load_cpu)) = (options, two_cpus()?);
        let skidway = Skidway::find()?;
        ensure!(dir.is_dir(), "--dir {dir:?} is not a directory");
        ensure!(*disk_budget >= MIN_DISK_BUDGET, "--disk-budget must be {MIN_DISK_BUDGET} or more");
        // Twice, so that a broker on the same drive is never left short.
        let (free, needed) = (disk::free_bytes(dir)?, disk_budget.0.saturating_mul(2));
        ensure!(
            free >= needed,
            "{dir:?} has {} free, and needs twice the --disk-budget of {disk_budget}",
            ByteSize(free)
        );
        // `log.dirs` is a list, so the broker would take such a path for two, outside the folder.
        ensure!(!path_text(dir)?.contains(','), "--dir {dir:?} has a comma in its path");
        let folder = TempDir::with_prefix_in("skidway-tune-", dir)
            .with_context(|| format!("cannot create a folder in {dir:?}"))?;
        let settings_file = folder.path().join("candidate.toml");
        Ok(Self {
            broker: None,
            skidway: skidway.with_file(settings_file.clone()).tied_to_thread(),
            folder,
            settings_file,
            workload: plan.workload.clone(),
            disk_budget: disk_budget.0,
            broker_cpu,
            load_cpu,
            display: Display::default(),
        })
    }

    pub(crate) fn survey(&mut self, time: Duration) -> Result<Survey> {
        self.display.begin("measuring the drive".to_owned());
        Survey::measure(self.folder.path(), self.disk_budget.min(MAX_SURVEY_BYTES), time)
    }

    /// `task` names the run for the user.
    pub(crate) fn measure(
        &mut self,
        task: String,
        candidate: &Candidate,
        with_roll: bool,
    ) -> Result<Reading> {
        self.display.begin(task.clone());
        let reading = self.restart(candidate).and_then(|()| self.take_reading(with_roll));
        // A terminal's Ctrl-C stops the broker too, so any error may be its doing.
        ensure!(reading.is_ok() || !wait::interrupted(), "interrupted");
        let reading = reading.with_context(|| {
            let last_words = self.broker.as_ref().map(Broker::last_words).unwrap_or_default();
            format!("{task} failed. {last_words}")
        })?;
        self.display.keep(&reading);
        Ok(reading)
    }

    fn restart(&mut self, candidate: &Candidate) -> Result<()> {
        // A file with nothing in it would be refused.
        fs::write(&self.settings_file, format!("node.id = 1\n{}", candidate.toml()))?;
        if let Some(broker) = &mut self.broker {
            return broker.stop().and_then(|()| broker.restart());
        }
        let (dir, cpu) = (self.folder.path().to_owned(), Some(self.broker_cpu));
        self.broker = Some(self.skidway.start(&Launch { dir, settings: Vec::new(), cpu })?);
        Ok(())
    }

    fn take_reading(&mut self, with_roll: bool) -> Result<Reading> {
        let workload = self.workload.clone();
        let partitions = Some(workload.partitions as i32);
        let mut reading =
            self.offer(&workload, partitions, |probe, outcome| probe.reading(outcome))?;
        if with_roll {
            reading.roll_stall_ms = self.offer(&rolling(workload), None, |probe, outcome| {
                Ok((probe.rolls() > 0).then(|| outcome.ack.total.max() as f64 / 1e3))
            })?;
        }
        Ok(reading)
    }

    fn offer<T>(
        &mut self,
        workload: &Workload,
        partitions_to_recover: Option<i32>,
        read: impl FnOnce(&Probe, &Outcome) -> Result<T>,
    ) -> Result<T> {
        let broker = self.broker.as_mut().expect("it has been started");
        let target = Target {
            bootstrap: vec![broker.address().to_string()],
            security: Arc::default(),
            // The other half is for what a broker adds: preallocated space, indexes, a journal.
            budget_bytes: self.disk_budget / 2,
            timeout: TIMEOUT,
        };
        let mut probe = Probe::new(broker, &self.display, partitions_to_recover)?;
        let mut outcomes = on_cpu(self.load_cpu, || target.run(workload, &mut probe))??;
        read(&probe, &outcomes.pop().expect("there is one rate").0)
    }
}

/// The same load, briefly, on segments that roll by age.
fn rolling(workload: Workload) -> Workload {
    Workload {
        partitions: workload.partitions.min(MAX_ROLLING_PARTITIONS),
        consumers: workload.consumers.min(MAX_ROLLING_PARTITIONS),
        topic_settings: [("segment.ms".to_owned(), ROLL_AGE.as_millis().to_string())].into(),
        cleanup: Cleanup::None,
        backlog_bytes: 0,
        warm_up: ROLL_WARM_UP,
        duration: ROLL_WINDOW,
        ..workload
    }
}

fn path_text(dir: &Path) -> Result<String> {
    let whole = std::path::absolute(dir)?.into_os_string().into_string();
    whole.ok().with_context(|| format!("--dir {dir:?} is not UTF-8"))
}
