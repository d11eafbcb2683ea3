//! The tail cache, read-ahead, and the bounds on memory, files and segments.

use std::time::Duration;

use futures_lite::future::poll_once;
use skidway_storage::{Durability, Offset, PartitionId, Runtime, Watch};

use crate::single::{ID, Single, batch, segment};

fn bytes_read_for(single: &mut Single, offset: i64) -> usize {
    let before = single.machine.disk.bytes_read();
    single.read(offset).unwrap();
    single.machine.disk.bytes_read() - before
}

#[test]
fn a_cold_reader_reads_ahead_and_never_evicts_the_tail() {
    let mut single = Single::new(1, |machine| machine.log.segment_bytes = 1 << 20);
    single.fill(0..100, 7000);
    assert_eq!(bytes_read_for(&mut single, 99), 0);

    let before = single.machine.disk.bytes_read();
    for offset in 0..90 {
        let started = single.machine.runtime.now();
        single.read(offset).unwrap();
        assert_eq!(single.machine.runtime.now() > started, offset == 0, "offset {offset} waited");
        single.wait(Duration::from_secs(1));
    }
    assert!(single.machine.disk.bytes_read() - before < 100 * 7100, "bytes were read twice");
    assert_eq!(bytes_read_for(&mut single, 99), 0);
}

#[test]
fn appends_wait_for_room_when_the_disk_is_behind() {
    let mut single = Single::new(1, |_| ());
    let (log, budget) = (single.log(), single.machine.shard.dirty_bytes as i64);
    let most_behind = single.sim.run(async move {
        let mut most_behind = 0;
        for sequence in 0..2000 {
            log.room().await;
            let receipt = log.append(&batch(sequence, 1000), Durability::Synced).unwrap();
            most_behind = most_behind.max(receipt.base_offset - log.high_watermark());
        }
        most_behind
    });
    assert!((budget / 2000..budget / 1000).contains(&most_behind), "{most_behind} batches");
}

#[test]
fn a_loan_takes_its_memory_from_the_tail_until_it_is_given_back() {
    let mut single = Single::new(1, |machine| machine.tail_bytes = 90_000);
    single.fill(0..20, 7000);
    let cache = single.directory().caches[0].clone();
    assert!(cache.bytes() > 80_000);

    let loans = [cache.lend(40_000)];
    assert!((40_000..=50_000).contains(&cache.bytes()));
    let loans = (loans, cache.lend(1 << 30));
    assert!((20_000..=30_000).contains(&cache.bytes()));
    drop(loans);
    single.fill(20..40, 7000);
    assert!(cache.bytes() > 80_000);
}

#[test]
fn a_loan_that_leaves_appends_no_room_has_the_journal_flushed_at_once() {
    let mut single = Single::new(1, |machine| {
        (machine.shard.journal_bytes, machine.shard.files.write_bytes) = (2 << 20, 1 << 20);
    });
    // Between a third and a half of what may wait.
    single.fill(0..5, 5500);
    let (log, runtime) = (single.log(), single.machine.runtime.clone());
    let _loan = single.directory().caches[0].lend(1 << 30);
    let waited = single.sim.run(async move {
        let began = runtime.now();
        log.room().await;
        runtime.now() - began
    });
    assert!(!waited.is_zero() && waited < Duration::from_secs(5), "{waited:?}");
}

#[test]
fn open_files_stay_within_the_limit() {
    let mut single = Single::new(1, |machine| machine.log.segment_bytes = 2000);
    single.fill(0..100, 1500);
    single.read_all();
    let journals = 1;
    assert!(single.machine.disk.open_files() <= single.machine.shard.files.open_files + journals);
}

#[test]
fn open_files_stay_within_the_limit_while_many_logs_wait_for_slow_syncs() {
    let mut single = Single::new(1, |machine| {
        (machine.shard.dirty_bytes, machine.shard.files.open_files) = (1 << 20, 8);
    });
    let (shard, machine) = (single.directory().shards[0].clone(), single.machine.clone());
    let most = single.sim.run(async move {
        let mut logs = Vec::new();
        for index in 1..60 {
            let (name, id) = (format!("events-{index}"), PartitionId { index, ..ID });
            logs.push(shard.create_log(&name, id, machine.log).await.unwrap());
        }
        machine.disk.delay_syncs(Duration::from_millis(50));
        for log in &logs {
            log.append(&batch(0, 7000), Durability::Synced).unwrap();
        }
        let mut most = 0;
        for _ in 0..2000 {
            machine.runtime.sleep_until(machine.runtime.now() + Duration::from_millis(10)).await;
            most = most.max(machine.disk.open_files());
        }
        most
    });
    let journals = 1;
    assert!(most <= single.machine.shard.files.open_files + journals, "{most} were open");
}

#[test]
fn a_segment_rolls_by_size_by_age_and_on_a_full_index() {
    let first_roll = |adjust: fn(&mut skidway_storage::LogSettings)| {
        let mut single = Single::new(1, |machine| adjust(&mut machine.log));
        single.fill(0..20, 1000);
        single.stop();
        (1..20).find(|&base| single.machine.disk.contents(&segment(base, "log")).is_some())
    };
    assert_eq!(first_roll(|_| ()), None);
    assert_eq!(
        first_roll(|log| log.segment_bytes = 3 * batch(0, 1000).header().size as u64),
        Some(3)
    );
    assert_eq!(first_roll(|log| log.segment_ms = 6), Some(7));
    assert_eq!(first_roll(|log| log.index_bytes = 60), Some(5));
}

#[test]
fn space_is_reserved_only_when_asked_and_given_back_on_a_roll() {
    for preallocate in [true, false] {
        let mut single = Single::new(1, |machine| machine.log.preallocate = preallocate);
        let size =
            |single: &Single| single.machine.disk.contents(&segment(0, "log")).unwrap().len();
        single.fill(0..1, 10_000);
        single.wait(Duration::from_secs(1));
        assert_eq!(size(&single), if preallocate { 48 << 10 } else { 12 << 10 });
        single.fill(1..5, 10_000);
        single.wait(Duration::from_secs(1));
        assert_eq!(size(&single), 4 * batch(0, 10_000).header().size);
    }
}

#[test]
fn a_watch_wakes_once_enough_is_stored() {
    let mut single = Single::new(1, |_| ());
    let watch = Watch::new(2500);
    single.log().watch(&watch, Offset(0));
    let is_woken = || futures_lite::future::block_on(poll_once(watch.wait())).is_some();
    single.fill(0..2, 1000);
    assert!(!is_woken());
    single.fill(2..3, 1000);
    assert!(is_woken());
}

#[test]
fn an_idle_producer_is_forgotten() {
    let expiration = Duration::from_secs(100);
    let mut single = Single::new(1, |machine| machine.shard.producer_expiration = expiration);
    single.fill(0..1, 10);
    single.wait(expiration / 2);
    assert!(single.log().append(&batch(9, 10), Durability::Synced).is_err());
    single.wait(2 * expiration);
    assert_eq!(single.append(batch(9, 10), Durability::Synced), Offset(1));
}
