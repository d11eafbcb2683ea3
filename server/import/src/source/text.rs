//! Kafka's small text files. A checkpoint file is its version, a count, and that many lines.

use std::collections::HashMap;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use skidway_cluster::{ClusterId, TopicId};
use skidway_storage::{LeaderEpoch, Offset, partition_dir_name};

/// Room for a line for each of 200,000 partitions with the longest names.
const MAX_TEXT_BYTES: u64 = 64 << 20;

/// Leaves room to add to any offset.
pub(super) const MAX_OFFSET: Offset = Offset(1 << 62);

/// By the name of each partition's directory.
pub(super) type OffsetsByDir = HashMap<String, Offset>;

/// Each leader epoch with its first offset, rising in both.
pub(crate) type Epochs = Vec<(LeaderEpoch, Offset)>;

/// `None` if there is no such file. Opening anything else, such as a pipe, might never end.
pub(super) fn open(path: &Path) -> Result<Option<File>> {
    let opened = match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Ok(status) if !status.is_file() => bail!("{path:?} is not a file"),
        _ => File::open(path),
    };
    opened.map(Some).with_context(|| format!("cannot open {path:?}"))
}

pub(super) fn read(path: &Path) -> Result<Option<String>> {
    let (Some(file), mut text) = (open(path)?, String::new()) else { return Ok(None) };
    let read = file.take(MAX_TEXT_BYTES + 1).read_to_string(&mut text);
    let bytes = read.with_context(|| format!("cannot read {path:?}"))?;
    ensure!(bytes as u64 <= MAX_TEXT_BYTES, "{path:?} is over {MAX_TEXT_BYTES} bytes long");
    Ok(Some(text))
}

pub(super) fn offsets_by_dir(path: &Path) -> Result<OffsetsByDir> {
    checkpoint(path, |words| {
        let [topic, index, at] = words else { return None };
        Some((partition_dir_name(topic, index.parse().ok()?), offset(at)?))
    })
}

/// From a partition's `leader-epoch-checkpoint`.
pub(crate) fn epochs_in(dir: &Path) -> Result<Epochs> {
    let path = dir.join("leader-epoch-checkpoint");
    let epochs: Epochs = checkpoint(&path, |words| {
        let [epoch, start] = words else { return None };
        Some((LeaderEpoch(epoch.parse().ok()?), offset(start)?))
    })?;
    let rises = epochs.is_sorted_by(|a, b| a.0 < b.0 && a.1 <= b.1);
    ensure!(rises, "{path:?} is damaged: its epochs are out of order");
    Ok(epochs)
}

/// From a partition's `partition.metadata`, which Kafka writes before the first record.
pub(crate) fn topic_id_in(dir: &Path) -> Result<Option<TopicId>> {
    let path = dir.join("partition.metadata");
    let text = read(&path)?.unwrap_or_default();
    let id = match Vec::from_iter(text.split_whitespace())[..] {
        [] => return Ok(None),
        // Both kinds of id are spelt alike.
        ["version:", "0", "topic_id:", id] => id.parse().ok().map(|ClusterId(id)| TopicId(id)),
        _ => None,
    };
    id.map(Some).with_context(|| format!("{path:?} is damaged, or has a version other than 0"))
}

/// A missing or empty file has no entries.
fn checkpoint<T, All: FromIterator<T>>(
    path: &Path,
    entry: impl Fn(&[&str]) -> Option<T>,
) -> Result<All> {
    let text = read(path)?.unwrap_or_default();
    let mut lines = text.lines();
    if let Some(version) = lines.next() {
        ensure!(version == "0", "{path:?} is damaged, or has a version other than 0");
        let count = lines.next().and_then(|count| count.parse().ok());
        let is_whole = count == Some(lines.clone().count());
        ensure!(is_whole, "{path:?} is damaged: it does not have as many lines as it says");
    }
    let entries = lines.zip(3..).map(|(line, number)| {
        let words = Vec::from_iter(line.split_whitespace().take(4));
        entry(&words).with_context(|| format!("{path:?} is damaged at line {number}"))
    });
    entries.collect()
}

/// Kafka writes -1 for an offset that it does not know.
fn offset(word: &str) -> Option<Offset> {
    word.parse().ok().map(|at: i64| Offset(at.max(0))).filter(|&at| at <= MAX_OFFSET)
}
