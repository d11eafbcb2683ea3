//! Settings as a client reads them back: each with its value, and the values that it overrides.

use crate::change::parse;
use crate::kind::Kind;
use crate::live::{LiveSettings, Overrides};
use crate::table::{self, Scope, Setting};
use crate::value::{Lookup, Value};

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: &'static str,
    pub setting: &'static Setting,
    /// `None` if it is unset or secret.
    pub value: Option<String>,
    /// Every value that it has been given under any name, the one in force first.
    pub synonyms: Vec<Synonym>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synonym {
    pub name: &'static str,
    /// In the unit of that name. `None` if it is secret.
    pub value: Option<String>,
    pub source: Source,
}

/// In order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Topic,
    ThisBroker,
    AllBrokers,
    /// The node's file, environment or flags.
    Start,
    Default,
}

impl Entry {
    pub fn source(&self) -> Source {
        self.synonyms.first().map_or(Source::Default, |synonym| synonym.source)
    }

    pub fn is_secret(&self) -> bool {
        matches!(self.setting.kind, Kind::Secret)
    }

    /// What an unlisted setting needs in order to be described.
    fn is_set(&self) -> bool {
        self.source() != Source::Default
    }
}

impl LiveSettings {
    /// The topic settings whose names are `wanted`, in order of name. All are Kafka's.
    pub fn describe_topic(
        &self,
        overrides: &Overrides,
        wanted: impl Fn(&str) -> bool,
    ) -> Vec<Entry> {
        let entry = |(name, setting): (&'static str, &'static Setting)| {
            let own = overrides.get(name).and_then(|text| parse(setting, name, text).ok());
            let mut synonyms =
                Vec::from_iter(own.iter().map(|own| synonym(name, own, Source::Topic)));
            if setting.scope != Scope::Topic {
                synonyms.extend(self.synonyms(setting));
            }
            let value = own.or_else(|| self.topic_defaults.value(name));
            Entry { name, setting, value: value.as_ref().and_then(shown), synonyms }
        };
        let entries = self.topic_defaults.iter().filter(|(name, _)| wanted(name)).map(entry);
        entries.filter(|entry| entry.setting.listed || entry.is_set()).collect()
    }

    /// This broker's settings whose names are `wanted`.
    pub fn describe_broker(&self, wanted: impl Fn(&str) -> bool) -> Vec<Entry> {
        let settings = table::node_settings().filter(|setting| !setting.name.ends_with('*'));
        let entries =
            settings.filter(|setting| wanted(setting.name)).map(|setting| self.entry(setting));
        entries.filter(|entry| entry.setting.listed || entry.is_set()).collect()
    }

    /// Only what clients have set for all brokers.
    pub fn describe_all_brokers(&self, wanted: impl Fn(&str) -> bool) -> Vec<Entry> {
        let entries = self.shared.iter().filter(|(name, _)| wanted(name)).map(|(&name, value)| {
            let setting = table::find(name).expect("a layer holds only the table's names");
            let synonyms = vec![synonym(name, value, Source::AllBrokers)];
            Entry { name, setting, value: shown(value), synonyms }
        });
        entries.collect()
    }

    fn entry(&self, setting: &'static Setting) -> Entry {
        let name = setting.name;
        match setting.stands_in {
            // The value in force may be no whole number of this unit, so it tells only its own.
            Some(other) if other.factor != 1 => {
                let given = self.node.candidates(other.name).into_iter();
                let given = given.filter(|given| given.setting.name == name);
                let synonyms: Vec<_> = (given
                    .map(|given| synonym(name, &given.value, Source::Start)))
                .chain(default(setting))
                .collect();
                let value = synonyms.first().and_then(|first| first.value.clone());
                Entry { name, setting, value, synonyms }
            }
            _ => {
                let principal = table::find(setting.principal()).expect("the name is in the table");
                let value = self.value(principal).as_ref().and_then(shown);
                Entry { name, setting, value, synonyms: self.synonyms(principal) }
            }
        }
    }

    fn synonyms(&self, setting: &'static Setting) -> Vec<Synonym> {
        let name = setting.name;
        let set = [(&self.own, Source::ThisBroker), (&self.shared, Source::AllBrokers)];
        let set = set
            .into_iter()
            .filter_map(|(layer, source)| Some(synonym(name, layer.get(name)?, source)));
        let given = self.node.candidates(name).into_iter();
        let given = given.map(|given| synonym(given.setting.name, &given.value, Source::Start));
        set.chain(given).chain(default(setting)).collect()
    }
}

fn default(setting: &Setting) -> Option<Synonym> {
    Some(synonym(setting.name, &setting.default_value()?, Source::Default))
}

fn synonym(name: &'static str, value: &Value, source: Source) -> Synonym {
    Synonym { name, value: shown(value), source }
}

fn shown(value: &Value) -> Option<String> {
    (!matches!(value, Value::Secret(_))).then(|| value.to_string())
}
