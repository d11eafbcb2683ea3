//! What goes through the journal, and what replay makes of it.

use std::time::Duration;

use skidway_storage::{Error, Offset};

use crate::machine::root;
use crate::single::{NAME, Single, segment};

fn journal() -> std::path::PathBuf {
    root(0).join("journal-0.skidway")
}

fn count_of_values(single: &Single, path: &std::path::Path) -> usize {
    let bytes = single.machine.disk.contents(path).unwrap_or_default();
    bytes.iter().filter(|&&byte| byte == b'x').count() / 1000
}

#[test]
fn small_appends_go_to_the_journal_and_large_ones_are_written_once() {
    let mut single = Single::new(1, |_| ());
    let thousands =
        |single: &Single| [journal(), segment(0, "log")].map(|f| count_of_values(single, &f));
    single.fill(0..3, 1000);
    assert_eq!(thousands(&single), [3, 0]);
    single.fill(3..4, 20_000);
    assert_eq!(thousands(&single), [3, 23]);
}

#[test]
fn segments_are_written_once_half_the_journal_or_three_quarters_of_its_memory_is_taken() {
    // Each batch takes a block of the journal, and about 1,500 bytes of memory.
    let filed_by_round = |journal_bytes, dirty_bytes| {
        let mut single = Single::new(1, |machine| {
            (machine.shard.journal_bytes, machine.shard.dirty_bytes) = (journal_bytes, dirty_bytes);
            (machine.shard.files.write_bytes, machine.log.segment_bytes) = (1 << 20, 1 << 20);
        });
        let mut filed = Vec::from_iter((0..40).map(|sequence| {
            single.fill(sequence..sequence + 1, 1000);
            single.wait(Duration::from_millis(200));
            count_of_values(&single, &segment(0, "log"))
        }));
        filed.dedup();
        filed
    };
    assert_eq!(filed_by_round(32 * 4096, 1 << 20), [0, 16, 32]);
    assert_eq!(filed_by_round(1 << 20, 29_000), [0, 15, 30]);
}

#[test]
fn only_a_clean_stop_is_reported_as_one() {
    let mut single = Single::new(1, |_| ());
    single.stop();
    single.start().unwrap();
    assert!(single.directory().replayed.was_clean);
    single.cut_power();
    single.start().unwrap();
    assert!(!single.directory().replayed.was_clean);
}

#[test]
fn replay_does_not_undo_a_truncation() {
    for seed in 0..20 {
        let mut single = Single::new(seed, |_| ());
        single.fill(0..6, 100);
        single.truncate(3);
        single.fill(3..5, 10_000);
        let before = single.read_all();
        single.cut_power();
        single.start().unwrap();
        assert!(single.read_all() == before, "seed {seed}");
    }
}

#[test]
fn replay_puts_nothing_into_a_partition_made_again() {
    let mut single = Single::new(1, |_| ());
    single.fill(0..3, 100);
    single.recreate(|_| ());
    single.cut_power();
    single.start().unwrap();
    assert_eq!(single.log().high_watermark(), Offset(0));
}

#[test]
fn a_journal_that_has_lost_synced_bytes_is_refused_and_nothing_is_changed() {
    let edits: [fn(&mut Vec<u8>); 5] = [
        |bytes| bytes[..4096].fill(0),
        Vec::clear,
        |bytes| bytes[2 * 4096 + 100] ^= 1,
        |bytes| bytes[30] ^= 1,
        |bytes| bytes.truncate(3 * 4096),
    ];
    for edit in edits {
        let mut single = Single::new(1, |_| ());
        single.fill(0..5, 100);
        single.cut_power();
        single.edit(&journal(), edit);
        let before = single.machine.disk.contents(&journal());

        assert!(matches!(single.start(), Err(Error::Damaged { path, .. }) if path == journal()));
        assert!(single.machine.disk.contents(&journal()) == before);
        assert_eq!(single.machine.disk.contents(&segment(0, "log")), None);
        assert_eq!(single.damage_found(), 1);
    }
}

#[test]
fn entries_that_may_belong_to_an_unidentified_partition_are_kept() {
    let mut single = Single::new(1, |_| ());
    single.fill(0..3, 100);
    single.cut_power();
    let identity = root(0).join(NAME).join("identity.skidway");
    single.edit(&identity, |bytes| bytes[25] ^= 1);
    assert!(matches!(single.start(), Err(Error::Damaged { path, .. }) if path == identity));

    single.edit(&identity, |bytes| bytes[25] ^= 1);
    single.start().unwrap();
    assert_eq!(single.read_all().len(), 3);
}

#[test]
fn a_restart_reads_only_the_end_of_a_long_log() {
    let mut single = Single::new(1, |machine| machine.log.segment_bytes = 1 << 30);
    single.fill(0..1000, 10_000);
    single.cut_power();
    let before = single.machine.disk.bytes_read();
    single.start().unwrap();
    assert!(single.machine.disk.bytes_read() - before < 2 << 20);
}
