//! Kafka's own command-line tools, checked by what they print and by what they change.

mod acls;
mod cluster;
mod configs;
mod groups;
mod records;
mod topics;
mod transactions;

use std::process::Command;

use anyhow::{Result, ensure};
use skidway_bench::{Broker, topic};
use skidway_client::{Connection, Topic};
use skidway_storage::batch::Codec;

use crate::Test;
use crate::batches::{at_times, now_ms};
use crate::rig::{self, Rig, eventually, with_log};

type Check = fn(&Tools<'_>) -> Result<()>;

const CHECKS: &[(&str, Check)] = &[
    ("topics", topics::manages_a_topic),
    ("acls", acls::adds_lists_and_removes),
    ("log_dirs", topics::sizes_partitions),
    ("configs::topic", configs::of_a_topic),
    ("configs::broker", |tools| tools.on_own_broker(configs::of_a_broker)),
    ("configs::broker_logger", |tools| tools.on_own_broker(configs::of_a_logger)),
    ("consumer_groups::describe::classic", |tools| groups::describes(tools, "Classic", "range")),
    ("consumer_groups::describe::consumer", |tools| {
        groups::describes(tools, "Consumer", "uniform")
    }),
    ("consumer_groups::reset", groups::resets_offsets),
    ("consumer_groups::delete", groups::deletes_offsets_and_groups),
    ("cluster::reassign", cluster::reassigns_and_shows_the_quorum),
    ("cluster::rolling_restart", cluster::produces_through_a_rolling_restart),
    ("transactions", |tools| tools.on_own_broker(transactions::finds_and_aborts_a_hanging_one)),
    ("get_offsets", records::gets_offsets),
    ("delete_records", records::deletes_records),
    ("console", records::pass_between_consoles),
    ("perf", records::pass_between_perf_tools),
];

pub(crate) fn tests() -> impl Iterator<Item = Test> {
    CHECKS.iter().map(|&(name, check)| -> Test {
        let test_name = format!("tools::{name}");
        let name = test_name.replace("::", "-").replace('_', "-");
        let test = move |rig: &Rig| {
            let broker = rig.subject()?;
            with_log(broker, check(&Tools { rig, broker, name: &name }))
        };
        (test_name, Box::new(test))
    })
}

/// The tools, pointed at one broker.
struct Tools<'a> {
    rig: &'a Rig,
    broker: &'a Broker,
    /// Of the test's topic and its group. `NAME` stands for it in arguments and in output.
    name: &'a str,
}

impl Tools<'_> {
    fn on_own_broker(&self, check: Check) -> Result<()> {
        let broker = self.rig.start_subject(&[])?;
        with_log(&broker, check(&Tools { broker: &broker, ..*self }))
    }

    fn command(&self, tool: &str, arguments: &str) -> Command {
        let mut command = self.rig.kafka.tool(tool);
        command.args(["--bootstrap-server", &self.broker.address().to_string()]);
        command.args(arguments.replace("NAME", self.name).split_whitespace());
        command
    }

    fn run(&self, tool: &str, arguments: &str) -> Result<String> {
        // The arguments stay out of the error, where they could pass for the tool's own words.
        rig::run(tool, &mut self.command(tool, arguments), "")
    }

    /// Runs a tool, whose output must hold each phrase, however it is spaced.
    fn prints(&self, tool: &str, arguments: &str, phrases: &[&str]) -> Result<()> {
        let output = self.run(tool, arguments)?;
        for phrase in phrases {
            ensure!(self.holds(&output, phrase), "{arguments}: expected {phrase:?} in\n{output}");
        }
        Ok(())
    }

    /// For after a change, since Kafka answers before it has applied one.
    fn soon_prints(&self, tool: &str, arguments: &str, phrase: &str) -> Result<()> {
        let output = || self.run(tool, arguments);
        eventually(&format!("{phrase:?}"), output, |output| self.holds(output, phrase)).map(drop)
    }

    fn holds(&self, output: &str, phrase: &str) -> bool {
        let words =
            |text: &str| format!(" {} ", text.split_whitespace().collect::<Vec<_>>().join(" "));
        words(output).contains(&words(&phrase.replace("NAME", self.name)))
    }

    fn connect(&self) -> Result<Connection> {
        Ok(Connection::connect(self.broker.address())?)
    }

    /// Creates the test's topic, with this many records in each partition.
    fn topic_of(&self, records: &[usize]) -> Result<Topic> {
        let topic = topic::create(&mut self.connect()?, self.name, records.len().try_into()?, &[])?;
        for (&count, partition) in records.iter().zip(0..).filter(|&(&count, _)| count > 0) {
            self.append(&topic, partition, &vec![now_ms(); count])?;
        }
        Ok(topic)
    }

    /// Appends a record at each of these times, and returns the size of their batch.
    fn append(&self, topic: &Topic, partition: i32, times: &[i64]) -> Result<usize> {
        let batch = at_times(Codec::None, times);
        topic::append(&mut self.connect()?, topic, partition, batch.clone())?;
        Ok(batch.len())
    }
}
