//! What a broker does around its replicators, in brief.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::FutureExt;
use skidway_cluster::{
    ForgetRemoved, Image, NodeId, RegisterBroker, SetStanding, Standing, TopicId,
};
use skidway_config::GroupSettings;
use skidway_hosting::Hosting;
use skidway_replication::{Ending, Replica, Replicator, Run, Settings};
use skidway_storage::disk::Disk;
use skidway_storage::{
    Cache, LeaderEpoch, Listed, Result, Shard, arrival_dir_name, partition_dir_name, replay,
};
use skidway_tiering::{Store, Tiering};
use tokio::sync::mpsc;
use uuid::Uuid;

use crate::node::Node;
use crate::peers::Peers;
use crate::settings::{SHARD, log_settings, policy, tiering};
use crate::store::SimStore;
use crate::world::{Subject, World};

const DIRS: usize = 2;

pub(crate) enum Order {
    Stop,
    Move(Subject, usize),
    EndMove(Subject),
}

pub(crate) struct Process {
    world: Rc<World>,
    node: NodeId,
    /// `None` until it has registered.
    pub(crate) epoch: Cell<Option<i64>>,
    pub(crate) orders: mpsc::UnboundedSender<Order>,
    /// Each core's.
    pub(crate) replicators: Vec<Rc<Replicator>>,
    hostings: Vec<Rc<Hosting>>,
    pub(crate) tierings: Vec<Rc<Tiering>>,
    /// By log directory, then by core.
    shards: Vec<Vec<Rc<Shard>>>,
    /// The partitions' directories, by name, each with its log directory.
    listed: RefCell<BTreeMap<String, (usize, Listed)>>,
    /// Each with its core.
    pub(crate) replicas: RefCell<BTreeMap<Subject, (usize, Rc<Replica>)>>,
}

impl Process {
    pub(crate) async fn run(world: &Rc<World>, node: &Node) -> Result<()> {
        let past = node.run.take();
        let (orders, mut queued) = mpsc::unbounded_channel();
        let (process, was_clean) = Self::recover(world, node, orders).await?;
        node.process.replace(Some(process.clone()));
        let mut failure = std::future::pending().boxed_local();
        for shard in process.shards.iter().flatten() {
            failure = failure.or(shard.ended()).boxed_local();
        }

        let serving = async {
            let mut image = process.register(node, past, was_clean).await?;
            loop {
                let next = async { Ok(world.image_after(node.id, image.version()).await) };
                match next.or(async { Err(queued.recv().await.unwrap()) }).await {
                    Ok(next) => image = process.follow(next).await?,
                    Err(Order::Move(subject, dir)) => process.begin_move(subject, dir),
                    Err(Order::EndMove(subject)) => process.end_move(subject).await,
                    Err(Order::Stop) => return process.hand_over(image).await,
                }
            }
        };
        async { Err(failure.await) }.or(serving).await?;
        for replicator in &process.replicators {
            replicator.stop().await;
        }
        for shard in process.shards.iter().flatten() {
            shard.close().await?;
        }
        Ok(())
    }

    /// That of the core that has the subject, if any does.
    pub(crate) fn hosting(&self, subject: Subject) -> Rc<Hosting> {
        self.hostings[self.replicas.borrow().get(&subject).map_or(0, |&(core, _)| core)].clone()
    }

    async fn recover(
        world: &Rc<World>,
        node: &Node,
        orders: mpsc::UnboundedSender<Order>,
    ) -> Result<(Rc<Self>, bool)> {
        let (disk, runtime) = (node.machine.disk(), node.machine.runtime());
        let caches = Vec::from_iter(
            (0..world.number(1..=2)).map(|_| Rc::new(Cache::new(4 << 10, 64 << 10))),
        );
        let (mut shards, mut listed, mut was_clean) = (Vec::new(), BTreeMap::new(), true);
        for dir in 0..DIRS {
            let root = node.root(dir);
            // It mostly exists.
            drop(disk.create_dir(&root).await);
            while disk.list(&root).await.is_err() || disk.sync_dir(Path::new("/")).await.is_err() {
                drop(disk.create_dir(&root).await);
            }
            let replayed = replay(disk.clone(), &*runtime, &root, caches.len(), &SHARD).await?;
            was_clean &= replayed.was_clean;
            for (name, found) in replayed.partitions {
                let earlier = listed.insert(name.clone(), (dir, found?));
                assert!(earlier.is_none(), "two log directories have {name}");
            }
            shards.push(Vec::new());
            for (core, cache) in caches.iter().cloned().enumerate() {
                let (disk, runtime) = (disk.clone(), runtime.clone());
                let (on_sync, off_core) =
                    (Rc::new(|_, _, _| ()), Rc::new(|job: skidway_storage::Job| job()));
                let host = skidway_storage::Host { core, disk, runtime, cache, on_sync, off_core };
                shards[dir].push(Rc::new(Shard::open(host, &root, SHARD).await?));
            }
        }
        let settings = Settings {
            node: node.id,
            max_lag: Duration::from_millis(1_500),
            chunk_bytes: 100 << world.number(..6),
        };
        let process = Rc::new_cyclic(|process| {
            let host =
                Rc::new(Peers { world: world.clone(), node: node.id, process: process.clone() });
            let start =
                |_| Replicator::start(host.clone(), runtime.clone(), settings, Arc::default());
            let (epoch, replicas) = Default::default();
            let (replicators, listed) =
                (Vec::from_iter(caches.iter().map(start)), RefCell::new(listed));
            let hostings = replicators.iter().map(|replicator| {
                let groups = GroupSettings { initial_rebalance_delay_ms: 0, ..Default::default() };
                let settings = skidway_hosting::Settings { groups, ..Default::default() };
                Hosting::start(host.clone(), runtime.clone(), replicator.clone(), settings)
            });
            let tierings = replicators.iter().enumerate().map(|(core, replicator)| {
                let store = Rc::new(SimStore(world.clone())) as Rc<dyn Store>;
                let (store, settings) =
                    (world.scenario.is_tiered.then_some(store), tiering(node.id, core));
                let (host, runtime) = (host.clone(), runtime.clone());
                Tiering::start(host, runtime, replicator.clone(), store, settings, Arc::default())
            });
            Self {
                world: world.clone(),
                node: node.id,
                epoch,
                orders,
                hostings: hostings.collect(),
                tierings: tierings.collect(),
                replicators,
                shards,
                listed,
                replicas,
            }
        });
        Ok((process, was_clean))
    }

    async fn register(
        &self,
        node: &Node,
        past: Option<Run>,
        was_clean: bool,
    ) -> Result<Arc<Image>> {
        let (world, image, boot) = (&self.world, self.world.image(), node.boots.get().to_string());
        self.settle_arrivals().await?;
        let mut whole = self.open(&image).await?;
        whole.retain(|subject| {
            let broker_epoch = image.broker(node.id).map_or(-1, |broker| broker.epoch);
            let ending = Ending { broker_epoch, boot: Some(&boot), was_clean, had_failed: false };
            past.as_ref().is_some_and(|run| run.vouches_for(TopicId(subject.id().topic), ending))
        });
        let whole =
            if world.scenario.needs_proof { whole } else { world.scenario.subjects().collect() };
        let incarnation = Uuid::from_u128(world.number(..).into());
        let registration = RegisterBroker {
            id: node.id,
            rack: None,
            endpoints: BTreeMap::new(),
            min_insync_replicas: world.scenario.min_in_sync,
            incarnation,
            clean: was_clean && past.is_some(),
            whole: whole.iter().map(|it| (TopicId(it.id().topic), vec![0])).collect(),
            offline: Vec::new(),
        };
        let (epoch, image) = world.register(registration).await;
        tracing::info!(
            "{} broker {} has epoch {epoch}, and {whole:?} whole",
            world.elapsed_ms(),
            node.id
        );
        let mut run = Run::new(epoch, Some(boot));
        for subject in world.scenario.subjects().filter(|_| world.scenario.is_timed) {
            run.add_timed(TopicId(subject.id().topic));
        }
        node.run.replace(Some(run));
        self.epoch.set(Some(epoch));
        node.spawn(world.clone().keep_alive(node.id, epoch));
        self.follow(image).await
    }

    async fn follow(&self, image: Arc<Image>) -> Result<Arc<Image>> {
        self.delete_removed(&image).await?;
        for replicator in &self.replicators {
            replicator.apply(image.clone(), self.epoch.get().unwrap());
        }
        self.open(&image).await?;
        self.hostings.iter().for_each(|hosting| hosting.follow(false));
        let replicas = Vec::from_iter(image.removed_replicas(self.node));
        if !replicas.is_empty() {
            let (world, broker) = (self.world.clone(), self.node);
            self.world.spawn(async move {
                world.submit(broker, ForgetRemoved { broker, replicas }).await
            });
        }
        Ok(image)
    }

    async fn hand_over(&self, image: Arc<Image>) -> Result<()> {
        let (world, broker, broker_epoch) = (&self.world, self.node, self.epoch.get().unwrap());
        world
            .submit(broker, SetStanding { broker, broker_epoch, standing: Standing::Stopping })
            .await;
        if let Some(image) = world.within(200, world.image_after(broker, image.version())).await {
            self.follow(image).await?;
        }
        world
            .submit(broker, SetStanding { broker, broker_epoch, standing: Standing::Fenced })
            .await;
        Ok(())
    }

    async fn delete_removed(&self, image: &Image) -> Result<()> {
        for subject in self.world.scenario.subjects() {
            if image.removed_replica(self.node, TopicId(subject.id().topic), 0).is_none() {
                continue;
            }
            let core = self.replicas.borrow_mut().remove(&subject).map_or(0, |(core, _)| core);
            self.replicators[core].remove(subject.id()).await;
            let listed = self.listed.borrow_mut().remove(&name(subject));
            if let Some((dir, _)) = listed {
                self.shards[dir][core].delete_log(&name(subject)).await?;
            }
        }
        Ok(())
    }

    /// Gives those that it found, undamaged.
    async fn open(&self, image: &Image) -> Result<Vec<Subject>> {
        let (world, mut intact) = (&self.world, Vec::new());
        for subject in self.world.scenario.subjects() {
            let partition = subject.in_image(image).filter(|it| it.replicas.contains(&self.node));
            let Some(partition) =
                partition.filter(|_| !self.replicas.borrow().contains_key(&subject))
            else {
                continue;
            };
            let (id, name, found) =
                (subject.id(), name(subject), self.listed.borrow().get(&name(subject)).copied());
            let dir = found.map_or(world.number(..DIRS as u64) as usize, |(dir, _)| dir);
            let core = world.number(..self.replicators.len() as u64) as usize;
            let (shard, epoch) = (&self.shards[dir][core], LeaderEpoch(partition.leader_epoch));
            let log = match found {
                Some((_, found)) => {
                    shard
                        .open_log(&name, found, epoch, log_settings(world.scenario, subject))
                        .await?
                }
                None => shard.create_log(&name, id, log_settings(world.scenario, subject)).await?,
            };
            intact.extend((found.is_some() && !log.was_damaged()).then_some(subject));
            self.listed.borrow_mut().insert(name.clone(), (dir, id.into()));
            let replica = Replica::new(id, name, shard.clone(), log, policy(world, subject));
            self.replicas.borrow_mut().insert(subject, (core, replica.clone()));
            self.replicators[core].add(replica);
        }
        Ok(intact)
    }

    fn begin_move(&self, subject: Subject, dir: usize) {
        let Some(&(core, _)) = self.replicas.borrow().get(&subject) else { return };
        let (orders, present) = (self.orders.clone(), self.listed.borrow()[&name(subject)].0);
        let target = (dir != present).then(|| self.shards[dir][core].clone());
        let on_level = move || drop(orders.send(Order::EndMove(subject)));
        self.replicators[core].relocate(subject.id(), target, on_level);
    }

    async fn end_move(&self, subject: Subject) {
        let Some(core) = self.replicas.borrow().get(&subject).map(|&(core, _)| core) else {
            return;
        };
        if let Some(shard) = self.replicators[core].end_relocation(subject.id()).await {
            let dir = self.shards.iter().position(|it| Rc::ptr_eq(&it[core], &shard)).unwrap();
            self.listed.borrow_mut().insert(name(subject), (dir, subject.id().into()));
            self.world.note("moved");
        }
    }

    async fn settle_arrivals(&self) -> Result<()> {
        for subject in self.world.scenario.subjects() {
            let (arrival, name) = (arrival_dir_name(subject.id()), name(subject));
            let Some((dir, found)) = self.listed.borrow_mut().remove(&arrival) else { continue };
            self.world.note("move cut short");
            if self.listed.borrow().contains_key(&name) {
                self.shards[dir][0].delete_log(&arrival).await?;
            } else {
                self.shards[dir][0].rename_log(&arrival, &name).await?;
                self.listed.borrow_mut().insert(name, (dir, found));
            }
        }
        Ok(())
    }
}

pub(crate) fn name(subject: Subject) -> String {
    partition_dir_name(&subject.topic(), 0)
}
