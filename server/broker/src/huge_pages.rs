//! Transparent huge pages, for a broker that is at work.
//!
//! The cache is walked from end to end, so with small pages most of its accesses miss the TLB.
//! But each thread's first allocations take a huge page apiece, which doubles an idle broker's
//! memory. So they are off until some core has appended enough to be worth it.

use rustix::thread::disable_transparent_huge_pages;

const WORTH_IT_BYTES: u64 = 16 << 20;

/// Call it before starting any thread. Like the other call, it changes nothing but speed if it fails.
pub(crate) fn hold_back() {
    disable_transparent_huge_pages(true).ok();
}

/// `before` and `after` are all that a core had appended, either side of a request.
pub(crate) fn allow_if_worth_it(before: u64, after: u64) {
    if (before..after).contains(&WORTH_IT_BYTES) {
        disable_transparent_huge_pages(false).ok();
    }
}
