//! When the allocator gives freed memory back to the kernel: late, unless the broker is over its budget.
//!
//! The cache frees and takes memory all the time, and each page that goes back in between costs an
//! append a fault. But what is freed in one shape is not reused for another, so a change of load
//! would leave the old cache resident beside the new.

use std::ffi::c_long;
use std::time::{Duration, Instant};
use std::{fs, io, mem, thread};

use mimalloc::sys;
use skidway_broker::set_memory_tight;

/// The allocator's own is a second, and it multiplies either by four.
const PURGE_DELAY_MS: c_long = 15_000;

/// Its smallest page. By default it gives back only whole huge pages.
const LEAST_PURGE_KIB: c_long = 64;

/// A full cache and the program come to about the budget. Purging there would cost a busy broker its
/// huge pages, for nothing.
const TOLERATED_PERCENT: u64 = 108;

/// No broker fills its whole budget faster than this.
const QUICKEST_FILL: Duration = Duration::from_millis(250);
const SHORTEST_REST: Duration = Duration::from_millis(20);

/// A broker that stays over its budget purges this often, and after each step of growth.
const PURGE_EVERY: Duration = Duration::from_secs(1);
const LEAST_STEP_BYTES: u64 = 16 << 20;

/// Call it before starting any thread.
pub(crate) fn keep_freed_memory() {
    // SAFETY: it sets a plain value, and no other thread has started yet.
    unsafe { sys::mi_option_set_default(sys::mi_option_purge_delay, PURGE_DELAY_MS) };
}

/// Starts a thread that has freed memory given back whenever clearly more than `budget_bytes` is resident.
pub(crate) fn hold_to(budget_bytes: u64) {
    let limit_bytes = budget_bytes / 100 * TOLERATED_PERCENT;
    let warn = |error| tracing::warn!(%error, "freed memory may stay resident past the budget");
    let watcher = thread::Builder::new().name("memory".into());
    watcher.spawn(move || watch(limit_bytes).unwrap_or_else(warn)).map_or_else(warn, drop);
}

fn watch(limit_bytes: u64) -> io::Result<()> {
    let (mut last, mut was_tight) = (Purge { at: Instant::now(), left_bytes: 0 }, false);
    loop {
        let mut resident = resident_bytes()?;
        if resident > limit_bytes && last.is_outdated(resident, limit_bytes, Instant::now()) {
            purge();
            resident = resident_bytes()?;
            last = Purge { at: Instant::now(), left_bytes: resident };
        }
        let is_tight = resident > if was_tight { limit_bytes / 4 * 3 } else { limit_bytes };
        if mem::replace(&mut was_tight, is_tight) != is_tight {
            set_memory_tight(is_tight);
        }
        let unused = limit_bytes.saturating_sub(resident) as f64 / limit_bytes as f64;
        thread::sleep(QUICKEST_FILL.mul_f64(unused).max(SHORTEST_REST));
    }
}

struct Purge {
    at: Instant,
    /// What was resident afterwards.
    left_bytes: u64,
}

impl Purge {
    /// Groups and the like may keep a broker over its budget for good. A purge at every look would
    /// then take from the cache each page that it is about to reuse.
    fn is_outdated(&self, resident_bytes: u64, limit_bytes: u64, now: Instant) -> bool {
        let step = (limit_bytes / 32).max(LEAST_STEP_BYTES);
        resident_bytes >= self.left_bytes + step || now >= self.at + PURGE_EVERY
    }
}

fn purge() {
    let least = sys::mi_option_arena_purge_min_size;
    // SAFETY: options are atomic, and any thread may purge: it claims each free range first.
    unsafe {
        let usual = sys::mi_option_get(least);
        sys::mi_option_set(least, LEAST_PURGE_KIB);
        sys::mi_arenas_purge();
        sys::mi_option_set(least, usual);
    }
}

fn resident_bytes() -> io::Result<u64> {
    let sizes = fs::read_to_string("/proc/self/statm")?;
    let pages = sizes.split(' ').nth(1).and_then(|pages| pages.parse::<u64>().ok());
    Ok(pages.ok_or(io::ErrorKind::InvalidData)? * rustix::param::page_size() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    #[test]
    fn a_purge_is_repeated_only_after_growth_or_a_while() {
        let last = Purge { at: Instant::now(), left_bytes: 800 * MIB };
        let is_outdated = |mib, now| last.is_outdated(mib * MIB, 512 * MIB, now);
        assert!(!is_outdated(815, last.at));
        assert!(is_outdated(816, last.at));
        assert!(is_outdated(800, last.at + PURGE_EVERY));
    }
}
