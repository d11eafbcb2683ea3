//! The loop that fetches, prints and commits.
//!
//! A position moves only after the records before it have been written to standard output, and
//! only positions are committed.

use std::mem;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use skidway_client::cluster::{Fetched, Offsets, Stop};
use skidway_client::request::EARLIEST;
use skidway_client::{Cluster, Failure, TopicPartition};

use super::format::Format;
use super::membership::Membership;
use super::printer::Printer;
use super::reader::Reader;
use super::visible::Visible;
use crate::commands::output::Unwritable;

/// How much text gathers before it is printed, give or take a batch.
const CHUNK_BYTES: usize = 64 << 10;

/// Where the partitions to read come from.
pub(super) enum Source {
    Partition,
    Topic(String),
    Group(Membership),
}

pub(super) struct Limits {
    /// How many more to print.
    pub(super) records: u64,
    /// How long to wait at the end of the topic for more.
    pub(super) quiet: Duration,
    /// How much longer to wait for records that a leader says it has.
    pub(super) stall: Duration,
}

pub(super) struct Consumer {
    cluster: Cluster,
    source: Source,
    reader: Reader,
    format: Format,
    limits: Limits,
    stop: Stop,
    printer: Printer,
    text: Vec<u8>,
    /// The positions once `text` is printed.
    reached: Offsets,
    last_news: Instant,
}

impl Consumer {
    pub(super) fn new(
        mut cluster: Cluster,
        source: Source,
        reader: Reader,
        format: Format,
        limits: Limits,
        stop: Stop,
    ) -> Self {
        cluster.stop_on(stop.clone());
        let (printer, text, reached) = (Printer::start(), Vec::new(), Offsets::new());
        let last_news = Instant::now();
        Self { cluster, source, reader, format, limits, stop, printer, text, reached, last_news }
    }

    pub(super) fn run(mut self) -> Result<()> {
        let outcome = self.consume().or_else(|error| match error.downcast_ref() {
            Some(Failure::Interrupted) => Ok(()),
            _ => Err(error),
        });
        let Source::Group(mut membership) = self.source else { return outcome };
        self.cluster.stop_on(Stop::default());
        let committed = match &outcome {
            // The cluster has been given its time already.
            Err(error) if error.downcast_ref().is_some_and(Failure::is_transient) => {
                return outcome;
            }
            // What lay in the pipe was never read.
            Err(error) if error.is::<Unwritable>() => Ok(()),
            _ => membership.commit_last(&mut self.cluster, &self.reader.positions),
        };
        outcome.and(committed).and(membership.leave(&mut self.cluster))
    }

    fn consume(&mut self) -> Result<()> {
        while self.limits.records > 0 {
            self.stop.check()?;
            self.find_partitions()?;
            let fetched = self.reader.fetch(&mut self.cluster)?;
            let rendered = fetched.iter().try_for_each(|(from, it)| self.render(from, it));
            // The records before a damaged batch are printed all the same.
            self.print()?;
            rendered?;

            let quiet = self.last_news.elapsed();
            match self.reader.unfinished() {
                _ if quiet < self.limits.quiet || self.must_join() => {}
                None => break,
                Some(_) if quiet - self.limits.quiet < self.limits.stall => {}
                Some(partition) => bail!("the rest of {partition} never came"),
            }
        }
        Ok(())
    }

    fn find_partitions(&mut self) -> Result<()> {
        self.keep_alive()?;
        let Self { cluster, reader, .. } = self;
        match &mut self.source {
            Source::Topic(name) => {
                let topic = cluster.topic(name).with_context(|| format!("lost topic {name:?}"))?;
                let added = topic.each_partition().skip(reader.positions.len());
                reader.start(cluster, added.collect(), EARLIEST)?;
            }
            Source::Group(membership) if membership.must_join() => {
                membership.join(cluster, reader)?;
                self.last_news = Instant::now();
            }
            Source::Group(_) | Source::Partition => {}
        }
        Ok(())
    }

    fn render(&mut self, partition: &TopicPartition, fetched: &Fetched) -> Result<()> {
        let mut visible = Visible::new(fetched, self.reader.positions[partition]);
        while self.limits.records > 0 && !self.must_join() {
            let Self { format, text, limits, .. } = self;
            let moved = visible
                .next_batch(&mut limits.records, |batch, record| {
                    format.render(text, partition, batch, record)
                })
                .with_context(|| {
                    format!("{partition} is damaged at offset {}", visible.position)
                })?;
            if !moved {
                break;
            }
            self.reached.insert(partition.clone(), visible.position);
            if self.text.len() >= CHUNK_BYTES {
                self.print()?;
                self.stop.check()?;
            }
        }
        Ok(())
    }

    /// Stays in the group for as long as that takes: the output may be a pager.
    fn print(&mut self) -> Result<()> {
        let reached = mem::take(&mut self.reached);
        if !self.text.is_empty() {
            self.printer.begin(mem::take(&mut self.text));
            while !self.printer.is_done_within(Stop::CHECK_INTERVAL)? {
                self.stop.check()?;
                self.keep_alive()?;
            }
        }
        if !reached.is_empty() {
            self.reader.positions.extend(reached);
            self.last_news = Instant::now();
        }
        Ok(())
    }

    fn keep_alive(&mut self) -> Result<()> {
        let Source::Group(membership) = &mut self.source else { return Ok(()) };
        membership.keep_alive(&mut self.cluster, &self.reader.positions)
    }

    fn must_join(&self) -> bool {
        matches!(&self.source, Source::Group(membership) if membership.must_join())
    }
}
