//! The tools that write, read, find and delete records.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use skidway_bench::topic;
use tempfile::NamedTempFile;

use super::Tools;
use crate::batches::now_ms;
use crate::group::Group;
use crate::rig::{PATIENCE, run};

const GET_OFFSETS: &str = "GetOffsetShell";
const CONSUMER: &str = "consumer.ConsoleConsumer";

pub(super) fn gets_offsets(tools: &Tools<'_>) -> Result<()> {
    let (topic, now) = (tools.topic_of(&[0, 0])?, now_ms());
    tools.append(&topic, 0, &[now - 50, now - 30, now, now - 10])?;
    let at = |time: &str, offsets| {
        tools.prints(GET_OFFSETS, &format!("--topic NAME --time {time}"), &[offsets])
    };
    at("latest", "NAME:0:4 NAME:1:0")?;
    at("earliest", "NAME:0:0 NAME:1:0")?;
    at("max-timestamp", "NAME:0:2")?;
    at(&(now - 40).to_string(), "NAME:0:1")
}

pub(super) fn deletes_records(tools: &Tools<'_>) -> Result<()> {
    tools.topic_of(&[10, 4, 3])?;
    let below =
        |partition, offset| json!({"topic": tools.name, "partition": partition, "offset": offset});
    let file = NamedTempFile::new()?;
    let plan = json!({"version": 1, "partitions": [below(0, 7), below(1, -1), below(2, 4)]});
    fs::write(&file, plan.to_string())?;

    let outcomes = [
        "partition: NAME-0 low_watermark: 7",
        "partition: NAME-1 low_watermark: 4",
        "partition: NAME-2 error: org.apache.kafka.common.errors.OffsetOutOfRangeException:",
    ];
    let arguments = format!("--offset-json-file {}", file.path().display());
    tools.prints("DeleteRecordsCommand", &arguments, &outcomes)?;
    tools.prints(GET_OFFSETS, "--topic NAME --time earliest", &["NAME:0:7 NAME:1:4 NAME:2:0"])?;
    let first = "--topic NAME --partition 0 --offset earliest --max-messages 1 \
        --formatter-property print.offset=true";
    tools.prints(CONSUMER, first, &["Offset:7 v"])
}

/// The consumer commits what it printed, so a second run takes up where the first stopped.
pub(super) fn pass_between_consoles(tools: &Tools<'_>) -> Result<()> {
    tools.topic_of(&[0])?;
    let lines = ["a\tone\n", "b\ttwo words\n", "c\tthree\n"];
    let mut producer =
        tools.command("ConsoleProducer", "--topic NAME --reader-property parse.key=true");
    run("the producer", &mut producer, &lines.concat())?;

    let consumer = "--topic NAME --group NAME --from-beginning --formatter-property print.key=true";
    for lines in lines.chunks(2) {
        let output = tools.run(CONSUMER, &format!("{consumer} --max-messages {}", lines.len()))?;
        ensure!(output == lines.concat(), "expected {lines:?}, but it printed {output:?}");
    }
    Ok(())
}

pub(super) fn pass_between_perf_tools(tools: &Tools<'_>) -> Result<()> {
    let topic = tools.topic_of(&[0; 3])?;
    let producer = "--topic NAME --num-records 20000 --record-size 512 --throughput -1";
    tools.prints("ProducerPerformance", producer, &["20000 records sent,"])?;
    let stored = topic::records(&mut tools.connect()?, &topic, 0..3)?;
    ensure!(stored == Some(20_000), "the topic holds {stored:?} records");

    let timeout = PATIENCE.as_millis();
    let consumer = format!("--topic NAME --group NAME --num-records 20000 --timeout {timeout}");
    let output = tools.run("ConsumerPerformance", &consumer)?;
    let row: Vec<_> = output.lines().last().context("no output")?.split(", ").collect();
    // The third column is mebibytes, and the fifth records.
    ensure!(matches!(row[..], [_, _, "9.7656", _, "20000", ..]), "it printed\n{output}");
    let committed: i64 = Group::new(tools.broker.address(), tools.name).committed()?.values().sum();
    ensure!(committed == 20_000, "it committed {committed} records");
    Ok(())
}
