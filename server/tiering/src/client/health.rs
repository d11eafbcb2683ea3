//! How the store has been answering.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// With the read that verifies it.
    Put,
    Get,
    List,
    Remove,
}

/// Of one operation, since the start.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    pub calls: u64,
    pub failures: u64,
    pub time: Duration,
    pub bytes: u64,
}

#[derive(Debug, Default)]
pub struct Health {
    /// By operation.
    counters: [Counters; Operation::ALL.len()],
    has_probe_failed: AtomicBool,
    probe_micros: AtomicU64,
}

#[derive(Debug, Default)]
struct Counters {
    calls: AtomicU64,
    failures: AtomicU64,
    micros: AtomicU64,
    bytes: AtomicU64,
}

impl Operation {
    pub const ALL: [Self; 4] = [Self::Put, Self::Get, Self::List, Self::Remove];

    pub fn name(self) -> &'static str {
        match self {
            Self::Put => "put",
            Self::Get => "get",
            Self::List => "list",
            Self::Remove => "remove",
        }
    }
}

impl Health {
    /// False from a probe that fails to the next that succeeds.
    pub fn is_up(&self) -> bool {
        !self.has_probe_failed.load(Relaxed)
    }

    pub fn last_probe(&self) -> Duration {
        Duration::from_micros(self.probe_micros.load(Relaxed))
    }

    pub fn counts(&self, operation: Operation) -> Counts {
        let Counters { calls, failures, micros, bytes } = &self.counters[operation as usize];
        let [calls, failures, micros, bytes] =
            [calls, failures, micros, bytes].map(|it| it.load(Relaxed));
        Counts { calls, failures, time: Duration::from_micros(micros), bytes }
    }

    pub(super) fn note_call(&self, operation: Operation, is_ok: bool, took: Duration) {
        let counters = &self.counters[operation as usize];
        counters.calls.fetch_add(1, Relaxed);
        counters.failures.fetch_add((!is_ok).into(), Relaxed);
        counters.micros.fetch_add(took.as_micros() as u64, Relaxed);
    }

    pub(super) fn note_bytes(&self, operation: Operation, bytes: usize) {
        self.counters[operation as usize].bytes.fetch_add(bytes as u64, Relaxed);
    }

    pub(super) fn note_probe(&self, is_ok: bool, took: Duration) {
        self.has_probe_failed.store(!is_ok, Relaxed);
        self.probe_micros.store(took.as_micros() as u64, Relaxed);
    }
}
