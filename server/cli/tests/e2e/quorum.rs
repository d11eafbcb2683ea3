//! Several processes that share their metadata. Every topic here has one replica.

use std::fs;

use bytes::Bytes;
use kafka_protocol::messages::MetadataRequest;
use skidway_client::{Topic, request};
use skidway_harness::{Cluster, Role, Setup};
use skidway_storage::batch::Codec;

use crate::rig::{Client, assert_mentions, batches, http, outcome, setup, start, wait_until};

fn small() -> Setup {
    setup().cores(1)
}

fn client(cluster: &Cluster, id: i32) -> Client {
    Client::of(cluster.node(id))
}

fn cluster_id(client: &mut Client) -> String {
    client.ask(&MetadataRequest::default()).cluster_id.unwrap().to_string()
}

/// Of each partition, or -1.
fn leaders(client: &mut Client, name: &str) -> Vec<i32> {
    client.describe(name).partitions.iter().map(|partition| partition.leader_id.0).collect()
}

/// A topic whose nth partition is on the nth of `brokers`.
fn create(cluster: &Cluster, through: i32, name: &str, brokers: &[i32]) -> Topic {
    use kafka_protocol::messages::create_topics_request::CreatableReplicaAssignment;
    let mut request = request::create_topic(name, -1, &[]);
    request.topics[0].replication_factor = -1;
    request.topics[0].assignments = Vec::from_iter((0..).zip(brokers).map(|(index, &broker)| {
        let assignment = CreatableReplicaAssignment::default().with_partition_index(index);
        assignment.with_broker_ids(vec![broker.into()])
    }));
    let mut client = client(cluster, through);
    // On a busy machine an election may leave the outcome unknown.
    wait_until("the topic exists", || {
        client.ask(&request);
        leaders(&mut client, name) == brokers
    });
    Topic { id: client.describe(name).topic_id, ..Topic::named(name) }
}

fn write(cluster: &Cluster, leader: i32, topic: &Topic, partition: i32) -> Bytes {
    let (mut client, batch) = (client(cluster, leader), batches::of(Codec::None, &["kept"]));
    wait_until("the write is taken", || client.produce(topic, partition, &batch).is_ok());
    batch
}

fn assert_begins_with(cluster: &Cluster, leader: i32, topic: &Topic, partition: i32, sent: &Bytes) {
    let mut client = client(cluster, leader);
    wait_until("the record is served", || {
        let data = client.fetch(topic, partition, 0);
        let first =
            outcome(data.error_code).ok().and_then(|()| batches::fetched(&data).into_iter().next());
        first.is_some_and(|stored| batches::is_same(&stored, sent))
    });
}

fn wait_for_leaders(cluster: &Cluster, asked: i32, name: &str, expected: &[i32]) {
    let mut client = client(cluster, asked);
    wait_until("the partitions have their leaders", || leaders(&mut client, name) == expected);
}

#[test]
fn the_cluster_outlives_the_death_of_each_node_in_turn() {
    let mut cluster = Cluster::of(3, small);
    cluster.configure(2, |setup| setup.cores(2));
    let mut cluster = cluster.start();
    let topic = create(&cluster, 2, "orders", &[1, 2, 3]);
    let sent = [1, 2, 3].map(|id| write(&cluster, id, &topic, id - 1));

    for (dead, next) in [(1, 2), (2, 3), (3, 1)] {
        cluster.kill(dead);
        wait_for_leaders(
            &cluster,
            next,
            "orders",
            &[1, 2, 3].map(|id| if id == dead { -1 } else { id }),
        );
        let name = format!("without-{dead}");
        create(&cluster, next, &name, &[next]);

        cluster.restart(&[dead]);
        assert!(client(&cluster, dead).topic_names().contains(&name));
        assert_begins_with(&cluster, dead, &topic, dead - 1, &sent[dead as usize - 1]);
    }
}

#[test]
fn a_paused_node_is_fenced_and_returns_by_itself() {
    let cluster = Cluster::of(3, small).start();
    create(&cluster, 1, "orders", &[1, 2, 3]);

    for (paused, next) in [(1, 2), (2, 3)] {
        cluster.pause(paused);
        wait_for_leaders(
            &cluster,
            next,
            "orders",
            &[1, 2, 3].map(|id| if id == paused { -1 } else { id }),
        );
        cluster.resume(paused);
        wait_for_leaders(&cluster, next, "orders", &[1, 2, 3]);
    }
}

#[test]
fn a_controller_and_its_brokers_may_be_separate_nodes() {
    let mut cluster =
        Cluster::with_roles(&[Role::Controller, Role::Broker, Role::Broker], small).start();
    assert_eq!(http::get(cluster.node(1), "/ready").0, 200);
    let topic = create(&cluster, 2, "orders", &[2, 3]);
    let brokers = client(&cluster, 2).ask(&MetadataRequest::default()).brokers;
    assert!(brokers.iter().all(|broker| broker.node_id.0 != 1));
    write(&cluster, 2, &topic, 0);

    cluster.terminate(1);
    cluster.restart(&[1]);

    create(&cluster, 3, "later", &[2]);
    wait_for_leaders(&cluster, 2, "later", &[2]);
}

#[test]
fn a_lone_node_keeps_its_records_and_grows_into_a_cluster() {
    let (lone, mut early) = start(small());
    let (topic, id) = (early.create("orders", 1, &[]), cluster_id(&mut early));
    let batch = batches::of(Codec::None, &["early"]);
    early.produce(&topic, 0, &batch).unwrap();
    drop(early);

    let mut setups = [lone.terminate(), small(), small()].into_iter();
    let mut cluster = Cluster::of(3, || setups.next().unwrap()).start();

    assert_begins_with(&cluster, 1, &topic, 0, &batch);
    cluster.kill(1);
    create(&cluster, 2, "later", &[2, 3]);
    assert_eq!(cluster_id(&mut client(&cluster, 3)), id);
}

#[test]
fn a_node_with_a_new_disk_rejoins_and_one_with_a_strangers_disk_is_refused() {
    let mut cluster = Cluster::of(3, small).start();
    create(&cluster, 1, "orders", &[1]);
    let id = cluster_id(&mut client(&cluster, 1));
    cluster.kill(3);
    cluster.wipe(3);

    let stranger = small().set("node.id", 3).start().terminate();
    fs::rename(stranger.log_dir(), cluster.log_dir(3)).unwrap();
    cluster.configure(3, |setup| setup.set("controller.quorum.fetch.timeout.ms", 20_000));
    assert_mentions(
        &cluster.setup(3).refusal(),
        &[&format!("belong to another, such as {id}"), "empty directories"],
    );

    cluster.wipe(3);
    cluster.configure(3, |setup| setup.set("controller.quorum.fetch.timeout.ms", 1000));
    cluster.restart(&[3]);
    cluster.kill(2);
    create(&cluster, 3, "later", &[3]);
    assert_eq!(client(&cluster, 3).topic_names(), ["later", "orders"]);
}

#[test]
fn a_node_that_waits_for_its_cluster_says_why_and_stops_cleanly() {
    let mut cluster =
        Cluster::with_roles(&[Role::Both, Role::Controller, Role::Broker, Role::Both], small);
    (1..=3).for_each(|id| cluster.spawn(id));
    let missing = format!("{}: Connection refused", cluster.controller_address(4));

    for id in 1..=3 {
        wait_until("it says what it waits for", || {
            cluster
                .stderr(id)
                .lines()
                .any(|line| line.contains("waiting for") && line.contains(&missing))
        });
        cluster.terminate(id);
    }

    create(&cluster.start(), 3, "orders", &[1, 3, 4]);
}

#[test]
fn a_second_broker_with_the_id_of_a_running_one_is_refused() {
    let mut cluster = Cluster::with_roles(&[Role::Both, Role::Broker], small);
    // The twin gives up after four of its own sessions.
    cluster.configure(1, |setup| setup.set("broker.session.timeout.ms", 60_000));
    let cluster = cluster.start();
    let twin = small().set("node.id", 2).set("process.roles", "broker");
    let twin = twin.set("controller.quorum.voters", cluster.voters(&[1]));

    let refusal = twin.set("broker.session.timeout.ms", 200).refusal();

    assert_mentions(&refusal, &["a running broker already has node.id 2"]);
    let topic = create(&cluster, 1, "orders", &[2]);
    write(&cluster, 2, &topic, 0);
}
