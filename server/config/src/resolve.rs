//! Finds each entry in the table, parses it, and decides which entries count.

use std::collections::HashMap;

use crate::address;
use crate::kind::{Dialect, Kind};
use crate::report::{Findings, subject};
use crate::source::{Entry, Origin, Raw};
use crate::table::{self, Setting, Support};
use crate::value::{HIDDEN, Lookup, Value, printable};

const MAX_LIST_ITEMS: usize = 256;
const QUOTES: [char; 4] = ['"', '\'', '“', '‘'];

/// A valid value that an operator gave to a setting.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub setting: &'static Setting,
    /// In the unit of `setting`, even if that stands in for another.
    pub value: Value,
    pub origin: Origin,
    pub(crate) key: String,
    misnamed: bool,
}

/// The node's settings: the assignments over the table's defaults.
#[derive(Debug, Default)]
pub(crate) struct Values {
    pub assignments: Vec<Assignment>,
    /// The settings that were given a bad value.
    broken: Vec<&'static str>,
}

pub(crate) fn resolve(entries: Vec<Entry>, findings: &mut Findings) -> Values {
    let last: HashMap<_, _> = entries.iter().map(|entry| (&entry.key, entry)).collect();
    let mut values = Values::default();
    let mut after_secret = false;
    for entry in &entries {
        let Some((setting, misnamed)) = table::recognise(&entry.key) else {
            let in_file = matches!(entry.origin, Origin::File { .. });
            report_unknown(entry, after_secret && in_file, findings);
            continue;
        };
        let is_secret = matches!(setting.kind, Kind::Secret);
        after_secret = is_secret;
        let last = last[&entry.key];
        if !std::ptr::eq(entry, last) {
            report_replaced(entry, last, findings);
            continue;
        }
        match parse(setting, &entry.value) {
            Ok(value) => {
                let (origin, key) = (entry.origin.clone(), entry.key.clone());
                values.assignments.push(Assignment { setting, value, origin, key, misnamed });
            }
            Err(why) => {
                let shown = if is_secret { HIDDEN.into() } else { entry.value.to_string() };
                findings.problem(entry.origin.clone(), Some(subject(&entry.key, shown)), why);
                values.broken.push(setting.principal());
            }
        }
    }
    for assignment in &values.assignments {
        report_assignment(assignment, &values, findings);
    }
    values
}

pub(crate) fn parse(setting: &Setting, raw: &Raw) -> Result<Value, String> {
    let parsed = match raw {
        Raw::Text(text) => setting.kind.parse(text, Dialect::Operator),
        Raw::Items(items) => {
            setting.kind.parse_items(items.iter().map(String::as_str), Dialect::Operator)
        }
    };
    let value = parsed.map_err(|_| {
        let is_quoted = raw.to_string().starts_with(QUOTES);
        let hint = if is_quoted { " Remove the quotes." } else { "" };
        format!("Expected {}.{hint}", setting.kind.expected())
    })?;
    let text = value.to_string();
    match setting.support {
        Support::NoEffect(_) => Ok(value),
        Support::Refused(why) if !value.is_empty() => Err(why.to_owned()),
        _ if matches!(&value, Value::List(items) if items.len() > MAX_LIST_ITEMS) => {
            Err(format!("Expected at most {MAX_LIST_ITEMS} items."))
        }
        _ if text.contains("${") || has_placeholder(&value) => {
            Err("Placeholders are not expanded. Use a KAFKA_* variable or --override.".to_owned())
        }
        _ if text.contains(char::REPLACEMENT_CHARACTER) => Err("Expected UTF-8.".to_owned()),
        _ if text.contains(char::is_control) => {
            Err(r"Expected no control characters. Write \\ for a backslash.".to_owned())
        }
        _ => Ok(value),
    }
}

/// A password may hold `${`, but one like `${file:/run/secret}` would be known to all.
fn has_placeholder(value: &Value) -> bool {
    let Value::Secret(secret) = value else { return false };
    let names_provider = |rest: &str| {
        rest.split_once(':')
            .is_some_and(|(name, rest)| address::is_name(name) && rest.contains('}'))
    };
    secret.expose().split("${").skip(1).any(names_provider)
}

/// Never shows the value, since the key may be a password's, misspelt.
fn report_unknown(entry: &Entry, after_secret: bool, findings: &mut Findings) {
    let Entry { origin, key, .. } = entry;
    let text = match table::suggest(key) {
        Some(name) => format!("Unknown setting, ignored. Did you mean `{name}`?"),
        // A key or password that runs over several lines reads as keys if a backslash is missing.
        None if after_secret && !key.contains('.') => {
            let text = "Unknown setting, ignored. Not shown, as it may continue the secret above.";
            return findings.warn(origin.clone(), None, text);
        }
        None if table::table().any(|setting| setting.name == key) => {
            "Only a topic has this setting, so it is ignored here.".to_owned()
        }
        None => "Unknown setting, ignored. docs/settings.md lists them all.".to_owned(),
    };
    findings.warn(origin.clone(), Some(printable(key)), text);
}

fn report_replaced(entry: &Entry, last: &Entry, findings: &mut Findings) {
    let (origin, key) = (entry.origin.clone(), Some(printable(&entry.key)));
    if matches!(last.origin, Origin::File { .. }) {
        findings.warn(origin, key, format!("Ignored, because {} sets it again.", last.origin));
    } else {
        findings.note(origin, key, format!("Overridden by {}.", last.origin));
    }
}

fn report_assignment(assignment: &Assignment, values: &Values, findings: &mut Findings) {
    let Assignment { setting, value, .. } = assignment;
    let winner = values.winner(setting.principal()).filter(|winner| {
        !setting.name.ends_with('*') && winner.principal_value() != assignment.principal_value()
    });
    let mut remarks = Vec::new();
    if let Some(Assignment { key, origin, .. }) = winner {
        remarks.push(format!("Ignored, because `{key}` at {origin} comes first."));
    } else {
        if assignment.misnamed {
            remarks.push(format!("Read as `{}`, which is the setting's name.", setting.name));
        }
        remarks.extend(match setting.support {
            Support::NoEffect(advice) => Some(format!("No effect. {advice}")),
            Support::Applied | Support::Refused(_) => stray_syntax(value).map(str::to_owned),
        });
    }
    if remarks.is_empty() {
        findings.applied(assignment);
    } else {
        findings.caution(assignment, remarks.join(" "));
    }
}

/// Free text keeps every character, as in Kafka, which is rarely what these mean.
fn stray_syntax(value: &Value) -> Option<&'static str> {
    let text = value.to_string();
    if text.contains(" #") || text.contains("\t#") {
        Some("The `#` and what follows are part of the value. Put a remark on its own line.")
    } else {
        text.starts_with(QUOTES).then_some("The quotes are part of the value.")
    }
}

impl Assignment {
    /// The value in the unit of the setting that it supplies. -1 means "no limit" in every unit.
    fn principal_value(&self) -> Value {
        match (&self.value, self.setting.stands_in) {
            (&Value::Integer(count @ 0..), Some(other)) => Value::Integer(count * other.factor),
            (value, _) => value.clone(),
        }
    }
}

impl Values {
    /// The assignment that gives a setting its value. As in Kafka, the name decides and the source
    /// does not. A name that Kafka would ignore comes last, so a file means the same to both.
    pub(crate) fn winner(&self, name: &str) -> Option<&Assignment> {
        self.candidates(name).first().copied()
    }

    /// The [winner](Self::winner), then those that it beat.
    pub(crate) fn candidates(&self, name: &str) -> Vec<&Assignment> {
        let given = self.assignments.iter().rev();
        let mut given: Vec<_> = given.filter(|given| given.setting.principal() == name).collect();
        given.sort_by_key(|given| {
            (given.misnamed, given.setting.stands_in.map(|other| other.factor))
        });
        given
    }

    /// Whether none of these fell back to its default because of a bad value.
    pub(crate) fn are_sound(&self, names: &[&str]) -> bool {
        !names.iter().any(|name| self.broken.contains(name))
    }
}

impl Lookup for Values {
    fn value(&self, name: &str) -> Option<Value> {
        let default = || table::find(name).expect("the name is in the table").default_value();
        self.winner(name).map(Assignment::principal_value).or_else(default)
    }
}
