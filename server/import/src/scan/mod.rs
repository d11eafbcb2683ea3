//! Verifies one partition's batches, and gives them in the form that a log takes: with no gaps.
//!
//! | Found | Action |
//! |---|---|
//! | A gap that compaction has left | Empty batches stand in, under the epochs that those offsets had |
//! | Any other gap: a hole | The same, but it is a loss |
//! | After a crash, a last batch that is torn and was never synced | Cut, as Kafka would |
//! | After a crash, damage that was never synced, with data after it | The same, but it is a loss |
//! | Any other damage | Refuse |
//! | An end before what was once synced, committed or rolled | A loss. Those offsets are not used again |
//! | A transaction that is open where a loss begins | Abort it, or its producer's next marker would decide it |

mod coordinators;
mod holes;
mod outcome;

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use skidway_config::Settings;
use skidway_storage::batch::{self, Header, Marker, NO_TIMESTAMP};
use skidway_storage::{LeaderEpoch, Offset};

use self::coordinators::Coordinated;
pub(crate) use self::holes::Gap;
pub(crate) use self::outcome::{Outcome, Unfinished};
use crate::plan::{Job, id_after};
use crate::source::{Batches, Checkpoints, Epochs, Fault, Step, epochs_in};

const CHUNK_BYTES: usize = 1 << 20;

/// It takes an empty batch, and a segment, for each 2³¹ offsets.
const MAX_GAP: i64 = 1 << 40;

/// Where a batch has its leader epoch, which no CRC covers.
const EPOCH_BYTES: Range<usize> = 12..16;

pub(crate) struct Scan<'a> {
    job: &'a Job,
    /// `None` once they have ended.
    batches: Option<Batches<'a>>,
    history: Epochs,
    start: Offset,
    /// What has been given so far ends here, under this epoch.
    end: Offset,
    epoch: LeaderEpoch,
    /// Of the last batch read, for the empty ones on either side of it.
    timestamp: i64,
    /// Whether that batch is from a `.swap` file.
    follows_swap: bool,
    /// The first offset and the producer's epoch of each producer's open transaction.
    open: BTreeMap<i64, (Offset, i16)>,
    /// The base and the greatest timestamp of the first segment with records.
    oldest: Option<(Offset, i64)>,
    /// The first offset that is in a hole, and how many are.
    holes: Option<(Offset, i64)>,
    coordinated: Option<Coordinated>,
    outcome: Outcome,
}

impl<'a> Scan<'a> {
    pub(crate) fn new(job: &'a Job) -> Result<Self> {
        let (replica, start) = (&job.replica, job.replica.start());
        Ok(Self {
            job,
            batches: Some(Batches::new(&replica.segments, start)),
            history: replica.dir.as_deref().map(epochs_in).transpose()?.unwrap_or_default(),
            start,
            end: start,
            epoch: LeaderEpoch(0),
            timestamp: NO_TIMESTAMP,
            follows_swap: false,
            open: BTreeMap::new(),
            oldest: None,
            holes: None,
            coordinated: Coordinated::for_topic(&job.topic.name),
            outcome: Outcome::default(),
        })
    }

    /// Of the replica's [bytes](crate::plan::Replica::bytes).
    pub(crate) fn bytes_read(&self) -> u64 {
        self.batches.as_ref().map_or(self.job.replica.bytes(), Batches::bytes_read)
    }

    /// Puts the next batches in place of what `chunk` has. False if there are none. The first
    /// begins at the log's start, or holds it.
    pub(crate) fn fill(&mut self, chunk: &mut Vec<u8>) -> Result<bool> {
        chunk.clear();
        while chunk.len() < CHUNK_BYTES
            && let Some(mut batches) = self.batches.take()
        {
            match batches.next()? {
                Step::Batch(header) => {
                    self.add(&batches, header, chunk)?;
                    self.batches = Some(batches);
                }
                Step::Fault(fault) => {
                    self.cut(&fault, batches.end())?;
                    self.conclude(batches.end(), !fault.is_last, chunk)?;
                }
                Step::End => self.conclude(batches.end(), false, chunk)?,
            }
        }
        Ok(!chunk.is_empty())
    }

    pub(crate) fn finish(mut self, settings: &Settings) -> Outcome {
        let (name, outcome) = (&self.job.name, &mut self.outcome);
        if let Some((first, count)) = self.holes {
            outcome.notes.lose(format!(
                "{name} has no records for {count} of its offsets, the first being {first}, and \
                 Kafka has no record of compacting them. A segment is missing or cut short."
            ));
        }
        outcome.end = self.end;
        outcome.oldest_ms = self.oldest.map(|(_, at)| at).filter(|&at| at >= 0);
        outcome.open = self.open.into_iter().map(|(id, (first, _))| (id, first)).collect();
        if let Some(coordinated) = self.coordinated {
            coordinated.finish(settings, outcome);
        }
        self.outcome
    }

    fn add(&mut self, batches: &Batches<'_>, header: Header, chunk: &mut Vec<u8>) -> Result<()> {
        let (batch, base) = (batches.batch(), header.base_offset);
        // A broker from before KIP-101 left it at -1.
        let epoch = match header.leader_epoch {
            LeaderEpoch(..0) => self.recorded_epoch(base, self.job.epoch),
            epoch => epoch,
        };
        ensure!(
            epoch <= self.job.epoch || self.job.replica.was_clean,
            "offset {base} has leader epoch {epoch}, and Kafka's metadata ends at {}; after a crash \
             a broker's metadata may be behind, so give --from for a controller's too",
            self.job.epoch
        );
        if !(self.epoch..=self.job.epoch).contains(&epoch) {
            let (least, most) = (self.epoch, self.job.epoch);
            let cause = format!(
                "a batch has leader epoch {epoch}, after one with {least} and where Kafka's \
                 metadata has {most}"
            );
            bail!("{}", batches.fault(cause));
        }

        let segment = batches.segment();
        self.timestamp = header.max_timestamp;
        self.cross_gap(base, segment.base, epoch, chunk)?;
        self.follows_swap = segment.is_swap;

        let (mut due, mut is_in_order, mut replayed) = (base, true, Ok(()));
        let walked = batch.for_each_record(|record| {
            is_in_order &= (due..header.next_offset()).contains(&record.offset);
            due = Offset(record.offset.0.saturating_add(1));
            if record.offset >= self.start && !header.is_control() {
                self.outcome.records += 1;
                if let Some(coordinated) = self.coordinated.as_mut().filter(|_| replayed.is_ok()) {
                    replayed = coordinated.replay(&header, &record);
                }
            }
        });
        if let Err(cause) = walked {
            bail!("{}", batches.fault(cause));
        }
        ensure!(is_in_order, "{}", batches.fault("a record's offset is out of its place"));
        replayed?;
        self.track_transaction(&header, Marker::of(&header, batch.bytes()));

        let at = chunk.len();
        chunk.extend_from_slice(batch.bytes());
        chunk[at..][EPOCH_BYTES].copy_from_slice(&epoch.0.to_be_bytes());
        (self.end, self.epoch) = (header.next_offset(), epoch);

        let (oldest, latest) = self.oldest.get_or_insert((segment.base, header.max_timestamp));
        if *oldest == segment.base {
            *latest = header.max_timestamp.max(*latest);
        }
        self.outcome.bytes += header.size as u64;
        Ok(())
    }

    fn track_transaction(&mut self, header: &Header, marker: Option<Marker>) {
        let id = header.producer_id;
        self.outcome.producers_before = self.outcome.producers_before.max(id_after(id));
        if let Some(marker) = marker {
            self.open.remove(&id);
            self.coordinated.iter_mut().for_each(|it| it.end_transaction(id, marker.commits));
        } else if header.is_transactional() && header.has_producer() && !header.is_control() {
            self.open.entry(id).or_insert((header.base_offset, 0)).1 = header.producer_epoch;
        }
    }

    /// `end` is that of the batches before the fault.
    fn cut(&mut self, fault: &Fault, end: Offset) -> Result<()> {
        let (name, replica) = (&self.job.name, &self.job.replica);
        ensure!(!replica.was_clean && end >= replica.checkpoints.recovery_point, "{fault}");
        let notes = &mut self.outcome.notes;
        match fault.is_last {
            true => notes.leave(format!("A torn write at offset {end} of {name}: {fault}.")),
            false => {
                notes.lose(format!("{name} is cut at offset {end}, with data after it: {fault}."))
            }
        }
        Ok(())
    }

    /// `end` is that of the files, which may be past their last batch.
    fn conclude(&mut self, end: Offset, drops_data: bool, chunk: &mut Vec<u8>) -> Result<()> {
        let (Job { name, replica, epoch, .. }, end) = (self.job, end.max(self.start));
        self.cross_gap(end, end, *epoch, chunk)?;
        let Checkpoints { high_watermark, recovery_point, .. } = replica.checkpoints;
        let promised =
            high_watermark.max(recovery_point).max(replica.last_base()).max(replica.rivals_end);
        if end < promised {
            let text =
                format!("{name} ends at offset {end}, but Kafka once had it up to {promised}.");
            self.outcome.notes.lose(text);
        }
        if drops_data || end < promised || replica.missing.range(end..).next().is_some() {
            self.abort_open(*epoch, chunk);
        }
        if replica.has_peers {
            self.outcome.uncommitted = (end - high_watermark.max(self.start)).max(0);
        }
        self.fill_gap(promised, *epoch, chunk)
    }

    /// Goes on to `until`, in the segment at `segment_base`, with no epoch above `most`.
    fn cross_gap(
        &mut self,
        until: Offset,
        segment_base: Offset,
        most: LeaderEpoch,
        chunk: &mut Vec<u8>,
    ) -> Result<()> {
        let gap = Gap { offsets: self.end..until, segment_base, follows_swap: self.follows_swap };
        if let Some(Range { start, end }) =
            gap.hole(&self.job.replica, self.job.settings.compaction.is_some())
        {
            self.holes.get_or_insert((start, 0)).1 += end - start;
            ensure!(
                self.open.len() as i64 <= until - start,
                "offsets {start} to {} are missing, and may have ended any of {} transactions, \
                 which is too many to abort there; import another broker's copy, or skip the topic",
                end + -1,
                self.open.len()
            );
            self.fill_gap(start, most, chunk)?;
            self.abort_open(most, chunk);
        }
        self.fill_gap(until, most, chunk)
    }

    /// Each takes an offset for its marker.
    fn abort_open(&mut self, most: LeaderEpoch, chunk: &mut Vec<u8>) {
        let marker = Marker { commits: false, coordinator_epoch: 0 };
        for (id, (first, producer_epoch)) in std::mem::take(&mut self.open) {
            self.outcome.notes.lose(format!(
                "The transaction of producer {id} from offset {first} of {} is aborted at {}, since \
                 its outcome may be among what is lost.",
                self.job.name, self.end
            ));
            self.epoch = self.recorded_epoch(self.end, most);
            marker.batch(id, producer_epoch, self.timestamp).write_to(chunk, self.end, self.epoch);
            self.end = self.end + 1;
            self.coordinated.iter_mut().for_each(|it| it.end_transaction(id, false));
        }
    }

    /// With no epoch above `most`.
    fn fill_gap(&mut self, until: Offset, most: LeaderEpoch, chunk: &mut Vec<u8>) -> Result<()> {
        let from = self.end;
        ensure!(
            until - from <= MAX_GAP,
            "it skips from offset {from} to {until}, which is too far"
        );
        while self.end < until {
            self.epoch = self.recorded_epoch(self.end, most);
            let next_epoch = self.history.get(self.epochs_begun(self.end));
            let end = next_epoch.map_or(until, |&(_, start)| start.min(until));
            chunk.extend(batch::fillers(self.end..end, self.epoch, self.timestamp).flatten());
            self.end = end;
        }
        Ok(())
    }

    /// What Kafka's history has for `offset`, as far as the batches around it allow.
    fn recorded_epoch(&self, offset: Offset, most: LeaderEpoch) -> LeaderEpoch {
        let recorded = self.history[..self.epochs_begun(offset)].last();
        recorded.map_or(self.epoch, |&(epoch, _)| epoch.clamp(self.epoch, most))
    }

    fn epochs_begun(&self, offset: Offset) -> usize {
        self.history.partition_point(|&(_, start)| start <= offset)
    }
}
