//! Whether a directory can still be trusted.
//!
//! After a failed sync the kernel may drop the data and report success the next time. So the
//! first failure to change anything is final: nothing there is written or acknowledged again.

use std::cell::OnceCell;

use tokio::sync::Notify;

use crate::runtime::until;
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Health {
    failure: OnceCell<Error>,
    failed: Notify,
}

impl Health {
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
