//! A follower's connection to one core of one leader. It is kept up for as long as it has streams.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::rc::Rc;

use futures_lite::FutureExt;
use skidway_cluster::NodeId;
use skidway_storage::Heritage;
use tokio::sync::Notify;

use super::{Inflow, backoff};
use crate::Replicator;
use crate::channel::{Channel, Outbox};
use crate::message::{MAX_RECORDS_MESSAGE_BYTES, Purpose, StreamId, ToFollower, ToLeader};

/// About two seconds of them. A leader that has merely died is replaced before then.
const FAILURES_TO_WARN: u32 = 9;

pub(crate) struct Link {
    pub(super) replicator: Rc<Replicator>,
    leader: NodeId,
    core: usize,
    inflows: RefCell<BTreeMap<StreamId, Rc<Inflow>>>,
    to_report: RefCell<Vec<Rc<Inflow>>>,
    /// `None` until the leader has answered the greeting.
    outbox: RefCell<Option<Rc<Outbox>>>,
    failures: Cell<u32>,
    stirred: Notify,
}

impl Replicator {
    pub(super) fn link_to(self: &Rc<Self>, leader: NodeId, core: usize) -> Rc<Link> {
        let open = || {
            let link = Rc::new(Link {
                replicator: self.clone(),
                leader,
                core,
                inflows: RefCell::default(),
                to_report: RefCell::default(),
                outbox: RefCell::default(),
                failures: Cell::new(0),
                stirred: Notify::new(),
            });
            self.spawn(link.clone().run());
            link
        };
        self.links.borrow_mut().entry((leader, core)).or_insert_with(open).clone()
    }
}

impl Link {
    pub(super) fn add(&self, inflow: Rc<Inflow>) {
        self.ask_for(&inflow);
        self.inflows.borrow_mut().insert(inflow.id, inflow);
    }

    pub(super) fn remove(&self, stream: StreamId) {
        self.inflows.borrow_mut().remove(&stream);
        self.send(&ToLeader::Unfollow(stream));
    }

    pub(super) fn queue_report(&self, inflow: Rc<Inflow>) {
        self.to_report.borrow_mut().push(inflow);
        self.stirred.notify_one();
    }

    async fn run(self: Rc<Self>) {
        let (runtime, leader) = (&self.replicator.runtime, self.leader.0);
        while !self.inflows.borrow().is_empty() {
            let outcome = self.converse().await;
            self.outbox.take();
            if let Err(error) = outcome {
                let failures = self.failures.replace(self.failures.get().saturating_add(1));
                match failures {
                    FAILURES_TO_WARN => tracing::warn!(leader, %error, "cannot reach a leader"),
                    _ => tracing::debug!(leader, %error, "a connection to a leader has ended"),
                }
                runtime.sleep_until(runtime.now() + backoff(failures)).await;
            }
        }
        self.replicator.links.borrow_mut().remove(&(self.leader, self.core));
    }

    /// Ends well once there are no streams.
    async fn converse(&self) -> io::Result<()> {
        let replicator = &self.replicator;
        let (channel, outbox) =
            replicator.call(self.leader, Purpose::Follow { core: self.core }).await?;
        let outbox = Rc::new(outbox);
        let watch = channel.watch(&*replicator.runtime, || self.send(&ToLeader::Ping));
        let failure = async { watch.or(self.listen(&channel, &outbox)).await.map(|_| ()) };
        failure.or(self.talk(&channel, &outbox)).await
    }

    async fn talk(&self, channel: &Channel, outbox: &Outbox) -> io::Result<()> {
        while !self.inflows.borrow().is_empty() {
            for inflow in self.to_report.take().iter().filter(|inflow| inflow.is_live.get()) {
                self.send(&ToLeader::Stored(inflow.id, inflow.report()));
            }
            match outbox.bytes() {
                0 => self.stirred.notified().await,
                _ => channel.send(outbox).await?,
            }
        }
        Ok(())
    }

    async fn listen(&self, channel: &Channel, outbox: &Rc<Outbox>) -> io::Result<Infallible> {
        let mut receiver = channel.receiver(MAX_RECORDS_MESSAGE_BYTES);
        receiver.next::<ToFollower>().await?;
        self.failures.set(0);
        self.outbox.replace(Some(outbox.clone()));
        self.inflows.borrow().values().for_each(|inflow| self.ask_for(inflow));
        loop {
            match receiver.next().await? {
                (ToFollower::Ping, _) => {}
                (ToFollower::Records { stream, committed, is_throttled }, batches) => {
                    if is_throttled {
                        self.pay_for(batches.len());
                    }
                    if let Some(inflow) = self.inflow(stream) {
                        inflow.log.room().await;
                        inflow.receive(&self.replicator, batches, committed);
                    }
                }
                (ToFollower::Ended(stream, why), attached) => {
                    let heritage = match attached {
                        [] => Heritage::default(),
                        _ => Heritage::decode(attached).map_err(io::Error::other)?,
                    };
                    if let Some(inflow) = self.inflow(stream) {
                        self.replicator.restart(&inflow, why, heritage);
                    }
                }
            }
        }
    }

    fn ask_for(&self, inflow: &Inflow) {
        if let Some(position) = inflow.position().filter(|_| inflow.is_live.get()) {
            self.send(&ToLeader::Follow(inflow.id, position));
            self.send(&ToLeader::Stored(inflow.id, inflow.report()));
        }
    }

    fn pay_for(&self, bytes: usize) {
        let now = self.replicator.runtime.now();
        let due = self.replicator.throttles.receiving.charge(bytes, now);
        if due > now {
            self.send(&ToLeader::Rest(due - now));
        }
    }

    fn inflow(&self, stream: StreamId) -> Option<Rc<Inflow>> {
        self.inflows.borrow().get(&stream).cloned()
    }

    /// Without a connection nothing needs saying, since the next one begins with all the streams.
    fn send(&self, message: &ToLeader) {
        if let Some(outbox) = &*self.outbox.borrow() {
            outbox.push(message);
        }
        self.stirred.notify_one();
    }
}
