//! How many partitions a cluster and a transaction may have.

use std::ops::Range;

use kafka_protocol::ResponseError::PolicyViolation;
use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::create_topics_request::CreatableReplicaAssignment;
use kafka_protocol::messages::{BrokerId, CreateTopicsRequest};
use skidway_client::{DEFAULT_TIMEOUT, Topic, Transactor, request};
use skidway_harness::{Cluster, Role};

use super::{CAP_BYTES, capped};
use crate::rig::{Client, MIB, Outcome, outcome, setup};

const CAPPED: i32 = 1;
const PAUSED: i32 = 2;

/// A capped node with a topic and a transactional id, and a paused one that stays a member.
/// Partitions that are placed on the second need no files.
fn pair() -> (Cluster, Client, Topic, Transactor) {
    let roles = [Role::Both, Role::Broker];
    let mut cluster = (Cluster::with_roles(&roles, || capped(setup(), CAP_BYTES + 256 * MIB)))
        .set("broker.session.timeout.ms", 3_600_000)
        .set("transaction.state.log.num.partitions", 1)
        .set("transaction.state.log.replication.factor", 1);
    cluster.restart(&[CAPPED]);
    let mut client = Client::of(cluster.node(CAPPED));
    let topic = client.create("events", 1, &[]);
    let transactor = client.transactor("wide", 10 * DEFAULT_TIMEOUT);
    cluster.restart(&[PAUSED]);
    cluster.pause(PAUSED);
    (cluster, client, topic, transactor)
}

fn longest_name(number: usize) -> String {
    format!("{number:x>249}")
}

/// Each topic has this many partitions, all on the paused node.
fn create(client: &mut Client, numbers: Range<usize>, partitions: i32) -> Outcome<()> {
    let place = CreatableReplicaAssignment::default().with_broker_ids(vec![BrokerId(PAUSED)]);
    let places = Vec::from_iter((0..partitions).map(|it| place.clone().with_partition_index(it)));
    let topics = numbers.map(|number| {
        let topic = request::create_topic(&longest_name(number), -1, &[]).topics.remove(0);
        topic.with_replication_factor(-1).with_assignments(places.clone())
    });
    let creation = CreateTopicsRequest::default().with_topics(topics.collect());
    let created = client.ask(&creation.with_timeout_ms(DEFAULT_TIMEOUT.as_millis() as i32));
    created.topics.iter().try_for_each(|it| outcome(it.error_code))
}

#[test]
#[ignore = "a long run"]
fn a_cluster_with_200_000_partitions_takes_no_more() {
    let (_cluster, mut client, topic, _) = pair();
    // With the two that the capped node has.
    assert_eq!(create(&mut client, 0..1, 9998), Ok(()));
    for number in 1..20 {
        assert_eq!(create(&mut client, number..number + 1, 10_000), Ok(()));
    }
    assert_eq!(create(&mut client, 20..21, 1), Err(PolicyViolation));
    client.assert_round_trip(&topic, 0);
}

#[test]
#[ignore = "a long run"]
fn a_transaction_takes_no_more_partitions_past_8_mib() {
    let (_cluster, mut client, topic, transactor) = pair();
    for first in (0..27_000).step_by(3000) {
        assert_eq!(create(&mut client, first..first + 3000, 1), Ok(()));
    }
    let mut add = |numbers: Range<usize>| {
        let topics = numbers.map(|number| {
            let name = Topic::named(&longest_name(number)).name;
            AddPartitionsToTxnTopic::default().with_name(name).with_partitions(vec![0])
        });
        let request = transactor.add(3, &topic, &[]).with_v3_and_below_topics(topics.collect());
        let added = client.call(3, &request).unwrap().results_by_topic_v3_and_below;
        added.iter().try_for_each(|it| outcome(it.results_by_partition[0].partition_error_code))
    };
    assert_eq!(add(0..25_000), Ok(()));
    assert_eq!(add(25_000..27_000), Err(PolicyViolation));
    assert_eq!(add(25_000..25_001), Ok(()));
    client.assert_round_trip(&topic, 0);
}
