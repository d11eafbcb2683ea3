//! Synced bytes that rot or go missing are never served, and take nothing else with them.

use skidway_storage::batch::{Builder, Codec, Rules, validate};
use skidway_storage::{Durability, Error, LeaderEpoch, Offset};

use crate::machine::root;
use crate::single::{EPOCH, NAME, Single, batch, segment};

const BATCHES: i32 = 12;
const VALUE_BYTES: usize = 300;

fn stopped_log() -> Single {
    let mut single = Single::new(1, |_| ());
    single.fill(0..BATCHES, VALUE_BYTES);
    single.stop();
    single
}

fn batch_bytes() -> usize {
    batch(0, VALUE_BYTES).header().size
}

#[test]
fn a_flipped_bit_anywhere_in_a_batch_fails_that_batch_alone() {
    // The CRC covers none of the first 17 bytes.
    let bits = (0..17 * 8).chain((17..batch_bytes()).step_by(13).map(|byte| byte * 8));
    for bit in bits {
        for has_checkpoint in [true, false] {
            let mut single = stopped_log();
            single.edit(&segment(0, "log"), |bytes| {
                bytes[4 * batch_bytes() + bit / 8] ^= 1 << (bit % 8)
            });
            if !has_checkpoint {
                single.remove_checkpoints();
            }
            single.start().unwrap();
            assert_eq!(single.log().high_watermark(), Offset(BATCHES.into()), "bit {bit}");
            assert_eq!(single.unreadable(), [4], "bit {bit}");
            single.stop();
            assert_eq!(single.damage_found(), 1, "bit {bit}");
        }
    }
}

#[test]
fn a_rotted_epoch_in_any_batch_spoils_neither_the_others_nor_the_epoch_of_the_log() {
    for (damaged, epoch) in (0..BATCHES as usize).flat_map(|at| [(at, 1), (at, 1 << 20)]) {
        let mut single =
            Single::new(1, |machine| machine.log.segment_bytes = 4 * batch_bytes() as u64);
        single.fill(0..BATCHES, VALUE_BYTES);
        single.stop();
        single.remove_checkpoints();
        single.edit(&segment(damaged as i64 / 4 * 4, "log"), |bytes| {
            bytes[damaged % 4 * batch_bytes() + 12..][..4]
                .copy_from_slice(&i32::to_be_bytes(epoch));
        });
        single.start().unwrap();
        // With no history to go by, a lower epoch in the first batch is as likely as not. One in
        // the second cannot be told from a higher one in the first.
        let expected = match (damaged, epoch) {
            (0, 1) => vec![],
            (1, 1) => vec![0],
            _ => vec![damaged as i64],
        };
        assert_eq!((single.unreadable(), single.log().epoch()), (expected, EPOCH), "{damaged}");
    }
}

#[test]
fn rot_before_a_sync_that_the_journal_records_is_not_a_torn_tail() {
    let mut single = Single::new(1, |_| ());
    single.fill(0..1, 10_000);
    single.fill(1..5, VALUE_BYTES);
    single.cut_power();
    single.edit(&segment(0, "log"), |bytes| bytes[5000] ^= 1);
    // The second start has only what the first recorded.
    for _ in 0..2 {
        single.start().unwrap();
        assert_eq!((single.unreadable(), single.log().high_watermark()), (vec![0], Offset(5)));
        single.cut_power();
    }
}

#[test]
fn a_partition_made_again_does_not_write_to_a_file_that_was_removed() {
    let mut single = Single::new(1, |machine| machine.shard.files.open_files = 100);
    single.fill(0..1, 10_000);
    single.recreate(|disk| disk.tamper(&segment(0, "log"), None).unwrap());
    single.fill(0..1, 10_000);
    single.cut_power();
    single.start().unwrap();
    assert_eq!(single.read_all().len(), 1);
}

#[test]
fn a_batch_inside_a_damaged_record_is_not_served() {
    let mut single = Single::new(1, |_| ());
    let mut inner = Vec::new();
    batch(0, 10).write_to(&mut inner, Offset(1), LeaderEpoch(0));
    let outer = Builder::new(Codec::None).record(0, None, Some(&inner)).build();
    single.append(validate(outer, &Rules::default(), 0).unwrap(), Durability::Synced);
    single.fill(0..1, VALUE_BYTES);
    single.stop();
    single.edit(&segment(0, "log"), |bytes| bytes[30] ^= 1);
    single.start().unwrap();
    assert_eq!(single.read(1).unwrap().size, batch_bytes());
}

#[test]
fn a_shortened_segment_gives_no_offset_out_twice_and_takes_the_resend() {
    let mut single = stopped_log();
    single.edit(&segment(0, "log"), |bytes| bytes.truncate(10 * batch_bytes() + 7));
    assert_eq!(single.damage_found(), 1);
    single.start().unwrap();
    assert_eq!(single.append(batch(10, VALUE_BYTES), Durability::Synced), Offset(12));
    assert_eq!(single.unreadable(), [10, 11]);

    single.cut_power();
    single.start().unwrap();
    assert_eq!((single.unreadable(), single.log().high_watermark()), (vec![10, 11], Offset(13)));
}

#[test]
fn a_shortened_sealed_segment_leaves_the_later_ones_readable() {
    let mut single = Single::new(1, |machine| machine.log.segment_bytes = 4 * batch_bytes() as u64);
    single.fill(0..BATCHES, VALUE_BYTES);
    single.stop();
    single.edit(&segment(4, "log"), |bytes| bytes.truncate(3 * batch_bytes()));
    single.start().unwrap();
    assert_eq!((single.unreadable(), single.log().high_watermark()), (vec![7], Offset(12)));
}

#[test]
fn the_log_starts_later_when_its_oldest_segments_are_removed() {
    let mut single = Single::new(1, |machine| machine.log.segment_bytes = 4 * batch_bytes() as u64);
    single.fill(0..BATCHES, VALUE_BYTES);
    single.stop();
    single.machine.disk.tamper(&segment(0, "log"), None).unwrap();
    single.start().unwrap();
    assert_eq!((single.log().start_offset(), single.read_all().len()), (Offset(4), 8));
}

#[test]
fn valid_old_batches_after_the_end_are_not_taken_for_new_ones() {
    // One from an earlier place in the log, and one from the same place under an earlier leader.
    for (offset, epoch) in [(3, 5), (BATCHES.into(), 4)] {
        let mut single = stopped_log();
        let stale = batch(BATCHES, VALUE_BYTES);
        single.edit(&segment(0, "log"), |out| {
            stale.write_to(out, Offset(offset), LeaderEpoch(epoch))
        });
        single.start().unwrap();
        assert_eq!(single.read_all().len(), BATCHES as usize);
    }
}

#[test]
fn rebuilt_indexes_are_the_same_as_the_lost_ones() {
    let mut single =
        Single::new(1, |machine| machine.log.segment_bytes = 11 * batch_bytes() as u64);
    single.fill(0..BATCHES, VALUE_BYTES);
    single.stop();
    let (disk, files) =
        (single.machine.disk.clone(), ["index", "timeindex"].map(|e| segment(0, e)));
    let original = files.each_ref().map(|path| disk.contents(path).unwrap());
    assert_eq!(original.each_ref().map(Vec::len), [3 * 8, 4 * 12]);
    files.iter().for_each(|path| disk.tamper(path, None).unwrap());
    single.start().unwrap();
    assert_eq!(single.unreadable(), []);
    assert_eq!(files.map(|path| disk.contents(&path).unwrap()), original);
}

#[test]
fn a_partition_with_a_damaged_identity_does_not_open() {
    let mut single = stopped_log();
    single.edit(&root(0).join(NAME).join("identity.skidway"), |bytes| bytes[25] ^= 1);
    assert!(matches!(single.start(), Err(Error::Damaged { .. })));
}
