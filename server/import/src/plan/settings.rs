//! Keeps the settings that a client could make here, and names the others.

use std::collections::BTreeSet;

use skidway_cluster::{MAX_SETTINGS_BYTES, NodeId, Overrides, Record};
use skidway_config::{Change, Edit, LiveSettings, Reach, SettingError, Settings, Support};

use super::Job;
use crate::Notes;
use crate::metadata::{BROKER_RESOURCE, Metadata, TOPIC_RESOURCE};
use crate::source::Source;

/// Gives the settings that will be in force.
pub(super) fn of_brokers(
    node: &Settings,
    source: &Source,
    kafka: &Metadata,
    records: &mut Vec<Record>,
    notes: &mut Notes,
) -> LiveSettings {
    // The node stands for the only broker that there is data from, or else for the one with its id.
    let holders = source.dirs.iter().filter(|dir| !dir.partitions.is_empty());
    let holders = Vec::from_iter(BTreeSet::from_iter(holders.map(|dir| dir.node)));
    let predecessor = if let [only] = holders[..] { only } else { node.node_id }.to_string();

    let (mut own, mut shared) = (Overrides::new(), Overrides::new());
    // Those for all brokers have no name, so they come first.
    for ((kind, name), given) in kafka.settings.iter().filter(|(_, given)| !given.is_empty()) {
        let live = node.live(&own, &shared);
        let mut keep = |owner: &str, reach| {
            let change = |kept: &_, change| live.change_broker(reach, kept, change);
            keep_valid(owner, given.clone(), change, notes)
        };
        match (*kind, name.as_str()) {
            (TOPIC_RESOURCE, _) => {}
            (BROKER_RESOURCE, "") => shared = keep("all brokers", Reach::AllBrokers),
            (BROKER_RESOURCE, id) if id == predecessor => {
                own = keep(&format!("broker {id}"), Reach::ThisBroker);
            }
            (kind, _) => {
                let kind = match kind {
                    BROKER_RESOURCE => "broker",
                    16 => "client metrics subscription",
                    32 => "group",
                    _ => "resource",
                };
                let names = Vec::from_iter(given.keys().map(String::as_str)).join(", ");
                notes.leave(format!("The settings of the {kind} {name:?}: {names}."));
            }
        }
    }
    let live = node.live(&own, &shared);
    records.push(Record::BrokerSettingsChanged { broker: None, settings: shared });
    records
        .push(Record::BrokerSettingsChanged { broker: Some(NodeId(node.node_id)), settings: own });
    live
}

pub(super) fn is_tiered(given: &Overrides) -> bool {
    given.get("remote.storage.enable").is_some_and(|it| it.trim().eq_ignore_ascii_case("true"))
}

pub(super) fn of_topic(
    topic: &str,
    mut given: Overrides,
    live: &LiveSettings,
    notes: &mut Notes,
) -> Overrides {
    let owner = format!("the topic {topic}");
    given.retain(|name, _| {
        let reason = match name {
            _ if name.starts_with("remote.") || name.starts_with("local.retention.") => {
                "it is about Kafka's tiered storage"
            }
            _ if name.ends_with(".throttled.replicas") => "it names Kafka's brokers",
            _ => return true,
        };
        notes.leave(format!("The setting {name} of {owner}: {reason}."));
        false
    });
    let kept = keep_valid(&owner, given, |kept, change| live.change_topic(kept, change), notes);
    for entry in live.describe_topic(&kept, |name| kept.contains_key(name)) {
        if let Support::NoEffect(advice) = entry.setting.support {
            notes.warn(format!("The setting {} of {owner} has no effect. {advice}", entry.name));
        }
    }
    kept
}

/// Kafka's data does not say what retention its `server.properties` had.
pub(super) fn note_default_retention(jobs: &[Job], live: &LiveSettings, notes: &mut Notes) {
    let default = live.describe_topic(&Overrides::new(), |name| name == "retention.ms");
    let relies = |job: &&Job| {
        job.settings.retention.ms.is_some() && !job.topic.settings.contains_key("retention.ms")
    };
    let topics = BTreeSet::from_iter(jobs.iter().filter(relies).map(|job| &*job.topic.name));
    if !topics.is_empty() && default.iter().all(|it| it.source() == skidway_config::Source::Default)
    {
        notes.warn(format!(
            "These topics have no retention.ms of their own, and get the built-in seven days: {}. \
             If Kafka kept records for longer, give the node its log.retention settings.",
            Vec::from_iter(topics).join(", ")
        ));
    }
}

/// A value is shown only if its setting is known here and can be changed, so never a secret.
fn keep_valid(
    owner: &str,
    given: Overrides,
    apply: impl Fn(&Overrides, Change) -> Result<Overrides, SettingError>,
    notes: &mut Notes,
) -> Overrides {
    let set = |(name, value): (&String, &String)| (name.clone(), Edit::Set(value.clone()));
    let fits = |all: &Overrides| {
        all.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>()
            <= MAX_SETTINGS_BYTES
    };
    // Some are valid only together.
    let whole = Change { replaces_all: true, edits: given.iter().map(set).collect() };
    if let Some(all) = apply(&Overrides::new(), whole).ok().filter(fits) {
        return all;
    }
    let mut kept = Overrides::new();
    for setting @ (name, _) in &given {
        let reason = match apply(&kept, Change { replaces_all: false, edits: vec![set(setting)] }) {
            Ok(more) if fits(&more) => {
                kept = more;
                continue;
            }
            Ok(_) => format!("The settings may take up to {MAX_SETTINGS_BYTES} bytes"),
            Err(error) => error.to_string(),
        };
        notes.leave(format!("The setting {name} of {owner}: {}.", reason.trim_end_matches('.')));
    }
    kept
}
