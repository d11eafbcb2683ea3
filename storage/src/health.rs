//! Whether a directory can still be trusted.
//!
//! After a failed sync the kernel may drop the data and report success the next time. So the
//! first failure to change anything is final: nothing there is written or acknowledged again.
//! Only a call that is refused for lack of space is made again, since nothing is lost by that.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Notify;

use crate::runtime::until;
use crate::{Error, Result, Runtime};

const RETRY_AFTER: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Health {
    failure: OnceCell<Error>,
    failed: Notify,
    /// Without it, a lack of space is a failure like any other.
    runtime: Option<Rc<dyn Runtime>>,
    /// How many changes are waiting for space.
    stalled: Cell<usize>,
}

impl Health {
    pub(crate) fn waiting_for_space(runtime: Rc<dyn Runtime>) -> Self {
        Self { runtime: Some(runtime), ..Self::default() }
    }

    pub(crate) fn is_stalled(&self) -> bool {
        self.stalled.get() > 0
    }

    /// Like [`Self::guard`], for a change that may be repeated until the disk has space for it.
    pub(crate) async fn insist<F>(&self, change: impl Fn() -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        let attempts = async {
            let mut is_stalled = false;
            let outcome = loop {
                match (change().await, &self.runtime) {
                    (Err(error), Some(runtime)) if error.is_out_of_space() => {
                        if !std::mem::replace(&mut is_stalled, true)
                            && self.stalled.replace(self.stalled.get() + 1) == 0
                        {
                            tracing::error!(%error, "waiting for space on the disk");
                        }
                        runtime.sleep_until(runtime.now() + RETRY_AFTER).await;
                        self.check()?;
                    }
                    (outcome, _) => break outcome,
                }
            };
            self.stalled.update(|count| count - usize::from(is_stalled));
            outcome
        };
        self.guard(attempts).await
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Keeps the first cause.
    pub(crate) fn fail(&self, cause: Error) {
        self.failure.get_or_init(|| cause);
        self.failed.notify_waiters();
    }

    /// Runs a change to the disk. It succeeds only if nothing has failed by the time it ends.
    pub(crate) async fn guard(&self, change: impl Future<Output = Result<()>>) -> Result<()> {
        self.check()?;
        if let Err(cause) = change.await {
            self.fail(cause);
        }
        self.check()
    }

    pub(crate) async fn failure(&self) -> Error {
        until(&self.failed, || self.failure.get().cloned()).await
    }
}
