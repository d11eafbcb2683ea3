//! What is written, synced, cached and free.

use std::fs;
use std::time::Instant;

use bytes::Bytes;

use crate::flush::AN_HOUR;
use crate::rig::http::{self, Page};
use crate::rig::{KIB, MIB, SMALL_SEGMENTS, files, setup, start, wait_until};

const BLOCK: usize = 4096;

fn written(cause: &str) -> String {
    format!("skidway_disk_written_bytes_total{{cause=\"{cause}\"}}")
}

fn bytes(batches: &[Bytes]) -> usize {
    batches.iter().map(Bytes::len).sum()
}

#[test]
fn only_timed_appends_are_unsynced_and_a_sync_shows_what_it_covered() {
    let (broker, mut client) = start(setup().cores(1));
    let timed = client.create("timed", 1, &[("flush.ms", AN_HOUR), ("flush.messages", "4")]);
    let plain = client.create("plain", 1, &[]);
    let synced = bytes(&client.fill(&plain, 0, 2, 100));
    let page = Page::of(&broker);
    assert_eq!(page.matching("skidway_unsynced_"), [0.0, 0.0]);
    assert_eq!(page.value("skidway_sync_size_bytes_sum"), synced as f64);

    let before_first = Instant::now();
    let mut sent = client.fill(&timed, 0, 1, 100);
    let after_first = Instant::now();
    sent.extend(client.fill(&timed, 0, 2, 100));
    let (least, page) = (after_first.elapsed(), Page::of(&broker));
    let possible = least.as_secs_f64()..before_first.elapsed().as_secs_f64();
    assert_eq!(page.value("skidway_unsynced_bytes"), bytes(&sent) as f64);
    assert!(possible.contains(&page.value("skidway_unsynced_age_seconds")), "{possible:?}");

    let (at_risk, until_third) = (bytes(&sent), before_first.elapsed());
    sent.extend(client.fill(&timed, 0, 1, 100));
    let page = Page::of(&broker);
    assert_eq!(page.matching("skidway_unsynced_"), [0.0, 0.0]);
    assert_eq!(page.value("skidway_sync_window_bytes_sum"), at_risk as f64);
    assert_eq!(page.value("skidway_sync_window_bytes_count"), 1.0);
    let span = page.value("skidway_sync_window_seconds_sum");
    assert!(0.0 < span && span < until_third.as_secs_f64(), "{span}");
    assert_eq!(page.value("skidway_sync_size_bytes_sum"), (synced + bytes(&sent)) as f64);
    assert_eq!(page.value("skidway_sync_size_bytes_count"), 3.0);
}

#[test]
fn written_bytes_are_counted_by_cause_and_reads_by_where_they_were_found() {
    let (broker, mut client) = start(setup().cores(1));
    let topic = client.create("events", 1, &[SMALL_SEGMENTS]);
    let before = Page::of(&broker);
    let grown =
        |page: &Page, cause| (page.value(&written(cause)) - before.value(&written(cause))) as usize;

    // Each goes straight to the segment, and writes every block that it touches.
    let mut sent = client.fill(&topic, 0, 3, 100 * KIB);
    let (page, size) = (Page::of(&broker), sent[0].len());
    let blocks: usize = (0..3).map(|n| ((n + 1) * size).div_ceil(BLOCK) - n * size / BLOCK).sum();
    assert_eq!(page.value("skidway_appended_bytes_total"), bytes(&sent) as f64);
    assert_eq!(grown(&page, "records"), bytes(&sent));
    assert_eq!(grown(&page, "padding"), blocks * BLOCK - bytes(&sent));

    // Each takes a block of the journal, whose header may be written too.
    sent.extend(client.fill(&topic, 0, 20, 100));
    let journal = grown(&Page::of(&broker), "journal");
    assert!((20 * BLOCK..=24 * BLOCK).contains(&journal), "{journal}");

    sent.extend(client.fill(&topic, 0, 1, 900 * KIB));
    let first =
        files::segments(&files::partition_dir(&broker.setup().log_dir(), &topic, 0)).remove(0);
    wait_until("the first segment's indexes are counted", || {
        let on_disk = ["index", "timeindex"]
            .map(|kind| fs::metadata(first.with_extension(kind)).map_or(0, |it| it.len() as usize));
        on_disk[0] > 0 && grown(&Page::of(&broker), "index") == on_disk[0] + on_disk[1]
    });
    assert_eq!(grown(&Page::of(&broker), "records"), bytes(&sent));
    assert!((1.0..=(4 * MIB) as f64).contains(&http::metric(&broker, &written("prewrite"))));

    // A restart empties the cache.
    let (read, all) = ("skidway_cache_read_bytes_total", bytes(&sent) as f64);
    client.assert_log(&topic, 0, &sent);
    assert_eq!(Page::of(&broker).matching(read), [all, 0.0], "hits and misses");
    let (broker, mut client) = start(broker.terminate());
    client.assert_log(&topic, 0, &sent);
    assert_eq!(Page::of(&broker).matching(read), [0.0, all], "hits and misses");
}

#[test]
fn a_log_directory_shows_its_disk_and_a_missing_one_is_offline() {
    let setup = setup().cores(1);
    let dirs = [setup.log_dir(), setup.scratch().join("second")];
    let list = dirs.each_ref().map(|dir| dir.to_str().unwrap()).join(",");
    let setup = setup.set("log.dirs", list).start().terminate();
    fs::remove_dir_all(&dirs[1]).unwrap();
    // More than any disk has, so this one counts as full.
    let broker = setup.set("skidway.min.free.bytes", i64::MAX).start();

    let of = |name, dir: usize| format!("skidway_log_dir_{name}{{dir={:?}}}", dirs[dir]);
    wait_until("the size agrees with the kernel's", || {
        let disk = rustix::fs::statvfs(&dirs[0]).unwrap();
        let total = (disk.f_blocks - disk.f_bfree + disk.f_bavail) * disk.f_frsize;
        Page::of(&broker).get(&of("size_bytes", 0)) == Some(total as f64)
    });
    http::wait_for(&broker, &of("time_until_full_seconds", 0), 0);
    wait_until("the free space agrees with the kernel's", || {
        let free = rustix::fs::statvfs(&dirs[0]).map(|it| it.f_bavail * it.f_frsize).unwrap();
        let shown = Page::of(&broker).get(&of("free_bytes", 0));
        shown.is_some_and(|shown| (shown - free as f64).abs() < (16 * MIB) as f64)
    });
    let page = Page::of(&broker);
    assert_eq!([0, 1].map(|dir| page.value(&of("online", dir))), [1.0, 0.0]);
    assert_eq!(page.get(&of("free_bytes", 1)), None);
    assert_eq!(page.value("kafka_log_logmanager_offlinelogdirectorycount"), 1.0);
}
