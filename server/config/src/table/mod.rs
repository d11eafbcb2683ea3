//! The one table of settings. Parsing, the report, DescribeConfigs and `docs/settings.md` all
//! come from it.

mod groups;
mod kafka;
mod log;
mod node;
mod quorum;
mod quotas;
mod replication;
pub(crate) mod security;
mod tiering;
mod transactions;

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::kind::{Dialect, Kind};
use crate::value::Value;

#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// A name that ends in `*` stands for every key that starts with the rest.
    pub name: &'static str,
    pub kind: Kind,
    pub default: Option<&'static str>,
    pub scope: Scope,
    /// Whether a client may change it. The change then holds at once, and across restarts.
    pub live: bool,
    /// Whether it is described even when it is not set. Not so Kafka's internal and former names.
    pub listed: bool,
    pub support: Support,
    pub stands_in: Option<StandIn>,
    /// Empty where [`Self::support`] says all there is to say.
    pub description: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Node,
    /// The node's default for the topic setting of this name.
    NodeAndTopic(&'static str),
    Topic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Applied,
    /// Holds the reason, and what to use instead.
    NoEffect(&'static str),
    /// Any value but an empty one stops the start. Holds the reason, and what to do.
    Refused(&'static str),
}

/// Marks a setting that supplies another's value when that one is unset.
/// Among several, the one with the finest unit wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StandIn {
    pub name: &'static str,
    /// How many of the other's units make one of this setting's.
    pub factor: i64,
}

pub(crate) struct Section {
    pub title: &'static str,
    pub settings: Vec<Setting>,
}

pub(crate) static SECTIONS: LazyLock<Vec<Section>> = LazyLock::new(|| {
    let sections = [
        ("Node", node::identity()),
        ("Listeners and connections", node::network()),
        ("Cores, memory and disk", node::resources()),
        ("Topics", log::topics()),
        ("Durability", log::durability()),
        ("Segments", log::segments()),
        ("Records", log::records()),
        ("Retention and compaction", log::cleanup()),
        ("Groups", groups::settings()),
        ("Transactions", transactions::settings()),
        ("Cluster", quorum::settings()),
        ("Replication", replication::settings()),
        ("Security", security::general()),
        ("TLS", security::tls()),
        ("SASL", security::sasl()),
        ("Quotas", quotas::settings()),
        ("Tiered storage", tiering::settings()),
        ("Refused", node::refused()),
        ("Without effect", kafka::without_effect()),
    ];
    sections.map(|(title, settings)| Section { title, settings }).into()
});

/// Every setting, with each of Kafka 4.4's broker and topic settings among them.
pub fn table() -> impl Iterator<Item = &'static Setting> {
    SECTIONS.iter().flat_map(|section| &section.settings)
}

pub(crate) fn node_settings() -> impl Iterator<Item = &'static Setting> {
    table().filter(|setting| setting.scope != Scope::Topic)
}

/// The node's setting of exactly this name.
pub(crate) fn find(name: &str) -> Option<&'static Setting> {
    static BY_NAME: LazyLock<HashMap<&str, &Setting>> =
        LazyLock::new(|| node_settings().map(|setting| (setting.name, setting)).collect());
    BY_NAME.get(name).copied()
}

/// The setting that a key means, and whether the key is a name that Kafka would ignore.
pub(crate) fn recognise(key: &str) -> Option<(&'static Setting, bool)> {
    let lower = key.to_ascii_lowercase();
    // Most topic defaults are `log.` and the topic setting's name, so guides teach that all are.
    let guessed = || {
        let topic_name = lower.strip_prefix("log.")?;
        node_settings().find(|setting| setting.topic_name() == Some(topic_name))
    };
    if let Some(setting) = find(&lower).or_else(guessed) {
        return Some((setting, setting.name != key));
    }
    let covers =
        |name: &str| name.strip_suffix('*').is_some_and(|prefix| lower.starts_with(prefix));
    node_settings().find(|setting| covers(setting.name)).map(|family| (family, false))
}

/// The node's setting that an unknown key is most likely meant to be.
pub(crate) fn suggest(key: &str) -> Option<&'static str> {
    let key = key.to_ascii_lowercase().replace(['_', '-'], ".");
    let tolerance = (key.len() / 4).clamp(1, 6);
    let distance = |name: &str| {
        let (long, short) = if name.len() > key.len() { (name, &*key) } else { (&*key, name) };
        if long.strip_suffix(short).is_some_and(|prefix| prefix.ends_with('.')) {
            // A prefix too many or too few, as in `kafka.log.dirs` or `cores`.
            return Some(tolerance);
        }
        (long.len() - short.len() <= tolerance)
            .then(|| strsim::osa_distance(name, &key))
            .filter(|distance| *distance <= tolerance)
    };
    node_settings()
        .filter(|setting| !setting.name.ends_with('*'))
        .filter_map(|setting| {
            let names = setting.topic_name().into_iter().chain([setting.name]);
            Some((names.filter_map(distance).min()?, setting.name))
        })
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

impl Setting {
    pub fn topic_name(&self) -> Option<&'static str> {
        match self.scope {
            Scope::Node => None,
            Scope::NodeAndTopic(name) => Some(name),
            Scope::Topic => Some(self.name),
        }
    }

    pub fn default_value(&self) -> Option<Value> {
        let parsed = self.kind.parse(self.default?, Dialect::Kafka);
        Some(parsed.expect("the table's defaults are valid"))
    }

    /// What it means here, in Markdown.
    pub fn meaning(&self) -> String {
        let stands_in =
            self.stands_in.map(|other| format!("Used when `{}` is not set.", other.name));
        let support = match self.support {
            Support::Applied => None,
            Support::NoEffect(advice) => Some(format!("**No effect.** {advice}")),
            Support::Refused(advice) => Some(format!("**Refused.** {advice}")),
        };
        let description = Some(self.description.to_owned()).filter(|text| !text.is_empty());
        [stands_in, description, support].into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// The setting whose value this one gives: itself, unless it stands in for another.
    pub(crate) fn principal(&self) -> &'static str {
        self.stands_in.map_or(self.name, |other| other.name)
    }

    pub(crate) fn new(name: &'static str, kind: impl Into<Kind>) -> Self {
        Self {
            name,
            kind: kind.into(),
            default: None,
            scope: Scope::Node,
            live: false,
            listed: true,
            support: Support::Applied,
            stands_in: None,
            description: "",
        }
    }

    fn default(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    fn topic(self, name: &'static str) -> Self {
        Self { scope: Scope::NodeAndTopic(name), ..self.live() }
    }

    fn topic_only(self) -> Self {
        Self { scope: Scope::Topic, ..self.live() }
    }

    fn live(self) -> Self {
        Self { live: true, ..self }
    }

    fn unlisted(self) -> Self {
        Self { listed: false, ..self }
    }

    fn support(self, support: Support) -> Self {
        Self { support, ..self }
    }

    fn stands_in_for(self, name: &'static str, factor: i64) -> Self {
        Self { stands_in: Some(StandIn { name, factor }), ..self }
    }

    fn about(self, description: &'static str) -> Self {
        Self { description, ..self }
    }
}
