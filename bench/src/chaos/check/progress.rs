//! After each healing, every writer must finish a new operation, and every reader get a new record from
//! every partition.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::{Anomaly, Findings};
use crate::chaos::faults::Fault;
use crate::chaos::history::{Event, Outcome};
use crate::chaos::topics::Place;

#[derive(Default)]
pub(in crate::chaos) struct Progress {
    /// `None` stands for a writer's part. Empty until the clients begin.
    everyone: BTreeSet<(String, Option<Place>)>,
    awaited: BTreeSet<(String, Option<Place>)>,
    /// The greatest number of any record so far, and as of the last healing.
    newest: u64,
    newest_at_healing: u64,
    healed_at_ms: u64,
    /// Since the clients last got on.
    faults: Vec<Fault>,
    recovery_ms: BTreeMap<Fault, Vec<u64>>,
}

impl Progress {
    pub(super) fn observe(&mut self, at_ms: u64, event: &Event) {
        match event {
            Event::Begin { writers, readers } => {
                let reading = |name| Place::all().map(move |it| (String::clone(name), Some(it)));
                let writers = writers.iter().map(|name| (name.clone(), None));
                self.everyone = writers.chain(readers.iter().flat_map(reading)).collect();
                self.awaited = self.everyone.clone();
            }
            Event::Healed => {
                self.awaited = self.everyone.clone();
                (self.newest_at_healing, self.healed_at_ms) = (self.newest, at_ms);
            }
            Event::Fault { fault, .. } => self.faults.push(*fault),
            Event::Send { id, .. } => self.newest = self.newest.max(*id),
            Event::End { writer, op, outcome: Outcome::Done } => {
                self.note(at_ms, *op, writer, None)
            }
            Event::Read { reader, id: Some(id), record, .. } => {
                self.note(at_ms, *id, reader, Some(record.place));
            }
            _ => {}
        }
    }

    pub(in crate::chaos) fn ensure_made(&self) -> Result<()> {
        ensure!(!self.everyone.is_empty(), "the clients have not begun");
        let describe = |(name, place): &(String, Option<Place>)| match place {
            Some(place) => format!("reader {name} on {place}"),
            None => name.clone(),
        };
        let awaited = Vec::from_iter(self.awaited.iter().map(describe));
        ensure!(awaited.is_empty(), "nothing new from {}", awaited.join(", "));
        Ok(())
    }

    pub(super) fn judge(self, findings: &mut Findings) {
        if let Err(error) = self.ensure_made() {
            findings.flag(Anomaly::Stalled, error.to_string());
        }
        findings.recovery_ms = self.recovery_ms;
    }

    fn note(&mut self, at_ms: u64, number: u64, name: &str, place: Option<Place>) {
        let is_awaited = !self.awaited.is_empty() && number > self.newest_at_healing;
        if is_awaited && self.awaited.remove(&(name.to_owned(), place)) && self.awaited.is_empty() {
            let took_ms = at_ms.saturating_sub(self.healed_at_ms);
            for fault in self.faults.drain(..) {
                self.recovery_ms.entry(fault).or_default().push(took_ms);
            }
        }
    }
}
