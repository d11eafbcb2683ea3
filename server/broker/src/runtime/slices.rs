//! How tasks share a core. The executor looks at sockets and completions only once no task can run,
//! and an append needs several such looks, so its latency follows the time between them.

use std::cell::Cell;
use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_lite::FutureExt;
use glommio::timer::Timer;

/// Tasks run for between one and two of these before sockets and completions get a look.
const TIME_SLICE: Duration = Duration::from_micros(500);

/// Ends the time slice if it is used up. A busy socket never yields by itself.
pub async fn yield_if_needed() {
    thread_local!(static SLICE_BEGAN: Cell<Instant> = Cell::new(Instant::now()));
    let now = Instant::now();
    if now < SLICE_BEGAN.get() + TIME_SLICE {
        return;
    }
    if has_polled_for_io() {
        SLICE_BEGAN.set(now);
    } else {
        next_poll_for_io().await;
        if has_polled_for_io() {
            SLICE_BEGAN.set(Instant::now());
        }
    }
}

/// Ends the time slice now, for work that should cost requests as little as it can.
pub(crate) async fn give_way() {
    next_poll_for_io().await;
}

/// Since the last call.
fn has_polled_for_io() -> bool {
    thread_local!(static WAS_BUSY: Cell<Duration> = const { Cell::new(Duration::ZERO) });
    let busy = super::usage::busy();
    WAS_BUSY.replace(busy) != busy
}

/// The executor polls once no task is runnable, and only a poll ends a timer that has been set.
async fn next_poll_for_io() {
    let (mut delay, mut timer) = (Duration::from_micros(1), None);
    poll_fn(|cx| {
        // A timer that is due at its first poll is never set, so try a longer one.
        while timer.is_none() {
            let mut attempt = Timer::new(delay);
            if attempt.poll(cx).is_pending() {
                timer = Some(attempt);
                return Poll::Pending;
            }
            delay *= 2;
        }
        Poll::Ready(())
    })
    .await;
}
