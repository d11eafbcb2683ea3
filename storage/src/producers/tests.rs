use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::batch::{Builder, Codec};

type Answer = Result<Verdict, SequenceError>;

const APPEND: Answer = Ok(Verdict::Append);
const VERSION: u32 = crate::partition::CHECKPOINT_FORMAT.version;

fn batch(id: i64, epoch: i16, sequence: i32, records: i32) -> Header {
    let bytes = Builder::new(Codec::None).producer(id, epoch, sequence).record(0, None, None);
    let mut header = Header::parse(&bytes.build()).unwrap();
    (header.record_count, header.last_offset_delta) = (records, records - 1);
    header
}

fn out_of_order(sequence: i32, expected: i32) -> Answer {
    Err(SequenceError::OutOfOrder { producer_id: 1, sequence, expected })
}

fn stored_long_ago(sequence: i32) -> Answer {
    Err(SequenceError::StoredLongAgo { producer_id: 1, sequence })
}

fn duplicate_of(stored: &Header) -> Answer {
    Ok(Verdict::Duplicate {
        base_offset: stored.base_offset,
        last_offset: stored.last_offset(),
        timestamp: stored.max_timestamp,
    })
}

fn encoded(producers: &Producers) -> Vec<u8> {
    let mut bytes = Vec::new();
    producers.encode(&mut bytes);
    bytes
}

/// A leader's use of the state, with a list of headers for its log.
#[derive(Default)]
struct Partition {
    producers: Producers,
    log: Vec<Header>,
    now_ms: i64,
}

impl Partition {
    fn produce(&mut self, mut header: Header) -> Answer {
        let verdict = self.producers.check(&header, self.log.is_empty())?;
        if verdict == Verdict::Append {
            header.base_offset = self.log.last().map_or(Offset(0), Header::next_offset);
            header.max_timestamp = 1000 + header.base_offset.0;
            self.producers.record(&header, None, self.now_ms);
            self.log.push(header);
        }
        Ok(verdict)
    }

    #[track_caller]
    fn append(&mut self, header: Header) {
        assert_eq!(self.produce(header), APPEND);
    }

    /// Recovers from a snapshot taken after `snapshot_at` batches, and the log that follows.
    fn restart(&mut self, snapshot_at: usize) {
        let (before, after) = self.log.split_at(snapshot_at);
        let mut snapshot = Producers::default();
        before.iter().for_each(|header| snapshot.record(header, None, self.now_ms));
        self.producers = Producers::decode(&mut &encoded(&snapshot)[..], VERSION).unwrap();
        after.iter().for_each(|header| self.producers.record(header, None, self.now_ms));
    }
}

#[test]
fn batches_without_a_producer_are_always_appended_and_leave_no_state() {
    let mut partition = Partition::default();
    partition.append(batch(-1, -1, -1, 3));
    partition.append(batch(-1, -1, -1, 3));
    assert!(partition.producers.is_empty());
}

#[test]
fn a_gap_or_an_overlap_is_out_of_order() {
    let mut partition = Partition::default();
    partition.append(batch(1, 0, 0, 3));
    assert_eq!(partition.produce(batch(1, 0, 4, 1)), out_of_order(4, 3));
    assert_eq!(partition.produce(batch(1, 0, 2, 1)), out_of_order(2, 3));
    assert_eq!(partition.produce(batch(1, 0, 0, 2)), out_of_order(0, 3));
    partition.append(batch(1, 0, 3, 1));
}

#[test]
fn an_unknown_producer_starts_anywhere_unless_the_log_never_held_a_record() {
    let mut partition = Partition::default();
    assert_eq!(partition.produce(batch(1, 0, 17, 1)), out_of_order(17, 0));
    partition.append(batch(2, 0, 0, 1));
    partition.append(batch(1, 0, 17, 1));
}

#[test]
fn a_new_epoch_starts_at_zero_and_fences_the_old_one() {
    let mut partition = Partition::default();
    partition.append(batch(1, 0, 0, 3));
    assert_eq!(partition.produce(batch(1, 1, 3, 1)), out_of_order(3, 0));
    partition.append(batch(1, 1, 0, 3));
    assert_eq!(partition.produce(batch(1, 1, 0, 3)), duplicate_of(&partition.log[1]));
    let stale = SequenceError::StaleEpoch { producer_id: 1, epoch: 0, current: 1 };
    assert_eq!(partition.produce(batch(1, 0, 0, 3)), Err(stale));
}

#[test]
fn a_marker_may_raise_the_epoch_but_takes_no_sequence() {
    let mut partition = Partition::default();
    partition.append(batch(1, 0, 0, 3));
    partition.producers.record(&batch(1, 0, -1, 1), None, 0);
    partition.append(batch(1, 0, 3, 1));
    partition.producers.record(&batch(1, 1, -1, 1), None, 0);
    assert_eq!(partition.produce(batch(1, 1, 4, 1)), out_of_order(4, 0));
    partition.append(batch(1, 1, 0, 1));
}

#[test]
fn each_of_the_last_fifteen_batches_gets_its_first_offsets_after_a_restart() {
    let mut partition = Partition::default();
    (0..16).for_each(|n| partition.append(batch(1, 0, 2 * n, 2)));
    for snapshot_at in 0..=16 {
        partition.restart(snapshot_at);
        assert_eq!(partition.produce(batch(1, 0, 0, 2)), stored_long_ago(0));
        for n in 1..16 {
            let first = duplicate_of(&partition.log[n as usize]);
            assert_eq!(partition.produce(batch(1, 0, 2 * n, 2)), first);
        }
    }
}

#[test]
fn an_older_resend_is_called_stored_only_if_all_of_it_surely_is() {
    for first in [100, i32::MAX - 4] {
        let at = |step: i32| first.wrapping_add(step) & i32::MAX;
        let mut partition = Partition::default();
        partition.append(batch(2, 0, 0, 1));
        (0..20).for_each(|n| partition.append(batch(1, 0, at(2 * n), 2)));
        partition.restart(21);
        for step in [0, 4, 8] {
            assert_eq!(partition.produce(batch(1, 0, at(step), 2)), stored_long_ago(at(step)));
        }
        let [went_astray, overlapping, mut new_records] =
            [-2, 9, 0].map(|it| batch(1, 0, at(it), 2));
        new_records.max_timestamp = partition.log[20].max_timestamp;
        for sent in [went_astray, overlapping, new_records] {
            assert_eq!(partition.produce(sent), out_of_order(sent.base_sequence, at(40)));
        }
    }
}

#[test]
fn nothing_is_called_stored_across_a_gap_or_an_epoch() {
    let mut partition = Partition::default();
    for sequence in (0..3).chain(5..22) {
        let mut header = batch(1, 0, sequence, 1);
        header.max_timestamp = 1;
        partition.producers.record(&header, None, 0);
    }
    assert_eq!(partition.produce(batch(1, 0, 5, 1)), stored_long_ago(5));
    assert_eq!(partition.produce(batch(1, 0, 4, 1)), out_of_order(4, 22));
    partition.append(batch(1, 1, 0, 1));
    assert_eq!(partition.produce(batch(1, 1, i32::MAX, 1)), out_of_order(i32::MAX, 1));
}

#[test]
fn what_a_truncation_takes_is_not_called_stored() {
    for (end, answer) in [(7, stored_long_ago(2)), (2, APPEND)] {
        let mut partition = Partition::default();
        (0..20).for_each(|n| partition.append(batch(1, 0, n, 1)));
        partition.producers.forget_from(Offset(end));
        assert_eq!(partition.producers.check(&batch(1, 0, 2, 1), false), answer);
        assert_eq!(partition.producers.check(&batch(1, 0, 7, 1), false), APPEND);
    }
}

#[test]
fn sequences_wrap_between_batches_and_within_one() {
    for (records, next) in [(2, 0), (5, 3)] {
        let mut partition = Partition::default();
        partition.append(batch(2, 0, 0, 1));
        let wrapping = batch(1, 0, i32::MAX - 1, records);
        partition.append(wrapping);
        assert_eq!(partition.produce(batch(1, 0, 9, 1)), out_of_order(9, next));
        partition.append(batch(1, 0, next, 1));
        assert_eq!(partition.produce(wrapping), duplicate_of(&partition.log[1]));
    }
}

#[test]
fn only_idle_producers_expire() {
    let mut partition = Partition::default();
    for (now_ms, id, sequence) in [(10, 1, 0), (20, 2, 0), (30, 1, 1)] {
        partition.now_ms = now_ms;
        partition.append(batch(id, 0, sequence, 1));
    }
    partition.producers.expire(20, |_| false);
    assert_eq!(partition.producers.len(), 1);
    assert_eq!(partition.produce(batch(1, 0, 9, 1)), out_of_order(9, 2));
    partition.append(batch(2, 0, 9, 1));
}

#[test]
fn the_longest_idle_producers_make_way_at_the_limit() {
    let mut partition = Partition::default();
    let mut header = batch(0, 0, 0, 1);
    let oldest = MAX_PRODUCERS as i64;
    for id in (1..=oldest).rev() {
        header.producer_id = id;
        partition.append(header);
    }
    partition.append(batch(oldest, 0, 1, 1));
    assert_eq!(partition.producers.len(), MAX_PRODUCERS);

    partition.append(batch(0, 0, 0, 1));
    let kept = (0..oldest - EVICTED_AT_ONCE as i64).chain([oldest]);
    assert!(partition.producers.by_id.keys().copied().eq(kept));
}

#[test]
fn decoding_takes_one_whole_state_and_nothing_else() {
    let mut partition = Partition { now_ms: 77, ..Partition::default() };
    (0..15).for_each(|n| partition.append(batch(1, 4, n, 1)));
    partition.append(batch(2, 0, 0, 1));
    let bytes = encoded(&partition.producers);

    let followed = [&bytes[..], b"rest"].concat();
    let mut rest = &followed[..];
    assert_eq!(Producers::decode(&mut rest, VERSION), Some(partition.producers));
    assert_eq!(rest, b"rest");

    for length in 0..bytes.len() {
        assert_eq!(Producers::decode(&mut &bytes[..length], VERSION), None, "cut to {length}");
    }
    for (what, at, byte) in [("too many", 0, 1), ("a repeated id", 11, 2), ("16 batches", 22, 16)] {
        let mut bytes = bytes.clone();
        bytes[at] = byte;
        assert_eq!(Producers::decode(&mut &bytes[..], VERSION), None, "{what}");
    }
}

/// The answer due to `sent`, worked out from the whole log.
fn answer_from_log(log: &[Header], sent: &Header) -> Option<Verdict> {
    let mut own = log.iter().rev().filter(|old| old.producer_id == sent.producer_id).peekable();
    let append_if = |due: bool| due.then_some(Verdict::Append);
    let Some(&last) = own.peek() else {
        return append_if(sent.base_sequence == 0 || !log.is_empty());
    };
    if sent.producer_epoch != last.producer_epoch {
        return append_if(sent.producer_epoch > last.producer_epoch && sent.base_sequence == 0);
    }
    let identity = |h: &Header| (h.producer_epoch, h.base_sequence, h.record_count);
    match own.take(BATCHES_KEPT).find(|old| identity(old) == identity(sent)) {
        Some(first) => duplicate_of(first).ok(),
        None => append_if(sent.base_sequence == last.base_sequence + last.record_count),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn answers_follow_from_the_log_across_restarts(
        steps in vec((0..3i64, 0..20u8, 0..18usize, 1..3i32), 1..200),
    ) {
        let mut partition = Partition::default();
        for (id, action, pick, records) in steps {
            let own = partition.log.iter().rev().filter(|old| old.producer_id == id);
            let (epoch, next) = (own.clone().next())
                .map_or((1, 0), |last| (last.producer_epoch, last.base_sequence + last.record_count));
            let sent = match action {
                0 => batch(id, epoch + 1, pick as i32 % 2, records),
                1 => batch(id, epoch - 1, next, records),
                2..4 => batch(id, epoch, pick as i32, records),
                4..10 => own.copied().nth(pick).unwrap_or(batch(id, epoch, next, records)),
                _ => batch(id, epoch, next, records),
            };
            let expected = answer_from_log(&partition.log, &sent);
            prop_assert_eq!(partition.produce(sent).ok(), expected);
            if pick == 0 {
                let before = partition.producers.clone();
                partition.restart(partition.log.len() / 2);
                prop_assert_eq!(&partition.producers, &before);
            }
        }
    }
}
