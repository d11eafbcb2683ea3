//! What a start leaves for later, and what must then still hold.

use std::path::{Path, PathBuf};
use std::time::Duration;

use skidway_storage::{Offset, Retention};

use crate::machine::root;
use crate::single::{NAME, Single, segment};

const VALUE_BYTES: usize = 300;
const UNTIL_CHECKPOINTED: Duration = Duration::from_secs(61);

fn checkpoint(slot: usize) -> PathBuf {
    root(0).join(NAME).join(format!("checkpoint-{slot}.skidway"))
}

fn checkpoints(single: &Single) -> [Option<Vec<u8>>; 2] {
    [0, 1].map(|slot| single.machine.disk.contents(&checkpoint(slot)))
}

fn older_slot(single: &Single) -> usize {
    // A checkpoint's sequence follows the envelope's 20 bytes.
    let [first, second] = checkpoints(single).map(|file| file.unwrap()[20..28].to_vec());
    usize::from(second < first)
}

/// Killed with a checkpoint of several sectors that is written and not synced. Each batch has a segment.
fn killed_before_a_checkpoint_was_synced(seed: u64) -> Single {
    let mut single = Single::new(seed, |machine| machine.log.segment_bytes = 1);
    single.fill(0..12, VALUE_BYTES);
    single.wait(UNTIL_CHECKPOINTED);
    single.machine.disk.ignore_syncs(|path| path.to_string_lossy().contains("checkpoint"));
    single.fill(12..13, VALUE_BYTES);
    single.wait(Duration::from_secs(1));
    single.kill();
    single.machine.disk.ignore_syncs(|_| false);
    single
}

#[test]
fn a_log_that_has_only_grown_serves_first_and_is_checkpointed_within_a_minute() {
    let mut single = Single::new(1, |_| ());
    single.fill(0..5, VALUE_BYTES);
    single.kill();
    let before = checkpoints(&single);
    for _ in 0..2 {
        single.start().unwrap();
        assert_eq!((single.range(), single.unreadable()), (0..5, vec![]));
        single.cut_power();
    }
    assert_eq!(checkpoints(&single), before);

    single.start().unwrap();
    single.wait(UNTIL_CHECKPOINTED);
    single.cut_power();
    single.edit(&segment(0, "log"), |bytes| bytes[100] ^= 1);
    single.start().unwrap();
    assert_eq!((single.range(), single.unreadable()), (0..5, vec![0]));
}

#[test]
fn an_inherited_checkpoint_is_synced_before_retention_voids_the_one_before_it() {
    for seed in 0..20 {
        let mut single = killed_before_a_checkpoint_was_synced(seed);
        single.machine.log.retention = Retention { ms: None, bytes: Some(1) };
        single.start().unwrap();
        single.wait(single.machine.shard.retention_delay + Duration::from_secs(1));
        assert_eq!(single.log().start_offset(), Offset(12));
        single.cut_power();
        single.start().unwrap();
        assert!(!single.log().was_damaged(), "seed {seed}");
    }
}

#[test]
fn an_inherited_checkpoint_is_synced_before_the_next_overwrites_the_one_before_it() {
    let slots: [fn(&Path) -> bool; 2] = [
        |path| path.ends_with("checkpoint-0.skidway"),
        |path| path.ends_with("checkpoint-1.skidway"),
    ];
    for seed in 0..40 {
        let mut single = killed_before_a_checkpoint_was_synced(seed);
        single.start().unwrap();
        single.machine.disk.ignore_syncs(slots[older_slot(&single)]);
        single.fill(13..14, VALUE_BYTES);
        single.wait(Duration::from_secs(1));
        single.cut_power();
        single.start().unwrap();
        assert!(!single.log().was_damaged(), "seed {seed}");
        assert_eq!(single.range(), 0..14);
    }
}

#[test]
fn an_inherited_checkpoint_is_written_again_as_recovery_read_it() {
    let mut single = killed_before_a_checkpoint_was_synced(1);
    single.start().unwrap();
    let older = older_slot(&single);
    single.edit(&checkpoint(1 - older), |bytes| bytes[40] ^= 1);
    single.wait(UNTIL_CHECKPOINTED);
    single.machine.disk.tamper(&checkpoint(older), None).unwrap();
    single.cut_power();
    single.start().unwrap();
    assert!(!single.log().was_damaged());
}

#[test]
fn an_inherited_checkpoint_is_synced_before_a_truncation_overwrites_the_one_before_it() {
    for steps in 0.. {
        let mut single = killed_before_a_checkpoint_was_synced(steps);
        single.limit = Offset(0);
        single.start().unwrap();
        let shard = single.directory().shards[0].clone();
        let truncate = async move { shard.truncate_log(NAME, Offset(12)).await.map(drop).unwrap() };
        let has_ended = single.sim.run_for(steps, truncate).is_some();
        single.cut_power();
        single.start().unwrap();
        assert!(!single.log().was_damaged(), "after {steps} steps");
        if has_ended {
            return;
        }
    }
}

/// How much more a restart reads after `write` and a power cut, if segments are preallocated.
fn extra_bytes_read(write: fn(&mut Single)) -> usize {
    let bytes_read = |preallocate| {
        let mut single = Single::new(1, |machine| {
            (machine.log.segment_bytes, machine.log.preallocate) = (1 << 20, preallocate);
        });
        write(&mut single);
        single.cut_power();
        let before = single.machine.disk.bytes_read();
        single.start().unwrap();
        single.machine.disk.bytes_read() - before
    };
    bytes_read(true).saturating_sub(bytes_read(false))
}

#[test]
fn a_restart_does_not_read_through_preallocated_space() {
    let extra = extra_bytes_read(|single| {
        single.fill(0..1, 7000);
        single.wait(Duration::from_secs(100));
        single.fill(1..2, 100);
    });
    assert!(extra <= 8192, "{extra}");
}

#[test]
fn a_restart_reads_little_of_the_zeros_after_large_batches() {
    let extra = extra_bytes_read(|single| {
        single.fill(0..2, 30_000);
        single.wait(Duration::from_secs(1));
    });
    assert!(extra <= 15_000, "{extra}");
}

#[test]
fn an_index_is_closed_without_a_sync_and_a_power_cut_hides_no_record() {
    for seed in 0..10 {
        let mut single = Single::new(seed, |machine| machine.log.segment_bytes = 5000);
        single.fill(0..60, 1500);
        single.wait(UNTIL_CHECKPOINTED);
        let synced = single.machine.disk.synced_files();
        assert!(single.machine.disk.contents(&segment(0, "index")).is_some());
        assert!(synced.contains(&segment(0, "log")) && !synced.contains(&segment(0, "index")));
        single.cut_power();
        single.start().unwrap();
        assert_eq!((single.range(), single.unreadable()), (0..60, vec![]), "seed {seed}");
    }
}

#[test]
fn what_recovery_read_counts_toward_a_checkpoint_once_clients_have_caught_up() {
    let mut single = Single::new(1, |machine| machine.log.segment_bytes = 1 << 20);
    single.machine.shard.checkpoint_bytes = 40_000;
    single.fill(0..9, 10_000);
    single.kill();
    let before = checkpoints(&single);
    single.start().unwrap();
    single.fill(9..10, VALUE_BYTES);
    single.wait(Duration::from_secs(4));
    assert_eq!(checkpoints(&single), before);
    single.wait(Duration::from_secs(2));
    assert_ne!(checkpoints(&single), before);
}

/// Killed with two batches in the journal alone, after one that made its segment reserve space.
fn killed_with_space_reserved(seed: u64) -> Single {
    let mut single = Single::new(seed, |_| ());
    single.fill(0..1, 7000);
    single.wait(UNTIL_CHECKPOINTED);
    single.fill(1..3, VALUE_BYTES);
    single.kill();
    single
}

fn file_bytes(single: &Single) -> usize {
    single.machine.disk.contents(&segment(0, "log")).unwrap().len()
}

#[test]
fn reserved_space_outlasts_a_crash_and_is_given_back_at_the_next_clean_stop() {
    let mut single = killed_with_space_reserved(1);
    single.start().unwrap();
    let stored = single.read_all().concat().len();
    assert_eq!((single.range(), file_bytes(&single)), (0..3, 48 << 10));
    single.stop();
    assert_eq!(file_bytes(&single), stored);
}

#[test]
fn a_stray_byte_in_reserved_space_is_cut_off_durably() {
    // In the last batch's block, in the next, and at the file's end.
    for at in [8191, 8192, (48 << 10) - 1] {
        for seed in 0..10 {
            let mut single = killed_with_space_reserved(seed);
            single.edit(&segment(0, "log"), |bytes| bytes[at] = 1);
            single.start().unwrap();
            let stored = single.read_all().concat().len();
            assert_eq!(single.range(), 0..3);
            single.cut_power();
            assert_eq!(file_bytes(&single), stored, "at {at}, seed {seed}");
        }
    }
}
