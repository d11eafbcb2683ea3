use skidway_cluster::{
    AlterSettings, Command, MAX_REQUEST_SETTINGS_BYTES, MAX_SETTINGS_BYTES, NodeId, Overrides,
    Owner, SettingsChange, TopicError,
};

use crate::controller::*;

fn of_topic(name: &str) -> Owner {
    Owner::Topic(name.into())
}

/// Gives each owner, which has no settings yet, this one.
fn setting(changes: &[(Owner, &str, &str)], validate_only: bool) -> AlterSettings {
    let changes = changes.iter().map(|(owner, name, value)| SettingsChange {
        owner: owner.clone(),
        from: Overrides::new(),
        to: [(name.to_string(), value.to_string())].into(),
    });
    AlterSettings { changes: changes.collect(), validate_only }
}

fn names(settings: &Overrides) -> Vec<&str> {
    settings.keys().map(String::as_str).collect()
}

#[test]
fn a_change_made_from_settings_that_have_since_changed_is_refused() {
    let mut controller = Controller::with_brokers(1);
    controller.add(topic("t"));
    controller.run(setting(&[(of_topic("t"), "a", "1")], false));
    let reply = controller.run(setting(&[(of_topic("t"), "b", "1")], false));
    assert_eq!(reply, [Err(TopicError::Outdated)]);
    assert_eq!(names(&controller.image.topic("t").unwrap().settings), ["a"]);
}

#[test]
fn each_owner_has_its_own_settings_and_its_own_result() {
    let mut controller = Controller::with_brokers(2);
    controller.add(topic("t"));
    let broker = |id| Owner::Broker(Some(NodeId(id)));
    let too_long = "x".repeat(MAX_SETTINGS_BYTES);
    let changes = [
        (of_topic("t"), "refused", &*too_long),
        (of_topic("missing"), "a", "1"),
        (broker(3), "a", "1"),
        (broker(1), "own", "1"),
        (Owner::Broker(None), "shared", "1"),
    ];
    let expected = [INVALID_CONFIG, UNKNOWN_TOPIC_OR_PARTITION, INVALID_REQUEST, OK, OK];
    let before = controller.image.clone();
    assert_eq!(codes(&controller.run(setting(&changes, true))), expected);
    assert_eq!(controller.image, before);

    assert_eq!(codes(&controller.run(setting(&changes, false))), expected);
    controller.run(register(1));
    let held = [Some(NodeId(1)), Some(NodeId(2)), None]
        .map(|id| names(controller.image.broker_settings(id)));
    assert_eq!(held, [vec!["own"], vec![], vec!["shared"]]);
    assert!(controller.image.topic("t").unwrap().settings.is_empty());
}

#[test]
fn a_change_that_changes_nothing_is_not_recorded() {
    let mut controller = Controller::with_brokers(1);
    let mut change = setting(&[(Owner::Broker(None), "a", "1")], false);
    controller.run(change.clone());
    change.changes[0].from = change.changes[0].to.clone();
    let decision = change.decide(&controller.image);
    assert_eq!((decision.records, decision.reply), (vec![], vec![Ok(())]));
}

#[test]
fn settings_are_bounded_for_one_owner_and_for_one_request() {
    let mut controller = Controller::with_brokers(1);
    let largest = "x".repeat(MAX_SETTINGS_BYTES - 1);
    let fitting = MAX_REQUEST_SETTINGS_BYTES / MAX_SETTINGS_BYTES + 1;
    let changes = Vec::from_iter((0..=fitting).map(|n| {
        controller.add(topic(&n.to_string()));
        (of_topic(&n.to_string()), "a", &*largest)
    }));
    let results = codes(&controller.run(setting(&changes, false)));
    assert_eq!(results, [vec![OK; fitting], vec![POLICY_VIOLATION]].concat());
}
