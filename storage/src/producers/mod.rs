//! What one partition remembers of its idempotent producers, so that it stores each of their
//! batches once and in order.
//!
//! The leader asks [`Producers::check`] before an append. Every batch that enters the log, by an
//! append or in recovery, then goes to [`Producers::record`], so the state follows from the log.
//! There is no I/O here and no clock.

mod encoding;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use arrayvec::ArrayVec;

use crate::Offset;
use crate::batch::{Header, Marker, NO_TIMESTAMP};
use crate::prefetch::prefetch;

/// The most producers that a partition remembers, at about 450 bytes each.
pub const MAX_PRODUCERS: usize = 100_000;

/// How many of the longest idle make way at the limit. One scan then pays for that many arrivals.
const EVICTED_AT_ONCE: usize = MAX_PRODUCERS / 16;

/// A producer has five requests in flight on each connection, and the Java client writes to a new
/// leader while it still waits for the old. This allows for three leaders.
const BATCHES_KEPT: usize = 15;

/// Sequences wrap, so one from further back could as well lie ahead.
const MAX_FORGOTTEN: u32 = 1 << 30;

/// What to do with a batch that is in sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Append,
    /// The log holds it already: answer as the first time. `timestamp` is its `max_timestamp`.
    Duplicate {
        base_offset: Offset,
        last_offset: Offset,
        timestamp: i64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SequenceError {
    /// `INVALID_PRODUCER_EPOCH`
    #[error("producer {producer_id} sent epoch {epoch}, but has already used epoch {current}")]
    StaleEpoch { producer_id: i64, epoch: i16, current: i16 },
    /// `OUT_OF_ORDER_SEQUENCE_NUMBER`
    #[error("producer {producer_id} sent sequence {sequence} where {expected} was due")]
    OutOfOrder { producer_id: i64, sequence: i32, expected: i32 },
    /// `DUPLICATE_SEQUENCE_NUMBER`, which clients take for success without an offset.
    #[error("producer {producer_id} sent sequence {sequence} again, long after it was stored")]
    StoredLongAgo { producer_id: i64, sequence: i32 },
    /// `INVALID_TXN_STATE`
    #[error("producer {producer_id} sent a batch outside its transaction, which is still open")]
    OutsideTransaction { producer_id: i64 },
}

/// How far a producer has got. Its sequence is -1 until it has a batch in its epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ActiveProducer {
    pub id: i64,
    pub epoch: i16,
    pub last_sequence: i32,
    /// The greatest in its last batch or marker.
    pub last_timestamp: i64,
    pub last_marker: Option<LastMarker>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LastMarker {
    pub offset: Offset,
    pub timestamp: i64,
    /// -1 if compaction has left only the batch's header.
    pub coordinator_epoch: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Producers {
    /// A tree, since clients choose the ids. Boxed, so that a node with one producer is small.
    by_id: BTreeMap<i64, Box<Producer>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Producer {
    epoch: i16,
    /// By the broker's clock: a producer that replays old timestamps is not idle.
    active_ms: i64,
    /// The latest of this epoch, oldest first. Empty if a transaction marker began the epoch.
    batches: ArrayVec<Appended, BATCHES_KEPT>,
    /// How many sequence numbers just before those are known to have been stored.
    forgotten: u32,
    last_marker: Option<LastMarker>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Appended {
    base_sequence: i32,
    last_offset_delta: i32,
    base_offset: Offset,
    timestamp: i64,
}

impl Producers {
    /// Decides on a producer's batch, and changes nothing.
    ///
    /// An unknown producer may start at any sequence, since its earlier batches may have expired.
    /// But if the log never held a record, a later start means that the first batch went astray.
    pub fn check(
        &self,
        header: &Header,
        log_never_held_records: bool,
    ) -> Result<Verdict, SequenceError> {
        if !header.has_producer() {
            return Ok(Verdict::Append);
        }
        let Header { producer_id, producer_epoch: epoch, base_sequence: sequence, .. } = *header;
        let expected = match self.by_id.get(&producer_id) {
            Some(known) if epoch < known.epoch => {
                return Err(SequenceError::StaleEpoch { producer_id, epoch, current: known.epoch });
            }
            // The broker's own batches have none.
            _ if sequence < 0 => sequence,
            None if log_never_held_records => 0,
            None => sequence,
            Some(known) if epoch > known.epoch => 0,
            Some(known) => match known.duplicate_of(header) {
                Some(duplicate) => return Ok(duplicate),
                None if sequence != known.next_sequence() && known.has_forgotten(header) => {
                    return Err(SequenceError::StoredLongAgo { producer_id, sequence });
                }
                None => known.next_sequence(),
            },
        };
        if sequence == expected {
            Ok(Verdict::Append)
        } else {
            Err(SequenceError::OutOfOrder { producer_id, sequence, expected })
        }
    }

    pub(crate) fn prefetch(&self, id: i64) {
        self.by_id.get(&id).inspect(|&producer| prefetch(&**producer));
    }

    pub(crate) fn get(&self, id: i64) -> Option<ActiveProducer> {
        Some(self.by_id.get(&id)?.describe(id))
    }

    /// Notes a batch that is in the log at `header.base_offset`. The log is taken at its word.
    pub fn record(&mut self, header: &Header, marker: Option<Marker>, now_ms: i64) {
        if !header.has_producer() {
            return;
        }
        if self.len() >= MAX_PRODUCERS && !self.by_id.contains_key(&header.producer_id) {
            self.evict_longest_idle();
        }
        self.by_id.entry(header.producer_id).or_default().record(header, marker, now_ms);
    }

    /// Forgets the producers that have written nothing after `idle_since_ms`.
    pub fn expire(&mut self, idle_since_ms: i64, is_exempt: impl Fn(i64) -> bool) {
        self.by_id.retain(|&id, producer| producer.active_ms > idle_since_ms || is_exempt(id));
        if self.is_empty() {
            // An emptied tree keeps its root.
            *self = Self::default();
        }
    }

    /// Forgets the batches from `offset` on, and the producers that this leaves with none.
    pub(crate) fn forget_from(&mut self, offset: Offset) {
        self.by_id.retain(|_, producer| {
            let had_batches = !producer.batches.is_empty();
            producer.batches.retain(|batch| batch.base_offset < offset);
            producer.last_marker.take_if(|marker| marker.offset >= offset);
            // A marker before the batches that went may be of an earlier epoch.
            !producer.batches.is_empty() || (producer.last_marker.is_some() && !had_batches)
        });
    }

    /// By rising id.
    pub fn active(&self) -> impl Iterator<Item = ActiveProducer> {
        self.by_id.iter().map(|(&id, producer)| producer.describe(id))
    }

    /// The base offsets of each producer's last batch and last marker before `end`.
    pub(crate) fn last_batches(&self, end: Offset) -> impl Iterator<Item = Offset> {
        self.by_id.values().flat_map(move |producer| {
            let batch = producer.batches.iter().map(|it| it.base_offset).rfind(|&base| base < end);
            batch.into_iter().chain(producer.last_marker.map(|it| it.offset).filter(|&it| it < end))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    fn evict_longest_idle(&mut self) {
        // Recovery gives many producers the same time; the log's order tells them apart.
        let mut by_age: Vec<_> = (self.by_id.iter())
            .map(|(&id, known)| (known.active_ms, known.batches.last().map(|b| b.base_offset), id))
            .collect();
        let (longest_idle, ..) = by_age.select_nth_unstable(EVICTED_AT_ONCE);
        for (.., id) in longest_idle {
            self.by_id.remove(id);
        }
    }
}

impl Producer {
    fn describe(&self, id: i64) -> ActiveProducer {
        let (last, last_marker) = (self.batches.last(), self.last_marker);
        let batch = last.map(|batch| (batch.base_offset, batch.timestamp));
        let latest = batch.max(last_marker.map(|marker| (marker.offset, marker.timestamp)));
        ActiveProducer {
            id,
            epoch: self.epoch,
            last_sequence: last.map_or(-1, Appended::last_sequence),
            last_timestamp: latest.map_or(NO_TIMESTAMP, |(_, timestamp)| timestamp),
            last_marker,
        }
    }

    fn duplicate_of(&self, header: &Header) -> Option<Verdict> {
        let first = self.batches.iter().find(|batch| {
            batch.base_sequence == header.base_sequence
                && batch.last_offset_delta == header.last_offset_delta
        })?;
        Some(Verdict::Duplicate {
            base_offset: first.base_offset,
            last_offset: first.base_offset + i64::from(first.last_offset_delta),
            timestamp: first.timestamp,
        })
    }

    fn next_sequence(&self) -> i32 {
        self.batches.last().map_or(0, Appended::next_sequence)
    }

    /// Whether this is a resend from before the batches that are kept. Time is the only sign of a
    /// faulty client that gives old sequence numbers to new records, which it would then lose.
    fn has_forgotten(&self, header: &Header) -> bool {
        self.batches.first().zip(self.batches.last()).is_some_and(|(oldest, latest)| {
            let back = oldest.base_sequence.wrapping_sub(header.base_sequence) & i32::MAX;
            back > header.last_offset_delta
                && back as u32 <= self.forgotten
                && header.max_timestamp < latest.timestamp
        })
    }

    fn record(&mut self, header: &Header, marker: Option<Marker>, now_ms: i64) {
        self.active_ms = now_ms;
        if header.is_control() {
            self.last_marker = Some(LastMarker {
                offset: header.base_offset,
                timestamp: header.max_timestamp,
                coordinator_epoch: marker.map_or(-1, |marker| marker.coordinator_epoch),
            });
        }
        if self.epoch != header.producer_epoch {
            self.epoch = header.producer_epoch;
            self.batches.clear();
            self.forgotten = 0;
        }
        // What a broker writes in a producer's name, such as a marker, has no sequence.
        if header.base_sequence < 0 {
            return;
        }
        if self.batches.is_full() {
            let oldest = self.batches.remove(0);
            // A copy of a compacted log lacks batches, and cannot vouch for them.
            let is_unbroken = oldest.next_sequence() == self.batches[0].base_sequence;
            let forgotten = (self.forgotten + 1).saturating_add_signed(oldest.last_offset_delta);
            self.forgotten = if is_unbroken { forgotten.min(MAX_FORGOTTEN) } else { 0 };
        }
        self.batches.push(Appended {
            base_sequence: header.base_sequence,
            last_offset_delta: header.last_offset_delta,
            base_offset: header.base_offset,
            timestamp: header.max_timestamp,
        });
    }
}

impl Appended {
    /// Each record takes one sequence number, and 0 follows `i32::MAX`.
    fn last_sequence(&self) -> i32 {
        self.base_sequence.wrapping_add(self.last_offset_delta) & i32::MAX
    }

    fn next_sequence(&self) -> i32 {
        self.last_sequence().wrapping_add(1) & i32::MAX
    }
}
