//! What a follower does when its stream ends.
//!
//! | The leader says | The follower |
//! |---|---|
//! | Not now | Waits, and asks again |
//! | Another core has it | Asks there |
//! | The logs diverge | Cuts its log where they do, and only there, never at its high watermark |
//! | It cannot be continued | Empties its log |
//!
//! A replica that is to lead also empties its log, if the [remote](crate::remote) one supersedes it.

use std::rc::Rc;
use std::sync::Arc;

use skidway_cluster::RemoteLog;
use skidway_storage::{Heritage, Log, Offset};

use super::{Inflow, Source, backoff};
use crate::continuity::Origin;
use crate::message::Why;
use crate::replica::Role;
use crate::{Replica, Replicator, find_remote, remote};

#[derive(Debug)]
enum Cut {
    At(Offset),
    Everything(Origin, Heritage),
}

impl Replicator {
    pub(super) fn restart(self: &Rc<Self>, inflow: &Rc<Inflow>, why: Why, heritage: Heritage) {
        let Some(replica) = inflow.replica.upgrade().filter(|_| inflow.is_live.replace(false))
        else {
            return;
        };
        let failures = if inflow.has_received.get() { 0 } else { inflow.source.failures };
        let source = Source { failures: failures.saturating_add(1), ..inflow.source };
        let cut = match why {
            Why::NotNow => None,
            Why::OtherCore(core) => return self.follow(&replica, Source { core, ..source }),
            Why::Diverged { epoch, end } => {
                let (_, own_end) = inflow.log.appended_end_of_epoch(epoch);
                let own = |start| remote::heritage(&self.image(), replica.id, &inflow.log, start);
                Some(cut_at(&inflow.log, own_end.min(end), own))
            }
            Why::Rebuild(origin) => Some(Cut::Everything(origin, heritage)),
        };
        let (replicator, inflow) = (self.clone(), inflow.clone());
        self.spawn(async move {
            let runtime = &replicator.runtime;
            if cut.is_none() {
                runtime.sleep_until(runtime.now() + backoff(failures)).await;
            }
            // Under a later leader, what this one said no longer holds.
            if !matches!(replica.role(), Role::Follower(now) if Rc::ptr_eq(&now, &inflow)) {
                return;
            }
            let Some(cut) = cut else { return replicator.follow(&replica, source) };
            make(cut, &replica).await;
            replicator.assume_role(&replica);
        });
    }

    /// The remote log, if the replica cannot lead on from it.
    pub(crate) fn superseding(&self, replica: &Replica) -> Option<Arc<RemoteLog>> {
        let remote = find_remote(&self.image(), replica.id).cloned();
        remote.filter(|remote| remote::is_superseded(&replica.log(), remote))
    }

    pub(crate) fn skip_to_remote_end(self: &Rc<Self>, replica: &Rc<Replica>) {
        replica.change_role(|| Role::Idle);
        let (replicator, replica) = (self.clone(), replica.clone());
        self.spawn(async move {
            // Another image may have come meanwhile, and another such task.
            let is_idle = matches!(replica.role(), Role::Idle)
                && replica.reshaping.try_lock().is_ok()
                && replicator.replica(replica.id).is_some_and(|it| Rc::ptr_eq(&it, &replica));
            if let Some(remote) = replicator.superseding(&replica).filter(|_| is_idle) {
                let (partition, start) = (&replica.name, Offset(remote.end()));
                tracing::warn!(partition, %start, "a new leader lacks records that the object store has, and goes on from those");
                let origin = Origin { start, ..Origin::default() };
                make(Cut::Everything(origin, remote::heritage_of_remote(&remote)), &replica).await;
            }
            replicator.assume_role(&replica);
        });
    }
}

fn cut_at(log: &Log, end: Offset, heritage: impl FnOnce(Offset) -> Heritage) -> Cut {
    // Only an election that loses records cuts below the high watermark. Compaction may then have
    // removed a record for the sake of one that now goes.
    let is_rewritten =
        log.settings().compaction.is_some() && end < log.high_watermark().max(log.cleaned_before());
    if is_rewritten || end < log.start_offset() {
        Cut::Everything(Origin::default(), Heritage::default())
    } else if end == log.start_offset() {
        // It may be in sync, and be elected next. So its end must not fall back any further.
        let origin = Origin { start: end, erased_before: log.erased_before().min(end) };
        Cut::Everything(origin, heritage(end))
    } else {
        Cut::At(end)
    }
}

async fn make(cut: Cut, replica: &Replica) {
    replica.change_role(|| Role::Idle);
    let _reshaping = replica.reshaping.lock().await;
    let (log, partition) = (replica.log(), &replica.name);
    let end = log.appended_offset();
    let successor = match cut {
        Cut::At(at) => {
            tracing::info!(partition, %end, %at, "cutting a log where it differs from the leader's");
            replica.shard().truncate_log(partition, at).await
        }
        Cut::Everything(Origin { start, erased_before }, heritage) => {
            tracing::info!(partition, %end, %start, "copying a log afresh from the leader");
            replica.shard().reset_log_with(partition, start, erased_before, heritage).await
        }
    };
    match successor {
        Ok(successor) => replica.adopt(successor),
        Err(error) => replica.shard().go_offline(error),
    }
}
