//! What timed mode promises about a power cut.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use skidway_storage::{Durability, Offset, Runtime};

use crate::single::{Single, batch};

const BOUND: Duration = Duration::from_millis(200);
const TIMED: Durability = Durability::Timed { within: BOUND, max_records: u64::MAX };

/// Appends for two seconds, cuts the power, and gives when that was and when each batch that it
/// took had been acknowledged.
fn lose_power_under_load(seed: u64, sync_delay: Duration) -> (Instant, Vec<Instant>) {
    // Large enough that nothing but the bound causes a sync.
    let mut single = Single::new(seed, |machine| {
        (machine.shard.journal_bytes, machine.shard.dirty_bytes) = (2 << 20, 1 << 30);
        (machine.shard.checkpoint_bytes, machine.log.segment_bytes) = (1 << 30, 1 << 30);
    });
    let (log, runtime) = (single.log(), single.machine.runtime.clone());
    single.machine.disk.delay_syncs(sync_delay);
    let times = Rc::new(RefCell::new(Vec::new()));
    let (clock, acknowledged) = (runtime.clone(), times.clone());
    runtime.spawn(Box::pin(async move {
        for sequence in 0.. {
            let size = if sequence % 3 == 0 { 7000 } else { 100 };
            let receipt = log.append(&batch(sequence, size), TIMED).unwrap();
            log.stored(receipt.next_offset).await.unwrap();
            acknowledged.borrow_mut().push(clock.now());
            clock.sleep(Duration::from_millis(10)).await;
        }
    }));
    let cut_at = runtime.now() + Duration::from_millis(1500 + 37 * seed);
    single.sim.run(runtime.sleep_until(cut_at));
    single.cut_power();
    single.start().unwrap();
    let kept = single.read_all().len();
    (cut_at, times.take().into_iter().skip(kept).collect())
}

#[test]
fn a_power_cut_takes_nothing_older_than_the_bound() {
    let mut lost_in_all = 0;
    for seed in 0..12 {
        let (cut_at, lost) = lose_power_under_load(seed, BOUND / 4);
        assert!(lost.iter().all(|&at| cut_at - at <= BOUND), "seed {seed}");
        lost_in_all += lost.len();
    }
    assert!(lost_in_all > 0, "timed appends waited for their sync");
}

#[test]
fn acknowledgements_pause_when_syncs_cannot_keep_the_bound() {
    for seed in 0..12 {
        let (_, lost) = lose_power_under_load(seed, 5 * BOUND);
        let span = lost.last().map_or(Duration::ZERO, |&last| last - lost[0]);
        assert!(span <= BOUND, "seed {seed} lost {span:?}");
    }
}

#[test]
fn the_record_that_reaches_the_count_is_synced_with_all_before_it() {
    let counted = Durability::Timed { within: Duration::MAX, max_records: 5 };
    let survivors = |seed| {
        let mut single = Single::new(seed, |machine| machine.shard.journal_bytes = 1 << 20);
        for sequence in 0..14 {
            single.append(batch(sequence, 1000), counted);
        }
        single.cut_power();
        single.start().unwrap();
        single.log().high_watermark()
    };
    assert_eq!((0..20).map(survivors).min(), Some(Offset(10)));
}

#[test]
fn a_timed_batch_behind_a_synced_one_is_not_visible_before_it() {
    let mut single = Single::new(1, |_| ());
    single.machine.disk.delay_syncs(BOUND / 2);
    let (log, runtime) = (single.log(), single.machine.runtime.clone());
    for (sequence, durability) in [(0, TIMED), (1, Durability::Synced), (2, TIMED)] {
        log.append(&batch(sequence, 100), durability).unwrap();
    }
    single.sim.run(runtime.sleep_until(runtime.now() + BOUND / 4));
    assert_eq!(single.read_all().len(), 1);
    single.sim.run(runtime.sleep_until(runtime.now() + BOUND));
    assert_eq!(single.read_all().len(), 3);
}

#[test]
fn a_sync_starts_early_once_enough_has_gone_through_the_journal() {
    let kept_with = |seed, sync_bytes| {
        let mut single = Single::new(seed, |machine| machine.shard.sync_bytes = sync_bytes);
        // Each takes a frame of one block.
        for sequence in 0..4 {
            single.append(batch(sequence, 100), TIMED);
        }
        let runtime = single.machine.runtime.clone();
        single.sim.run(runtime.sleep_until(runtime.now() + BOUND / 8));
        single.cut_power();
        single.start().unwrap();
        single.read_all().len()
    };
    assert!((0..20).all(|seed| kept_with(seed, 4 * 4096) == 4));
    assert!((0..20).any(|seed| kept_with(seed, 5 * 4096) < 4));
}

#[test]
fn what_is_at_risk_is_as_old_as_the_first_write_that_no_finished_sync_covers() {
    let mut single = Single::new(1, |_| ());
    let (log, runtime) = (single.log(), single.machine.runtime.clone());
    let size = batch(0, 100).header().size as u64;
    let bound = Duration::from_secs(10);
    let timed = Durability::Timed { within: bound, max_records: u64::MAX };
    single.machine.disk.delay_syncs(bound / 5);
    assert_eq!(log.at_risk(), (0, Duration::ZERO));

    // The sync begins at half the bound, and the second batch comes while it runs.
    single.append(batch(0, 100), timed);
    single.wait(bound * 11 / 20);
    let before_second = runtime.now();
    single.append(batch(1, 100), timed);
    let (bytes, age) = log.at_risk();
    assert!(bytes == 2 * size && age >= bound * 11 / 20, "{bytes}, {age:?}");

    while log.marks().synced == Offset(0) {
        single.wait(bound / 100);
    }
    let (bytes, age) = log.at_risk();
    assert!(bytes == size && !age.is_zero() && age <= runtime.now() - before_second, "{age:?}");
    single.wait(2 * bound);
    assert_eq!(log.at_risk(), (0, Duration::ZERO));
}
