//! What clients set while the broker runs, and what they read back.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use skidway_config::{
    Change, Edit, Entry, LiveSettings, Overrides, Reach, Setting, Source, Support, table,
};

use crate::random::edges;
use crate::topics::overrides;
use crate::{Given, flags};

fn live(node: &[&str], own: &str, shared: &str) -> LiveSettings {
    flags(node).loaded().settings.live(&overrides(own), &overrides(shared))
}

fn change(name: &str, edit: Edit) -> Change {
    Change { replaces_all: false, edits: vec![(name.to_owned(), edit)] }
}

fn only(name: &str) -> impl Fn(&str) -> bool {
    move |other| other == name
}

fn lineage(entry: &Entry) -> Vec<(Source, String)> {
    let pairs = entry.synonyms.iter().map(|synonym| {
        (synonym.source, format!("{}={}", synonym.name, synonym.value.as_deref().unwrap_or("null")))
    });
    pairs.collect()
}

#[test]
fn a_topic_comes_before_its_broker_then_all_brokers_then_the_start() {
    let node = ["log.retention.hours=2", "log.retention.minutes=3"];
    let (own, shared) = ("log.retention.ms=20", "log.retention.ms=30");
    let chain = [
        (Source::Topic, "retention.ms=10"),
        (Source::ThisBroker, "log.retention.ms=20"),
        (Source::AllBrokers, "log.retention.ms=30"),
        (Source::Start, "log.retention.minutes=3"),
        (Source::Start, "log.retention.hours=2"),
        (Source::Default, "log.retention.ms=604800000"),
    ]
    .map(|(source, pair)| (source, pair.to_owned()));
    for (settings, topic, from, ms) in [
        (live(&node, own, shared), "retention.ms=10", 0, 10),
        (live(&node, own, shared), "", 1, 20),
        (live(&node, "", shared), "", 2, 30),
        (live(&node, "", ""), "", 3, 180_000),
        (live(&[], "", ""), "", 5, 604_800_000),
    ] {
        let entry = settings.describe_topic(&overrides(topic), only("retention.ms")).remove(0);
        assert_eq!(lineage(&entry), chain[from..]);
        assert_eq!(entry.value, Some(ms.to_string()));
        assert_eq!(settings.topic(&overrides(topic)).retention_ms, Some(ms));
    }
}

#[test]
fn a_topics_description_can_be_given_to_another_broker_as_its_settings() {
    let settings = live(&["log.retention.hours=2"], "log.roll.ms=7", "log.flush.interval.ms=9");
    let own = overrides("segment.bytes=2000000; cleanup.policy=delete, compact");
    let entries = settings.describe_topic(&own, |_| true);
    assert_eq!(entries.len(), 37, "as many as Kafka 4.4 describes");

    let copy =
        entries.into_iter().map(|entry| (entry.name.to_owned(), entry.value.unwrap())).collect();
    assert_eq!(Given::default().loaded().settings.topic(&copy), Ok(settings.topic(&own)));
}

#[test]
fn a_broker_describes_what_it_was_given_but_no_secret() {
    let node = ["ssl.key.password=hunter2", "listener.name.a.b=hunter2", "port=1", "broker.id=4"];
    let entries = live(&node, "", "").describe_broker(|_| true);
    assert!(!format!("{entries:?}").contains("hunter2"));
    let described = |name| {
        let entry = entries.iter().find(|entry| entry.name == name)?;
        Some((entry.value.as_deref(), entry.source()))
    };
    assert_eq!(described("ssl.key.password"), Some((None, Source::Start)));
    assert_eq!(described("node.id"), Some((Some("4"), Source::Start)));
    assert_eq!(described("port"), Some((Some("1"), Source::Start)));
    assert_eq!(described("host.name"), None);
    assert_eq!(described("num.io.threads"), Some((Some("8"), Source::Default)));
    assert_eq!(described("log.retention.hours"), Some((Some("168"), Source::Default)));
    assert_eq!(described("log.retention.minutes"), Some((None, Source::Default)));
}

#[test]
fn a_list_that_is_not_set_is_edited_from_what_it_inherits() {
    let settings = live(&[], "", "log.cleanup.policy=compact");
    for (current, edit, expected) in [
        ("", Edit::Append("delete".into()), "compact,delete"),
        ("", Edit::Subtract("compact".into()), ""),
        ("cleanup.policy=delete", Edit::Append("compact, delete".into()), "delete,compact"),
        ("cleanup.policy=delete, compact", Edit::Subtract("compact,x".into()), "delete"),
    ] {
        let next = settings.change_topic(&overrides(current), change("cleanup.policy", edit));
        assert_eq!(next.unwrap()["cleanup.policy"], expected);
    }
}

#[test]
fn a_refusal_for_a_broker_names_the_setting_and_says_what_to_do() {
    let settings = live(&["log.cleaner.max.compaction.lag.ms=5"], "", "");
    for (name, value, why) in [
        ("log.retention.hours", "1", "Set log.retention.ms instead."),
        ("max.connections", "1", "It is read when the broker starts."),
        ("num.io.threads", "1", "Use `skidway.cores`."),
        ("ssl.key.password", "hunter2", "It is read when the broker starts."),
        ("ssl.keystore.location", "other.jks", "Replace the file"),
        ("retention.ms", "1", "Unknown broker config"),
        ("log.segment.bytes", "1", "at least 1048576"),
        ("log.retention.ms", "0", "at least 1"),
        ("log.cleaner.min.compaction.lag.ms", "6", "no more than the maximum"),
    ] {
        for reach in [Reach::ThisBroker, Reach::AllBrokers] {
            let change = change(name, Edit::Set(value.into()));
            let error =
                settings.change_broker(reach, &Overrides::new(), change).unwrap_err().to_string();
            assert!(
                error.contains(name) && error.contains(why) && !error.contains("hunter2"),
                "{error}"
            );
        }
    }
}

/// The broker reads nothing else from the settings in force.
#[test]
fn only_topics_settings_throttles_and_cordons_are_both_live_and_applied() {
    let live = table().filter(|setting| setting.live && setting.support == Support::Applied);
    let others = live.filter(|setting| setting.topic_name().is_none());
    assert_eq!(
        others.map(|setting| setting.name).collect::<Vec<_>>(),
        [
            "leader.replication.throttled.rate",
            "follower.replication.throttled.rate",
            "replica.alter.log.dirs.io.max.bytes.per.second",
            "cordoned.log.dirs",
            "remote.log.manager.copy.max.bytes.per.second",
            "remote.log.manager.fetch.max.bytes.per.second",
        ]
    );
}

fn live_settings() -> Vec<&'static Setting> {
    table().filter(|setting| setting.live).collect()
}

fn edge(setting: &Setting, index: Index) -> String {
    index.get(&edges(&setting.kind)).clone()
}

proptest! {
    /// Another release may have stored it, under other rules.
    #[test]
    fn whatever_is_stored_leaves_settings_that_a_partition_can_open_with(
        stored in vec((select(live_settings()), any::<Index>(), any::<bool>()), 0..40),
    ) {
        let stored = stored.into_iter().map(|(setting, index, is_for_topic)| {
            let name = setting.topic_name().filter(|_| is_for_topic).unwrap_or(setting.name);
            (name.to_owned(), edge(setting, index))
        });
        let stored: Overrides = stored.collect();
        let settings = Given::default().loaded().settings.live(&stored, &stored);
        let topic = settings.topic(&stored);
        prop_assert!((1..1 << 31).contains(&topic.segment_bytes) && topic.segment_ms > 0);
        prop_assert!(settings.describe_topic(&stored, |_| true).iter().all(|entry| entry.value.is_some()));
    }

    #[test]
    fn a_brokers_accepted_settings_would_also_start_it(
        edits in vec((select(live_settings()), any::<Index>(), 0..4), 0..30),
    ) {
        let node = Given::default().loaded().settings;
        let (mut stored, none) = (Overrides::new(), Overrides::new());
        for (setting, index, operation) in edits {
            let edit = [Edit::Set, Edit::Set, Edit::Append, Edit::Subtract][operation as usize](edge(setting, index));
            let next = node.live(&none, &stored).change_broker(Reach::AllBrokers, &stored, change(setting.name, edit));
            stored = next.unwrap_or(stored);
        }
        let given = stored.iter().fold(Given::default(), |given, (name, value)| given.flag(&format!("{name}={value}")));
        prop_assert_eq!(given.topic(), node.live(&none, &stored).topic(&none));
    }
}
