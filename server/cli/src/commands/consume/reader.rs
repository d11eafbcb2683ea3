//! Where the consumer is in each partition, and fetching from there.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use kafka_protocol::ResponseError::OffsetOutOfRange;
use skidway_client::cluster::{Backoff, Fetched, Isolation, Offsets};
use skidway_client::request::{EARLIEST, LATEST};
use skidway_client::{Cluster, TopicPartition};

use crate::commands::{offsets, output};

/// Short, because a leader with nothing to send holds up the next fetch from all the others.
const WAIT: Duration = Duration::from_millis(200);

pub(super) struct Reader {
    /// The next offset to print in each partition.
    pub(super) positions: Offsets,
    /// [`EARLIEST`] or [`LATEST`]: where to go with no position, or one past the end.
    pub(super) fallback: i64,
    isolation: Isolation,
    /// Of the partitions whose last fetch succeeded.
    ends: Offsets,
    /// Whether the last fetch brought batches.
    is_flowing: bool,
    round: usize,
    /// Runs for as long as every fetch fails in some partition.
    trouble: Option<Backoff>,
}

impl Reader {
    pub(super) fn new(isolation: Isolation, fallback: i64) -> Self {
        let (positions, ends) = (Offsets::new(), Offsets::new());
        Self { positions, fallback, isolation, ends, is_flowing: false, round: 0, trouble: None }
    }

    pub(super) fn clear(&mut self) {
        *self = Self::new(self.isolation, self.fallback);
    }

    /// Adds partitions, at [`EARLIEST`] or [`LATEST`].
    pub(super) fn start(
        &mut self,
        cluster: &mut Cluster,
        partitions: Vec<TopicPartition>,
        at: i64,
    ) -> Result<()> {
        self.positions.extend(offsets::at(cluster, &partitions, at, self.isolation)?);
        Ok(())
    }

    /// A partition that is not known to have been read to its end.
    pub(super) fn unfinished(&self) -> Option<&TopicPartition> {
        let mut positions = self.positions.iter();
        Some(positions.find(|(it, at)| self.ends.get(it).is_none_or(|end| end > at))?.0)
    }

    pub(super) fn fetch(
        &mut self,
        cluster: &mut Cluster,
    ) -> Result<Vec<(TopicPartition, Fetched)>> {
        if self.positions.is_empty() {
            thread::sleep(WAIT);
        }
        let is_catching_up = self.is_flowing && self.unfinished().is_some();
        let wait = if is_catching_up { Duration::ZERO } else { WAIT };
        self.round += 1;
        self.ends.clear();

        let (mut all, mut strayed, mut failed) = (Vec::new(), Vec::new(), None);
        let cannot_read = |partition| format!("cannot read {partition}");
        for (partition, answer) in cluster.fetch(&self.positions, self.isolation, wait, self.round)
        {
            match answer {
                Ok(fetched) => {
                    self.ends.insert(partition.clone(), fetched.end_offset);
                    all.push((partition, fetched));
                }
                Err(failure) if failure.is(OffsetOutOfRange) => strayed.push(partition),
                Err(failure) if failure.is_transient() => failed = Some((partition, failure)),
                Err(failure) => return Err(failure).context(cannot_read(partition)),
            }
        }
        if let Some(partition) = self.bring_back(cluster, &strayed)? {
            failed = Some((partition, OffsetOutOfRange.into()));
        }
        match failed {
            Some((partition, failure)) => {
                let trouble = self.trouble.get_or_insert_with(|| cluster.backoff());
                trouble.pause(failure).context(cannot_read(partition))?;
            }
            None => self.trouble = None,
        }
        self.is_flowing = all.iter().any(|(_, fetched)| !fetched.batches.is_empty());
        Ok(all)
    }

    /// Moves positions that lie outside their logs. Returns a partition whose position does not.
    fn bring_back(
        &mut self,
        cluster: &mut Cluster,
        strayed: &[TopicPartition],
    ) -> Result<Option<TopicPartition>> {
        let starts = offsets::at(cluster, strayed, EARLIEST, self.isolation)?;
        let ends = offsets::at(cluster, strayed, LATEST, self.isolation)?;
        let mut unexplained = None;
        for partition in strayed {
            let (at, start, end) = (self.positions[partition], starts[partition], ends[partition]);
            let (next, what) = if at < start {
                (start, "has been deleted from")
            } else if at > end {
                (if self.fallback == EARLIEST { start } else { end }, "is past the end of")
            } else {
                unexplained = Some(partition.clone());
                continue;
            };
            output::warn(format!("offset {at} {what} {partition}; going on from {next}"));
            self.positions.insert(partition.clone(), next);
        }
        Ok(unexplained)
    }
}
