//! Every wait goes through here, so that a signal unwinds the program as an error does: its
//! processes are stopped and its directories removed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::proc;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on, SIGINT, SIGTERM and SIGHUP fail every wait and no longer end the program.
pub fn catch_signals() -> Result<()> {
    // As under nohup.
    let ignored = proc::labelled("/proc/self/status", "SigIgn").unwrap_or_default();
    let ignores_hang_up =
        u64::from_str_radix(&ignored, 16).is_ok_and(|it| it & 1 << (SIGHUP - 1) != 0);
    for signal in [SIGINT, SIGTERM].into_iter().chain((!ignores_hang_up).then_some(SIGHUP)) {
        signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
    }
    Ok(())
}

/// Has the effect of a signal.
pub fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Calls `check` until it gives a value. `what` completes "waiting for".
pub fn until<T>(
    what: &str,
    patience: Duration,
    mut check: impl FnMut() -> Result<Option<T>>,
) -> Result<T> {
    let started = Instant::now();
    loop {
        ensure!(!interrupted(), "interrupted");
        if let Some(value) = check()? {
            return Ok(value);
        }
        let waited = started.elapsed();
        ensure!(waited < patience, "gave up waiting for {what} after {patience:?}");
        // Short waits are timed to the millisecond; long ones disturb nothing.
        thread::sleep((waited / 50).clamp(Duration::from_millis(1), Duration::from_millis(100)));
    }
}

pub fn pause(duration: Duration) -> Result<()> {
    let started = Instant::now();
    until("a pause to end", Duration::MAX, || Ok((started.elapsed() >= duration).then_some(())))
}
