//! Times one request's batches on the cores that they are sent to.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::{Stage, Stages};

pub(crate) struct Passage {
    sent: Instant,
    /// Of the core that finished last, and when it did.
    last: Mutex<Option<(Stages, Instant)>>,
}

impl Passage {
    pub(crate) fn begin() -> Arc<Self> {
        Arc::new(Self { sent: Instant::now(), last: Mutex::default() })
    }

    pub(crate) fn age(&self) -> Duration {
        self.sent.elapsed()
    }

    /// Call it on having the answers. The way back counts only from when they were `awaited`.
    pub(crate) fn end(&self, awaited: Instant) -> Stages {
        let last = *self.last.lock().unwrap_or_else(PoisonError::into_inner);
        last.map_or_else(Stages::default, |(mut stages, finished)| {
            stages[Stage::Hop] += finished.max(awaited).elapsed();
            stages
        })
    }

    pub(crate) fn finish(&self, stages: Stages) {
        *self.last.lock().unwrap_or_else(PoisonError::into_inner) = Some((stages, Instant::now()));
    }
}
