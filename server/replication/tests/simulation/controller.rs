//! The controller's real decisions, behind a network that delays, reorders and loses messages.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use skidway_cluster::{
    ClusterId, Command, CreateTopics, Decision, FormCluster, Image, Layout, Liveness, Maintain,
    NewTopic, NodeId, RegisterBroker, TopicId,
};
use tokio::sync::{Notify, oneshot};
use uuid::Uuid;

use crate::settings::tier_policy;
use crate::world::World;

/// Its place in the network.
pub(crate) const CONTROLLER: NodeId = NodeId(0);

const SESSION_MS: u64 = 1_000;
const HEARTBEAT_MS: u64 = 200;

pub(crate) struct Controller {
    image: RefCell<Arc<Image>>,
    changed: Notify,
    liveness: RefCell<Liveness>,
    /// While the voters elect the next.
    pub(crate) away_until: Cell<Instant>,
}

impl Controller {
    pub(crate) fn new(now: Instant) -> Self {
        let liveness = RefCell::new(Liveness::new(0, SESSION_MS, None));
        Self { image: RefCell::default(), changed: Notify::new(), liveness, away_until: now.into() }
    }
}

impl World {
    pub(crate) fn image(&self) -> Arc<Image> {
        self.controller.image.borrow().clone()
    }

    pub(crate) fn decide<C: Command>(&self, command: C) -> C::Reply {
        let before = self.image();
        let Decision { records, reply } = command.decide(&before);
        if !records.is_empty() {
            self.look();
            let image = Arc::new(before.replay(&records).unwrap());
            for subject in
                self.scenario.subjects().filter(|it| it.in_image(&before) != it.in_image(&image))
            {
                tracing::info!(
                    "{} {subject:?} {:?}",
                    self.elapsed_ms(),
                    subject.in_image(&image).unwrap()
                );
            }
            self.controller.image.replace(image);
            self.controller.changed.notify_waiters();
            self.look();
            self.look_at_store();
        }
        reply
    }

    pub(crate) async fn control(self: Rc<Self>) {
        self.decide(FormCluster(ClusterId(Uuid::from_u128(7))));
        let Controller { liveness, away_until, .. } = &self.controller;
        loop {
            if self.now() < away_until.get() {
                self.runtime.sleep(away_until.get() - self.now()).await;
                liveness.replace(Liveness::new(self.elapsed_ms(), SESSION_MS, None));
            }
            let due = liveness.borrow_mut().poll(&self.image(), self.elapsed_ms());
            due.into_iter().for_each(|command| self.decide(command));
            let settled = liveness.borrow().settled();
            self.decide(Maintain {
                returns_leaders: true,
                settled,
                elects_unclean: self.scenario.elects_unclean,
                offsets_replication_factor: 3,
                transactions_replication_factor: 3,
            });
            self.sleep(1..SESSION_MS / 4).await;
        }
    }

    pub(crate) async fn create_topics(&self) {
        while self.image().brokers().len() < self.nodes.len() {
            self.controller.changed.notified().await;
        }
        let topics = self.scenario.subjects().map(|subject| NewTopic {
            name: subject.topic(),
            id: TopicId(subject.id().topic),
            layout: Layout::Counts { partitions: 1, replication_factor: 3 },
            settings: (tier_policy(self.scenario, subject).into_iter())
                .map(|_| ("remote.storage.enable".into(), "true".into()))
                .collect(),
        });
        let created = self.decide(CreateTopics { topics: topics.collect(), validate_only: false });
        assert!(created.iter().all(Result::is_ok));
    }

    /// The command may take effect long after this has given up, and after its sender has died.
    pub(crate) async fn submit(self: &Rc<Self>, from: NodeId, command: impl Command + 'static) {
        let ((done, is_done), world) = (oneshot::channel::<()>(), self.clone());
        let is_held_up = self.network.is_slow.get() && self.one_in(3);
        let delay = if is_held_up { self.millis(..4_000) } else { self.latency() };
        if !self.is_cut(from, CONTROLLER) {
            self.spawn(async move {
                world.runtime.sleep(delay).await;
                if world.now() >= world.controller.away_until.get() {
                    world.decide(command);
                }
                drop(done);
            });
            self.within(500, is_done).await;
        }
    }

    /// Gives the broker's epoch, and an image that has it.
    pub(crate) async fn register(&self, command: RegisterBroker) -> (i64, Arc<Image>) {
        let Controller { liveness, .. } = &self.controller;
        while !self.is_in_touch(command.id)
            || liveness.borrow().is_taken(&self.image(), command.id, self.elapsed_ms())
        {
            self.sleep(1..HEARTBEAT_MS).await;
        }
        (self.decide(command), self.image())
    }

    pub(crate) async fn keep_alive(self: Rc<Self>, node: NodeId, epoch: i64) {
        loop {
            if self.is_in_touch(node) {
                self.controller.liveness.borrow_mut().heartbeat(node, epoch, self.elapsed_ms());
            }
            self.sleep(HEARTBEAT_MS..=HEARTBEAT_MS).await;
        }
    }

    /// Any that is later than `version`, and by the time it arrives there may be later ones.
    pub(crate) async fn image_after(&self, node: NodeId, version: u64) -> Arc<Image> {
        while self.image().version() <= version {
            self.controller.changed.notified().await;
        }
        while self.is_cut(CONTROLLER, node) {
            self.network.mended.notified().await;
        }
        let image = self.image();
        self.runtime.sleep(self.latency()).await;
        image
    }

    fn is_in_touch(&self, node: NodeId) -> bool {
        !self.is_cut(node, CONTROLLER) && self.now() >= self.controller.away_until.get()
    }
}
