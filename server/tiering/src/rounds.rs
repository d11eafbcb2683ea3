//! A core's leaders take turns at the store: each sweeps a little, and uploads one segment.
//!
//! It is one task, so a sweep never finds an upload of its own core under way.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use skidway_cluster::{Alteration, RemoteLog};
use skidway_replication::{Replica, Term};
use skidway_storage::{LeaderEpoch, PartitionId};

use crate::plan::Local;
use crate::sweep::Sweep;
use crate::{Error, StoreError, Tiering};

/// A replica, while it leads in one term.
pub(crate) struct Leader {
    pub(crate) replica: Rc<Replica>,
    pub(crate) term: Rc<Term>,
}

/// What is remembered from round to round of one term.
#[derive(Default)]
struct Notes {
    sweep: Sweep,
    /// The store has been seen to hold what earlier leaders uploaded.
    trusts_store: bool,
}

impl Leader {
    pub(crate) fn of(replica: Rc<Replica>) -> Option<Self> {
        Some(Self { term: replica.term()?, replica })
    }

    pub(crate) fn id(&self) -> PartitionId {
        self.replica.id()
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let is_current = self.replica.term().is_some_and(|term| Rc::ptr_eq(&term, &self.term));
        if is_current { Ok(()) } else { Err(Error::Deposed) }
    }

    pub(crate) fn uploads(&self) -> bool {
        self.replica.tier_policy().is_some_and(|policy| policy.uploads)
    }
}

impl Tiering {
    pub(crate) async fn run_rounds(self: Rc<Self>) {
        let mut notes = BTreeMap::<(PartitionId, LeaderEpoch), Notes>::new();
        loop {
            let (mut earlier, mut has_more) = (std::mem::take(&mut notes), false);
            for replica in self.replicator.replicas() {
                self.host.yield_if_needed().await;
                let leader = Leader::of(replica);
                let Some(leader) = leader
                    .filter(|it| it.uploads() || self.replicator.remote_log(it.id()).is_some())
                else {
                    continue;
                };
                let key = (leader.id(), leader.term.epoch());
                let notes = notes.entry(key).or_insert(earlier.remove(&key).unwrap_or_default());
                if let Err(error) = self.survey(&leader, &mut notes.sweep).await {
                    self.complain("list objects", leader.replica.name(), &error);
                }
                let outcomes = [
                    ("remove objects", self.sweep(&leader, &mut notes.sweep).await),
                    ("upload a segment", self.upload_next(&leader, notes).await),
                ];
                for (work, outcome) in outcomes {
                    let complain =
                        |error: &Error| self.complain(work, leader.replica.name(), error);
                    has_more |= outcome.inspect_err(complain).unwrap_or(false);
                }
            }
            if !has_more {
                self.rest().await;
            }
        }
    }

    /// False if there was nothing to upload.
    async fn upload_next(&self, leader: &Leader, notes: &mut Notes) -> Result<bool, Error> {
        let (id, local) = (leader.id(), || Local::of(leader.term.log()));
        let known = self.replicator.remote_log(id).unwrap_or_default();
        if !leader.uploads() || local().next_upload(&known).is_none() {
            return Ok(false);
        }
        if self.replicator.image().remote_logs().is_full() {
            return Err(Error::Full);
        }
        notes.sweep.check_litter()?;
        self.offer_store().await?;
        // So no disk is read while the store is down, and nothing is put in the wrong one.
        self.check_store().await?;
        // Tiering may have been off for less than a round, and the first upload ends all aligning.
        self.align_starts(leader).await?;
        let (remote, local) = (self.open_remote(leader).await?, local());
        let Some(span) = local.next_upload(&remote) else { return Ok(false) };

        // Once the store goes past them, the replicas that do have them release them.
        if let Some(lost) = local.lost_from(&remote)
            && !leader.term.do_all_start_at(local.start)
        {
            return Err(Error::Lost(lost));
        }
        if let Some(damage) = local.damage_in(&span) {
            return Err(Error::AwaitsRepair(damage));
        }
        match remote.segments().next_back() {
            Some(_) if !notes.trusts_store => self.check_earlier_uploads(leader, &remote).await?,
            Some(_) => {}
            // The sweep watches the oldest segment, and this one could come and go unseen.
            None => notes.sweep.request(),
        }
        notes.trusts_store = true;
        let outcome = self.upload(leader, remote.generation(), span).await;
        outcome.inspect_err(|_| notes.sweep.note_failed_upload()).map(|()| true)
    }

    /// A stale copy of the store has the marker too, and lacks the newest segments. One object that is
    /// damaged or gone is no sign of that, and nothing would ever mend it.
    async fn check_earlier_uploads(
        &self,
        leader: &Leader,
        remote: &RemoteLog,
    ) -> Result<(), Error> {
        let (id, mut names) = (leader.id(), remote.segments().rev().map(|it| it.name));
        let (Some(last), previous) = (names.next(), names.next()) else { return Ok(()) };
        let Err(error) = self.download_index(id, last).await else { return Ok(()) };
        let is_missing =
            |found: &Result<(), Error>| matches!(found, Err(Error::Store(StoreError::Missing(_))));
        let mut found = Err(error.clone());
        if is_missing(&found) {
            let part = self.store()?.get(self.keys()?.part(id, last, 0), Some(0..1));
            found = part.await.map(drop).map_err(Error::from);
        }
        if let Some(previous) = previous.filter(|_| is_missing(&found)) {
            found = self.download_index(id, previous).await.map(drop);
        }
        if let Ok(()) | Err(Error::Damaged(_)) = found {
            self.complain("read an earlier upload", leader.replica.name(), &error);
            return Ok(());
        }
        found
    }

    /// The metadata learns of a partition before the store does, so that its objects are always swept.
    async fn open_remote(&self, leader: &Leader) -> Result<Arc<RemoteLog>, Error> {
        if self.replicator.remote_log(leader.id()).is_none() {
            self.alter(leader.id(), leader.term.epoch(), Alteration::Fence { generation: 0 }).await;
        }
        leader.check()?;
        self.replicator.remote_log(leader.id()).ok_or(Error::NotRecorded)
    }
}
