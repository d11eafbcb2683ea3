//! The files of one log, as Kafka would take them at its next start.
//!
//! | File | Meaning | Read |
//! |---|---|---|
//! | `.log` | A segment | Unless a `.swap` replaces it |
//! | `.log.swap` | The cleaner's output, complete | Unless a `.cleaned` file of its pass is left |
//! | `.cleaned` | The cleaner's output, incomplete | Never |
//! | `.deleted` | A segment that was removed | Never |
//! | An index with none of those | A segment that is missing | |

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use skidway_storage::Offset;

use super::names_in;
use super::text::{self, MAX_OFFSET};

/// Kafka's indexes count offsets in 31 bits from their segment's base.
pub(super) const MAX_SEGMENT_SPAN: i64 = i32::MAX as i64;

#[derive(Clone)]
pub(crate) struct Segment {
    pub(crate) base: Offset,
    pub(crate) path: PathBuf,
    pub(crate) bytes: u64,
    /// Fewer than `bytes` if it was preallocated, or if the file system compresses.
    pub(crate) allocated_bytes: u64,
    pub(crate) is_swap: bool,
}

impl Segment {
    pub(crate) fn at(base: Offset, path: PathBuf) -> Result<Self> {
        let status = path.metadata().with_context(|| format!("cannot read {path:?}"))?;
        let (bytes, is_swap) = (status.len(), path.extension() == Some("swap".as_ref()));
        Ok(Self { base, path, bytes, allocated_bytes: bytes.min(status.blocks() * 512), is_swap })
    }

    /// Where its index, if Kafka has trimmed that, says a batch near its end begins. Only a hint.
    pub(crate) fn last_indexed_position(&self) -> Option<u64> {
        let (index, mut position) = (text::open(&self.path.with_extension("index")).ok()??, [0; 4]);
        index.read_exact_at(&mut position, index.metadata().ok()?.len().checked_sub(4)?).ok()?;
        Some(u32::from_be_bytes(position).into()).filter(|&position| position < self.bytes)
    }
}

pub(crate) struct LogFiles {
    /// By rising base offset.
    pub(crate) segments: Vec<Segment>,
    /// The names of the files with records that are passed over.
    pub(crate) passed: Vec<String>,
    /// The bases of the segments of which only an index is left.
    pub(crate) missing: BTreeSet<Offset>,
}

impl LogFiles {
    pub(crate) fn of(dir: &Path) -> Result<Self> {
        let names = names_in(dir)?;
        let files = names.iter().filter_map(|name| {
            let (base, kind) = name.split_once('.').filter(|(base, _)| base.len() == 20)?;
            Some((base.parse::<u128>().ok()?, kind, name))
        });
        let unfinished = files.clone().find(|(_, kind, _)| kind.ends_with(".cleaned"));
        let (mut segments, mut passed) = (BTreeMap::new(), Vec::new());
        let (mut indexed, mut removed) = (BTreeSet::new(), BTreeSet::new());
        for (base, kind, name) in files {
            let path = dir.join(name);
            let offset = || {
                ensure!(base <= MAX_OFFSET.0 as u128, "{path:?} starts past offset {MAX_OFFSET}");
                Ok(Offset(base as i64))
            };
            let is_whole = unfinished.is_none_or(|(from, ..)| base < from);
            if kind == "log" || (kind == "log.swap" && is_whole) {
                // By name, a swap comes after the segment that it replaces.
                segments.insert(offset()?, Segment::at(offset()?, path.clone())?);
            } else if kind.starts_with("log.") {
                passed.push(name.clone());
                // Kafka renames a segment before its indexes.
                if kind == "log.deleted" {
                    removed.insert(offset()?);
                }
            } else if matches!(kind, "index" | "timeindex" | "txnindex") {
                indexed.insert(offset()?);
            }
        }
        indexed.retain(|base| !segments.contains_key(base) && !removed.contains(base));
        Ok(Self { segments: segments.into_values().collect(), passed, missing: indexed })
    }

    pub(crate) fn has_data(&self) -> bool {
        self.segments.iter().any(|segment| segment.allocated_bytes > 0)
    }
}
