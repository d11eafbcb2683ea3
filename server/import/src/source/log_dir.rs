//! One of a Kafka node's `log.dirs`, or its `metadata.log.dir`.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use skidway_storage::Offset;

use super::names_in;
use super::text::{self, OffsetsByDir};

pub(crate) const METADATA_DIR: &str = "__cluster_metadata-0";

const IDENTITY: &str = "meta.properties";
const LOCK: &str = ".lock";
const CLEAN_STOP: &str = ".kafka_cleanshutdown";
const STARTS: &str = "log-start-offset-checkpoint";
const HIGH_WATERMARKS: &str = "replication-offset-checkpoint";
const RECOVERY_POINTS: &str = "recovery-point-offset-checkpoint";
const CLEANED: &str = "cleaner-offset-checkpoint";

/// The metadata log repeats what the first holds.
const SPENT: [&str; 2] = ["bootstrap.checkpoint", crate::target::LOST];

pub(crate) struct LogDir {
    pub(crate) path: PathBuf,
    pub(crate) cluster: String,
    pub(crate) node: i32,
    pub(crate) was_clean: bool,
    pub(crate) has_metadata: bool,
    /// The directories that are named like partitions.
    pub(crate) partitions: BTreeMap<String, Checkpoints>,
    /// The names of everything else that the import has no use for, each with the reason.
    pub(crate) leftovers: Vec<(String, &'static str)>,
    /// Keeps Kafka from starting, if it left the file.
    _lock: Option<File>,
}

/// What a directory's checkpoint files say of one partition. Each is 0 where they say nothing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Checkpoints {
    pub(crate) start: Offset,
    pub(crate) high_watermark: Offset,
    /// Everything before this was synced.
    pub(crate) recovery_point: Offset,
    /// The cleaner has been through the records before this.
    pub(crate) cleaned_before: Offset,
}

impl LogDir {
    /// Finds out whose it is, and that no broker is using it.
    pub(super) fn lock(path: PathBuf) -> Result<Self> {
        let file = path.join(IDENTITY);
        let Some(identity) = text::read(&file)? else {
            bail!("{path:?} has no {IDENTITY}, so it is not one of a Kafka broker's log.dirs");
        };
        let identity = java_properties::read(identity.as_bytes())
            .with_context(|| format!("cannot parse {file:?}"))?;
        let field = |name: &str| {
            let value = identity.get(name).with_context(|| format!("{file:?} has no {name}"))?;
            anyhow::Ok(value.trim())
        };
        match field("version")? {
            "1" => {}
            "0" => bail!(
                "{path:?} is from a broker that keeps its metadata in ZooKeeper; migrate that \
                 cluster to KRaft first, or copy it with MirrorMaker 2"
            ),
            other => bail!("{file:?} has version {other:?}, and this release reads version 1"),
        }
        let node = field("node.id")?.parse().with_context(|| format!("bad node.id in {file:?}"))?;
        let cluster = field("cluster.id")?.to_owned();

        let lock = text::open(&path.join(LOCK))?;
        // Java's locks are fcntl's, and a shared one needs no right to write.
        match lock.as_ref().map(|lock| fcntl_lock(lock, FlockOperation::NonBlockingLockShared)) {
            None | Some(Ok(())) => {}
            Some(Err(Errno::AGAIN | Errno::ACCESS)) => {
                bail!("Kafka is running on {path:?}; stop it first, or use MirrorMaker 2")
            }
            Some(Err(cause)) => bail!("cannot tell whether Kafka is running on {path:?}: {cause}"),
        }
        let (was_clean, has_metadata, partitions, leftovers) = Default::default();
        Ok(Self {
            path,
            cluster,
            node,
            was_clean,
            has_metadata,
            partitions,
            leftovers,
            _lock: lock,
        })
    }

    pub(super) fn survey(&mut self) -> Result<()> {
        let read = |name| text::offsets_by_dir(&self.path.join(name));
        let (starts, cleaned) = (read(STARTS)?, read(CLEANED)?);
        let (high_watermarks, recovery_points) = (read(HIGH_WATERMARKS)?, read(RECOVERY_POINTS)?);
        let names = names_in(&self.path)?;
        ensure!(
            !names.iter().any(|name| name.ends_with(".skidway")),
            "{:?} has Skidway's files in it too",
            self.path
        );
        for name in names {
            match name.as_str() {
                IDENTITY | LOCK | STARTS | HIGH_WATERMARKS | RECOVERY_POINTS | CLEANED => {}
                CLEAN_STOP => self.was_clean = true,
                METADATA_DIR => self.has_metadata = true,
                spent if SPENT.contains(&spent) => {}
                _ if is_partition(&name) && self.path.join(&name).is_dir() => {
                    let of =
                        |offsets: &OffsetsByDir| offsets.get(&name).copied().unwrap_or_default();
                    let checkpoints = Checkpoints {
                        start: of(&starts),
                        high_watermark: of(&high_watermarks),
                        recovery_point: of(&recovery_points),
                        cleaned_before: of(&cleaned),
                    };
                    self.partitions.insert(name, checkpoints);
                }
                _ => {
                    let reason = why_left(&name);
                    self.leftovers.push((name, reason));
                }
            }
        }
        Ok(())
    }
}

fn is_partition(name: &str) -> bool {
    name.rsplit_once('-').is_some_and(|(_, index)| index.parse::<u32>().is_ok())
}

fn why_left(name: &str) -> &'static str {
    match name.rsplit_once('-') {
        Some((_, "delete")) => "Kafka was about to delete it",
        Some((_, "future")) => "it is an unfinished copy from another log directory",
        Some((_, "stray")) => "Kafka had set it aside as a stray",
        _ => "it is none of Kafka's data",
    }
}
