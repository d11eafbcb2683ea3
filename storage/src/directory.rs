//! The first step of a start: moves what a directory's journals hold into its segments.
//!
//! Entries name a partition and never a core, so any number of cores may follow. Replay only
//! writes bytes where they were always meant to be, so it can be interrupted and run again. It
//! passes over segments that retention or the cleaner may have been at.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use futures_util::{StreamExt, stream};

use crate::disk::{BLOCK_BYTES, Disk};
use crate::files::Files;
use crate::journal::{Journal, Reader, Run};
use crate::partition::{Bounds, Identity, PartitionDir};
use crate::runtime::run_all;
use crate::{BytePosition, Error, Offset, PartitionId, Result, Runtime, ShardSettings, names};

/// How many files are worked on at once.
const AT_ONCE: usize = 128;

/// A log directory whose journals are empty.
#[derive(Debug)]
pub struct Replayed {
    /// Whether the last process to use it stopped cleanly.
    pub was_clean: bool,
    /// By the name of each one's directory.
    pub partitions: BTreeMap<String, Result<Listed>>,
}

/// A partition that replay came upon.
#[derive(Clone, Copy, Debug)]
pub struct Listed {
    pub id: PartitionId,
    /// A segment and a place in it, up to which the journal showed the log to be synced.
    pub(crate) synced: (Offset, BytePosition),
    /// The last segment that replay wrote to. It has synced that file, and the directory.
    pub(crate) replayed: Option<Offset>,
}

impl From<PartitionId> for Listed {
    fn from(id: PartitionId) -> Self {
        Self { id, synced: Default::default(), replayed: None }
    }
}

/// Must end before any [`Shard`](crate::Shard) opens on `root`. A damaged journal is refused with
/// nothing changed. The journals that are left suit `cores` cores, and no longer tell of a clean
/// stop: the caller must act on `was_clean` before it closes a shard.
pub async fn replay(
    disk: Rc<dyn Disk>,
    runtime: &dyn Runtime,
    root: &Path,
    cores: usize,
    settings: &ShardSettings,
) -> Result<Replayed> {
    let ShardSettings { journal_bytes, dirty_bytes, files: limits, .. } = *settings;
    let files = Files::new(disk.clone(), Rc::default(), limits);
    let names = files.list(root).await?;
    let mut replay = Replay::new(files.clone(), root, &names).await;
    let mut journals: Vec<_> = names.iter().filter_map(|name| names::journal_core(name)).collect();
    journals.sort_unstable();

    let mut unclosed = Vec::new();
    for path in journals.iter().map(|&core| names::journal(root, core)) {
        unclosed.extend(replay.check(&path).await?.map(|synced| (path, synced)));
    }
    let was_clean = !journals.is_empty() && unclosed.is_empty();
    for (path, synced) in unclosed {
        replay.apply(path, synced, dirty_bytes as usize / 2).await?;
    }
    replay.sync().await?;

    // Those that stay come first, so that the signs of a crash outlast another one here.
    for &core in &journals {
        let path = names::journal(root, core);
        if core < cores {
            Journal::start(disk.clone(), Rc::default(), path, journal_bytes, runtime.random())
                .await?;
        } else {
            files.remove_file(&path).await?;
        }
    }
    for name in names.iter().filter(|name| names::is_scratch(name)) {
        files.remove_dir(&root.join(name)).await?;
    }
    files.sync_dir(root).await?;

    let partitions = replay.identities.into_iter().map(|(name, found)| {
        let listed = found.map(|(identity, _)| Listed {
            id: identity.partition,
            synced: replay.synced.get(&identity).copied().unwrap_or_default(),
            replayed: replay.written.get(&root.join(&name)).and_then(|bases| bases.last().copied()),
        });
        (name, listed)
    });
    Ok(Replayed { was_clean, partitions: partitions.collect() })
}

struct Replay {
    files: Rc<Files>,
    identities: BTreeMap<String, Result<(Identity, Bounds)>>,
    /// Why some directory that holds a log's files could not be identified.
    unidentified: Option<Error>,
    /// More than one if an operator has copied a directory. Nothing here says which is the copy.
    /// Each comes with the first segment that may be written to.
    dirs: BTreeMap<Identity, Vec<(PathBuf, Offset)>>,
    /// The segments of each directory.
    written: BTreeMap<PathBuf, BTreeSet<Offset>>,
    synced: BTreeMap<Identity, (Offset, BytePosition)>,
}

impl Replay {
    async fn new(files: Rc<Files>, root: &Path, names: &[String]) -> Self {
        let reads = names.iter().filter(|name| names::is_partition(name)).map(async |name| {
            (name.clone(), PartitionDir::new(files.clone(), root.join(name)).identity().await)
        });
        let identities: BTreeMap<_, _> =
            stream::iter(reads).buffer_unordered(AT_ONCE).collect().await;
        let mut dirs = BTreeMap::<_, Vec<_>>::new();
        let mut unidentified = None;
        for (name, identity) in &identities {
            match identity {
                Ok((identity, bounds)) => dirs
                    .entry(*identity)
                    .or_default()
                    .push((root.join(name), bounds.settled_before())),
                Err(_) if is_foreign(&files, &root.join(name)).await => {}
                Err(cause) => unidentified = Some(cause.clone()),
            }
        }
        Self {
            files,
            identities,
            unidentified,
            dirs,
            written: BTreeMap::new(),
            synced: BTreeMap::new(),
        }
    }

    /// Reads a journal through, and gives the position up to which it was synced. `None` if it was
    /// closed cleanly.
    async fn check(&self, journal: &Path) -> Result<Option<u64>> {
        let Some(mut reader) = Reader::open(self.files.direct(journal.to_owned())).await? else {
            return Ok(None);
        };
        // An entry with no directory was deleted or truncated, unless it might be this one's.
        let unidentified = self.unidentified.as_ref();
        let mut synced = 0;
        while let Some(frame) = reader.next().await? {
            let has_stray = frame.entries.iter().any(|(owner, _)| !self.dirs.contains_key(owner));
            if let Some(cause) = unidentified.filter(|_| has_stray) {
                return Err(Error::clone(cause));
            }
            synced = frame.synced;
        }
        Ok(Some(synced))
    }

    /// Gathers entries up to `gather_bytes`, so that neighbours share a write.
    async fn apply(&mut self, journal: PathBuf, synced: u64, gather_bytes: usize) -> Result<()> {
        let Some(mut reader) = Reader::open(self.files.direct(journal)).await? else {
            return Ok(());
        };
        let mut gathered = Gathered::default();
        while let Some(frame) = reader.next().await? {
            for (identity, run) in frame.entries {
                if frame.position < synced {
                    self.synced.insert(identity, (run.segment, run.end()));
                }
                gathered.add(identity, run);
            }
            if gathered.bytes >= gather_bytes {
                self.write(std::mem::take(&mut gathered)).await?;
            }
        }
        self.write(gathered).await
    }

    async fn write(&mut self, gathered: Gathered) -> Result<()> {
        let mut writes = Vec::new();
        for ((identity, segment), runs) in gathered.runs {
            let dirs = self.dirs.get(&identity).into_iter().flatten();
            for (dir, _) in dirs.filter(|&&(_, first)| segment >= first) {
                let path = names::segment(dir, segment, names::RECORDS);
                let is_first = self.written.entry(dir.clone()).or_default().insert(segment);
                let (file, runs) = (self.files.buffered(path), runs.clone());
                writes.push(async move {
                    if is_first {
                        // fallocate waits for any direct write that the dead process left in flight.
                        file.allocate(1).await?;
                    }
                    for (run, _) in runs {
                        file.write(run.position, run.pieces).await?;
                    }
                    Ok(())
                });
            }
        }
        run_all(AT_ONCE, writes).await
    }

    /// The directories too, since the dead process may have made a file and not synced its name.
    async fn sync(&self) -> Result<()> {
        let syncs = self.written.iter().map(async |(dir, bases)| {
            for &base in bases {
                self.files.buffered(names::segment(dir, base, names::RECORDS)).sync().await?;
            }
            self.files.sync_dir(dir).await
        });
        run_all(AT_ONCE, syncs).await
    }
}

/// Whether this is only named like a partition, as `backup-2024` is.
async fn is_foreign(files: &Files, path: &Path) -> bool {
    match files.list(path).await {
        Ok(names) => !names.iter().any(|name| names::is_in_partition(name)),
        Err(error) => error.is(io::ErrorKind::NotADirectory),
    }
}

#[derive(Default)]
struct Gathered {
    /// By segment. Each run comes with its end.
    runs: BTreeMap<(Identity, Offset), Vec<(Run, BytePosition)>>,
    bytes: usize,
}

impl Gathered {
    fn add(&mut self, identity: Identity, run: Run) {
        let end = run.end();
        // An entry keeps its part of the ring in memory, padding included.
        self.bytes += (end - run.position).max(BLOCK_BYTES);
        let runs = self.runs.entry((identity, run.segment)).or_default();
        match runs.last_mut() {
            Some((last, last_end)) if *last_end == run.position => {
                last.pieces.extend(run.pieces);
                *last_end = end;
            }
            _ => runs.push((run, end)),
        }
    }
}
