//! A clock that stands still while the process does.
//!
//! A node that was paused or starved could hear nobody, so that time is nobody's silence. The clock
//! must be read more often than `longest_step` to keep time.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

pub(crate) struct Clock {
    longest_step: Duration,
    last_reading: Mutex<(Instant, Duration)>,
}

impl Clock {
    pub(crate) fn new(longest_step: Duration) -> Self {
        Self { longest_step, last_reading: Mutex::new((Instant::now(), Duration::ZERO)) }
    }

    /// Since the clock was made.
    pub(crate) fn now(&self) -> Duration {
        let mut last = self.last_reading.lock().unwrap_or_else(PoisonError::into_inner);
        let instant = Instant::now();
        *last = (instant, last.1 + (instant - last.0).min(self.longest_step));
        last.1
    }

    pub(crate) fn now_ms(&self) -> u64 {
        self.now().as_millis() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_pause_counts_as_one_step() {
        let clock = Clock::new(Duration::from_millis(200));
        tokio::time::advance(Duration::from_millis(150)).await;
        assert_eq!(clock.now_ms(), 150);
        tokio::time::advance(Duration::from_secs(60)).await;
        assert_eq!(clock.now_ms(), 350);
    }
}
