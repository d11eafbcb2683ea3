//! Finds offsets by time, in the store and then locally.
//!
//! The metadata has each segment's greatest timestamp and an index each block's, so a look-up
//! downloads one block, or none if the answer is local.

use std::ops::ControlFlow;
use std::time::Instant;

use skidway_cluster::RemoteSegment;
use skidway_storage::batch::{Batch, Malformed, NO_TIMESTAMP};
use skidway_storage::{Found, Offset};

use crate::index::Index;
use crate::load::Source;
use crate::{Error, WholeLog};

impl WholeLog {
    /// As [`skidway_storage::Log::first_at_or_after`]. It waits for the store until `deadline`.
    pub async fn first_at_or_after(
        &self,
        timestamp: i64,
        deadline: Instant,
    ) -> Result<Option<Found>, Error> {
        loop {
            let (start, local_start) = (self.start_offset(), self.log.start_offset());
            let remote = self.remote().unwrap_or_default();
            let segments =
                remote.segments_from(start.0).take_while(|it| it.name.start < local_start.0);
            for segment in
                segments.filter(|it| start < local_start && it.max_timestamp >= timestamp)
            {
                if let Some(found) = self.search(segment, start, timestamp, deadline).await? {
                    return Ok(Some(found));
                }
            }
            self.check_whole()?;
            let found = self.log.first_at_or_after(timestamp).await?;
            // The local search passes over whatever was released meanwhile.
            if self.log.start_offset() == local_start || self.remote().is_none() {
                return Ok(found);
            }
        }
    }

    /// As [`skidway_storage::Log::latest_by_time`].
    pub async fn latest_by_time(&self, deadline: Instant) -> Result<Option<Found>, Error> {
        self.check_whole()?;
        let local = self.log.latest_by_time().await?;
        let (start, local_start) = (self.start_offset(), self.log.start_offset());
        let Some(remote) = self.remote().filter(|_| start < local_start) else { return Ok(local) };

        let mut greatest = local.map_or(NO_TIMESTAMP, |found| found.timestamp);
        let segments = remote.segments_from(start.0).take_while(|it| it.name.start < local_start.0);
        let (cut, whole): (Vec<_>, Vec<_>) = segments.partition(|it| it.name.start <= start.0);
        greatest = whole.iter().map(|it| it.max_timestamp).fold(greatest, i64::max);
        if let Some(segment) = cut.first().filter(|it| it.max_timestamp > greatest) {
            greatest = greatest.max(self.greatest_from(segment, start, deadline).await?);
        }
        self.first_at_or_after(greatest, deadline).await
    }

    async fn search(
        &self,
        segment: &RemoteSegment,
        start: Offset,
        timestamp: i64,
        deadline: Instant,
    ) -> Result<Option<Found>, Error> {
        let (source, start) = (self.source_of(segment), start.max(Offset(segment.name.start)));
        let index = self.tiering.wait(deadline, |watch| source.index(watch)).await?;
        let places = index.place_of(start)..index.blocks.len();
        for place in places.filter(|&place| index.blocks[place].max_timestamp >= timestamp) {
            let found = self.visit(source, &index, place, start, deadline, |batch| {
                let epoch = batch.header().leader_epoch;
                Ok(match batch.first_at_or_after(start, timestamp)? {
                    Some((offset, timestamp)) => {
                        ControlFlow::Break(Found { offset, timestamp, epoch })
                    }
                    None => ControlFlow::Continue(()),
                })
            });
            if let Some(found) = found.await? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// For a segment whose own greatest timestamp may be that of a deleted record.
    async fn greatest_from(
        &self,
        segment: &RemoteSegment,
        start: Offset,
        deadline: Instant,
    ) -> Result<i64, Error> {
        let source = self.source_of(segment);
        let index = self.tiering.wait(deadline, |watch| source.index(watch)).await?;
        let place = index.place_of(start);
        let later = index.blocks.iter().skip(place + 1).map(|entry| entry.max_timestamp);
        let mut greatest = later.fold(NO_TIMESTAMP, i64::max);
        if index.blocks.get(place).is_some_and(|entry| entry.max_timestamp > greatest) {
            let raise = |batch: Batch<'_>| {
                let raised = batch.for_each_record(|record| {
                    if record.offset >= start {
                        greatest = greatest.max(record.timestamp);
                    }
                });
                raised.map(ControlFlow::<()>::Continue)
            };
            self.visit(source, &index, place, start, deadline, raise).await?;
        }
        Ok(greatest)
    }

    /// Visits one block's batches from `start` on, until one has the answer.
    async fn visit<T>(
        &self,
        source: Source<'_>,
        index: &Index,
        place: usize,
        start: Offset,
        deadline: Instant,
        mut visit: impl FnMut(Batch<'_>) -> Result<ControlFlow<T>, Malformed>,
    ) -> Result<Option<T>, Error> {
        let block = self.tiering.wait(deadline, |watch| source.block(index, place, watch)).await?;
        source.mark_spent(place);
        for (bytes, _) in block.batches_from(start) {
            let visited = Batch::parse(&bytes).and_then(&mut visit);
            if let ControlFlow::Break(found) =
                visited.map_err(|it| Error::Damaged(it.to_string()))?
            {
                return Ok(Some(found));
            }
            self.tiering.host.yield_if_needed().await;
        }
        Ok(None)
    }
}
