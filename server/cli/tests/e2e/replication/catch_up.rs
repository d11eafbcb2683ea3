//! Replicas that return to a log that has moved on.

use std::collections::BTreeSet;

use bytes::Bytes;
use kafka_protocol::ResponseError::OffsetOutOfRange;
use skidway_storage::batch::{Builder, Codec};

use super::remote::eventually;
use super::{TWO_IN_SYNC, create, identical_logs, three};
use crate::retention::deletion;
use crate::rig::{KIB, SMALL_SEGMENTS, batches, outcome, wait_until};

#[test]
fn a_wiped_node_copies_everything_from_the_leaders_disk() {
    let mut cluster = three().start();
    let remote = create(&cluster, &[&[1, 2, 3], &[2, 1, 3]], &[TWO_IN_SYNC, SMALL_SEGMENTS]);
    for partition in (0..2).cycle().take(40) {
        remote.produce(partition, &batches::sized(300 * KIB));
    }
    // A restart empties the leaders' memory.
    [3, 2, 1].into_iter().for_each(|node| cluster.terminate(node));
    cluster.wipe(3);
    cluster.restart(&[1, 2, 3]);

    assert!(identical_logs(cluster, &remote, 2).iter().all(|log| log.len() >= 20));
}

#[test]
fn deleted_records_go_from_every_replica_even_one_that_was_away() {
    let mut cluster = three().start();
    let remote = create(&cluster, &[&[1, 2, 3]], &[TWO_IN_SYNC]);
    let three_records = batches::of(Codec::None, &["a", "b", "c"]);
    remote.produce(0, &three_records);
    cluster.terminate(3);
    remote.produce(0, &three_records);
    // Inside a batch that node 3 does not have.
    let start = remote.produce(0, &three_records) + 1;

    wait_until("the records are deleted", || {
        let request = deletion(&remote.topic, [(0, start)]).with_timeout_ms(1000);
        let response = remote.leader(0).and_then(|leader| remote.ask(leader, &request));
        response.is_some_and(|it| outcome(it.topics[0].partitions[0].error_code).is_ok())
    });
    cluster.restart(&[3]);
    remote.wait_for_isr(0, &[1, 2, 3]);

    for node in [1, 2, 3] {
        wait_until("the start has moved", || {
            remote.fetch_from(node, 0, start - 1).err() == Some(OffsetOutOfRange)
        });
        batches::assert_same(
            &remote.read_from(node, 0, start, start + 2),
            std::slice::from_ref(&three_records),
        );
    }
}

#[test]
fn a_replica_that_missed_a_tombstone_does_not_bring_its_key_back() {
    let mut cluster = three().set("log.cleaner.backoff.ms", 20).start();
    let settings = [
        ("cleanup.policy", "compact"),
        ("max.compaction.lag.ms", "1"),
        ("delete.retention.ms", "1"),
    ];
    let remote = create(&cluster, &[&[1, 2, 3]], &settings);
    let record = |key: &str, value: Option<&[u8]>| -> Bytes {
        Builder::new(Codec::None).record(batches::now_ms(), Some(key.as_bytes()), value).build()
    };
    let keys = |node, end| {
        let log = remote.read_from(node, 0, 0, end);
        let keys =
            log.iter().flat_map(|it| batches::map_records(it, |it| it.key.unwrap().to_vec()));
        BTreeSet::from_iter(keys.map(|key| String::from_utf8(key).unwrap()))
    };
    remote.produce(0, &record("deleted", Some(b"1")));
    remote.wait_until_level(0);
    cluster.terminate(3);

    remote.produce(0, &record("deleted", None));
    let end = eventually("the tombstone is gone", || {
        let end = remote.produce(0, &record("kept", Some(b"2"))) + 1;
        [1, 2].iter().all(|&node| !keys(node, end).contains("deleted")).then_some(end)
    });
    cluster.restart(&[3]);
    remote.wait_for_isr(0, &[1, 2, 3]);

    assert_eq!(keys(3, end), BTreeSet::from(["kept".to_owned()]));
}
