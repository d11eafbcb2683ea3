//! Shows on standard error what is running and how much time is left.

use std::time::{Duration, Instant};

use skidway_bench::progress::Progress;

use crate::reading::{Figure, Reading};

#[derive(Default)]
pub(crate) struct Display {
    progress: Progress,
    task: String,
    /// `None` until it can be told.
    pub(crate) ends: Option<Instant>,
}

impl Display {
    pub(crate) fn begin(&mut self, task: String) {
        self.task = task;
        self.show("");
    }

    /// A line that the next replaces, on a terminal alone.
    pub(super) fn show(&self, line: &str) {
        let left = self.ends.map(|ends| {
            let seconds = ends.saturating_duration_since(Instant::now()).as_secs();
            format!("{} left, ", humantime::format_duration(Duration::from_secs(seconds)))
        });
        self.progress.begin(left.unwrap_or_default() + &self.task);
        self.progress.show(line);
    }

    /// A line that stays.
    pub(crate) fn note(&self, line: &str) {
        self.show("");
        self.progress.note(line);
    }

    pub(super) fn keep(&self, reading: &Reading) {
        let speed = Figure::Throughput.show(reading.mib_per_second);
        self.note(&format!("{speed}, p99 {}", Figure::P99.show(reading.p99_ms)));
    }
}
