//! `KAFKA_*` variables, named as in Kafka's container images.

use std::env;
use std::ffi::OsString;
use std::process::Command;

use super::{Entry, Origin};
use crate::report::Findings;

const PREFIX: &str = "KAFKA_";

/// Keeps this process's variables from becoming the settings of a broker that it starts.
pub fn withhold_variables(broker: &mut Command) {
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            broker.env_remove(name);
        }
    }
}

pub(super) fn read(
    mut variables: Vec<(OsString, OsString)>,
    findings: &mut Findings,
) -> Vec<Entry> {
    variables.sort();
    let mut entries = Vec::new();
    for (variable, value) in &variables {
        let variable = variable.to_string_lossy();
        let Some(name) = variable.strip_prefix(PREFIX) else { continue };
        let origin = Origin::Environment { variable: variable.to_string() };
        match launcher_advice(name) {
            Some(advice) => findings.warn(origin, None, format!("No effect. {advice}")),
            None => entries.push(Entry::new(origin, &key(name), &value.to_string_lossy())),
        }
    }
    entries
}

fn key(name: &str) -> String {
    name.to_ascii_lowercase().replace('_', ".").replace("...", "-").replace("..", "_")
}

/// For the variables that Kafka's start scripts read, which name no setting.
fn launcher_advice(name: &str) -> Option<&'static str> {
    if name.contains("LOG4J") {
        Some("Use `skidway.log.level`.")
    } else if name.starts_with("JMX_") {
        Some("There is no JMX. Scrape `/metrics` at `skidway.http.listener`.")
    } else if name.ends_with("OPTS") {
        Some("There is no JVM. Use `skidway.memory.bytes` and `skidway.cores`.")
    } else {
        matches!(name, "HOME" | "VERSION").then_some("It describes an installation of Kafka.")
    }
}
