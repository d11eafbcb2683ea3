//! Where each leader epoch begins in a log (KIP-101).
//!
//! ```text
//! count u32, then for each: epoch i32, first offset i64
//! ```

use bytes::{Buf, BufMut};

use crate::{LeaderEpoch, Offset};

/// The epochs that have records, rising in both epoch and offset.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Epochs(Vec<(LeaderEpoch, Offset)>);

impl Epochs {
    pub(crate) fn latest(&self) -> Option<LeaderEpoch> {
        self.0.last().map(|&(epoch, _)| epoch)
    }

    /// Notes a batch at the end of the log. An epoch that is not new changes nothing.
    pub(super) fn record(&mut self, epoch: LeaderEpoch, base_offset: Offset) {
        if Some(epoch) > self.latest() {
            self.0.push((epoch, base_offset));
        }
    }

    /// Forgets the latest epoch if it began at `start`.
    pub(super) fn retract(&mut self, start: Offset) {
        self.0.pop_if(|latest| latest.1 == start);
    }

    /// Forgets those that ended at or before `offset`.
    pub(super) fn forget_before(&mut self, offset: Offset) {
        let begun = self.0.partition_point(|&(_, start)| start <= offset);
        self.0.drain(..begun.saturating_sub(1));
    }

    /// Those that begin before `end`.
    pub(super) fn before(&self, end: Offset) -> Self {
        Self(self.0.iter().copied().take_while(|&(_, start)| start < end).collect())
    }

    pub(crate) fn starts(&self) -> &[(LeaderEpoch, Offset)] {
        &self.0
    }

    pub(crate) fn earliest(&self) -> Option<LeaderEpoch> {
        self.0.first().map(|&(epoch, _)| epoch)
    }

    /// The epoch of the record at `offset`.
    pub(crate) fn at(&self, offset: Offset) -> Option<LeaderEpoch> {
        let begun = self.0.partition_point(|&(_, start)| start <= offset);
        self.0[..begun].last().map(|&(epoch, _)| epoch)
    }

    /// The greatest epoch here that is at most `asked`, and the offset after it, in a log that
    /// ends at `end` under a leader of epoch `current`. If all are greater, `asked` itself.
    pub(crate) fn end_of(
        &self,
        asked: LeaderEpoch,
        current: LeaderEpoch,
        end: Offset,
    ) -> Option<(LeaderEpoch, Offset)> {
        if asked >= current {
            return (asked == current).then_some((current, end));
        }
        Some(self.last_through(asked, end))
    }

    /// Like [`Self::end_of`], by the batches alone.
    pub(crate) fn last_through(&self, asked: LeaderEpoch, end: Offset) -> (LeaderEpoch, Offset) {
        let (earlier, later) = self.0.split_at(self.0.partition_point(|entry| entry.0 <= asked));
        let epoch = earlier.last().map_or(asked, |&(epoch, _)| epoch);
        (epoch, later.first().map_or(end, |&(_, start)| start.min(end)))
    }

    /// In a log that ends at `end`, where the next epoch would begin.
    pub(super) fn is_possible(&self, end: Offset) -> bool {
        self.0.is_sorted_by(|earlier, later| earlier.0 < later.0 && earlier.1 <= later.1)
            && self.0.iter().all(|&(_, start)| start.is_possible() && start <= end)
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_u32(self.0.len() as u32);
        for (epoch, start) in &self.0 {
            out.put_i32(epoch.0);
            out.put_i64(start.0);
        }
    }

    pub(super) fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let entries = (0..bytes.try_get_u32().ok()?).map(|_| {
            Some((LeaderEpoch(bytes.try_get_i32().ok()?), Offset(bytes.try_get_i64().ok()?)))
        });
        entries.collect::<Option<_>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_epoch_ends_where_the_next_one_with_records_begins() {
        let mut epochs = Epochs::default();
        for (epoch, offset) in [(2, 0), (2, 5), (4, 10), (5, 30)] {
            epochs.record(LeaderEpoch(epoch), Offset(offset));
        }
        let end_of = |asked| {
            let end = epochs.end_of(LeaderEpoch(asked), LeaderEpoch(7), Offset(40));
            end.map(|(epoch, offset)| (epoch.0, offset.0))
        };
        let expected = [(1, 0), (2, 10), (2, 10), (4, 30), (5, 40), (5, 40), (7, 40)];
        assert_eq!((1..=7).map(end_of).collect::<Vec<_>>(), expected.map(Some));
        assert_eq!(end_of(8), None);
    }
}
