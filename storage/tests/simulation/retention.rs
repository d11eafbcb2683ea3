//! Which segments expire and when, and where a log then starts.

use std::time::Duration;

use skidway_storage::batch::{Builder, Codec, NO_TIMESTAMP, Rules, Validated, validate};
use skidway_storage::{Durability, LeaderEpoch, Limit, Offset, ReadError, Retention};

use crate::machine::root;
use crate::single::{EPOCH, Single, batch, segment};

const INTERVAL: Duration = Duration::from_secs(1);
const HOUR_MS: i64 = 3_600_000;
const VALUE_BYTES: usize = 300;

fn batch_bytes() -> u64 {
    batch(0, VALUE_BYTES).header().size as u64
}

/// Two of [`batch`] fill a segment.
fn start(seed: u64) -> Single {
    Single::new(seed, |machine| {
        machine.log.segment_bytes = 2 * batch_bytes();
        (machine.shard.retention_delay, machine.shard.retention_interval) = (INTERVAL, INTERVAL);
    })
}

fn at_times(timestamps: &[i64], value_bytes: usize) -> Validated {
    let add = |batch: Builder, &at| batch.record(at, None, Some(&vec![b'x'; value_bytes]));
    let sent = timestamps.iter().fold(Builder::new(Codec::None), add).build();
    validate(sent, &Rules::default(), 0).unwrap()
}

fn retain(single: &mut Single, ms: Option<i64>, bytes: Option<u64>) {
    single.configure(|log| log.retention = Retention { ms, bytes });
    single.wait(2 * INTERVAL);
}

#[test]
fn a_segment_expires_by_its_latest_record_and_only_after_those_before_it() {
    let mut single = start(1);
    let (old, new) = (single.now_ms() - 2 * HOUR_MS, single.now_ms());
    for timestamp in [old, old, new, old, old, old, new] {
        single.append(at_times(&[timestamp], VALUE_BYTES), Durability::Synced);
    }
    retain(&mut single, Some(i64::MAX), Some(i64::MAX as u64));
    assert_eq!(single.range(), 0..7);
    retain(&mut single, Some(HOUR_MS), None);
    assert_eq!((single.range(), single.segments()), (2..7, vec![2, 4, 6]));
    assert!(single.files().iter().all(|name| !name.starts_with("00000000000000000000.")));
}

#[test]
fn records_with_no_timestamp_age_from_their_arrival_across_a_restart() {
    let mut single = start(1);
    single.append(at_times(&[NO_TIMESTAMP], 1), Durability::Synced);
    retain(&mut single, Some(60_000), None);
    single.wait(Duration::from_secs(50));
    single.stop();
    single.start().unwrap();
    single.wait(2 * INTERVAL);
    assert_eq!(single.range(), 0..1);
    single.wait(Duration::from_secs(10));
    assert_eq!(single.range(), 1..1);
}

#[test]
fn size_never_cuts_below_the_limit() {
    let mut single = start(1);
    single.fill(0..7, VALUE_BYTES);
    for (limit, start) in [(5 * batch_bytes() + 1, 0), (5 * batch_bytes(), 2), (1, 6), (0, 7)] {
        retain(&mut single, None, Some(limit));
        assert_eq!(single.range(), start..7, "with a limit of {limit}");
        assert_eq!(single.log().size_bytes(), (7 - start as u64) * batch_bytes());
    }
}

#[test]
fn nothing_expires_before_the_first_look() {
    let mut single = Single::new(1, |machine| machine.log.retention.ms = Some(0));
    single.fill(0..1, VALUE_BYTES);
    single.wait(single.machine.shard.retention_delay - INTERVAL);
    assert_eq!(single.range(), 0..1);
    single.wait(2 * INTERVAL);
    assert_eq!(single.range(), 1..1);
}

#[test]
fn an_emptied_log_keeps_its_end_and_its_producers_and_the_journal_brings_nothing_back() {
    let mut single = start(1);
    single.fill(0..5, VALUE_BYTES);
    retain(&mut single, Some(0), None);
    single.configure(|log| log.retention = Retention::default());
    single.cut_power();
    let machine = single.machine.clone();
    single.sim.run(async move { drop(machine.start(&root(0), 1).await.unwrap()) });
    assert_eq!(single.segments(), []);

    single.sim.kill();
    single.start().unwrap();
    assert_eq!(single.range(), 5..5);
    assert_eq!(single.append(batch(3, VALUE_BYTES), Durability::Synced), Offset(3));
    assert!(single.log().append(&batch(9, VALUE_BYTES), Durability::Synced).is_err());
    single.stop();
    single.remove_checkpoints();
    single.start().unwrap();
    assert_eq!(single.append(batch(5, VALUE_BYTES), Durability::Synced), Offset(5));
}

#[test]
fn a_crash_at_any_step_of_retention_leaves_the_old_log_or_the_new() {
    for steps in 0.. {
        let mut single = start(steps);
        single.fill(0..5, VALUE_BYTES);
        single.configure(|log| log.retention.ms = Some(0));
        let runtime = single.machine.runtime.clone();
        let has_ended = single.sim.run_for(steps, async move { runtime.sleep(2 * INTERVAL).await });
        let seen = single.range();
        single.machine.log.retention.ms = None;
        single.cut_power();
        single.start().unwrap();
        let expected =
            if single.range().start == 0 { (seen, vec![0, 2, 4]) } else { (5..5, vec![]) };
        assert_eq!((single.range(), single.segments()), expected, "after {steps} steps");
        assert_eq!(single.unreadable(), []);
        assert_eq!(single.append(batch(4, VALUE_BYTES), Durability::Synced), Offset(4));
        if has_ended.is_some() {
            assert_eq!(single.range(), 5..5);
            return;
        }
    }
}

#[test]
fn a_reader_in_a_doomed_segment_gets_its_records_or_is_out_of_range() {
    for seed in 0..10 {
        let mut single = start(seed);
        single.fill(0..12, VALUE_BYTES);
        single.stop();
        single.machine.log.retention.bytes = Some(1);
        single.start().unwrap();
        let log = single.log();
        single.sim.run(async move {
            for offset in (0..10).cycle().map(Offset) {
                match log.read(offset, Limit { max_bytes: 0, at_least_one: true }).await {
                    Ok(read) => assert_eq!(read.next, offset + 1),
                    Err(ReadError::OutOfRange) => return,
                    Err(error) => panic!("{error}"),
                }
            }
        });
        single.wait(INTERVAL);
        assert_eq!(single.segments(), [10]);
    }
}

#[test]
fn a_large_file_is_shortened_before_it_is_removed() {
    let mut single = start(1);
    single.fill(0..3, VALUE_BYTES);
    single.wait(INTERVAL / 2);
    single.edit(&segment(0, "log"), |bytes| bytes.resize(17 << 20, 0));
    single.configure(|log| log.retention.bytes = Some(1));
    let (machine, mut sizes) = (single.machine.clone(), Vec::new());
    while let Some(size) = machine.disk.contents(&segment(0, "log")).map(|bytes| bytes.len()) {
        sizes.push(size >> 20);
        single.sim.run_for(1, std::future::pending::<()>());
    }
    sizes.dedup();
    assert_eq!(sizes, [17, 16]);
}

#[test]
fn a_start_inside_a_batch_holds_for_reads_and_searches_and_outlasts_the_checkpoints() {
    let mut single = Single::new(1, |_| ());
    let timed = Durability::Timed { within: Duration::from_secs(3600), max_records: u64::MAX };
    single.append(at_times(&[50, 90, 20, 40], 1), timed);
    single.append(at_times(&[30], 1), timed);
    assert!(matches!(single.delete_before(6), Err(ReadError::OutOfRange)));
    assert_eq!(single.delete_before(2).unwrap(), Offset(2));
    assert_eq!(single.delete_before(1).unwrap(), Offset(2));
    single.cut_power();
    single.start().unwrap();
    single.stop();
    single.remove_checkpoints();
    single.start().unwrap();

    assert_eq!((single.range(), single.read(2).unwrap().base_offset), (2..5, Offset(0)));
    let log = single.log();
    single.sim.run(async move {
        let read = log.read(Offset(1), Limit { max_bytes: 1000, at_least_one: true }).await;
        assert!(matches!(read, Err(ReadError::OutOfRange)));
        let first =
            async |time| log.first_at_or_after(time).await.unwrap().map(|found| found.offset.0);
        assert_eq!((first(0).await, first(25).await, first(50).await), (Some(2), Some(3), None));
        let latest = log.latest_by_time().await.unwrap().unwrap();
        assert_eq!((latest.offset, latest.timestamp), (Offset(3), 40));
    });
}

#[test]
fn deletion_syncs_the_records_up_to_the_new_start() {
    for seed in 0..10 {
        let mut single = Single::new(seed, |_| ());
        let timed = Durability::Timed { within: Duration::from_secs(3600), max_records: u64::MAX };
        single.append(at_times(&[1, 2], 1000), timed);
        single.delete_before(1).unwrap();
        single.cut_power();
        single.start().unwrap();
        assert_eq!((single.range(), single.damage_found()), (1..2, 0), "seed {seed}");
    }
}

#[test]
fn deleted_segments_go_with_the_next_look_whatever_the_limits() {
    let mut single = start(1);
    single.fill(0..7, VALUE_BYTES);
    for (offset, segments) in [(3, vec![2, 4]), (4, vec![4]), (7, vec![])] {
        single.delete_before(offset).unwrap();
        single.wait(2 * INTERVAL);
        let sealed = Vec::from_iter(single.segments().into_iter().filter(|&base| base < 6));
        assert_eq!((single.range(), sealed), (offset..7, segments));
    }
    assert_eq!(single.log().size_bytes(), 0);
}

#[test]
fn an_epoch_whose_records_are_deleted_ends_at_the_start() {
    let mut single = start(1);
    for step in 0..3 {
        single.log().raise_epoch(LeaderEpoch(EPOCH.0 + 2 * step));
        single.fill(2 * step..2 * step + 2, VALUE_BYTES);
    }
    single.delete_before(3).unwrap();
    for _ in ["with its segment", "without"] {
        let end_of = |epoch| single.log().end_of_epoch(LeaderEpoch(epoch)).map(|(e, o)| (e.0, o.0));
        assert_eq!([5, 6, 8].map(end_of), [(5, 3), (6, 3), (7, 4)].map(Some));
        assert_eq!(single.log().epoch_at(Offset(3)), LeaderEpoch(7));
        single.wait(2 * INTERVAL);
    }
}

#[test]
fn a_batch_larger_than_a_segment_has_one_to_itself() {
    let mut single = start(1);
    for (sequence, size) in [(0, 10), (1, 10 * VALUE_BYTES), (2, 10)] {
        single.append(batch(sequence, size), Durability::Synced);
    }
    single.stop();
    assert_eq!(single.segments(), [0, 1, 2]);
}
