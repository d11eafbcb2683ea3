//! Retention of tiered logs, which needs nothing of the store. The leader deletes, for all replicas.

use std::collections::BTreeMap;
use std::rc::Rc;

use skidway_cluster::Alteration;
use skidway_replication::{Replica, TierPolicy};
use skidway_storage::{Offset, PartitionId};

use crate::plan::{Local, Sealing};
use crate::rounds::Leader;
use crate::{Error, Tiering};

/// However short local retention is, it seals by time no more often than once in this many rounds.
const ROUNDS_BETWEEN_SEALS: u32 = 20;

/// Each active segment's first offset, and a time on the broker's clock by which it had begun.
type Beginnings = BTreeMap<PartitionId, (Offset, i64)>;

impl Tiering {
    pub(crate) async fn run_upkeep(self: Rc<Self>) {
        let mut beginnings = Beginnings::new();
        loop {
            self.rest().await;
            let earlier = std::mem::take(&mut beginnings);
            for replica in self.replicator.replicas() {
                self.host.yield_if_needed().await;
                let Some(leader) = Leader::of(replica) else { continue };
                let (id, name) = (leader.id(), leader.replica.name());
                if let Err(error) = self.align_starts(&leader).await {
                    self.complain("delete what only the store had", name, &error);
                }
                let Some(policy) = leader.replica.tier_policy() else { continue };
                let local = Local::of(leader.term.log());
                let beginning = local.spans.last().map(|span| {
                    let known = earlier.get(&id).filter(|it| it.0 == span.offsets.start);
                    known.copied().unwrap_or((span.offsets.start, span.appended_ms))
                });
                beginnings.extend(beginning.map(|it| (id, it)));
                let begun_ms = beginning.map_or(i64::MAX, |(_, ms)| ms);
                if let Err(error) = self.keep_up(&leader, &local, policy, begun_ms).await {
                    self.complain("apply retention", name, &error);
                }
            }
        }
    }

    async fn keep_up(
        &self,
        leader: &Leader,
        local: &Local,
        policy: TierPolicy,
        begun_ms: i64,
    ) -> Result<(), Error> {
        leader.check()?;
        let (log, now_ms) = (leader.term.log(), self.runtime.wall_clock_ms());
        let remote = self.replicator.remote_log(leader.id()).unwrap_or_default();
        let sealing = Sealing {
            retention: policy.local,
            segment_bytes: log.settings().segment_bytes,
            begun_ms,
            least_open_ms: (self.settings.interval * ROUNDS_BETWEEN_SEALS).as_millis() as i64,
        };
        let expired = local.expired_before(&remote, policy.total, now_ms);
        let start = expired.unwrap_or_default().max(Offset(remote.start()).min(local.committed));
        if start > log.deleted_before() {
            log.delete_before(start).await?;
            log.release_before(start).await?;
        } else if (policy.uploads && self.store.is_some())
            && local.is_active_overdue(&remote, sealing, now_ms)
        {
            log.seal_active().await?;
        }
        self.record_deletion(&leader.replica).await;
        Ok(())
    }

    /// Once tiering has been switched off, what any replica had released is gone. The leader deletes
    /// that from them all, or the log's start would move when another took over.
    pub(crate) async fn align_starts(&self, leader: &Leader) -> Result<(), Error> {
        let remote = self.replicator.remote_log(leader.id()).filter(|it| it.discarded_before() > 0);
        let (Some(remote), log) = (remote, leader.term.log()) else { return Ok(()) };
        let start = Local::of(log).discarded_before(&remote, leader.term.latest_start());
        if start > log.deleted_before() {
            log.delete_before(start).await?;
        }
        // From then on a later start is a loss, which must not spread.
        if leader.term.are_aligned_at(log.start_offset()) {
            let aligned = Alteration::Aligned { discarded_before: remote.discarded_before() };
            self.alter(leader.id(), leader.term.epoch(), aligned).await;
        }
        Ok(())
    }

    /// Has the metadata record how far a leader has deleted, and tells whether it does. Until then, a
    /// follower that has released those records could serve them from the store.
    pub async fn record_deletion(&self, replica: &Replica) -> bool {
        let (id, start) = (replica.id(), replica.log().deleted_before().0);
        let is_recorded = || {
            replica
                .tier_policy()
                .and(self.replicator.remote_log(id))
                .is_none_or(|it| it.start() >= start)
        };
        if let Some(term) = replica.term().filter(|_| !is_recorded()) {
            self.alter(id, term.epoch(), Alteration::DeleteBefore(start)).await;
        }
        is_recorded()
    }
}
