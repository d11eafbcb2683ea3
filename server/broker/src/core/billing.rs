//! Charges a core's time to the tenant that it is working for, if that has a quota of request time.
//!
//! Only the time inside a task's polls counts, so waits are free. Work that is sent to another core
//! or to a helper takes its payer along.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::time::Instant;

use skidway_security::quota::Meter;

thread_local! {
    /// Who pays for this thread, and since when.
    static PAYER: RefCell<Option<(Meter, Instant)>> = const { RefCell::new(None) };
}

pub(super) fn payer() -> Option<Meter> {
    PAYER.with_borrow(|payer| payer.as_ref().map(|(meter, _)| meter.clone()))
}

/// Charges the last payer up to now. Call it only inside [`billed`], which ends the last turn.
pub(crate) fn switch_to(payer: Option<Meter>) {
    PAYER.with_borrow_mut(|current| {
        if current.is_some() || payer.is_some() {
            let now = Instant::now();
            if let Some((meter, since)) = std::mem::replace(current, payer.map(|it| (it, now))) {
                meter.charge((now - since).as_nanos() as u64, now);
            }
        }
    });
}

/// `payer` is asked at each poll. The work is pinned by the caller, or it would be held twice.
pub(crate) fn billed<T>(
    payer: impl Fn() -> Option<Meter>,
    mut work: Pin<&mut impl Future<Output = T>>,
) -> impl Future<Output = T> {
    poll_fn(move |cx| billed_call(payer(), || work.as_mut().poll(cx)))
}

pub(super) fn billed_call<T>(payer: Option<Meter>, work: impl FnOnce() -> T) -> T {
    switch_to(payer);
    let outcome = work();
    switch_to(None);
    outcome
}
