//! `kafka-configs`.

use anyhow::{Result, ensure};

use super::Tools;
use crate::batches::now_ms;
use crate::inspect::wait_for_setting;
use crate::rig::{eventually, refusal};

const CONFIGS: &str = "ConfigCommand";
const WEEK_MS: &str = "604800000";

pub(super) fn of_a_topic(tools: &Tools<'_>) -> Result<()> {
    let topic = tools.topic_of(&[0])?;
    let alter = "--alter --topic NAME --add-config max.message.bytes=500,cleanup.policy=[delete]";
    tools.prints(CONFIGS, alter, &["Completed updating config for topic NAME."])?;
    let large_batch = || Ok(tools.append(&topic, 0, &[now_ms(); 100]));
    eventually("a large batch to be refused", large_batch, |outcome| {
        outcome.as_ref().is_err_and(|error| error.to_string().contains("MessageTooLarge"))
    })
    .map(drop)?;

    let invalid = "--alter --topic NAME --add-config max.message.bytes=900,retention.ms=soon";
    refusal(tools.run(CONFIGS, invalid), "retention.ms")?;
    let changed = "max.message.bytes=500 sensitive=false synonyms={\
        DYNAMIC_TOPIC_CONFIG:max.message.bytes=500, DEFAULT_CONFIG:message.max.bytes=1048588}";
    tools.prints(CONFIGS, "--describe --topic NAME", &[changed, "cleanup.policy=delete"])?;
    let default = "segment.bytes=1073741824 sensitive=false \
        synonyms={DEFAULT_CONFIG:log.segment.bytes=1073741824}";
    tools.prints(CONFIGS, "--describe --all --topic NAME", &[changed, default])?;

    tools.run(CONFIGS, "--alter --topic NAME --delete-config max.message.bytes")?;
    eventually("a large batch to be accepted", large_batch, Result::is_ok).map(drop)
}

/// A topic takes the broker's own value, then the cluster's default, then the built-in one.
pub(super) fn of_a_broker(tools: &Tools<'_>) -> Result<()> {
    tools.topic_of(&[0])?;
    let alter = |arguments: &str, inherited| {
        tools.prints(CONFIGS, &format!("--alter {arguments}"), &["Completed updating"])?;
        wait_for_setting(tools.broker, tools.name, "retention.ms", inherited)
    };
    alter("--broker-defaults --add-config log.retention.ms=5000000", "5000000")?;
    alter("--broker 1 --add-config log.retention.ms=6000000", "6000000")?;

    let default = "Default configs for brokers in the cluster are: log.retention.ms=5000000 \
        sensitive=false synonyms={DYNAMIC_DEFAULT_BROKER_CONFIG:log.retention.ms=5000000}";
    let own = "log.retention.ms=6000000 sensitive=false synonyms={\
        DYNAMIC_BROKER_CONFIG:log.retention.ms=6000000, \
        DYNAMIC_DEFAULT_BROKER_CONFIG:log.retention.ms=5000000,";
    let fixed = "group.initial.rebalance.delay.ms=0 sensitive=false synonyms={\
        STATIC_BROKER_CONFIG:group.initial.rebalance.delay.ms=0, \
        DEFAULT_CONFIG:group.initial.rebalance.delay.ms=3000}";
    tools.prints(CONFIGS, "--describe --entity-type brokers", &[own, default])?;
    tools.prints(CONFIGS, "--describe --all --broker 1", &[own, fixed, "num.partitions=1"])?;
    refusal(tools.run(CONFIGS, "--alter --broker 1 --add-config node.id=2"), "node.id")?;

    alter("--broker 1 --delete-config log.retention.ms", "5000000")?;
    alter("--broker-defaults --delete-config log.retention.ms", WEEK_MS)
}

pub(super) fn of_a_logger(tools: &Tools<'_>) -> Result<()> {
    let describe = "--describe --broker-logger 1";
    let before = tools.run(CONFIGS, describe)?;
    ensure!(before.contains("root=") && !before.contains("root=WARN"), "at first:\n{before}");

    let done = "Completed updating config for broker-logger 1.";
    tools.prints(CONFIGS, "--alter --broker-logger 1 --add-config root=WARN", &[done])?;
    refusal(tools.run(CONFIGS, "--alter --broker-logger 1 --add-config root=LOUD"), "LOUD")?;
    tools.prints(CONFIGS, describe, &["root=WARN sensitive=false synonyms={}"])?;
    tools.prints(CONFIGS, "--describe --all --broker-logger 1", &["root=WARN"])
}
