//! Coordinators that die, or are replaced while they are paused.

use kafka_protocol::ResponseError::NotCoordinator;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::{
    AddPartitionsToTxnRequest, FindCoordinatorRequest, GroupId, OffsetFetchRequest,
};
use kafka_protocol::protocol::Request;
use skidway_client::Transactor;
use skidway_harness::Cluster;

use super::create;
use super::remote::{Remote, eventually};
use crate::groups::{accepted, commit, committed};
use crate::rig::{Client, newest, outcome, setup, wait_until};

const OFFSETS: &str = "__consumer_offsets";

/// With one core, a request that waited out a pause is served before the news of a successor.
fn nodes(partitions: i32) -> Cluster {
    Cluster::of(3, || setup().cores(1))
        .set("offsets.topic.num.partitions", partitions)
        .set("transaction.state.log.num.partitions", partitions)
        .set("auto.leader.rebalance.enable", false)
}

fn start(nodes: Cluster) -> (Cluster, Remote) {
    let cluster = nodes.start();
    let remote = create(&cluster, &[&[1, 2, 3]], &[]);
    (cluster, remote)
}

fn find_group() -> FindCoordinatorRequest {
    FindCoordinatorRequest::default().with_coordinator_keys(vec!["g".into()])
}

impl Remote {
    fn coordinator(&self, find: &FindCoordinatorRequest) -> Option<i32> {
        Some(self.ask_any(find)?.coordinators[0].node_id.0).filter(|&id| id > 0)
    }

    /// Repeats the request until `take` likes its answer. It also gives the node that answered.
    fn insist<R: Request, T>(
        &self,
        find: &FindCoordinatorRequest,
        request: &R,
        take: impl Fn(R::Response) -> Option<T>,
    ) -> (i32, T) {
        eventually("a coordinator takes the request", || {
            let node = self.coordinator(find)?;
            Some((node, take(self.ask(node, request)?)?))
        })
    }

    fn commit_offset(&self, offset: i64) -> i32 {
        self.insist(&find_group(), &commit("g", &self.topic, 1, offset), |it| accepted(it).ok()).0
    }
}

fn wait_until_whole(client: &mut Client, topic: &str) {
    wait_until("every replica is in sync", || {
        client.describe(topic).partitions.iter().all(|partition| partition.isr_nodes.len() == 3)
    });
}

fn stable_fetch() -> OffsetFetchRequest {
    let group = OffsetFetchRequestGroup::default().with_group_id(GroupId("g".into()));
    let fetch = OffsetFetchRequest::default().with_groups(vec![group.with_topics(None)]);
    fetch.with_require_stable(true)
}

#[test]
fn a_group_keeps_its_offsets_when_its_coordinator_dies() {
    let (mut cluster, remote) = start(nodes(3));
    for offset in 1..=2 {
        let node = remote.commit_offset(offset);
        cluster.kill(node);
        let found = eventually("another node has the group", || {
            let successor = remote.coordinator(&find_group()).filter(|&id| id != node)?;
            committed(&mut Client::of(cluster.node(successor)), "g").ok()
        });
        assert_eq!(found, [offset]);
        cluster.restart(&[node]);
        wait_until_whole(&mut Client::of(cluster.node(node)), OFFSETS);
    }
}

#[test]
fn one_that_was_replaced_gives_out_no_old_offset_as_stable() {
    let (cluster, remote) = start(nodes(1));
    let old = remote.commit_offset(1);
    let mut client = Client::of(cluster.node(old));
    wait_until_whole(&mut client, OFFSETS);
    let fetch = stable_fetch();

    cluster.pause(old);
    remote.without(old).commit_offset(2);
    let pending = client.post(&fetch);
    cluster.resume(old);

    let answer = client.answer(pending).groups.remove(0);
    let (_, latest) = remote.insist(&find_group(), &fetch, |mut it| it.groups[0].topics.pop());
    assert_eq!(latest.partitions[0].committed_offset, 2);
    let is_sent_away = outcome(answer.error_code) == Err(NotCoordinator);
    assert!(is_sent_away || answer.topics == [latest], "{answer:?}");
}

#[test]
fn a_stable_fetch_outwaits_a_silent_follower_that_nothing_else_would_remove() {
    let nodes = nodes(1).set("broker.session.timeout.ms", 600_000);
    let (mut cluster, remote) = start(nodes.set("replica.lag.time.max.ms", 1500));
    let node = remote.commit_offset(1);
    let mut client = Client::of(cluster.node(node));
    wait_until_whole(&mut client, OFFSETS);

    cluster.pause(node % 3 + 1);
    let answer = client.ask(&stable_fetch()).groups.remove(0);
    assert_eq!(answer.topics[0].partitions[0].committed_offset, 1);
    wait_until("it has left", || client.describe(OFFSETS).partitions[0].isr_nodes.len() < 3);
    cluster.resume(node % 3 + 1);

    // The record that it wrote for this does not trouble the next load.
    cluster.terminate(node);
    let (_, latest) =
        remote.insist(&find_group(), &stable_fetch(), |mut it| it.groups[0].topics.pop());
    assert_eq!([latest], *answer.topics);
}

#[test]
fn one_that_was_replaced_does_not_refuse_a_commit_that_has_happened() {
    let (cluster, remote) = start(nodes(1));
    let new = Transactor::named("a");
    let find = new.find_coordinator();
    let (old, it) = remote.insist(&find, &new.init(600_000), |given| {
        let (producer_id, epoch) = (given.producer_id, given.producer_epoch);
        (given.error_code == 0).then(|| Transactor { producer_id, epoch, ..new.clone() })
    });
    let mut client = Client::of(cluster.node(old));
    wait_until_whole(&mut client, "__transaction_state");

    cluster.pause(old);
    let others = remote.without(old);
    others.insist(
        &find,
        &it.add(newest::<AddPartitionsToTxnRequest>(), &remote.topic, &[0]),
        |added| {
            let result = &added.results_by_transaction[0].topic_results[0].results_by_partition[0];
            outcome(result.partition_error_code).ok()
        },
    );
    others.insist(&find, &it.end(true), |ended| outcome(ended.error_code).ok());
    let pending = client.post(&it.end(true));
    cluster.resume(old);

    let answer = client.answer(pending);
    assert!(matches!(outcome(answer.error_code), Ok(()) | Err(NotCoordinator)), "{answer:?}");
}
