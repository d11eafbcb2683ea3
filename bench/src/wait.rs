//! Every wait goes through here, so that a signal unwinds the program as an error does: its
//! processes are stopped and its directories removed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on, SIGINT and SIGTERM fail every wait and no longer end the program.
pub fn catch_signals() -> Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
    }
    Ok(())
}

pub(crate) fn interrupted() -> bool {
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

pub(crate) fn pause(duration: Duration) -> Result<()> {
    let started = Instant::now();
    until("a pause to end", Duration::MAX, || Ok((started.elapsed() >= duration).then_some(())))
}
