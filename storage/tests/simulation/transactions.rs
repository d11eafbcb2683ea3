//! The last stable offset and the index of aborts, through all that can happen to a log.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use skidway_storage::batch::{Batch, Builder, Codec, Marker};
use skidway_storage::producers::SequenceError;
use skidway_storage::{
    AppendError, Compaction, Durability, Error, Limit, Offset, ReadError, RepairError, Watch,
};

use crate::compaction::{EAGER, MINUTE, THOROUGH, build, segment_for_each_batch, validated};
use crate::machine::root;
use crate::single::{Single, segment};

const COMMIT: bool = true;
const ABORT: bool = false;
const HOUR: Duration = Duration::from_secs(3600);
const UNHURRIED: Durability = Durability::Timed { within: HOUR, max_records: u64::MAX };

impl Single {
    fn send(&mut self, producer: i64, words: &str) -> Offset {
        let sequence = self.log().producer(producer).map_or(0, |known| known.last_sequence + 1);
        let batch = Builder::new(Codec::None).producer(producer, 0, sequence).transactional();
        self.append(validated(build(batch, self.now_ms(), words)), UNHURRIED)
    }

    fn end(&mut self, producer: i64, commits: bool) -> Offset {
        let marker = Marker { commits, coordinator_epoch: 3 };
        self.append(marker.batch(producer, 0, self.now_ms()), UNHURRIED)
    }

    fn stable(&self) -> i64 {
        self.log().last_stable_offset().0
    }

    /// What a read_committed consumer gets, by offset, in fetches of this size.
    fn try_visible(
        &mut self,
        from: i64,
        max_bytes: usize,
    ) -> Result<BTreeMap<i64, String>, ReadError> {
        let log = self.log();
        self.sim.run(async move {
            let (mut visible, mut next) = (BTreeMap::new(), Offset(from));
            while next < log.last_stable_offset() {
                let (read, mut ahead) =
                    log.read_stable(next, Limit { max_bytes, at_least_one: true }).await?;
                let mut aborting = BTreeSet::new();
                for batch in read.batches.iter().map(|bytes| Batch::parse(bytes).unwrap()) {
                    let header = batch.header();
                    let begun = ahead.extract_if(.., |it| it.first_offset <= header.last_offset());
                    aborting.extend(begun.map(|it| it.producer_id));
                    if Marker::of(header, batch.bytes()).is_some_and(|marker| !marker.commits) {
                        aborting.remove(&header.producer_id);
                    } else if !header.is_control() && !aborting.contains(&header.producer_id) {
                        let visited = batch.for_each_record(|it| {
                            let word = [it.key.unwrap(), it.value.unwrap()].join(&b'=');
                            visible.insert(it.offset.0, String::from_utf8(word).unwrap());
                        });
                        visited.unwrap();
                    }
                }
                next = read.next;
            }
            Ok(visible)
        })
    }

    fn visible(&mut self) -> String {
        let visible = self.try_visible(self.range().start, 1 << 20).unwrap();
        Vec::from_iter(visible.into_values()).join(" ")
    }

    fn markers(&mut self) -> Vec<i64> {
        let markers =
            self.headers().into_iter().filter(|it| it.is_control() && it.record_count > 0);
        markers.map(|header| header.base_offset.0).collect()
    }
}

#[test]
fn a_transaction_holds_readers_back_until_its_marker_is_committed() {
    let mut single = Single::new(1, |_| ());
    single.write(&["a=1"]);
    single.send(7, "b=1");
    single.write(&["c=1"]);
    single.commit_up_to(3);
    let (watch, other) = (Watch::new(1), Watch::new(1));
    single.log().watch_stable(&watch, Offset(1));
    single.log().watch(&other, Offset(3));
    let is_woken = |watch: &Watch| {
        futures_lite::future::block_on(futures_lite::future::poll_once(watch.wait())).is_some()
    };
    single.write(&["d=1"]);
    single.end(7, COMMIT);
    single.commit_up_to(4);
    assert_eq!((single.stable(), is_woken(&watch), is_woken(&other)), (1, false, true));
    single.stop();
    single.start().unwrap();
    assert_eq!((single.stable(), single.visible()), (1, "a=1".into()));
    single.log().watch_stable(&watch, Offset(1));
    single.commit_up_to(5);
    assert_eq!((single.stable(), is_woken(&watch)), (5, true));
    assert_eq!(single.visible(), "a=1 b=1 c=1 d=1");
}

#[test]
fn a_transaction_outlasts_a_power_cut_whatever_its_append_asked() {
    for seed in 0..20 {
        let mut single = Single::new(seed, |_| ());
        single.send(7, "a=1");
        single.end(7, ABORT);
        single.send(7, "b=1");
        single.cut_power();
        single.start().unwrap();
        assert_eq!((single.range(), single.stable(), single.visible()), (0..3, 2, String::new()));
    }
}

#[test]
fn a_producer_with_an_open_transaction_is_not_forgotten_and_writes_only_in_that() {
    let mut single = Single::new(1, |machine| machine.shard.producer_expiration = MINUTE);
    single.send(7, "a=1");
    single.send(8, "a=1");
    single.end(8, COMMIT);
    single.wait(HOUR);
    assert_eq!(Vec::from_iter(single.log().producers().iter().map(|it| it.id)), [7]);
    let outside = validated(build(Builder::new(Codec::None).producer(7, 0, 1), 0, "b=1"));
    let refusal = single.log().append(&outside, UNHURRIED).unwrap_err();
    assert!(matches!(refusal, AppendError::Sequence(SequenceError::OutsideTransaction { .. })));
}

#[test]
fn an_index_that_cannot_be_rebuilt_fails_the_read_until_a_repair() {
    let mut single = Single::new(1, |machine| machine.tail_bytes = 0);
    single.send(7, "a=1");
    single.write(&["b=1"]);
    single.end(7, ABORT);
    let mut other = Single::new(1, |_| ());
    other.follow(&mut single);
    single.stop();
    single.machine.disk.tamper(&segment(0, "txnindex"), None).unwrap();
    single.edit(&segment(0, "log"), |bytes| *bytes.last_mut().unwrap() ^= 1);
    single.start().unwrap();
    assert!(matches!(single.try_visible(0, 0), Err(ReadError::Storage(Error::Damaged { .. }))));
    single.repair(other.source()).unwrap();
    assert_eq!(single.visible(), "b=1");
}

#[test]
fn a_repair_brings_back_no_aborted_record_that_the_index_has_forgotten() {
    let mut single =
        Single::new(1, |machine| (machine.log.segment_bytes, machine.tail_bytes) = (160, 0));
    single.write(&["k=0", "j=0"]);
    single.send(7, "k=1");
    single.send(7, "k=2");
    single.end(7, ABORT);
    single.write(&["z=0"]);
    let mut other = Single::new(1, |_| ());
    other.follow(&mut single);
    // Too small to merge, so that the marker stays a segment apart.
    single.configure(|log| log.segment_bytes = 100);
    single.compact(THOROUGH, MINUTE);
    assert_eq!(single.segments()[..3], [0, 2, 4]);
    single.edit(&segment(2, "log"), |bytes| bytes[30] ^= 1);
    single.read(2).unwrap_err();
    assert!(matches!(single.repair(other.source()), Err(RepairError::OtherTransactions(_))));
    other.compact(THOROUGH, MINUTE);
    single.repair(other.source()).unwrap();
    assert_eq!(single.visible(), "k=0 j=0 z=0");
}

#[test]
fn a_repair_does_not_hide_that_recovery_has_missed_a_marker() {
    for has_next_transaction in [false, true] {
        let mut single = Single::new(1, |_| ());
        single.send(7, "a=1");
        single.end(7, COMMIT);
        single.write(&["b=1"]);
        if has_next_transaction {
            single.send(7, "c=1");
        }
        let mut other = Single::new(1, |_| ());
        other.follow(&mut single);
        single.stop();
        single.remove_checkpoints();
        single.edit(&segment(0, "log"), |bytes| bytes[140] ^= 1);
        single.start().unwrap();
        assert!(matches!(single.repair(other.source()), Err(RepairError::OtherTransactions(_))));
    }
}

#[test]
fn nor_does_one_from_a_replica_that_has_erased_that_marker() {
    let mut single = Single::new(1, |_| ());
    single.send(7, "a=1");
    single.end(7, COMMIT);
    single.write(&["a=2", "gone"]);
    let mut other = Single::new(1, |_| ());
    other.follow(&mut single);
    // A producer's last marker would stay as an empty batch.
    other.send(7, "b=1");
    other.end(7, COMMIT);
    other.compact(THOROUGH, HOUR);
    single.stop();
    single.remove_checkpoints();
    single.edit(&segment(0, "log"), |bytes| bytes[140] ^= 1);
    single.start().unwrap();
    assert!(matches!(single.repair(other.source()), Err(RepairError::OtherTransactions(_))));
    assert!(single.log().was_damaged());
}

#[test]
fn compaction_drops_aborted_records_and_stops_at_an_open_transaction_through_any_crash() {
    for calls in 0.. {
        let mut single = Single::new(calls, segment_for_each_batch);
        single.write(&["k=0"]);
        for (word, commits) in [("k=1", COMMIT), ("k=2", ABORT)] {
            single.send(7, word);
            single.end(7, commits);
        }
        single.send(8, "k=3");
        single.write(&["j=1", "j=2"]);
        single.wait(MINUTE);
        single.machine.disk.fail_after(&root(0), calls);
        single.compact(THOROUGH, MINUTE);
        let is_last = single.log().check().is_ok() && single.machine.disk.cancel_fault();
        single.machine.disk.cancel_fault();
        single.cut_power();
        single.start().unwrap();
        assert!(single.visible().ends_with("k=1"), "after {calls} calls");
        single.wait(HOUR / 4);
        assert_eq!((single.visible(), single.stable()), ("k=1".into(), 5), "after {calls} calls");
        single.end(8, ABORT);
        single.wait(MINUTE);
        assert_eq!(single.visible(), "k=1 j=2");
        if is_last {
            return assert!(calls > 10);
        }
    }
}

#[test]
fn a_marker_goes_a_delay_after_its_records_and_its_producer_stays_known() {
    let mut single = Single::new(1, segment_for_each_batch);
    let compaction = Compaction { tombstone_ms: 600_000, ..THOROUGH };
    single.send(7, "a=1");
    single.end(7, COMMIT);
    single.send(7, "b=1");
    single.end(7, COMMIT);
    let bumped = Marker { commits: false, coordinator_epoch: 3 }.batch(7, 1, single.now_ms());
    single.append(bumped, UNHURRIED);
    single.write(&["z=1"]);
    single.compact(compaction, HOUR);
    assert_eq!((single.markers(), single.log().erased_before()), (vec![1, 3], Offset(5)));

    single.write(&["a=2"]);
    single.wait(5 * MINUTE);
    assert_eq!(single.markers(), [1, 3]);
    let hold = single.log().hold_markers();
    single.wait(HOUR);
    assert_eq!(single.markers(), [1, 3]);
    drop(hold);
    single.wait(HOUR);
    assert_eq!((single.markers(), single.visible()), (vec![3], "b=1 z=1 a=2".into()));

    let mut copy = Single::new(1, |_| ());
    copy.follow(&mut single);
    assert_eq!((copy.stable(), copy.visible()), (7, single.visible()));
    assert_eq!(copy.log().producer(7).map(|known| known.epoch), Some(1));
}

#[derive(Clone)]
enum Event {
    Record(Option<i64>, String),
    End(i64, bool),
}

/// The last stable offset, and what is committed below it. Each event has one offset.
fn model(events: &[Event]) -> (i64, BTreeMap<i64, String>) {
    let (mut stable, mut visible) = (events.len() as i64, BTreeMap::new());
    for (offset, event) in events.iter().enumerate() {
        let Event::Record(producer, word) = event else { continue };
        let ends = events[offset..].iter().find_map(|later| match *later {
            Event::End(id, commits) if Some(id) == *producer => Some(commits),
            _ => None,
        });
        match ends.or(producer.is_none().then_some(true)) {
            Some(true) => drop(visible.insert(offset as i64, word.clone())),
            Some(false) => {}
            None => stable = stable.min(offset as i64),
        }
    }
    visible.split_off(&stable);
    (stable, visible)
}

#[test]
fn readers_agree_with_a_model_across_rolls_crashes_cuts_retention_and_compaction() {
    for seed in 0..60 {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let is_compacted = random.bool();
        let mut single = Single::new(seed, |machine| {
            machine.log.segment_bytes = 100 << random.u32(..5);
            machine.tail_bytes = random.u64(..1000);
            machine.log.compaction =
                is_compacted.then_some(Compaction { tombstone_ms: 30_000, ..EAGER });
        });
        let mut events = Vec::new();
        for step in 0..150 {
            act(&mut single, &mut events, &mut random, step);
            let ((stable, mut expected), start) = (model(&events), single.range().start);
            let from = if is_compacted { start } else { random.i64(start..=events.len() as i64) };
            let (expected, visible) =
                (expected.split_off(&from), single.try_visible(from, random.usize(..600)).unwrap());
            assert_eq!(single.stable(), stable.max(start), "step {step}");
            if is_compacted {
                let latest = |all: &BTreeMap<i64, String>| {
                    BTreeMap::from_iter(all.iter().map(|(&at, word)| (word[..1].to_owned(), at)))
                };
                assert!(visible.keys().all(|offset| expected.contains_key(offset)), "step {step}");
                assert_eq!(latest(&visible), latest(&expected), "step {step}");
            } else {
                assert_eq!(visible, expected, "step {step}");
            }
        }
    }
}

fn act(single: &mut Single, events: &mut Vec<Event>, random: &mut Rng, step: usize) {
    let (producer, word) = (random.i64(1..4), format!("{}={step}", random.char('a'..'e')));
    let is_compacted = single.machine.log.compaction.is_some();
    match random.u8(..40) {
        0..14 => {
            single.send(producer, &word);
            events.push(Event::Record(Some(producer), word));
        }
        14..18 => {
            single.write(&[&word]);
            events.push(Event::Record(None, word));
        }
        18..32 => {
            let commits = random.bool();
            single.end(producer, commits);
            events.push(Event::End(producer, commits));
        }
        32 | 33 => {
            single.cut_power();
            single.start().unwrap();
        }
        34 => {
            single.stop();
            for name in single.files().iter().filter(|name| name.ends_with(".txnindex")) {
                let path = segment(name[..20].parse().unwrap(), "txnindex");
                single.machine.disk.tamper(&path, random.bool().then(|| vec![7; 34])).unwrap();
            }
            single.start().unwrap();
        }
        // Replication never cuts below a stable offset, but for an unclean election.
        35 | 36 if !is_compacted => {
            let is_settled = |&end: &i64| model(&events[..end as usize]).0 >= single.range().start;
            if let Some(end) =
                Some(random.i64(single.range().start..=events.len() as i64)).filter(is_settled)
            {
                single.truncate(end);
                events.truncate(end as usize);
            }
        }
        37 if !is_compacted => {
            single.delete_before(random.i64(0..=single.stable())).unwrap();
            single.wait(10 * MINUTE);
        }
        _ => single.wait(MINUTE),
    }
}
