//! `skidway topic`.

use kafka_protocol::messages::ApiKey;
use serde_json::json;

use super::relay::Relay;
use super::run::rows;
use super::{setup, start};

#[test]
fn topics_are_created_listed_and_deleted() {
    let (_broker, mut client, cli) = start();
    let created = cli.run("topic create --topic b --topic a --partitions 3").success();
    assert_eq!(created, "Created topic b.\nCreated topic a.\n");
    assert_eq!(client.describe("a").partitions.len(), 3);
    assert_eq!(cli.run("topic list").success(), "a\nb\n");

    assert_eq!(cli.json("topic delete --topic a"), json!({ "deleted": ["a"] }));
    assert_eq!(cli.json("topic list"), json!(["b"]));
}

#[test]
fn one_failure_fails_the_command_but_not_its_other_topics() {
    let (_broker, mut client, cli) = start();
    client.create("old", 1, &[]);
    let ended = cli.run("topic create --topic old --topic bad/name --topic new --json");
    let printed = ended.failure(&["\"old\"", "TopicAlreadyExists", "\"bad/name\""]);
    assert_eq!(printed, "{\"created\":[\"new\"]}\n");

    // A name is never taken for a pattern.
    let printed = cli.run("topic delete --topic .* --topic old").failure(&["\".*\""]);
    assert_eq!(printed, "Deleted topic old.\n");
    assert_eq!(client.topic_names(), ["new"]);
}

#[test]
fn the_if_flags_excuse_their_own_failure_and_no_other() {
    let (_broker, mut client, cli) = start();
    client.create("old", 1, &[]);
    assert_eq!(cli.run("topic create --topic old --if-not-exists").success(), "");
    cli.run("topic create --topic new --replication-factor 2 --if-not-exists")
        .failure(&["InvalidReplicationFactor"]);

    for command in ["delete", "describe", "alter --partitions 2", "alter --config flush.ms=5"] {
        let command = format!("topic {command} --topic missing");
        cli.run(&command).failure(&["\"missing\"", "UnknownTopicOrPartition"]);
        assert_eq!(cli.run(&format!("{command} --if-exists")).success(), "");
    }
    assert_eq!(client.topic_names(), ["old"]);
}

#[test]
fn a_description_has_partitions_and_overridden_settings() {
    let (_broker, _client, cli) = start();
    cli.run("topic create --topic t --partitions 2 --config cleanup.policy=compact,delete")
        .success();

    let described = cli.json("topic describe");
    let id = described[0]["id"].as_str().unwrap();
    assert_eq!(id.len(), 22);
    let partition = |index| json!({ "partition": index, "leader": 1, "replicas": [1], "isr": [1] });
    let expected = json!([{
        "topic": "t",
        "id": id,
        "internal": false,
        "replication_factor": 1,
        "configs": { "cleanup.policy": "compact,delete" },
        "partitions": [partition(0), partition(1)],
    }]);
    assert_eq!(described, expected);

    let expected = [
        "TOPIC ID PARTITIONS REPLICATION-FACTOR",
        &format!("t {id} 2 1"),
        "",
        "TOPIC CONFIG VALUE",
        "t cleanup.policy compact,delete",
        "",
        "TOPIC PARTITION LEADER REPLICAS ISR",
        "t 0 1 1 1",
        "t 1 1 1 1",
    ];
    assert_eq!(rows(&cli.run("topic describe --topic t").success()), expected);
    assert_eq!(cli.json("topic describe --all")[0]["configs"]["retention.ms"], "604800000");
}

#[test]
fn an_alteration_with_any_bad_part_changes_nothing() {
    let (_broker, mut client, cli) = start();
    client.create("t", 2, &[("retention.ms", "1000000")]);
    let state = || {
        let topic = &cli.json("topic describe")[0];
        (topic["partitions"].as_array().unwrap().len(), topic["configs"].clone())
    };

    cli.run("topic alter --topic t --partitions 1 --add-config flush.ms=5")
        .failure(&["InvalidPartitions"]);
    cli.run("topic alter --topic t --partitions 3 --add-config flush.ms=5,segment.ms=soon")
        .failure(&["segment.ms", "soon"]);
    assert_eq!(state(), (2, json!({ "retention.ms": "1000000" })));

    let changes = "--add-config cleanup.policy=[compact,delete],flush.ms=5";
    cli.run(&format!(
        "topic alter --topic t --partitions 3 {changes} --delete-config retention.ms"
    ))
    .success();
    assert_eq!(state(), (3, json!({ "cleanup.policy": "compact,delete", "flush.ms": "5" })));
}

#[test]
fn a_brokers_message_cannot_drive_the_terminal() {
    let (_broker, _client, cli) = start();
    let ended = cli.run("topic create --topic t --config retention.ms=a\x1b[2J\u{9b}\nb");
    assert!(!ended.stderr.trim_end().contains(char::is_control), "{:?}", ended.stderr);
    ended.failure(&["retention.ms", "[2J"]);
}

#[test]
fn a_change_whose_answer_was_lost_is_not_called_undone() {
    let relay = Relay::new(None);
    let _broker = relay.start(setup());
    for (api, verb) in [(ApiKey::CreateTopics, "create"), (ApiKey::DeleteTopics, "delete")] {
        relay.lose_next(api);
        relay.cli().run(&format!("topic {verb} --topic t")).failure(&["may have made the change"]);
    }
}
