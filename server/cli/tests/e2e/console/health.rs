//! The findings behind the console's verdict.

use std::fs;

use kafka_protocol::messages::create_topics_request::CreatableReplicaAssignment;
use serde_json::json;
use skidway_client::request;
use skidway_harness::{Broker, Cluster};

use super::{api, each};
use crate::rig::{Client, setup, wait_until};

/// Leaves out a disk that is merely filling, as the one under the tests may be.
fn findings(broker: &Broker) -> Vec<String> {
    let summary = api(broker, "summary");
    let lines = summary["findings"].as_array().unwrap().iter().map(|finding| {
        ["severity", "scope", "text"].map(|field| finding[field].as_str().unwrap()).join(" ")
    });
    lines.filter(|line| !line.ends_with("% full.")).collect()
}

#[test]
fn each_lost_node_adds_to_the_findings_and_its_return_clears_them() {
    let mut cluster = Cluster::of(3, || setup().cores(1)).start();
    let mut client = Client::of(cluster.node(1));
    for (name, brokers) in
        [("alone", &[3][..]), ("pair", &[1, 3]), ("trio", &[1, 2, 3]), ("up", &[1])]
    {
        let mut creation = request::create_topic(name, -1, &[("min.insync.replicas", "2")]);
        let brokers = brokers.iter().map(|&id| id.into()).collect();
        creation.topics[0].replication_factor = -1;
        creation.topics[0].assignments =
            vec![CreatableReplicaAssignment::default().with_broker_ids(brokers)];
        wait_until("the topic exists", || {
            client.ask(&creation);
            client.describe(name).error_code == 0
        });
    }
    wait_until("all is well", || findings(cluster.node(1)).is_empty());

    cluster.kill(3);
    let expected = [
        "critical partitions 1 partition has no leader.",
        "critical partitions 1 partition has too few in sync to take writes with acks=all.",
        "warning cluster Broker 3 is down.",
        "warning partitions 2 partitions have a replica out of sync.",
    ];
    wait_until("the loss shows", || findings(cluster.node(1)) == expected);
    let troubled = || each(&api(cluster.node(1), "topics?only=troubled")["rows"], "name");
    wait_until("its topics are listed", || troubled() == json!(["alone", "pair", "trio"]));

    cluster.kill(2);
    let is_lost = |line: &String| line.starts_with("critical cluster No controller");
    wait_until("the quorum is missed", || findings(cluster.node(1)).iter().any(is_lost));

    cluster.restart(&[2, 3]);
    wait_until("all is well again", || findings(cluster.node(1)).is_empty());
}

#[test]
fn a_failed_directory_and_a_full_disk_are_critical() {
    let setup = setup();
    let [full, failed] = ["full", "failed"].map(|name| setup.scratch().join(name));
    let obstacle = failed.join("probe.skidway");
    let (full, failed) = (full.display(), failed.display());
    let setup = setup.set("log.dirs", format!("{full},{failed}")).start().terminate();
    // This makes the broker's test of writing there fail, even for root.
    fs::create_dir(obstacle).unwrap();
    let broker = setup.set("skidway.min.free.bytes", 1_u64 << 60).start();
    let expected = [
        &*format!("critical broker The disk of {full} is"),
        "% full, and writes are refused.",
        &format!("critical broker {failed} has failed."),
    ];
    wait_until(&format!("it finds {expected:?}"), || {
        let found = findings(&broker).join("\n");
        expected.iter().all(|it| found.contains(it))
    });
}
