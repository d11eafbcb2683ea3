//! Lays out one of a Kafka node's directories.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use skidway_client::Topic;
use skidway_storage::batch::{Builder, Codec};
use tempfile::TempDir;
use uuid::Uuid;

use super::records;
use crate::rig::scratch_dir;

pub(super) const CLUSTER_ID: &str = "MkU3OEVBNTcwNTJENDM2Qg";
pub(super) const METADATA: &str = "__cluster_metadata-0";
pub(super) const FIRST_SEGMENT: &str = "00000000000000000000.log";

pub(super) const STARTS: &str = "log-start-offset-checkpoint";
pub(super) const HIGH_WATERMARKS: &str = "replication-offset-checkpoint";
pub(super) const RECOVERY_POINTS: &str = "recovery-point-offset-checkpoint";
pub(super) const CLEANED: &str = "cleaner-offset-checkpoint";

pub(super) struct Kafka {
    dir: TempDir,
    node: i32,
    /// Of the metadata log.
    pub(super) end: Cell<i64>,
}

/// A batch as a leader stores it.
pub(super) fn stored(offset: i64, epoch: i32, batch: &[u8]) -> Bytes {
    [&offset.to_be_bytes(), &batch[8..12], &epoch.to_be_bytes(), &batch[16..]].concat().into()
}

pub(super) fn batch_of(offset: i64, values: &[Vec<u8>]) -> Bytes {
    let add = |batch: Builder, value: &Vec<u8>| batch.record(0, None, Some(value));
    stored(offset, 1, &values.iter().fold(Builder::new(Codec::None), add).build())
}

pub(super) fn new_topic(name: &str) -> Topic {
    Topic { id: Uuid::new_v4(), ..Topic::named(name) }
}

impl Kafka {
    /// A further directory, with no metadata log. It has stopped cleanly.
    pub(super) fn directory(node: i32) -> Self {
        let kafka = Self { dir: scratch_dir(), node, end: Cell::new(0) };
        let identity = format!("#\nversion=1\nnode.id={node}\ncluster.id={CLUSTER_ID}\n");
        kafka.write("meta.properties", identity);
        kafka.write(".kafka_cleanshutdown", "{}");
        kafka
    }

    pub(super) fn broker(node: i32) -> Self {
        let kafka = Self::directory(node);
        kafka.log(&[records::broker(node)]);
        kafka
    }

    pub(super) fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub(super) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub(super) fn was_killed(&self) {
        fs::remove_file(self.dir().join(".kafka_cleanshutdown")).unwrap();
    }

    /// Appends a batch to the metadata log.
    pub(super) fn log(&self, values: &[Vec<u8>]) {
        self.log_bytes(&batch_of(self.end.get(), values));
        self.end.update(|end| end + values.len() as i64);
    }

    pub(super) fn log_bytes(&self, bytes: &[u8]) {
        let dir = self.dir().join(METADATA);
        fs::create_dir_all(&dir).unwrap();
        let file = File::options().create(true).append(true).open(dir.join(FIRST_SEGMENT));
        file.unwrap().write_all(bytes).unwrap();
    }

    /// A topic whose only replicas are here, and have no records.
    pub(super) fn create(&self, name: &str, count: i32, settings: &[(&str, &str)]) -> Topic {
        let (topic, here) = (new_topic(name), [self.node]);
        let mut values = vec![records::topic(&topic)];
        values.extend(settings.iter().map(|it| records::setting(records::TOPIC, name, it.0, it.1)));
        values.extend((0..count).map(|index| records::partition(&topic, index, &here, &here)));
        self.log(&values);
        (0..count).for_each(|index| self.hold(&topic, index));
        topic
    }

    /// Makes a partition's directory.
    pub(super) fn hold(&self, topic: &Topic, index: i32) {
        let (name, id) = (topic.name.as_str(), URL_SAFE_NO_PAD.encode(topic.id));
        self.write(
            &format!("{name}-{index}/partition.metadata"),
            format!("version: 0\ntopic_id: {id}"),
        );
    }

    pub(super) fn segment(&self, partition: &str, base: i64, batches: &[Bytes]) -> PathBuf {
        self.write(&format!("{partition}/{base:020}.log"), batches.concat())
    }

    pub(super) fn checkpoint(&self, name: &str, lines: &[&str]) {
        self.write(name, format!("0\n{}\n{}\n", lines.len(), lines.join("\n")));
    }
}
