use skidway_cluster::{
    Command, CreateTopics, Layout, MAX_CLUSTER_PARTITIONS, MAX_REQUEST_PARTITIONS,
    MAX_SETTINGS_BYTES, NewTopic, TopicId, check_topic_name,
};
use uuid::Uuid;

use crate::controller::*;

const FULL_REQUEST: i32 = MAX_REQUEST_PARTITIONS as i32;

fn with_settings_of(bytes: usize, topic: NewTopic) -> NewTopic {
    NewTopic { settings: [("k".into(), "v".repeat(bytes - 1))].into(), ..topic }
}

#[test]
fn a_created_topic_is_in_the_reply_and_found_by_name_and_id() {
    let mut controller = Controller::with_brokers(1);
    let settings = [("flush.ms".into(), "5".into())].into();
    let new = NewTopic { settings, ..topic_with("orders", counts(3, 1)) };

    let reply = controller.run(CreateTopics { topics: vec![new.clone()], validate_only: false });

    let created = reply[0].as_ref().unwrap();
    assert_eq!((&*created.name, created.id, &created.settings), ("orders", new.id, &new.settings));
    assert_eq!(controller.image.topic("orders"), Some(created));
    assert_eq!(controller.image.topic_by_id(new.id), Some(created));
    assert_eq!(controller.image.partition_count(), 3);
}

#[test]
fn legal_names_are_accepted() {
    let mut controller = Controller::with_brokers(1);
    for name in ["a", "A", "0", "-", "_", "...", "a.B-c_9", "__consumer_offsets", &"x".repeat(249)]
    {
        assert_eq!(controller.create([topic(name)]), [OK], "{name:?}");
    }
}

#[test]
fn illegal_names_are_refused() {
    let mut controller = Controller::with_brokers(1);
    for name in ["", ".", "..", "a b", "a/b", "../a", "a:b", "a\0", "a\n", "é", &"x".repeat(250)] {
        assert_eq!(controller.create([topic(name)]), [INVALID_TOPIC], "{name:?}");
    }
    assert_eq!(controller.create([topic("__cluster_metadata")]), [INVALID_REQUEST]);
    assert_eq!(controller.image.topics().len(), 0);
}

#[test]
fn the_message_for_an_illegal_name_is_one_short_line() {
    for (name, fault) in [("a\nb".repeat(9000), r"not '\n'"), ("x".repeat(9000), "not 9000")] {
        let message = check_topic_name(&name).unwrap_err().to_string();
        assert!(message.contains(fault) && message.len() < 100, "{message}");
    }
}

#[test]
fn an_existing_topic_is_refused_and_left_alone() {
    let mut controller = Controller::with_brokers(1);
    controller.add(topic("a.b"));
    let before = controller.image.clone();

    assert_eq!(controller.create([topic_with("a.b", counts(5, 1))]), [TOPIC_ALREADY_EXISTS]);
    assert_eq!(controller.image, before);
}

#[test]
fn names_that_differ_only_in_dots_and_underscores_collide() {
    let mut controller = Controller::with_brokers(1);
    controller.add(topic("a.b_c"));
    for name in ["a_b_c", "a.b.c", "a_b.c"] {
        assert_eq!(controller.create([topic(name)]), [INVALID_TOPIC], "{name}");
    }
    assert_eq!(controller.create([topic("a-b_c")]), [OK]);

    assert_eq!(controller.delete([by_name("a.b_c")]), [OK]);
    assert_eq!(controller.create([topic("a_b_c")]), [OK]);
}

/// Kafka creates both, though it would refuse the second in a request of its own.
#[test]
fn names_collide_within_one_request() {
    let mut controller = Controller::with_brokers(1);
    assert_eq!(controller.create([topic("a.b"), topic("a_b")]), [OK, INVALID_TOPIC]);
    assert_eq!(controller.names(), ["a.b"]);
}

#[test]
fn every_mention_of_a_repeated_name_is_refused_and_the_rest_are_created() {
    let mut controller = Controller::with_brokers(1);
    let codes = controller.create(["a", "b", "a", "c c", "d", "a"].map(topic));

    assert_eq!(codes, [INVALID_REQUEST, OK, INVALID_REQUEST, INVALID_TOPIC, OK, INVALID_REQUEST]);
    assert_eq!(controller.names(), ["b", "d"]);
}

#[test]
fn of_several_faults_the_one_that_kafka_checks_first_is_reported() {
    let mut controller = Controller::with_brokers(1);
    controller.add(topic("taken"));
    let bad_layout = |name| topic_with(name, counts(0, 0));
    let bad_settings = |topic| with_settings_of(MAX_SETTINGS_BYTES + 1, topic);

    assert_eq!(controller.create([topic("taken"), topic("taken")]), [INVALID_REQUEST; 2]);
    assert_eq!(controller.create([topic("a a"), topic("a a")]), [INVALID_REQUEST; 2]);
    for (new, code) in [
        (bad_layout("a a"), INVALID_TOPIC),
        (bad_layout("taken"), TOPIC_ALREADY_EXISTS),
        (topic_with("taken", Layout::Ambiguous), TOPIC_ALREADY_EXISTS),
        (bad_settings(topic("taken")), TOPIC_ALREADY_EXISTS),
        (bad_settings(bad_layout("free")), INVALID_CONFIG),
    ] {
        assert_eq!(controller.create([new]), [code]);
    }
}

#[test]
fn validate_only_gives_the_same_reply_and_records_nothing() {
    let mut controller = Controller::with_brokers(2);
    controller.add(topic("taken"));
    let topics = vec![topic_with("new", counts(4, 2)), topic("taken"), topic("")];
    let decide = |validate_only| {
        CreateTopics { topics: topics.clone(), validate_only }.decide(&controller.image)
    };

    assert_eq!(codes(&decide(true).reply), [OK, TOPIC_ALREADY_EXISTS, INVALID_TOPIC]);
    assert_eq!(decide(true).reply, decide(false).reply);
    assert_eq!(decide(true).records, []);
}

#[test]
fn an_id_that_is_nil_or_in_use_or_awaiting_removal_is_refused() {
    let mut controller = Controller::with_brokers(1);
    let live = controller.add(topic("live"));
    let deleted = controller.add(topic("deleted"));
    controller.delete([by_name("deleted")]);

    for id in [TopicId(Uuid::nil()), live, deleted] {
        assert_eq!(controller.create([NewTopic { id, ..topic("new") }]), [INVALID_REQUEST]);
    }
    let first = topic("first");
    let second = NewTopic { id: first.id, ..topic("second") };
    assert_eq!(controller.create([first, second]), [OK, INVALID_REQUEST]);
}

#[test]
fn a_request_for_too_many_partitions_is_refused_whole() {
    let mut controller = Controller::with_brokers(1);
    let sized = |name, partitions| topic_with(name, counts(partitions, 1));
    for request in [
        vec![sized("a", FULL_REQUEST + 1)],
        vec![sized("a", FULL_REQUEST), topic_with("b", assigned(&[(0, &[1])]))],
        vec![sized("a", i32::MAX), sized("b", i32::MAX), sized("c", 3)],
        vec![sized("a", FULL_REQUEST + 1), sized("b", -FULL_REQUEST)],
        vec![sized("a", FULL_REQUEST + 1), topic("b b"), topic("twice"), topic("twice")],
    ] {
        let all_refused = vec![POLICY_VIOLATION; request.len()];
        assert_eq!(controller.create(request), all_refused);
    }
    assert_eq!(controller.image.partition_count(), 0);
}

#[test]
fn repeated_and_reserved_names_do_not_count_toward_the_limit_of_a_request() {
    let mut controller = Controller::with_brokers(1);
    let huge = |name| topic_with(name, counts(i32::MAX, 1));
    let codes = controller.create([huge("a"), huge("a"), huge("__cluster_metadata"), topic("b")]);
    assert_eq!(codes, [INVALID_REQUEST, INVALID_REQUEST, INVALID_REQUEST, OK]);
}

/// Kafka has no limit for the cluster, and counts topics and settings toward that of a request.
#[test]
fn the_cluster_fills_up_to_its_limit_and_deletion_makes_room() {
    let mut controller = Controller::with_brokers(1);
    controller.add(topic_with("short", counts(FULL_REQUEST - 1, 1)));
    for n in 1..MAX_CLUSTER_PARTITIONS / MAX_REQUEST_PARTITIONS {
        controller.add(topic_with(&format!("full-{n}"), counts(FULL_REQUEST, 1)));
    }

    assert_eq!(controller.create([topic("last"), topic("extra")]), [OK, POLICY_VIOLATION]);
    assert_eq!(controller.image.partition_count(), MAX_CLUSTER_PARTITIONS);
    controller.delete([by_name("last")]);
    assert_eq!(controller.create([topic("extra")]), [OK]);
}

/// Kafka limits only each value.
#[test]
fn the_settings_of_a_topic_have_a_size_limit() {
    let mut controller = Controller::with_brokers(1);
    let at_limit = with_settings_of(MAX_SETTINGS_BYTES, topic("a"));
    let over = with_settings_of(MAX_SETTINGS_BYTES + 1, topic("b"));
    assert_eq!(controller.create([at_limit, over]), [OK, INVALID_CONFIG]);
}
