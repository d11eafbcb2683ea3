//! One broker held to its bounds: under pressure, with many partitions, and for a long time.

pub mod pressure;
pub mod scale;
pub mod soak;
mod verdicts;

use anyhow::{Context, Result};
use bytesize::MIB;
use rustix::process::{Resource, Rlimit, setrlimit};

const OPEN_FILES: u64 = 20_000;

/// For this program and the brokers that it starts, which cannot raise it again.
fn limit_open_files() -> Result<()> {
    let limit = Some(OPEN_FILES);
    setrlimit(Resource::Nofile, Rlimit { current: limit, maximum: limit })
        .with_context(|| format!("cannot allow {OPEN_FILES} open files; raise `ulimit -Hn`"))
}

fn mib(bytes: u64) -> f64 {
    bytes as f64 / MIB as f64
}
