//! The brokers that the tests share. Each starts when a test first needs it.

use std::env;
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use skidway_bench::{Broker, Jvm, Kafka, Launch, Skidway};

/// The tests date their records in 1970, so retention must not get its first turn.
const NO_RETENTION: (&str, &str) = ("log.initial.task.delay.ms", "86400000");
/// So that requests cross between cores on any machine.
const TWO_CORES: (&str, &str) = ("skidway.cores", "2");

pub(crate) struct Rig {
    pub(crate) kafka: Kafka,
    /// Whether a second Kafka stands in for Skidway.
    pub(crate) control: bool,
    /// In the build directory, because `/tmp` may be a file system without O_DIRECT.
    dir: PathBuf,
    reference: OnceLock<Result<Broker>>,
    subject: OnceLock<Result<Broker>>,
}

impl Rig {
    pub(crate) fn new(control: bool) -> Result<Self> {
        let program = env::current_exe()?;
        let target = program.ancestors().nth(2).context("not in a build directory")?;
        Ok(Self {
            kafka: Kafka::fetch(Jvm::Light)?,
            control,
            dir: target.join("tmp"),
            reference: OnceLock::new(),
            subject: OnceLock::new(),
        })
    }

    /// The Kafka whose answers are the right ones.
    pub(crate) fn reference(&self) -> Result<&Broker> {
        started(self.reference.get_or_init(|| self.start_kafka()))
    }

    /// The broker under test.
    pub(crate) fn subject(&self) -> Result<&Broker> {
        started(self.subject.get_or_init(|| self.start_subject()))
    }

    /// Another broker under test, for a test that stops it.
    pub(crate) fn start_subject(&self) -> Result<Broker> {
        if self.control {
            return self.start_kafka();
        }
        Skidway::find()?.start(&self.launch(&[NO_RETENTION, TWO_CORES]))
    }

    fn start_kafka(&self) -> Result<Broker> {
        self.kafka.start(&self.launch(&[NO_RETENTION]))
    }

    fn launch(&self, settings: &[(&str, &str)]) -> Launch {
        let settings = settings.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        Launch { dir: self.dir.clone(), settings, cpu: None }
    }
}

fn started(broker: &Result<Broker>) -> Result<&Broker> {
    broker.as_ref().map_err(|error| anyhow!("{error:#}"))
}

/// Adds the end of the broker's log to an error, since the cause is often there.
pub(crate) fn with_log<T>(broker: &Broker, result: Result<T>) -> Result<T> {
    result.map_err(|error| anyhow!("{error:#}\n{}", broker.last_words()))
}
