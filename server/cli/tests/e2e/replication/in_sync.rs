//! The in-sync set and the high watermark, as producers and consumers meet them.

use kafka_protocol::ResponseError::{
    DuplicateSequenceNumber, NotEnoughReplicas, NotLeaderOrFollower, OutOfOrderSequenceNumber,
    RequestTimedOut,
};
use skidway_client::request;
use skidway_storage::batch::{Builder, Codec};

use super::remote::eventually;
use super::{NAME, TWO_IN_SYNC, create, create_as, three};
use crate::rig::{Client, batches, wait_until};

/// So that only lag takes a follower out of the in-sync set.
const NO_FENCING: (&str, u32) = ("broker.session.timeout.ms", 600_000);

#[test]
fn a_write_is_neither_acknowledged_nor_visible_until_every_replica_in_sync_has_it() {
    let cluster = three().set(NO_FENCING.0, NO_FENCING.1).start();
    let remote = create(&cluster, &[&[1, 2, 3]], &[]);
    let (mut leader, batch) = (Client::of(cluster.node(1)), batches::sized(100));
    remote.produce(0, &batch);
    let end = leader.end_offset(&remote.topic, 0);

    cluster.pause(3);
    let request = request::produce(&remote.topic, [(0, batch.clone())]).with_timeout_ms(200);
    assert_eq!(Client::base_offsets(leader.ask(&request)), [Err(RequestTimedOut)]);
    assert_eq!(remote.produce_to(1, 0, &batch, 1), Ok(end + 1));
    assert_eq!(leader.end_offset(&remote.topic, 0), end);
    assert!(batches::fetched(&leader.fetch(&remote.topic, 0, end)).is_empty());

    cluster.resume(3);
    for node in [1, 2, 3] {
        batches::assert_same(
            &remote.read_from(node, 0, end, end + 2),
            &[batch.clone(), batch.clone()],
        );
    }
}

#[test]
fn a_follower_that_lags_leaves_the_set_and_returns() {
    let cluster =
        three().set(NO_FENCING.0, NO_FENCING.1).set("replica.lag.time.max.ms", 1500).start();
    let remote = create(&cluster, &[&[1, 2, 3]], &[TWO_IN_SYNC]);

    cluster.pause(3);
    let offset = remote.without(3).produce(0, &batches::sized(100));
    remote.wait_for_isr(0, &[1, 2]);
    cluster.resume(3);

    remote.wait_for_isr(0, &[1, 2, 3]);
    assert_eq!(remote.read_from(3, 0, offset, offset + 1).len(), 1);
}

#[test]
fn below_the_minimum_nothing_is_committed_and_a_wiped_leader_is_not_trusted() {
    let mut cluster = three().start();
    let remote = create(&cluster, &[&[1, 2]], &[TWO_IN_SYNC]);
    let [kept, doomed] = ["kept", "doomed"].map(|value| batches::of(Codec::None, &[value]));
    let end = remote.produce(0, &kept) + 1;

    cluster.kill(2);
    remote.wait_for_isr(0, &[1]);
    wait_until("acks=all is refused", || {
        remote.produce_to(1, 0, &doomed, -1) == Err(NotEnoughReplicas)
    });
    eventually("acks=1 is taken", || remote.produce_to(1, 0, &doomed, 1).ok());
    assert!(eventually("it is read", || remote.fetch_from(1, 0, 0).ok()).high_watermark <= end);

    // It loses the partition, and returns first.
    cluster.kill(1);
    std::fs::remove_dir_all(cluster.log_dir(1).join("orders-0")).unwrap();
    cluster.restart(&[1]);
    assert_eq!(remote.produce_to(1, 0, &doomed, 1), Err(NotLeaderOrFollower));

    cluster.restart(&[2]);
    remote.wait_for_isr(0, &[1, 2]);
    assert!(batches::is_same(&remote.read_from(1, 0, 0, end)[0], &kept));
}

#[test]
fn a_consumer_is_sent_to_the_replica_in_its_rack() {
    let selector = "org.apache.kafka.common.replica.RackAwareReplicaSelector";
    let mut cluster =
        three().set("replica.selector.class", selector).set(NO_FENCING.0, NO_FENCING.1);
    for (id, rack) in [(1, "a"), (2, "b"), (3, "c")] {
        cluster.configure(id, |setup| setup.set("broker.rack", rack));
    }
    let cluster = cluster.start();
    let remote = create(&cluster, &[&[1, 2, 3]], &[]);
    remote.produce(0, &batches::sized(100));
    remote.wait_until_level(0);

    let fetch = |node, rack: &'static str| {
        let request = request::fetch(&remote.topic, [(0, 0)]).with_rack_id(rack.into());
        let data = Client::of(cluster.node(node)).fetch_all(&request).remove(0);
        (data.preferred_read_replica.0, !batches::fetched(&data).is_empty())
    };
    assert_eq!(fetch(1, "c"), (3, false));
    assert_eq!(fetch(3, "c"), (-1, true));
    assert_eq!([fetch(1, "a"), fetch(1, "elsewhere"), fetch(1, "")], [(-1, true); 3]);
}

#[test]
fn a_producers_second_batch_does_not_overtake_a_first_that_was_refused() {
    let mut cluster = three().start();
    let remote = create(&cluster, &[&[1, 2]], &[TWO_IN_SYNC]);
    remote.produce(0, &batches::sized(10));
    let id = Client::of(cluster.node(1)).producer_id();
    let [first, second] = [0, 1].map(|sequence| {
        let batch = Builder::new(Codec::None).producer(id, 0, sequence);
        batch.record(batches::now_ms(), None, None).build()
    });
    cluster.terminate(2);
    remote.wait_for_isr(0, &[1]);
    wait_until("it is refused", || remote.produce_to(1, 0, &first, -1) == Err(NotEnoughReplicas));

    cluster.restart(&[2]);
    let is_final =
        |outcome: &_| ![Err(NotEnoughReplicas), Err(NotLeaderOrFollower)].contains(outcome);
    let overtaking = || Some(remote.produce_to(1, 0, &second, -1)).filter(is_final);
    assert_eq!(eventually("it takes writes", overtaking), Err(OutOfOrderSequenceNumber));
    assert!(remote.produce(0, &first) < remote.produce(0, &second));
}

#[test]
fn a_leader_reports_a_gap_in_sequences_only_once_it_has_committed_what_it_holds() {
    let cluster = three().set(NO_FENCING.0, NO_FENCING.1).start();
    let remote = create(&cluster, &[&[1, 2, 3]], &[]);
    let mut leader = Client::of(cluster.node(1));
    let id = leader.producer_id();
    let [first, second, fourth] = [0, 1, 3].map(|sequence| {
        let batch = Builder::new(Codec::None).producer(id, 0, sequence);
        batch.record(batches::now_ms(), None, None).build()
    });
    remote.produce(0, &first);

    cluster.pause(3);
    for batch in [second, fourth.clone()] {
        let request = request::produce(&remote.topic, [(0, batch)]).with_timeout_ms(200);
        assert_eq!(Client::base_offsets(leader.ask(&request)), [Err(RequestTimedOut)]);
    }
    cluster.resume(3);
    assert_eq!(leader.produce(&remote.topic, 0, &fourth), Err(OutOfOrderSequenceNumber));
}

#[test]
fn an_old_resend_is_called_stored_only_once_it_is_committed() {
    let cluster = three().set(NO_FENCING.0, NO_FENCING.1).start();
    let remote = create(&cluster, &[&[1, 2, 3]], &[]);
    remote.produce(0, &batches::sized(10));
    let mut leader = Client::of(cluster.node(1));
    let (id, now) = (leader.producer_id(), batches::now_ms());
    let sent = Vec::from_iter((0..16).map(|sequence| {
        let batch = Builder::new(Codec::None).producer(id, 0, sequence);
        batch.record(now + i64::from(sequence), None, None).build()
    }));

    cluster.pause(3);
    for batch in sent.iter().chain(&sent[..1]) {
        let request = request::produce(&remote.topic, [(0, batch.clone())]).with_timeout_ms(20);
        assert_eq!(Client::base_offsets(leader.ask(&request)), [Err(RequestTimedOut)]);
    }
    cluster.resume(3);
    assert_eq!(leader.produce(&remote.topic, 0, &sent[0]), Err(DuplicateSequenceNumber));
}

#[test]
fn a_topic_gets_the_default_number_of_replicas_and_batches_pass_a_small_fetch_limit() {
    let cluster = three().set("default.replication.factor", 3).set("replica.fetch.max.bytes", 1024);
    let cluster = cluster.start();
    let mut create = request::create_topic(NAME, 1, &[]);
    create.topics[0].replication_factor = -1;
    let remote = create_as(&cluster, &create);
    remote.wait_for_isr(0, &[1, 2, 3]);

    let batch = batches::sized(100_000);
    let at = remote.produce(0, &batch);
    for node in [1, 2, 3] {
        assert!(batches::is_same(&remote.read_from(node, 0, at, at + 1)[0], &batch));
    }
}
