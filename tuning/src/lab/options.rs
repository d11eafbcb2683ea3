//! The flags that say what to run and where, and the plan that they come to.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use clap::Args;
use skidway_bench::options::{Setting, setting};
use skidway_bench::workload::{Acks, Rate, Workload};

use crate::candidate::{Candidate, Choice, for_topic_setting};
use crate::search::knobs::KNOBS;

const WINDOWS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_secs(600);
const MIN_WARM_UP: Duration = Duration::from_millis(300);
/// Long enough for each partition to have made its first segment.
const WARM_UP_PER_PARTITION: Duration = Duration::from_micros(1500);
const LINGERS_IN_A_WINDOW: u32 = 10;

#[derive(Args, Debug)]
#[group(id = "lab")]
pub(crate) struct Options {
    /// A directory on the drive to measure; nothing in it is touched, and nothing is left
    #[arg(long)]
    pub(crate) dir: PathBuf,
    /// A new or empty directory for the results
    #[arg(long)]
    pub(crate) out: PathBuf,
    /// A built-in workload's name, a TOML file or an OpenMessaging YAML file
    #[arg(long, default_value = "steady")]
    pub(crate) workload: String,
    /// Changes a key of the workload, such as rate=50000; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting)]
    pub(crate) workload_set: Vec<Setting>,
    /// A setting of the broker that keeps this value in every run; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = Choice::parse_pair)]
    fix: Vec<Choice>,
    /// The measured time of each run [default: 2s, or a 150th of the budget]
    #[arg(long, value_parser = humantime::parse_duration)]
    window: Option<Duration>,
    /// The most to have on the drive at once. A window ends early to stay within it
    #[arg(long, default_value = "8GiB", value_name = "SIZE")]
    pub(crate) disk_budget: ByteSize,
}

pub(crate) struct Plan {
    /// With the warm-up and the duration of one run.
    pub(crate) workload: Workload,
    /// `None` at full speed.
    pub(crate) rate: Option<u64>,
    pub(crate) fixed: Vec<Choice>,
}

impl Options {
    pub(crate) fn plan(&self, usual_window: Duration) -> Result<Plan> {
        let is_timing = |(key, _): &Setting| matches!(key.trim(), "duration" | "warm_up");
        ensure!(!self.workload_set.iter().any(is_timing), "set the length of a run with --window");
        let mut workload = Workload::load(&self.workload, &self.workload_set)?;
        let rate = match &workload.rate {
            Rate::Max => None,
            Rate::Fixed(rates) if rates.len() == 1 => Some(rates[0]),
            _ => bail!("the workload must have one rate; add --workload-set rate=N, or rate=max"),
        };
        for (is_usable, why, change) in [
            (workload.replicas <= 1, "there is one broker", "replicas=1"),
            (!workload.tls, "the broker has no TLS", "tls=false"),
            (workload.acks != Acks::None, "acks=0 has no latency to measure", "acks=1"),
        ] {
            ensure!(is_usable, "{why}; add --workload-set {change}");
        }

        let window = self.window.unwrap_or(usual_window.max(workload.linger * LINGERS_IN_A_WINDOW));
        ensure!(WINDOWS.contains(&window), "--window must be from 100ms to 10m");
        workload.duration = window;
        workload.warm_up =
            MIN_WARM_UP.max(window / 4) + WARM_UP_PER_PARTITION * workload.partitions as u32;
        let fixed = self.fixed(&mut workload)?;
        Ok(Plan { workload, rate, fixed })
    }

    /// Records get half of the disk budget, and the journal must fit in the rest.
    pub(crate) fn check_room_for(&self, candidate: &Candidate) -> Result<()> {
        let journal = candidate.get("skidway.journal.bytes");
        let fits = journal.value.parse::<u64>()? <= self.disk_budget.0 / 2;
        ensure!(fits, "{journal} needs a --disk-budget of twice that or more");
        Ok(())
    }

    /// A topic's own setting hides the broker's, so those that would be searched become fixed.
    fn fixed(&self, workload: &mut Workload) -> Result<Vec<Choice>> {
        let is_knob = |key: &String, _: &mut String| {
            for_topic_setting(key).is_some_and(|setting| KNOBS.contains(&setting.name))
        };
        let mut fixed = self.fix.clone();
        for (key, value) in workload.topic_settings.extract_if(.., is_knob) {
            fixed.push(Choice::parse(&key, &value).context("in the workload's topic settings")?);
        }
        for (place, Choice { name, value }) in fixed.iter().enumerate() {
            let conflicts = |other: &Choice| other.name == *name && other.value != *value;
            ensure!(!fixed[..place].iter().any(conflicts), "{name} is fixed at two values");
        }
        Ok(fixed)
    }
}

impl Plan {
    /// Whether a change to this setting of the broker would reach the workload's topic.
    pub(crate) fn may_vary(&self, name: &str) -> bool {
        let mut hidden = self.workload.topic_settings.keys().filter_map(|it| for_topic_setting(it));
        self.fixed.iter().all(|it| it.name != name) && hidden.all(|it| it.name != name)
    }
}
