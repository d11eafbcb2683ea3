//! The brokers that the tests share. Each starts when a test first needs it.

use std::collections::BTreeMap;
use std::env;
use std::fmt::Debug;
use std::io::{Seek, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use skidway_bench::{Broker, Jvm, Kafka, Launch, Process, Skidway, wait};

/// What both brokers start with, unless a test gives another value.
const SETTINGS: &[(&str, &str)] = &[
    // The tests date their records in 1970, so retention must not get its first turn.
    ("log.initial.task.delay.ms", "86400000"),
    // Groups settle as soon as their members let them.
    ("group.initial.rebalance.delay.ms", "0"),
    ("group.consumer.assignment.interval.ms", "0"),
    ("group.consumer.heartbeat.interval.ms", "200"),
    ("group.consumer.min.heartbeat.interval.ms", "200"),
    ("transaction.abort.timed.out.transaction.cleanup.interval.ms", "200"),
];
/// So that requests cross between cores on any machine.
const TWO_CORES: (&str, &str) = ("skidway.cores", "2");

/// The programs in other languages.
pub(crate) const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/clients");

/// Only a hung program takes this long, however busy the machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Rig {
    pub(crate) kafka: Kafka,
    /// Whether a second Kafka stands in for Skidway.
    pub(crate) control: bool,
    /// Where `clients/install` puts what it fetches and builds.
    pub(crate) built: PathBuf,
    /// In the build directory, because `/tmp` may be a file system without O_DIRECT.
    pub(crate) dir: PathBuf,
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
            built: target.join("compat"),
            dir: target.join("tmp"),
            reference: OnceLock::new(),
            subject: OnceLock::new(),
        })
    }

    /// The Kafka whose answers are the right ones.
    pub(crate) fn reference(&self) -> Result<&Broker> {
        started(self.reference.get_or_init(|| self.start_reference(&[])))
    }

    /// The broker under test.
    pub(crate) fn subject(&self) -> Result<&Broker> {
        started(self.subject.get_or_init(|| self.start_subject(&[])))
    }

    /// Another Kafka, for a test that needs other settings.
    pub(crate) fn start_reference(&self, settings: &[(&str, &str)]) -> Result<Broker> {
        self.kafka.start(&self.launch(settings))
    }

    /// Another broker under test, for a test that stops it or needs other settings.
    pub(crate) fn start_subject(&self, settings: &[(&str, &str)]) -> Result<Broker> {
        if self.control {
            return self.start_reference(settings);
        }
        Skidway::find()?.start(&self.launch(&[&[TWO_CORES], settings].concat()))
    }

    /// Three nodes under test. A busy machine is not to pass for a dead node.
    pub(crate) fn start_cluster(&self) -> Result<Vec<Broker>> {
        self.start_cluster_with(&[("broker.session.timeout.ms", "60000")])
    }

    pub(crate) fn start_cluster_with(&self, settings: &[(&str, &str)]) -> Result<Vec<Broker>> {
        match self.control {
            true => self.kafka.start_cluster(3, &self.launch(settings)),
            false => {
                Skidway::find()?.start_cluster(3, &self.launch(&[&[TWO_CORES], settings].concat()))
            }
        }
    }

    /// `java` with the compiled programs of `clients/java` on its class path.
    pub(crate) fn java(&self, class: &str) -> Command {
        let (mut java, built) = (self.kafka.java(), self.built.display());
        java.env(
            "CLASSPATH",
            format!("{built}/classes:{}:{built}/streams/*", self.kafka.class_path()),
        );
        java.args(["-Dfile.encoding=UTF-8", class]);
        java
    }

    fn launch(&self, settings: &[(&str, &str)]) -> Launch {
        let settings: BTreeMap<_, _> = SETTINGS.iter().chain(settings).copied().collect();
        let settings =
            settings.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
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

/// Runs a program to a successful end, and returns what it printed.
pub(crate) fn run(name: &str, command: &mut Command, input: &str) -> Result<String> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    let mut process = Process::spawn(name, command.stdin(stdin), None)?;
    match process.wait(PATIENCE) {
        Ok(()) => process.stdout(),
        // A stack trace pushes the cause out of the last few lines.
        Err(error) => bail!("{:.2000}{:.2000}{error:#}", process.stdout()?, process.stderr()?),
    }
}

/// The program must have failed, and said this.
pub(crate) fn refusal(outcome: Result<String>, words: &str) -> Result<()> {
    match outcome {
        Ok(output) => bail!("expected a refusal with {words:?}, but it succeeded: {output}"),
        Err(error) if error.to_string().contains(words) => Ok(()),
        Err(error) => Err(error.context(format!("expected a refusal with {words:?}"))),
    }
}

/// Looks until it sees what is wanted. If it never does, the error shows the last thing seen.
pub(crate) fn eventually<T: Debug>(
    what: &str,
    mut look: impl FnMut() -> Result<T>,
    wanted: impl Fn(&T) -> bool,
) -> Result<T> {
    let mut last = None;
    let seen = wait::until(what, PATIENCE, || {
        last = Some(look()?);
        Ok(last.take_if(|seen| wanted(seen)))
    });
    seen.map_err(|error| anyhow!("{error:#}\nLast seen: {last:?}"))
}

pub(crate) fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
}
