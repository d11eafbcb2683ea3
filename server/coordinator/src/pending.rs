//! One group's offsets that transactions have sent, and have yet to commit or abort.
//!
//! Of two offsets for a partition the later in the log wins, whichever is committed first, since
//! that is the one that compaction keeps.

use std::collections::BTreeMap;

use crate::{Committed, Text};

type Key = (Text, i32);

/// For each partition, in the order of the log, at most one offset from each producer.
#[derive(Debug, Default)]
pub(crate) struct Pending(BTreeMap<Key, Vec<(i64, Committed)>>);

impl Pending {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn contains(&self, topic: &Text, partition: i32) -> bool {
        self.0.contains_key(&(topic.clone(), partition))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Key, &Committed)> {
        self.0.iter().flat_map(|(key, sent)| sent.iter().map(move |(_, offset)| (key, offset)))
    }

    /// Gives the one that it replaces.
    pub(crate) fn add(
        &mut self,
        key: Key,
        producer_id: i64,
        offset: Committed,
    ) -> Option<Committed> {
        let sent = self.0.entry(key).or_default();
        let replaced = sent.extract_if(.., |(id, _)| *id == producer_id).next();
        sent.push((producer_id, offset));
        replaced.map(|(_, offset)| offset)
    }

    /// Takes all of a partition's, since something later has been committed.
    pub(crate) fn supersede(&mut self, key: &Key) -> impl Iterator<Item = Committed> + use<> {
        self.0.remove(key).into_iter().flatten().map(|(_, offset)| offset)
    }

    /// Takes the producer's offsets. If it `commits`, each comes after those that it supersedes.
    pub(crate) fn end(&mut self, producer_id: i64, commits: bool) -> Vec<(Key, Committed)> {
        let mut taken = Vec::new();
        self.0.retain(|key, sent| {
            if let Some(place) = sent.iter().position(|&(id, _)| id == producer_id) {
                let gone = sent.drain(if commits { 0 } else { place }..=place);
                taken.extend(gone.map(|(_, offset)| (key.clone(), offset)));
            }
            !sent.is_empty()
        });
        taken
    }
}
