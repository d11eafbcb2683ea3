//! The settings of one listener or one client, by Kafka's names.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::sasl::Mechanism;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Plaintext,
    Ssl,
    SaslPlaintext,
    SaslSsl,
}

impl Protocol {
    pub const NAMES: [&str; 4] = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"];
    const ALL: [Self; 4] = [Self::Plaintext, Self::Ssl, Self::SaslPlaintext, Self::SaslSsl];

    /// In any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|protocol| protocol.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub fn has_tls(self) -> bool {
        matches!(self, Self::Ssl | Self::SaslSsl)
    }

    pub fn has_sasl(self) -> bool {
        matches!(self, Self::SaslPlaintext | Self::SaslSsl)
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A setting that cannot be honoured. The text gives the cause and the fix, and never a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {text}")]
pub struct Fault {
    /// As it was given, or as it should be.
    pub key: String,
    pub text: String,
}

/// A name is looked up under each prefix in turn, so a listener's own value hides the broker's.
#[derive(Clone)]
pub struct Properties<'a> {
    given: &'a BTreeMap<String, String>,
    /// The keys that have been looked up and found.
    used: &'a RefCell<BTreeSet<String>>,
    /// The most specific first, and the empty one last.
    prefixes: Vec<String>,
}

impl<'a> Properties<'a> {
    pub fn new(given: &'a BTreeMap<String, String>, used: &'a RefCell<BTreeSet<String>>) -> Self {
        Self { given, used, prefixes: vec![String::new()] }
    }

    pub fn of_listener(&self, name: &str) -> Self {
        self.within(&format!("listener.name.{name}"))
    }

    /// Only a listener has settings for each mechanism.
    pub(crate) fn of_mechanism(&self, mechanism: Mechanism) -> Self {
        if self.prefixes.len() > 1 { self.within(mechanism.name()) } else { self.clone() }
    }

    fn within(&self, part: &str) -> Self {
        let mut narrower = self.clone();
        narrower.prefixes.insert(0, format!("{}{}.", self.prefixes[0], part.to_ascii_lowercase()));
        narrower
    }

    /// The key that would set `name` here and nowhere else.
    pub(crate) fn own_key(&self, name: &str) -> String {
        format!("{}{name}", self.prefixes[0])
    }

    /// An empty value counts, unlike in [`Self::get`].
    pub(crate) fn given(&self, name: &str) -> Option<&'a str> {
        let (key, value) = self.entry(name)?;
        self.used.borrow_mut().insert(key.clone());
        Some(value)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&'a str> {
        self.given(name).filter(|value| !value.is_empty())
    }

    pub(crate) fn is_own(&self, name: &str) -> bool {
        self.given.contains_key(&self.own_key(name))
    }

    pub(crate) fn list(&self, name: &str) -> Vec<&'a str> {
        let items = self.get(name).unwrap_or_default().split(',').map(str::trim);
        items.filter(|item| !item.is_empty()).collect()
    }

    /// Of a number or a boolean, whose syntax the settings' table has checked.
    pub(crate) fn parsed<T: FromStr>(&self, name: &str) -> Option<T> {
        self.get(name)?.parse().ok()
    }

    pub(crate) fn milliseconds(&self, name: &str) -> Option<Duration> {
        self.parsed(name).map(Duration::from_millis)
    }

    /// Refuses a Java class other than those whose work is built in.
    pub(crate) fn check_class(&self, name: &str, built_in: &[&str]) -> Result<(), Fault> {
        let is_built_in = |class: &str| {
            class.starts_with("org.apache.kafka.")
                && class.rsplit('.').next().is_some_and(|last| built_in.contains(&last))
        };
        match self.get(name) {
            Some(class) if !is_built_in(class) => Err(self.fault(
                name,
                "Skidway cannot run a Java class, and would check something else without it. \
                 Remove the line to accept that.",
            )),
            _ => Ok(()),
        }
    }

    pub(crate) fn fault(&self, name: &str, text: impl Into<String>) -> Fault {
        let key = self.entry(name).map_or_else(|| self.own_key(name), |(key, _)| key.clone());
        Fault { key, text: text.into() }
    }

    fn entry(&self, name: &str) -> Option<(&'a String, &'a String)> {
        self.prefixes.iter().find_map(|prefix| self.given.get_key_value(&format!("{prefix}{name}")))
    }
}
