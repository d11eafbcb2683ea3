//! The TLS and SASL settings that were given, with or without a listener's prefix.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use skidway_security::Properties;
use skidway_security::sasl::Mechanism;

use crate::report::Findings;
use crate::resolve::{Assignment, Values, parse};
use crate::source::Raw;
use crate::table::{self, Setting, Support, security};
use crate::value::Value;

const PREFIX: &str = "listener.name.";

#[derive(Default)]
pub(super) struct Given<'a> {
    /// By key, in lower case.
    texts: BTreeMap<String, String>,
    assignments: BTreeMap<String, &'a Assignment>,
    used: RefCell<BTreeSet<String>>,
}

impl<'a> Given<'a> {
    pub(super) fn new(values: &'a Values, findings: &mut Findings) -> Self {
        let mut given = Self::default();
        for assignment in &values.assignments {
            let name = assignment.setting.name;
            let (key, value) = if name.starts_with(PREFIX) {
                let key = assignment.key.to_ascii_lowercase();
                (key.clone(), prefixed(&key, assignment, findings))
            } else {
                let winner = security::of_a_connection(name).and(values.winner(name));
                let is_winner = winner.is_some_and(|winner| std::ptr::eq(winner, assignment));
                (name.to_owned(), is_winner.then(|| assignment.value.clone()))
            };
            if let Some(value) = value {
                given.texts.insert(key.clone(), value.exposed());
                given.assignments.insert(key, assignment);
            }
        }
        given
    }

    pub(super) fn of_listener(&self, name: &str) -> Properties<'_> {
        Properties::new(&self.texts, &self.used).of_listener(name)
    }

    pub(super) fn assignment(&self, key: &str) -> Option<&'a Assignment> {
        self.assignments.get(key).copied()
    }

    /// After a problem, some were not come to.
    pub(super) fn report_unused(&self, findings: &mut Findings) {
        let is_complete = !findings.has_problems();
        for (key, assignment) in &self.assignments {
            if is_complete && !self.used.borrow().contains(key) {
                let text = "No effect. No listener has a use for it, by its name, protocol and mechanisms.";
                findings.caution(assignment, text);
            }
        }
    }
}

/// Parses the value of `listener.name.LISTENER.[MECHANISM.]SETTING` as that setting's.
fn prefixed(key: &str, assignment: &Assignment, findings: &mut Findings) -> Option<Value> {
    let mut names =
        key[PREFIX.len()..].match_indices('.').map(|(at, _)| &key[PREFIX.len() + at + 1..]);
    let text = match names.find_map(table::find) {
        Some(setting) if security::of_a_connection(setting.name).is_some() => {
            let raw = Raw::Text(assignment.value.exposed());
            return parse(setting, &raw).map_err(|text| findings.refuse(assignment, text)).ok();
        }
        Some(Setting { support: Support::NoEffect(advice), .. }) => format!("No effect. {advice}"),
        Some(setting) => format!("No effect. `{}` holds for all listeners.", setting.name),
        None => {
            let rest = key[PREFIX.len()..].split_once('.').map_or("", |(_, rest)| rest);
            let after_mechanism =
                rest.split_once('.').filter(|(it, _)| Mechanism::named(it).is_some());
            match table::suggest(after_mechanism.map_or(rest, |(_, name)| name)) {
                Some(name) => format!("Unknown setting, ignored. Should it end in `{name}`?"),
                None => "Unknown setting, ignored. docs/settings.md lists them all.".to_owned(),
            }
        }
    };
    findings.caution(assignment, text);
    None
}
