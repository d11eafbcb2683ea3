//! What must be true of a partition's log, however the broker was stopped.

use std::collections::HashMap;
use std::fmt;
use std::ops::AddAssign;

use bytes::Bytes;

use super::writer::{Label, Writer};
use crate::rig::MIB;
use crate::rig::batches::{header, is_same};

/// Panics unless `log` extends what the consumer saw, holds only batches that were sent to it,
/// each at most once and in its writer's order, and has each acknowledged one at its offset.
pub(super) fn check(partition: usize, log: &[Bytes], seen: &[Bytes], writers: &[Writer]) {
    if let Some(index) = (0..seen.len()).find(|&index| log.get(index) != Some(&seen[index])) {
        let (before, now) = (header(&seen[index]), log.get(index).map(|batch| header(batch)));
        panic!("partition {partition} showed a consumer {before:?}, and now has {now:?}");
    }
    let epochs = log.iter().map(|batch| header(batch).leader_epoch);
    assert!(epochs.is_sorted(), "the leader epoch falls in partition {partition}");

    let mut offsets = HashMap::new();
    let mut last_serials = vec![None; writers.len()];
    for batch in log {
        let (label @ Label { writer, serial }, offset) =
            (Label::of(batch), header(batch).base_offset);
        let place = || format!("{label:?}, at offset {offset} of partition {partition},");
        let sent = writers[writer].sent.get(serial);
        let genuine = sent.is_some_and(|s| s.partition == partition && is_same(batch, &s.batch));
        assert!(genuine, "{} was never sent there", place());
        assert!(offsets.insert((writer, serial), offset.0).is_none(), "{} is doubled", place());
        let previous = last_serials[writer].replace(serial);
        assert!(previous < Some(serial), "{} is out of order, after {previous:?}", place());
    }

    for (writer, Writer { sent, .. }) in writers.iter().enumerate() {
        for (serial, sent) in sent.iter().enumerate() {
            if sent.partition == partition && sent.acknowledged_at.is_some() {
                let (found, label) = (offsets.get(&(writer, serial)), Label { writer, serial });
                let promised = sent.acknowledged_at.as_ref();
                assert_eq!(found, promised, "{label:?} is lost or moved in partition {partition}");
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Totals {
    pub(super) acknowledged_records: usize,
    acknowledged_bytes: usize,
    pub(super) unanswered_batches: usize,
    resent_batches: usize,
}

impl Totals {
    pub(super) fn of(writers: &[Writer]) -> Self {
        let mut totals = Self::default();
        for sent in writers.iter().flat_map(|writer| &writer.sent) {
            totals.unanswered_batches += usize::from(sent.was_unanswered);
            if sent.acknowledged_at.is_some() {
                totals.acknowledged_records += header(&sent.batch).record_count as usize;
                totals.acknowledged_bytes += sent.batch.len();
                totals.resent_batches += usize::from(sent.was_unanswered);
            }
        }
        totals
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.acknowledged_records += other.acknowledged_records;
        self.acknowledged_bytes += other.acknowledged_bytes;
        self.unanswered_batches += other.unanswered_batches;
        self.resent_batches += other.resent_batches;
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} acknowledged records ({} MiB) were each found once and in order; \
             {} batches were in flight at a kill, and {} of those were resent",
            self.acknowledged_records,
            self.acknowledged_bytes / MIB,
            self.unanswered_batches,
            self.resent_batches,
        )
    }
}
