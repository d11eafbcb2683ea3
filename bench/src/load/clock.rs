//! One run's time, which all its threads share.

use std::time::{Duration, Instant};

/// Since the run began.
pub(super) type Micros = u64;

pub(super) const NEVER: Micros = Micros::MAX;

#[derive(Clone, Copy, Debug)]
pub(super) struct Clock(Instant);

impl Clock {
    pub(super) fn start() -> Self {
        Self(Instant::now())
    }

    pub(super) fn now(self) -> Micros {
        micros(self.0.elapsed())
    }
}

pub(super) fn micros(duration: Duration) -> Micros {
    duration.as_micros() as Micros
}
