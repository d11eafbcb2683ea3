//! How a core spends its time.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use pin_project_lite::pin_project;

/// Well above a time slice, and at least two ticks of the coarse clock.
const STALL: Duration = Duration::from_millis(20);

/// Since the thread started.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The time that it was not asleep.
    pub busy: Duration,
    /// How often one poll of a task took [`STALL`] or more, and how long those took.
    pub stalls: u64,
    pub stalled: Duration,
}

thread_local! {
    static BUSY: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    static STALLS: Cell<(u64, Duration)> = const { Cell::new((0, Duration::ZERO)) };
}

/// Of this thread's executor.
pub fn usage() -> Usage {
    let (stalls, stalled) = STALLS.get();
    Usage { busy: busy(), stalls, stalled }
}

/// It grows each time that the executor polls for I/O, and at no other.
pub(super) fn busy() -> Duration {
    // Reading the statistics resets them, so nothing else may.
    BUSY.set(BUSY.get() + glommio::executor().executor_stats().total_runtime());
    BUSY.get()
}

pin_project! {
    /// A task whose polls are timed.
    pub(super) struct Watched<Task> {
        #[pin]
        pub(super) task: Task,
    }
}

impl<Task: Future> Future for Watched<Task> {
    type Output = Task::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Task::Output> {
        let began = coarse_clock();
        let outcome = self.project().task.poll(cx);
        let took = coarse_clock().saturating_sub(began);
        if took >= STALL {
            let (stalls, stalled) = STALLS.get();
            STALLS.set((stalls + 1, stalled + took));
        }
        outcome
    }
}

/// The kernel's last tick, which costs a load from memory and no reading of a hardware clock.
fn coarse_clock() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to one `timespec`, which lives through the call.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
