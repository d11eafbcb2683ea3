//! Runs a client's program, one of those under `clients/`, as `PROGRAM VERB BROKER TOPIC ...`.
//!
//! | Verb and arguments | What it does |
//! |---|---|
//! | `produce CODEC` | Writes the [lines](super::line) on its standard input. |
//! | `consume GROUP NAME PROTOCOL` | Prints and commits records until its input ends, then leaves. |
//! | `create PARTITIONS KEY VALUE` | Creates the topic, with one setting. |
//! | `grow PARTITIONS` | Raises the partition count. |
//! | `configure KEY VALUE` | Changes a setting. |
//! | `describe KEY` | Prints the partition count and the setting's value. |
//! | `delete` | Deletes the topic. |
//!
//! A consumer's name is its client id, and its topic is a pattern if it starts with `^`.

use std::io::{self, PipeWriter};
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use skidway_bench::Process;
use skidway_storage::batch::Codec;

use super::line::Line;
use super::{Client, Protocol, kcat};
use crate::rig::{PATIENCE, Rig, SOURCES, run};

/// A client, pointed at one topic.
pub(super) struct Program<'a> {
    pub(super) rig: &'a Rig,
    pub(super) client: Client,
    pub(super) broker: SocketAddr,
    pub(super) topic: &'a str,
}

impl Program<'_> {
    /// Returns what it printed.
    pub(super) fn run(&self, verb: &str, arguments: &[&str]) -> Result<String> {
        run(verb, self.command(verb).args(arguments), "")
    }

    pub(super) fn produce(&self, codec: Codec, lines: &[Line]) -> Result<()> {
        if self.client == Client::Kcat {
            return kcat::produce(self, codec, lines);
        }
        let input: String = lines.iter().map(|line| line.text() + "\n").collect();
        run("the producer", self.command("produce").arg(codec.to_string()), &input).map(drop)
    }

    pub(super) fn consume(&self, group: &str, name: &str, protocol: Protocol) -> Result<Consumer> {
        if self.client == Client::Kcat {
            let mut kcat = kcat::consumer(self, group, name, protocol);
            return Ok(Consumer { process: Process::spawn(name, &mut kcat, None)?, input: None });
        }
        let (stdin, input) = io::pipe()?;
        let mut command = self.command("consume");
        command.args([group, name, protocol.name()]).stdin(stdin);
        Ok(Consumer { process: Process::spawn(name, &mut command, None)?, input: Some(input) })
    }

    fn command(&self, verb: &str) -> Command {
        let (built, sources) = (&self.rig.built, Path::new(SOURCES));
        let with = |mut command: Command, argument: &Path| {
            command.arg(argument);
            command
        };
        let go = |name: &str| with(Command::new(built.join("go-clients")), name.as_ref());
        let python = |file| with(Command::new(built.join("venv/bin/python")), &sources.join(file));
        let mut command = match self.client {
            Client::Java => self.rig.java("Client"),
            Client::ConfluentKafka => python("python/confluent.py"),
            Client::KafkaPython => python("python/kafka_python.py"),
            Client::FranzGo => go("franz-go"),
            Client::Sarama => go("sarama"),
            Client::KafkaGo => go("kafka-go"),
            Client::KafkaJs => with(Command::new("node"), &sources.join("node/dist/client.js")),
            Client::Kcat => unreachable!("kcat has flags of its own in place of verbs"),
        };
        command.args([verb, &self.broker.to_string(), self.topic]).env("PYTHONUTF8", "1");
        command
    }
}

/// A running member of a group.
pub(super) struct Consumer {
    process: Process,
    /// kcat reads none, and leaves on a signal.
    input: Option<PipeWriter>,
}

impl Consumer {
    pub(super) fn ensure_running(&mut self) -> Result<()> {
        self.process.ensure_running()
    }

    /// Returns every line that it read.
    pub(super) fn leave(mut self) -> Result<Vec<String>> {
        match self.input {
            Some(input) => drop(input),
            None => self.process.terminate(PATIENCE)?,
        }
        self.process.wait(PATIENCE)?;
        Ok(self.process.stdout()?.lines().map(str::to_owned).collect())
    }
}
