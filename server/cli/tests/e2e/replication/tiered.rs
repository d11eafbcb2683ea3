//! Replicas of a tiered topic.

use bytes::Bytes;
use kafka_protocol::ResponseError::{KafkaStorageError, OffsetOutOfRange};
use skidway_client::configs::{Edit, Resource};
use skidway_client::{DEFAULT_TIMEOUT, TopicPartition, request};
use skidway_harness::{Cluster, Role};
use skidway_storage::batch::{Builder, Codec};

use super::remote::{Remote, eventually};
use super::{NAME, TWO_IN_SYNC, create, three};
use crate::rig::store::{EARLIEST_LOCAL, LATEST_TIERED, Store, TIERED};
use crate::rig::{Client, KIB, batches, files, setup, wait_until};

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
fn after_a_switch_off_the_leader_deletes_what_a_follower_had_released() {
    let (store, mut cluster) =
        (Store::new(), three().set("remote.log.manager.task.interval.ms", 20));
    cluster.configure(1, |it| store.equip(it));
    let cluster = cluster.set("broker.session.timeout.ms", 60_000).start();
    let remote = create(&cluster, &[&[1, 2]], &SETTINGS);
    fill(&remote);
    wait_for_local_start(&remote, 9);
    let mut admin =
        skidway_client::Cluster::connect(&[cluster.address(1).to_string()], DEFAULT_TIMEOUT)
            .unwrap();
    let partition = TopicPartition::new(NAME, 0);
    wait_until("the replica that has released nothing leads", || {
        drop(admin.reassign(&[(&partition, Some(&[2, 1]))]));
        drop(admin.elect_preferred(&[&partition]));
        remote.list_offset(2, 0, EARLIEST_LOCAL) == Ok(0)
    });

    let off = Edit::Set("remote.storage.enable", "false");
    change_topic(&remote, &[off, Edit::Set("remote.log.delete.on.disable", "true")]);
    wait_until("it starts where its follower does", || remote.start_offset(0) == Some(9));
}

#[test]
fn a_leader_lets_no_reader_pass_over_records_that_a_follower_still_has() {
    let (store, roles) = (Store::new(), [Role::Broker, Role::Broker, Role::Both]);
    let cluster = Cluster::with_roles(&roles, || store.equip(setup().cores(1)));
    let mut cluster = cluster.set("broker.session.timeout.ms", 60_000).start();
    let settings = [TIERED, SETTINGS[2], ("unclean.leader.election.enable", "true")];
    let remote = create(&cluster, &[&[1, 2][..]; 2], &settings);
    let write = |partition, sequences: std::ops::Range<i32>| {
        sequences.for_each(|it| _ = remote.produce(partition, &numbered(1 << 40, it)));
    };
    // The store gets one segment of partition 0, and none of partition 1.
    write(0, 0..4);
    wait_until("it is uploaded", || remote.list_offset(1, 0, LATEST_TIERED) == Ok(2));
    change_topic(&remote, &[Edit::Set("remote.log.copy.disable", "true")]);
    write(0, 4..11);
    write(1, 0..11);
    [2, 1].into_iter().for_each(|id| cluster.terminate(id));
    for partition in 0..2 {
        let dir = files::partition_dir(&cluster.log_dir(1), &remote.topic, partition);
        files::segments(&dir)[..2].iter().for_each(|file| std::fs::remove_file(file).unwrap());
    }
    cluster.restart(&[1]);
    (0..2).for_each(|partition| remote.wait_for_isr(partition, &[1]));
    wait_until("it leads", || (0..2).all(|it| remote.list_offset(1, it, EARLIEST_LOCAL) == Ok(6)));
    cluster.restart(&[2]);

    for (partition, lost) in [(0, 3), (1, 0)] {
        remote.wait_for_isr(partition, &[1, 2]);
        wait_until("a fetch is refused", || {
            remote.fetch_from(1, partition, lost).err() == Some(KafkaStorageError)
        });
        assert_eq!(remote.list_offset(1, partition, request::EARLIEST), Ok(0));
        for time in [batches::now_ms(), request::MAX_TIMESTAMP] {
            assert_eq!(remote.list_offset(1, partition, time), Err(KafkaStorageError));
        }
    }
    assert_eq!(remote.read_from(1, 0, 0, 3).len(), 3);
    change_topic(&remote, &[Edit::Set("remote.log.copy.disable", "false")]);
    let complaint = "cannot upload a segment: the leader has lost the records from offset";
    wait_until("uploads wait", || cluster.stderr(1).contains(complaint));

    cluster.terminate(1);
    for partition in 0..2 {
        wait_until("the other uploads them", || {
            remote.list_offset(2, partition, LATEST_TIERED) == Ok(8)
        });
        assert_eq!(remote.read_from(2, partition, 0, 11).len(), 11);
    }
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
