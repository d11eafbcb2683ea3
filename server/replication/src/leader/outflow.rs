//! One partition's records on their way to one follower.

use std::cell::Cell;
use std::rc::{Rc, Weak};

use skidway_cluster::NodeId;
use skidway_storage::{Batches, Log, MarkerHold, Offset, PartitionId};

use super::Term;
use super::feed::Feed;
use crate::Replica;
use crate::continuity::{self, Origin};
use crate::message::{Extent, Position, StreamId, ToFollower, Why};
use crate::remote::remote_end;

pub(super) struct Outflow {
    id: StreamId,
    partition: PartitionId,
    pub(super) follower: NodeId,
    /// The feed holds each of its outflows until that ends.
    feed: Weak<Feed>,
    replica: Weak<Replica>,
    term: Weak<Term>,
    pub(super) log: Rc<Log>,
    /// The follower's.
    erased_before: Offset,
    /// Until the stream has come that far.
    markers: Cell<Option<MarkerHold>>,
    /// What to send next.
    pub(super) next: Cell<Offset>,
    /// How far the follower has said that it is stored.
    pub(super) confirmed: Cell<Offset>,
    /// What the follower was last told is committed.
    told: Cell<Option<Extent>>,
    /// Whether it is in one of the feed's queues for records, and in the one for news.
    pub(super) awaits_turn: Cell<bool>,
    pub(super) has_news: Cell<bool>,
    is_over: Cell<bool>,
}

/// Whose limits hold back a stream.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Throttled {
    pub(super) by_leader: bool,
    pub(super) by_follower: bool,
}

impl Outflow {
    /// Fails unless the follower's log is a prefix of the leader's.
    pub(super) fn open(
        feed: &Rc<Feed>,
        id: StreamId,
        replica: &Rc<Replica>,
        position: Position,
    ) -> Result<Rc<Self>, Why> {
        let follower = feed.hello.follower;
        let term = replica.term().filter(|term| {
            term.epoch() == position.leader_epoch
                && term.listens_to(follower, feed.hello.broker_epoch)
                && term.log().check().is_ok()
        });
        let term = term.ok_or(Why::NotNow)?;
        let log = term.log().clone();
        if let Some(last_epoch) = position.last_epoch {
            let (epoch, end) = log.appended_end_of_epoch(last_epoch);
            if epoch < last_epoch || end < position.end {
                return Err(Why::Diverged { epoch, end });
            }
        }
        // Its rebuilding began under a leader that had compacted further than this one.
        let is_rebuilding = position.end < position.erased_before;
        let is_from_cleaner_log =
            is_rebuilding && Origin::of(&log).erased_before < position.erased_before;
        // No marker was held for it while it was away.
        let may_lack_marker = is_rebuilding && position.awaits_marker;
        // One that may be elected must keep what it has, and so must one that this log may need.
        let needed_from = log.start_offset().max(remote_end(&feed.replicator.image(), replica.id));
        let lacks_oldest = position.lost_before.is_some_and(|lost| lost > needed_from)
            && !term.is_electable(follower)
            && log.damage().is_empty();
        if is_from_cleaner_log
            || may_lack_marker
            || lacks_oldest
            || position.end > log.appended_offset()
        {
            // It must not join on what it last reported.
            let now = feed.replicator.runtime.now();
            term.record(follower, feed.hello.broker_epoch, Extent::default(), now);
            return Err(Why::Rebuild(Origin::of(&log)));
        }
        let outflow = Rc::new(Self {
            id,
            partition: replica.id,
            follower,
            feed: Rc::downgrade(feed),
            replica: Rc::downgrade(replica),
            term: Rc::downgrade(&term),
            markers: Cell::new(is_rebuilding.then(|| log.hold_markers())),
            log,
            erased_before: position.erased_before,
            next: Cell::new(position.end),
            confirmed: Cell::new(position.end),
            told: Cell::new(None),
            awaits_turn: Cell::new(false),
            has_news: Cell::new(false),
            is_over: Cell::new(false),
        });
        term.attach(outflow.clone());
        Ok(outflow)
    }

    /// `None` once the stream has ended.
    pub(super) fn term(&self) -> Option<Rc<Term>> {
        self.term.upgrade().filter(|_| !self.is_over.get())
    }

    pub(super) fn is_over(&self) -> bool {
        self.is_over.get()
    }

    /// Tells the follower why, unless it knows.
    pub(super) fn end(&self, why: Option<Why>) {
        if let (false, Some(feed)) = (self.is_over.replace(true), self.feed.upgrade()) {
            feed.forget(self.id, self.partition, why);
        }
    }

    /// Queues it for whatever the follower lacks.
    pub(super) fn stir(self: &Rc<Self>) {
        let Some(feed) = self.feed.upgrade().filter(|_| !self.is_over()) else { return };
        if self.next.get() < self.log.appended_offset() {
            if !self.awaits_turn.replace(true) {
                feed.queue_records(self.clone());
            }
        } else if self.told.get() != Some(self.committed()) && !self.has_news.replace(true) {
            feed.queue_news(self.clone());
        }
    }

    /// A follower that is in sync never is, since producers wait for it.
    pub(super) fn throttled(&self) -> Throttled {
        let Some(replica) = self.replica.upgrade() else { return Throttled::default() };
        let policy = replica.policy.borrow();
        let throttled = Throttled {
            by_leader: policy.throttles_sending,
            by_follower: policy.throttled_followers.contains(&self.follower),
        };
        let is_exempt = throttled == Throttled::default()
            || self.term().is_none_or(|term| term.is_in_sync(self.follower));
        if is_exempt { Throttled::default() } else { throttled }
    }

    /// Sends what was read from `next` on, and ends the stream's turn.
    pub(super) fn send(self: &Rc<Self>, feed: &Feed, read: Batches, is_throttled: bool) {
        if self.is_over() {
            return;
        }
        if let Err(origin) =
            continuity::check(&self.log, &read, self.next.get(), self.erased_before)
        {
            return self.end(Some(Why::Rebuild(origin)));
        }
        let (stream, committed) = (self.id, self.committed());
        feed.send(&ToFollower::Records { stream, committed, is_throttled }, read.batches);
        self.told.set(Some(committed));
        self.next.set(read.next);
        if read.next >= self.erased_before {
            self.markers.take();
        }
        self.awaits_turn.set(false);
        self.stir();
    }

    /// Tells the follower what is committed, unless records have done so meanwhile.
    pub(super) fn send_news(&self, feed: &Feed) {
        let (stream, committed) = (self.id, self.committed());
        self.has_news.set(false);
        if !self.is_over() && self.told.replace(Some(committed)) != Some(committed) {
            feed.send(&ToFollower::Records { stream, committed, is_throttled: false }, Vec::new());
        }
    }

    /// Where to read what the follower lacks, or as near as the log still goes.
    pub(super) fn read_from(&self) -> Offset {
        self.next.get().max(self.log.start_offset())
    }

    fn committed(&self) -> Extent {
        Extent { start: self.log.deleted_before(), end: self.log.high_watermark() }
    }
}
