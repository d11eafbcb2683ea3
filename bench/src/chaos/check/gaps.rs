//! The offsets that readers passed over. Each committed record among them needs an excuse.

use std::collections::HashMap;
use std::ops::Range;

use super::{Anomaly, Checker, Findings, Write};
use crate::chaos::history::{Outcome, Record};
use crate::chaos::topics::{Place, RETENTION_MS, TOMBSTONE_RETENTION_MS, Topic};

#[derive(Default)]
pub(super) struct Reader {
    next: HashMap<Place, i64>,
    gaps: Vec<Gap>,
    /// When it last got each compacted key, unless that was a tombstone.
    holds: HashMap<(Place, u64), u64>,
    is_drained: bool,
}

struct Gap {
    place: Place,
    offsets: Range<i64>,
    passed_at_ms: u64,
    /// The broker said that they are before the start.
    is_announced: bool,
}

/// Why a reader did not get a committed record.
enum Verdict {
    Expired,
    Compacted,
    Wrong(Anomaly),
}

impl Reader {
    /// False if it had been past there.
    pub(super) fn read(&mut self, at_ms: u64, offset: i64, record: Record) -> bool {
        let Record { place, key, is_tombstone } = record;
        if is_tombstone {
            self.holds.remove(&(place, key));
        } else if place.0 == Topic::Compacted {
            self.holds.insert((place, key), at_ms);
        }
        let is_ahead = self.pass(at_ms, place, offset, false);
        self.next.insert(place, offset + 1);
        is_ahead
    }

    /// False if it had been past there.
    pub(super) fn reset(&mut self, at_ms: u64, place: Place, start: i64) -> bool {
        self.pass(at_ms, place, start, true)
    }

    /// Whatever it has yet to get before these ends, it has missed.
    pub(super) fn drain(&mut self, at_ms: u64, ends: &HashMap<Place, i64>) {
        self.is_drained = true;
        for (&place, &end) in ends {
            self.pass(at_ms, place, end, false);
        }
    }

    fn pass(&mut self, passed_at_ms: u64, place: Place, to: i64, is_announced: bool) -> bool {
        let from = self.next.insert(place, to).unwrap_or(0);
        if from < to {
            self.gaps.push(Gap { place, offsets: from..to, passed_at_ms, is_announced });
        }
        from <= to
    }

    /// `rivals` are the records of its key that may replace others.
    fn judge(&self, gap: &Gap, write: &Write, rivals: &[&Write]) -> Verdict {
        let replaces = |it: &&Write| it.offset > write.offset && it.sent_at_ms <= gap.passed_at_ms;
        let Record { place, key, is_tombstone } = write.record;
        let age_ms = gap.passed_at_ms.saturating_sub(write.sent_at_ms);
        match place.0 {
            Topic::Expiring if gap.is_announced && age_ms >= RETENTION_MS => Verdict::Expired,
            Topic::Compacted if rivals.iter().any(replaces) => Verdict::Compacted,
            Topic::Compacted if is_tombstone && age_ms >= TOMBSTONE_RETENTION_MS => {
                // Only a slow reader may get a value and miss its tombstone, as may one that a fault
                // sends to another replica.
                let is_recent = |&got: &u64| gap.passed_at_ms < got + TOMBSTONE_RETENTION_MS / 2;
                match self.is_drained && self.holds.get(&(place, key)).is_some_and(is_recent) {
                    true => Verdict::Wrong(Anomaly::Resurrected),
                    false => Verdict::Compacted,
                }
            }
            _ => Verdict::Wrong(Anomaly::Lost),
        }
    }
}

pub(super) fn judge(checker: &Checker, findings: &mut Findings) {
    let mut rivals = HashMap::<_, Vec<_>>::new();
    for (id, write) in &checker.writes {
        let (op, Record { place, key, is_tombstone }) = (&checker.ops[&write.op], write.record);
        // A tombstone may do its work and go before anyone has seen it.
        let may_replace =
            op.is_committed() || (is_tombstone && op.outcome != Some(Outcome::Failed));
        match write.offset {
            Some(_) if may_replace => rivals.entry((place, key)).or_default().push(write),
            None if op.is_committed() && place.0 == Topic::Kept => findings
                .flag(Anomaly::Lost, format!("record {id} got no offset, and nobody read it")),
            _ => {}
        }
    }
    for (name, reader) in &checker.readers {
        for gap in &reader.gaps {
            let Gap { place, offsets: Range { start, end }, .. } = *gap;
            for (&(_, offset), id) in checker.log.range((place, start)..(place, end)) {
                let write = &checker.writes[id];
                let op = &checker.ops[&write.op];
                if !op.is_committed() {
                    continue;
                }
                let rivals = rivals.get(&(place, write.record.key)).map_or(&[][..], Vec::as_slice);
                match reader.judge(gap, write, rivals) {
                    Verdict::Expired => findings.expired += 1,
                    Verdict::Compacted => findings.compacted += 1,
                    Verdict::Wrong(anomaly) => {
                        let is_part = op.records > 1 && op.outcome != Some(Outcome::Done);
                        let anomaly = if is_part { Anomaly::Torn } else { anomaly };
                        let example =
                            format!("reader {name} missed record {id} at {place}@{offset}");
                        findings.flag(anomaly, example);
                    }
                }
            }
        }
    }
}
