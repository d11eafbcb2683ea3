//! Time, tasks and chance, which a broker's core supplies and a simulation replaces.

use std::time::Instant;

use futures_lite::future;
use futures_util::future::LocalBoxFuture;
use futures_util::{StreamExt, stream};
use tokio::sync::Notify;

use crate::Result;

/// One thread's executor.
pub trait Runtime {
    fn now(&self) -> Instant;

    /// Milliseconds since the Unix epoch.
    fn wall_clock_ms(&self) -> i64;

    /// Must be cheap to drop before it is due, as most are.
    fn sleep_until(&self, deadline: Instant) -> LocalBoxFuture<'static, ()>;

    /// The task starts only once its caller waits, and runs to its end: none is ever cancelled.
    fn spawn(&self, task: LocalBoxFuture<'static, ()>);

    fn random(&self) -> u64;
}

/// Gives `work`'s outcome, or drops it at the deadline. So it must hold no disk call.
pub async fn by_deadline<T>(
    runtime: &dyn Runtime,
    deadline: Instant,
    work: impl Future<Output = T>,
) -> Option<T> {
    let late = async {
        runtime.sleep_until(deadline).await;
        None
    };
    future::or(async { Some(work.await) }, late).await
}

/// Asks again each time that `changed` wakes its waiters. On one thread, no wake-up can fall
/// between the question and the wait.
pub async fn until<T>(changed: &Notify, mut outcome: impl FnMut() -> Option<T>) -> T {
    loop {
        if let Some(outcome) = outcome() {
            return outcome;
        }
        changed.notified().await;
    }
}

/// Runs every job, `at_once` at a time, and gives the first error. It does not stop at that
/// error, because a write whose future is dropped still lands.
pub(crate) async fn run_all(
    at_once: usize,
    jobs: impl IntoIterator<Item = impl Future<Output = Result<()>>>,
) -> Result<()> {
    let outcomes = stream::iter(jobs).buffer_unordered(at_once);
    outcomes.fold(Ok(()), async |earlier, outcome| earlier.and(outcome)).await
}
