//! When to try again, and when to give up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::Failure;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(320);

/// A flag that cuts every wait short with [`Failure::Interrupted`], such as a signal may set.
#[derive(Clone, Debug, Default)]
pub struct Stop(pub Arc<AtomicBool>);

impl Stop {
    /// How often to look at it while waiting.
    pub const CHECK_INTERVAL: Duration = Duration::from_millis(100);

    pub fn check(&self) -> Result<(), Failure> {
        if self.0.load(Ordering::Relaxed) { Err(Failure::Interrupted) } else { Ok(()) }
    }
}

/// Ever longer pauses between attempts, until a deadline.
#[derive(Debug)]
pub struct Backoff {
    started: Instant,
    timeout: Duration,
    pause: Duration,
    stop: Stop,
}

impl Backoff {
    pub(super) fn new(timeout: Duration, stop: Stop) -> Self {
        Self { started: Instant::now(), timeout, pause: FIRST_PAUSE, stop }
    }

    /// Waits until the next attempt is due, or returns `failure` if the time is up.
    pub fn pause(&mut self, failure: Failure) -> Result<(), Failure> {
        if self.started.elapsed() >= self.timeout {
            return Err(failure);
        }
        thread::sleep(self.pause);
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        self.stop.check()
    }
}
