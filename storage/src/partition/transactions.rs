//! Which of a log's transactions are open, and which still hold back its last stable offset.
//!
//! ```text
//! open:       count u32, then by rising producer: its id i64, first offset i64, since in ms i64
//! unsettled:  count u32, then by rising marker: its offset i64, first offset i64
//! ```

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use bytes::{Buf, BufMut};

use crate::Offset;
use crate::batch::{Header, Marker};

/// A transaction that has a batch in the log, and no marker yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenTransaction {
    pub first_offset: Offset,
    /// When that batch came, by this broker's clock.
    pub since_ms: i64,
}

/// The transactions that are open at some place in a log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Open {
    by_producer: BTreeMap<i64, OpenTransaction>,
    first_offsets: BTreeSet<Offset>,
}

/// What a batch does to its producer's transaction.
#[derive(Clone, Copy)]
pub(crate) enum Turn {
    Began,
    Ended { first_offset: Offset, commits: bool },
}

impl Open {
    pub(crate) fn add(
        &mut self,
        header: &Header,
        marker: Option<Marker>,
        now_ms: i64,
    ) -> Option<Turn> {
        let id = header.producer_id;
        if let Some(Marker { commits, .. }) = marker {
            let first_offset = self.by_producer.remove(&id)?.first_offset;
            self.first_offsets.remove(&first_offset);
            return Some(Turn::Ended { first_offset, commits });
        }
        let is_data = header.is_transactional() && header.has_producer() && !header.is_control();
        (is_data && !self.by_producer.contains_key(&id)).then(|| {
            let first_offset = header.base_offset;
            self.by_producer.insert(id, OpenTransaction { first_offset, since_ms: now_ms });
            self.first_offsets.insert(first_offset);
            Turn::Began
        })
    }

    pub(crate) fn of(&self, producer_id: i64) -> Option<OpenTransaction> {
        self.by_producer.get(&producer_id).copied()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (i64, OpenTransaction)> {
        self.by_producer.iter().map(|(&id, &open)| (id, open))
    }

    pub(crate) fn first_offset(&self) -> Option<Offset> {
        self.first_offsets.first().copied()
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_u32(self.by_producer.len() as u32);
        for (id, OpenTransaction { first_offset, since_ms }) in self.iter() {
            [id, first_offset.0, since_ms].into_iter().for_each(|field| out.put_i64(field));
        }
    }

    pub(super) fn decode(bytes: &mut &[u8]) -> Option<Self> {
        let each = (0..bytes.try_get_u32().ok()?).map(|_| {
            let (id, first_offset) = (bytes.try_get_i64().ok()?, Offset(bytes.try_get_i64().ok()?));
            Some((id, OpenTransaction { first_offset, since_ms: bytes.try_get_i64().ok()? }))
        });
        let by_producer = each.collect::<Option<BTreeMap<_, _>>>()?;
        let first_offsets = by_producer.values().map(|open| open.first_offset).collect();
        Some(Self { by_producer, first_offsets })
    }
}

/// The transactions that are open, or whose markers are not known to be committed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unsettled {
    first_offsets: BTreeSet<Offset>,
    /// The marker and the first offset of those that have ended.
    ended: VecDeque<(Offset, Offset)>,
}

impl Unsettled {
    fn new(open: &Open, ended: VecDeque<(Offset, Offset)>) -> Self {
        let open = open.iter().map(|(_, open)| open.first_offset);
        Self { first_offsets: open.chain(ended.iter().map(|&(_, first)| first)).collect(), ended }
    }

    pub(super) fn add(&mut self, turn: Turn, offset: Offset) {
        match turn {
            Turn::Began => _ = self.first_offsets.insert(offset),
            Turn::Ended { first_offset, .. } => self.ended.push_back((offset, first_offset)),
        }
    }

    pub(crate) fn settle(&mut self, high_watermark: Offset) {
        while let Some((_, first)) = self.ended.pop_front_if(|(marker, _)| *marker < high_watermark)
        {
            self.first_offsets.remove(&first);
        }
    }

    pub(crate) fn first_offset(&self) -> Option<Offset> {
        self.first_offsets.first().copied()
    }

    /// As it was at `end`, where `open` were open.
    pub(super) fn rewound(&self, end: Offset, open: &Open) -> Self {
        Self::new(open, self.ended.iter().copied().filter(|&(marker, _)| marker < end).collect())
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_u32(self.ended.len() as u32);
        for (marker, first) in &self.ended {
            out.put_i64(marker.0);
            out.put_i64(first.0);
        }
    }

    pub(super) fn decode(bytes: &mut &[u8], open: &Open) -> Option<Self> {
        let ended = (0..bytes.try_get_u32().ok()?)
            .map(|_| Some((Offset(bytes.try_get_i64().ok()?), Offset(bytes.try_get_i64().ok()?))));
        Some(Self::new(open, ended.collect::<Option<_>>()?))
    }
}
