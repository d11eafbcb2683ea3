//! Copies one segment's batches to the store, and then records it.
//!
//! Each part is an object of its own, so a crash leaves nothing that a listing does not show.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use skidway_cluster::{Alteration, MAX_SEGMENT_EPOCHS, RemoteSegment, SegmentName};
use skidway_storage::batch::{Header, NO_TIMESTAMP};
use skidway_storage::{Limit, Offset, Span};

use crate::index::{Entry, Index, extend_digest};
use crate::plan::{Fate, fate};
use crate::rounds::Leader;
use crate::{Call, Error, Settings, Tiering};

/// Small, so that a producer's write never waits long behind one.
const READ: Limit = Limit { max_bytes: 256 << 10, at_least_one: true };

const PARTS_IN_FLIGHT: usize = 4;

/// Sorts batches into blocks and parts.
struct Packer {
    segment: RemoteSegment,
    index: Index,
    /// The number of the part that is being filled, its batches and their size.
    part: u32,
    batches: Vec<Bytes>,
    position: u32,
}

impl Packer {
    fn new(name: SegmentName, span: &Span, index: Index) -> Self {
        let segment = RemoteSegment {
            name,
            end: name.start,
            bytes: 0,
            max_timestamp: NO_TIMESTAMP,
            latest_ms: span.latest_ms,
            epochs: Vec::new(),
        };
        Self { segment, index, part: 0, batches: Vec::new(), position: 0 }
    }

    /// False if the segment has to end before this batch.
    fn add(&mut self, header: &Header, batch: Bytes, settings: &Settings) -> bool {
        let Self { segment, index, part, position, .. } = self;
        if segment.epochs.last().is_none_or(|&(epoch, _)| epoch != header.leader_epoch.0) {
            if segment.epochs.len() == MAX_SEGMENT_EPOCHS {
                return false;
            }
            segment.epochs.push((header.leader_epoch.0, header.base_offset.0.max(segment.end)));
        }
        // An emptied batch keeps the timestamp of records that are gone.
        let timestamp = if header.record_count > 0 { header.max_timestamp } else { NO_TIMESTAMP };
        let (end, bytes) = (header.next_offset(), batch.len() as u32);

        let has_room =
            |it: &mut Entry| it.part == *part && (it.bytes as usize) < settings.block_bytes;
        let mut entry = index.blocks.pop_if(has_room).unwrap_or(Entry {
            end,
            part: *part,
            position: *position,
            bytes: 0,
            max_timestamp: NO_TIMESTAMP,
            digest: 0,
        });
        (entry.end, entry.digest) = (end, extend_digest(entry.digest, &batch));
        entry.bytes += bytes;
        entry.max_timestamp = entry.max_timestamp.max(timestamp);
        index.blocks.push(entry);

        segment.end = end.0;
        segment.bytes += u64::from(bytes);
        segment.max_timestamp = segment.max_timestamp.max(timestamp);
        *position += bytes;
        self.batches.push(batch);
        true
    }

    /// Gives the part's number and batches, if it has at least these bytes.
    fn take_part(&mut self, least_bytes: usize) -> Option<(u32, Vec<Bytes>)> {
        (self.position as usize >= least_bytes).then(|| {
            (self.part, self.position) = (self.part + 1, 0);
            (self.part - 1, mem::take(&mut self.batches))
        })
    }
}

impl Tiering {
    pub(crate) async fn upload(
        &self,
        leader: &Leader,
        generation: u64,
        span: Span,
    ) -> Result<(), Error> {
        let (id, epoch, attempt) = (leader.id(), leader.term.epoch(), self.runtime.random());
        let start = span.offsets.start.0;
        let name = SegmentName { start, leader_epoch: epoch.0, generation, attempt };

        let mut in_flight = VecDeque::new();
        let copied = self.copy(leader, name, &span, &mut in_flight).await;
        // So that none lands after what follows has removed the others.
        for call in in_flight {
            drop(call.await);
        }
        let outcome = match copied {
            Ok(segment) => {
                self.alter(id, epoch, Alteration::Add(Arc::new(segment))).await;
                leader.check().and(Err(Error::NotRecorded))
            }
            Err(error) => Err(error),
        };
        match fate(&self.replicator.image(), id, name) {
            Fate::Recorded => {
                tracing::debug!(partition = leader.replica.name(), ?name, "uploaded a segment");
                return Ok(());
            }
            // The next leader may have swept already.
            Fate::Orphaned => drop(self.store()?.remove(self.keys()?.segment(id, name)).await),
            Fate::Undecided => {}
        }
        outcome
    }

    /// Succeeds once every object is in the cluster's store, and verified.
    async fn copy(
        &self,
        leader: &Leader,
        name: SegmentName,
        span: &Span,
        in_flight: &mut VecDeque<Call<()>>,
    ) -> Result<RemoteSegment, Error> {
        let (store, keys) = (self.store()?, self.keys()?);
        let (id, log) = (leader.id(), leader.term.log());
        let put = |(part, batches)| store.put(keys.part(id, name, part), batches);
        // First: if records are deleted meanwhile, and their aborts with them, the reads fail.
        let aborted = log.aborted(span.offsets.clone()).await?;
        let mut packer = Packer::new(name, span, Index { aborted, ..Index::default() });

        let mut paid_at = self.runtime.now();
        'reading: while packer.segment.end < span.offsets.end.0 {
            leader.check()?;
            let read = log.read(Offset(packer.segment.end), READ).await?;
            // Each read overlaps the wait for the one before, or its time would come off the rate.
            self.pause_until(paid_at).await;
            paid_at = self.throttles.copy.charge(read.bytes, self.runtime.now());
            for batch in read.batches {
                let header = Header::parse(&batch).expect("a log gives whole batches");
                if packer.segment.end >= span.offsets.end.0
                    || !packer.add(&header, batch, &self.settings)
                {
                    break 'reading;
                }
                in_flight.extend(packer.take_part(self.settings.part_bytes).map(put));
                settle(in_flight, PARTS_IN_FLIGHT - 1).await?;
            }
        }
        self.pause_until(paid_at).await;
        in_flight.extend(packer.take_part(1).map(put));
        in_flight.push_back(store.put(keys.index(id, name), vec![packer.index.encode(name)]));
        settle(in_flight, 0).await?;
        self.check_store().await?;

        let mut segment = packer.segment;
        if segment.max_timestamp >= 0 {
            segment.latest_ms = segment.max_timestamp;
        }
        Ok(segment)
    }
}

/// Waits for the oldest calls, until no more than `left` are in flight.
async fn settle(in_flight: &mut VecDeque<Call<()>>, left: usize) -> Result<(), Error> {
    while in_flight.len() > left {
        in_flight.pop_front().expect("there are some").await?;
    }
    Ok(())
}
