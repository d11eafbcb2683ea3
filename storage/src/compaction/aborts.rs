//! Tells which batches belong to aborted transactions.

use std::collections::BTreeMap;

use crate::batch::Header;
use crate::{Aborted, Offset};

/// The first offset of each, by producer and marker.
pub(crate) struct Aborts(BTreeMap<(i64, Offset), Offset>);

impl Aborts {
    pub(crate) fn new(all: Vec<Aborted>) -> Self {
        Self(all.into_iter().map(|it| ((it.producer_id, it.marker), it.first_offset)).collect())
    }

    pub(crate) fn contains(&self, header: &Header) -> bool {
        let Header { producer_id, base_offset, .. } = *header;
        let mut later = self.0.range((producer_id, base_offset)..(producer_id, Offset::MAX));
        header.is_transactional() && later.next().is_some_and(|(_, &first)| first <= base_offset)
    }
}
