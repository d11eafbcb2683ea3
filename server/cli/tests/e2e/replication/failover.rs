//! Leaders that die, stop or stall.

use kafka_protocol::ResponseError::NotLeaderOrFollower;
use skidway_client::request;
use skidway_storage::batch::Codec;

use super::remote::eventually;
use super::writer::{Writers, assert_exact};
use super::{TWO_IN_SYNC, create, identical_logs, three};
use crate::rig::{Client, batches, outcome};

const SPREAD: [&[i32]; 4] = [&[1, 2, 3], &[2, 3, 1], &[3, 1, 2], &[2, 1, 3]];

#[test]
fn killing_each_node_under_load_loses_doubles_and_reorders_nothing() {
    let mut cluster = three().start();
    let remote = create(&cluster, &SPREAD, &[TWO_IN_SYNC]);
    let writers = Writers::start(&remote, 4);
    for node in [1, 2, 3] {
        writers.wait_for_progress();
        cluster.kill(node);
        writers.wait_for_progress();
        cluster.configure(node, |setup| setup.cores(4 - node as usize)).restart(&[node]);
        (0..4).for_each(|partition| remote.wait_for_isr(partition, &[1, 2, 3]));
    }
    let counts = writers.stop();
    assert_exact(&identical_logs(cluster, &remote, 4), &counts);
}

#[test]
fn killing_all_nodes_at_once_loses_nothing_in_timed_mode() {
    let mut cluster = three().start();
    let remote = create(&cluster, &SPREAD, &[TWO_IN_SYNC, ("flush.ms", "60000")]);
    let writers = Writers::start(&remote, 4);
    writers.wait_for_progress();
    [1, 2, 3].into_iter().for_each(|node| cluster.kill(node));

    // Within one boot each proves that it lost nothing, so the third is not waited for.
    cluster.restart(&[2, 3]);
    writers.wait_for_progress();
    cluster.restart(&[1]);
    let counts = writers.stop();
    assert_exact(&identical_logs(cluster, &remote, 4), &counts);
}

#[test]
fn a_node_that_is_told_to_stop_hands_over_before_it_goes() {
    let mut cluster = three().set("broker.session.timeout.ms", 600_000).start();
    let remote = create(&cluster, &SPREAD, &[TWO_IN_SYNC]);
    let writers = Writers::start(&remote, 4);
    for node in [1, 2, 3] {
        cluster.terminate(node);
        writers.wait_for_progress();
        cluster.restart(&[node]);
        (0..4).for_each(|partition| remote.wait_for_isr(partition, &[1, 2, 3]));
    }
    let counts = writers.stop();
    assert_exact(&identical_logs(cluster, &remote, 4), &counts);
}

#[test]
fn a_leader_that_was_paused_acknowledges_nothing_and_drops_what_only_it_has() {
    let cluster = three().set("auto.leader.rebalance.enable", false).start();
    let remote = create(&cluster, &[&[1, 2, 3]], &[TWO_IN_SYNC]);
    let [before, stale, after] =
        ["before", "stale", "after"].map(|it| batches::of(Codec::None, &[it]));
    remote.produce(0, &before);
    let old = remote.wait_for_leader(0);
    let mut client = Client::of(cluster.node(old));

    cluster.pause(old);
    let pending = client.post(&request::produce(&remote.topic, [(0, stale.clone())]));
    let at = remote.without(old).produce(0, &after);
    cluster.resume(old);

    assert_eq!(Client::base_offsets(client.answer(pending)), [Err(NotLeaderOrFollower)]);
    let log = identical_logs(cluster, &remote, 1).remove(0);
    assert!(batches::is_same(&log[at as usize], &after));
    assert!(!log.iter().any(|batch| batches::is_same(batch, &stale)));
}

#[test]
fn a_follower_names_the_leader_to_a_producer() {
    let cluster = three().start();
    let remote = create(&cluster, &[&[2, 1]], &[]);
    let request = request::produce(&remote.topic, [(0, batches::sized(10))]);
    // Node 3 has no replica, so it never leads.
    let leader = eventually("the leader is named", || {
        let mut response = remote.ask(3, &request)?;
        let refusal = response.responses.remove(0).partition_responses.remove(0);
        let endpoint = response.node_endpoints.pop()?;
        assert_eq!(outcome(refusal.error_code), Err(NotLeaderOrFollower));
        assert_eq!(refusal.current_leader.leader_id, endpoint.node_id);
        Some(endpoint)
    });
    assert_eq!(leader.port, i32::from(cluster.address(leader.node_id.0).port()));
}
