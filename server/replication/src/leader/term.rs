//! One replica's time as leader under one epoch. Its log only grows meanwhile.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Instant;

use futures_lite::FutureExt;
use skidway_cluster::{Image, NodeId, Partition, Topic};
use skidway_storage::{LeaderEpoch, Log, Offset, until};
use tokio::sync::Notify;

use super::ledger::{Ledger, Marks, Proposal};
use super::outflow::Outflow;
use crate::Replicator;
use crate::message::{Extent, Why};

pub struct Term {
    log: Rc<Log>,
    epoch: LeaderEpoch,
    /// Where the log ended when the term began.
    began_at: Offset,
    ledger: RefCell<Ledger>,
    /// At most one for each follower.
    outflows: RefCell<Vec<Rc<Outflow>>>,
    is_over: Cell<bool>,
    /// Wakes those who wait for the term to end, for the in-sync set, or for a follower's start.
    changed: Notify,
    errand_due: Rc<Notify>,
}

/// None of these says whether the records will be committed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CommitError {
    #[error("this replica no longer leads")]
    Deposed,
    #[error("fewer replicas are in sync than min.insync.replicas")]
    TooFewInSync,
    #[error(transparent)]
    Storage(#[from] skidway_storage::Error),
}

impl Term {
    pub(crate) fn begin(replicator: &Replicator, log: Rc<Log>, epoch: LeaderEpoch) -> Rc<Self> {
        let settings = replicator.settings;
        Rc::new(Self {
            began_at: log.appended_offset(),
            log,
            epoch,
            ledger: RefCell::new(Ledger::new(settings.node, settings.max_lag)),
            outflows: RefCell::default(),
            is_over: Cell::new(false),
            changed: Notify::new(),
            errand_due: replicator.errand_due.clone(),
        })
    }

    pub fn log(&self) -> &Rc<Log> {
        &self.log
    }

    pub fn epoch(&self) -> LeaderEpoch {
        self.epoch
    }

    /// Fails unless what is appended now can be committed.
    pub fn check(&self) -> Result<(), CommitError> {
        match (self.is_over.get(), self.ledger.borrow().has_minimum()) {
            (true, _) => Err(CommitError::Deposed),
            (_, false) => Err(CommitError::TooFewInSync),
            _ => Ok(()),
        }
    }

    /// False while an earlier leader may have shown a higher high watermark than this one's.
    pub fn is_established(&self) -> bool {
        self.log.high_watermark() >= self.began_at
    }

    /// Waits until the records before `end`, as this term knew them, are committed.
    pub async fn committed(&self, end: Offset) -> Result<(), CommitError> {
        let committed = async { Ok(self.log.committed(end).await?) };
        let outcome = committed.or(until(&self.changed, || self.check().err().map(Err))).await;
        // Under another leader, other records may have taken those offsets.
        if self.is_over.get() { Err(CommitError::Deposed) } else { outcome }
    }

    /// Whether each follower that could be elected has said that it starts just at `start`.
    pub fn are_aligned_at(&self, start: Offset) -> bool {
        let ledger = self.ledger.borrow();
        ledger.electable().all(|it| it.stored.is_some_and(|(it, _)| it.start == start))
    }

    /// The latest start that a follower which could be elected has told of, or 0.
    pub fn latest_start(&self) -> Offset {
        let ledger = self.ledger.borrow();
        ledger.electable().filter_map(|it| Some(it.stored?.0.start)).max().unwrap_or_default()
    }

    /// Whether each follower that could be elected has said that it starts at `start` or later.
    pub fn do_all_start_at(&self, start: Offset) -> bool {
        let ledger = self.ledger.borrow();
        ledger.electable().all(|it| it.stored.is_some_and(|(it, _)| it.start >= start))
    }

    /// Waits until they have.
    pub async fn all_start_at(&self, start: Offset) -> Result<(), CommitError> {
        let outcome = || {
            if self.is_over.get() {
                Some(Err(CommitError::Deposed))
            } else {
                self.do_all_start_at(start).then_some(Ok(()))
            }
        };
        until(&self.changed, outcome).await
    }

    /// Of the `wanted` followers that are in sync and hold `offset`, the one that has most.
    pub fn follower_with(&self, offset: Offset, wanted: impl Fn(NodeId) -> bool) -> Option<NodeId> {
        let ledger = self.ledger.borrow();
        let followers = ledger.followers().iter().filter(|it| it.is_in_sync && wanted(it.id));
        let holders = followers.filter_map(|it| {
            let (Extent { start, end }, _) = it.stored?;
            (start..=end).contains(&offset).then_some((end, it.id))
        });
        holders.max().map(|(_, id)| id)
    }

    /// The next leader is one of these, unless an operator allows another.
    pub fn heirs(&self) -> Vec<NodeId> {
        self.ledger.borrow().electable().map(|it| it.id).collect()
    }

    pub(crate) fn has_followers(&self) -> bool {
        !self.ledger.borrow().followers().is_empty()
    }

    /// Whether the controller may yet change the in-sync set at this term's request.
    pub(crate) fn has_proposal(&self) -> bool {
        self.ledger.borrow().proposal().is_some()
    }

    pub(crate) fn update(&self, image: &Image, topic: &Topic, partition: &Partition) {
        self.ledger.borrow_mut().update(image, topic, partition);
        self.commit();
        self.changed.notify_waiters();
    }

    /// Looks for followers that are to join or leave, and gives the proposal that is pending.
    pub(crate) fn review(&self, now: Instant) -> Option<(i32, Proposal)> {
        if self.has_followers() && self.log.check().is_ok() {
            self.propose(now);
        }
        self.ledger.borrow().proposal()
    }

    pub(crate) fn end(&self) {
        self.is_over.set(true);
        self.outflows.take().iter().for_each(|outflow| outflow.end(Some(Why::NotNow)));
        self.changed.notify_waiters();
    }

    /// False if the follower is not a replica, or has spoken under a later broker epoch.
    pub(super) fn listens_to(&self, follower: NodeId, broker_epoch: i64) -> bool {
        let ledger = self.ledger.borrow();
        let is_latest = |(_, known): (Extent, i64)| known <= broker_epoch;
        ledger.follower(follower).is_some_and(|it| it.stored.is_none_or(is_latest))
    }

    pub(super) fn is_in_sync(&self, follower: NodeId) -> bool {
        self.ledger.borrow().follower(follower).is_some_and(|it| it.is_in_sync)
    }

    pub(super) fn is_electable(&self, follower: NodeId) -> bool {
        self.ledger.borrow().electable().any(|it| it.id == follower)
    }

    /// It takes the place of any other to the same follower.
    pub(super) fn attach(self: &Rc<Self>, outflow: Rc<Outflow>) {
        let mut outflows = self.outflows.borrow_mut();
        for earlier in outflows.extract_if(.., |it| it.follower == outflow.follower) {
            earlier.end(Some(Why::NotNow));
        }
        outflows.push(outflow);
        let term = Rc::downgrade(self);
        self.log.observe(Rc::new(move || {
            if let Some(term) = term.upgrade() {
                term.outflows.borrow().iter().for_each(Outflow::stir);
            }
        }));
    }

    pub(super) fn record(&self, follower: NodeId, broker_epoch: i64, stored: Extent, now: Instant) {
        let earlier = self.ledger.borrow().follower(follower).and_then(|it| it.stored);
        self.ledger.borrow_mut().record(follower, broker_epoch, stored, now);
        if !self.is_in_sync(follower) {
            self.propose(now);
        }
        self.commit();
        if earlier.is_none_or(|(earlier, _)| earlier.start != stored.start) {
            self.changed.notify_waiters();
        }
    }

    fn propose(&self, now: Instant) {
        let marks = Marks {
            start: self.log.deleted_before(),
            maybe_committed: self.log.high_watermark().max(self.began_at),
            appended: self.log.appended_offset(),
        };
        if self.ledger.borrow_mut().review(marks, now) {
            self.errand_due.notify_one();
        }
        // From now on, the high watermark waits for those who may join.
        self.commit();
    }

    fn commit(&self) {
        let limit = self.ledger.borrow().commit_limit();
        self.log.commit_up_to(limit);
    }
}
