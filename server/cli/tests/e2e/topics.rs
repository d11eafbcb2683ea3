//! CreateTopics and DeleteTopics, and what is left of a topic after a restart.

use kafka_protocol::ResponseError::*;
use kafka_protocol::messages::create_topics_request::{CreatableReplicaAssignment, CreatableTopic};
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::{BrokerId, CreateTopicsRequest, DeleteTopicsRequest};
use skidway_client::{Topic, request};
use skidway_harness::Broker;

use crate::rig::{Client, KIB, Outcome, batches, files, outcome, setup, start, wait_until};

fn wanted(name: &str, partitions: i32, settings: &[(&str, &str)]) -> CreatableTopic {
    request::create_topic(name, partitions, settings).topics.remove(0)
}

fn creating(topics: impl IntoIterator<Item = CreatableTopic>) -> CreateTopicsRequest {
    request::create_topic("", 0, &[]).with_topics(topics.into_iter().collect())
}

fn try_create(client: &mut Client, topic: CreatableTopic) -> Outcome<()> {
    outcome(client.ask(&creating([topic])).topics[0].error_code)
}

#[test]
fn minus_one_partitions_and_replicas_mean_the_brokers_defaults() {
    let (_broker, mut client) = start(setup().set("num.partitions", 5));
    let request = creating([wanted("events", -1, &[]).with_replication_factor(-1)]);
    let created = client.ask(&request).topics.remove(0);
    assert_eq!(outcome(created.error_code), Ok(()));
    assert_eq!((created.num_partitions, created.replication_factor), (5, 1));
    wait_until("the topic is listed", || client.describe("events").partitions.len() == 5);
}

#[test]
fn a_bad_topic_gets_kafkas_error_and_is_not_created() {
    let (_broker, mut client) = start(setup());
    client.create("taken.name", 1, &[]);
    let on_broker = |id| {
        let replicas = CreatableReplicaAssignment::default().with_broker_ids(vec![BrokerId(id)]);
        wanted("placed", -1, &[]).with_replication_factor(-1).with_assignments(vec![replicas])
    };
    let cases = [
        (wanted("taken.name", 1, &[]), TopicAlreadyExists),
        (wanted("taken_name", 1, &[]), InvalidTopicException),
        (wanted("../outside", 1, &[]), InvalidTopicException),
        (wanted(&"n".repeat(250), 1, &[]), InvalidTopicException),
        (wanted("none", 0, &[]), InvalidPartitions),
        (wanted("countless", i32::MAX, &[]), PolicyViolation),
        (wanted("copied", 1, &[]).with_replication_factor(2), InvalidReplicationFactor),
        (wanted("uncopied", 1, &[]).with_replication_factor(0), InvalidReplicationFactor),
        (on_broker(9), InvalidReplicaAssignment),
        (wanted("unknown-key", 1, &[("segment.byts", "1048576")]), InvalidConfig),
        (wanted("bad-number", 1, &[("segment.ms", "soon")]), InvalidConfig),
        (wanted("bad-choice", 1, &[("compression.type", "brotli")]), InvalidConfig),
    ];
    for (topic, error) in cases {
        let name = topic.name.clone();
        assert_eq!(try_create(&mut client, topic), Err(error), "{name:?}");
    }
    assert_eq!(client.topic_names(), ["taken.name"]);
    assert_eq!(try_create(&mut client, on_broker(1)), Ok(()));
}

#[test]
fn the_longest_legal_name_holds_records_and_can_be_deleted() {
    let (broker, mut client) = start(setup());
    let topic = client.create(&"n".repeat(249), 1, &[]);
    let sent = client.fill(&topic, 0, 1, 100 * KIB);
    let (broker, mut client) = start(broker.kill());
    client.assert_log(&topic, 0, &sent);

    client.delete(&topic);
    let dir = files::partition_dir(&broker.setup().log_dir(), &topic, 0);
    wait_until("its directory is gone", || !dir.exists());
}

#[test]
fn five_hundred_topics_are_created_in_one_call_despite_a_bad_one() {
    let (_broker, mut client) = start(setup());
    let good = (0..500).map(|index| wanted(&format!("topic-{index}"), 1, &[]));
    let results = client.ask(&creating(good.chain([wanted("bad", 0, &[])]))).topics;

    let (created, refused): (Vec<_>, Vec<_>) = results.into_iter().partition(|t| t.error_code == 0);
    assert_eq!((created.len(), refused.len(), refused[0].name.as_str()), (500, 1, "bad"));
    let last = Topic { name: created[499].name.clone(), id: created[499].topic_id };
    client.wait_until_served(&last, 1);
    client.assert_round_trip(&last, 0);
    wait_until("all are listed", || client.topic_names().len() == 500);
}

#[test]
fn validate_only_answers_and_creates_nothing() {
    let (_broker, mut client) = start(setup());
    for (partitions, expected) in [(1, Ok(())), (0, Err(InvalidPartitions))] {
        let request = request::create_topic("tried", partitions, &[]).with_validate_only(true);
        assert_eq!(outcome(client.ask(&request).topics[0].error_code), expected);
    }
    client.create("later", 1, &[]);
    assert_eq!(client.topic_names(), ["later"]);
}

#[test]
fn settings_that_applications_send_are_accepted_and_read_back_exactly() {
    let settings = [
        ("cleanup.policy", "compact,delete"),
        ("retention.ms", "9223372036854775807"),
        ("min.compaction.lag.ms", "1000"),
        ("min.insync.replicas", "1"),
    ];
    let (_broker, mut client) = start(setup());
    let created = client.ask(&request::create_topic("events", 1, &settings)).topics.remove(0);
    assert_eq!(outcome(created.error_code), Ok(()));

    let reported = created.configs.unwrap();
    for (name, value) in settings {
        let setting = reported.iter().find(|setting| setting.name.as_str() == name).expect(name);
        assert_eq!(setting.value.as_deref(), Some(value));
    }
    assert!(reported.iter().all(|setting| !setting.name.starts_with("skidway.")));
}

#[test]
fn a_topics_id_and_settings_outlive_a_kill() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 3, &[("max.message.bytes", "1000")]);

    let (_broker, mut client) = start(broker.kill());
    let listed = client.describe("events");
    assert_eq!((listed.topic_id, listed.partitions.len()), (topic.id, 3));
    assert_eq!(client.produce(&topic, 2, &batches::sized(1000)), Err(MessageTooLarge));
}

#[test]
fn a_deleted_topic_stops_serving_and_leaves_the_disk() {
    let (broker, mut client) = start(setup());
    let (doomed, kept) = (client.create("doomed", 2, &[]), client.create("kept", 1, &[]));
    let sent = client.fill(&kept, 0, 2, 100);
    client.fill(&doomed, 0, 2, 200 * KIB);
    client.fill(&doomed, 1, 2, 100);

    client.delete(&doomed);
    assert_eq!(outcome(client.describe("doomed").error_code), Err(UnknownTopicOrPartition));
    assert_eq!(client.produce(&doomed, 0, &batches::sized(10)), Err(UnknownTopicId));
    assert_eq!(outcome(client.fetch(&doomed, 1, 0).error_code), Err(UnknownTopicId));
    let dirs = [0, 1].map(|index| files::partition_dir(&broker.setup().log_dir(), &doomed, index));
    wait_until("its directories are gone", || dirs.iter().all(|dir| !dir.exists()));

    // The journal still holds the small appends.
    let (_broker, mut client) = start(broker.kill());
    assert_eq!(client.topic_names(), ["kept"]);
    assert!(dirs.iter().all(|dir| !dir.exists()), "recovery brought the topic back");
    client.assert_log(&kept, 0, &sent);
}

#[test]
fn a_topic_is_deleted_by_id_and_unknown_ones_are_reported() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let by_name = request::delete_topic(6, "events");
    let id = DeleteTopicState::default().with_name(None).with_topic_id(topic.id);
    let by_id = by_name.clone().with_topics(vec![id]);
    let mut delete = |request: &DeleteTopicsRequest| client.ask(request).responses.remove(0);

    let deleted = delete(&by_id);
    assert_eq!((outcome(deleted.error_code), deleted.name), (Ok(()), Some(topic.name)));
    assert_eq!(outcome(delete(&by_id).error_code), Err(UnknownTopicId));
    assert_eq!(outcome(delete(&by_name).error_code), Err(UnknownTopicOrPartition));
}

#[test]
fn a_recreated_topic_holds_none_of_the_old_records_after_any_restart() {
    for stop in [Broker::kill, Broker::terminate] {
        let (broker, mut client) = start(setup().cores(3));
        let old = client.create("events", 3, &[]);
        for (partition, bytes) in [(0, 100), (1, 200 * KIB), (2, 100)] {
            client.fill(&old, partition, 3, bytes);
        }
        client.delete(&old);

        let new = client.create("events", 2, &[]);
        assert_ne!(new.id, old.id);
        assert_eq!(client.produce(&old, 0, &batches::sized(10)), Err(UnknownTopicId));
        let sent = client.fill(&new, 0, 1, 50);

        let (broker, mut client) = start(stop(broker).cores(2));
        client.assert_log(&new, 0, &sent);
        client.assert_log(&new, 1, &[]);
        let third = files::partition_dir(&broker.setup().log_dir(), &old, 2);
        wait_until("the old third partition is gone", || !third.exists());
    }
}

#[test]
fn a_deletion_that_was_acknowledged_survives_an_immediate_kill() {
    let (broker, mut client) = start(setup());
    let old = client.create("events", 4, &[]);
    for partition in 0..4 {
        client.fill(&old, partition, 1, 100 * KIB);
    }
    let response = client.ask(&request::delete_topic(6, "events"));
    assert_eq!(outcome(response.responses[0].error_code), Ok(()));

    let (_broker, mut client) = start(broker.kill());
    let new = client.create("events", 4, &[]);
    for partition in 0..4 {
        client.assert_log(&new, partition, &[]);
    }
}
