//! Judges a history, a line at a time. It knows no broker and no clock.
//!
//! What one line can show is found here as it comes. Whether a reader was right to pass over an
//! offset may depend on later lines, so [`gaps`] decides that at the end.

mod gaps;
mod progress;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use self::gaps::Reader;
use self::progress::Progress;
use super::faults::Fault;
use super::history::{Event, Line, Outcome, Record};
use super::topics::Place;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Anomaly {
    Conflict,
    Lost,
    Doubled,
    AbortedRead,
    Torn,
    Phantom,
    Resurrected,
    Reordered,
    Stalled,
    Crashed,
}

#[derive(Debug, Default)]
pub(super) struct Findings {
    pub(super) anomalies: BTreeMap<Anomaly, Vec<String>>,
    pub(super) faults: BTreeMap<Fault, u64>,
    /// A round with two faults counts for both.
    pub(super) recovery_ms: BTreeMap<Fault, Vec<u64>>,
    pub(super) full_disk_exits: u64,
    /// By writer.
    pub(super) outcomes: BTreeMap<String, BTreeMap<Outcome, u64>>,
    pub(super) reads: u64,
    /// Records that a reader passed over with good reason.
    pub(super) expired: u64,
    pub(super) compacted: u64,
}

#[derive(Default)]
pub(super) struct Checker {
    pub(super) progress: Progress,
    findings: Findings,
    writes: BTreeMap<u64, Write>,
    ops: BTreeMap<u64, Op>,
    /// Which record is at each offset, by the first that said so.
    log: BTreeMap<(Place, i64), u64>,
    last_acked: HashMap<Place, i64>,
    /// The offset after each partition's last known record, when the clients stopped.
    ends: HashMap<Place, i64>,
    writers: HashMap<String, Writer>,
    readers: BTreeMap<String, Reader>,
}

struct Write {
    op: u64,
    record: Record,
    sent_at_ms: u64,
    /// The greatest offset that had been acknowledged when it was sent.
    follows: Option<i64>,
    offset: Option<i64>,
}

#[derive(Default)]
struct Op {
    records: usize,
    outcome: Option<Outcome>,
    /// A reader got one of its records, or its writer the offset that it committed.
    is_seen: bool,
}

#[derive(Default)]
struct Writer {
    /// By id and offset.
    last_acked: HashMap<Place, (u64, i64)>,
    last_committed: Option<u64>,
}

impl Anomaly {
    pub(super) const ALL: [Self; 10] = [
        Self::Conflict,
        Self::Lost,
        Self::Doubled,
        Self::AbortedRead,
        Self::Torn,
        Self::Phantom,
        Self::Resurrected,
        Self::Reordered,
        Self::Stalled,
        Self::Crashed,
    ];

    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Conflict => "Two records at one offset",
            Self::Lost => "A lost record",
            Self::Doubled => "One record at two offsets",
            Self::AbortedRead => "A read of what failed or was aborted",
            Self::Torn => "Part of a transaction",
            Self::Phantom => "A record that nobody sent",
            Self::Resurrected => "A deleted key that came back",
            Self::Reordered => "Order not kept",
            Self::Stalled => "No progress after healing",
            Self::Crashed => "A node that exited by itself",
        }
    }
}

impl Findings {
    fn flag(&mut self, anomaly: Anomaly, example: String) {
        self.anomalies.entry(anomaly).or_default().push(example);
    }
}

impl Op {
    fn is_committed(&self) -> bool {
        match self.outcome {
            Some(Outcome::Done) => true,
            Some(Outcome::Failed) => false,
            Some(Outcome::Unknown) | None => self.is_seen,
        }
    }
}

impl Checker {
    pub(super) fn observe(&mut self, Line { at_ms, event }: Line) {
        self.progress.observe(at_ms, &event);
        match event {
            Event::Begin { .. } | Event::Healed => {}
            Event::Send { op, id, record } => {
                let follows = self.last_acked.get(&record.place).copied();
                self.ops.entry(op).or_default().records += 1;
                self.writes
                    .insert(id, Write { op, record, sent_at_ms: at_ms, follows, offset: None });
            }
            Event::Ack { writer, id, offset } => self.ack(writer, id, offset),
            Event::End { writer, op, outcome } => {
                self.ops.entry(op).or_default().outcome = Some(outcome);
                if outcome == Outcome::Done {
                    self.writers.entry(writer.clone()).or_default().last_committed = Some(op);
                }
                *self.findings.outcomes.entry(writer).or_default().entry(outcome).or_default() += 1;
            }
            Event::Recall { writer, op } => self.recall(writer, op),
            Event::Read { reader, offset, id, record } => {
                self.read(at_ms, reader, offset, id, record)
            }
            Event::Reset { reader: name, place, offset } => {
                if !self.readers.entry(name.clone()).or_default().reset(at_ms, place, offset) {
                    let example = format!("reader {name} was sent back to {place}@{offset}");
                    self.findings.flag(Anomaly::Reordered, example);
                }
            }
            Event::Over => self.ends = self.log.keys().map(|&(it, last)| (it, last + 1)).collect(),
            Event::Drained { reader } => {
                self.readers.entry(reader).or_default().drain(at_ms, &self.ends);
            }
            Event::Fault { fault, .. } => *self.findings.faults.entry(fault).or_default() += 1,
            Event::Exit { is_disk_full: true, .. } => self.findings.full_disk_exits += 1,
            Event::Exit { last_words, .. } => self.findings.flag(Anomaly::Crashed, last_words),
            Event::Stall { cause } => self.findings.flag(Anomaly::Stalled, cause),
        }
    }

    pub(super) fn finish(mut self) -> Findings {
        let mut findings = std::mem::take(&mut self.findings);
        for (id, op) in &self.ops {
            if op.is_seen && op.outcome == Some(Outcome::Failed) {
                findings.flag(Anomaly::AbortedRead, format!("operation {id} failed, yet was seen"));
            }
        }
        gaps::judge(&self, &mut findings);
        self.progress.judge(&mut findings);
        findings
    }

    fn ack(&mut self, writer: String, id: u64, offset: i64) {
        let Write { record: Record { place, .. }, follows, .. } = self.writes[&id];
        self.locate(id, offset);
        let last = self.last_acked.entry(place).or_insert(offset);
        *last = offset.max(*last);
        let own = &mut self.writers.entry(writer).or_default().last_acked;
        let previous = own.insert(place, (id, offset));
        let overtakes = previous.is_some_and(|(other, at)| other.cmp(&id) == offset.cmp(&at));
        if overtakes || follows.is_some_and(|follows| offset < follows) {
            let example =
                format!("record {id} at {place}@{offset} is not where it was sent in line");
            self.findings.flag(Anomaly::Reordered, example);
        }
    }

    fn read(&mut self, at_ms: u64, name: String, offset: i64, id: Option<u64>, record: Record) {
        let at = || format!("reader {name} at {}@{offset}", record.place);
        self.findings.reads += 1;
        if !self.readers.entry(name.clone()).or_default().read(at_ms, offset, record) {
            self.findings.flag(Anomaly::Reordered, format!("{} had been past that", at()));
        }
        match id.and_then(|id| self.writes.get_key_value(&id)).filter(|it| it.1.record == record) {
            Some((&id, write)) => {
                self.ops.entry(write.op).or_default().is_seen = true;
                self.locate(id, offset);
            }
            None => {
                self.findings.flag(Anomaly::Phantom, format!("{} got {id:?}, {record:?}", at()))
            }
        }
    }

    fn recall(&mut self, name: String, recalled: Option<u64>) {
        let last = &mut self.writers.entry(name.clone()).or_default().last_committed;
        if recalled < *last {
            let example = format!("{name} committed offset {last:?}, and got back {recalled:?}");
            self.findings.flag(Anomaly::Lost, example);
        }
        *last = recalled.max(*last);
        match recalled.map(|op| self.ops.get_mut(&op)) {
            Some(Some(op)) => op.is_seen = true,
            Some(None) => self.findings.flag(Anomaly::Phantom, format!("{name} got {recalled:?}")),
            None => {}
        }
    }

    /// Somebody says that this record is at this offset.
    fn locate(&mut self, id: u64, offset: i64) {
        let write = self.writes.get_mut(&id).expect("a record is noted before it is sent");
        let (place, first) = (write.record.place, *write.offset.get_or_insert(offset));
        if first != offset {
            let example = format!("record {id} is at {place}@{first} and at {offset}");
            self.findings.flag(Anomaly::Doubled, example);
        }
        let other = *self.log.entry((place, offset)).or_insert(id);
        if other != id {
            self.findings.flag(Anomaly::Conflict, format!("{place}@{offset} has {other} and {id}"));
        }
    }
}
