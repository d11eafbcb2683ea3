//! Several log directories, and the loss of one of them.

use std::fs;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use kafka_protocol::ResponseError::KafkaStorageError;
use skidway_client::Topic;
use skidway_harness::{Broker, Setup};

use crate::rig::{Client, KIB, batches, files, outcome, setup, start};

const PARTITIONS: i32 = 6;

fn with_dirs(setup: Setup, dirs: &[&Path]) -> Setup {
    let names: Vec<_> = dirs.iter().map(|dir| dir.to_str().unwrap()).collect();
    setup.set("log.dirs", names.join(","))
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
        let topic = client.create("events", PARTITIONS, &[]);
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
        let Spread { topic, logs, .. } = &mut spread;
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
