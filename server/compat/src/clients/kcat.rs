//! kcat, whose flags stand in for the verbs of a [`Program`].

use std::process::Command;

use anyhow::{Result, ensure};
use skidway_bench::topic;
use skidway_storage::batch::Codec;

use super::line::{self, Line};
use super::program::Program;
use super::{Protocol, Session};
use crate::rig::run;

const AS_LINES: [&str; 4] = ["-X", "check.crcs=true", "-f", r"%p\t%o\t%k\t%s\t%h\n"];

fn kcat(program: &Program<'_>, arguments: &[&str]) -> Command {
    let mut command = Command::new("kcat");
    command.args(["-b", &program.broker.to_string(), "-Z"]).args(arguments);
    command
}

/// kcat writes to one partition a run, and takes an empty field for null.
pub(super) fn produce(program: &Program<'_>, codec: Codec, lines: &[Line]) -> Result<()> {
    for lines in lines.chunk_by(|a, b| a.partition == b.partition) {
        let (codec, partition) = (codec.to_string(), lines[0].partition.to_string());
        let mut kcat = kcat(program, &["-P", "-t", program.topic, "-p", &partition]);
        kcat.args(["-K", "\t", "-z", &codec]);
        kcat.args(line::headers().map(|(name, value)| format!("-H{name}={value}")));
        let fields = |line: &Line| {
            [&line.key, &line.value].map(|field| field.clone().unwrap_or_default()).join("\t")
        };
        run("kcat", &mut kcat, &lines.iter().map(|line| fields(line) + "\n").collect::<String>())?;
    }
    Ok(())
}

pub(super) fn consumer(
    program: &Program<'_>,
    group: &str,
    name: &str,
    protocol: Protocol,
) -> Command {
    let mut kcat = kcat(program, &["-G", group]);
    kcat.args(AS_LINES).arg(format!("-Xclient.id={name}"));
    kcat.args(["-Xauto.offset.reset=earliest", "-Xheartbeat.interval.ms=200"]);
    if protocol == Protocol::Cooperative {
        kcat.arg("-Xpartition.assignment.strategy=cooperative-sticky");
    }
    kcat.args(["-Xauto.commit.interval.ms=100", program.topic]);
    kcat
}

/// kcat changes no topic, but it lists them, looks up offsets and reads without a group.
pub(super) fn inspects_a_topic(session: &Session<'_>) -> Result<()> {
    let (name, mut connection) = (&session.name, session.connect()?);
    let topic = topic::create(&mut connection, name, 2, &[])?;
    let line = |offset| Line { partition: 1, offset, key: None, value: Some(format!("v{offset}")) };
    let lines = [0, 1, 2].map(line);
    topic::append(&mut connection, &topic, 1, line::batch(&lines))?;
    let output = |arguments: &[&str]| run("kcat", &mut kcat(&session.program(), arguments), "");

    let listing = output(&["-L"])?;
    let entry = format!(
        "  topic \"{name}\" with 2 partitions:\n    partition 0, leader 1, replicas: 1, isrs: 1\n"
    );
    ensure!(listing.contains(&entry), "expected\n{entry}in\n{listing}");
    let end = output(&["-Q", "-t", &format!("{name}:1:-1")])?;
    ensure!(end == format!("{name} [1] offset 3\n"), "the end offset reads {end}");
    let last_two = output(&[&["-C", "-t", name, "-o", "-2", "-e"], &AS_LINES[..]].concat())?;
    line::expect(&lines[1..], last_two.lines().map(str::to_owned).collect())
}
