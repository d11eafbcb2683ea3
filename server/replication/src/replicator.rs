//! One core's replicas, and the roles that the metadata gives them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use skidway_cluster::{Image, NodeId, Partition, RemoteLog, Topic, TopicChange, TopicId};
use skidway_storage::{LeaderEpoch, PartitionId, Runtime};
use tokio::sync::{Mutex, Notify};

use crate::follower::{Link, Source};
use crate::relay::Line;
use crate::relocation::Relocation;
use crate::replica::Role;
use crate::{Host, Replica, Settings, Term, Throttles, find_remote};

pub struct Replicator {
    pub(crate) host: Rc<dyn Host>,
    pub(crate) runtime: Rc<dyn Runtime>,
    pub(crate) settings: Settings,
    pub(crate) throttles: Arc<Throttles>,
    image: RefCell<Arc<Image>>,
    /// `None` until the broker has registered, and once it has stopped or been replaced.
    pub(crate) broker_epoch: Cell<Option<i64>>,
    pub(crate) replicas: RefCell<BTreeMap<PartitionId, Rc<Replica>>>,
    /// By leader, and the core there.
    pub(crate) links: RefCell<BTreeMap<(NodeId, usize), Rc<Link>>>,
    pub(crate) streams_opened: Cell<u64>,
    pub(crate) lines: RefCell<BTreeMap<NodeId, Rc<Line>>>,
    /// There may be something to tell the controller.
    pub(crate) errand_due: Rc<Notify>,
    /// Some partition here has a second replica. Without one, nothing wakes to look for damage.
    pub(crate) may_repair: Notify,
    term_began: Notify,
    pub(crate) relocations: RefCell<BTreeMap<PartitionId, Rc<Relocation>>>,
    /// Held by the one relocation that is copying.
    pub(crate) copying: Mutex<()>,
}

impl Replicator {
    pub fn start(
        host: Rc<dyn Host>,
        runtime: Rc<dyn Runtime>,
        settings: Settings,
        throttles: Arc<Throttles>,
    ) -> Rc<Self> {
        let replicator = Rc::new(Self {
            host,
            runtime,
            settings,
            throttles,
            image: RefCell::default(),
            broker_epoch: Cell::new(None),
            replicas: RefCell::default(),
            links: RefCell::default(),
            streams_opened: Cell::new(0),
            lines: RefCell::default(),
            errand_due: Rc::default(),
            may_repair: Notify::new(),
            term_began: Notify::new(),
            relocations: RefCell::default(),
            copying: Mutex::default(),
        });
        replicator.spawn(replicator.clone().run_errands());
        replicator.spawn(replicator.clone().run_repairs());
        replicator
    }

    /// It takes the role that the last image gives it.
    pub fn add(self: &Rc<Self>, replica: Rc<Replica>) {
        self.replicas.borrow_mut().insert(replica.id, replica.clone());
        self.assume_role(&replica);
    }

    /// Afterwards replication leaves its log alone.
    pub async fn remove(&self, id: PartitionId) {
        let Some(replica) = self.replicas.borrow_mut().remove(&id) else { return };
        replica.change_role(|| Role::Idle);
        self.cancel_relocation(id);
        drop(replica.reshaping.lock().await);
    }

    /// Removes every replica, for good.
    pub async fn stop(&self) {
        self.broker_epoch.set(None);
        let replicas = self.replicas.take();
        replicas.values().for_each(|replica| replica.change_role(|| Role::Idle));
        for replica in replicas.values() {
            self.cancel_relocation(replica.id);
            drop(replica.reshaping.lock().await);
        }
        drop(self.copying.lock().await);
    }

    /// Images come in order, from the one in which this process registered under `broker_epoch`.
    pub fn apply(self: &Rc<Self>, image: Arc<Image>, broker_epoch: i64) {
        let earlier = self.image.replace(image.clone());
        let is_current = image.broker_in_epoch(self.settings.node, broker_epoch).is_some();
        self.broker_epoch.set(is_current.then_some(broker_epoch));

        let replicas = self.replicas.borrow();
        if !image.has_same_brokers_and_defaults(&earlier) {
            return replicas.values().for_each(|replica| self.assume_role(replica));
        }
        for change in image.changes_since(&earlier) {
            let (TopicChange::Added(topic)
            | TopicChange::Removed(topic)
            | TopicChange::Changed { new: topic, .. }) = change;
            let [first, last] = [0, i32::MAX].map(|index| PartitionId { topic: topic.id.0, index });
            replicas.range(first..=last).for_each(|(_, replica)| self.assume_role(replica));
        }
    }

    pub fn replica(&self, id: PartitionId) -> Option<Rc<Replica>> {
        self.replicas.borrow().get(&id).cloned()
    }

    /// In order of id.
    pub fn replicas(&self) -> Vec<Rc<Replica>> {
        self.replicas.borrow().values().cloned().collect()
    }

    /// For one waiter. A replica that was being cut or moved takes the lead some time after its image.
    pub async fn term_began(&self) {
        self.term_began.notified().await;
    }

    pub fn image(&self) -> Arc<Image> {
        self.image.borrow().clone()
    }

    /// As the latest image has it. Every append asks, so this leaves alone the image's count, which
    /// all the cores share.
    pub fn remote_log(&self, id: PartitionId) -> Option<Arc<RemoteLog>> {
        find_remote(&self.image.borrow(), id).cloned()
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.runtime.spawn(Box::pin(task));
    }

    /// A replica that is being cut keeps out of everything, and comes here again afterwards.
    pub(crate) fn assume_role(self: &Rc<Self>, replica: &Rc<Replica>) {
        let (image, me) = (self.image(), self.settings.node);
        let is_here =
            self.replicas.borrow().get(&replica.id).is_some_and(|it| Rc::ptr_eq(it, replica));
        let may_act = is_here
            && self.broker_epoch.get().is_some()
            && replica.reshaping.try_lock().is_ok()
            && replica.log().check().is_ok();
        let found = find(&image, replica.id).filter(|(_, partition)| {
            may_act && partition.replicas.contains(&me) && !partition.offline.contains(&me)
        });
        let Some((topic, partition)) = found else { return replica.change_role(|| Role::Idle) };

        let epoch = LeaderEpoch(partition.leader_epoch);
        replica.log().raise_epoch(epoch);
        match (partition.leader, replica.role()) {
            (None, _) => replica.change_role(|| Role::Idle),
            (Some(leader), Role::Leader(term)) if leader == me && term.epoch() == epoch => {
                term.update(&image, topic, partition);
            }
            (Some(leader), _) if leader == me && self.superseding(replica).is_some() => {
                self.skip_to_remote_end(replica);
            }
            (Some(leader), _) if leader == me => replica.change_role(|| {
                let term = Term::begin(self, replica.log(), epoch);
                term.update(&image, topic, partition);
                self.term_began.notify_one();
                Role::Leader(term)
            }),
            (Some(_), Role::Follower(inflow)) if inflow.source.epoch == epoch => {}
            (Some(leader), _) => self.follow(replica, Source::new(leader, epoch)),
        }
        if partition.replicas.len() > 1 {
            self.errand_due.notify_one();
        }
    }
}

pub fn find(image: &Image, id: PartitionId) -> Option<(&Topic, &Partition)> {
    let topic = image.topic_by_id(TopicId(id.topic))?;
    Some((topic, topic.partitions.get(usize::try_from(id.index).ok()?)?))
}
