//! What reading one partition has shown. The ledger stores these by their fields' names, so none
//! may depend on the time, or on a flag or setting that a resume can change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skidway_storage::Offset;

use crate::Notes;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// From the log's start on, aborted ones too.
    pub(crate) records: u64,
    pub(crate) bytes: u64,
    /// The offset that its next record will get.
    pub(crate) end: Offset,
    /// Every producer in it has a lower id.
    pub(crate) producers_before: i64,
    /// How many offsets lie past the last high watermark that Kafka recorded.
    pub(crate) uncommitted: i64,
    /// The greatest timestamp in its oldest segment.
    pub(crate) oldest_ms: Option<i64>,
    /// The producer and the first offset of each transaction that has no marker in it.
    pub(crate) open: Vec<(i64, Offset)>,
    /// These four are of the coordinators' topics alone.
    pub(crate) groups: usize,
    /// By topic.
    pub(crate) readers: BTreeMap<String, Readers>,
    pub(crate) transactional_ids: usize,
    pub(crate) unfinished: Vec<Unfinished>,
    pub(crate) notes: Notes,
}

/// Each group's offsets in one topic, with their partitions.
pub(crate) type Readers = BTreeMap<String, Vec<(i32, Offset)>>;

/// A transaction that its coordinator has not completed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Unfinished {
    pub(crate) id: String,
    pub(crate) producer_id: i64,
    /// Whether it commits, once that is decided.
    pub(crate) decision: Option<bool>,
    pub(crate) timeout_ms: i32,
    /// By the names of their directories.
    pub(crate) partitions: Vec<String>,
}
