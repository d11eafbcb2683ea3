//! A store that is down, damaged or missing from the settings, and a disk that is lost.

use std::fs;
use std::path::Path;

use kafka_protocol::ResponseError::{KafkaStorageError, RequestTimedOut};
use rustix::fs::{CWD, FileType, Mode, mknodat};
use skidway_client::request::{self, EARLIEST};

use super::{BATCH_BYTES, LITTLE_LOCAL, start_with, wait_for_complaints};
use crate::rig::store::{EARLIEST_LOCAL, LATEST_TIERED, Store};
use crate::rig::{assert_mentions, batches, files, http, outcome, setup, start, wait_until};

const UP: &str = "skidway_tiering_store_up";
const LAG: &str = r#"kafka_server_brokertopicmetrics_remotecopylagbytes{topic="events"}"#;

#[test]
fn in_an_outage_only_cold_reads_fail_and_nothing_is_released() {
    assert_outlasts(Store::toggle_outage, "Not a directory");
}

#[test]
fn an_empty_mount_point_is_an_outage_too() {
    assert_outlasts(Store::toggle_mount, "lacks this cluster's marker");
}

/// While the store is away, two segments are due to be released and two to be uploaded.
fn assert_outlasts(toggle: fn(&Store), cause: &str) {
    let store = Store::new();
    let (broker, mut client) = start_with(&store);
    let (topic, mut sent) = client.create_mostly_remote();
    client.change_topic(&[("local.retention.bytes", "-2")]).unwrap();
    sent.extend(client.fill(&topic, 0, 6, BATCH_BYTES));
    client.wait_for_offset(&topic, LATEST_TIERED, 14);

    toggle(&store);
    http::wait_for(&broker, UP, 0);
    client.change_topic(&[LITTLE_LOCAL]).unwrap();
    sent.extend(client.fill(&topic, 0, 6, BATCH_BYTES));
    http::wait_for(&broker, LAG, 6 * sent[0].len());
    wait_for_complaints(&broker, &["cannot release records", "cannot upload a segment"]);

    assert_eq!(outcome(client.fetch(&topic, 0, 0).error_code), Err(KafkaStorageError));
    assert_eq!(client.offset_at(&topic, 0), Err(KafkaStorageError));
    let ends = [EARLIEST, EARLIEST_LOCAL, LATEST_TIERED].map(|it| client.offset_at(&topic, it));
    assert_eq!((ends, store.objects("")), ([Ok(0), Ok(9), Ok(14)], vec![]));
    batches::assert_same(&batches::fetched(&client.fetch(&topic, 0, 9))[..3], &sent[9..12]);
    wait_for_complaints(&broker, &["the object store is down", cause]);

    toggle(&store);
    http::wait_for(&broker, UP, 1);
    client.wait_for_offset(&topic, EARLIEST_LOCAL, 21);
    client.assert_log(&topic, 0, &sent);
}

#[test]
fn a_look_up_waits_for_a_stalled_store_only_as_long_as_its_request_says() {
    let store = Store::new();
    let timeouts = ["remote.list.offsets.request.timeout.ms", "skidway.tiering.timeout.ms"];
    let patient = timeouts.into_iter().fold(setup(), |setup, name| setup.set(name, i32::MAX));
    let (_broker, mut client) = start(store.equip(patient));
    let (topic, _) = client.create_mostly_remote();
    // Opening it waits for a writer.
    let index = &store.objects(".skidway")[0];
    fs::remove_file(index).unwrap();
    mknodat(CWD, index, FileType::Fifo, Mode::RUSR, 0).unwrap();

    let answer = client.ask(&request::list_offsets(&topic, 0, 0).with_timeout_ms(20));
    assert_eq!(outcome(answer.topics[0].partitions[0].error_code), Err(RequestTimedOut));
}

#[test]
fn the_epochs_of_released_records_outlast_a_replicas_checkpoints() {
    let store = Store::new();
    let (broker, mut client) = start_with(&store);
    let (topic, _) = client.create_mostly_remote();
    let (broker, mut client) = start(broker.kill());
    client.wait_until_served(&topic, 1);
    client.fill(&topic, 0, 6, BATCH_BYTES);
    client.wait_for_offset(&topic, EARLIEST_LOCAL, 15);
    let dir = files::partition_dir(&broker.setup().log_dir(), &topic, 0);
    wait_until("the files are gone", || files::segments(&dir).len() <= 1);
    let setup = broker.terminate();
    for slot in 0..2 {
        fs::remove_file(dir.join(format!("checkpoint-{slot}.skidway"))).unwrap();
    }

    let (_broker, mut client) = start(setup);
    client.wait_for_offset(&topic, EARLIEST, 0);
    assert_eq!(client.list_offset(&topic, 0, EARLIEST).leader_epoch, 0);
    let ended = client.ask(&request::offset_for_leader_epoch(&topic, 0, 0));
    assert_eq!(ended.topics[0].partitions[0].end_offset, 11);
}

#[test]
fn a_damaged_or_missing_object_fails_only_the_reads_that_need_it() {
    let store = Store::new();
    let (broker, mut client) = start_with(&store);
    let (topic, sent) = client.create_mostly_remote();
    let (rotten, lost) = (&store.objects(".log")[0], &store.objects(".skidway")[1]);
    files::flip_bit(rotten, 2 * BATCH_BYTES);
    fs::remove_file(lost).unwrap();

    for offset in [0, 3] {
        assert_eq!(outcome(client.fetch(&topic, 0, offset).error_code), Err(KafkaStorageError));
    }
    batches::assert_same(&batches::fetched(&client.fetch(&topic, 0, 6)), &sent[6..9]);
    assert_mentions(&broker.stderr(), &["00000.log\" is damaged at byte"]);
}

#[test]
fn uploads_go_on_after_a_damaged_or_missing_segment_but_not_into_a_stale_copy() {
    let store = Store::new();
    let (mut broker, mut client) = start_with(&store);
    let (topic, _) = client.create_mostly_remote();
    let remove_segment = |index: &Path| fs::remove_dir_all(index.parent().unwrap()).unwrap();
    let harms: [&dyn Fn(&Path); 3] = [
        &|index| files::flip_bit(index, 30),
        &remove_segment,
        // The segment before it is the one that has just gone.
        &|index| fs::remove_file(index).unwrap(),
    ];
    for (harm, last) in harms.into_iter().zip([11, 14, 17]) {
        harm(store.objects(".skidway").last().unwrap());
        (broker, client) = start(broker.terminate());
        client.wait_until_served(&topic, 1);
        client.fill(&topic, 0, 3, BATCH_BYTES);
        client.wait_for_offset(&topic, LATEST_TIERED, last);
        wait_for_complaints(&broker, &["cannot read an earlier upload"]);
    }

    remove_segment(store.objects(".skidway").last().unwrap());
    let (broker, mut client) = start(broker.terminate());
    client.wait_until_served(&topic, 1);
    client.fill(&topic, 0, 3, BATCH_BYTES);
    wait_for_complaints(&broker, &["cannot upload a segment: the object store has no"]);
    assert_eq!(client.offset_at(&topic, LATEST_TIERED), Ok(17));
}

#[test]
fn a_broker_loses_nothing_without_its_store_or_with_another_and_accepts_a_whole_copy() {
    let (store, other) = (Store::new(), Store::new());
    let (broker, mut client) = start_with(&store);
    let (topic, mut sent) = client.create_mostly_remote();

    let (broker, mut client) =
        start(broker.terminate().set("remote.log.storage.system.enable", false));
    sent.extend(client.fill(&topic, 0, 6, BATCH_BYTES));
    assert_eq!(outcome(client.fetch(&topic, 0, 0).error_code), Err(KafkaStorageError));
    assert_eq!((client.offset_at(&topic, EARLIEST), http::metric(&broker, UP)), (Ok(0), 0.0));
    assert_mentions(&broker.stderr(), &["this broker has none", "skidway.tiering.url"]);

    let (broker, mut client) = start(other.equip(broker.terminate()));
    wait_for_complaints(&broker, &["cannot upload a segment", "the same skidway.tiering.url"]);
    assert_eq!((client.offset_at(&topic, LATEST_TIERED), other.files().count()), (Ok(8), 0));

    let setup = broker.terminate();
    store.copy_to(&other);
    let (_broker, mut client) = start(setup);
    client.wait_for_offset(&topic, EARLIEST_LOCAL, 15);
    client.assert_log(&topic, 0, &sent);
}

#[test]
fn the_only_replica_loses_its_files_and_goes_on_from_the_end_of_the_store() {
    let store = Store::new();
    let (broker, mut client) = start_with(&store);
    let (topic, mut sent) = client.create_mostly_remote();
    let setup = broker.kill();
    fs::remove_dir_all(files::partition_dir(&setup.log_dir(), &topic, 0)).unwrap();

    let (_broker, mut client) = start(setup);
    client.wait_for_offset(&topic, request::LATEST, 9);
    sent.splice(9.., client.fill(&topic, 0, 5, BATCH_BYTES));
    client.wait_for_offset(&topic, EARLIEST_LOCAL, 12);
    client.assert_log(&topic, 0, &sent);
}
