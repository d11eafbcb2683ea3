//! Replaces damaged records with another replica's.
//!
//! The segment is written afresh, from its own sound batches and the copies, and then swapped in as
//! a cleaned one is. So a crash leaves it either as it was or whole.
//!
//! What is lost may be a tombstone that the others have since erased, while its key is still here. No
//! copy can say which key. So every segment up to the damage is then replaced whole, oldest first.

use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;
use futures_lite::future;

use super::clean::transfer::{Sink, Throttle};
use super::copy::check_copy;
use super::scrub::{Step, Walk};
use super::{CopyError, Log};
use crate::batch::{Header, NO_TIMESTAMP, batches};
use crate::compaction::Draft;
use crate::files::Handle;
use crate::partition::{Bounds, Segment};
use crate::runtime::until;
use crate::{BytePosition, Error, Offset, OpenTransaction, Result};

const WRITE_BYTES: u64 = 128 << 10;

/// What another replica's log gives for one offset.
#[derive(Clone, Debug)]
pub struct Copies {
    /// Whole batches end to end, as from [`Log::read_appended`].
    pub batches: Bytes,
    /// [`Log::cleaned_before`] as it was before that read, and [`Log::erased_before`] after it.
    pub cleaned_before: Offset,
    pub erased_before: Offset,
}

/// The segment that was being repaired is as it was.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RepairError {
    #[error("no replica gave the batch at offset {0}")]
    Unavailable(Offset),
    #[error("the other replica's batch at offset {0} is not one that this log had")]
    Diverges(Offset),
    #[error("the other replica has erased tombstones from offset {0} on, whose keys may be here")]
    ErasedThere(Offset),
    #[error("the other replica may have keys from offset {0} on, whose tombstones are erased here")]
    ErasedHere(Offset),
    #[error(
        "with the other replica's batches, other transactions would be open at offset {0}: if this lasts, remove this replica's directory while the broker is stopped"
    )]
    OtherTransactions(Offset),
    #[error(transparent)]
    Copy(#[from] CopyError),
    #[error(transparent)]
    Storage(#[from] Error),
}

/// How much of a segment comes from another replica.
#[derive(Clone, Copy)]
enum Extent {
    Damaged,
    /// As did all before it, which has nothing that a tombstone before this offset deletes.
    Whole(Offset),
}

/// One segment, as it is written afresh.
struct Rewrite<'a> {
    log: &'a Log,
    /// As they were at the start.
    bounds: Bounds,
    draft: Draft,
    sink: Sink<'a>,
    /// The size of the draft when the sink last had it.
    written: BytePosition,
    /// The offset after the draft's last batch.
    end: Offset,
    /// Where the copies may bring back records that this log had compacted away.
    first_dirty: Offset,
    erased_before: Offset,
    extent: Extent,
    /// Set if a marker ends a transaction that the log has taken to go on.
    has_unheeded_marker: bool,
}

/// The new segment, and the log's bounds with it.
struct Rewritten {
    segment: Segment,
    first_dirty: Offset,
    erased_before: Offset,
    extent: Extent,
}

impl Log {
    /// Repairs each segment that has [damage](Self::damage), oldest first, while the log goes on
    /// serving. `fetch` asks another replica for the batches from an offset on, and must give up in
    /// its own time: this future may not be dropped before it ends.
    pub async fn repair(
        self: &Rc<Self>,
        mut fetch: impl AsyncFnMut(Offset) -> Option<Copies>,
    ) -> Result<(), RepairError> {
        let _in_use = self.enter().await?;
        let _reshaping = self.reshaping.lock().await;
        let mut next = Offset(0);
        while let Some(damage) = self.damage().into_iter().find(|damage| damage.end > next) {
            let offsets = self.seal(damage.start.max(next)).await?;
            next = offsets.end;
            match self.replace(offsets, Extent::Damaged, &mut fetch).await {
                Err(RepairError::ErasedThere(_)) => self.replace_all_before(next, &mut fetch).await,
                outcome => outcome.map(drop),
            }?;
            self.resume_cleaning();
        }
        Ok(())
    }

    async fn replace_all_before(
        self: &Rc<Self>,
        end: Offset,
        fetch: &mut impl AsyncFnMut(Offset) -> Option<Copies>,
    ) -> Result<(), RepairError> {
        let bases = self.state.borrow().summary.bases_covering(Offset(0)..end);
        let mut extent = Extent::Whole(Offset::MAX);
        for (&base, &next) in bases.iter().zip(bases.iter().skip(1).chain([&end])) {
            extent = self.replace(base..next, extent, fetch).await?;
        }
        Ok(())
    }

    /// Gives the extent for the next segment.
    async fn replace(
        self: &Rc<Self>,
        offsets: Range<Offset>,
        extent: Extent,
        fetch: &mut impl AsyncFnMut(Offset) -> Option<Copies>,
    ) -> Result<Extent, RepairError> {
        let file = self.dir.cleaned(self.next_swap());
        let Rewritten { segment, first_dirty, erased_before, extent } =
            match self.rewrite(&file, offsets.clone(), extent, fetch).await {
                Ok(rewritten) => rewritten,
                Err(error) => return self.discard(&file).await.map_err(From::from).and(Err(error)),
            };
        if first_dirty < self.cleaned_before() {
            self.change_bounds(|bounds| bounds.first_dirty = first_dirty).await?;
        }
        // The swap needs a file to replace, and this one may be what is missing.
        self.dir.records(offsets.start).write(BytePosition(0), Vec::new()).await?;
        self.swap(segment, offsets.end, erased_before).await?;
        let (from, until) = (offsets.start, offsets.end);
        tracing::info!(partition = self.dir.name(), dir = ?self.dir.path(), %from, %until, "repaired a segment from another replica");
        Ok(extent)
    }

    /// Gives the offsets of the segment that holds `offset`, once that takes no more appends.
    async fn seal(self: &Rc<Self>, offset: Offset) -> Result<Range<Offset>> {
        self.check_appendable()?;
        let offsets = {
            let summary = &mut self.state.borrow_mut().summary;
            if offset >= summary.active().base {
                summary.roll(summary.end());
            }
            summary.segment(offset).base..summary.end_of_segment(offset)
        };
        if offsets.end > self.state.borrow().sealed_before {
            self.checkpoint_with_swaps(0).await?;
        }
        Ok(offsets)
    }

    async fn rewrite(
        &self,
        file: &Handle,
        offsets: Range<Offset>,
        extent: Extent,
        fetch: &mut impl AsyncFnMut(Offset) -> Option<Copies>,
    ) -> Result<Rewritten, RepairError> {
        let throttle = Throttle::new(self, f64::MAX);
        let begin = || Rewrite::new(self, offsets.start, extent, Sink::new(&throttle, file));
        let (mut rewrite, mut walk) = (begin(), Walk::new(self, offsets.start));
        let lost = loop {
            if let Extent::Whole(_) = extent {
                break offsets.clone();
            }
            match walk.step().await? {
                Step::Sound { lost, header, bytes } => {
                    rewrite.copy(lost, fetch).await?;
                    rewrite.push(&header, &bytes).await?;
                }
                Step::End { lost } => break lost,
                Step::Misnumbered => {
                    rewrite = begin();
                    break offsets.clone();
                }
            }
        };
        rewrite.copy(lost, fetch).await?;
        rewrite.compare_transactions(offsets.end)?;
        Ok(rewrite.finish(offsets.end).await?)
    }
}

impl<'a> Rewrite<'a> {
    fn new(log: &'a Log, base: Offset, extent: Extent, sink: Sink<'a>) -> Self {
        let open_before = log.state.borrow().summary.open_before(base);
        let mut draft = Draft::new(base, open_before, log.settings().index_interval_bytes);
        draft.latest_ms = log.state.borrow().summary.segment(base).latest_ms();
        let (bounds, written) = (log.bounds(), BytePosition(0));
        let Bounds { first_dirty, erased_before, .. } = bounds;
        Self {
            log,
            bounds,
            draft,
            sink,
            written,
            end: base,
            first_dirty,
            erased_before,
            extent,
            has_unheeded_marker: false,
        }
    }

    async fn push(&mut self, header: &Header, bytes: &[u8]) -> Result<()> {
        if header.is_control() {
            let summary = &self.log.state.borrow().summary;
            let open = summary.segment(header.base_offset).open.of(header.producer_id);
            self.has_unheeded_marker |= open.is_some_and(|it| it.first_offset < header.base_offset);
        }
        self.draft.push(bytes);
        self.end = header.next_offset();
        if self.draft.segment.size.0 - self.written.0 >= WRITE_BYTES {
            self.written = self.draft.segment.size;
            self.sink.write(self.draft.take_blocks()).await?;
        }
        Ok(())
    }

    /// Adds the other replica's batches in `lost`, but for those that are deleted here.
    async fn copy(
        &mut self,
        lost: Range<Offset>,
        fetch: &mut impl AsyncFnMut(Offset) -> Option<Copies>,
    ) -> Result<(), RepairError> {
        // The other's first batch may begin before the log's start, though not before `lost`.
        let (mut end, mut wanted) = (lost.start, lost.start.max(self.bounds.start));
        while wanted < lost.end {
            let ended = until(&self.log.moved, || self.log.check().is_err().then_some(None));
            let copies = future::or(ended, fetch(wanted)).await;
            self.log.check()?;
            let copies = copies.ok_or(RepairError::Unavailable(wanted))?;
            self.compare_compaction(&copies, wanted..lost.end)?;
            for batch in batches(&copies.batches) {
                let batch = batch.map_err(CopyError::from)?;
                let header = check_copy(batch, end)?;
                let Header { base_offset, leader_epoch, .. } = header;
                if base_offset > end.max(wanted) && !self.may_have_gaps(&copies) {
                    return Err(CopyError::Misplaced { base_offset, end }.into());
                }
                if base_offset < lost.end && !header.is_filler() {
                    let epoch = self.log.state.borrow().summary.epochs.at(base_offset);
                    if header.next_offset() > lost.end || epoch != Some(leader_epoch) {
                        return Err(RepairError::Diverges(base_offset));
                    }
                    self.push(&header, batch.bytes()).await?;
                }
                end = header.next_offset();
                if end >= lost.end {
                    break;
                }
            }
            if end <= wanted {
                return Err(RepairError::Unavailable(wanted));
            }
            wanted = end;
        }
        Ok(())
    }

    fn may_have_gaps(&self, copies: &Copies) -> bool {
        let was_cleaned = self.bounds.first_dirty.max(copies.cleaned_before) > Offset(0);
        was_cleaned || self.log.settings().compaction.is_some()
    }

    /// Refuses to bring together a value that one log still has and the other's lack of its tombstone.
    fn compare_compaction(
        &mut self,
        copies: &Copies,
        lost: Range<Offset>,
    ) -> Result<(), RepairError> {
        let ours = &self.bounds;
        let erased_there = copies.erased_before.min(lost.end);
        let heeded_before = match &mut self.extent {
            Extent::Damaged => ours.first_dirty,
            Extent::Whole(heeded_before) => {
                // The other cleans only what has ended. Its copies would hide that a marker was missed here.
                let open = self.log.state.borrow().summary.active().open.first_offset();
                if let Some(first) = open.filter(|&first| first < copies.cleaned_before) {
                    return Err(RepairError::OtherTransactions(first));
                }
                *heeded_before = copies.cleaned_before.min(*heeded_before);
                *heeded_before
            }
        };
        if erased_there > lost.start.max(heeded_before) {
            return Err(RepairError::ErasedThere(lost.start));
        }
        if ours.erased_before > lost.start.max(copies.cleaned_before) {
            return Err(RepairError::ErasedHere(lost.start));
        }
        if erased_there > lost.start {
            self.erased_before = self.erased_before.max(erased_there);
        }
        self.first_dirty = self.first_dirty.min(lost.start.max(copies.cleaned_before));
        Ok(())
    }

    /// What the log knows of later segments rests on which transactions this one leaves open.
    fn compare_transactions(&self, end: Offset) -> Result<(), RepairError> {
        let (summary, draft) = (&self.log.state.borrow().summary, &self.draft.segment);
        let known = &summary.segment(draft.base).open;
        // Compaction may have left less of one, or nothing. But the log must know of all that is here.
        let is_known = |(id, open): (i64, OpenTransaction)| {
            known.of(id).is_some_and(|known| known.first_offset <= open.first_offset)
        };
        match draft.open.iter().all(is_known) && !self.has_unheeded_marker {
            true => Ok(()),
            false => Err(RepairError::OtherTransactions(end)),
        }
    }

    /// Like a cleaned segment, it must end with a batch.
    async fn finish(mut self, end: Offset) -> Result<Rewritten> {
        if self.end < end {
            let epoch = self.log.state.borrow().summary.epochs.at(end + -1).unwrap_or_default();
            self.draft.push(&Header::filler(end + -1..end, epoch, NO_TIMESTAMP).encode());
        }
        let (segment, rest) = self.draft.finish();
        self.sink.write(rest).await?;
        self.sink.finish().await?;
        let Self { first_dirty, erased_before, extent, .. } = self;
        Ok(Rewritten { segment, first_dirty, erased_before, extent })
    }
}
