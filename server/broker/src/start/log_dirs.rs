//! Checks, locks and marks the directories in `log.dirs`.
//!
//! | Found | Action |
//! |---|---|
//! | Kafka's, another node's or cluster's, in use, half imported, of a newer format, or without O_DIRECT | Refuse to start |
//! | Unreadable or unwritable | Offline |
//! | No marker, where another's marker remembers one | Offline and untouched: a disk is not mounted |
//! | No marker otherwise | New |

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{self, Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use skidway_cluster::{ClusterId, NodeId};
use uuid::Uuid;

use super::marker::Marker;
use crate::Error;

const TMPFS_MAGIC: u32 = 0x0102_1994;

pub(super) struct LogDirs {
    /// By place in `log.dirs`. `None` is offline.
    dirs: Vec<Option<LogDir>>,
    /// The directories that markers remember and that are not online, by where they were last seen.
    absent: BTreeMap<Uuid, String>,
    listed: Vec<String>,
}

struct LogDir {
    path: PathBuf,
    marker: Option<Marker>,
    _lock: File,
}

impl LogDirs {
    pub(super) fn open(paths: &[PathBuf], node: NodeId) -> Result<Self, Error> {
        super::importing::check_finished(paths)?;
        let dirs = Self::open_unfinished(paths, node)?;
        dirs.online().flatten().try_for_each(super::versions::check)?;
        // An import could have begun, and died, before they were locked.
        super::importing::check_finished(paths).map(|()| dirs)
    }

    pub(super) fn open_unfinished(paths: &[PathBuf], node: NodeId) -> Result<Self, Error> {
        if let Some(dir) = paths.iter().find(|dir| dir.join("meta.properties").exists()) {
            return Err(Error::KafkaDirectory { dir: dir.clone() });
        }
        let markers: Vec<_> = paths.iter().map(|dir| Marker::read(dir)).collect();
        let marked = paths
            .iter()
            .zip(&markers)
            .filter_map(|(dir, marker)| Some((dir, marker.as_ref().ok()?.as_ref()?)));
        let mut absent = check_markers(&marked.collect::<Vec<_>>(), node)?;
        let listed: Vec<_> = paths.iter().map(|path| where_seen(path)).collect();

        let (mut dirs, mut first_failure) = (Vec::new(), None);
        for ((path, seen), marker) in paths.iter().zip(&listed).zip(markers) {
            if matches!(marker, Ok(None)) && absent.values().any(|remembered| remembered == seen) {
                tracing::error!(
                    dir = ?path,
                    "a log directory is missing or empty, so its partitions are offline; mount its \
                     disk or, if that is lost, start once without it in log.dirs; topics that had their \
                     only replica there must then be deleted"
                );
                dirs.push(None);
                continue;
            }
            let id = marker.as_ref().ok().and_then(|marker| Some(marker.as_ref()?.id));
            match marker.and_then(|marker| LogDir::open(path, marker)) {
                Ok(dir) => dirs.push(Some(dir)),
                Err(error @ Error::Directory { .. }) => {
                    tracing::error!(dir = ?path, %error, "a log directory is offline");
                    absent.extend(id.map(|id| (id, seen.clone())));
                    first_failure.get_or_insert(error);
                    dirs.push(None);
                }
                Err(error) => return Err(error),
            }
        }
        match first_failure {
            // The one that failed may be the whole of a node. Going on would form a new cluster.
            Some(error) if dirs.iter().flatten().all(|dir| dir.marker.is_none()) => Err(error),
            _ => Ok(Self { dirs, absent, listed }),
        }
    }

    /// By place in `log.dirs`.
    pub(super) fn online(&self) -> impl Iterator<Item = Option<&Path>> {
        self.dirs.iter().map(|dir| Some(dir.as_ref()?.path.as_path()))
    }

    /// Whether this node once had a directory that is not here.
    pub(super) fn has_absent(&self) -> bool {
        !self.absent.is_empty()
    }

    pub(super) fn cluster_id(&self) -> Option<ClusterId> {
        self.dirs.iter().flatten().find_map(|dir| Some(dir.marker.as_ref()?.cluster_id))
    }

    /// The one that holds the quorum's files, or is to.
    pub(super) fn metadata_dir(&self) -> Result<PathBuf, Error> {
        let files_in = |dir: &Path| dir.join(skidway_quorum::DIRECTORY_NAME);
        let mut holders = self.online().flatten().filter(|dir| files_in(dir).exists());
        match (holders.next(), holders.next()) {
            (Some(one), Some(other)) => Err(Error::MetadataTwice(files_in(one), files_in(other))),
            (holder, _) => {
                Ok(holder.or(self.online().flatten().next()).expect("one is online").to_owned())
            }
        }
    }

    /// Gives new directories their markers, and tells every marker of all the directories.
    pub(super) fn mark(&mut self, cluster: ClusterId, node: NodeId) -> Result<(), Error> {
        let mut directories = self.absent.clone();
        // No marker names a directory that has none, or a crash here would make that one missing.
        for dir in self.dirs.iter_mut().flatten() {
            let marker = dir.marker.clone().unwrap_or_else(|| Marker::new(cluster, node));
            directories.insert(marker.id, where_seen(&dir.path));
            dir.update(marker)?;
        }
        for dir in self.dirs.iter_mut().flatten() {
            let marker = dir.marker.clone().expect("each has one by now");
            dir.update(marker.with_directories(directories.clone()))?;
        }
        Ok(())
    }

    /// Gives up on the absent directories that have left `log.dirs`. No partition may need them.
    pub(super) fn forget_unlisted(&mut self) {
        self.absent.retain(|_, seen| self.listed.contains(seen));
    }
}

impl LogDir {
    fn open(path: &Path, marker: Option<Marker>) -> Result<Self, Error> {
        let failed = |cause| Error::Directory { path: path.to_owned(), cause };
        create_durably(path).map_err(failed)?;
        let lock = File::open(path).map_err(failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::DirectoryInUse { dir: path.to_owned() },
            TryLockError::Error(cause) => failed(cause),
        })?;
        if !has_direct_io(path).map_err(failed)? {
            return Err(Error::NoDirectIo { dir: path.to_owned() });
        }
        Ok(Self { path: path.to_owned(), marker, _lock: lock })
    }

    fn update(&mut self, marker: Marker) -> Result<(), Error> {
        if self.marker.as_ref() != Some(&marker) {
            marker.write(&self.path)?;
            self.marker = Some(marker);
        }
        Ok(())
    }
}

/// Returns the directories that the markers remember, and that are not among them.
fn check_markers(
    marked: &[(&PathBuf, &Marker)],
    node: NodeId,
) -> Result<BTreeMap<Uuid, String>, Error> {
    let mut absent: BTreeMap<_, _> =
        marked.iter().flat_map(|(_, marker)| marker.directories.clone()).collect();
    for (place, &(dir, marker)) in marked.iter().enumerate() {
        if marker.node_id != node {
            return Err(Error::OtherNode { dir: dir.clone(), found: marker.node_id });
        }
        for &(other, earlier) in &marked[..place] {
            if earlier.cluster_id != marker.cluster_id {
                return Err(Error::OtherCluster { dir: dir.clone(), other: other.clone() });
            }
            if earlier.id == marker.id {
                return Err(Error::SameDirectory { dir: dir.clone(), other: other.clone() });
            }
        }
        absent.remove(&marker.id);
    }
    Ok(absent)
}

/// One spelling for a path that may not exist.
fn where_seen(path: &Path) -> String {
    let absolute = path::absolute(path).unwrap_or_else(|_| path.to_owned());
    absolute.components().collect::<PathBuf>().to_string_lossy().into_owned()
}

/// Records are only as durable as the names of all the directories above them.
fn create_durably(dir: &Path) -> io::Result<()> {
    let dir = path::absolute(dir)?;
    let missing = dir.ancestors().take_while(|dir| !dir.exists()).count();
    fs::create_dir_all(&dir)?;
    dir.ancestors().skip(1).take(missing).try_for_each(|parent| File::open(parent)?.sync_all())
}

/// tmpfs takes the flag, but has no disk behind it.
fn has_direct_io(dir: &Path) -> io::Result<bool> {
    if rustix::fs::statfs(dir)?.f_type as u32 == TMPFS_MAGIC {
        return Ok(false);
    }
    let probe = dir.join("probe.skidway");
    let opened = rustix::fs::open(
        &probe,
        OFlags::CREATE | OFlags::WRONLY | OFlags::DIRECT,
        Mode::RUSR | Mode::WUSR,
    );
    // A refused open may still have made the file.
    drop(fs::remove_file(probe));
    match opened {
        Ok(_) => Ok(true),
        Err(Errno::INVAL) => Ok(false),
        Err(errno) => Err(errno.into()),
    }
}
