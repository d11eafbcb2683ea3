//! What a core tells the controller: changes to in-sync sets, and where leaderless logs end.
//!
//! Nothing here has an answer. It is said again until an image shows that it was heard.

use std::rc::Rc;
use std::time::Duration;

use futures_lite::FutureExt;
use skidway_cluster::{AlterIsr, Image, IsrChange, LogEnd, ReportLogEnds, TopicId};

use crate::replica::Role;
use crate::replicator::find;
use crate::{Errand, Replica, Replicator};

/// How often followers' lag is looked at.
const TICK: Duration = Duration::from_millis(500);

/// Lets the changes that one event causes share an errand.
const GATHER: Duration = Duration::from_millis(5);

impl Replicator {
    pub(crate) async fn run_errands(self: Rc<Self>) {
        loop {
            let (errands, has_peers) = self.errands();
            for errand in errands {
                self.host.submit(errand).await;
            }
            let (due, runtime) = (self.errand_due.notified(), &self.runtime);
            if has_peers {
                self.may_repair.notify_one();
                due.or(runtime.sleep_until(runtime.now() + TICK)).await;
            } else {
                due.await;
            }
            runtime.sleep_until(runtime.now() + GATHER).await;
        }
    }

    /// Also says whether any partition here has a second replica.
    fn errands(&self) -> (Vec<Errand>, bool) {
        let Some(broker_epoch) = self.broker_epoch.get() else { return (Vec::new(), false) };
        let (image, node, now) = (self.image(), self.settings.node, self.runtime.now());
        let (mut changes, mut ends, mut has_peers) = (Vec::new(), Vec::new(), false);
        for replica in self.replicas.borrow().values() {
            let Some(term) = replica.term() else {
                ends.extend(self.log_end(&image, replica));
                has_peers = true;
                continue;
            };
            has_peers |= term.has_followers();
            changes.extend(term.review(now).map(|(partition_epoch, isr)| {
                let (topic, index) = (TopicId(replica.id.topic), replica.id.index);
                IsrChange { topic, index, partition_epoch, isr }
            }));
        }
        let mut errands = Vec::new();
        if !changes.is_empty() {
            errands.push(Errand::AlterIsr(AlterIsr { leader: node, broker_epoch, changes }));
        }
        if !ends.is_empty() {
            errands.push(Errand::ReportLogEnds(ReportLogEnds { broker: node, broker_epoch, ends }));
        }
        (errands, has_peers)
    }

    /// `None` unless the controller wants to know, and the log has come to rest.
    fn log_end(&self, image: &Image, replica: &Replica) -> Option<LogEnd> {
        let (Role::Idle, log) = (replica.role(), replica.log()) else { return None };
        let (topic, partition) = find(image, replica.id)?;
        let is_due = partition.awaits_report(self.settings.node)
            && replica.reshaping.try_lock().is_ok()
            && log.check().is_ok()
            && log.stored_offset() == log.appended_offset();
        is_due.then(|| LogEnd {
            topic: topic.id,
            index: replica.id.index,
            leader_epoch: partition.leader_epoch,
            last_epoch: log.last_epoch().map_or(-1, |epoch| epoch.0),
            end: log.stored_offset().0,
            epoch_starts: log.epoch_starts().iter().map(|(epoch, at)| (epoch.0, at.0)).collect(),
        })
    }
}
