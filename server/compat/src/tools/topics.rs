//! `kafka-topics` and `kafka-log-dirs`.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Tools;
use crate::batches::now_ms;
use crate::inspect::{wait_for_partitions, wait_for_setting};
use crate::rig::refusal;

const TOPICS: &str = "TopicCommand";

pub(super) fn manages_a_topic(tools: &Tools<'_>) -> Result<()> {
    let (broker, name) = (tools.broker, tools.name);
    let create = "--create --topic NAME --partitions 2 --config segment.ms=1000000";
    tools.prints(TOPICS, create, &["Created topic NAME."])?;
    wait_for_partitions(broker, name, 2)?;
    wait_for_setting(broker, name, "segment.ms", "1000000")?;
    refusal(tools.run(TOPICS, create), &format!("Topic '{name}' already exists"))?;
    tools.prints(TOPICS, "--list", &["NAME"])?;

    tools.run(TOPICS, "--alter --topic NAME --partitions 3")?;
    wait_for_partitions(broker, name, 3)?;
    refusal(tools.run(TOPICS, "--alter --topic NAME --partitions 1"), "InvalidPartitions")?;
    let description = tools.run(TOPICS, "--describe --topic NAME")?;
    ensure!(
        tools.holds(&description, "PartitionCount: 3 ReplicationFactor: 1")
            && tools.holds(&description, "Topic: NAME Partition: 2 Leader: 1 Replicas: 1 Isr: 1")
            && description.contains("segment.ms=1000000"),
        "it is described as\n{description}"
    );

    tools.run(TOPICS, "--delete --topic NAME")?;
    wait_for_partitions(broker, name, 0)?;
    refusal(tools.run(TOPICS, "--describe --topic NAME"), "does not exist")
}

/// A size counts the batches, and neither padding nor reserved space.
pub(super) fn sizes_partitions(tools: &Tools<'_>) -> Result<()> {
    let topic = tools.topic_of(&[0, 0])?;
    let bytes =
        tools.append(&topic, 1, &[now_ms(); 700])? + tools.append(&topic, 1, &[now_ms()])?;

    let output = tools.run("LogDirsCommand", "--describe --topic-list NAME")?;
    let mut report: Value = serde_json::from_str(output.lines().last().context("no output")?)?;
    let partitions =
        report.pointer_mut("/brokers/0/logDirs/0/partitions").and_then(Value::as_array_mut);
    partitions.context("no partitions")?.sort_by_key(|entry| entry["partition"].to_string());

    let partition = |index, size| {
        let partition = format!("{}-{index}", tools.name);
        json!({"partition": partition, "size": size, "offsetLag": 0, "isFuture": false})
    };
    let partitions = [partition(0, 0), partition(1, bytes)];
    let dir = json!({"logDir": tools.broker.log_dir(), "error": null, "partitions": partitions});
    let expected = json!({"version": 1, "brokers": [{"broker": 1, "logDirs": [dir]}]});
    ensure!(report == expected, "expected {expected}\n but got {report}");
    Ok(())
}
