//! A full disk refuses writes, goes on with all else, and takes writes again unaided.

use std::time::Duration;

use futures_lite::future;
use skidway_storage::{AppendError, CopyError, Durability, Error, Offset, Runtime};

use crate::compaction::{MINUTE, THOROUGH};
use crate::single::{ID, NAME, Single, batch};

const CAPACITY: u64 = 2 << 20;
const MIN_FREE_BYTES: u64 = 512 << 10;

fn small_disk(seed: u64) -> Single {
    Single::new(seed, |machine| {
        machine.disk.set_capacity(Some(CAPACITY));
        machine.shard.min_free_bytes = MIN_FREE_BYTES;
        machine.log.segment_bytes = [48 << 10, 1 << 30][seed as usize % 2];
    })
}

impl Single {
    /// Appends as fast as it may, until the disk is full for good. Gives the next sequence.
    fn fill_disk(&mut self, size: usize) -> i32 {
        let (log, runtime) = (self.log(), self.machine.runtime.clone());
        self.sim.run(async move {
            let (mut sequence, mut refusals) = (log.appended_offset().0 as i32, 0);
            while refusals < 3 {
                // Memory that is full of stalled writes holds a producer back too.
                let waited_from = runtime.now();
                future::or(log.room(), runtime.sleep(MINUTE)).await;
                if runtime.now() - waited_from >= MINUTE {
                    break;
                }
                match log.append(&batch(sequence, size), Durability::Synced) {
                    Ok(_) => (sequence, refusals) = (sequence + 1, 0),
                    Err(AppendError::Storage(Error::DiskFull { .. })) => {
                        refusals += 1;
                        runtime.sleep(Duration::from_secs(1)).await;
                    }
                    Err(error) => panic!("{error}"),
                }
            }
            sequence
        })
    }
}

#[test]
fn retention_frees_a_disk_that_producers_have_filled() {
    for seed in 0..8 {
        let (mut single, size) = (small_disk(seed), [900, 9000][seed as usize / 2 % 2]);
        let next = single.fill_disk(size);
        let free = CAPACITY - single.machine.disk.used_bytes();
        assert!(
            (MIN_FREE_BYTES / 2..MIN_FREE_BYTES * 3 / 2).contains(&free),
            "{free} bytes are free"
        );
        assert_eq!(single.read_all().len(), next as usize);
        let log = single.log();
        assert!(log.append(&batch(next - 1, size), Durability::Synced).unwrap().is_duplicate);
        let copied = log.append_copies(&[], Durability::Synced);
        assert!(matches!(copied, Err(CopyError::Storage(Error::DiskFull { .. }))));

        single.configure(|log| log.retention.bytes = Some(0));
        single.wait(6 * MINUTE);
        single.fill(next..next + 20, size);
    }
}

#[test]
fn a_full_disk_starts_serves_and_deletes() {
    let mut single = small_disk(0);
    let next = single.fill_disk(3000);
    single.cut_power();
    single.start().unwrap();
    assert_eq!(single.read_all().len(), next as usize);
    single.fill_disk(3000);
    single.recreate(|_| ());
    single.wait(Duration::from_secs(1));
    single.fill(0..20, 3000);
}

#[test]
fn an_essential_log_takes_appends_for_longer_but_not_to_the_end() {
    let mut single = small_disk(0);
    let next = single.fill_disk(3000);
    single.log().mark_essential();
    assert!(single.fill_disk(3000) > next + 20);
    assert!(CAPACITY - single.machine.disk.used_bytes() > MIN_FREE_BYTES / 8);
}

#[test]
fn writes_wait_when_another_program_takes_the_last_byte() {
    for seed in 0..12 {
        let mut single = Single::new(seed, |machine| {
            machine.shard.files.open_files = 4;
            machine.log.preallocate = false;
            machine.tail_bytes = 0;
        });
        let size = [500, 10_000][seed as usize % 2];
        single.fill(0..10, size);
        single.machine.disk.set_capacity(Some(0));
        let next = single.fill_disk(size);
        single.wait(10 * MINUTE);
        assert!(single.read_all().len() >= 10);

        let stored = single.log().stored_offset();
        if seed % 3 == 0 {
            single.cut_power();
            single.machine.disk.set_capacity(None);
            single.start().unwrap();
            assert!(single.read_all().len() >= stored.0 as usize);
            continue;
        }
        single.machine.disk.set_capacity(None);
        single.wait(Duration::from_secs(2));
        single.fill(next..next + 5, size);
        single.cut_power();
        single.start().unwrap();
        assert_eq!((single.range(), single.unreadable()), (0..i64::from(next) + 5, vec![]));
    }
}

#[test]
fn the_cleaner_gives_up_for_lack_of_space_and_tries_again() {
    let mut single = small_disk(0);
    single.write(&["a=1", "a=2"]);
    single.machine.disk.set_capacity(Some(single.machine.disk.used_bytes() + MIN_FREE_BYTES / 4));
    single.compact(THOROUGH, MINUTE);
    assert_eq!((single.words(), single.has_draft()), ("0:a=1 1:a=2".into(), false));
    single.machine.disk.set_capacity(None);
    single.wait(11 * MINUTE);
    assert_eq!(single.words(), "1:a=2");
}

#[test]
fn preallocation_for_many_logs_does_not_fill_the_disk() {
    let mut single = small_disk(1);
    let (shard, settings) = (single.directory().shards[0].clone(), single.machine.log);
    single.sim.run(async move {
        let mut logs = Vec::new();
        for index in 1..20 {
            logs.push(shard.create_log(&format!("{NAME}{index}"), ID, settings).await.unwrap());
        }
        for sequence in 0..3 {
            for log in &logs {
                log.append(&batch(sequence, 7000), Durability::Synced).unwrap();
            }
            for log in &logs {
                log.stored(Offset(sequence.into()) + 1).await.unwrap();
            }
        }
    });
    assert!(single.machine.disk.used_bytes() < CAPACITY - MIN_FREE_BYTES);
}
