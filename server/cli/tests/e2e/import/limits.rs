//! Each of an import's limits, in a process whose memory the kernel caps.

use std::fs::File;
use std::path::Path;

use super::kafka::{STARTS, new_topic, stored};
use super::{Kafka, import, pair, record, records};
use crate::bad_input::inflating_to;
use crate::limits::cap;
use crate::rig::batches::LENGTH_AT;
use crate::rig::{Finished, MIB, assert_mentions};

/// A batch is inflated up to its limit, in a buffer that doubles.
const CAP_BYTES: usize = 416 * MIB;
const HUGE_BYTES: usize = 4 * CAP_BYTES;

/// `spoil` gets a broker with one compacted partition.
#[track_caller]
fn assert_refused<T>(cause: &str, spoil: impl FnOnce(&Kafka) -> T) {
    let (node, kafka) = pair();
    kafka.create("events", 1, &[("cleanup.policy", "compact")]);
    spoil(&kafka);
    // Not through `fails`, which would read every huge file.
    let mut command = import(&[&kafka], &node).with("--dry-run").command;
    cap(&mut command, CAP_BYTES);
    let refused = Finished::running(&mut command);
    assert_mentions(&refused.everything_printed(), &[cause]);
    assert_eq!(refused.code, Some(1));
}

/// With a hole, which takes no room.
fn make_huge(file: &Path) {
    File::options().write(true).open(file).unwrap().set_len(HUGE_BYTES as u64).unwrap();
}

#[test]
fn files_records_and_batches_are_refused_past_their_sizes() {
    for name in ["meta.properties", STARTS] {
        assert_refused("is over 67108864 bytes long", |kafka| make_huge(&kafka.write(name, "")));
    }
    assert_refused("is over 8388608 bytes long", |kafka| kafka.log(&[vec![0; 8 * MIB + 1]]));
    assert_refused("and the limit is 268435456", |kafka| {
        let mut batch = record(0, "a").to_vec();
        batch[LENGTH_AT..][..4].copy_from_slice(&(HUGE_BYTES as i32 / 2).to_be_bytes());
        make_huge(&kafka.segment("events-0", 0, &[batch.into()]));
    });
    assert_refused("134217728", |kafka| {
        kafka.segment("events-0", 0, &[stored(0, 0, &inflating_to(HUGE_BYTES))])
    });
}

#[test]
fn offsets_epochs_and_producer_ids_are_refused_past_their_highest() {
    assert_refused("starts past offset", |kafka| kafka.segment("events-0", (1 << 62) + 1, &[]));
    assert_refused("which is too high", |kafka| {
        kafka.checkpoint("events-0/leader-epoch-checkpoint", &[&format!("{} 0", (1 << 30) + 1)]);
    });
    assert_refused("has given out producer ids up to", |kafka| {
        kafka.log(&[records::producer_ids((1 << 62) + 1)]);
    });
    assert_refused("which is too far", |kafka| {
        for base in [0, (1 << 40) + 2] {
            kafka.segment("events-0", base, &[record(base, "a")]);
        }
    });
}

#[test]
fn a_cluster_is_refused_past_200_000_partitions() {
    assert_refused("there are 200001 partitions", |kafka| {
        let wide = new_topic("wide");
        kafka.log(&[records::topic(&wide)]);
        (0..200_000).for_each(|index| kafka.log(&[records::partition(&wide, index, &[1], &[1])]));
    });
}
