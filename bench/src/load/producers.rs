//! The loop that drives every producer from one thread.
//!
//! At a fixed rate the loop is open: a record is due at its place in the schedule whatever the
//! broker is doing, and is timed from then. So a stall counts against every record that it delays.

use std::num::NonZero;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Result, ensure};
use rustix::event::{PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::clock::{Micros, NEVER, micros};
use super::link::Link;
use super::producer::Producer;
use super::record::Payloads;
use super::{Latest, Run};
use crate::wait;

/// Past this, records that are due stay in the schedule and take no memory.
const MAX_WAITING_RECORDS: usize = 4 << 20;

/// While batches linger anyway, records are taken from the schedule this often at most.
const TICK: Micros = 200;

/// How often the loop looks up when nothing happens.
const MAX_WAIT: Micros = 20_000;

/// How long after their linger the last records have to leave.
const GRACE: Micros = 2_000_000;

pub(super) struct Producers<'a> {
    run: &'a Run<'a>,
    producers: Vec<Producer<'a>>,
    payloads: Payloads,
    scratch: Vec<u8>,
}

/// Records at even intervals, which go to the producers in turn.
struct Schedule {
    start: Micros,
    rate: u64,
    taken: u64,
}

impl Schedule {
    fn next_due(&self) -> Micros {
        let (seconds, rest) = (self.taken / self.rate, self.taken % self.rate);
        self.start + seconds * 1_000_000 + rest * 1_000_000 / self.rate
    }
}

impl<'a> Producers<'a> {
    pub(super) fn connect(run: &'a Run<'a>) -> Result<Self> {
        let producers = (0..run.workload.producers).map(|index| Producer::connect(run, index));
        Ok(Self {
            run,
            producers: producers.collect::<Result<_>>()?,
            payloads: Payloads::new(run.workload),
            scratch: vec![0; 64 << 10],
        })
    }

    /// How many records each has sent to each partition.
    pub(super) fn sent(&self) -> Vec<Vec<u64>> {
        self.producers.iter().map(Producer::sent).collect()
    }

    pub(super) fn sent_records(&self) -> u64 {
        self.sent().iter().flatten().sum()
    }

    pub(super) fn take_latest(&mut self) -> Latest {
        self.producers.iter_mut().flat_map(|producer| producer.latest.drain()).collect()
    }

    /// Offers records until `is_over`, then waits for the answers. False if some never left.
    pub(super) fn offer(
        &mut self,
        rate: Option<u64>,
        mut is_over: impl FnMut() -> Result<bool>,
    ) -> Result<bool> {
        // By default a sleep may overrun by 50 microseconds.
        rustix::thread::set_current_timer_slack(NonZero::new(1))?;
        let clock = self.run.clock;
        let mut schedule = rate.map(|rate| Schedule { start: clock.now(), rate, taken: 0 });
        let mut planned = clock.now();
        while !is_over()? {
            let now = clock.now();
            let next_records = match &mut schedule {
                Some(schedule) => self.take_due(schedule, now, planned),
                None => NEVER,
            };
            planned = self.turn(rate.is_none(), next_records)?;
        }

        let ended = clock.now();
        let give_up = ended + micros(self.run.workload.linger) + GRACE;
        while clock.now() < give_up && !self.run.has_used(95) {
            let due = schedule.as_mut().map(|schedule| self.take_due(schedule, ended, NEVER));
            if due.is_none_or(|due| due > ended) && self.waiting() == 0 {
                break;
            }
            self.turn(false, NEVER)?;
        }
        let unsent: Vec<_> = self.producers.iter_mut().flat_map(Producer::abandon).collect();
        while !self.links().all(|link| link.is_idle()) {
            self.turn(false, NEVER)?;
        }

        // They would have been acknowledged no sooner than this.
        let Some(mut schedule) = schedule else { return Ok(true) };
        let kept_up = unsent.is_empty() && schedule.next_due() > ended;
        let untaken = std::iter::from_fn(|| {
            let due = schedule.next_due();
            schedule.taken += 1;
            (due <= ended).then_some(due)
        });
        self.run.acks.record(clock.now(), unsent.into_iter().chain(untaken));
        Ok(kept_up)
    }

    /// Gives the producers what is due by `now`, and tells when to do so again. The loop had
    /// `planned` to wake at some time, and any delay since then is its own fault.
    fn take_due(&mut self, schedule: &mut Schedule, now: Micros, planned: Micros) -> Micros {
        let mut room = MAX_WAITING_RECORDS - self.waiting();
        let taken = std::iter::from_fn(|| {
            let due = Some(schedule.next_due()).filter(|&due| due <= now && room > 0)?;
            let producer = (schedule.taken % self.producers.len() as u64) as usize;
            self.producers[producer].accept(due);
            (schedule.taken, room) = (schedule.taken + 1, room - 1);
            Some(due.max(planned).min(now))
        });
        self.run.own_delay.record(now, taken);
        match room {
            0 => now + TICK,
            _ => schedule.next_due().max(now + TICK.min(micros(self.run.workload.linger))),
        }
    }

    /// Sends what is due, then waits for answers until `latest`. Gives the time it planned to wake.
    fn turn(&mut self, at_full_speed: bool, latest: Micros) -> Result<Micros> {
        ensure!(!wait::interrupted(), "interrupted");
        let Run { clock, acks, sent_bytes, waited, timeout, .. } = self.run;
        let mut wake = latest;
        for producer in &mut self.producers {
            let now = clock.now();
            if at_full_speed {
                producer.fill(now);
            }
            let bytes = producer.send(now, &mut self.payloads)?;
            sent_bytes.fetch_add(bytes as u64, Relaxed);
            let may_have_more = bytes > 0 && (at_full_speed || !self.run.expects_answers());
            wake = wake.min(if may_have_more { now } else { producer.next_send() });
        }

        let before = clock.now();
        let wake = wake.clamp(before, before + MAX_WAIT);
        let events = self.poll(Duration::from_micros(wake - before))?;
        waited.fetch_add(clock.now() - before, Relaxed);

        let links = self.producers.iter_mut().flat_map(|producer| &mut producer.lanes);
        let busy = links.map(|lane| &mut lane.link).filter(|link| !link.is_idle());
        for (link, events) in busy.zip(events) {
            if events.intersects(!PollFlags::OUT) {
                link.read(&mut self.scratch)?;
            }
            if events.contains(PollFlags::OUT) {
                link.write()?;
            }
            let now = clock.now();
            while let Some(dues) = link.acknowledged(now)? {
                acks.record(now, dues);
            }
            link.ensure_answering(now, *timeout)?;
        }
        Ok(wake)
    }

    /// What happened on each link that is not idle.
    fn poll(&mut self, timeout: Duration) -> Result<Vec<PollFlags>> {
        let mut sockets: Vec<_> = self.links().filter_map(Link::interest).collect();
        match poll(&mut sockets, Some(&Timespec::try_from(timeout)?)) {
            Ok(_) | Err(Errno::INTR) => Ok(sockets.iter().map(|socket| socket.revents()).collect()),
            Err(error) => Err(error.into()),
        }
    }

    fn links(&self) -> impl Iterator<Item = &Link> {
        self.producers.iter().flat_map(|producer| &producer.lanes).map(|lane| &lane.link)
    }

    fn waiting(&self) -> usize {
        self.producers.iter().map(Producer::waiting).sum()
    }
}
