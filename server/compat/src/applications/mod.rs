//! The applications that rest on transactions, as their users run them.

mod connect;
mod mirror;
mod postgres;
mod registry;
mod rest;
mod streams;
mod transfers;
mod trio;

use std::process::Command;

use anyhow::Result;

use crate::Test;
use crate::rig::{Rig, run};

type Check = fn(&Rig) -> Result<()>;

const CHECKS: [(&str, Check); 5] = [
    ("streams", streams::counts_exactly_while_brokers_and_the_application_are_killed),
    ("transfers", transfers::keep_their_total_while_brokers_and_writers_are_killed),
    ("connect", connect::captures_changes_across_restarts_and_keeps_dead_letters),
    ("mirror", mirror::copies_records_settings_and_offsets_both_ways),
    ("registry", registry::keeps_its_schemas_and_rules_across_a_restart),
];

pub(crate) fn tests() -> impl Iterator<Item = Test> {
    CHECKS
        .into_iter()
        .map(|(name, check)| -> Test { (format!("applications::{name}"), Box::new(check)) })
}

/// Writes each line as a record.
fn write(brokers: &str, topic: &str, lines: &str) -> Result<()> {
    let mut kcat = Command::new("kcat");
    kcat.args(["-P", "-b", brokers, "-t", topic, "-X", "enable.idempotence=true"]);
    run("kcat", kcat.args(["-X", "sticky.partitioning.linger.ms=0"]), lines).map(drop)
}

/// A line for each record up to the last stable offsets, in kcat's `format`. A topic that does not
/// exist yet has none.
fn read_committed(brokers: &str, topic: &str, format: &str) -> Result<Vec<String>> {
    let mut kcat = Command::new("kcat");
    kcat.args(["-C", "-e", "-q", "-E", "-b", brokers, "-t", topic, "-f", &format!("{format}\n")]);
    kcat.args(["-X", "isolation.level=read_committed", "-X", "fetch.wait.max.ms=50"]);
    match run("kcat", &mut kcat, "") {
        Err(error) if error.to_string().contains("Unknown topic") => Ok(Vec::new()),
        output => Ok(output?.lines().map(str::to_owned).collect()),
    }
}
