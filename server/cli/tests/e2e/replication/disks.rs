//! Disks that rot, fail or fill, and replicas that move between them.

use std::fs;
use std::path::{Path, PathBuf};

use kafka_protocol::ResponseError::{KafkaStorageError, LogDirNotFound};
use kafka_protocol::messages::AlterReplicaLogDirsRequest;
use kafka_protocol::messages::alter_replica_log_dirs_request::{
    AlterReplicaLogDir, AlterReplicaLogDirTopic,
};
use skidway_client::Topic;
use skidway_harness::Cluster;

use super::writer::{Writers, assert_exact};
use super::{TWO_IN_SYNC, create, identical_logs, three};
use crate::retention::deletion;
use crate::rig::{Client, KIB, Outcome, SMALL_SEGMENTS, batches, files, outcome, wait_until};

/// Gives node 1 a second log directory, and returns both.
fn with_two_dirs(cluster: &mut Cluster) -> [PathBuf; 2] {
    let dirs = [cluster.log_dir(1), cluster.setup(1).scratch().join("second")];
    let list = dirs.each_ref().map(|dir| dir.to_str().unwrap()).join(",");
    cluster.configure(1, |setup| setup.set("log.dirs", list));
    dirs
}

fn move_to(client: &mut Client, topic: &Topic, partition: i32, dir: &Path) -> Outcome<()> {
    let topic = AlterReplicaLogDirTopic::default()
        .with_name(topic.name.clone())
        .with_partitions(vec![partition]);
    let dir = AlterReplicaLogDir::default()
        .with_path(dir.to_str().unwrap().to_owned().into())
        .with_topics(vec![topic]);
    let response = client.ask(&AlterReplicaLogDirsRequest::default().with_dirs(vec![dir]));
    outcome(response.results[0].partitions[0].error_code)
}

#[test]
fn damage_is_repaired_from_a_replica_whether_a_reader_or_the_scrub_finds_it() {
    let mut cluster = three().start();
    let remote = create(&cluster, &[&[1, 2, 3]], &[TWO_IN_SYNC, SMALL_SEGMENTS]);
    let end = (0..15).map(|_| remote.produce(0, &batches::sized(200 * KIB)) + 1).last().unwrap();
    remote.wait_until_level(0);
    [1, 2, 3].into_iter().for_each(|node| cluster.terminate(node));
    let dirs = [1, 2].map(|node| files::partition_dir(&cluster.log_dir(node), &remote.topic, 0));
    let sound = files::stored_log(&dirs[0]);
    let unread = files::segments(&dirs[1]).remove(0);
    let bytes = fs::read(&unread).unwrap();

    // Node 1 has damage in a sealed segment and in its last. Nobody reads from node 2.
    for segment in [&files::segments(&dirs[0])[1], &files::segments(&dirs[0])[2], &unread] {
        files::flip_bit(segment, 500 * KIB);
    }
    cluster.configure(1, |setup| setup.set("skidway.scrub.bytes.per.second", 0));
    cluster.configure(2, |setup| setup.set("skidway.scrub.delay.ms", 2000));
    cluster.restart(&[1, 2, 3]);

    assert!(remote.read_from(1, 0, 0, end) == sound);
    wait_until("the scrub has had it repaired", || fs::read(&unread).is_ok_and(|now| now == bytes));
    assert!(identical_logs(cluster, &remote, 1)[0] == sound);
}

#[test]
fn a_failed_directory_takes_only_its_own_replicas_out() {
    let mut cluster = three();
    let dirs = with_two_dirs(&mut cluster);
    let cluster = cluster.start();
    let remote = create(&cluster, &[&[1, 2, 3][..]; 2], &[TWO_IN_SYNC, SMALL_SEGMENTS]);
    (0..2).for_each(|partition| _ = remote.produce(partition, &batches::sized(100 * KIB)));
    let in_second = |partition| files::partition_dir(&dirs[1], &remote.topic, partition);
    let lost = (0..2).find(|&partition| in_second(partition).exists()).unwrap();

    // Its next segment cannot be made.
    fs::rename(in_second(lost), dirs[1].with_file_name("moved")).unwrap();
    let batch = batches::sized(1000 * KIB);
    let at = remote.produce(lost, &batch);
    remote.wait_for_isr(lost, &[2, 3]);
    assert!(batches::is_same(&remote.read_from(2, lost, at, at + 1)[0], &batch));

    let at = remote.produce(1 - lost, &batch);
    remote.wait_for_isr(1 - lost, &[1, 2, 3]);
    assert!(batches::is_same(&remote.read_from(1, 1 - lost, at, at + 1)[0], &batch));
}

#[test]
fn a_leader_and_a_follower_move_between_directories_under_load() {
    let mut cluster = three();
    let dirs = with_two_dirs(&mut cluster);
    let mut cluster = cluster.start();
    let remote = create(&cluster, &[&[1, 2, 3], &[2, 3, 1]], &[TWO_IN_SYNC]);
    let (writers, mut client) = (Writers::start(&remote, 2), Client::of(cluster.node(1)));
    assert_eq!(move_to(&mut client, &remote.topic, 0, Path::new("/none")), Err(LogDirNotFound));

    for (to, from) in [(&dirs[1], &dirs[0]), (&dirs[0], &dirs[1])] {
        for partition in 0..2 {
            writers.wait_for_progress();
            assert_eq!(move_to(&mut client, &remote.topic, partition, to), Ok(()));
            let is_in = |dir| files::partition_dir(dir, &remote.topic, partition).exists();
            wait_until("it has moved", || is_in(to) && !is_in(from));
        }
    }
    cluster.kill(1);
    cluster.restart(&[1]);
    writers.wait_for_progress();
    let counts = writers.stop();
    assert_exact(&identical_logs(cluster, &remote, 2), &counts);
}

#[test]
fn a_full_disk_refuses_writes_and_goes_on_reading_and_deleting() {
    let (broker, mut client) = crate::rig::start(crate::rig::setup());
    let topic = client.create("events", 1, &[SMALL_SEGMENTS]);
    let sent = client.fill(&topic, 0, 10, 200 * KIB);

    // To a broker that wants this much free, any disk is full.
    let setup = broker.terminate().set("skidway.min.free.bytes", 1u64 << 60);
    let (broker, mut client) = crate::rig::start(setup);
    assert_eq!(client.produce(&topic, 0, &batches::sized(10)), Err(KafkaStorageError));
    client.assert_log(&topic, 0, &sent);
    let deleted = client.ask(&deletion(&topic, [(0, 7)]));
    assert_eq!(deleted.topics[0].partitions[0].low_watermark, 7);
    client.delete(&topic);
    let dir = files::partition_dir(&broker.setup().log_dir(), &topic, 0);
    wait_until("its files are gone", || !dir.exists());
}
