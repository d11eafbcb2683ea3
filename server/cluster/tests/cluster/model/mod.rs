//! The real controller among sketched brokers, which replicate one partition, learn of each image
//! late, and whose messages are delayed, repeated and reordered. Meanwhile brokers are fenced,
//! stopped and restarted with part of their logs gone, and an operator changes what can be changed.
//!
//! `SKIDWAY_SEEDS` runs more seeds, and `SKIDWAY_SEED` one.

mod broker;
mod invariants;

use std::{env, panic};

use fastrand::Rng;
use skidway_cluster::{
    Command, ElectLeaders, Election, Image, Maintain, Move, NodeId, Owner, ReassignPartitions,
    RegisterBroker, ReportOffline, SetStanding, Standing, TopicId, UnregisterBroker,
};

use self::broker::{Broker, Entry, Message, partition};
use crate::controller::*;
use crate::transcript::maintain;

const BROKERS: usize = 4;
const STEPS: usize = 1_500;

struct World {
    rng: Rng,
    controller: Controller,
    topic: TopicId,
    /// Every image so far.
    images: Vec<Image>,
    /// By id.
    brokers: Vec<Broker>,
    in_flight: Vec<Message>,
    committed: Vec<Entry>,
    written: usize,
}

#[test]
fn nothing_committed_is_lost_and_the_partition_heals() {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seeds = match number("SKIDWAY_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("SKIDWAY_SEEDS").unwrap_or(300),
    };
    let (count, mut committed) = (seeds.end - seeds.start, 0);
    for seed in seeds {
        let run = || {
            let mut world = World::new(seed);
            // Calm runs commit much, and stormy ones reach the rare states.
            let odds = 1 << world.rng.u8(2..7);
            for _ in 0..STEPS {
                if world.rng.u8(..odds) == 0 { world.disturb() } else { world.work() }
            }
            let committed = world.committed.len() as u64;
            world.heal();
            committed
        };
        committed += panic::catch_unwind(run).unwrap_or_else(|_| panic!("SKIDWAY_SEED={seed}"));
    }
    assert!(count < 100 || committed > 10 * count, "the faults left no time to commit");
}

impl World {
    fn new(seed: u64) -> Self {
        let (mut rng, mut controller) = (Rng::with_seed(seed), Controller::default());
        let epochs = Vec::from_iter((0..BROKERS as i32).map(|id| controller.run(register(id))));
        let topic = controller.add(topic_with("t", counts(1, 3)));
        let minimum = rng.u8(1..=3).to_string();
        controller.set(Owner::Topic("t".into()), "min.insync.replicas", &minimum);
        let brokers = (0..).zip(epochs).map(|(id, epoch)| Broker::new(NodeId(id), epoch));
        let (mut brokers, images) = (Vec::from_iter(brokers), vec![controller.image.clone()]);
        brokers.iter_mut().for_each(|broker| broker.learn(&images, 0));
        let (in_flight, committed) = (Vec::new(), Vec::new());
        Self { rng, controller, topic, images, brokers, in_flight, committed, written: 0 }
    }

    fn run<C: Command>(&mut self, command: C) -> C::Reply {
        let reply = self.controller.run(command);
        self.publish();
        reply
    }

    fn publish(&mut self) {
        let (before, after) = (self.images.last().unwrap(), &self.controller.image);
        if before.version() != after.version() {
            invariants::check_change(partition(before), after);
            self.images.push(after.clone());
            self.check_claims();
        }
    }

    fn work(&mut self) {
        let at = self.rng.usize(..BROKERS);
        match self.rng.u8(..12) {
            0..3 => {
                let version = self.rng.usize(self.brokers[at].version..=self.images.len());
                self.brokers[at].learn(&self.images, version.min(self.images.len() - 1));
            }
            3 | 4 => {
                self.written += 1;
                self.brokers[at].write(&self.images, self.written);
            }
            5..9 => self.fetch(at),
            9 => self.in_flight.extend(self.brokers[at].speak(&self.images, &[])),
            _ if self.in_flight.is_empty() => {}
            _ => {
                let chosen = self.rng.usize(..self.in_flight.len());
                match self.in_flight.swap_remove(chosen) {
                    Message::Proposal(command) => self.run(command),
                    Message::Report(command) => self.run(command),
                    Message::Standing(command) => self.run(command),
                }
            }
        }
        self.commit(at);
    }

    fn fetch(&mut self, at: usize) {
        let leader = partition(&self.images[self.brokers[at].version]).leader;
        let Some(leader) = leader.map(|id| id.0 as usize) else { return };
        if let Ok([follower, leader]) = self.brokers.get_disjoint_mut([at, leader]) {
            follower.fetch(leader, &self.images, self.rng.usize(..8));
            self.check_claims();
        }
    }

    fn commit(&mut self, at: usize) {
        let committed = self.brokers[at].commit(&self.images);
        let shared = committed.len().min(self.committed.len());
        assert_eq!(committed[..shared], self.committed[..shared], "committed records changed");
        self.committed.extend(&committed[shared..]);
        self.check_claims();
    }

    fn disturb(&mut self) {
        let at = self.rng.usize(..BROKERS);
        let (broker, broker_epoch) = (self.brokers[at].id, self.brokers[at].epoch);
        let stand = |standing| Message::Standing(SetStanding { broker, broker_epoch, standing });
        match self.rng.u8(..24) {
            0..3 => self.in_flight.push(stand(Standing::Fenced)),
            3..6 => self.in_flight.push(stand(Standing::Active)),
            6 => self.in_flight.push(stand(Standing::Stopping)),
            7..12 => self.restart(at),
            12 | 13 => (0..BROKERS).for_each(|next| self.restart((at + next) % BROKERS)),
            14..17 => {
                let dropped = self.some_brokers();
                self.in_flight.extend(self.brokers[at].speak(&self.images, &dropped));
            }
            17 | 18 => {
                let target = self.rng.bool().then(|| self.some_brokers());
                let moves = vec![("t".into(), vec![Move { index: 0, target }])];
                self.run(ReassignPartitions { moves, may_change_replication_factor: true });
            }
            19 => {
                let minimum = self.rng.u8(1..=3).to_string();
                self.controller.set(Owner::Topic("t".into()), "min.insync.replicas", &minimum);
                self.publish();
            }
            20 => drop(self.run(ElectLeaders { election: Election::Preferred, partitions: None })),
            21 => drop(self.run(UnregisterBroker(broker))),
            22 => {
                let partitions = vec![(self.topic, 0)];
                self.run(ReportOffline { broker, broker_epoch, partitions });
            }
            _ => self.in_flight.extend(self.rng.choice(&self.in_flight).cloned()),
        }
    }

    fn some_brokers(&mut self) -> Vec<NodeId> {
        let mut ids = Vec::from_iter(self.brokers.iter().map(|broker| broker.id));
        self.rng.shuffle(&mut ids);
        ids.split_off(self.rng.usize(1..BROKERS))
    }

    /// A restart without proof may lose any tail, so long as it is not the last copy that counts.
    fn restart(&mut self, at: usize) {
        let (id, is_whole) = (self.brokers[at].id, self.rng.bool());
        let mut log = self.brokers[at].log.clone();
        if !is_whole && self.rng.bool() && self.complete_claimants().any(|other| other != id) {
            log.truncate(self.rng.usize(..=log.len()));
        }
        self.brokers[at].log = log.clone();
        let whole = if is_whole { vec![(self.topic, vec![0])] } else { Vec::new() };
        let clean = is_whole && self.rng.bool();
        let epoch = self.run(RegisterBroker { clean, whole, ..register(id.0) });
        self.brokers[at] = Broker::new(id, epoch);
        self.brokers[at].log = log;
        self.brokers[at].learn(&self.images, self.images.len() - 1);
    }

    /// Once every broker is back and the faults stop, all must come right unaided.
    fn heal(&mut self) {
        self.in_flight.clear();
        (0..BROKERS).for_each(|at| self.restart(at));
        let (settled, goal) = (nodes(&[0, 1, 2, 3]), self.committed.len() + 3);
        for _ in 0..100 {
            (0..100).for_each(|_| self.work());
            self.run(Maintain { settled: settled.clone(), ..maintain() });
            let now = partition(&self.controller.image);
            let is_healed = now.isr.len() == now.replicas.len()
                && (now.leader, &now.reassignment) == (Some(now.replicas[0]), &None);
            if is_healed && self.committed.len() >= goal {
                return;
            }
        }
        panic!("stuck at {:?}", partition(&self.controller.image));
    }
}
