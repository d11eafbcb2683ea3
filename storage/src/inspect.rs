//! Reads a log directory, or one partition's, without changing it or needing a broker.

use std::path::Path;
use std::rc::Rc;

use crate::batch::Batch;
use crate::disk::Disk;
use crate::files::{Files, Handle};
use crate::journal::Reader;
use crate::partition::{Digest, IndexKind, PartitionDir, Scanner, Summary};
use crate::{BytePosition, Error, Offset, Result, names};

#[derive(Debug)]
pub enum Finding<'a> {
    /// What follows is from this partition.
    Partition(&'a Path),
    /// Its records before this offset are deleted, though a segment may still hold some.
    Start(Offset),
    /// The batches that follow are from this file.
    Segment(&'a Path),
    Batch(BytePosition, Batch<'a>),
    /// Records were lost or cannot be read.
    Damage(Error),
    /// An unfinished write after the last checkpoint, which the next start completes or cuts.
    TornTail(Error),
    /// An index or checkpoint that the broker will rebuild from the records.
    Rebuildable(&'a Path),
    /// A journal that was not closed. The next start moves this many bytes to their segments.
    Unreplayed(&'a Path, u64),
}

/// Reports on everything under `path`. It fails only if `path` itself cannot be listed.
pub async fn inspect(
    disk: Rc<dyn Disk>,
    path: &Path,
    report: impl FnMut(Finding<'_>),
) -> Result<()> {
    let files = Files::read_only(disk);
    let names = files.list(path).await?;
    let mut inspector = Inspector { files, report };
    if names.iter().any(|name| name == names::IDENTITY || names::parse_segment(name).is_some()) {
        inspector.partition(path).await;
        return Ok(());
    }
    for name in &names {
        if names::is_partition(name) {
            inspector.partition(&path.join(name)).await;
        } else if names::journal_core(name).is_some() {
            let outcome = inspector.journal(inspector.files.direct(path.join(name))).await;
            inspector.note(outcome);
        }
    }
    Ok(())
}

struct Inspector<Report> {
    files: Rc<Files>,
    report: Report,
}

impl<Report: FnMut(Finding<'_>)> Inspector<Report> {
    fn note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| (self.report)(Finding::Damage(error))).ok()
    }

    async fn journal(&mut self, file: Handle) -> Result<()> {
        let Some(mut reader) = Reader::open(file.clone()).await? else { return Ok(()) };
        let mut bytes = 0;
        while let Some(frame) = reader.next().await? {
            bytes +=
                frame.entries.iter().map(|(_, run)| (run.end() - run.position) as u64).sum::<u64>();
        }
        (self.report)(Finding::Unreplayed(file.path(), bytes));
        Ok(())
    }

    async fn partition(&mut self, path: &Path) {
        (self.report)(Finding::Partition(path));
        let dir = PartitionDir::new(self.files.clone(), path.to_owned());
        let identity = self.note(dir.identity().await);
        let mut summary = None;
        if let Some((identity, bounds)) = &identity
            && let Some(checkpoints) = self.note(dir.checkpoints(*identity, bounds).await)
        {
            (self.report)(Finding::Start(bounds.start));
            summary = checkpoints.into_iter().next().map(|(newest, _)| newest.summary);
            if summary.is_none() {
                (self.report)(Finding::Rebuildable(&names::checkpoint(path, 0)));
            }
        }
        let bounds = identity.map(|(_, bounds)| bounds).unwrap_or_default();

        let listed = self.files.list(path).await;
        let listed = self.note(listed).unwrap_or_default();
        let mut bases = names::record_bases(&listed);
        let recorded = summary.iter().flat_map(Summary::segments);
        bases.extend(recorded.filter(|segment| !segment.is_empty()).map(|segment| segment.base));
        // After a crash, the last swap's segment may yet have to take its name.
        let cleaned = dir.cleaned(bounds.swaps);
        let is_waiting = listed.iter().any(|name| cleaned.path().ends_with(name));
        let waiting =
            bounds.last_swap.as_ref().filter(|_| is_waiting).map(|swap| swap.segment.base);
        bases.extend(waiting);
        bases.retain(|&base| !bounds.is_void(base));
        let mut next = None;
        for &base in &bases {
            let records = if waiting == Some(base) { cleaned.clone() } else { dir.records(base) };
            (self.report)(Finding::Segment(records.path()));
            let is_synced = summary.as_ref().is_none_or(|summary| base <= summary.end());
            if let Some(due) = next.filter(|&due| due != base && is_synced) {
                let cause = format!("it starts at offset {base}, where {due} was due");
                self.note::<()>(Err(Error::damaged(records.path(), BytePosition(0), cause)));
            }
            let gaps_until = bounds.gaps_until(base, bases.range(base + 1..).next().copied());
            let outcome = self.segment(&dir, records, base, gaps_until, summary.as_ref()).await;
            next = self.note(outcome).flatten();
        }
    }

    /// Gives the offset after the segment, unless damage hides it.
    async fn segment(
        &mut self,
        dir: &PartitionDir,
        records: Handle,
        base: Offset,
        gaps_until: Option<Offset>,
        summary: Option<&Summary>,
    ) -> Result<Option<Offset>> {
        let recorded = summary.map(|summary| summary.segment(base)).filter(|s| s.base == base);
        let synced = recorded.map_or(BytePosition(0), |segment| segment.size);
        let size = BytePosition(records.size().await?.unwrap_or(0));
        let mut scanner = Scanner::from_start(records.clone(), base, size.max(synced));
        scanner.gaps_until = gaps_until;
        let (mut next, mut digest) = (Some(base), Some(Digest::default()));
        loop {
            let is_synced = scanner.position() < synced;
            match scanner.next().await {
                Ok(None) => break,
                Ok(Some((position, header, bytes))) => {
                    let history = summary.and_then(|summary| summary.epochs.at(header.base_offset));
                    if is_synced && history != Some(header.leader_epoch) {
                        let cause =
                            format!("epoch {} is not this batch's own", header.leader_epoch);
                        self.note::<()>(Err(Error::damaged(records.path(), position, cause)));
                    }
                    let batch = Batch::parse(&bytes).expect("the scanner has checked it");
                    (self.report)(Finding::Batch(position, batch));
                    next = Some(header.next_offset());
                    if let Some(digest) = digest.as_mut().filter(|_| is_synced) {
                        digest.add(&header);
                    }
                }
                Err(Error::Damaged { .. }) if !is_synced && scanner.at_padding() => break,
                Err(damage @ Error::Damaged { .. }) if !is_synced && summary.is_some() => {
                    (self.report)(Finding::TornTail(damage));
                    break;
                }
                Err(damage @ Error::Damaged { .. }) => {
                    (self.report)(Finding::Damage(damage));
                    scanner.skip_damage().await?;
                    (next, digest) = (None, None);
                }
                Err(error) => return Err(error),
            }
        }
        if recorded.zip(digest).is_some_and(|(segment, digest)| segment.digest != digest) {
            return Err(Error::damaged(records.path(), BytePosition(0), Digest::MISMATCH));
        }
        for (segment, kind) in recorded.into_iter().flat_map(|s| IndexKind::ALL.map(|k| (s, k))) {
            if dir.load_index(base, kind, segment.index(kind)).await?.is_none() {
                (self.report)(Finding::Rebuildable(dir.index_file(base, kind).path()));
            }
        }
        Ok(next)
    }
}
