//! Shares the partitions out among threads, each of which takes one at a time, largest first.

mod writer;

use std::cmp::Reverse;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::{panic, thread};

use anyhow::{Context, Result};
use skidway_broker::runtime::block_on;
use skidway_config::Settings;

pub(crate) use self::writer::JOURNAL_BYTES;
use self::writer::{Listing, Writer};
use crate::plan::Job;
use crate::scan::{Outcome, Scan};
use crate::target::Site;
use crate::{Progress, Request};

/// More would outrun any disk, and each takes memory.
const MAX_WORKERS: usize = 8;

pub(crate) fn workers(settings: &Settings) -> usize {
    let cpus = || thread::available_parallelism().map_or(1, usize::from);
    settings.cores.unwrap_or_else(cpus).min(MAX_WORKERS)
}

pub(crate) struct Work<'a> {
    request: &'a Request<'a>,
    jobs: &'a [Job],
    /// The order in which to take them, and how many have been.
    order: Vec<usize>,
    taken: AtomicUsize,
    /// Set at the first failure, so that the other threads give up.
    has_failed: AtomicBool,
    progress: Progress<'a>,
    done_bytes: AtomicU64,
    total_bytes: u64,
}

/// One partition's [`Scan`], with its progress shown.
struct Reading<'a> {
    work: &'a Work<'a>,
    scan: Scan<'a>,
    shown_bytes: u64,
    chunk: Vec<u8>,
}

/// Another thread has failed, and has the cause.
#[derive(Debug)]
struct Abandoned;

impl std::fmt::Display for Abandoned {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("another partition has failed")
    }
}

impl<'a> Work<'a> {
    pub(crate) fn new(request: &'a Request<'a>, jobs: &'a [Job], progress: Progress<'a>) -> Self {
        let mut order = Vec::from_iter(0..jobs.len());
        order.sort_by_cached_key(|&index| Reverse(jobs[index].replica.bytes()));
        let total_bytes = jobs.iter().map(|job| job.replica.bytes()).sum();
        let (taken, has_failed, done_bytes) = Default::default();
        Self { request, jobs, order, taken, has_failed, progress, done_bytes, total_bytes }
    }

    /// Reads everything, and writes nothing. The outcomes are in the order of the jobs.
    pub(crate) fn verify(&self) -> Result<Vec<Outcome>> {
        self.on_threads(|_| {
            let verify = |(index, job)| Ok((index, about(job, self.read_through(job))?));
            self.queue().map(verify).collect()
        })
    }

    /// Afterwards every partition is whole and synced. Also tells how many already were.
    pub(crate) fn copy(&self, site: &Site<'_>) -> Result<(Vec<Outcome>, usize)> {
        let (settings, jobs, places) = (self.request.settings, self.jobs, &site.places);
        let listings =
            block_on(None, async |executor| writer::recover(executor, settings, jobs).await)??;
        let is_whole = |(job, &place): (&Job, &usize)| listings[place].contains_key(&job.name);
        let resumed = jobs.iter().zip(places).filter(|&pair| is_whole(pair)).count();
        let outcomes = self.on_threads(|core| {
            block_on(None, async |executor| {
                let (writer, mut outcomes) =
                    (Writer::open(executor, core, settings).await?, vec![]);
                for (index, job) in self.queue() {
                    let place = places[index];
                    let copied = self.copy_one(job, site, &writer, place, &listings[place]).await;
                    outcomes.push((index, about(job, copied)?));
                }
                writer.close().await.map(|()| outcomes)
            })?
        })?;
        Ok((outcomes, resumed))
    }

    async fn copy_one(
        &self,
        job: &'a Job,
        site: &Site<'_>,
        writer: &Writer,
        place: usize,
        listing: &Listing,
    ) -> Result<Outcome> {
        let outcome = match (listing.contains_key(&job.name), site.ledger.earlier.get(&job.name)) {
            (true, Some(outcome)) => {
                outcome.notes.check_losses(self.request.accepts_loss)?;
                self.advance(job.replica.bytes());
                return Ok(outcome.clone());
            }
            (true, None) => self.read_through(job)?,
            (false, _) => {
                let mut reading = self.read(job)?;
                let mut arrival = writer.begin(job, place, listing).await?;
                while let Some(chunk) = reading.next()? {
                    arrival.append(chunk).await?;
                }
                let outcome = reading.finish()?;
                arrival.finish().await?;
                outcome
            }
        };
        site.ledger.add(&job.name, &outcome).map(|()| outcome)
    }

    fn read(&self, job: &'a Job) -> Result<Reading<'_>> {
        Ok(Reading { work: self, scan: Scan::new(job)?, shown_bytes: 0, chunk: Vec::new() })
    }

    fn read_through(&self, job: &'a Job) -> Result<Outcome> {
        let mut reading = self.read(job)?;
        while reading.next()?.is_some() {}
        reading.finish()
    }

    fn queue(&self) -> impl Iterator<Item = (usize, &'a Job)> {
        let next = || self.order.get(self.taken.fetch_add(1, Relaxed));
        std::iter::from_fn(next).map(|&index| (index, &self.jobs[index]))
    }

    fn advance(&self, bytes: u64) {
        (self.progress)(self.done_bytes.fetch_add(bytes, Relaxed) + bytes, self.total_bytes);
    }

    fn on_threads(
        &self,
        worker: impl Fn(usize) -> Result<Vec<(usize, Outcome)>> + Sync,
    ) -> Result<Vec<Outcome>> {
        let run = |core| worker(core).inspect_err(|_| self.has_failed.store(true, Relaxed));
        let mut results: Vec<_> = thread::scope(|scope| {
            let cores = 0..workers(self.request.settings);
            let threads = Vec::from_iter(cores.map(|core| scope.spawn(move || run(core))));
            let joined = threads.into_iter().map(|thread| thread.join());
            joined.map(|result| result.unwrap_or_else(|it| panic::resume_unwind(it))).collect()
        });
        results.sort_by_key(|result| result.as_ref().is_err_and(|error| error.is::<Abandoned>()));
        let mut outcomes = results.into_iter().collect::<Result<Vec<_>>>()?.concat();
        outcomes.sort_by_key(|&(index, _)| index);
        Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
    }
}

impl Reading<'_> {
    fn next(&mut self) -> Result<Option<&[u8]>> {
        anyhow::ensure!(!self.work.has_failed.load(Relaxed), Abandoned);
        let has_more = self.scan.fill(&mut self.chunk)?;
        let shown = std::mem::replace(&mut self.shown_bytes, self.scan.bytes_read());
        self.work.advance(self.shown_bytes.saturating_sub(shown));
        Ok(has_more.then_some(&self.chunk))
    }

    fn finish(self) -> Result<Outcome> {
        let request = self.work.request;
        let outcome = self.scan.finish(request.settings);
        outcome.notes.check_losses(request.accepts_loss).map(|()| outcome)
    }
}

fn about<T>(job: &Job, outcome: Result<T>) -> Result<T> {
    outcome.with_context(|| format!("cannot import {}", job.name))
}
