//! All that a run or a comparison measured. Reports are made from this alone.

use std::fmt;
use std::time::{Duration, SystemTime};

use clap::ValueEnum;
use hdrhistogram::Histogram;

use crate::disk::Ceiling;
use crate::workload::Workload;

#[derive(Clone, Debug, Default)]
pub struct Results {
    /// How they were obtained, as labelled facts: the command, the hardware, each broker's settings.
    pub method: Vec<(String, String)>,
    pub workloads: Vec<Workload>,
    /// One for each round of a comparison.
    pub ceilings: Vec<Ceiling>,
    pub trials: Vec<Trial>,
}

/// Trials that differ only in their round are repeats of one another.
#[derive(Clone, Debug)]
pub struct Trial {
    pub workload: String,
    /// `None` for a broker that someone else set up.
    pub mode: Option<Mode>,
    /// [`SKIDWAY`], [`KAFKA`], or else the address of a broker that someone else set up.
    pub broker: String,
    /// From 1.
    pub round: u32,
    /// Whether this is a step of a search, short of its result.
    pub is_probe: bool,
    pub outcome: Outcome,
    pub usage: Option<Usage>,
}

pub const SKIDWAY: &str = "Skidway";
pub const KAFKA: &str = "Kafka";

/// What an acknowledgement promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Mode {
    /// Both brokers sync within a second
    Timed,
    /// Both brokers sync before they acknowledge
    Synced,
    /// Nothing is set, so Skidway syncs before it acknowledges and Kafka never syncs
    Defaults,
}

impl Mode {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Timed => "timed",
            Self::Synced => "synced",
            Self::Defaults => "defaults",
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// What the clients saw in the measured window of one run at one rate.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// Records a second. `None` at full speed, where latency is mostly the time spent queuing.
    pub rate: Option<u64>,
    pub started: SystemTime,
    pub elapsed: Duration,
    /// Acknowledged within the window.
    pub produced: Volume,
    /// Read within the window, over all groups.
    pub consumed: Volume,
    /// All that the run has written, in or out of the window. Each came back once and in order,
    /// unless cleanup had removed it.
    pub verified_records: u64,
    /// False if the window acknowledged too few of its records, or some were never sent.
    pub kept_up: bool,
    /// Whether the disk budget ended the window early.
    pub cut_short: bool,
    /// What cleanup removed in the window, as a share of what was written in it. `None` if the
    /// workload expects no cleanup.
    pub removed_share: Option<f64>,
    /// From when a record was due until it was acknowledged.
    pub ack: Latencies,
    /// From when a record was due until a consumer had it. Empty with no consumers.
    pub end_to_end: Latencies,
    /// The load generator's CPU time.
    pub own_cpu: Duration,
    /// Why the load generator, and not the broker, may have set these figures.
    pub own_limit: Option<String>,
}

impl Outcome {
    /// Whether there was too little of the cleanup that the workload expects to disturb anything.
    pub fn lacks_cleanup(&self) -> bool {
        self.removed_share.is_some_and(|share| share < 0.5)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    pub records: u64,
    /// Of keys and values, before compression.
    pub bytes: u64,
}

/// In microseconds.
#[derive(Clone, Debug)]
pub struct Latencies {
    pub total: Histogram<u64>,
    /// End to end from the start of the window, each with its length. They add up to the total.
    pub intervals: Vec<(Duration, Histogram<u64>)>,
}

/// A quantile of latencies in microseconds, in milliseconds.
pub(crate) fn ms_at(micros: &Histogram<u64>, quantile: f64) -> f64 {
    micros.value_at_quantile(quantile) as f64 / 1000.0
}

/// What the broker's process used in the measured window.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub cpu: Duration,
    /// The part of that which a JVM spent compiling.
    pub compiler_cpu: Duration,
    /// At the end. It leaves out the page cache.
    pub resident_bytes: u64,
    /// By the drive's own count, if the directory is on one that has a count.
    pub disk_written_bytes: Option<u64>,
    /// The share of the machine's CPU time that its hypervisor gave to others.
    pub stolen_share: f64,
}
