//! The files of a partition: their names and contents, rolling, and preallocation.

use std::fs;
use std::path::Path;

use bytes::Buf;
use kafka_protocol::ResponseError::RecordListTooLarge;
use rustix::process::Resource;
use skidway_client::request;
use skidway_harness::Broker;

use crate::rig::batches::{self, header, now_ms};
use crate::rig::{Client, KIB, MIB, SMALL_SEGMENTS, files, limit, setup, start, wait_until};

/// More than a file system's rounding and bookkeeping add to a file.
const SLACK_BYTES: usize = 64 * KIB;

/// Checks a segment's name, and that both indexes hold only entries that fit its batches.
fn assert_kafkas_layout(segment: &Path) {
    let log = fs::read(segment).unwrap();
    let headers: Vec<_> = files::batches_in(segment).iter().map(|batch| header(batch)).collect();
    let base = headers[0].base_offset;
    assert_eq!(segment.file_name().unwrap().to_str().unwrap(), format!("{:020}.log", base.0));

    let index = fs::read(segment.with_extension("index")).unwrap();
    assert!(!index.is_empty() && index.len().is_multiple_of(8), "{} bytes", index.len());
    for mut entry in index.chunks(8) {
        let (offset, position) = (base + i64::from(entry.get_u32()), entry.get_u32() as usize);
        assert_eq!(header(&log[position..]).last_offset(), offset);
    }
    let time_index = fs::read(segment.with_extension("timeindex")).unwrap();
    assert!(!time_index.is_empty() && time_index.len().is_multiple_of(12));
    for mut entry in time_index.chunks(12) {
        let entry = (entry.get_i64(), base + i64::from(entry.get_u32()));
        assert!(headers.iter().any(|batch| (batch.max_timestamp, batch.last_offset()) == entry));
    }
}

#[test]
fn segments_roll_by_size_into_kafkas_files_with_or_without_preallocation() {
    for preallocate in [true, false] {
        let setup = setup().set("log.segment.bytes", MIB).set("log.preallocate", preallocate);
        let (broker, mut client) = start(setup);
        let topic = client.create("events", 1, &[]);
        let mut sent = Vec::new();
        for _ in 0..12 {
            sent.extend(client.fill(&topic, 0, 1, 250 * KIB));
            sent.extend(client.fill(&topic, 0, 5, 7 * KIB));
        }
        let dir = files::partition_dir(&broker.setup().log_dir(), &topic, 0);
        let _setup = broker.terminate();

        batches::assert_same(&files::stored_log(&dir), &sent);
        let segments = files::segments(&dir);
        assert_eq!(segments.len(), 4);
        for segment in segments {
            assert!(fs::metadata(&segment).unwrap().len() <= MIB as u64);
            assert_kafkas_layout(&segment);
        }
    }
}

#[test]
fn a_batch_larger_than_a_segment_is_refused() {
    let (_broker, mut client) = start(setup().set("message.max.bytes", 4 * MIB));
    let topic = client.create("events", 1, &[SMALL_SEGMENTS]);
    assert_eq!(client.produce(&topic, 0, &batches::sized(MIB)), Err(RecordListTooLarge));
}

#[test]
fn segments_roll_by_age() {
    let (broker, mut client) = start(setup().set("log.roll.ms", 100));
    let brief = client.create("brief", 1, &[]);
    let lasting = client.create("lasting", 1, &[("segment.ms", "3600000")]);
    let mut sent = Vec::new();
    for _ in 0..3 {
        sent.extend(client.fill(&brief, 0, 1, 10));
        client.fill(&lasting, 0, 1, 10);
        let appended = now_ms();
        wait_until("the segment is old", || now_ms() > appended + 110);
    }

    let log_dir = broker.setup().log_dir();
    let _setup = broker.terminate();
    let mut rolled = files::segments(&files::partition_dir(&log_dir, &brief, 0));
    rolled.retain(|segment| fs::metadata(segment).unwrap().len() > 0);
    assert_eq!(rolled.len(), 3);
    batches::assert_same(&files::stored_log(&files::partition_dir(&log_dir, &brief, 0)), &sent);
    assert_eq!(files::segments(&files::partition_dir(&log_dir, &lasting, 0)).len(), 1);
}

#[test]
fn a_busy_partition_reserves_space_by_default_and_returns_it_on_a_clean_stop() {
    let (broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let dir = files::partition_dir(&broker.setup().log_dir(), &topic, 0);
    let mut stored = 0;
    wait_until("space is reserved", || {
        assert!(stored < 100 * MIB, "nothing was reserved");
        stored += client.fill(&topic, 0, 1, 200 * KIB)[0].len();
        files::allocated_bytes(&dir) > stored + SLACK_BYTES
    });

    let _setup = broker.terminate();
    assert_eq!(fs::metadata(&files::segments(&dir)[0]).unwrap().len(), stored as u64);
    assert!(files::allocated_bytes(&dir) <= stored + SLACK_BYTES);
}

#[test]
fn nothing_is_reserved_with_preallocation_off() {
    let (broker, mut client) = start(setup().set("log.preallocate", false));
    let topic = client.create("events", 1, &[]);
    let dir = files::partition_dir(&broker.setup().log_dir(), &topic, 0);
    let mut stored = 0;
    for _ in 0..30 {
        stored += client.fill(&topic, 0, 1, 200 * KIB)[0].len();
        assert!(files::allocated_bytes(&dir) <= stored + SLACK_BYTES);
    }
}

#[test]
fn a_log_is_appended_to_after_any_restart_and_stays_free_of_padding() {
    let (mut broker, mut client) = start(setup());
    let topic = client.create("events", 1, &[]);
    let mut sent = Vec::new();
    for stop in [Broker::terminate, Broker::kill, Broker::kill, Broker::terminate] {
        for bytes in [33, 100 * KIB + 1, 77] {
            sent.extend(client.fill(&topic, 0, 1, bytes));
        }
        (broker, client) = start(stop(broker));
        client.assert_log(&topic, 0, &sent);
    }
    let setup = broker.terminate();
    let dir = files::partition_dir(&setup.log_dir(), &topic, 0);
    batches::assert_same(&files::stored_log(&dir), &sent);
}

#[test]
fn quiet_partitions_reserve_little_and_may_outnumber_the_descriptors() {
    const PARTITIONS: i32 = 300;
    let broker = setup().start_with(|command| _ = limit(command, Resource::Nofile, 256));
    let mut client = Client::of(&broker);
    let topic = client.create("events", PARTITIONS, &[]);
    // Large enough to go straight to each segment.
    let batch = batches::sized(80 * KIB);
    for first in (0..PARTITIONS).step_by(50) {
        let request = request::produce(&topic, (first..first + 50).map(|i| (i, batch.clone())));
        assert_eq!(Client::base_offsets(client.ask(&request)), [Ok(0); 50]);
    }

    let dir = |partition| files::partition_dir(&broker.setup().log_dir(), &topic, partition);
    let allocated: usize = (0..PARTITIONS).map(|index| files::allocated_bytes(&dir(index))).sum();
    assert!(allocated <= PARTITIONS as usize * 2 * MIB, "{allocated} bytes are reserved");
    let (_broker, mut client) = start(broker.terminate());
    for partition in 0..PARTITIONS {
        client.assert_log(&topic, partition, std::slice::from_ref(&batch));
    }
}
