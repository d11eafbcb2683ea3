//! Replicas of a tiered topic.

use bytes::Bytes;
use kafka_protocol::ResponseError::OffsetOutOfRange;
use skidway_client::configs::{Edit, Resource};
use skidway_client::request;
use skidway_harness::Cluster;
use skidway_storage::batch::{Builder, Codec};

use super::remote::{Remote, eventually};
use super::{NAME, TWO_IN_SYNC, create, three};
use crate::rig::store::{EARLIEST_LOCAL, Store, TIERED};
use crate::rig::{Client, KIB, batches, files, wait_until};

/// Three batches fit a segment.
const SETTINGS: [(&str, &str); 4] =
    [TIERED, TWO_IN_SYNC, ("internal.segment.bytes", "4096"), ("local.retention.bytes", "2000")];

fn numbered(producer: i64, sequence: i32) -> Bytes {
    let batch = Builder::new(Codec::None).producer(producer, 0, sequence);
    batch.record(batches::now_ms(), None, Some(&[sequence as u8; KIB])).build()
}

fn wait_for_local_start(remote: &Remote, offset: i64) {
    wait_until(&format!("the leader's disk starts at {offset}"), || {
        remote.leader(0).is_some_and(|it| remote.list_offset(it, 0, EARLIEST_LOCAL) == Ok(offset))
    });
}

/// The others release nothing, and remove nothing.
fn with_store_on_first(store: &Store) -> Cluster {
    let mut cluster = three();
    cluster.configure(1, |it| store.equip(it).set("skidway.tiering.sweep.interval.ms", 50));
    cluster.start()
}

/// Three segments and most of a fourth.
fn fill(remote: &Remote) {
    (0..11).for_each(|sequence| _ = remote.produce(0, &numbered(1 << 40, sequence)));
}

fn change_topic(remote: &Remote, edits: &[Edit<'_>]) {
    wait_until("the topic's settings are changed", || {
        let answer = remote.ask(1, &Resource::topic(NAME).edit(edits));
        answer.is_some_and(|it| it.responses[0].error_code == 0)
    });
}

#[test]
fn after_a_switch_off_the_start_does_not_fall_at_a_failover() {
    let store = Store::new();
    let mut cluster = with_store_on_first(&store);
    let remote = create(&cluster, &[&[1, 2, 3]], &SETTINGS);
    fill(&remote);
    wait_for_local_start(&remote, 9);
    assert_eq!(batches::header(&remote.read_from(2, 0, 0, 1)[0]).base_offset.0, 0);

    let off = Edit::Set("remote.storage.enable", "false");
    change_topic(&remote, &[off, Edit::Set("remote.log.delete.on.disable", "true")]);
    wait_until("the followers have deleted what the leader had released", || {
        [2, 3].iter().all(|&node| remote.fetch_from(node, 0, 8).err() == Some(OffsetOutOfRange))
    });
    cluster.terminate(1);
    assert_eq!(eventually("another leads", || remote.without(1).start_offset(0)), 9);
}

#[test]
fn a_deleted_topics_objects_go_though_the_first_broker_in_turn_has_no_store() {
    let store = Store::new();
    let cluster = with_store_on_first(&store);
    let mut client = Client::of(cluster.node(1));
    let remote = eventually("a topic's id gives another broker the first turn", || {
        let remote = create(&cluster, &[&[1]], &SETTINGS);
        if remote.topic.id.as_u128().is_multiple_of(3) {
            client.delete(&remote.topic);
            return None;
        }
        Some(remote)
    });
    fill(&remote);
    wait_for_local_start(&remote, 9);
    assert_eq!(store.objects(".log").len(), 3);

    client.delete(&remote.topic);
    wait_until("the objects are gone", || store.objects("").is_empty());
}

#[test]
fn a_new_replica_copies_only_the_local_part_and_then_leads_as_if_it_had_all() {
    let (store, mut cluster) = (Store::new(), three());
    cluster.ids().into_iter().for_each(|id| _ = cluster.configure(id, |setup| store.equip(setup)));
    let mut cluster = cluster.start();
    let remote = create(&cluster, &[&[1, 2, 3]], &SETTINGS);
    let (idle, busy) = (1 << 40, 1 << 41);
    let mut sent = vec![numbered(idle, 0)];
    sent.extend((0..10).map(|sequence| numbered(busy, sequence)));
    sent.iter().for_each(|batch| _ = remote.produce(0, batch));
    wait_for_local_start(&remote, 9);
    let first_epoch = batches::header(&remote.read_from(2, 0, 0, 1)[0]).leader_epoch.0;

    // It needs nothing of the store to be rebuilt.
    cluster.terminate(1);
    let dir = files::partition_dir(&cluster.log_dir(1), &remote.topic, 0);
    std::fs::remove_dir_all(&dir).unwrap();
    sent.extend((10..16).map(|sequence| numbered(busy, sequence)));
    sent[11..].iter().for_each(|batch| _ = remote.produce(0, batch));
    wait_for_local_start(&remote, 15);
    store.toggle_outage();
    cluster.restart(&[1]);
    remote.wait_for_isr(0, &[1, 2, 3]);
    store.toggle_outage();

    let (is_resent, ended) = eventually("the new replica leads", || {
        let resent = remote.produce_to(1, 0, &sent[0], -1).ok()?;
        let ended =
            remote.ask(1, &request::offset_for_leader_epoch(&remote.topic, 0, first_epoch))?;
        let ended = Some(&ended.topics[0].partitions[0]).filter(|it| it.error_code == 0)?;
        Some((resent == 0, (ended.leader_epoch, ended.end_offset)))
    });
    assert!(is_resent, "a batch that is only in the store was appended again");
    let log = remote.read_from(1, 0, 0, 17);
    batches::assert_same(&log, &sent);
    let in_epoch = log.iter().filter(|it| batches::header(it).leader_epoch.0 == first_epoch);
    assert_eq!(ended, (first_epoch, in_epoch.count() as i64));

    cluster.terminate(1);
    let copied = files::stored_log(&dir);
    assert!(copied.len() <= 8 && copied[..] == log[17 - copied.len()..], "{}", copied.len());
}
