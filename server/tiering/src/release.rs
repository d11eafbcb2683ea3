//! Each replica gives up its own copy of what the store has, for as long as it can see that store.

use std::rc::Rc;

use skidway_replication::Replica;
use skidway_storage::Offset;

use crate::Tiering;
use crate::plan::Local;

impl Tiering {
    pub(crate) async fn run_releases(self: Rc<Self>) {
        loop {
            self.rest().await;
            for replica in self.replicator.replicas() {
                self.host.yield_if_needed().await;
                if self.due_release(&replica).is_none() {
                    continue;
                }
                if let Err(error) = self.check_store().await {
                    self.complain("release records", replica.name(), &error);
                    break;
                }
                // The log, its settings and the metadata may all have changed meanwhile.
                if let Some(offset) = self.due_release(&replica)
                    && let Err(error) = replica.log().release_before(offset).await
                {
                    self.complain("release records", replica.name(), &error.into());
                }
            }
        }
    }

    fn due_release(&self, replica: &Replica) -> Option<Offset> {
        let (policy, remote) = (replica.tier_policy()?, self.replicator.remote_log(replica.id())?);
        let local = Local::of(&replica.log());
        let offset = local.releasable(&remote, policy.local, self.runtime.wall_clock_ms());
        (offset > local.start).then_some(offset)
    }
}
