//! Everything in one run, and the course that it takes.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::RangeBounds;
use std::rc::Rc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures_lite::FutureExt;
use skidway_cluster::{Image, NodeId, Partition};
use skidway_coordinator::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use skidway_storage::sim::{SimRuntime, Simulation};
use skidway_storage::{PartitionId, Runtime};
use uuid::Uuid;

use crate::audit::Books;
use crate::controller::Controller;
use crate::history::History;
use crate::network::Network;
use crate::node::Node;
use crate::store::Bucket;

const STORM: Duration = Duration::from_secs(12);
const LOOK_EVERY_MS: u64 = 50;

/// How often each thing of note has happened.
pub(crate) type Tally = BTreeMap<&'static str, u64>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Scenario {
    pub(crate) seed: u64,
    pub(crate) nodes: i32,
    pub(crate) min_in_sync: usize,
    pub(crate) is_timed: bool,
    /// Committed records may then be lost, but the replicas must still end up equal.
    pub(crate) elects_unclean: bool,
    /// False breaks the rule that a restarted replica must prove that it lost nothing.
    pub(crate) needs_proof: bool,
    /// Runs the coordinators and an application on them, in place of plain producers.
    pub(crate) has_transactions: bool,
    /// Gives the brokers an object store, and tiers the topics that are not compacted.
    pub(crate) is_tiered: bool,
}

/// Each is a topic with one partition and three replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    Kept,
    Compacted,
    Expiring,
    /// These two get the records of transactions, and the second is compacted.
    Ledger,
    Table,
    Offsets,
    Decisions,
}

pub(crate) struct World {
    pub(crate) scenario: Scenario,
    pub(crate) runtime: Rc<SimRuntime>,
    pub(crate) random: RefCell<Rng>,
    pub(crate) network: Network,
    pub(crate) controller: Controller,
    pub(crate) nodes: Vec<Node>,
    pub(crate) histories: [RefCell<History>; 3],
    pub(crate) books: Books,
    pub(crate) bucket: Bucket,
    pub(crate) is_writing: Cell<bool>,
    pub(crate) is_calm: Cell<bool>,
    pub(crate) has_rotted: Cell<bool>,
    began: Instant,
    tally: RefCell<Tally>,
}

impl Scenario {
    pub(crate) fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        Self {
            seed,
            nodes: random.i32(3..=4),
            min_in_sync: random.choice([1, 2, 2, 2, 2, 3]).unwrap(),
            is_timed: random.bool(),
            elects_unclean: random.u8(..10) == 0,
            needs_proof: true,
            has_transactions: false,
            is_tiered: false,
        }
    }

    pub(crate) fn transactional(seed: u64) -> Self {
        Self { has_transactions: true, elects_unclean: false, ..Self::new(seed) }
    }

    pub(crate) fn tiered(seed: u64) -> Self {
        let plain = Self { is_tiered: true, ..Self::new(seed) };
        match seed % 5 {
            0 => Self { is_tiered: true, ..Self::transactional(seed) },
            1 => Self { elects_unclean: true, ..plain },
            _ => plain,
        }
    }

    pub(crate) fn subjects(self) -> impl Iterator<Item = Subject> + Clone {
        let subjects =
            if self.has_transactions { &Subject::TRANSACTIONAL[..] } else { &Subject::PLAIN };
        subjects.iter().copied()
    }
}

impl Subject {
    /// Each has a [`History`].
    pub(crate) const PLAIN: [Self; 3] = [Self::Kept, Self::Compacted, Self::Expiring];
    const TRANSACTIONAL: [Self; 4] = [Self::Ledger, Self::Table, Self::Offsets, Self::Decisions];

    pub(crate) fn id(self) -> PartitionId {
        PartitionId { topic: Uuid::from_u128(100 + self as u128), index: 0 }
    }

    pub(crate) fn topic(self) -> String {
        match self {
            Self::Offsets => OFFSETS_TOPIC.into(),
            Self::Decisions => TRANSACTIONS_TOPIC.into(),
            _ => format!("{self:?}"),
        }
    }

    pub(crate) fn in_image(self, image: &Image) -> Option<&Partition> {
        image.topic(&self.topic())?.partitions.first()
    }
}

pub(crate) fn simulate(scenario: Scenario) -> Tally {
    let mut simulation = Simulation::new(scenario.seed);
    let nodes = (1..=scenario.nodes).map(|id| Node::new(NodeId(id), simulation.add_machine()));
    let (nodes, runtime) = (nodes.collect(), simulation.runtime());
    let world = Rc::new(World {
        scenario,
        random: RefCell::new(Rng::with_seed(runtime.random())),
        network: Network::default(),
        controller: Controller::new(runtime.now()),
        nodes,
        histories: Default::default(),
        books: Books::default(),
        bucket: Bucket::default(),
        is_writing: Cell::new(true),
        is_calm: Cell::new(false),
        has_rotted: Cell::new(false),
        began: runtime.now(),
        tally: RefCell::default(),
        runtime,
    });
    tracing::info!("{scenario:?}");
    simulation.run(world.clone().run());
    world.nodes.iter().for_each(Node::kill);
    simulation.kill();
    world.tally.take()
}

impl World {
    async fn run(self: Rc<Self>) {
        self.spawn(self.clone().control());
        self.nodes.iter().for_each(|node| self.start(node.id, Duration::ZERO));
        self.create_topics().await;
        self.spawn(self.clone().keep_looking());
        match self.scenario.has_transactions {
            true => self.start_application(),
            false => Subject::PLAIN.into_iter().for_each(|subject| self.start_clients(subject)),
        }

        if self.scenario.is_tiered {
            self.spawn(self.clone().browse_old_records());
        }

        if self.scenario.is_tiered && self.scenario.seed % 5 == 2 && self.scenario.min_in_sync < 3 {
            self.leave_a_follower_behind().await;
        }

        // Calm runs commit much, and stormy ones reach the rare states.
        let (end, longest_lull_ms) = (self.now() + STORM, 200 << self.number(..4));
        while self.now() < end {
            self.sleep(..longest_lull_ms).await;
            self.disturb();
        }
        self.calm();
        match self.scenario.has_transactions {
            true => self.audit().await,
            false => self.judge().await,
        }
    }

    async fn keep_looking(self: Rc<Self>) {
        loop {
            self.look();
            self.sleep(1..2 * LOOK_EVERY_MS).await;
        }
    }

    pub(crate) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize - 1]
    }

    pub(crate) fn history(&self, subject: Subject) -> &RefCell<History> {
        &self.histories[subject as usize]
    }

    pub(crate) fn note(&self, event: &'static str) {
        *self.tally.borrow_mut().entry(event).or_default() += 1;
    }

    pub(crate) fn number(&self, range: impl RangeBounds<u64>) -> u64 {
        self.random.borrow_mut().u64(range)
    }

    pub(crate) fn one_in(&self, cases: u64) -> bool {
        self.number(..cases) == 0
    }

    pub(crate) fn millis(&self, range: impl RangeBounds<u64>) -> Duration {
        Duration::from_millis(self.number(range))
    }

    pub(crate) fn now(&self) -> Instant {
        self.runtime.now()
    }

    pub(crate) fn elapsed_ms(&self) -> u64 {
        (self.now() - self.began).as_millis() as u64
    }

    pub(crate) async fn sleep(&self, millis: impl RangeBounds<u64>) {
        self.runtime.sleep(self.millis(millis)).await;
    }

    pub(crate) async fn within<T>(&self, millis: u64, work: impl Future<Output = T>) -> Option<T> {
        let timeout = async {
            self.sleep(millis..=millis).await;
            None
        };
        async { Some(work.await) }.or(timeout).await
    }

    /// On no broker's machine.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + 'static) {
        self.runtime.spawn(Box::pin(task));
    }
}
