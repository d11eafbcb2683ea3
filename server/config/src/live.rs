//! The settings in force: what clients have set, over what the node started with.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::change::{SettingError, live_setting, parse};
use crate::resolve::Values;
use crate::table::{self, Setting};
use crate::topic::{TopicSettings, TopicValues};
use crate::value::{Lookup, Value};

/// What clients have set on one topic, one broker or all brokers, spelt as they gave it.
pub type Overrides = BTreeMap<String, String>;

/// Whom a broker's setting is for. Its own come before the shared ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    ThisBroker,
    AllBrokers,
}

pub(crate) type Layer = BTreeMap<&'static str, Value>;

#[derive(Clone, Debug)]
pub struct LiveSettings {
    pub(crate) node: Arc<Values>,
    pub(crate) own: Layer,
    pub(crate) shared: Layer,
    pub(crate) topic_defaults: TopicValues,
}

impl Default for LiveSettings {
    fn default() -> Self {
        Self::new(Arc::default(), &Overrides::new(), &Overrides::new())
    }
}

impl LiveSettings {
    pub(crate) fn new(node: Arc<Values>, own: &Overrides, shared: &Overrides) -> Self {
        Self::from_layers(node, layer(own), layer(shared))
    }

    pub(crate) fn from_layers(node: Arc<Values>, own: Layer, shared: Layer) -> Self {
        let topic_defaults = TopicValues::defaults(|setting| value(&node, &own, &shared, setting));
        Self { node, own, shared, topic_defaults }
    }

    /// A topic's own settings over the broker's. One that is not valid is left out.
    pub fn topic(&self, overrides: &Overrides) -> TopicSettings {
        self.topic_defaults.with(overrides).settings()
    }

    /// As Kafka checks CreateTopics.
    pub fn check_topic(&self, overrides: &Overrides) -> Result<(), SettingError> {
        self.topic_defaults.check(overrides)?;
        self.check_tiering(overrides)
    }

    /// Of a setting of the node that stands in for no other.
    pub(crate) fn value(&self, setting: &Setting) -> Option<Value> {
        value(&self.node, &self.own, &self.shared, setting)
    }
}

fn value(node: &Values, own: &Layer, shared: &Layer, setting: &Setting) -> Option<Value> {
    let set = own.get(setting.name).or_else(|| shared.get(setting.name));
    set.cloned().or_else(|| node.value(setting.name))
}

/// Leaves out whatever this release would refuse, so that nothing stored can stop a start.
pub(crate) fn layer(overrides: &Overrides) -> Layer {
    let parsed = overrides.iter().filter_map(|(name, text)| {
        let setting = live_setting(name).ok()?;
        Some((setting.name, parse(setting, name, text).ok()?))
    });
    parsed.collect()
}

/// The node's settings by name, as clients have left them.
pub(crate) struct InForce<'a>(pub(crate) &'a LiveSettings);

impl Lookup for InForce<'_> {
    fn value(&self, name: &str) -> Option<Value> {
        self.0.value(table::find(name).expect("the name is in the table"))
    }
}
