//! Clients that each send their next request as soon as the last is answered.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use hdrhistogram::Histogram;

use crate::broker::PATIENCE;
use crate::load::Observer;
use crate::results::ms_at;
use crate::rig::{Rig, Subject};
use crate::threads::join;
use crate::wait;

pub(crate) const FIGURES: [&str; 3] = ["Requests/s", "p99 ms", "Broker CPU µs per request"];

#[derive(Default)]
struct Window {
    is_open: AtomicBool,
    is_over: AtomicBool,
}

/// One client's stopwatch.
pub(crate) struct Laps<'a> {
    window: &'a Window,
    micros: Histogram<u64>,
    count: u64,
}

impl Laps<'_> {
    /// Repeats `request`, with its number from 1, until the trial is over. Gives the last number.
    pub(crate) fn run(&mut self, mut request: impl FnMut(u64) -> Result<()>) -> Result<u64> {
        while self.count == 0 || !self.window.is_over.load(Relaxed) {
            let began = Instant::now();
            self.count += 1;
            request(self.count)?;
            if self.window.is_open.load(Relaxed) {
                self.micros.record(began.elapsed().as_micros() as u64)?;
            }
        }
        Ok(self.count)
    }
}

/// Gives [`FIGURES`], and the requests sent in all. Each client has a thread and an index.
pub(crate) fn measure(
    rig: &Rig,
    subject: &Subject,
    task: &str,
    (clients, duration): (u32, Duration),
    client: impl Fn(u32, &mut Laps<'_>) -> Result<()> + Sync,
) -> Result<([f64; FIGURES.len()], u64)> {
    let (window, client) = (&Window::default(), &client);
    let run = |index| -> Result<Laps<'_>> {
        let mut laps = Laps { window, micros: Histogram::new(3)?, count: 0 };
        client(index, &mut laps).map(|()| laps)
    };
    let drive = |observer: &mut dyn Observer| {
        thread::scope(|scope| {
            let clients = Vec::from_iter((0..clients).map(|index| scope.spawn(move || run(index))));
            let elapsed = window.hold_open(observer, duration);
            window.is_over.store(true, Relaxed);
            let (mut micros, mut sent) = (Histogram::<u64>::new(3)?, 0);
            for client in clients {
                let laps = join(client)?;
                micros += laps.micros;
                sent += laps.count;
            }
            Ok((elapsed?, micros, sent))
        })
    };
    let ((elapsed, micros, sent), usages) = rig.watch(subject, task, drive)?;
    // A JVM's compilers are no part of what a request costs.
    let cpu = usages[0].cpu.saturating_sub(usages[0].compiler_cpu);
    let requests = micros.len() as f64;
    let rate = requests / elapsed.as_secs_f64();
    let p99_ms = ms_at(&micros, 0.99);
    let cpu_micros = cpu.as_secs_f64() * 1e6 / requests;
    rig.progress.note(&format!("{rate:.0}/s, p99 {p99_ms:.2} ms, {cpu_micros:.1} µs of CPU"));
    Ok(([rate, p99_ms, cpu_micros], sent))
}

impl Window {
    /// After a quarter as much warm-up, or more for a JVM. Gives how long it was open.
    fn hold_open(&self, observer: &mut dyn Observer, duration: Duration) -> Result<Duration> {
        wait::pause(duration / 4)?;
        wait::until("the warm-up to end", PATIENCE, || Ok(observer.is_warm()?.then_some(())))?;
        observer.window_opens()?;
        let opened = Instant::now();
        self.is_open.store(true, Relaxed);
        wait::pause(duration)?;
        self.is_open.store(false, Relaxed);
        let elapsed = opened.elapsed();
        observer.window_closed().map(|()| elapsed)
    }
}
