//! Each anomaly, in the smallest history that has it, beside the nearest history that is right.

use super::*;
use crate::chaos::topics::{RETENTION_MS, TOMBSTONE_RETENTION_MS, Topic};

use Anomaly::*;
use Outcome::*;

const KEPT: Record = Record { place: Place(Topic::Kept, 0), key: 7, is_tombstone: false };
const EXPIRING: Record = Record { place: Place(Topic::Expiring, 0), ..KEPT };
const COMPACTED: Record = Record { place: Place(Topic::Compacted, 0), ..KEPT };
const TOMBSTONE: Record = Record { is_tombstone: true, ..COMPACTED };

/// Of one writer, and of readers that are named by a letter.
#[derive(Clone, Default)]
struct Story {
    lines: Vec<(u64, Event)>,
    now_ms: u64,
}

fn story() -> Story {
    let begin = Event::Begin { writers: vec!["w".into()], readers: Vec::new() };
    Story::default().then(begin).write(1, 0, Record { place: Place(Topic::Kept, 1), ..KEPT })
}

impl Story {
    fn then(mut self, event: Event) -> Self {
        self.lines.push((self.now_ms, event));
        self
    }

    fn after(self, ms: u64) -> Self {
        Self { now_ms: self.now_ms + ms, ..self }
    }

    fn send(self, op: u64, id: u64, record: Record) -> Self {
        self.then(Event::Send { op, id, record })
    }

    fn ack(self, id: u64, offset: i64) -> Self {
        self.then(Event::Ack { writer: "w".into(), id, offset })
    }

    fn end(self, op: u64, outcome: Outcome) -> Self {
        self.then(Event::End { writer: "w".into(), op, outcome })
    }

    fn write(self, id: u64, offset: i64, record: Record) -> Self {
        self.send(id, id, record).ack(id, offset).end(id, Done)
    }

    /// Records 10 and 11, at offsets 0 and 1.
    fn transaction(self, outcome: Outcome) -> Self {
        self.send(9, 10, KEPT).ack(10, 0).send(9, 11, KEPT).ack(11, 1).end(9, outcome)
    }

    fn read(self, reader: char, id: u64, offset: i64, record: Record) -> Self {
        self.then(Event::Read { reader: reader.into(), offset, id: Some(id), record })
    }

    fn reset(self, place: Place, offset: i64) -> Self {
        self.then(Event::Reset { reader: "a".into(), place, offset })
    }

    fn recall(self, op: Option<u64>) -> Self {
        self.then(Event::Recall { writer: "w".into(), op })
    }

    /// Reader `a` gets the story's first record, and reaches every end.
    fn drain(self) -> Self {
        let first = Record { place: Place(Topic::Kept, 1), ..KEPT };
        self.then(Event::Over).read('a', 1, 0, first).then(Event::Drained { reader: "a".into() })
    }

    fn findings(self) -> Findings {
        let mut checker = Checker::default();
        self.lines.into_iter().for_each(|(at_ms, event)| checker.observe(Line { at_ms, event }));
        checker.finish()
    }

    #[track_caller]
    fn has(self, wanted: &[Anomaly]) {
        let found = self.findings().anomalies;
        assert!(found.keys().eq(wanted), "{found:?}");
    }
}

#[test]
fn two_records_at_one_offset_conflict_whoever_says_so() {
    let first = story().write(2, 0, KEPT);
    first.clone().write(3, 1, KEPT).has(&[]);
    first.clone().write(3, 0, KEPT).has(&[Conflict]);
    first.send(3, 3, KEPT).end(3, Unknown).read('a', 3, 0, KEPT).has(&[Conflict]);
}

#[test]
fn an_acknowledged_record_is_lost_if_any_reader_passes_it() {
    let two = story().write(2, 0, KEPT).write(3, 1, KEPT);
    two.clone().read('a', 2, 0, KEPT).read('a', 3, 1, KEPT).drain().has(&[]);
    two.clone().read('a', 2, 0, KEPT).drain().has(&[Lost]);
    two.clone().read('a', 2, 0, KEPT).read('b', 3, 1, KEPT).has(&[Lost]);
    two.after(RETENTION_MS).reset(KEPT.place, 1).has(&[Lost]);
    story().send(2, 2, KEPT).end(2, Done).drain().has(&[Lost]);
}

#[test]
fn a_record_whose_outcome_is_unknown_may_be_absent_until_somebody_reads_it() {
    let unknown = story().send(2, 2, KEPT).end(2, Unknown);
    unknown.clone().drain().has(&[]);
    unknown.clone().read('a', 2, 0, KEPT).drain().has(&[]);
    unknown.clone().read('b', 2, 0, KEPT).drain().has(&[Lost]);
    unknown.drain().read('b', 2, 0, KEPT).has(&[]);
}

#[test]
fn a_record_at_two_offsets_is_doubled() {
    story().write(2, 0, KEPT).read('a', 2, 0, KEPT).read('a', 2, 1, KEPT).has(&[Doubled]);
    story().send(2, 2, KEPT).read('a', 2, 0, KEPT).ack(2, 1).end(2, Done).has(&[Doubled]);
}

#[test]
fn what_failed_is_never_seen_before_or_after_it_fails() {
    story().transaction(Failed).drain().has(&[]);
    story().transaction(Failed).read('a', 10, 0, KEPT).has(&[AbortedRead]);
    story().send(2, 2, KEPT).read('a', 2, 0, KEPT).end(2, Failed).has(&[AbortedRead]);
    story().transaction(Failed).recall(Some(9)).has(&[AbortedRead]);
}

#[test]
fn a_transaction_in_doubt_is_seen_whole_or_not_at_all() {
    let doubted = story().transaction(Unknown);
    doubted.clone().drain().has(&[]);
    doubted.clone().read('a', 10, 0, KEPT).read('a', 11, 1, KEPT).drain().has(&[]);
    doubted.clone().read('a', 10, 0, KEPT).drain().has(&[Torn]);
    doubted.recall(Some(9)).drain().has(&[Torn]);
}

#[test]
fn a_committed_offset_never_falls_back() {
    story().transaction(Done).recall(Some(9)).has(&[]);
    story().transaction(Done).recall(Some(1)).has(&[Lost]);
    story().transaction(Done).recall(None).has(&[Lost]);
    story().transaction(Unknown).recall(Some(1)).recall(Some(9)).has(&[]);
    story().transaction(Unknown).recall(Some(9)).recall(Some(1)).has(&[Lost]);
}

#[test]
fn a_record_that_is_not_as_sent_is_a_phantom() {
    let sent = story().write(2, 0, KEPT);
    sent.clone().read('a', 5, 0, KEPT).has(&[Phantom]);
    sent.clone().read('a', 2, 0, Record { key: 8, ..KEPT }).has(&[Phantom]);
    sent.clone().read('a', 2, 0, EXPIRING).has(&[Phantom]);
    sent.clone().recall(Some(5)).has(&[Phantom]);
    sent.then(Event::Read { reader: "a".into(), offset: 0, id: None, record: KEPT })
        .has(&[Phantom]);
}

#[test]
fn retention_excuses_only_old_records_before_an_announced_start() {
    let two = story().write(2, 0, EXPIRING).write(3, 1, EXPIRING);
    two.clone().after(RETENTION_MS - 1).reset(EXPIRING.place, 1).has(&[Lost]);
    two.clone().after(RETENTION_MS).read('a', 3, 1, EXPIRING).has(&[Lost]);
    let findings = two.after(RETENTION_MS).reset(EXPIRING.place, 1).findings();
    assert_eq!((findings.expired, findings.anomalies.len()), (1, 0));
}

#[test]
fn compaction_excuses_only_what_a_committed_record_replaced() {
    let first = story().write(2, 0, COMPACTED);
    let findings = first.clone().write(3, 1, COMPACTED).read('a', 3, 1, COMPACTED).findings();
    assert_eq!((findings.compacted, findings.anomalies.len()), (1, 0));

    let other = Record { key: 8, ..COMPACTED };
    first.clone().write(3, 1, other).read('a', 3, 1, other).has(&[Lost]);
    let skipped = first.clone().write(3, 1, other).read('a', 3, 1, other);
    skipped.after(1).write(4, 2, COMPACTED).has(&[Lost]);
    first.clone().send(3, 3, COMPACTED).ack(3, 1).end(3, Unknown).drain().has(&[Lost]);
    first.clone().send(3, 3, TOMBSTONE).ack(3, 1).end(3, Failed).drain().has(&[Lost]);
    first.send(3, 3, TOMBSTONE).ack(3, 1).end(3, Unknown).drain().has(&[]);
}

#[test]
fn a_tombstone_goes_only_after_its_time_and_with_its_key() {
    let deleted = story().write(2, 0, COMPACTED).write(3, 1, TOMBSTONE);
    deleted.clone().after(TOMBSTONE_RETENTION_MS - 1).drain().has(&[Lost]);
    let old = deleted.after(TOMBSTONE_RETENTION_MS);
    old.clone().drain().has(&[]);
    let holding = old.read('a', 2, 0, COMPACTED);
    holding.clone().after(TOMBSTONE_RETENTION_MS).drain().has(&[]);
    holding.drain().has(&[Resurrected]);
}

#[test]
fn offsets_follow_each_writer_the_clock_and_each_reader() {
    let in_flight = story().send(2, 2, KEPT).send(3, 3, KEPT);
    in_flight.clone().ack(3, 1).ack(2, 0).has(&[]);
    in_flight.clone().ack(2, 1).ack(3, 0).has(&[Reordered]);
    in_flight.ack(3, 0).ack(2, 1).has(&[Reordered]);

    let by_another = Event::Ack { writer: "x".into(), id: 3, offset: 0 };
    story().write(2, 1, KEPT).send(3, 3, KEPT).then(by_another).has(&[Reordered]);

    let read = story().write(2, 0, KEPT).read('a', 2, 0, KEPT);
    read.clone().read('a', 2, 0, KEPT).has(&[Reordered]);
    read.reset(KEPT.place, 0).has(&[Reordered]);
}

#[test]
fn progress_takes_new_work_from_every_writer_and_on_every_partition() {
    let fault = Event::Fault { fault: Fault::Cut, detail: String::new() };
    let begin = Event::Begin { writers: vec!["w".into()], readers: vec!["a".into()] };
    let work = |story, first: u64, offset, places: usize| {
        (first..).zip(Place::all().take(places)).fold(story, |story: Story, (id, place)| {
            let record = Record { place, ..KEPT };
            story.write(id, offset, record).read('a', id, offset, record)
        })
    };
    let all = Place::all().count();
    let healed = work(Story::default().then(begin), 1, 0, all).then(fault).then(Event::Healed);
    work(healed.clone(), 100, 1, all - 1).has(&[Stalled]);
    let findings = work(healed.after(700), 100, 1, all).findings();
    assert_eq!((&findings.recovery_ms[&Fault::Cut][..], findings.anomalies.len()), (&[700][..], 0));

    story().send(2, 2, KEPT).then(Event::Healed).ack(2, 0).end(2, Done).has(&[Stalled]);
    story().then(Event::Stall { cause: String::new() }).has(&[Stalled]);
    Story::default().has(&[Stalled]);
}

#[test]
fn only_a_full_disk_excuses_an_exit() {
    let exit = |is_disk_full| Event::Exit { node: 1, is_disk_full, last_words: String::new() };
    story().then(exit(true)).has(&[]);
    story().then(exit(false)).has(&[Crashed]);
}
