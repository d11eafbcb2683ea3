//! Several log directories, and the loss of one of them.

use std::fs;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use kafka_protocol::ResponseError::{KafkaStorageError, LeaderNotAvailable};
use skidway_client::{Topic, request};
use skidway_harness::{Broker, Setup};

use crate::rig::{
    Client, KIB, SMALL_SEGMENTS, assert_mentions, batches, files, outcome, setup, start, wait_until,
};

const PARTITIONS: i32 = 6;

fn with_dirs(setup: Setup, dirs: &[&Path]) -> Setup {
    let names: Vec<_> = dirs.iter().map(|dir| dir.to_str().unwrap()).collect();
    setup.set("log.dirs", names.join(","))
}

/// Makes the broker's test of writing to `dir` fail, even for root. Returns what is in its way.
fn obstruct(dir: &Path) -> PathBuf {
    let obstacle = dir.join("probe.skidway");
    fs::create_dir(&obstacle).unwrap();
    obstacle
}

/// Too large for the journal, and for a small segment that already holds 100 KiB.
fn batch_for_a_new_segment() -> Bytes {
    batches::sized(1000 * KIB)
}

fn leaderless(client: &mut Client, topic: &Topic) -> Vec<i32> {
    let mut partitions = client.describe(&topic.name).partitions;
    partitions.retain(|partition| partition.leader_id.0 == -1);
    assert!(partitions.iter().all(|p| outcome(p.error_code) == Err(LeaderNotAvailable)));
    partitions.iter().map(|partition| partition.partition_index).collect()
}

/// A topic spread over two directories, with some of each log still in a journal.
struct Spread {
    dirs: [PathBuf; 2],
    topic: Topic,
    logs: Vec<Vec<Bytes>>,
}

impl Spread {
    fn start() -> (Broker, Self) {
        let setup = setup();
        let dirs = ["first", "second"].map(|name| setup.scratch().join(name));
        let (broker, mut client) = start(with_dirs(setup, &[&dirs[0], &dirs[1]]));
        let topic = client.create("events", PARTITIONS, &[SMALL_SEGMENTS]);
        let fill =
            |index| [100 * KIB, 10].map(|bytes| client.fill(&topic, index, 1, bytes)).concat();
        let logs = (0..PARTITIONS).map(fill).collect();
        (broker, Self { dirs, topic, logs })
    }

    fn held_by(&self, dir: &Path) -> Vec<i32> {
        (0..PARTITIONS).filter(|&i| files::partition_dir(dir, &self.topic, i).exists()).collect()
    }

    fn assert_whole(&self, client: &mut Client) {
        for (partition, log) in (0..).zip(&self.logs) {
            client.assert_log(&self.topic, partition, log);
        }
    }

    /// Asserts that exactly these partitions are offline, and appends to the others.
    #[track_caller]
    fn assert_offline(&mut self, client: &mut Client, offline: &[i32]) {
        let Self { topic, logs, .. } = self;
        assert_eq!(leaderless(client, topic), offline);
        for (partition, log) in (0..).zip(logs) {
            if offline.contains(&partition) {
                let produced = client.produce(topic, partition, &batches::sized(10));
                let fetched = outcome(client.fetch(topic, partition, 0).error_code);
                assert_eq!((produced, fetched), (Err(KafkaStorageError), Err(KafkaStorageError)));
            } else {
                log.extend(client.fill(topic, partition, 1, 10));
                client.assert_log(topic, partition, log);
            }
        }
    }
}

#[test]
fn partitions_are_spread_evenly_and_recovered_on_another_core_count() {
    let (broker, spread) = Spread::start();
    let held = spread.dirs.each_ref().map(|dir| spread.held_by(dir));
    assert_eq!(held.each_ref().map(Vec::len), [3, 3], "{held:?}");

    let (_broker, mut client) = start(broker.kill().cores(3));
    spread.assert_whole(&mut client);
    assert_eq!(spread.dirs.each_ref().map(|dir| spread.held_by(dir)), held);
}

#[test]
fn directories_may_be_reordered_and_a_new_one_takes_new_partitions() {
    let (broker, spread) = Spread::start();
    let setup = broker.kill();
    let added = setup.scratch().join("added");

    let (_broker, mut client) =
        start(with_dirs(setup, &[&added, &spread.dirs[1], &spread.dirs[0]]));
    spread.assert_whole(&mut client);
    assert!(spread.held_by(&added).is_empty());
    let later = client.create("later", 1, &[]);
    client.fill(&later, 0, 1, 100 * KIB);
    assert!(files::partition_dir(&added, &later, 0).exists());
}

#[test]
fn a_missing_or_empty_directory_keeps_its_partitions_offline_until_it_is_back() {
    for leaves_mount_point in [false, true] {
        let (broker, mut spread) = Spread::start();
        let lost = spread.dirs[1].clone();
        let offline = spread.held_by(&lost);
        let setup = broker.kill();
        let unmounted = setup.scratch().join("unmounted");
        fs::rename(&lost, &unmounted).unwrap();
        if leaves_mount_point {
            fs::create_dir(&lost).unwrap();
        }

        let (broker, mut client) = start(setup);
        spread.assert_offline(&mut client, &offline);
        let later = client.create("later", 2, &[]);
        client.assert_round_trip(&later, 1);
        assert!(broker.stderr().contains(lost.to_str().unwrap()), "the log names the directory");

        let setup = broker.terminate();
        // This fails if the broker wrote anything into the empty directory.
        fs::rename(&unmounted, &lost).unwrap();
        let (_broker, mut client) = start(setup);
        spread.assert_whole(&mut client);
    }
}

#[test]
fn a_directory_that_fails_while_serving_goes_offline_alone_and_on_every_core() {
    let (broker, mut spread) = Spread::start();
    // Its three partitions are on both cores, and so are these connections.
    let failing = spread.dirs[1].clone();
    let offline = spread.held_by(&failing);
    let mut clients = [(); 2].map(|()| Client::of(&broker));
    let partition = files::partition_dir(&failing, &spread.topic, offline[0]);
    let moved = broker.setup().scratch().join("moved");
    fs::rename(&partition, &moved).unwrap();

    let produced = clients[0].produce(&spread.topic, offline[0], &batch_for_a_new_segment());
    assert_eq!(produced, Err(KafkaStorageError));
    for client in &mut clients {
        wait_until("the failure is known", || !leaderless(client, &spread.topic).is_empty());
        spread.assert_offline(client, &offline);
    }
    let later = clients[0].create("later", 2, &[]);
    clients[0].assert_round_trip(&later, 1);
    assert_mentions(&broker.stderr(), &[partition.to_str().unwrap(), "offline"]);

    let setup = broker.terminate();
    fs::rename(&moved, &partition).unwrap();
    let (_broker, mut client) = start(setup);
    spread.assert_whole(&mut client);
}

#[test]
fn the_failure_of_the_only_directory_ends_the_broker_with_its_cause() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[SMALL_SEGMENTS]);
    client.fill(&topic, 0, 1, 100 * KIB);
    let partition = files::partition_dir(&broker.setup().log_dir(), &topic, 0);
    fs::rename(&partition, broker.setup().scratch().join("moved")).unwrap();

    client.post(&request::produce(&topic, [(0, batch_for_a_new_segment())]));
    let log = broker.failure();
    let last_words = log.lines().last().unwrap();
    assert_mentions(last_words, &["no log directory", partition.to_str().unwrap(), "os error 2"]);
}

#[test]
fn an_unusable_directory_is_offline_and_still_remembered_when_it_goes_missing() {
    let (broker, mut spread) = Spread::start();
    let lost = spread.dirs[1].clone();
    let offline = spread.held_by(&lost);
    let setup = broker.terminate();
    let obstacle = obstruct(&lost);

    let (broker, mut client) = start(setup);
    spread.assert_offline(&mut client, &offline);
    assert_mentions(&broker.stderr(), &[lost.to_str().unwrap(), "offline"]);

    let setup = broker.terminate();
    let unmounted = setup.scratch().join("unmounted");
    fs::remove_dir(obstacle).unwrap();
    fs::rename(&lost, &unmounted).unwrap();
    let (broker, mut client) = start(setup);
    spread.assert_offline(&mut client, &offline);

    let setup = broker.terminate();
    fs::rename(&unmounted, &lost).unwrap();
    let (_broker, mut client) = start(setup);
    spread.assert_whole(&mut client);
}

#[test]
fn no_new_cluster_forms_beside_an_unusable_directory() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let sent = client.fill(&topic, 0, 3, 10);
    let setup = broker.terminate();
    let (used, added) = (setup.log_dir(), setup.scratch().join("added"));
    fs::create_dir(&added).unwrap();
    let obstacle = obstruct(&used);

    let setup = with_dirs(setup, &[&used, &added]);
    assert_mentions(&setup.refusal(), &[used.to_str().unwrap()]);
    assert_eq!(fs::read_dir(&added).unwrap().count(), 0, "the new directory was written to");

    fs::remove_dir(obstacle).unwrap();
    let (_broker, mut client) = start(setup);
    client.assert_log(&topic, 0, &sent);
}

#[test]
fn a_directory_dropped_from_the_list_is_forgotten_only_once_its_topics_are_deleted() {
    let (broker, mut spread) = Spread::start();
    let [kept, dropped] = spread.dirs.clone();
    let offline = spread.held_by(&dropped);
    let setup = with_dirs(broker.terminate(), &[&kept]);
    fs::remove_dir_all(&dropped).unwrap();

    let (broker, mut client) = start(setup);
    spread.assert_offline(&mut client, &offline);
    let (broker, mut client) = start(broker.terminate());
    spread.assert_offline(&mut client, &offline);
    client.delete(&spread.topic);

    let forgotten = broker.terminate().start().terminate();
    let (_broker, mut client) = start(with_dirs(forgotten, &[&kept, &dropped]));
    spread.topic = client.create("events", PARTITIONS, &[]);
    spread.logs = (0..PARTITIONS).map(|i| client.fill(&spread.topic, i, 1, 100 * KIB)).collect();
    assert_eq!(spread.held_by(&dropped).len(), 3);
    spread.assert_whole(&mut client);
}

#[test]
fn a_partition_moved_away_after_a_clean_stop_is_made_anew_in_a_higher_epoch() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 2, &[]);
    let [kept, _] = [0, 1].map(|partition| client.fill(&topic, partition, 3, 10));
    let epoch = |client: &mut Client| client.describe(&topic.name).partitions[1].leader_epoch;
    let before = epoch(&mut client);
    let setup = broker.terminate();
    let partition = files::partition_dir(&setup.log_dir(), &topic, 1);
    fs::rename(partition, setup.scratch().join("moved")).unwrap();

    let (broker, mut client) = start(setup);
    let log = broker.stderr();
    let warns_of = |name| log.lines().any(|line| line.contains("WARN") && line.contains(name));
    assert!(warns_of("events-1") && !warns_of("events-0"), "{log}");
    client.assert_log(&topic, 0, &kept);

    // Offset 0 is used again, so only the epoch tells the new record from the old.
    assert_eq!(client.produce(&topic, 1, &batches::sized(10)), Ok(0));
    let stamped = batches::header(&client.read_log(&topic, 1)[0]).leader_epoch.0;
    assert!(stamped > before, "the epoch is still {stamped}");
    assert_eq!(epoch(&mut client), stamped);
}

#[test]
fn a_directory_or_file_that_is_only_named_like_a_partition_does_not_stop_a_recovery() {
    let (broker, mut client) = start(setup());
    let [kept, deleted] = ["kept", "deleted"].map(|name| client.create(name, 1, &[]));
    let sent = client.fill(&kept, 0, 3, 10);
    client.fill(&deleted, 0, 3, 10);
    client.delete(&deleted);
    let setup = broker.kill();
    fs::create_dir(setup.log_dir().join("backup-2024")).unwrap();
    fs::write(setup.log_dir().join("notes-1"), "moved on Friday").unwrap();

    let (_broker, mut client) = start(setup);
    client.assert_log(&kept, 0, &sent);
}
