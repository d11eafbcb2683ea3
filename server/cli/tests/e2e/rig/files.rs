//! What a broker has on disk.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use skidway_client::Topic;
use walkdir::WalkDir;

use super::batches;

pub(crate) fn partition_dir(log_dir: &Path, topic: &Topic, partition: i32) -> PathBuf {
    log_dir.join(format!("{}-{partition}", topic.name.as_str()))
}

/// A partition's `.log` files, oldest first. A running broker may not have made any yet.
pub(crate) fn segments(partition_dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(partition_dir).into_iter().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "log"));
    paths.sort();
    paths
}

/// The batches of a stopped broker's segment, which must hold nothing else.
pub(crate) fn batches_in(segment: &Path) -> Vec<Bytes> {
    batches::split(&fs::read(segment).unwrap().into())
}

/// Like [`batches_in`], for all of a partition's segments.
pub(crate) fn stored_log(partition_dir: &Path) -> Vec<Bytes> {
    segments(partition_dir).iter().flat_map(|segment| batches_in(segment)).collect()
}

/// The disk space that a partition's segments take, written or only reserved.
pub(crate) fn allocated_bytes(partition_dir: &Path) -> usize {
    let blocks = |segment: &PathBuf| fs::metadata(segment).unwrap().blocks() as usize;
    segments(partition_dir).iter().map(blocks).sum::<usize>() * 512
}

/// Everything under `dir`, with each file's CRC.
pub(crate) fn fingerprint(dir: &Path) -> BTreeMap<PathBuf, Option<u32>> {
    let crc = |path: &Path| path.is_file().then(|| crc32c::crc32c(&fs::read(path).unwrap()));
    let paths = WalkDir::new(dir).into_iter().map(|entry| entry.unwrap().into_path());
    paths.map(|path| (path.clone(), crc(&path))).collect()
}

pub(crate) fn flip_bit(file: &Path, position: usize) {
    let file = OpenOptions::new().read(true).write(true).open(file).unwrap();
    let mut byte = [0];
    file.read_exact_at(&mut byte, position as u64).unwrap();
    file.write_all_at(&[byte[0] ^ 0x10], position as u64).unwrap();
    file.sync_all().unwrap();
}
