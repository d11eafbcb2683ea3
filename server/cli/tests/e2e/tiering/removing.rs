//! What takes objects out of the store, and what stops more from going in.

use std::fs;

use kafka_protocol::ResponseError::{InvalidConfig, OffsetOutOfRange};
use skidway_client::request::EARLIEST;

use super::{BATCH_BYTES, NOTHING_LOCAL, start_with, wait_for_complaints};
use crate::retention::delete_before;
use crate::rig::store::{EARLIEST_LOCAL, LATEST_TIERED, Store, TIERED};
use crate::rig::{batches, http, outcome, start, wait_until};

const SEGMENTS: &str = "skidway_tiering_segments";

#[track_caller]
fn wait_for_segments(store: &Store, count: usize) {
    wait_until(&format!("the store has {count} segments"), || store.objects("").len() == 2 * count);
}

#[test]
fn delete_records_and_both_kinds_of_retention_remove_objects() {
    let store = Store::new();
    let (broker, mut client) = start_with(&store);
    let (topic, sent) = client.create_mostly_remote();
    assert_eq!(delete_before(&mut client, &topic, 4), Ok(4));
    wait_for_segments(&store, 2);

    let (_broker, mut client) = start(broker.kill());
    assert_eq!(outcome(client.fetch(&topic, 0, 3).error_code), Err(OffsetOutOfRange));
    let data = client.fetch(&topic, 0, 4);
    assert_eq!(data.log_start_offset, 4);
    batches::assert_same(&batches::fetched(&data), &sent[4..6]);

    // The two local batches count toward it.
    client.change_topic(&[("retention.bytes", &(5 * sent[0].len()).to_string())]).unwrap();
    client.wait_for_offset(&topic, EARLIEST, 6);
    wait_for_segments(&store, 1);

    client.change_topic(&[("retention.ms", "1")]).unwrap();
    client.wait_for_offset(&topic, EARLIEST, 11);
    wait_for_segments(&store, 0);
}

#[test]
fn a_deleted_topics_objects_go_and_those_of_its_namesake_and_of_another_cluster_stay() {
    let store = Store::new();
    let [(broker, mut client), (_other, mut neighbour)] = [(); 2].map(|()| start_with(&store));
    let (theirs, their_batches) = neighbour.create_mostly_remote();
    let (deleted, _) = client.create_mostly_remote();

    // The deletion is remembered across a kill, and a bare mount point does not pass for emptied.
    store.toggle_mount();
    client.delete(&deleted);
    wait_for_complaints(&broker, &["cannot remove a topic"]);
    let setup = broker.kill();
    store.toggle_mount();
    let (broker, mut client) = start(setup);
    let (topic, sent) = client.create_mostly_remote();
    http::wait_for(&broker, SEGMENTS, 3);
    wait_for_segments(&store, 6);
    client.assert_log(&topic, 0, &sent);
    neighbour.assert_log(&theirs, 0, &their_batches);
}

#[test]
fn a_sweep_removes_an_unrecorded_upload_and_leaves_what_is_not_ours() {
    let store = Store::new();
    let (_broker, mut client) = start_with(&store);
    let (topic, sent) = client.create_mostly_remote();
    let partition = store.objects(".log")[0].ancestors().nth(2).unwrap().to_owned();
    // The generation is now 4, so the second is one that a late request could still have recorded.
    let orphans = [2, 4].map(|it| partition.join(format!("{:020}-0-{it}-{:016x}", 9, 1)));
    let foreign = partition.join("backup");
    fs::create_dir(&foreign).unwrap();
    orphans.iter().for_each(|dir| fs::create_dir(dir).unwrap());
    wait_until("the orphans are gone", || !orphans.iter().any(|dir| dir.exists()));
    assert!(foreign.exists());
    client.assert_log(&topic, 0, &sent);
}

#[test]
fn with_copying_off_the_store_stays_readable_and_with_tiering_off_it_is_emptied() {
    let store = Store::new();
    let (_broker, mut client) = start_with(&store);
    let (topic, mut sent) = client.create_mostly_remote();
    client
        .change_topic(&[("remote.log.copy.disable", "true"), ("local.retention.bytes", "-2")])
        .unwrap();
    sent.extend(client.fill(&topic, 0, 6, BATCH_BYTES));
    // Both cores have had many rounds by the time that another topic's partitions are released.
    let witness = client.create("witness", 2, &[TIERED, NOTHING_LOCAL]);
    for partition in 0..2 {
        client.fill(&witness, partition, 1, 1);
        wait_until("it is", || client.list_offset(&witness, partition, EARLIEST_LOCAL).offset == 1);
    }
    client.delete(&witness);
    assert_eq!(client.offset_at(&topic, LATEST_TIERED), Ok(8));
    client.assert_log(&topic, 0, &sent);

    let off = ("remote.storage.enable", "false");
    assert_eq!(client.change_topic(&[off]), Err(InvalidConfig));
    client.change_topic(&[off, ("remote.log.delete.on.disable", "true")]).unwrap();
    assert_eq!([EARLIEST, LATEST_TIERED].map(|it| client.offset_at(&topic, it)), [Ok(9), Ok(-1)]);
    wait_for_segments(&store, 0);

    client.change_topic(&[TIERED, NOTHING_LOCAL, ("remote.log.copy.disable", "false")]).unwrap();
    client.wait_for_offset(&topic, EARLIEST_LOCAL, 17);
    batches::assert_same(&batches::fetched(&client.fetch(&topic, 0, 9)), &sent[9..12]);
}
