//! What the cleaner removes and when, and what it must leave.

use std::collections::BTreeMap;
use std::time::Duration;

use skidway_storage::batch::{Batch, Builder, Codec, Header, Rules, Validated, validate};
use skidway_storage::{Compaction, Durability, Error, Offset, Runtime};

use crate::ledger::{Record, records_in};
use crate::machine::{Machine, root};
use crate::single::{Single, segment};

const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MINUTE: Duration = Duration::from_secs(60);

pub(crate) const EAGER: Compaction =
    Compaction { min_dirty_ratio: 0.0, min_lag_ms: 0, max_lag_ms: i64::MAX, tombstone_ms: 600_000 };

/// Also takes the active segment, at the cleaner's next look.
pub(crate) const THOROUGH: Compaction = Compaction { max_lag_ms: 1, ..EAGER };

const DELETE_HORIZON: u8 = 1 << 6;

/// Each word is `key=value`, or `key` for a tombstone.
pub(crate) fn build(builder: Builder, timestamp: i64, words: &str) -> Vec<u8> {
    let add = |builder: Builder, word: &str| {
        let (key, value) =
            word.split_once('=').map_or((word, None), |(key, value)| (key, Some(value)));
        builder.record(timestamp, Some(key.as_bytes()), value.map(str::as_bytes))
    };
    words.split(' ').fold(builder, add).build().into()
}

pub(crate) fn validated(batch: Vec<u8>) -> Validated {
    validate(batch.into(), &Rules::default(), 0).unwrap()
}

fn flagged(mut batch: Vec<u8>, flag: u8) -> Validated {
    batch[22] |= flag;
    let crc = crc32c::crc32c(&batch[21..]);
    batch[17..21].copy_from_slice(&crc.to_be_bytes());
    validated(batch)
}

impl Single {
    /// A batch for each string.
    pub(crate) fn write(&mut self, batches: &[&str]) {
        for words in batches {
            let batch = build(Builder::new(Codec::None), self.now_ms(), words);
            self.append(validated(batch), Durability::Synced);
        }
    }

    pub(crate) fn compact(&mut self, compaction: Compaction, wait: Duration) {
        self.configure(|log| log.compaction = Some(compaction));
        self.wait(wait);
    }

    fn records(&mut self) -> BTreeMap<i64, Record> {
        records_in(&self.read_all())
    }

    /// As [`build`] takes them, each after its offset.
    pub(crate) fn words(&mut self) -> String {
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        let word = |(offset, Record { key, value, .. })| {
            let value = value.map(|value| format!("={}", text(value))).unwrap_or_default();
            format!("{offset}:{}{value}", text(key.unwrap()))
        };
        self.records().into_iter().map(word).collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn headers(&mut self) -> Vec<Header> {
        self.read_all().iter().map(|batch| Header::parse(batch).unwrap()).collect()
    }

    pub(crate) fn has_draft(&mut self) -> bool {
        self.files().iter().any(|name| name.starts_with("cleaned"))
    }
}

pub(crate) fn segment_for_each_batch(machine: &mut Machine) {
    machine.log.segment_bytes = 100;
}

#[test]
fn the_latest_record_of_each_key_stays_as_it_was_in_every_codec() {
    for codec in Codec::ALL {
        let mut single = Single::new(1, |_| ());
        let now_ms = single.now_ms();
        let batch = Builder::new(codec)
            .producer(7, 3, 0)
            .record(now_ms, Some(b"a"), Some(b"1"))
            .record_with_headers(now_ms - 9, Some(b"b"), Some(b"1"), [(&b"h"[..], Some(&b"v"[..]))])
            .record(now_ms - 5, Some(b"c"), None)
            .record(now_ms, None, Some(b"keyless"))
            .record(now_ms, Some(b"a"), Some(b"2"));
        single.append(validated(batch.build().into()), Durability::Synced);
        single.write(&["a=3"]);
        let (mut expected, before) = (single.records(), single.headers()[0]);
        single.compact(THOROUGH, MINUTE);

        expected.retain(|offset, _| [1, 2, 5].contains(offset));
        assert_eq!((single.records(), single.range()), (expected, 0..6));
        let (after, bytes) = (single.headers()[0], single.read_all().remove(0));
        let kept = |h: Header| {
            (h.last_offset(), h.codec(), h.producer_id, h.producer_epoch, h.base_sequence)
        };
        assert_eq!((kept(after), after.max_timestamp), (kept(before), now_ms - 5));
        let (batch, mut headers) = (Batch::parse(&bytes).unwrap(), 0);
        batch.for_each_record(|record| headers += record.headers.count()).unwrap();
        assert_eq!(headers, 1);
    }
}

#[test]
fn a_roll_starts_a_pass_once_enough_is_dirty_and_the_active_segment_is_spared() {
    let mut single = Single::new(1, segment_for_each_batch);
    single.write(&["a=1", "b=1", "c=1", "a=2"]);
    single.wait(SECOND);
    single.compact(Compaction { min_dirty_ratio: 0.5, ..EAGER }, SECOND);
    single.write(&["b=2", "c=2", "d=1"]);
    single.wait(MINUTE);
    assert_eq!(single.words(), "0:a=1 1:b=1 2:c=1 3:a=2 4:b=2 5:c=2 6:d=1");
    single.write(&["d=2"]);
    single.wait(SECOND);
    assert_eq!(single.words(), "3:a=2 4:b=2 5:c=2 6:d=1 7:d=2");
}

#[test]
fn a_record_waits_the_minimum_lag_and_no_longer_than_the_maximum() {
    let mut single = Single::new(1, segment_for_each_batch);
    single.write(&["a=1", "a=2", "a=3"]);
    single.compact(Compaction { min_lag_ms: 120_000, ..EAGER }, MINUTE);
    assert_eq!(single.words(), "0:a=1 1:a=2 2:a=3");
    single.wait(2 * MINUTE);
    assert_eq!(single.words(), "1:a=2 2:a=3");
    single.compact(Compaction { min_dirty_ratio: 1.0, max_lag_ms: 300_000, ..EAGER }, MINUTE);
    assert_eq!(single.words(), "1:a=2 2:a=3");
    single.wait(2 * MINUTE);
    assert_eq!(single.words(), "2:a=3");
}

#[test]
fn a_slow_reader_has_the_whole_delay_from_the_first_cleaning_to_reach_a_tombstone() {
    let mut single = Single::new(1, |_| ());
    single.write(&["a=1", "b=1", "a"]);
    single.stop();
    single.start().unwrap();
    single.wait(60 * MINUTE);
    assert_eq!(single.read(0).unwrap().base_offset, Offset(0));
    single.compact(THOROUGH, 5 * MINUTE);
    // A later pass and a restart neither end the delay nor start it again.
    single.write(&["c=1"]);
    single.cut_power();
    single.start().unwrap();
    single.wait(5 * MINUTE - SECOND);
    assert_eq!(single.words(), "1:b=1 2:a 3:c=1");
    single.wait(MINUTE);
    assert_eq!(single.words(), "1:b=1 3:c=1");
}

#[test]
fn a_delete_horizon_from_a_producer_counts_for_nothing() {
    let mut single = Single::new(1, |_| ());
    single.write(&["a=1"]);
    single.append(
        flagged(build(Builder::new(Codec::None), 5, "a"), DELETE_HORIZON),
        Durability::Synced,
    );
    single.compact(Compaction { tombstone_ms: i64::MAX, ..THOROUGH }, 10 * MINUTE);
    assert_eq!((single.words(), single.records()[&1].timestamp), ("1:a".into(), 5));
}

#[test]
fn a_reader_reaches_the_end_of_a_log_with_no_records_left() {
    let mut single = Single::new(1, |_| ());
    single.write(&["a=1 b=1", "a", "b"]);
    single.compact(THOROUGH, 12 * MINUTE);
    for _ in ["as cleaned", "with no checkpoint"] {
        assert_eq!((single.words(), single.range()), (String::new(), 0..4));
        assert_eq!(single.read(0).unwrap().next_offset(), Offset(4));
        single.stop();
        single.remove_checkpoints();
        single.start().unwrap();
    }
    single.write(&["c=1"]);
    assert_eq!(single.words(), "4:c=1");
}

#[test]
fn a_producers_state_follows_from_the_compacted_log_alone_until_it_expires() {
    let mut single = Single::new(1, |machine| machine.shard.producer_expiration = 30 * MINUTE);
    let sent = |sequence| {
        validated(build(Builder::new(Codec::Lz4).producer(7, 0, sequence), 5, "a=1 a=2"))
    };
    for sequence in [0, 2] {
        single.append(sent(sequence), Durability::Synced);
    }
    single.write(&["a=3"]);
    single.compact(THOROUGH, MINUTE);
    let counts = |single: &mut Single| {
        Vec::from_iter(single.headers().iter().map(|h| (h.base_offset.0, h.record_count)))
    };
    assert_eq!(counts(&mut single), [(2, 0), (4, 1)]);

    let producers = single.log().producers();
    single.stop();
    single.remove_checkpoints();
    single.start().unwrap();
    assert_eq!((&single.log().producers(), producers[0].last_sequence), (&producers, 3));
    assert_eq!(single.append(sent(2), Durability::Synced), Offset(2));

    single.wait(45 * MINUTE);
    single.write(&["b=1"]);
    single.wait(MINUTE);
    assert_eq!(counts(&mut single), [(4, 1), (5, 1)]);
}

#[test]
fn ten_times_more_keys_than_fit_are_cleaned_even_within_one_batch() {
    const FIT: usize = 9;
    let round = |value| Vec::from_iter((0..10 * FIT).map(|key| format!("{key}={value}"))).join(" ");
    let both = format!("{} {}", round(1), round(2));
    for batches in [vec![&*both], both.split(' ').collect()] {
        let mut single = Single::new(1, |machine| {
            machine.shard.cleaner.as_mut().unwrap().key_map_bytes = 24 * (FIT + 1);
        });
        single.write(&batches);
        single.configure(|log| log.segment_bytes = 100);
        single.write(&["last=1"]);
        single.compact(Compaction { min_dirty_ratio: 0.9, ..EAGER }, MINUTE);
        assert!(single.records().into_keys().eq(10 * FIT as i64..=20 * FIT as i64));
    }
}

#[test]
fn the_number_of_files_follows_the_live_data() {
    let mut single = Single::new(1, |machine| machine.log.segment_bytes = 2000);
    let value = "x".repeat(100);
    (0..300).for_each(|_| single.write(&[&format!("a={value}")]));
    single.wait(SECOND);
    assert!(single.segments().len() > 20);
    single.compact(EAGER, MINUTE);
    single.stop();
    assert_eq!((single.segments().len(), single.files().len()), (2, 2 * 3 + 3));
}

#[test]
fn merging_does_not_keep_old_records_from_retention() {
    let mut single = Single::new(1, |machine| {
        (machine.log.segment_ms, machine.log.retention.ms) = (60_000, Some(1_200_000));
        machine.log.compaction = Some(EAGER);
    });
    for key in 0..20 {
        single.write(&[&format!("{key}=1")]);
        single.wait(2 * MINUTE);
    }
    assert!((6..=11).contains(&single.range().start), "{:?}", single.range());
}

#[test]
fn a_segment_with_nothing_to_remove_is_not_copied() {
    let mut single = Single::new(1, segment_for_each_batch);
    single.write(&["a=1", "b=1", "c=1"]);
    single.wait(SECOND);
    // A copy would not have this.
    single.edit(&segment(0, "log"), |bytes| bytes.push(0));
    let before = single.machine.disk.contents(&segment(0, "log"));
    single.compact(EAGER, MINUTE);
    assert_eq!(single.machine.disk.contents(&segment(0, "log")), before);

    let read = single.machine.disk.bytes_read();
    single.wait(60 * MINUTE);
    assert_eq!(single.machine.disk.bytes_read(), read, "an idle log is read");
}

#[test]
fn the_cleaner_keeps_to_its_rate_and_a_stop_ends_its_pass_at_once_and_for_good() {
    for seed in 0..10 {
        let mut single = Single::new(seed, |machine| {
            machine.shard.cleaner.as_mut().unwrap().bytes_per_second = 100.0;
        });
        let value = "x".repeat(15_000);
        single.write(&[&format!("a={value}"), &format!("a={value}")]);
        // 30 KB are read three times, and half of them written.
        single.compact(THOROUGH, 16 * MINUTE);
        assert_eq!((single.records().len(), single.has_draft()), (2, true));
        let asked = single.machine.runtime.now();
        single.stop();
        assert!(single.machine.runtime.now() < asked + SECOND);
        single.cut_power();
        assert!(!single.has_draft());
        single.start().unwrap();
        single.wait(19 * MINUTE);
        assert_eq!(single.records().len(), 1);
    }
}

#[test]
fn switching_compaction_off_ends_a_pass_with_nothing_more_removed() {
    for minutes in [1, 7, 12, 16] {
        let mut single = Single::new(minutes.into(), |machine| {
            machine.shard.cleaner.as_mut().unwrap().bytes_per_second = 100.0;
        });
        let value = "x".repeat(15_000);
        single.write(&[&format!("a={value}"), &format!("a={value}")]);
        single.compact(THOROUGH, minutes * MINUTE);
        single.configure(|log| log.compaction = None);
        single.wait(60 * MINUTE);
        assert_eq!((single.records().len(), single.has_draft()), (2, false));
    }
}

/// Six sealed segments that become two, with the journal still holding all of them.
fn about_to_be_cleaned(seed: u64) -> Single {
    let mut single = Single::new(seed, segment_for_each_batch);
    single.write(&["a=1 b=1", "c=1", "a=2", "d=1", "b", "c=2", "e=1"]);
    single.wait(SECOND);
    single.configure(|log| (log.segment_bytes, log.compaction) = (200, Some(EAGER)));
    single
}

fn check_survivors(single: &mut Single, context: &str) {
    assert_eq!(single.damage_found(), 0, "{context}");
    single.machine.log.compaction = None;
    single.start().unwrap();
    let states = ["0:a=1 1:b=1 2:c=1 3:a=2 4:d=1 5:b 6:c=2 7:e=1", "3:a=2 4:d=1 5:b 6:c=2 7:e=1"];
    let words = single.words();
    assert!(states.contains(&&*words), "{context}: {words}");
    single.stop();
    let ours = single.files().into_iter().filter(|name| name.ends_with(".skidway"));
    assert!(
        ours.eq(["checkpoint-0.skidway", "checkpoint-1.skidway", "identity.skidway"]),
        "{context}"
    );
    let contents = single.machine.disk.clone();
    let stored = single
        .segments()
        .into_iter()
        .flat_map(|base| contents.contents(&segment(base, "log")).unwrap());
    single.start().unwrap();
    assert!(stored.eq(single.read_all().concat()), "{context}");
    single.compact(EAGER, SECOND);
    assert_eq!(single.words(), states[1], "{context}");
}

#[test]
fn a_crash_at_any_step_of_a_pass_leaves_the_old_segments_or_the_new_and_nothing_else() {
    for steps in 0.. {
        let mut has_ended = false;
        for is_power_cut in [true, false] {
            let mut single = about_to_be_cleaned(steps);
            let runtime = single.machine.runtime.clone();
            has_ended =
                single.sim.run_for(steps, async move { runtime.sleep(SECOND).await }).is_some();
            if is_power_cut {
                single.sim.cut_power()
            } else {
                single.sim.kill()
            }
            check_survivors(&mut single, &format!("after {steps} steps"));
        }
        if has_ended {
            assert!(steps > 50);
            return;
        }
    }
}

#[test]
fn a_failure_of_any_call_in_a_pass_loses_nothing() {
    for calls in 0.. {
        let mut single = about_to_be_cleaned(1);
        single.machine.disk.fail_after(&root(0), calls);
        single.wait(SECOND);
        if single.machine.disk.cancel_fault() {
            assert!(calls > 50);
            return;
        }
        single.cut_power();
        check_survivors(&mut single, &format!("failing the call after {calls}"));
    }
}

/// One cleaned segment of batches at offsets 3, 7, 11 and 15. Gives the size of each.
fn with_gaps() -> (Single, usize) {
    let mut single = Single::new(1, |_| ());
    for key in ["a", "b", "c", "d"] {
        single.write(&[&*format!("{key}=1"); 4]);
    }
    single.compact(THOROUGH, MINUTE);
    let size = single.headers()[0].size;
    single.stop();
    assert_eq!(single.damage_found(), 0);
    (single, size)
}

#[test]
fn a_flipped_bit_among_gaps_is_found_and_the_cleaner_leaves_it_be() {
    for bit in (0..17 * 8).chain([200, 500]) {
        let (mut single, size) = with_gaps();
        single.edit(&segment(0, "log"), |bytes| bytes[size + bit / 8] ^= 1 << (bit % 8));
        let damaged = single.machine.disk.contents(&segment(0, "log"));
        assert_eq!(single.damage_found(), 1, "bit {bit}");
        single.start().unwrap();
        // An offset that reaches or passes a neighbour's casts doubt on that batch too.
        let suspect = [(58, 3), (59, 11)].into_iter().find(|case| case.0 == bit).map(|case| case.1);
        for offset in [3, 11, 15] {
            let expected = Some(offset).filter(|_| suspect != Some(offset));
            assert_eq!(single.read(offset).ok().map(|h| h.base_offset.0), expected, "bit {bit}");
        }
        // Only an offset that has moved within its own gap, to 6 or 5, gets past a read.
        if ![56, 57].contains(&bit) {
            assert!(matches!(single.read(4), Err(Error::Damaged { .. })), "bit {bit}");
        }
        single.write(&["a=2", "b=2"]);
        single.wait(MINUTE);
        assert_eq!(single.machine.disk.contents(&segment(0, "log")), damaged, "bit {bit}");
        assert!(!single.has_draft());
    }
}

#[test]
fn a_compacted_segment_that_is_cut_short_is_not_taken_for_one_with_a_gap() {
    for has_checkpoint in [true, false] {
        let (mut single, size) = with_gaps();
        single.edit(&segment(0, "log"), |bytes| bytes.truncate(3 * size));
        if !has_checkpoint {
            single.remove_checkpoints();
        }
        single.start().unwrap();
        assert_eq!((single.range(), single.read(8).unwrap().base_offset), (0..16, Offset(11)));
        assert!(matches!(single.read(12), Err(Error::Damaged { .. })));
    }
}

#[test]
fn a_log_truncated_among_gaps_goes_on_from_its_last_batch() {
    let (mut single, _) = with_gaps();
    single.start().unwrap();
    single.truncate(10);
    single.write(&["e=1"]);
    single.cut_power();
    single.start().unwrap();
    assert_eq!(single.words(), "3:a=1 7:b=1 8:e=1");
}
