//! The shapes that a sound partition can have.

use std::fs::File;
use std::path::PathBuf;

use skidway_client::request;
use skidway_storage::batch::{Builder, Codec, HEADER_BYTES};

use super::kafka::{CLEANED, CLUSTER_ID, HIGH_WATERMARKS, STARTS, stored};
use super::{import, pair, record, records};
use crate::rig::batches::{self, RECORD_COUNT_AT};
use crate::rig::{Finished, files, skidway, start};

#[test]
fn batches_ids_starts_and_epochs_come_over_and_the_log_goes_on() {
    let (node, kafka) = pair();
    let topic = kafka.create("events", 3, &[("retention.ms", "-1")]);
    kafka.log(&[records::election(&topic, 0, &[1], &[]), records::producer_ids(2000)]);
    let three = |offset, epoch, codec| stored(offset, epoch, &batches::of(codec, &["a", "b", "c"]));
    let sent = [three(3, 0, Codec::Gzip), three(6, 0, Codec::Zstd), three(9, 1, Codec::Lz4)];
    kafka.segment("events-0", 0, &[three(0, 0, Codec::None)]);
    kafka.segment("events-0", 3, &sent[..2]);
    let active = kafka.segment("events-0", 9, &sent[2..]);
    File::options().write(true).open(active).unwrap().set_len(1 << 20).unwrap();
    kafka.segment("events-1", 500, &[]);
    kafka.segment("events-2", 0, &[record(0, "deleted")]);
    kafka.checkpoint(STARTS, &["events 0 4", "events 2 1"]);
    kafka.checkpoint(HIGH_WATERMARKS, &["events 0 12", "events 1 500"]);

    let report = import(&[&kafka], &node).succeeds(&[CLUSTER_ID, "100%", "Next producer id: 2000"]);
    assert!(!report.contains("Warnings"), "{report}");
    let verified = Finished::running(skidway().args(["log", "verify"]).arg(node.log_dir()));
    assert_eq!(verified.stdout, "checked: partitions=3 batches=3 records=9\n");

    let (_broker, mut client) = start(node);
    let records = ["4=b", "5=c", "6=a", "7=b", "8=c", "9=a", "10=b", "11=c"];
    client.assert_serves(&topic, 0, [4, 12], &records);
    assert_eq!(batches::fetched(&client.fetch(&topic, 0, 4))[0], sent[0]);
    client.assert_serves(&topic, 1, [500, 500], &[]);
    client.assert_serves(&topic, 2, [1, 1], &[]);
    let described = client.describe("events");
    assert_eq!((described.topic_id, described.partitions[0].leader_epoch), (topic.id, 2));
    assert_eq!(client.ask(&request::metadata(&[])).cluster_id.unwrap().as_str(), CLUSTER_ID);
    assert_eq!(client.producer_id(), 2000);
    assert_eq!(client.produce(&topic, 1, &batches::sized(1)), Ok(500));
}

#[test]
fn a_compacted_log_keeps_its_offsets_and_the_epochs_within_its_gaps() {
    let (node, kafka) = pair();
    let topic = kafka.create("table", 1, &[("cleanup.policy", "compact")]);
    kafka.log(&vec![records::election(&topic, 0, &[1], &[]); 2]);
    let keyed = |key: &str| Builder::new(Codec::None).record(1, Some(key.as_bytes()), Some(b"v"));
    let emptied = batches::forged(&keyed("").producer(7000, 0, 0).build(), |batch| {
        batch.truncate(HEADER_BYTES);
        batch[RECORD_COUNT_AT..].fill(0);
    });
    let far = 5 << 30;
    let cleaned = [(5, 0, keyed("a").build()), (9, 0, emptied), (40, 2, keyed("b").build())];
    kafka.segment("table-0", 0, &cleaned.map(|(at, epoch, batch)| stored(at, epoch, &batch)));
    kafka.segment("table-0", far, &[stored(far, 2, &keyed("c").build())]);
    kafka.checkpoint("table-0/leader-epoch-checkpoint", &["0 0", "1 20", "2 30"]);
    kafka.checkpoint(CLEANED, &[&format!("table 0 {far}")]);

    // Kafka's metadata has not heard of the producer.
    import(&[&kafka], &node).succeeds(&["Next producer id: 7001"]);
    let (_broker, mut client) = start(node);
    client.assert_serves(&topic, 0, [0, far + 1], &["5=v", "40=v", &format!("{far}=v")]);
    let mut end_of = |epoch| {
        let mut ended = client.ask(&request::offset_for_leader_epoch(&topic, 0, epoch));
        ended.topics.remove(0).partitions.remove(0).end_offset
    };
    assert_eq!([0, 1, 2].map(&mut end_of), [20, 30, far + 1]);
}

#[test]
fn old_records_between_gaps_roll_by_their_own_time_so_that_they_expire_on_time() {
    let (node, kafka) = pair();
    let settings =
        [("cleanup.policy", "compact,delete"), ("retention.ms", "8"), ("segment.ms", "5")];
    kafka.create("table", 1, &settings);
    let at = |(offset, time)| stored(offset, 0, &batches::timed(Codec::None, &[time]));
    kafka.segment("table-0", 0, &[(2, 100), (4, 101), (6, 200), (8, 201), (10, 300)].map(at));

    import(&[&kafka], &node).succeeds(&[]);
    let segments = files::segments(&node.log_dir().join("table-0"));
    let base = |segment: &_| batches::header(&files::batches_in(segment)[0]).base_offset.0;
    assert_eq!(Vec::from_iter(segments.iter().map(PathBuf::as_path).map(base)), [0, 5, 9]);
}

#[test]
fn the_cleaners_files_are_taken_as_kafka_would_take_them() {
    let (node, kafka) = pair();
    let topic = kafka.create("table", 2, &[("cleanup.policy", "compact")]);
    for partition in ["table-0", "table-1"] {
        kafka.segment(partition, 0, &[record(0, "old"), record(1, "old")]);
        kafka.segment(partition, 2, &[record(2, "old"), record(3, "old")]);
        kafka.segment(partition, 4, &[record(4, "active")]);
        kafka.write(&format!("{partition}/{:020}.log.swap", 0), record(3, "swapped"));
    }
    kafka.write(&format!("table-0/{:020}.log.deleted", 0), record(0, "removed"));
    kafka.write(&format!("table-1/{:020}.index.cleaned", 0), "");
    // Kafka was between renaming a segment and renaming its index.
    kafka.write(&format!("table-0/{:020}.log.deleted", 1), "");
    kafka.write(&format!("table-0/{:020}.index", 1), "");

    let passed = [
        "table-0/00000000000000000000.log.deleted\": Kafka would remove it",
        "table-1/00000000000000000000.log.swap\": Kafka would remove it",
    ];
    import(&[&kafka], &node).succeeds(&passed);
    let (_broker, mut client) = start(node.set("log.cleaner.enable", false));
    client.assert_serves(&topic, 0, [0, 5], &["3=swapped", "4=active"]);
    client.assert_serves(&topic, 1, [0, 5], &["0=old", "1=old", "2=old", "3=old", "4=active"]);
}

#[test]
fn directories_that_are_no_partitions_are_named_and_left() {
    let (node, kafka) = pair();
    let earlier = kafka.create("events", 2, &[]);
    kafka.segment("events-1", 0, &[record(0, "of the earlier topic")]);
    kafka.log(&[records::removal(&earlier)]);
    let topic = kafka.create("events", 1, &[]);
    for suffix in ["delete", "future", "stray"] {
        kafka.segment(&format!("events-0.{:032}-{suffix}", 7), 0, &[record(0, suffix)]);
    }
    kafka.write("notes\u{1b}[2J", "");
    kafka.create("__share_group_state", 1, &[]);

    let report = import(&[&kafka], &node).succeeds(&[
        "-delete\": Kafka was about to delete it",
        "-future\": it is an unfinished copy",
        "-stray\": Kafka had set it aside",
        "events-1\": Kafka's metadata has no such partition",
        r"notes\u{1b}[2J",
        "__share_group_state: share groups are not served",
    ]);
    assert!(!report.contains('\u{1b}'));
    let (_broker, mut client) = start(node);
    assert_eq!(client.topic_names(), ["events"]);
    client.assert_serves(&topic, 0, [0, 0], &[]);
}
