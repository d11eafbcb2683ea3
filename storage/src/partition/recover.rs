//! From the files that a crash left to a log that is whole and synced. Truncation is the same
//! work, with a limit. Either may be interrupted at any point, and run again.
//!
//! | Found | Meaning | Action |
//! |---|---|---|
//! | Damage after the last sync that a checkpoint or the journal records | A torn tail | Cut there, and remove later segments |
//! | Damage before it | Corruption | Keep what follows. The read that meets it fails |
//! | No usable checkpoint | Unknown | Read everything, and keep what follows any damage |
//! | The active segment ends before its checkpoint | Lost records | As above, then skip their offsets |
//! | The oldest segments' files are gone | An operator made room | Start the log after them |
//! | Files that the [`Bounds`] make void, or do not know | Interrupted retention or cleaning | Finish it, or undo it |
//!
//! Most logs have only grown since their checkpoint, so another recovery would find just the same.
//! Those serve before they are checkpointed again, which spares a start most of its syncs.

use super::{
    Bounds, Checkpoint, Expect, Heritage, Identity, Inherited, PartitionDir, Scanner, Summary,
};
use crate::batch::{Header, Marker};
use crate::disk::BLOCK_BYTES;
use crate::{BytePosition, Error, LeaderEpoch, Listed, LogSettings, Offset, Result, names};

/// Each log that is being recovered holds this much, and a core recovers over a hundred at once.
const CHUNK_BYTES: usize = 256 << 10;

pub(crate) struct Recovery<'a> {
    pub(crate) dir: &'a PartitionDir,
    pub(crate) identity: Identity,
    pub(crate) bounds: &'a Bounds,
    pub(crate) settings: &'a LogSettings,
    /// The current one, which no batch can exceed.
    pub(crate) epoch: LeaderEpoch,
    pub(crate) now_ms: i64,
}

/// A log that is whole and synced, and all that is known of it.
pub(crate) struct Recovered {
    pub(crate) identity: Identity,
    pub(crate) bounds: Bounds,
    pub(crate) checkpoint: Checkpoint,
    /// Set if records may be missing that the summary's damage does not name.
    pub(crate) is_in_doubt: bool,
    /// Set if recovery has written no checkpoint.
    pub(crate) inherited: Option<Inherited>,
}

/// Where to truncate, and the summary of the log before that.
type Cut<'a> = (Offset, &'a Summary);

type Place = (Offset, BytePosition);

const EVERYWHERE: Place = (Offset::MAX, BytePosition(0));

/// What the files hold, before any is cut.
struct Survey {
    summary: Summary,
    /// Of the newest checkpoint, usable or not.
    sequence: Option<u64>,
    /// That checkpoint, until another is saved.
    inherited: Option<Inherited>,
    /// The base of the first segment that was read.
    read_from: Offset,
    /// No batch that ends past this is kept.
    limit: Offset,
    /// A segment and a place in it. Damage before that is corruption, and after it a torn tail.
    synced: Place,
    /// The base offset of the last batch that was read.
    previous: Option<Offset>,
    /// Whether it differs from its newest checkpoint by more than sound batches in the same segment.
    has_changed: bool,
    /// The high watermark of the newest checkpoint.
    once_committed: Offset,
    is_in_doubt: bool,
}

impl Survey {
    fn was_synced(&self, position: BytePosition) -> bool {
        (self.summary.active().base, position) < self.synced
    }

    fn committed(&self) -> Offset {
        self.once_committed.min(self.summary.end())
    }

    /// Without a durable record of damage, the next recovery might take it for a torn tail.
    fn needs_checkpoint(&self) -> bool {
        self.has_changed || self.is_in_doubt || !self.summary.damage.is_empty()
    }

    fn finish(self, identity: Identity, bounds: Bounds) -> Recovered {
        let (sequence, committed) = (self.sequence.expect("it was saved"), self.committed());
        let Self { summary, is_in_doubt, inherited, .. } = self;
        let checkpoint = Checkpoint { sequence, committed, summary };
        Recovered { identity, bounds, checkpoint, is_in_doubt, inherited }
    }
}

impl Recovery<'_> {
    pub(crate) async fn recover(&self, listed: Listed) -> Result<Recovered> {
        if self.bounds.is_resetting() {
            return self.dir.finish_reset(self.identity, self.bounds, Heritage::default()).await;
        }
        let names = self.dir.tidy(self.bounds).await?;
        let mut survey = self.survey(&names, None, listed.synced).await?;
        self.cut_files(&names, &survey, listed.replayed).await?;
        if survey.needs_checkpoint() {
            self.save(self.identity, &mut survey).await?;
        }
        Ok(survey.finish(self.identity, self.bounds.clone()))
    }

    /// Drops every batch that ends past `end`, from a log that is wholly checkpointed as `whole`.
    /// Its start stays where it is, so its end goes no further back than that.
    pub(crate) async fn truncate(
        &self,
        whole: &Summary,
        end: Offset,
        renewed: Identity,
    ) -> Result<Recovered> {
        let end = end.max(self.bounds.start);
        let names = self.dir.tidy(self.bounds).await?;
        let mut survey = self.survey(&names, Some((end, whole)), EVERYWHERE).await?;
        survey.summary.recall(whole);
        let Bounds { start, mut first_segment, gaps_before, first_dirty, .. } = *self.bounds;
        let end = survey.summary.end();
        if survey.summary.active().base == start {
            first_segment = start;
            survey.summary.drop_oldest(|_| true);
        }
        let (gaps_before, first_dirty) = (gaps_before.min(end), first_dirty.min(end));
        let bounds = Bounds {
            start,
            first_segment,
            gaps_before,
            first_dirty,
            last_swap: None,
            ..*self.bounds
        };

        self.save(renewed, &mut survey).await?;
        // From here on the journal's entries and the older checkpoint are void.
        self.dir.replace_identity(renewed, &bounds).await?;
        let names = self.dir.tidy(&bounds).await?;
        self.cut_files(&names, &survey, None).await?;
        self.save(renewed, &mut survey).await?;
        Ok(survey.finish(renewed, bounds))
    }

    async fn survey(
        &self,
        names: &[String],
        limit: Option<Cut<'_>>,
        synced: Place,
    ) -> Result<Survey> {
        let dir = self.dir.path();
        let bases = Vec::from_iter(names::record_bases(names));
        let (mut survey, once_synced) = self.choose_checkpoint(&bases, limit).await?;
        survey.synced = survey.synced.max(synced);

        let read_from = survey.read_from;
        let mut later = bases.iter().copied().filter(|&base| base > read_from).peekable();
        while self.read_active(&mut survey, later.peek().copied()).await?
            && let Some(base) = later.next().filter(|&base| base < survey.limit)
        {
            let end = survey.summary.end();
            if base < end || (base > end && (base, BytePosition(0)) >= survey.synced) {
                break;
            }
            self.roll(&mut survey, base).await?;
        }
        let Bounds { start, gaps_before, .. } = *self.bounds;
        let once_synced =
            once_synced.max(if limit.is_none() { start.max(gaps_before) } else { start });
        let (end, active) = (survey.summary.end(), survey.summary.active());
        if end < once_synced {
            if limit.is_none_or(|_| once_synced > start) {
                let (from, until) = (end, once_synced);
                tracing::error!(partition = self.dir.name(), ?dir, %from, %until, "a segment is cut short, and its last records are lost");
                survey.is_in_doubt = true;
            }
            self.roll(&mut survey, once_synced).await?;
        } else if active.base < gaps_before {
            // A compacted segment takes no appends.
            self.roll(&mut survey, end).await?;
        }

        let old_start = survey.summary.start();
        survey.summary.drop_oldest(|base| bases.binary_search(&base).is_err());
        let start = survey.summary.start();
        if start > old_start {
            tracing::warn!(partition = self.dir.name(), ?dir, %old_start, %start, "the oldest segments are gone, so the log starts later");
            survey.is_in_doubt = true;
            survey.has_changed = true;
        }
        if survey.needs_checkpoint() {
            self.save_indexes(&mut survey.summary, Offset::MAX).await?;
        }
        Ok(survey)
    }

    /// Starts from the newest checkpoint that the files bear out. Also gives the end of any newer
    /// one: offsets before that were once served, and must not be given out again.
    async fn choose_checkpoint(
        &self,
        bases: &[Offset],
        truncate_to: Option<Cut<'_>>,
    ) -> Result<(Survey, Offset)> {
        let limit = truncate_to.map_or(Offset::MAX, |(end, _)| end);
        let checkpoints = self.dir.checkpoints(self.identity, self.bounds).await?;
        let newest = checkpoints.first().map(|(checkpoint, _)| checkpoint.sequence);
        let inherited = (checkpoints.first())
            .map(|(it, encoded)| Inherited { end: it.summary.end(), encoded: encoded.clone() });
        if newest.is_none() {
            tracing::warn!(partition = self.dir.name(), dir = ?self.dir.path(), "no checkpoint is intact, so the whole log is read");
        }
        let once_committed = checkpoints.first().map_or(Offset(0), |(newest, _)| newest.committed);
        let mut once_synced = Offset(0);
        let mut chosen = None;
        for (checkpoint, _) in
            checkpoints.into_iter().filter(|(found, _)| found.summary.end() <= limit)
        {
            let active = checkpoint.summary.active();
            if self.dir.records(active.base).size().await?.unwrap_or(0) >= active.size.0 {
                chosen = Some(checkpoint);
                break;
            }
            once_synced = once_synced.max(checkpoint.summary.end());
        }
        let is_current = truncate_to.is_none()
            && chosen.as_ref().is_some_and(|checkpoint| Some(checkpoint.sequence) == newest);
        let first_base = bases.first().copied().unwrap_or(self.bounds.first_segment);
        let mut summary = match (chosen, truncate_to) {
            (Some(checkpoint), _) => checkpoint.summary,
            (None, Some((end, whole))) => whole.rewound(end),
            (None, None) => Summary::starting_at(first_base),
        };
        summary.swaps = self.bounds.swaps;
        let survey = Survey {
            read_from: summary.active().base,
            summary,
            sequence: newest,
            inherited,
            limit,
            synced: if is_current { Place::default() } else { EVERYWHERE },
            previous: None,
            has_changed: !is_current,
            once_committed,
            is_in_doubt: newest.is_none(),
        };
        Ok((survey, once_synced))
    }

    /// Adds the rest of the active segment's file to the summary. False if the limit came first.
    async fn read_active(&self, survey: &mut Survey, next_base: Option<Offset>) -> Result<bool> {
        let active = survey.summary.active();
        let file = self.dir.records(active.base);
        let size = BytePosition(file.size().await?.unwrap_or(0));
        let start = (active.size, Expect::BaseOffset(survey.summary.end()));
        let mut scanner = Scanner::new(file, start, size);
        scanner.gaps_until = self.bounds.gaps_until(active.base, next_base);
        loop {
            let position = scanner.position();
            // Preallocated zeros follow the last batch, so it risks little more than it has found.
            scanner.chunk_bytes = ((position - start.0) / 4).clamp(BLOCK_BYTES, CHUNK_BYTES);
            let damage = match scanner.next().await {
                Ok(None) => return Ok(true),
                Ok(Some((_, header, _))) if header.next_offset() > survey.limit => {
                    return Ok(false);
                }
                Ok(Some((_, header, bytes))) if self.add(survey, header, &bytes, position) => {
                    continue;
                }
                Ok(Some(_)) => scanner.damaged("the batch before this has an old epoch"),
                Err(damage @ Error::Damaged { .. }) => damage,
                Err(error) => return Err(error),
            };
            let is_corruption = survey.was_synced(position);
            let is_padding = scanner.position() == position && scanner.at_padding();
            if !is_padding {
                let action = if is_corruption { "passing over" } else { "cutting a torn tail" };
                tracing::warn!(partition = self.dir.name(), %damage, "{action}");
            }
            if !is_corruption {
                return Ok(true);
            }
            survey.has_changed = true;
            scanner.chunk_bytes = CHUNK_BYTES;
            scanner.skip_damage().await?;
            // No later batch tells how many offsets it took.
            survey.is_in_doubt |= !is_padding && scanner.position() >= size;
        }
    }

    /// False for a batch that is left over from an earlier use of the space.
    ///
    /// Epochs never fall, and never pass the current one. A batch whose epoch has rotted is kept,
    /// but its epoch stays out of the history, so that a read of it fails.
    fn add(
        &self,
        survey: &mut Survey,
        mut header: Header,
        bytes: &[u8],
        position: BytePosition,
    ) -> bool {
        let latest = survey.summary.epochs.latest();
        if header.leader_epoch > self.epoch {
            header.leader_epoch = latest.unwrap_or_default();
            survey.has_changed = true;
        } else if Some(header.leader_epoch) < latest {
            if !survey.was_synced(position) {
                return false;
            }
            // Either this one has rotted, or the one before, if that stands alone in its epoch.
            survey.previous.inspect(|&previous| survey.summary.epochs.retract(previous));
            survey.has_changed = true;
        }
        if position > survey.summary.active().size {
            // Damage was passed over, which took offsets with it unless they lie in a gap.
            survey.summary.damage.add(survey.summary.end()..header.base_offset);
        }
        let marker = Marker::of(&header, bytes);
        survey.summary.add(&header, marker, position, self.settings, self.now_ms);
        survey.previous = Some(header.base_offset);
        true
    }

    async fn roll(&self, survey: &mut Survey, base: Offset) -> Result<()> {
        let sealed = survey.summary.active().base;
        survey.summary.roll(base);
        survey.has_changed = true;
        self.save_indexes(&mut survey.summary, sealed).await
    }

    /// One segment at a time, so that reading a long log takes little memory.
    async fn save_indexes(&self, summary: &mut Summary, offset: Offset) -> Result<()> {
        let segment = summary.segment(offset).clone();
        self.dir.save_indexes(&segment).await?;
        summary.segment_mut(offset).mark_saved(&segment);
        Ok(())
    }

    /// Makes the files hold the summary's batches and nothing else, durably, but for zeros after the
    /// last. It need not sync again what was [`replayed`](Listed::replayed).
    async fn cut_files(
        &self,
        names: &[String],
        survey: &Survey,
        replayed: Option<Offset>,
    ) -> Result<()> {
        let (dir, summary, mut is_dir_synced) = (self.dir, &survey.summary, replayed.is_some());
        for name in names {
            if names::parse_segment(name).is_some_and(|(base, _)| base > summary.active().base) {
                dir.files.remove_file(&dir.path().join(name)).await?;
                is_dir_synced = false;
            }
        }
        // An interrupted truncation may have sealed a compacted segment and not yet cut it.
        let follows_gaps = survey.read_from == self.bounds.gaps_before;
        for segment in summary.segments_from(survey.read_from + -i64::from(follows_gaps)) {
            let records = dir.records(segment.base);
            let is_replayed = replayed == Some(segment.base);
            // A trim also waits for the dead process's writes, which replay has done for this file.
            let may_keep_zeros =
                is_replayed && !survey.has_changed && segment.base == summary.active().base;
            if records.size().await?.is_some()
                && !(may_keep_zeros && records.is_blank_after(segment.size).await?)
            {
                records.trim(segment.size).await?;
                if is_replayed { records.sync().await? } else { records.sync_inherited().await? }
            }
            if survey.has_changed {
                dir.trim_indexes(segment).await?;
            }
        }
        if is_dir_synced { Ok(()) } else { dir.sync().await }
    }

    async fn save(&self, identity: Identity, survey: &mut Survey) -> Result<()> {
        if let Some((sequence, inherited)) = survey.sequence.zip(survey.inherited.take()) {
            self.dir.save_checkpoint(sequence, inherited.encoded).await?;
        }
        let sequence = *survey.sequence.insert(survey.sequence.map_or(0, |last| last + 1));
        let encoded = Checkpoint::encode(sequence, identity, survey.committed(), &survey.summary);
        self.dir.save_checkpoint(sequence, encoded).await
    }
}
