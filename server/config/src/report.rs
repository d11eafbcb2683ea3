//! What became of each entry, in words for an operator. No secret gets this far.

use std::fmt;

use crate::listeners::Listener;
use crate::resolve::{Assignment, Values};
use crate::settings::Settings;
use crate::source::Origin;
use crate::value::printable;

/// One line about one entry: `origin: key=value: text`.
#[derive(Clone, Debug)]
pub struct Finding {
    severity: Severity,
    origin: Origin,
    subject: Option<String>,
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Severity {
    Applied,
    Note,
    Warning,
    Problem,
}

/// What each key does here. It displays as lines, with no line break after the last.
#[derive(Clone, Debug)]
pub struct Report {
    findings: Vec<Finding>,
    summary: Vec<String>,
}

/// Every reason why a broker cannot start. It displays with the warnings of the same run.
#[derive(Clone, Debug)]
pub struct Refusal {
    findings: Vec<Finding>,
}

#[derive(Debug, Default)]
pub(crate) struct Findings(Vec<Finding>);

pub(crate) fn subject(key: &str, value: impl fmt::Display) -> String {
    format!("{}={}", printable(key), printable(&value.to_string()))
}

impl Findings {
    pub(crate) fn note(&mut self, origin: Origin, subject: Option<String>, text: String) {
        self.0.push(Finding { severity: Severity::Note, origin, subject, text });
    }

    pub(crate) fn warn(
        &mut self,
        origin: Origin,
        subject: Option<String>,
        text: impl Into<String>,
    ) {
        self.0.push(Finding { severity: Severity::Warning, origin, subject, text: text.into() });
    }

    pub(crate) fn problem(&mut self, origin: Origin, subject: Option<String>, text: String) {
        self.0.push(Finding { severity: Severity::Problem, origin, subject, text });
    }

    pub(crate) fn unreadable(&mut self, origin: Origin, text: impl Into<String>) {
        self.problem(origin, None, text.into());
    }

    pub(crate) fn applied(&mut self, assignment: &Assignment) {
        self.about(assignment, Severity::Applied, "Applied.".to_owned());
    }

    pub(crate) fn caution(&mut self, assignment: &Assignment, text: impl Into<String>) {
        self.about(assignment, Severity::Warning, text.into());
    }

    pub(crate) fn refuse(&mut self, assignment: &Assignment, text: impl Into<String>) {
        self.about(assignment, Severity::Problem, text.into());
    }

    /// Refuses the first of these settings that was given. The defaults agree, so one was.
    pub(crate) fn refuse_any(&mut self, values: &Values, names: &[&str], text: impl Into<String>) {
        let given = names.iter().find_map(|name| values.winner(name));
        self.refuse(given.expect("the defaults are consistent"), text);
    }

    fn about(&mut self, assignment: &Assignment, severity: Severity, text: String) {
        let subject = Some(subject(&assignment.key, &assignment.value));
        self.0.push(Finding { severity, origin: assignment.origin.clone(), subject, text });
    }

    pub(crate) fn has_problems(&self) -> bool {
        self.0.iter().any(|finding| finding.severity == Severity::Problem)
    }

    pub(crate) fn into_report(self, settings: &Settings) -> Report {
        let dirs = settings.log_dirs.iter().map(|dir| printable(&dir.to_string_lossy()));
        let dirs = dirs.collect::<Vec<_>>().join(", ");
        let mut summary = vec![format!("Node {} keeps its data in {dirs}.", settings.node_id)];
        summary.extend(settings.listeners.iter().chain(&settings.quorum.listener).map(
            |listener| {
                let Listener { name, bind, advertised, .. } = listener;
                format!("{name} listens on {bind}, advertised as {advertised}.")
            },
        ));
        summary.extend(settings.security.exposures.iter().cloned());
        Report { findings: self.in_order(), summary }
    }

    pub(crate) fn into_refusal(self) -> Refusal {
        Refusal { findings: self.in_order() }
    }

    fn in_order(mut self) -> Vec<Finding> {
        // "Applied" is said before the settings are checked against each other, and gives way.
        self.0
            .sort_by_key(|finding| (finding.origin.clone(), finding.severity == Severity::Applied));
        self.0.dedup_by(|next, kept| {
            next.severity == Severity::Applied
                && (&next.origin, &next.subject) == (&kept.origin, &kept.subject)
        });
        self.0
    }
}

fn of(findings: &[Finding], severity: Severity) -> impl Iterator<Item = &Finding> {
    findings.iter().filter(move |finding| finding.severity == severity)
}

impl Report {
    /// What a starting broker should log.
    pub fn warnings(&self) -> impl Iterator<Item = &Finding> {
        of(&self.findings, Severity::Warning)
    }
}

impl Refusal {
    pub fn problems(&self) -> impl Iterator<Item = &Finding> {
        of(&self.findings, Severity::Problem)
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Finding> {
        of(&self.findings, Severity::Warning)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { origin, subject, text, .. } = self;
        match subject {
            Some(subject) => write!(f, "{origin}: {subject}: {text}"),
            None => write!(f, "{origin}: {text}"),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for finding in &self.findings {
            let label = if finding.severity == Severity::Warning { "warning" } else { "ok" };
            writeln!(f, "{label:7}  {finding}")?;
        }
        f.write_str(&self.summary.join("\n"))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the settings cannot be used")?;
        self.problems().try_for_each(|problem| write!(f, "\nerror    {problem}"))?;
        self.warnings().try_for_each(|warning| write!(f, "\nwarning  {warning}"))
    }
}

impl std::error::Error for Refusal {}
