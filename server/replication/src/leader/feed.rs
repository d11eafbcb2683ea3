//! The leader's end of a connection from one core of one follower.
//!
//! Streams take turns, a chunk at a time. What is in memory goes out at once, even before the
//! leader has written it. The rest waits in a [`Lane`], where it holds up no stream that is level.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::convert::Infallible;
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_lite::FutureExt;
use skidway_storage::PartitionId;
use tokio::sync::Notify;

use super::lane::Lane;
use super::outflow::{Outflow, Throttled};
use crate::channel::{Channel, Outbox, violation};
use crate::message::{Extent, Position, StreamId, ToFollower, ToLeader, Why};
use crate::{Hello, Replicator};

/// No message of a follower's comes near this.
const MAX_MESSAGE_BYTES: usize = 1 << 10;

/// How much is gathered for one send.
const SEND_BYTES: usize = 256 << 10;

/// Past this, the follower asks without reading the answers, and is cut off. Records do not count
/// toward it, since they are only queued while there is room.
const MAX_UNSENT_ENDINGS: usize = 1 << 20;

/// This much of a log's heritage counts as one more of those.
const BYTES_PER_ENDING: usize = 256;

/// How long news of the high watermark waits for records to travel with.
const NEWS_DELAY: Duration = Duration::from_millis(5);

pub(super) struct Feed {
    pub(super) replicator: Rc<Replicator>,
    pub(super) hello: Hello,
    core: usize,
    outflows: RefCell<BTreeMap<StreamId, Rc<Outflow>>>,
    with_records: RefCell<VecDeque<Rc<Outflow>>>,
    with_news: RefCell<Vec<Rc<Outflow>>>,
    news_due: Cell<Option<Instant>>,
    cold: Rc<Lane>,
    throttled: Rc<Lane>,
    outbox: Outbox,
    unsent_endings: Cell<usize>,
    stirred: Notify,
}

impl Replicator {
    /// Serves a follower, which takes this to be core `core`, until the connection fails.
    pub(crate) async fn feed(
        self: Rc<Self>,
        hello: Hello,
        core: usize,
        channel: Channel,
    ) -> io::Error {
        let feed = Closing(Rc::new(Feed {
            replicator: self.clone(),
            hello,
            core,
            outflows: RefCell::default(),
            with_records: RefCell::default(),
            with_news: RefCell::default(),
            news_due: Cell::new(None),
            cold: Rc::default(),
            throttled: Rc::default(),
            outbox: Outbox::default(),
            unsent_endings: Cell::new(0),
            stirred: Notify::new(),
        }));
        let feed = &feed.0;
        self.spawn(feed.cold.clone().run(feed.clone()));
        self.spawn(feed.throttled.clone().run(feed.clone()));
        let watch = channel.watch(&*self.runtime, || feed.send(&ToFollower::Ping, Vec::new()));
        let Err(error) = watch.or(feed.listen(&channel)).or(feed.talk(&channel)).await;
        error
    }
}

struct Closing(Rc<Feed>);

impl Drop for Closing {
    fn drop(&mut self) {
        self.0.outflows.take().values().for_each(|outflow| outflow.end(None));
        self.0.cold.close();
        self.0.throttled.close();
    }
}

impl Feed {
    pub(super) fn queue_records(&self, outflow: Rc<Outflow>) {
        self.with_records.borrow_mut().push_back(outflow);
        self.stirred.notify_one();
    }

    pub(super) fn queue_news(&self, outflow: Rc<Outflow>) {
        self.with_news.borrow_mut().push(outflow);
        if self.news_due.get().is_none() {
            self.news_due.set(Some(self.replicator.runtime.now() + NEWS_DELAY));
            self.stirred.notify_one();
        }
    }

    pub(super) fn send(&self, message: &ToFollower, batches: Vec<Bytes>) {
        self.outbox.push_with(message, batches);
        self.stirred.notify_one();
    }

    pub(super) fn forget(&self, stream: StreamId, partition: PartitionId, why: Option<Why>) {
        self.outflows.borrow_mut().remove(&stream);
        if let Some(why) = why {
            let heritage = self.heritage(partition, why);
            let bytes = heritage.as_ref().map_or(0, Bytes::len);
            self.unsent_endings.update(|count| count + 1 + bytes / BYTES_PER_ENDING);
            self.send(&ToFollower::Ended(stream, why), Vec::from_iter(heritage));
        }
        self.wake_lanes();
    }

    fn heritage(&self, partition: PartitionId, why: Why) -> Option<Bytes> {
        let Why::Rebuild(origin) = why else { return None };
        self.replicator.remote_log(partition)?;
        Some(self.replicator.replica(partition)?.log().heritage(origin.start).encode().into())
    }

    async fn talk(&self, channel: &Channel) -> io::Result<Infallible> {
        let (runtime, chunk_bytes) =
            (&self.replicator.runtime, self.replicator.settings.chunk_bytes);
        loop {
            while self.outbox.bytes() < SEND_BYTES
                && let Some(outflow) = self.next_with_records()
            {
                if outflow.throttled() != Throttled::default() {
                    self.throttled.push(outflow);
                } else if let Some(read) = outflow.log.read_recent(outflow.next.get(), chunk_bytes)
                {
                    outflow.send(self, read, false);
                } else {
                    self.cold.push(outflow);
                }
            }
            if self.news_due.get().is_some_and(|due| due <= runtime.now()) {
                self.news_due.set(None);
                self.with_news.take().iter().for_each(|outflow| outflow.send_news(self));
            }
            if self.outbox.bytes() > 0 {
                self.unsent_endings.set(0);
                channel.send(&self.outbox).await?;
            } else if let Some(due) = self.news_due.get() {
                self.stirred.notified().or(runtime.sleep_until(due)).await;
            } else {
                self.stirred.notified().await;
            }
        }
    }

    fn next_with_records(&self) -> Option<Rc<Outflow>> {
        self.with_records.borrow_mut().pop_front()
    }

    async fn listen(self: &Rc<Self>, channel: &Channel) -> io::Result<Infallible> {
        let mut receiver = channel.receiver(MAX_MESSAGE_BYTES);
        while self.unsent_endings.get() < MAX_UNSENT_ENDINGS {
            match receiver.next().await?.0 {
                ToLeader::Ping => {}
                ToLeader::Follow(stream, position) => self.open(stream, position),
                ToLeader::Stored(stream, stored) => self.record(stream, stored)?,
                ToLeader::Unfollow(stream) => {
                    self.outflow(stream).iter().for_each(|it| it.end(None))
                }
                ToLeader::Rest(duration) => {
                    self.throttled.rest(&*self.replicator.runtime, duration)
                }
            }
        }
        Err(violation("a follower does not read what it asks for"))
    }

    fn open(self: &Rc<Self>, stream: StreamId, position: Position) {
        self.outflow(stream).iter().for_each(|earlier| earlier.end(None));
        let replica = self.replicator.replicas.borrow().get(&position.partition).cloned();
        let opened = match replica {
            Some(replica) => Outflow::open(self, stream, &replica, position),
            None => {
                let core = self.replicator.host.core_of(position.partition);
                Err(core.filter(|&core| core != self.core).map_or(Why::NotNow, Why::OtherCore))
            }
        };
        match opened {
            Ok(outflow) => {
                self.outflows.borrow_mut().insert(stream, outflow.clone());
                outflow.stir();
            }
            Err(why) => self.forget(stream, position.partition, Some(why)),
        }
    }

    fn record(&self, stream: StreamId, stored: Extent) -> io::Result<()> {
        let Some(outflow) = self.outflow(stream) else { return Ok(()) };
        if stored.end > outflow.next.get() {
            return Err(violation("a follower has stored what it was not sent"));
        }
        outflow.confirmed.set(stored.end);
        if let Some(term) = outflow.term() {
            let Hello { follower, broker_epoch, .. } = self.hello;
            term.record(follower, broker_epoch, stored, self.replicator.runtime.now());
        }
        self.wake_lanes();
        Ok(())
    }

    fn outflow(&self, stream: StreamId) -> Option<Rc<Outflow>> {
        self.outflows.borrow().get(&stream).cloned()
    }

    fn wake_lanes(&self) {
        self.cold.confirmed();
        self.throttled.confirmed();
    }
}
