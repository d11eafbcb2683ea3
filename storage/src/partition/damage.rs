//! The offsets of a log that are known to be unreadable.
//!
//! ```text
//! count u32, then for each range: first offset i64, end offset i64
//! ```

use std::ops::Range;

use bytes::{Buf, BufMut};

use crate::Offset;

/// Past this many ranges, a new one takes in its neighbour and the sound records between them.
const MAX_RANGES: usize = 1024;

/// In order, and no two touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Damage(Vec<Range<Offset>>);

impl Damage {
    /// Tells whether any of it is news.
    pub(crate) fn add(&mut self, offsets: Range<Offset>) -> bool {
        if offsets.is_empty() || self.within(offsets.clone()).next().as_ref() == Some(&offsets) {
            return false;
        }
        let mut first = self.0.partition_point(|known| known.end < offsets.start);
        let mut after = self.0.partition_point(|known| known.start <= offsets.end);
        if first == after && self.0.len() >= MAX_RANGES {
            first = first.saturating_sub(1);
            after = first + 1;
        }
        let join = |all: Range<Offset>, known: &Range<Offset>| {
            all.start.min(known.start)..all.end.max(known.end)
        };
        let joined = self.0[first..after].iter().fold(offsets, join);
        self.0.splice(first..after, [joined]);
        true
    }

    pub(crate) fn remove(&mut self, offsets: Range<Offset>) {
        let (before, after) = (Offset(0)..offsets.start, offsets.end..Offset::MAX);
        self.0 = self.within(before).chain(self.within(after)).collect();
    }

    pub(crate) fn within(&self, offsets: Range<Offset>) -> impl Iterator<Item = Range<Offset>> {
        let clip =
            move |known: &Range<Offset>| known.start.max(offsets.start)..known.end.min(offsets.end);
        self.0.iter().map(clip).filter(|part| !part.is_empty())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn is_possible(&self) -> bool {
        let edges = self.0.iter().flat_map(|known| [known.start, known.end]);
        edges.clone().is_sorted() && edges.into_iter().all(Offset::is_possible)
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_u32(self.0.len() as u32);
        for known in &self.0 {
            out.put_i64(known.start.0);
            out.put_i64(known.end.0);
        }
    }

    pub(super) fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let ranges = (0..bytes.try_get_u32().ok()?)
            .map(|_| Some(Offset(bytes.try_get_i64().ok()?)..Offset(bytes.try_get_i64().ok()?)));
        ranges.collect::<Option<_>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_holds_the_offsets_that_a_set_would() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut damage, mut set) = (Damage::default(), BTreeSet::new());
        for _ in 0..2000 {
            let start = random.i64(0..100);
            let offsets = start..start + random.i64(1..8);
            let range = Offset(offsets.start)..Offset(offsets.end);
            if random.bool() {
                let count = set.len();
                set.extend(offsets);
                assert_eq!(damage.add(range), set.len() > count);
            } else {
                set.retain(|offset| !offsets.contains(offset));
                damage.remove(range);
            }
            assert!(damage.0.iter().flat_map(|r| r.start.0..r.end.0).eq(set.iter().copied()));
        }
    }

    #[test]
    fn past_its_limit_it_widens_and_forgets_nothing() {
        let mut damage = Damage::default();
        let ranges = (0..3000).map(|step| Offset(step * 7 % 3000 * 2)).map(|at| at..at + 1);
        ranges.clone().for_each(|range| _ = damage.add(range));
        assert!(damage.0.len() <= MAX_RANGES);
        assert!(ranges.into_iter().all(|range| !damage.add(range)));
    }
}
