//! A set of broker settings to try, and how a user names and reads one.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use serde::Serialize;
use skidway_config::{Finding, Kind, Setting, Sources, Support};

pub(crate) const FLUSH_MS: &str = "log.flush.interval.ms";
pub(crate) const FLUSH_MESSAGES: &str = "log.flush.interval.messages";

/// The lab's broker is a lone node on one core.
const THE_LABS_OWN: [&str; 3] = ["node.id", "broker.id", "skidway.cores"];

/// Holds only what differs from the defaults, so that equal settings compare equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Candidate(BTreeMap<&'static str, String>);

/// One setting with a valid value, spelled as the broker describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Choice {
    pub(crate) name: &'static str,
    pub(crate) value: String,
}

impl Candidate {
    pub(crate) fn with(&self, Choice { name, value }: &Choice) -> Self {
        let mut changed = self.0.clone();
        match default(name) == value {
            true => changed.remove(name),
            false => changed.insert(name, value.clone()),
        };
        Self(changed)
    }

    pub(crate) fn with_all<'a>(&self, choices: impl IntoIterator<Item = &'a Choice>) -> Self {
        choices.into_iter().fold(self.clone(), |so_far, choice| so_far.with(choice))
    }

    pub(crate) fn get(&self, name: &'static str) -> Choice {
        Choice::new(name, self.0.get(name).map_or(default(name), String::as_str))
    }

    /// The most that its settings let a power cut take.
    pub(crate) fn loss_bound_ms(&self) -> u64 {
        let [ms, messages] = [FLUSH_MS, FLUSH_MESSAGES].map(|name| self.get(name).value);
        if messages == "1" { 0 } else { ms.parse().expect("a choice is valid") }
    }

    pub(crate) fn changes_from(&self, base: &Self) -> Vec<Choice> {
        let names = self.0.keys().chain(base.0.keys().filter(|name| !self.0.contains_key(*name)));
        names.map(|name| self.get(name)).filter(|it| *it != base.get(it.name)).collect()
    }

    pub(crate) fn label(&self, base: &Self) -> String {
        match &self.changes_from(base)[..] {
            [] => "the defaults".to_owned(),
            changes => Vec::from_iter(changes.iter().map(Choice::to_string)).join(", "),
        }
    }

    pub(crate) fn toml(&self) -> String {
        self.changes_from(&Self::default()).iter().map(|it| it.toml() + "\n").collect()
    }
}

impl Choice {
    pub(crate) fn new(name: &'static str, value: impl Display) -> Self {
        Self { name, value: value.to_string() }
    }

    /// Takes a broker's name for a setting or a topic's, and any value that the broker would.
    pub(crate) fn parse(key: &str, value: &str) -> Result<Self> {
        let name = for_topic_setting(key.trim()).map_or(key.trim(), |setting| setting.name);
        let sources = Sources { overrides: vec![format!("{name}={value}")], ..Sources::default() };
        let loaded = match skidway_config::load(sources) {
            Ok(loaded) => loaded,
            Err(refusal) => bail!(reasons(refusal.problems())),
        };
        let given = loaded.settings.assignments().first();
        let given = given.filter(|given| given.setting.support == Support::Applied);
        let given = given.with_context(|| reasons(loaded.report.warnings()))?;
        // Anything else might name a file or an address, which are not the tuner's to touch.
        let is_plain = matches!(
            given.setting.kind,
            Kind::Boolean | Kind::Integer(_) | Kind::Double | Kind::Ratio | Kind::Choice(_)
        );
        ensure!(
            is_plain && !THE_LABS_OWN.contains(&given.setting.name),
            "`{}` cannot be set here: the broker is a lone node on one core, \
             and takes only numbers, switches and choices",
            given.setting.name
        );
        Ok(Self::new(given.setting.name, &given.value))
    }

    pub(crate) fn parse_pair(text: &str) -> Result<Self> {
        let (key, value) = text.split_once('=').context("expected KEY=VALUE")?;
        Self::parse(key, value)
    }

    /// The value, for a person.
    pub(crate) fn shown(&self) -> String {
        match self.value.parse::<u64>() {
            Ok(count) if count == i64::MAX as u64 => "no limit".to_owned(),
            Ok(bytes) if self.name.ends_with(".bytes") && bytes.is_multiple_of(1024) => {
                let shown = ByteSize(bytes).to_string().replace(".0 ", " ");
                // Rounding could make two values look the same.
                if shown.parse() == Ok(ByteSize(bytes)) { shown } else { self.value.clone() }
            }
            _ if self.value.is_empty() => "not set".to_owned(),
            _ => self.value.clone(),
        }
    }

    pub(crate) fn toml(&self) -> String {
        let Self { name, value } = self;
        let is_bare = value.parse::<i64>().is_ok() || value.parse::<bool>().is_ok();
        if is_bare { format!("{name} = {value}") } else { format!("{name} = {value:?}") }
    }
}

impl Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, self.shown())
    }
}

/// The broker's setting that gives topics their default for this one.
pub(crate) fn for_topic_setting(name: &str) -> Option<&'static Setting> {
    skidway_config::table().find(|it| it.topic_name() == Some(name) && it.name != name)
}

fn default(name: &str) -> &'static str {
    static DEFAULTS: LazyLock<BTreeMap<&str, &str>> = LazyLock::new(|| {
        skidway_config::table()
            .filter_map(|setting| Some((setting.name, setting.default?)))
            .collect()
    });
    DEFAULTS.get(name).copied().unwrap_or_default()
}

/// Without their origin, which would name a flag that the user never typed.
fn reasons<'a>(findings: impl Iterator<Item = &'a Finding>) -> String {
    let lines = findings.map(Finding::to_string);
    let reason = |line: String| line.split_once(": ").map_or(&*line, |it| it.1).to_owned();
    Vec::from_iter(lines.map(reason)).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_taken_under_either_name_and_in_any_unit() {
        let wanted = Choice::new("log.segment.bytes", 64 << 20);
        for text in
            ["log.segment.bytes=67108864", "segment.bytes=64MiB", " segment.bytes = 64 MiB "]
        {
            assert_eq!(Choice::parse_pair(text).unwrap(), wanted, "{text}");
        }
        assert_eq!(wanted.to_string(), "log.segment.bytes=64 MiB");
        assert_eq!(Choice::new("log.segment.bytes", (64 << 20) + 1024).shown(), "67109888");
    }

    #[test]
    fn what_cannot_be_tried_is_refused_with_its_cause() {
        for (text, wanted) in [
            ("log.segment.byte=1", "log.segment.bytes"),
            ("log.segment.bytes=1", "1048576"),
            ("num.io.threads=8", "thread pools"),
            ("log.dirs=/var/lib/skidway", "`log.dirs` cannot be set here"),
            ("skidway.audit.log=/etc/passwd", "cannot be set here"),
            ("skidway.cores=4", "cannot be set here"),
            ("flush.ms", "KEY=VALUE"),
            ("flush.ms=", "log.flush.interval.ms"),
        ] {
            let error = Choice::parse_pair(text).unwrap_err().to_string();
            assert!(error.contains(wanted) && !error.contains("--override"), "{text}: {error}");
        }
    }

    #[test]
    fn a_value_set_back_to_its_default_leaves_no_trace() {
        let timed = Candidate::default().with(&Choice::new(FLUSH_MS, 50));
        assert_eq!(timed.with(&Choice::new(FLUSH_MS, 0)), Candidate::default());
        assert_eq!(Candidate::default().label(&timed), "log.flush.interval.ms=0");
        assert_eq!(timed.loss_bound_ms(), 50);
        assert_eq!(timed.with(&Choice::new(FLUSH_MESSAGES, 1)).loss_bound_ms(), 0);
    }
}
