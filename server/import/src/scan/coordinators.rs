//! Loads `__consumer_offsets` and `__transaction_state` as the broker will, so that a record which
//! would keep a coordinator from starting is found now.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use bytes::Buf;
use skidway_cluster::Image;
use skidway_config::Settings;
use skidway_coordinator::{
    Entry, Loader, Now, OFFSETS_TOPIC, State, TRANSACTIONS_TOPIC, TransactionLoader,
};
use skidway_storage::batch::{Header, Record};
use skidway_storage::{Offset, partition_dir_name};

use super::{Outcome, Unfinished};
use crate::plan::id_after;

/// The types of key that say that such a group exists.
const SHARE_GROUP: i16 = 11;
const STREAMS_GROUP: i16 = 17;
/// The last of Kafka 4.4's, in each topic.
const LAST_GROUP_TYPE: i16 = 23;
const LAST_TRANSACTION_TYPE: i16 = 0;

pub(super) struct Coordinated {
    machine: Machine,
    /// The groups of kinds that are not served, by type and id.
    unserved: BTreeSet<(i16, String)>,
    /// How many records have each type that Kafka 4.4 does not know.
    unknown: BTreeMap<i16, u64>,
}

enum Machine {
    Groups(Loader),
    Transactions(TransactionLoader),
}

impl Coordinated {
    pub(super) fn for_topic(name: &str) -> Option<Self> {
        let machine = match name {
            OFFSETS_TOPIC => Machine::Groups(Loader::default()),
            TRANSACTIONS_TOPIC => Machine::Transactions(TransactionLoader::default()),
            _ => return None,
        };
        Some(Self { machine, unserved: BTreeSet::new(), unknown: BTreeMap::new() })
    }

    pub(super) fn replay(&mut self, header: &Header, record: &Record<'_>) -> Result<()> {
        let mut key = record.key.unwrap_or_default();
        let entry = Entry { key, value: record.value, topic_id: None };
        let (replayed, last_type) = match &mut self.machine {
            Machine::Groups(loader) if header.is_transactional() => {
                (loader.replay_pending(header.producer_id, entry), LAST_GROUP_TYPE)
            }
            Machine::Groups(loader) => (loader.replay(entry), LAST_GROUP_TYPE),
            Machine::Transactions(loader) => (loader.replay(entry), LAST_TRANSACTION_TYPE),
        };
        let offset = record.offset;
        replayed
            .with_context(|| format!("no coordinator could load the record at offset {offset}"))?;

        match key.try_get_i16()? {
            kind if !(0..=last_type).contains(&kind) => *self.unknown.entry(kind).or_default() += 1,
            kind @ (SHARE_GROUP | STREAMS_GROUP) => {
                // Nothing follows the id's length but the id.
                let id = String::from_utf8_lossy(key.get(2..).unwrap_or_default()).into_owned();
                match record.value {
                    Some(_) => self.unserved.insert((kind, id)),
                    None => self.unserved.remove(&(kind, id)),
                };
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn end_transaction(&mut self, producer_id: i64, commits: bool) {
        if let Machine::Groups(loader) = &mut self.machine {
            loader.replay_marker(producer_id, commits);
        }
    }

    pub(super) fn finish(self, settings: &Settings, outcome: &mut Outcome) {
        let now = Now { wall_ms: 0, steady_ms: 0, image: &Image::default() };
        match self.machine {
            Machine::Groups(loader) => {
                for (group, (topic, index, offset)) in loader.positions() {
                    let readers = outcome.readers.entry(topic.to_owned()).or_default();
                    readers.entry(group.to_owned()).or_default().push((index, Offset(offset)));
                }
                outcome.groups = loader.finish(settings.groups.clone(), 0, now).list().count();
            }
            Machine::Transactions(loader) => {
                for (id, it) in loader.finish(settings.transactions.clone(), now).list() {
                    outcome.transactional_ids += 1;
                    outcome.producers_before =
                        outcome.producers_before.max(id_after(it.producer.id));
                    let decision = match it.state {
                        State::Ongoing => None,
                        State::Prepare { commits } => Some(commits),
                        State::Empty | State::Complete { .. } => continue,
                    };
                    let partitions = it.partitions.iter().flat_map(|(topic, indexes)| {
                        indexes.iter().map(|&index| partition_dir_name(topic, index))
                    });
                    outcome.unfinished.push(Unfinished {
                        id: id.to_string(),
                        producer_id: it.producer.id,
                        decision,
                        timeout_ms: it.timeout_ms,
                        partitions: partitions.collect(),
                    });
                }
            }
        }
        for (kind, id) in self.unserved {
            outcome.notes.leave(match kind {
                SHARE_GROUP => format!("The share group {id:?}: those are not served."),
                _ => format!(
                    "The members of the streams group {id:?}: its offsets are kept, for use with \
                     group.protocol=classic."
                ),
            });
        }
        for (kind, count) in self.unknown {
            outcome.notes.warn(format!(
                "A coordinator's log has records of type {kind}, which Kafka 4.4 does not have. \
                 All {count} are copied, and have no effect."
            ));
        }
    }
}
