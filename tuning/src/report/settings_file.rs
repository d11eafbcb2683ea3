//! `server.toml`: every searched setting, with the reason for its value.

use skidway_bench::report::wrap;

use super::{Method, verdict};
use crate::candidate::Candidate;
use crate::search::Findings;
use crate::search::knobs::KNOBS;

const FIXED: &str = "Fixed by --fix or by the workload, and not searched.";

/// Each setting's name and its reason.
pub(super) fn reasons(method: &Method, found: &Findings) -> Vec<(&'static str, String)> {
    let set = found.defaults.changes_from(&Candidate::default());
    let others = set.iter().map(|it| it.name).filter(|name| !KNOBS.contains(name));
    let reason = |name| match method.fixed.contains(&name) {
        true => (name, FIXED.to_owned()),
        false => (name, verdict::reason(found, name)),
    };
    KNOBS.into_iter().chain(others).map(reason).collect()
}

pub(super) fn text(method: &Method, found: &Findings) -> String {
    let workload = &method.workload;
    let mut head = vec![
        format!("Chosen by skidway-tune for one core, on {}.", method.drive),
        format!("The workload was {}: {}.", workload.name, workload.summary()),
    ];
    head.extend(verdict::summary(found));
    head.push("Add log.dirs, and the rest of your settings.".to_owned());

    let mut blocks = vec![String::from_iter(head.iter().map(|it| comment(it)))];
    for (name, reason) in reasons(method, found) {
        blocks.push(format!("{}{}\n", comment(&reason), found.recommended().get(name).toml()));
    }
    blocks.join("\n")
}

fn comment(text: &str) -> String {
    wrap(text).lines().map(|line| format!("# {line}\n")).collect()
}
