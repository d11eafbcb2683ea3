//! Nothing past the high watermark is served, counted, expired or compacted.

use std::time::Duration;

use futures_util::FutureExt;
use skidway_storage::{Durability, Error, Offset, ReadError, Watch};

use crate::compaction::{MINUTE, THOROUGH, segment_for_each_batch};
use crate::single::{Single, batch};

fn lagging(batches: i32, limit: i64) -> Single {
    let mut single = Single::new(1, segment_for_each_batch);
    single.commit_up_to(limit);
    single.fill(0..batches, 100);
    single
}

#[test]
fn it_follows_the_lower_of_the_limit_and_what_is_stored_and_never_falls() {
    let mut single = lagging(5, 3);
    let log = single.log();
    assert_eq!((log.stored_offset(), single.read_all().len()), (Offset(5), 3));
    single.commit_up_to(1);
    assert_eq!(log.high_watermark(), Offset(3));

    single.commit_up_to(6);
    log.append(&batch(5, 100), Durability::Synced).unwrap();
    assert_eq!(log.high_watermark(), Offset(5));
    assert_eq!(log.read_recent(Offset(5), 0).unwrap().next, Offset(6));
    single.sim.run(async move { log.committed(Offset(6)).await.unwrap() });
    assert_eq!(single.read_all().len(), 6);
}

#[test]
fn a_clean_stop_keeps_it_even_if_it_moved_after_the_last_append() {
    let mut single = lagging(5, 1);
    single.wait(2 * MINUTE);
    single.commit_up_to(4);
    single.stop();
    single.limit = Offset(0);
    single.start().unwrap();
    assert_eq!((single.range(), single.log().stored_offset()), (0..4, Offset(5)));
}

#[test]
fn a_watch_counts_bytes_as_they_are_committed() {
    let mut single = lagging(0, 0);
    let watch = Watch::new(3 * batch(0, 100).header().size as u64);
    single.log().watch(&watch, Offset(0));
    single.fill(0..5, 100);
    for limit in 1..=3 {
        assert!(watch.wait().now_or_never().is_none(), "woken before {limit}");
        single.commit_up_to(limit);
    }
    assert!(watch.wait().now_or_never().is_some());
}

#[test]
fn a_watch_wakes_for_batches_that_are_no_longer_in_memory() {
    let mut single = lagging(5, 1);
    single.stop();
    single.start().unwrap();
    let watch = Watch::new(1);
    single.log().watch(&watch, Offset(1));
    assert!(watch.wait().now_or_never().is_none());
    single.commit_up_to(2);
    assert!(watch.wait().now_or_never().is_some());
}

#[test]
fn a_wait_for_a_batch_that_is_truncated_fails_though_its_offset_is_committed_later() {
    let mut single = lagging(5, 3);
    let log = single.log();
    let mut wait = Box::pin(async move { log.committed(Offset(5)).await });
    assert!((&mut wait).now_or_never().is_none());
    single.truncate(3);
    single.fill(3..6, 100);
    single.commit_up_to(6);
    assert!(matches!(single.sim.run(wait), Err(Error::Closed)));
}

#[test]
fn retention_and_deletion_stop_there() {
    let mut single = lagging(5, 3);
    assert!(matches!(single.delete_before(4), Err(ReadError::OutOfRange)));
    single.configure(|log| log.retention.bytes = Some(0));
    single.wait(Duration::from_secs(600));
    assert_eq!(single.segments(), [3, 4]);
}

#[test]
fn an_uncommitted_record_replaces_no_other() {
    let mut single = lagging(0, 2);
    single.write(&["a=1", "a=2", "a=3", "b=1"]);
    single.compact(THOROUGH, MINUTE);
    single.truncate(2);
    assert_eq!(single.words(), "1:a=2");
}
