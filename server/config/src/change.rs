//! A client's change to settings. It is read as strictly as Kafka reads it, and refused in Kafka's
//! terms.

use std::collections::HashSet;
use std::path::Path;

use crate::kind::{Dialect, Kind, Mismatch, Width};
use crate::live::{LiveSettings, Overrides, Reach, layer};
use crate::table::{self, Setting, Support};
use crate::value::{Lookup, Value, printable};

/// To one topic, one broker or all brokers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    /// Whether the settings that it does not name go back to their defaults.
    pub replaces_all: bool,
    pub edits: Vec<(String, Edit)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    Set(String),
    Delete,
    /// Adds those of these items that a list lacks. One that is not set starts from what it inherits.
    Append(String),
    Subtract(String),
}

/// A client's text in one is cut short and escaped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingError {
    #[error("Unknown topic config name: {name}")]
    UnknownForTopic { name: String },
    #[error("Unknown broker config name: {name}")]
    UnknownForBroker { name: String },
    #[error("Cannot update {name} dynamically. {advice}")]
    ReadOnly { name: &'static str, advice: String },
    #[error("Cannot append to or subtract from {name}, which is not a list")]
    NotAList { name: String },
    #[error("Invalid value {value} for configuration {name}: {reason}")]
    Invalid { name: String, value: String, reason: String },
}

impl SettingError {
    pub(crate) fn invalid(name: &str, value: &str, reason: &str) -> Self {
        Self::Invalid { name: name.to_owned(), value: printable(value), reason: reason.to_owned() }
    }
}

impl LiveSettings {
    /// What a topic that has set `current` has set after `change`.
    pub fn change_topic(
        &self,
        current: &Overrides,
        change: Change,
    ) -> Result<Overrides, SettingError> {
        let defaults = &self.topic_defaults;
        let next =
            change.apply(current, |name| Ok((defaults.setting(name)?, defaults.value(name))))?;
        self.check_topic(&next)?;
        self.check_untiering(current, &next).map(|()| next)
    }

    /// The same for brokers. `current` is what these settings were made with for that `reach`.
    pub fn change_broker(
        &self,
        reach: Reach,
        current: &Overrides,
        change: Change,
    ) -> Result<Overrides, SettingError> {
        let next = change.apply(current, |name| {
            let setting = live_setting(name)?;
            let inherited = match reach {
                Reach::ThisBroker => self.value(setting),
                Reach::AllBrokers => self.node.value(name),
            };
            Ok((setting, inherited))
        })?;
        for (name, text) in &next {
            parse(live_setting(name)?, name, text)?;
        }
        let (own, shared) = match reach {
            Reach::ThisBroker => (layer(&next), self.shared.clone()),
            Reach::AllBrokers => (Default::default(), layer(&next)),
        };
        Self::from_layers(self.node.clone(), own, shared).check_broker(reach, &next).map(|()| next)
    }

    /// The rules that a start applies to the node's file, for the settings that `set` names.
    fn check_broker(&self, reach: Reach, set: &Overrides) -> Result<(), SettingError> {
        let topic = self.topic(&Overrides::new());
        let refuse = |name, reason| match set.get(name) {
            Some(value) => Err(SettingError::invalid(name, value, reason)),
            None => Ok(()),
        };
        if topic.retention_ms == Some(0) {
            refuse("log.retention.ms", "Value must be at least 1, or -1 for no limit")?;
        }
        if topic.min_compaction_lag_ms > topic.max_compaction_lag_ms {
            let reason = "The minimum compaction lag must be no more than the maximum";
            refuse("log.cleaner.min.compaction.lag.ms", reason)?;
            refuse("log.cleaner.max.compaction.lag.ms", reason)?;
        }
        let (cordon, dirs) = ("cordoned.log.dirs", self.node.list("log.dirs"));
        let cordoned = set.get(cordon).map_or("", |cordoned| cordoned.trim());
        let is_known = |item| dirs.iter().any(|dir| Path::new(dir) == Path::new(item));
        if reach == Reach::AllBrokers {
            refuse(cordon, "It can be set only for one broker at a time")?;
        } else if cordoned != "*" && !items(cordoned).all(is_known) {
            refuse(cordon, "Each item must be one of log.dirs, unless * stands alone")?;
        }
        Ok(())
    }
}

impl Change {
    /// `find` gives a setting, and the value that it has when it is not set here.
    fn apply(
        self,
        current: &Overrides,
        find: impl Fn(&str) -> Result<(&'static Setting, Option<Value>), SettingError>,
    ) -> Result<Overrides, SettingError> {
        let mut next = if self.replaces_all { Overrides::new() } else { current.clone() };
        for (name, edit) in self.edits {
            let before = next.remove(&name);
            let list = || match find(&name)? {
                (Setting { kind: Kind::List(_), .. }, inherited) => {
                    Ok(before.or(inherited.map(|value| value.to_string())).unwrap_or_default())
                }
                _ => Err(SettingError::NotAList { name: name.clone() }),
            };
            let text = match edit {
                Edit::Delete => continue,
                Edit::Set(text) => find(&name).map(|_| text)?,
                Edit::Append(more) => distinct(items(&list()?).chain(items(&more)), HashSet::new()),
                Edit::Subtract(gone) => distinct(items(&list()?), items(&gone).collect()),
            };
            next.insert(name, text);
        }
        Ok(next)
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// A list that has each of `items` once, unless it is to be left out.
fn distinct<'a>(items: impl Iterator<Item = &'a str>, mut left_out: HashSet<&'a str>) -> String {
    items.filter(|item| left_out.insert(item)).collect::<Vec<_>>().join(",")
}

/// The node's setting of this name, if a client may change it.
pub(crate) fn live_setting(name: &str) -> Result<&'static Setting, SettingError> {
    let unknown = || SettingError::UnknownForBroker { name: printable(name) };
    let family = || table::recognise(name).map(|(it, _)| it).filter(|it| it.name.ends_with('*'));
    let setting = table::find(name).or_else(family).ok_or_else(unknown)?;
    let principal = table::find(setting.principal()).filter(|principal| principal.live);
    let advice = match (setting.support, principal) {
        _ if setting.live => return Ok(setting),
        (Support::NoEffect(advice), _) => format!("It has no effect here. {advice}"),
        (Support::Refused(advice), _) => advice.to_owned(),
        (Support::Applied, Some(principal)) => format!("Set {} instead.", principal.name),
        (Support::Applied, None) if name.contains("store.") => {
            "Replace the file instead: the broker takes it up within seconds.".to_owned()
        }
        (Support::Applied, None) => "It is read when the broker starts.".to_owned(),
    };
    Err(SettingError::ReadOnly { name: setting.name, advice })
}

/// `name` is the one that the client used for `setting`.
pub(crate) fn parse(setting: &Setting, name: &str, text: &str) -> Result<Value, SettingError> {
    let invalid = |mismatch| SettingError::invalid(name, text, &reason(&setting.kind, mismatch));
    setting.kind.parse(text, Dialect::Kafka).map_err(invalid)
}

fn reason(kind: &Kind, mismatch: Mismatch) -> String {
    match (mismatch, kind) {
        (Mismatch::Below(min), _) => format!("Value must be at least {min}"),
        (Mismatch::Above(max), _) => format!("Value must be no more than {max}"),
        (_, Kind::Integer(integer)) => match integer.width {
            Width::Short => "Not a number of type SHORT".to_owned(),
            Width::Int => "Not a number of type INT".to_owned(),
            Width::Long => "Not a number of type LONG".to_owned(),
        },
        (_, Kind::Ratio) => "Not a number of type DOUBLE".to_owned(),
        (_, Kind::Boolean) => "Expected value to be either true or false".to_owned(),
        (_, Kind::Choice(choices) | Kind::List(Kind::Choice(choices))) => {
            format!("String must be one of: {}", choices.join(", "))
        }
        _ => format!("Expected {}", kind.expected()),
    }
}
