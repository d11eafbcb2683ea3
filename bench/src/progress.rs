//! Shows on standard error what is running, and keeps a line for each result.

use std::io::{self, Write};

use bytesize::ByteSize;
use indicatif::{ProgressBar, ProgressStyle};

use crate::load::Observer;
use crate::results::{Trial, ms_at};

/// The live line appears only on a terminal.
pub struct Progress(ProgressBar);

impl Default for Progress {
    fn default() -> Self {
        Self::new()
    }
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{elapsed:>4} {prefix}: {wide_msg}");
        Self(ProgressBar::no_length().with_style(style.expect("the template is well formed")))
    }

    pub fn begin(&self, task: String) {
        self.0.set_prefix(task);
        self.0.set_message("");
    }

    pub fn show(&self, line: &str) {
        self.0.set_message(line.to_owned());
    }

    pub(crate) fn keep(&self, trial: &Trial) {
        let outcome = &trial.outcome;
        let bytes = outcome.produced.bytes as f64;
        let speed = ByteSize((bytes / outcome.elapsed.as_secs_f64()) as u64);
        let p99_ms = ms_at(&outcome.ack.total, 0.99);
        let cpu = trial.usage.map(|usage| usage.cpu.div_duration_f64(outcome.elapsed) * 100.0);
        let cpu = cpu.map(|percent| format!(", broker CPU {percent:.0}%")).unwrap_or_default();
        let removed = outcome.removed_share.map(|share| format!(", {:.0}% removed", share * 100.0));
        self.note(&format!("{speed}/s, p99 {p99_ms:.2} ms{cpu}{}", removed.unwrap_or_default()));
    }

    /// A line that stays.
    pub fn note(&self, result: &str) {
        let task = self.0.prefix();
        self.0.suspend(|| say(&format!("{task}: {result}")));
    }
}

/// A closed terminal or pipe must not end the program before it has cleaned up.
pub fn say(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

impl Observer for Progress {
    fn progress(&mut self, line: &str) {
        self.show(line);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
