//! Transparent huge pages, for a broker that is at work and within its budget.
//!
//! The cache is walked from end to end, so with small pages most of its accesses miss the TLB.
//! But each thread's first allocations take a huge page apiece, which doubles an idle broker's
//! memory. So they are off until some core has appended enough to be worth it.

use std::sync::{Mutex, PoisonError};

use rustix::thread::disable_transparent_huge_pages;

const WORTH_IT_BYTES: u64 = 16 << 20;

struct Reasons {
    is_idle: bool,
    is_tight: bool,
}

/// Call it first in `main`: even reading the settings would take two.
pub fn hold_back_huge_pages() {
    reconsider(|reasons| reasons.is_idle = true);
}

/// `before` and `after` are all that a core had appended, either side of a request.
pub(crate) fn allow_if_worth_it(before: u64, after: u64) {
    if (before..after).contains(&WORTH_IT_BYTES) {
        reconsider(|reasons| reasons.is_idle = false);
    }
}

/// Keeps huge pages off while memory is tight: each is resident whole, however little of it is used.
pub fn set_memory_tight(is_tight: bool) {
    reconsider(|reasons| reasons.is_tight = is_tight);
}

fn reconsider(change: impl FnOnce(&mut Reasons)) {
    static REASONS: Mutex<Reasons> = Mutex::new(Reasons { is_idle: true, is_tight: false });
    let mut reasons = REASONS.lock().unwrap_or_else(PoisonError::into_inner);
    change(&mut reasons);
    // A failure changes nothing but speed.
    disable_transparent_huge_pages(reasons.is_idle || reasons.is_tight).ok();
}
