//! Metadata: the broker, its topics, and creating them on first use.

use kafka_protocol::ResponseError::*;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{BrokerId, MetadataRequest};
use skidway_client::{Pending, Topic, request, wire};
use uuid::Uuid;

use crate::rig::{newest, outcome, setup, start, wait_until};

#[test]
fn a_lone_broker_leads_everything_at_the_port_it_was_given() {
    let (broker, mut client) = start(setup().set("node.id", 7));
    let topic = client.create("events", 3, &[]);
    let mut response = client.ask(&request::metadata(&["events"]));

    let node = BrokerId(7);
    let [listed] = &response.brokers[..] else { panic!("{:?}", response.brokers) };
    assert_eq!((listed.node_id, response.controller_id), (node, node));
    assert_eq!(format!("{}:{}", listed.host, listed.port), broker.address().to_string());

    let mut listed = response.topics.remove(0);
    assert_eq!((listed.topic_id, listed.is_internal), (topic.id, false));
    listed.partitions.sort_by_key(|partition| partition.partition_index);
    assert!(listed.partitions.iter().map(|partition| partition.partition_index).eq(0..3));
    for partition in listed.partitions {
        assert_eq!(outcome(partition.error_code), Ok(()));
        assert_eq!((partition.leader_id, partition.leader_epoch), (node, 0));
        assert_eq!((partition.replica_nodes, partition.isr_nodes), (vec![node], vec![node]));
        assert!(partition.offline_replicas.is_empty());
    }
}

#[test]
fn the_cluster_id_outlives_a_restart_and_the_address_follows_it() {
    let (broker, mut client) = start(setup());
    let cluster_id = client.ask(&request::metadata(&[])).cluster_id.unwrap();
    assert_eq!(cluster_id.len(), 22, "Kafka's tools read it as a UUID in base64");

    let (broker, mut client) = start(broker.kill());
    let response = client.ask(&request::metadata(&[]));
    assert_eq!(response.cluster_id, Some(cluster_id));
    assert_eq!(response.brokers[0].port, i32::from(broker.address().port()));
}

#[test]
fn clients_are_given_the_advertised_address() {
    let (_broker, mut client) =
        start(setup().set("advertised.listeners", "PLAINTEXT://localhost:1"));
    let listed = client.ask(&request::metadata(&[])).brokers.remove(0);
    assert_eq!((listed.host.as_str(), listed.port), ("localhost", 1));
}

#[test]
fn null_means_all_topics_and_empty_means_none_except_in_v0() {
    let (_broker, mut client) = start(setup());
    client.create("one", 1, &[]);
    client.create("two", 1, &[]);
    let (null, empty) = (MetadataRequest::default().with_topics(None), request::metadata(&[]));

    assert_eq!(client.call(0, &empty).unwrap().topics.len(), 2);
    for version in 1..=newest::<MetadataRequest>() {
        assert_eq!(client.call(version, &null).unwrap().topics.len(), 2, "v{version}");
        assert_eq!(client.call(version, &empty).unwrap().topics.len(), 0, "v{version}");
    }
    assert_eq!(client.topic_names(), ["one", "two"], "listing creates nothing");
}

#[test]
fn bytes_left_after_a_request_are_ignored() {
    let (_broker, mut client) = start(setup());
    client.create("events", 1, &[]);
    let mut frame =
        wire::encode(1, 12, &MetadataRequest::default().with_topics(None)).unwrap().to_vec();
    frame.extend([0, 1, 0]);
    frame[3] += 3;

    client.send_raw(&frame).unwrap();
    assert_eq!(client.answer(Pending::<MetadataRequest>::new(1, 12)).topics.len(), 1);
    assert!(client.is_served());
}

#[test]
fn asking_for_a_topic_creates_it_with_the_default_partition_count() {
    let (_broker, mut client) = start(setup().set("num.partitions", 3));
    // Before v4 a client cannot decline.
    for version in [0, 3, newest::<MetadataRequest>()] {
        let name = format!("asked-in-{version}");
        let first = client.call(version, &request::metadata(&[&name])).unwrap();
        let first = outcome(first.topics[0].error_code);
        assert!(matches!(first, Ok(()) | Err(UnknownTopicOrPartition | LeaderNotAvailable)));

        wait_until("the topic exists", || client.describe(&name).partitions.len() == 3);
        let topic = Topic { id: client.describe(&name).topic_id, ..Topic::named(&name) };
        client.wait_until_served(&topic, 3);
        client.assert_round_trip(&topic, 2);
    }
}

#[test]
fn either_the_client_or_the_broker_may_decline_auto_creation() {
    for (broker_allows, client_allows) in [(true, false), (false, true)] {
        let (_broker, mut client) = start(setup().set("auto.create.topics.enable", broker_allows));
        let request = request::metadata(&["absent"]).with_allow_auto_topic_creation(client_allows);
        let listed = client.ask(&request).topics.remove(0);
        assert_eq!(outcome(listed.error_code), Err(UnknownTopicOrPartition));
        assert_eq!(listed.name.unwrap().as_str(), "absent");

        // A creation begun above would be recorded before this one.
        client.create("later", 1, &[]);
        assert_eq!(client.topic_names(), ["later"]);
    }
}

#[test]
fn an_illegal_name_is_never_created() {
    let (broker, mut client) = start(setup());
    for name in ["", "..", "../outside", "a b", "x\nforged line", &"n".repeat(250)] {
        let listed = client.ask(&request::metadata(&[name])).topics.remove(0);
        assert_eq!(outcome(listed.error_code), Err(InvalidTopicException), "{name:?}");
    }
    assert!(client.topic_names().is_empty());
    assert!(!broker.stderr().contains("\nforged line"));
}

#[test]
fn a_topic_may_be_looked_up_by_id() {
    let (_broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let mut look_up = |id| {
        let wanted = MetadataRequestTopic::default().with_name(None).with_topic_id(id);
        client.ask(&MetadataRequest::default().with_topics(Some(vec![wanted]))).topics.remove(0)
    };
    assert_eq!(look_up(topic.id).name, Some(topic.name));

    let stranger = Uuid::from_u128(0xabcdef);
    let unknown = look_up(stranger);
    assert_eq!((outcome(unknown.error_code), unknown.topic_id), (Err(UnknownTopicId), stranger));
}
