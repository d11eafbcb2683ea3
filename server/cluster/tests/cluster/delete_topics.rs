use skidway_cluster::{DeleteTopics, ForgetDeleted, NodeId, RegisterBroker, TopicId, TopicRef};
use uuid::Uuid;

use crate::controller::*;

/// What each of brokers 1 to 3 has yet to remove.
fn removals(controller: &Controller) -> [Vec<TopicId>; 3] {
    [1, 2, 3].map(|broker| controller.image.deleted_topics(NodeId(broker)).collect())
}

#[test]
fn topics_are_deleted_by_name_or_id_and_the_reply_gives_both() {
    let mut controller = Controller::with_brokers(1);
    let [a, b, _] = ["a", "b", "c"].map(|name| controller.add(topic(name)));

    let reply = controller.run(DeleteTopics { topics: vec![by_name("a"), TopicRef::Id(b)] });

    let deleted = reply.iter().flatten().map(|topic| (&*topic.name, topic.id));
    assert_eq!(Vec::from_iter(deleted), [("a", a), ("b", b)]);
    assert_eq!(controller.names(), ["c"]);
    assert_eq!(controller.image.topic_by_id(a), None);
    assert_eq!(controller.image.partition_count(), 1);
}

#[test]
fn an_unknown_topic_fails_alone() {
    let mut controller = Controller::with_brokers(1);
    controller.add(topic("a.b"));
    for (unknown, code) in [
        (by_name("other"), UNKNOWN_TOPIC_OR_PARTITION),
        (by_name("a_b"), UNKNOWN_TOPIC_OR_PARTITION),
        (by_name("not legal"), UNKNOWN_TOPIC_OR_PARTITION),
        (by_name(""), UNKNOWN_TOPIC_OR_PARTITION),
        (TopicRef::Id(TopicId(Uuid::max())), UNKNOWN_TOPIC_ID),
        (TopicRef::Id(TopicId(Uuid::nil())), INVALID_REQUEST),
    ] {
        controller.add(topic("known"));
        assert_eq!(controller.delete([unknown, by_name("known")]), [code, OK]);
        assert_eq!(controller.names(), ["a.b"]);
    }
}

#[test]
fn a_topic_that_is_given_twice_is_kept() {
    let mut controller = Controller::with_brokers(1);
    let by_id = TopicRef::Id(controller.add(topic("a")));
    for twice in [
        [by_name("a"), by_name("a")],
        [by_id.clone(), by_id.clone()],
        [by_name("a"), by_id],
        [by_name("unknown"), by_name("unknown")],
    ] {
        assert_eq!(controller.delete(twice), [INVALID_REQUEST; 2]);
        assert_eq!(controller.names(), ["a"]);
    }
}

#[test]
fn the_old_id_does_not_reach_a_new_topic_of_the_same_name() {
    let mut controller = Controller::with_brokers(1);
    let old = controller.add(topic("a"));
    controller.delete([by_name("a")]);
    let new = controller.add(topic("a"));

    assert_eq!(controller.delete([TopicRef::Id(old)]), [UNKNOWN_TOPIC_ID]);
    assert_eq!(controller.image.topic("a").unwrap().id, new);
    assert!(controller.image.is_deleted(NodeId(1), old));
    assert!(!controller.image.is_deleted(NodeId(1), new));
}

#[test]
fn a_deletion_is_kept_for_each_broker_with_a_replica_until_that_broker_forgets_it() {
    let mut controller = Controller::with_brokers(3);
    let id = controller.add(topic_with("a", assigned(&[(0, &[1, 3]), (1, &[1, 3])])));
    controller.delete([by_name("a")]);
    assert_eq!(removals(&controller), [vec![id], vec![], vec![id]]);

    controller.run(RegisterBroker { clean: false, ..register(3) });
    controller.run(ForgetDeleted { broker: NodeId(1), topics: vec![id] });
    assert_eq!(removals(&controller), [vec![], vec![], vec![id]]);

    controller.run(ForgetDeleted { broker: NodeId(3), topics: vec![id, id] });
    assert_eq!(removals(&controller), [[]; 3]);
}

#[test]
fn forgetting_what_is_not_on_record_for_the_broker_changes_nothing() {
    let mut controller = Controller::with_brokers(2);
    let live = controller.add(topic_with("live", assigned(&[(0, &[1])])));
    let anothers = controller.add(topic_with("deleted", assigned(&[(0, &[2])])));
    controller.delete([by_name("deleted")]);
    let before = controller.image.clone();

    let topics = vec![live, anothers, TopicId(Uuid::max())];
    controller.run(ForgetDeleted { broker: NodeId(1), topics });
    assert_eq!(controller.image, before);
}
