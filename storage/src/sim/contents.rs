//! The bytes of a simulated file: what a reader sees, and what would outlast a power cut.

use std::collections::VecDeque;

use fastrand::Rng;

const SECTOR_BYTES: usize = 512;

#[derive(Clone, Debug)]
pub(super) enum Change {
    Write { at: usize, bytes: Vec<u8> },
    Grow(usize),
    Truncate(usize),
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match *self {
            Self::Write { at, ref bytes } => {
                Self::Grow(at + bytes.len()).apply(file);
                file[at..][..bytes.len()].copy_from_slice(bytes);
            }
            Self::Grow(len) => file.resize(len.max(file.len()), 0),
            Self::Truncate(len) => file.resize(len, 0),
        }
    }

    /// The parts of this change that happen to land, when each does with probability `odds`.
    pub(super) fn tear(self, odds: f32, random: &mut Rng) -> Vec<Self> {
        let mut parts = Vec::new();
        match self {
            Self::Write { mut at, bytes } => {
                let mut rest = &bytes[..];
                while !rest.is_empty() {
                    let (sector, after) =
                        rest.split_at(rest.len().min(SECTOR_BYTES - at % SECTOR_BYTES));
                    parts.push(Self::Write { at, bytes: sector.to_vec() });
                    (at, rest) = (at + sector.len(), after);
                }
            }
            resize => parts.push(resize),
        }
        parts.retain(|_| random.f32() < odds);
        parts
    }
}

#[derive(Debug, Default)]
pub(super) struct Contents {
    visible: Vec<u8>,
    durable: Vec<u8>,
    unsynced: VecDeque<Change>,
    /// How many changes came before `unsynced`.
    settled: usize,
}

impl Contents {
    pub(super) fn holding(bytes: Vec<u8>) -> Self {
        Self { visible: bytes.clone(), durable: bytes, ..Self::default() }
    }

    pub(super) fn visible(&self) -> &[u8] {
        &self.visible
    }

    pub(super) fn change(&mut self, change: Change) {
        change.apply(&mut self.visible);
        self.unsynced.push_back(change);
    }

    /// How many changes there have ever been. A sync covers those made before it began.
    pub(super) fn changes(&self) -> usize {
        self.settled + self.unsynced.len()
    }

    pub(super) fn sync(&mut self, changes: usize) {
        self.settle(changes).iter().for_each(|change| change.apply(&mut self.durable));
    }

    /// Lands some parts of the first `changes`, in any order, and drops the others for good.
    pub(super) fn fail_to_sync(&mut self, changes: usize, random: &mut Rng) {
        let odds = [0.0, 0.5, 0.95, 1.0][random.usize(..4)];
        let settled = self.settle(changes).into_iter();
        let mut parts: Vec<_> = settled.flat_map(|change| change.tear(odds, random)).collect();
        random.shuffle(&mut parts);
        parts.iter().for_each(|part| part.apply(&mut self.durable));
    }

    /// Stops showing what a failed sync dropped.
    pub(super) fn reread(&mut self) {
        self.visible.clone_from(&self.durable);
        self.unsynced.iter().for_each(|change| change.apply(&mut self.visible));
    }

    fn settle(&mut self, changes: usize) -> Vec<Change> {
        let count = changes.saturating_sub(self.settled);
        self.settled += count;
        self.unsynced.drain(..count).collect()
    }
}
