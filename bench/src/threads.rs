//! Waiting for a thread.

use std::panic::resume_unwind;
use std::thread::ScopedJoinHandle;

/// Passes a panic on.
pub(crate) fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}
