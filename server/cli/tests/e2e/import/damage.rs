//! Every batch is verified, and only what Kafka itself would cut is cut.

use std::fs;

use bytes::Bytes;
use skidway_storage::batch::{Codec, HEADER_BYTES};

use super::kafka::{
    CLEANED, FIRST_SEGMENT, HIGH_WATERMARKS, METADATA, RECOVERY_POINTS, STARTS, stored,
};
use super::{Kafka, import, pair, record};
use crate::rig::batches::{self, LENGTH_AT, MAGIC_AT};
use crate::rig::{seeded, start};

fn flipped(batch: &[u8], at: usize) -> Bytes {
    let mut batch = batch.to_vec();
    batch[at] ^= 0x10;
    batch.into()
}

/// Format v1, with no key and no value.
fn old_message(offset: i64) -> Bytes {
    let body = [&[1, 2, 3, 4, 1, 0][..], &[0; 8], &[0xff; 8]].concat();
    [&offset.to_be_bytes()[..], &(body.len() as i32).to_be_bytes(), &body].concat().into()
}

#[test]
fn each_kind_of_damage_is_refused_with_its_file_and_place() {
    let (node, kafka) = pair();
    kafka.create("events", 1, &[]);
    let (first, sound) = (record(0, "first"), record(1, "second"));
    let not_gzip = stored(1, 0, &batches::with_payload(Codec::Gzip, b"not gzip"));
    let stray_record = batches::forged(&sound, |batch| batch[HEADER_BYTES + 3] = 20);
    for (batch, cause) in [
        (flipped(&sound, sound.len() - 2), "CRC"),
        (flipped(&sound, MAGIC_AT), "magic 18"),
        (sound.slice(..sound.len() - 1), "the bytes end before the batch does"),
        (record(0, "again"), "offset 0, which cannot follow 1"),
        (record(1 << 40, "far"), "cannot follow 1"),
        (stored(1, 9, &sound), "leader epoch 9"),
        ([&[0; 100], &sound[..]].concat().into(), "zeros"),
        (not_gzip, "not valid gzip"),
        (stray_record, "a record's offset"),
    ] {
        kafka.segment("events-0", 0, &[first.clone(), batch]);
        let place = format!("events-0/{FIRST_SEGMENT}\" is damaged at byte {}", first.len());
        let refused =
            || import(&[&kafka], &node).with("--dry-run --accept-loss").fails(&[&place, cause]);
        refused();
        // And in a sealed segment.
        let active = kafka.segment("events-0", 2, &[record(2, "third")]);
        refused();
        fs::remove_file(active).unwrap();
    }
    assert!(!node.log_dir().exists());
}

#[test]
fn a_torn_tail_is_cut_only_after_a_crash_and_past_the_last_sync() {
    let (node, kafka) = pair();
    let topic = kafka.create("events", 1, &[]);
    let torn = [&record(2, "torn")[..30], &[0; 5000]].concat().into();
    kafka.segment("events-0", 0, &[record(0, "a"), record(1, "b"), torn]);
    import(&[&kafka], &node).with("--dry-run").fails(&["is damaged"]);

    kafka.was_killed();
    kafka.checkpoint(RECOVERY_POINTS, &["events 0 3"]);
    import(&[&kafka], &node).with("--dry-run --accept-loss").fails(&["is damaged"]);

    kafka.checkpoint(RECOVERY_POINTS, &["events 0 1"]);
    import(&[&kafka], &node)
        .succeeds(&["did not stop cleanly", "torn write at offset 2 of events-0"]);
    start(node).1.assert_serves(&topic, 0, [0, 2], &["0=a", "1=b"]);
}

#[test]
fn what_a_power_cut_took_is_a_loss_and_its_offsets_are_not_used_again() {
    let (node, kafka) = pair();
    let topic = kafka.create("events", 1, &[]);
    kafka.segment("events-0", 0, &[record(0, "a"), flipped(&record(1, "b"), 40), record(2, "c")]);
    kafka.checkpoint(HIGH_WATERMARKS, &["events 0 3"]);
    kafka.was_killed();

    let losses = ["cut at offset 1, with data after it", "Kafka once had it up to 3"];
    import(&[&kafka], &node).fails(&[losses[0], losses[1], "--accept-loss"]);
    import(&[&kafka], &node).with("--accept-loss").succeeds(&[losses[0], losses[1], "Lost:"]);
    start(node).1.assert_serves(&topic, 0, [0, 3], &["0=a"]);
}

#[test]
fn an_empty_segment_after_damage_shows_how_far_the_log_went() {
    let (node, kafka) = pair();
    let topic = kafka.create("events", 2, &[("cleanup.policy", "compact")]);
    kafka.was_killed();
    kafka.segment("events-0", 0, &[record(0, "a"), record(1, "torn").slice(..HEADER_BYTES + 1)]);
    kafka.segment("events-0", 1, &[]);
    import(&[&kafka], &node).with("--dry-run").succeeds(&["torn write at offset 1 of events-0"]);

    // Zeros must not pass for compaction either.
    kafka.segment("events-1", 0, &[record(0, "a"), vec![0; 100].into()]);
    kafka.checkpoint(CLEANED, &["events 1 10"]);
    for name in ["events-0", "events-1"] {
        kafka.segment(name, 10, &[]);
    }
    let losses =
        [0, 1].map(|it| format!("events-{it} ends at offset 1, but Kafka once had it up to 10"));
    import(&[&kafka], &node).with("--dry-run").fails(&["once had it up to 10", "--accept-loss"]);
    import(&[&kafka], &node).with("--accept-loss").succeeds(&[&losses[0], &losses[1]]);
    let (_broker, mut client) = start(node);
    (0..2).for_each(|index| client.assert_serves(&topic, index, [0, 10], &["0=a"]));
}

#[test]
fn damage_that_hides_later_batches_is_no_torn_tail() {
    let (node, kafka) = pair();
    kafka.create("events", 1, &[]);
    kafka.was_killed();
    let (first, second, third) = (record(0, "a"), record(1, "b"), record(2, "c"));
    let is_a_loss =
        || import(&[&kafka], &node).with("--dry-run").fails(&["cut at offset 1, with data"]);
    // The length grows by 4 KiB: past the file's end, or into its preallocated zeros.
    for zeros in [0, 5000] {
        let longer = flipped(&second, LENGTH_AT + 2);
        kafka.segment(
            "events-0",
            0,
            &[first.clone(), longer, third.clone(), vec![0; zeros].into()],
        );
        is_a_loss();
    }
    // To check each of these would take quadratic time.
    let decoy =
        [&second[..LENGTH_AT], &(2i32 << 20).to_be_bytes(), &second[12..HEADER_BYTES]].concat();
    let decoys = decoy.repeat((4 << 20) / HEADER_BYTES).into();
    kafka.segment("events-0", 0, &[first.clone(), flipped(&second, LENGTH_AT), decoys]);
    is_a_loss();

    kafka.segment("events-0", 0, &[first, second.slice(..HEADER_BYTES + 1)]);
    import(&[&kafka], &node).with("--dry-run").succeeds(&["torn write at offset 1"]);
    kafka.segment("events-0", 2, &[third]);
    is_a_loss();
}

#[test]
fn an_old_message_format_is_refused_by_name_until_it_is_deleted() {
    let (node, kafka) = pair();
    let topic = kafka.create("events", 1, &[]);
    let before_epochs = stored(2, -1, &record(2, "new"));
    kafka.segment("events-0", 0, &[old_message(0), old_message(1), before_epochs]);
    kafka.checkpoint(STARTS, &["events 0 1"]);
    import(&[&kafka], &node)
        .with("--dry-run")
        .fails(&["events-0", "offset 1 in message format v1"]);

    kafka.checkpoint(STARTS, &["events 0 2"]);
    import(&[&kafka], &node).succeeds(&[]);
    start(node).1.assert_serves(&topic, 0, [2, 3], &["2=new"]);
}

#[test]
fn a_damaged_text_file_is_refused_by_name() {
    for (name, text, cause) in [
        (STARTS, "0\n2\nevents 0 5\n", "as many lines"),
        (HIGH_WATERMARKS, "0\n1\nevents zero 5\n", "line 3"),
        (RECOVERY_POINTS, "1\n0\n", "version"),
        ("events-0/leader-epoch-checkpoint", "0\n2\n3 5\n2 9\n", "out of order"),
        ("events-0/partition.metadata", "version: 0\ntopic_id: ?", "damaged"),
        ("meta.properties", "version=1\ncluster.id=x", "has no node.id"),
    ] {
        let (node, kafka) = pair();
        kafka.create("events", 1, &[]);
        kafka.write(name, text);
        import(&[&kafka], &node).with("--dry-run").fails(&[name, cause]);
    }
}

#[test]
fn no_change_to_a_file_makes_it_panic() {
    let (node, kafka, mut rng) = (pair().0, Kafka::broker(1), seeded());
    kafka.create("events", 1, &[("retention.ms", "1")]);
    kafka.was_killed();
    let segment = kafka.segment("events-0", 0, &[record(0, "a")]);
    let metadata = kafka.dir().join(METADATA).join(FIRST_SEGMENT);
    for file in [segment, metadata].iter().cycle().take(30) {
        let sound = fs::read(file).unwrap();
        let mut batches = batches::split(&sound.clone().into());
        // With its CRC made right again, so that the change is looked at.
        let changed = batches::forged(&batches.pop().unwrap(), |batch| {
            let at = rng.usize(..batch.len());
            batch[at] = rng.choice([0, 0x7f, 0x80, 0xff]).unwrap();
        });
        fs::write(file, [batches.concat(), changed.into()].concat()).unwrap();
        let output = import(&[&kafka], &node).with("--dry-run").command.output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
        fs::write(file, sound).unwrap();
    }
}
