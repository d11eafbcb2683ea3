//! What a truncation or a reset gives up never comes back, and all that was known of it goes too.

use std::cell::Cell;
use std::rc::Rc;

use bytes::Bytes;
use skidway_storage::batch::Header;
use skidway_storage::{Durability, LeaderEpoch, Offset};

use crate::compaction::{MINUTE, THOROUGH};
use crate::single::{EPOCH, NAME, Single, batch};

const OLD_BYTES: usize = 10;
const NEW_BYTES: usize = 200;

fn count_of(batches: &[Bytes], value_bytes: usize) -> usize {
    batches.iter().filter(|found| found.len() == batch(0, value_bytes).header().size).count()
}

#[test]
fn a_power_cut_at_any_step_never_lets_the_journal_undo_a_truncation() {
    for steps in 0.. {
        let mut single = Single::new(steps, |_| ());
        for sequence in 0..149 {
            single.log().append(&batch(sequence, OLD_BYTES), Durability::Synced).unwrap();
            // Few enough at a time that they all go through the journal.
            if sequence % 50 == 0 {
                single.wait(MINUTE / 600);
            }
        }
        single.fill(149..150, OLD_BYTES);
        let (shard, is_cut) = (single.directory().shards[0].clone(), Rc::new(Cell::new(false)));
        let noted = is_cut.clone();
        let ended = single.sim.run_for(steps, async move {
            let log = shard.truncate_log(NAME, Offset(100)).await.unwrap();
            noted.set(true);
            for sequence in 100..200 {
                log.append(&batch(sequence, NEW_BYTES), Durability::Synced).unwrap();
            }
            log.stored(Offset(200)).await.unwrap();
        });
        single.cut_power();
        single.start().unwrap();

        let found = single.read_all();
        assert_eq!(count_of(&found[..100], OLD_BYTES), 100, "after {steps} steps");
        let later = if is_cut.get() { NEW_BYTES } else { OLD_BYTES };
        assert_eq!(count_of(&found[100..], later), found.len() - 100, "after {steps} steps");
        if ended.is_some() {
            assert!(steps > 30 && found.len() == 200);
            return;
        }
    }
}

#[test]
fn a_truncated_batch_is_stored_when_resent_and_a_kept_one_is_not() {
    for restarts in [false, true] {
        let mut single = Single::new(1, |_| ());
        single.fill(0..10, 100);
        single.stop();
        single.start().unwrap();
        single.fill(10..20, 100);
        single.truncate(8);
        if restarts {
            single.cut_power();
            single.start().unwrap();
        }
        for sequence in 3..10 {
            let receipt = single.log().append(&batch(sequence, 100), Durability::Synced).unwrap();
            assert_eq!(receipt.base_offset, Offset(sequence.into()));
            assert_eq!(receipt.is_duplicate, sequence < 8);
        }
    }
}

#[test]
fn epochs_indexes_and_the_high_watermark_end_with_the_log() {
    let mut single = Single::new(1, |machine| machine.log.index_interval_bytes = 1);
    single.fill(0..4, 100);
    single.log().raise_epoch(LeaderEpoch(6));
    single.fill(4..8, 100);
    single.limit = Offset(0);
    single.truncate(3);
    let log = single.log();
    assert_eq!((log.last_epoch(), log.high_watermark()), (Some(EPOCH), Offset(3)));
    single.fill(3..6, 700);
    assert_eq!(log.high_watermark(), Offset(3));
    single.commit_up_to(6);
    assert_eq!(log.epoch_starts(), [(EPOCH, Offset(0)), (LeaderEpoch(6), Offset(3))]);
    assert_eq!(single.unreadable(), []);
}

#[test]
fn a_truncation_behind_both_checkpoints_reads_only_the_end_of_a_long_log() {
    let mut single = Single::new(1, |machine| {
        machine.log.segment_bytes = 2 << 20;
        machine.shard.files.write_bytes = 1 << 20;
    });
    single.fill(0..24, 1_000_000);
    for sequences in [24..26, 26..28] {
        single.fill(sequences, 100);
        single.wait(2 * MINUTE);
    }
    let before = single.machine.disk.bytes_read();
    single.truncate(23);
    assert!(single.machine.disk.bytes_read() - before < 12 << 20);
    let resent = single.append(batch(18, 1_000_000), Durability::Synced);
    assert_eq!((resent, single.range()), (Offset(18), 0..23));
    single.stop();
    assert_eq!(single.damage_found(), 0);
}

#[test]
fn a_power_cut_at_any_step_of_a_reset_leaves_the_old_log_or_an_empty_one() {
    for start in [0, 2, 90] {
        for steps in 0.. {
            let mut single = Single::new(steps, |_| ());
            single.write(&["a=1", "a=2"]);
            single.compact(THOROUGH, MINUTE);
            single.machine.log.compaction = None;
            single.fill(0..3, 100);
            let (old, shard) = (single.read_all(), single.directory().shards[0].clone());
            let reset =
                async move { shard.reset_log(NAME, Offset(start), Offset(99)).await.unwrap() };
            let has_ended = single.sim.run_for(steps, reset).is_some();
            single.cut_power();
            single.start().unwrap();

            let log = single.log();
            if !has_ended && log.erased_before() == Offset(0) {
                assert_eq!(single.read_all(), old);
                continue;
            }
            assert_eq!((single.range(), single.segments()), (start..start, vec![]));
            let known = (log.erased_before(), log.cleaned_before(), log.last_epoch());
            assert_eq!((known, log.was_damaged()), ((Offset(99), Offset(0), None), false));
            single.append(batch(0, 10), Durability::Synced);
            assert_eq!(Header::parse(&single.read_all()[0]).unwrap().base_offset, Offset(start));
            if has_ended {
                assert!(steps > 20);
                break;
            }
        }
    }
}
