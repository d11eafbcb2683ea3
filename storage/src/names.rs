//! What the files in a log directory are called.
//!
//! ```text
//! journal-<core>.skidway
//! scratch-<random>.skidway/      a partition being made, copied or removed
//! <topic id>.<partition>.skidway/  a whole copy from another log directory, about to replace that
//! <topic>-<partition>/
//!     identity.skidway
//!     checkpoint-0.skidway, checkpoint-1.skidway
//!     <base offset>.log, .index, .timeindex, .txnindex
//!     cleaned-<swap>.skidway     a segment that the cleaner is writing
//!     replaced.skidway           one that it is removing
//! ```

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::{Offset, PartitionId};

pub(crate) const IDENTITY: &str = "identity.skidway";
pub(crate) const NEXT_IDENTITY: &str = "identity-next.skidway";
pub(crate) const REPLACED: &str = "replaced.skidway";

pub(crate) const RECORDS: &str = "log";
pub(crate) const OFFSET_INDEX: &str = "index";
pub(crate) const TIME_INDEX: &str = "timeindex";
pub(crate) const ABORT_INDEX: &str = "txnindex";

/// The name of a partition's directory. Kafka's rules for a topic's name make it one component.
pub fn partition_dir_name(topic: &str, partition: i32) -> String {
    format!("{topic}-{partition}")
}

/// A start lists this as it does any partition.
pub fn arrival_dir_name(id: PartitionId) -> String {
    format!("{}.{}.skidway", id.topic.simple(), id.index)
}

pub(crate) fn is_partition(name: &str) -> bool {
    let split =
        name.strip_suffix(".skidway").map_or(name.rsplit_once('-'), |it| it.split_once('.'));
    split.is_some_and(|(_, partition)| partition.parse::<u32>().is_ok())
}

pub(crate) fn is_in_partition(name: &str) -> bool {
    name == IDENTITY || name.starts_with("checkpoint-") || parse_segment(name).is_some()
}

pub(crate) fn journal(root: &Path, core: usize) -> PathBuf {
    root.join(format!("journal-{core}.skidway"))
}

pub(crate) fn journal_core(name: &str) -> Option<usize> {
    name.strip_prefix("journal-")?.strip_suffix(".skidway")?.parse().ok()
}

pub(crate) fn scratch(random: u64) -> String {
    format!("scratch-{random:016x}.skidway")
}

pub(crate) fn is_scratch(name: &str) -> bool {
    name.starts_with("scratch-") && name.ends_with(".skidway")
}

/// Checkpoints alternate between two files, so that a torn one leaves the one before it.
pub(crate) fn checkpoint(dir: &Path, sequence: u64) -> PathBuf {
    dir.join(format!("checkpoint-{}.skidway", sequence % 2))
}

/// Numbered, so that one which was never finished is not taken for that of the swap before.
pub(crate) fn cleaned(dir: &Path, swap: u64) -> PathBuf {
    dir.join(format!("cleaned-{swap}.skidway"))
}

/// Whether this file of a partition's outlasts only interrupted work.
pub(crate) fn is_temporary(name: &str) -> bool {
    [NEXT_IDENTITY, REPLACED].contains(&name)
        || (name.starts_with("cleaned-") && name.ends_with(".skidway"))
}

pub(crate) fn segment(dir: &Path, base: Offset, extension: &str) -> PathBuf {
    dir.join(format!("{:020}.{extension}", base.0))
}

/// The base offset and the extension of one of a segment's files.
pub(crate) fn parse_segment(name: &str) -> Option<(Offset, &str)> {
    let (base, extension) = name.split_once('.')?;
    let ours =
        base.len() == 20 && [RECORDS, OFFSET_INDEX, TIME_INDEX, ABORT_INDEX].contains(&extension);
    let base = base.parse::<u64>().ok()?.try_into().ok()?;
    ours.then_some((Offset(base), extension))
}

/// The base offsets of the `.log` files among `names`.
pub(crate) fn record_bases(names: &[String]) -> BTreeSet<Offset> {
    let files = names.iter().filter_map(|name| parse_segment(name));
    files.filter(|&(_, kind)| kind == RECORDS).map(|(base, _)| base).collect()
}
