//! `skidway cluster`, while producers write.

use serde_json::{Value, json};

use super::remote::{Remote, eventually};
use super::writer::{Writers, assert_exact};
use super::{TWO_IN_SYNC, create, three};
use crate::commands::run::{Cli, rows};
use crate::rig::{KIB, batches, files, wait_until};

/// On a busy machine a node may be taken for dead, and be back in a moment.
fn healthy(cli: &Cli) -> Value {
    eventually("the cluster is healthy", || {
        let ended = cli.run("cluster status --json");
        (ended.code == Some(0)).then(|| serde_json::from_slice(&ended.stdout).unwrap())
    })
}

fn of_nodes(status: &Value, field: &str) -> Value {
    status["nodes"].as_array().unwrap().iter().map(|node| node[field].clone()).collect()
}

fn replicas(remote: &Remote, partition: i32) -> Vec<i32> {
    let state = eventually("the partition is described", || remote.state(partition));
    state.replica_nodes.iter().map(|id| id.0).collect()
}

/// So that no election disturbs a plan.
fn patient() -> skidway_harness::Cluster {
    three().set("broker.session.timeout.ms", 60_000).start()
}

#[test]
fn status_names_a_dead_node_and_the_partitions_that_miss_it() {
    let mut cluster = three().start();
    create(&cluster, &[&[1, 2], &[1, 3]], &[TWO_IN_SYNC]);
    let cli = Cli::at(cluster.address(1));
    let status = healthy(&cli);
    assert_eq!(of_nodes(&status, "replicas"), json!([2, 1, 1]));
    assert_eq!(status["partitions"], json!([]));

    cluster.kill(3);
    let expected =
        ["TOPIC PARTITION STATE LEADER REPLICAS ISR TARGET", "orders 1 under-min-isr 1 1,3 1 -"];
    wait_until("the status shows it", || {
        let ended = cli.run("cluster status");
        rows(str::from_utf8(&ended.stdout).unwrap()).ends_with(&expected.map(String::from))
    });
    // That run may have listed the nodes just before the fencing.
    cli.run("cluster status").failure(&["node 3 is down", "1 partition(s) are under-min-isr"]);
    cli.run("cluster rebalance").failure(&["broker 3 has replicas and is down"]);
}

#[test]
fn a_rebalance_and_a_drain_move_replicas_and_lose_nothing() {
    let cluster = patient();
    let remote = create(&cluster, &[&[1, 2][..]; 6], &[TWO_IN_SYNC]);
    let (cli, writers) = (Cli::at(cluster.address(3)), Writers::start(&remote, 6));
    let spread = |field, expected: Value| {
        wait_until(&format!("{field} are {expected}"), || {
            of_nodes(&healthy(&cli), field) == expected
        });
    };
    writers.wait_for_progress();
    spread("replicas", json!([6, 6, 0]));

    assert_eq!(cli.json("cluster rebalance --dry-run")["executed"], false);
    assert_eq!(of_nodes(&healthy(&cli), "replicas"), json!([6, 6, 0]));
    cli.run("cluster rebalance").warning(&[]);
    spread("replicas", json!([4, 4, 4]));
    spread("leaders", json!([2, 2, 2]));

    cli.run("cluster drain 1 --throttle 10M").warning(&[]);
    spread("replicas", json!([0, 6, 6]));
    spread("state", json!(["draining", "up", "up"]));
    assert_eq!(cli.run("cluster rebalance").success(), "Nothing needs to move.\n");
    cli.run("cluster drain 2").failure(&[]);
    wait_until("the drained node's files are gone", || {
        (0..6)
            .all(|index| !files::partition_dir(&cluster.log_dir(1), &remote.topic, index).exists())
    });

    writers.wait_for_progress();
    let counts = writers.stop();
    for node in [2, 3] {
        let read = |(index, &count): (_, &i32)| remote.read_from(node, index, 0, count.into());
        assert_exact(&Vec::from_iter((0..).zip(&counts).map(read)), &counts);
    }
    cli.run("cluster drain 1 --undo").success();
    spread("state", json!(["up", "up", "up"]));
}

#[test]
fn an_interrupt_cancels_a_throttled_move() {
    let cluster = patient();
    let remote = create(&cluster, &[&[1, 2]], &[TWO_IN_SYNC]);
    (0..20).for_each(|_| _ = remote.produce(0, &batches::sized(500 * KIB)));
    let cli = Cli::at(cluster.address(1));

    let draining = cli.spawn("cluster drain 2 --throttle 1K");
    wait_until("the move has begun", || healthy(&cli)["partitions"][0]["state"] == "moving");
    draining.interrupt().failure(&[]);

    wait_until("the old replicas are restored", || replicas(&remote, 0) == [1, 2]);
    wait_until("the throttle is lifted", || {
        !cli.run("topic describe --topic orders").success().contains("throttled")
    });
}
