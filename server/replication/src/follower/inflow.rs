//! One attempt to follow one partition.

use std::cell::Cell;
use std::rc::{Rc, Weak};

use skidway_cluster::NodeId;
use skidway_storage::{Heritage, LeaderEpoch, Log, Offset};

use super::Link;
use crate::message::{Extent, Position, StreamId, Why};
use crate::replica::Role;
use crate::{Replica, Replicator};

/// Whom to follow.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source {
    pub(crate) leader: NodeId,
    pub(crate) epoch: LeaderEpoch,
    /// A guess, which the leader corrects.
    pub(super) core: usize,
    /// Attempts in a row that have brought nothing.
    pub(super) failures: u32,
}

impl Source {
    pub(crate) fn new(leader: NodeId, epoch: LeaderEpoch) -> Self {
        Self { leader, epoch, core: 0, failures: 0 }
    }
}

pub(crate) struct Inflow {
    pub(super) id: StreamId,
    pub(crate) source: Source,
    pub(super) replica: Weak<Replica>,
    pub(super) log: Rc<Log>,
    link: Weak<Link>,
    /// False once it has ended, though it may stay the replica's role until the next attempt.
    pub(super) is_live: Cell<bool>,
    pub(super) has_received: Cell<bool>,
    /// What the leader was last told is stored.
    told: Cell<Extent>,
    has_news: Cell<bool>,
    is_trimming: Cell<bool>,
    leader_start: Cell<Offset>,
}

impl Replicator {
    pub(crate) fn follow(self: &Rc<Self>, replica: &Rc<Replica>, source: Source) {
        replica.change_role(|| {
            self.streams_opened.update(|count| count + 1);
            let link = self.link_to(source.leader, source.core);
            let inflow = Rc::new(Inflow {
                id: StreamId(self.streams_opened.get()),
                source,
                replica: Rc::downgrade(replica),
                log: replica.log(),
                link: Rc::downgrade(&link),
                is_live: Cell::new(true),
                has_received: Cell::new(false),
                told: Cell::default(),
                has_news: Cell::new(false),
                is_trimming: Cell::new(false),
                leader_start: Cell::default(),
            });
            let observer = Rc::downgrade(&inflow);
            inflow.log.observe(Rc::new(move || observer.upgrade().iter().for_each(Inflow::stir)));
            link.add(inflow.clone());
            Role::Follower(inflow)
        });
    }
}

impl Inflow {
    pub(crate) fn end(&self) {
        self.is_live.set(false);
        if let Some(link) = self.link.upgrade() {
            link.remove(self.id);
        }
    }

    pub(super) fn position(&self) -> Option<Position> {
        Some(Position {
            partition: self.replica.upgrade()?.id,
            leader_epoch: self.source.epoch,
            last_epoch: self.log.last_epoch(),
            end: self.log.appended_offset(),
            lost_before: Some(self.log.start_offset()).filter(|&it| it > self.log.deleted_before()),
            erased_before: self.log.erased_before(),
            awaits_marker: self.log.open_since_ms().is_some(),
        })
    }

    /// What to tell the leader now.
    pub(super) fn report(&self) -> Extent {
        self.has_news.set(false);
        self.told.set(self.stored());
        self.told.get()
    }

    /// Appends the leader's batches, and follows its high watermark and its start.
    pub(super) fn receive(
        self: &Rc<Self>,
        replicator: &Rc<Replicator>,
        batches: &[u8],
        committed: Extent,
    ) {
        let Some(replica) = self.replica.upgrade().filter(|_| self.is_live.get()) else { return };
        if !batches.is_empty()
            && let Err(error) = self.log.append_copies(batches, replica.durability())
        {
            if self.source.failures == 0 && self.log.check().is_ok() {
                tracing::warn!(partition = replica.name, %error, "cannot copy the leader's records");
            }
            self.has_received.set(false);
            return replicator.restart(self, Why::NotNow, Heritage::default());
        }
        self.has_received.set(true);
        self.log.commit_up_to(committed.end);
        self.leader_start.set(committed.start);
        self.stir();
    }

    fn stored(&self) -> Extent {
        Extent { start: self.log.start_offset(), end: self.log.stored_offset() }
    }

    fn stir(self: &Rc<Self>) {
        let Some(link) = self.link.upgrade().filter(|_| self.is_live.get()) else { return };
        if self.told.get() != self.stored() && !self.has_news.replace(true) {
            link.queue_report(self.clone());
        }
        let start = self.leader_start.get().min(self.log.high_watermark());
        if start > self.log.deleted_before() && !self.is_trimming.replace(true) {
            let inflow = self.clone();
            link.replicator.spawn(async move {
                // It fails only if the log has ended.
                if inflow.log.delete_before(start).await.is_ok() {
                    inflow.is_trimming.set(false);
                    inflow.stir();
                }
            });
        }
    }
}
