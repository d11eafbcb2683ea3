//! What goes wrong, and what an operator does meanwhile.
//!
//! A fault that can take committed records from a node *wounds* it. Fewer nodes are wounded at once
//! than `min.insync.replicas`, which is the promise. All other faults come in any number.

use std::rc::Rc;

use skidway_cluster::{Move, NodeId, ReassignPartitions};

use crate::broker::{Order, name};
use crate::controller::CONTROLLER;
use crate::node::Node;
use crate::world::{Subject, World};

impl World {
    pub(crate) fn disturb(self: &Rc<Self>) {
        self.look();
        if self.is_whole() {
            // Nothing tells when rot has been found, so that wound never heals.
            let has_healed =
                |node: &&Node| node.is_registered(&self.image()) && !self.has_rotted.get();
            self.nodes.iter().filter(has_healed).for_each(|node| node.is_wounded.set(false));
        }
        let subject =
            self.random.borrow_mut().choice(Vec::from_iter(self.scenario.subjects())).unwrap();
        let leader = subject.in_image(&self.image()).unwrap().leader.filter(|_| self.one_in(2));
        let node = self.node(leader.unwrap_or_else(|| self.any_node()));
        let fault = match self.number(..if self.scenario.is_tiered { 34 } else { 30 }) {
            30 | 31 => {
                self.bucket.down_until.set(Some(self.now() + self.millis(..3_000)));
                "outage"
            }
            0..3 => self.crash(node, "kill"),
            3..6 => self.cut_power(node),
            6 => self.black_out(),
            7 if self.wound(node) => {
                self.crash(node, "");
                node.disks.update(|count| count + 1);
                node.run.take();
                "new disk"
            }
            8 if !self.scenario.is_timed || self.wound(node) => self.fail_disk(node),
            9 | 10 => self.order(node, Order::Stop, "stop"),
            11..14 => self.pause(node),
            14..19 => self.cut_off(node.id),
            19 | 20 => {
                self.network.is_slow.update(|is_slow| !is_slow);
                "change of speed"
            }
            21 => {
                self.controller.away_until.set(self.now() + self.millis(..2_000));
                "controller's failover"
            }
            22 | 23 => self.reassign(subject),
            24..27 => self.relocate(node, subject),
            27 | 28 if self.scenario.min_in_sync > 1 => self.rot(node),
            _ => {
                self.spawn(self.clone().delete_records());
                "deletion"
            }
        };
        tracing::info!("{} {fault}: broker {}, {subject:?}", self.elapsed_ms(), node.id);
        self.note(fault);
    }

    /// Now and then, a moment after a step of a transaction, takes its coordinator or all power.
    pub(crate) fn aim_at_transaction(self: &Rc<Self>) {
        let coordinator = Subject::Decisions.in_image(&self.image()).unwrap().leader;
        let Some(id) = coordinator.filter(|_| !self.is_calm.get() && self.one_in(30)) else {
            return;
        };
        self.later(id, 20, |world, node| {
            let fault = match world.one_in(3) {
                true => world.crash(node, "coordinator killed"),
                false => world.black_out(),
            };
            world.note(fault);
        });
    }

    /// Pauses and cuts end by themselves, and dead nodes start again.
    pub(crate) fn calm(&self) {
        self.is_calm.set(true);
        self.network.is_slow.set(false);
        self.nodes.iter().for_each(|node| _ = node.machine.disk().cancel_fault());
    }

    /// Whether every replica is in sync.
    pub(crate) fn is_whole(&self) -> bool {
        let image = self.image();
        let mut partitions =
            self.scenario.subjects().map(|subject| subject.in_image(&image).unwrap());
        partitions.all(|it| it.isr.len() == it.replicas.len() && it.reassignment.is_none())
            && self.nodes.iter().all(|node| node.is_registered(&image))
    }

    fn any_node(&self) -> NodeId {
        NodeId(self.number(1..=self.nodes.len() as u64) as i32)
    }

    /// False if that would be one too many.
    fn wound(&self, node: &Node) -> bool {
        let others = self.nodes.iter().filter(|it| it.id != node.id && it.is_wounded.get()).count();
        let may = self.scenario.elects_unclean || others + 1 < self.scenario.min_in_sync;
        node.is_wounded.update(|is_wounded| is_wounded || may);
        may
    }

    fn crash(self: &Rc<Self>, node: &Node, fault: &'static str) -> &'static str {
        node.kill();
        node.machine.disk().cancel_fault();
        self.start(node.id, self.millis(..3_000));
        fault
    }

    /// Where it may not wound, it happens to lose nothing. The node cannot tell.
    fn cut_power(self: &Rc<Self>, node: &Node) -> &'static str {
        node.boots.update(|count| count + 1);
        self.crash(node, "");
        // Transactions are synced in either mode.
        if !self.scenario.is_timed || self.scenario.has_transactions || self.wound(node) {
            node.machine.cut_power();
        }
        "power cut"
    }

    fn black_out(self: &Rc<Self>) -> &'static str {
        self.nodes.iter().for_each(|node| _ = self.cut_power(node));
        "blackout"
    }

    /// It comes at once or never, so that it cannot outlast its wound.
    fn fail_disk(self: &Rc<Self>, node: &Node) -> &'static str {
        node.machine.disk().fail_after(&node.root(self.number(..2) as usize), self.number(..20));
        self.later(node.id, 150, |_, node| _ = node.machine.disk().cancel_fault());
        "disk fault"
    }

    fn order(&self, node: &Node, order: Order, fault: &'static str) -> &'static str {
        node.process().map(|process| process.orders.send(order));
        fault
    }

    fn pause(self: &Rc<Self>, node: &Node) -> &'static str {
        node.machine.pause();
        self.later(node.id, 4_000, |_, node| node.machine.resume());
        "pause"
    }

    /// Cuts some of the ways to and from a node, each direction by itself.
    fn cut_off(self: &Rc<Self>, id: NodeId) -> &'static str {
        let others = self.nodes.iter().map(|node| node.id).chain([CONTROLLER]);
        let ways = others.flat_map(|other| [(id, other), (other, id)]);
        let cuts = Vec::from_iter(ways.filter(|_| self.one_in(2)));
        self.network.cuts.borrow_mut().extend(&cuts);
        self.later(id, 4_000, move |world, _| {
            world.network.cuts.borrow_mut().retain(|way| !cuts.contains(way));
            world.network.mended.notify_waiters();
        });
        "partition"
    }

    fn reassign(&self, subject: Subject) -> &'static str {
        let mut target = Vec::from_iter(self.nodes.iter().map(|node| node.id));
        self.random.borrow_mut().shuffle(&mut target);
        let target = (!self.one_in(4)).then(|| target[..3].to_vec());
        let moves = vec![(subject.topic(), vec![Move { index: 0, target }])];
        self.decide(ReassignPartitions { moves, may_change_replication_factor: true });
        "reassignment"
    }

    /// A move is brief, so a crash has to be aimed at it.
    fn relocate(self: &Rc<Self>, node: &Node, subject: Subject) -> &'static str {
        if self.one_in(3) {
            self.later(node.id, 120, |world, node| {
                world.look();
                world.cut_power(node);
            });
        }
        self.order(node, Order::Move(subject, self.number(..2) as usize), "move")
    }

    /// Flips a bit in a sealed segment that every replica has.
    fn rot(&self, node: &Node) -> &'static str {
        let (disk, subject) = (node.machine.disk(), Subject::Kept);
        let is_old = node.replica(subject).is_some_and(|it| it.log().size_bytes() > 4_500);
        let paths =
            [0, 1].map(|dir| node.root(dir).join(name(subject)).join(format!("{:020}.log", 0)));
        let found = paths.iter().find_map(|path| Some((path, disk.contents(path)?)));
        let is_sealed =
            |path: &std::path::Path| disk.contents(&path.with_extension("index")).is_some();
        let may_rot = is_old && self.is_whole() && !self.scenario.elects_unclean;
        let Some((path, mut bytes)) =
            found.filter(|(path, _)| may_rot && is_sealed(path) && self.wound(node))
        else {
            return "nothing";
        };
        let at = self.number(..bytes.len() as u64) as usize;
        bytes[at] ^= 1 << self.number(..8);
        disk.tamper(path, Some(bytes)).unwrap();
        self.has_rotted.set(true);
        "rot"
    }

    fn later(
        self: &Rc<Self>,
        id: NodeId,
        within_ms: u64,
        work: impl FnOnce(&Rc<Self>, &Node) + 'static,
    ) {
        let world = self.clone();
        self.spawn(async move {
            world.sleep(..within_ms).await;
            work(&world, world.node(id));
        });
    }
}
