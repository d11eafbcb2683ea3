//! What one broker answered at each step of a scenario.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;

#[derive(Debug, Default)]
pub(crate) struct Transcript {
    pub(super) steps: Vec<Step>,
    /// The API key and version of each request whose answer is among the steps.
    pub(super) asked: BTreeSet<(i16, i16)>,
}

#[derive(Debug)]
pub(super) struct Step {
    pub(super) label: String,
    pub(super) version: i16,
    pub(super) answer: String,
}

/// Names a step that was taken at each of these versions.
pub(super) fn heading(label: &str, versions: RangeInclusive<i16>) -> String {
    match versions.into_inner() {
        (first, last) if first == last => format!("{label} (v{first})"),
        (first, last) => format!("{label} (v{first}-{last})"),
    }
}

impl fmt::Display for Transcript {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for run in self.steps.chunk_by(|a, b| (&a.label, &a.answer) == (&b.label, &b.answer)) {
            let (first, last) = (&run[0], &run[run.len() - 1]);
            let heading = heading(&first.label, first.version..=last.version);
            writeln!(out, "{heading}: {}", first.answer)?;
        }
        Ok(())
    }
}
