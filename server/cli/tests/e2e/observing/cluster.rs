//! Readiness, replication and lag over several nodes.

use std::net::SocketAddr;

use kafka_protocol::messages::FindCoordinatorRequest;
use kafka_protocol::messages::create_topics_request::CreatableReplicaAssignment;
use serde_json::json;
use skidway_client::{Topic, request};
use skidway_harness::{Cluster, Port, Role};

use super::has_line;
use crate::groups::{accepted, commit};
use crate::rig::http::{self, Page};
use crate::rig::{Client, batches, setup, wait_until};

const ACTIVE: &str = "kafka_controller_kafkacontroller_activecontrollercount";
const OFFLINE: &str = "kafka_controller_kafkacontroller_offlinepartitionscount";

/// Only a stop takes a node out of an in-sync set, however slow the machine.
fn unhurried(cluster: Cluster) -> Cluster {
    cluster.set("broker.session.timeout.ms", 600_000).set("replica.lag.time.max.ms", 600_000)
}

fn pin_http(cluster: &mut Cluster, id: i32) -> Port {
    let port = Port::reserve();
    cluster.configure(id, |setup| setup.set("skidway.http.listener", port.address()));
    port
}

#[track_caller]
fn wait_for_readiness(address: SocketAddr, status: u16, start: &str) {
    wait_until(&format!("/ready says {start}"), || {
        http::get_at(address, "/ready").is_ok_and(|it| it.0 == status && it.1.starts_with(start))
    });
}

/// With a partition for each list of replicas.
fn create(cluster: &Cluster, replicas: &[&[i32]], settings: &[(&str, &str)]) -> Topic {
    let mut request = request::create_topic("orders", -1, settings);
    request.topics[0].replication_factor = -1;
    request.topics[0].assignments = Vec::from_iter((0..).zip(replicas).map(|(index, brokers)| {
        let assignment = CreatableReplicaAssignment::default().with_partition_index(index);
        assignment.with_broker_ids(brokers.iter().map(|&id| id.into()).collect())
    }));
    let mut client = Client::of(cluster.node(replicas[0][0]));
    // On a busy machine an election may leave the outcome unknown.
    wait_until("the topic exists", || {
        client.ask(&request);
        client.describe("orders").error_code == 0
    });
    Topic { id: client.describe("orders").topic_id, ..Topic::named("orders") }
}

fn sum(cluster: &Cluster, series: &str) -> f64 {
    cluster.running().into_iter().flat_map(|id| Page::of(cluster.node(id)).matching(series)).sum()
}

#[test]
fn a_broker_is_ready_once_it_has_caught_up_with_every_leader_that_there_is() {
    let mut cluster = unhurried(Cluster::of(3, || setup().cores(1)));
    let port = pin_http(&mut cluster, 3);
    let third = port.address();
    cluster.spawn(3);
    wait_for_readiness(third, 503, "joining");
    assert_eq!(Page::at(third).value("skidway_ready"), 0.0);
    let mut cluster = cluster.start();
    wait_for_readiness(third, 200, "ready");
    create(&cluster, &[&[1, 3]], &[]);
    let of_first = |cluster: &Cluster, name, value| {
        http::wait_for(cluster.node(1), &format!("kafka_server_replicamanager_{name}"), value);
    };

    cluster.terminate(3);
    of_first(&cluster, "underreplicatedpartitions", 1);
    of_first(&cluster, "isrshrinks_total", 1);
    cluster.pause(1);
    cluster.restart(&[3]);
    wait_for_readiness(third, 503, "catching up: 1 replica");
    cluster.resume(1);
    wait_for_readiness(third, 200, "ready");
    assert_eq!(Page::at(third).value("skidway_ready"), 1.0);
    of_first(&cluster, "underreplicatedpartitions", 0);
    of_first(&cluster, "isrexpands_total", 1);

    // Only node 1 can lead, and whatever starts the nodes may be waiting for node 3.
    cluster.terminate(3);
    of_first(&cluster, "isrshrinks_total", 2);
    cluster.terminate(1);
    cluster.restart(&[3]);
    wait_for_readiness(third, 200, "ready");
}

#[test]
fn a_controller_a_leader_and_a_coordinator_each_show_their_part() {
    let roles = [Role::Controller, Role::Broker, Role::Broker];
    let cluster = unhurried(Cluster::with_roles(&roles, setup)).set("skidway.log.format", "json");
    let cluster =
        cluster.set("offsets.topic.num.partitions", 1).set("skidway.slow.request.ms", 200);
    let mut cluster = cluster.start();
    let topic = create(&cluster, &[&[2, 3], &[3, 2]], &[("min.insync.replicas", "2")]);
    http::wait_for(cluster.node(1), "kafka_controller_kafkacontroller_activebrokercount", 2);
    wait_until("one controller is active", || sum(&cluster, ACTIVE) == 1.0);

    // Whichever broker coordinates, the other leads one of the partitions.
    let mut clients = [2, 3].map(|id| Client::of(cluster.node(id)));
    let batch = batches::sized(10);
    for (partition, count) in [(0, 3), (1, 5)] {
        for _ in 0..count {
            let client = &mut clients[partition as usize];
            wait_until("it is written", || client.produce(&topic, partition, &batch).is_ok());
        }
    }
    wait_until("the offsets are committed", || {
        clients[0].ask(&FindCoordinatorRequest::default().with_coordinator_keys(vec!["g".into()]));
        clients.iter_mut().any(|client| accepted(client.ask(&commit("g", &topic, 2, 1))).is_ok())
    });
    wait_until("one broker shows both lags", || {
        let lags = [2, 3].map(|id| Page::of(cluster.node(id)).matching("kafka_consumergroup_lag"));
        lags.concat() == [2.0, 4.0] && lags.iter().any(Vec::is_empty)
    });

    cluster.pause(3);
    let slow = json!({
        "message": "a request was slow", "request": "Produce", "stage": "replicas",
        "node": 2, "topic": "orders", "partition": 0, "error": "RequestTimedOut",
    });
    wait_until("a slow request names the followers", || {
        clients[0].ask(&request::produce(&topic, [(0, batch.clone())]).with_timeout_ms(250));
        has_line(&cluster.stderr(2), &slow)
    });
    cluster.resume(3);

    cluster.terminate(3);
    http::wait_for(cluster.node(2), "kafka_server_replicamanager_underminisrpartitioncount", 2);
    http::wait_for(cluster.node(1), OFFLINE, 0);
    cluster.terminate(2);
    // With that of the offsets.
    http::wait_for(cluster.node(1), OFFLINE, 3);
}

#[test]
fn a_broker_that_waits_to_register_says_so_at_once() {
    let roles = [Role::Controller, Role::Broker];
    let mut cluster = unhurried(Cluster::with_roles(&roles, || setup().cores(1)));
    let port = pin_http(&mut cluster, 2);
    let mut cluster = cluster.start();
    // The session of the process that is killed has yet to end.
    cluster.kill(2);
    cluster.spawn(2);
    wait_for_readiness(port.address(), 503, "recovering");
    assert_eq!(Page::at(port.address()).value("skidway_ready"), 0.0);
}
