//! Clients that join, stall, lose replies and die, around a coordinator that crashes, while topics
//! come and go. In two runs of three, classic clients are among them.
//!
//! `SKIDWAY_SEED` is the first seed, and `SKIDWAY_SEEDS` their number.

use std::collections::{BTreeMap, BTreeSet};
use std::env;

use fastrand::Rng;
use skidway_cluster::TopicId;
use skidway_coordinator::{Caller, Heartbeat, MemberRef, Partition, Partitions, Text};

use super::process::{Process, Role};
use crate::desk::{Desk, REBALANCE_MS, SESSION_MS, caller};

const STEP_MS: i64 = 500;
const STEPS: usize = 400;
const MOST_PROCESSES: usize = 6;
const SUBSCRIPTIONS: [&[&str]; 4] = [&["a"], &["a", "b"], &["a", "b", "c"], &["b", "c"]];

struct World {
    rng: Rng,
    desk: Desk,
    /// Whether classic clients are cooperative, if there are any.
    classic: Option<bool>,
    processes: Vec<Process>,
    started: usize,
    /// Commits that are slow to arrive.
    stragglers: Vec<(Caller, Partition)>,
    /// What has happened, to show that the run was worth making.
    seen: BTreeSet<&'static str>,
}

impl World {
    fn step(&mut self, is_faulty: bool) {
        self.desk.wait(STEP_MS);
        if is_faulty {
            self.disturb();
        }
        for index in 0..self.processes.len() {
            let (process, rng) = (&mut self.processes[index], &mut self.rng);
            if process.stalled_until > self.desk.ms || (is_faulty && rng.u8(..3) == 0) {
                continue;
            }
            let loses_reply = is_faulty && rng.u8(..10) == 0;
            process.act(&mut self.desk, rng, loses_reply);
            if let (Role::Consumer { .. }, Some(&partition)) =
                (&process.role, rng.choice(&process.owned))
            {
                self.stragglers.push((caller(&process.member, process.epoch), partition));
            }
            self.owners();
        }
        while self.stragglers.len() > 20 {
            let (caller, partition) = self.stragglers.swap_remove(self.rng.usize(..20));
            self.commit(caller, partition);
        }
        let listed = self.desk.listed();
        self.seen.extend(listed.map(|(_, state)| state));
        // Epochs start again when an empty group changes its type.
        if listed.is_some_and(|(kind, _)| kind == "classic") {
            self.stragglers.clear();
        }
    }

    fn disturb(&mut self) {
        let victim = self.rng.choice(0..self.processes.len());
        match (self.rng.u8(..120), victim) {
            (0..8, _) if self.processes.len() < MOST_PROCESSES => self.start(),
            (8..10, Some(victim)) => drop(self.processes.swap_remove(victim)),
            (10..14, Some(victim)) => self.stop(victim),
            (14..16, Some(victim)) => {
                self.processes[victim].stalled_until =
                    self.desk.ms + self.rng.i64(0..2 * SESSION_MS);
            }
            (16..18, Some(victim)) => {
                self.processes[victim].resubscribe(self.rng.choice(SUBSCRIPTIONS).unwrap());
            }
            (18, _) if self.desk.image.topic("c").is_some() => self.desk.delete_topic("c"),
            (18, _) => self.desk.create_topic("c"),
            (19, _) => self.desk.grow_topic("b", 1),
            (20..22, _) => self.crash(),
            _ => {}
        }
    }

    fn start(&mut self) {
        self.started += 1;
        let instance_id = Some(Text::from(format!("i{}", self.rng.u8(..4)))).filter(|instance| {
            self.processes.iter().all(|it| it.member.instance_id.as_ref() != Some(instance))
                && self.rng.bool()
        });
        let process = match self.classic.filter(|_| self.rng.bool()) {
            Some(is_cooperative) => Process::classic(instance_id, is_cooperative),
            None => {
                let member = MemberRef { id: format!("p{}", self.started).into(), instance_id };
                let topics = self.rng.choice(SUBSCRIPTIONS).unwrap();
                Process::consumer(&mut self.rng, member, topics)
            }
        };
        self.processes.push(process);
    }

    fn stop(&mut self, index: usize) {
        let Process { member, role, .. } = self.processes.swap_remove(index);
        match (role, &member.instance_id) {
            (Role::Consumer { .. }, instance_id) => {
                let epoch = if instance_id.is_some() { -2 } else { -1 };
                self.desk.beat(Heartbeat { member, epoch, ..Heartbeat::default() }).ok();
            }
            (Role::Classic { .. }, None) => drop(self.desk.leave(&member)),
            (Role::Classic { .. }, Some(_)) => {}
        }
    }

    fn crash(&mut self) {
        let before = self.desk.described();
        if self.rng.bool() {
            self.desk.compact();
        }
        self.desk.restart();
        assert_eq!(self.desk.described(), before);
        self.processes.iter_mut().for_each(Process::disconnect);
    }

    fn commit(&mut self, caller: Caller, partition @ (topic, index): Partition) {
        let Some(topic) = self.desk.image.topic_by_id(TopicId(topic)).cloned() else { return };
        let id = caller.member.id.clone();
        // The protocol lets a member commit for any partition, if it names its present epoch.
        let mut members = self.desk.described().into_iter().flat_map(|group| group.members);
        if members.any(|it| it.member.id == id && it.epoch == caller.generation) {
            return;
        }
        if self.desk.commit(caller, &topic.name, index, 1).is_err() {
            self.seen.insert("a refused commit");
        } else if let Some(owner) = self.owners().remove(&partition) {
            assert_eq!(owner, id, "a commit for another's partition counted");
            self.seen.insert("a late commit");
        }
    }

    /// Fails if two clients both have the right to think that a partition is theirs.
    fn owners(&self) -> BTreeMap<Partition, Text> {
        let mut owners = BTreeMap::new();
        for process in self.processes.iter().filter(|process| process.is_entitled(self.desk.ms)) {
            for &partition in &process.owned {
                let other = owners.insert(partition, process.member.id.clone());
                assert_eq!(other, None, "{} has {partition:?} too", process.member.id);
            }
        }
        owners
    }

    fn assert_settled(&self) {
        let wanted = |process: &Process| -> Partitions {
            process.topics.iter().flat_map(|topic| self.desk.partitions(topic)).collect()
        };
        let all: Partitions = self.processes.iter().flat_map(wanted).collect();
        assert_eq!(Partitions::from_iter(self.owners().into_keys()), all);
        for process in &self.processes {
            let wanted = wanted(process);
            assert!(process.owned.is_subset(&wanted));
            let richer =
                self.processes.iter().filter(|it| it.owned.len() > process.owned.len() + 1);
            assert!(richer.flat_map(|it| &it.owned).all(|it| !wanted.contains(it)), "it is uneven");
        }
    }
}

#[test]
fn no_partition_has_two_owners_and_in_the_end_each_has_one() {
    let number = |name, usual| env::var(name).map_or(usual, |text| text.parse::<u64>().unwrap());
    let (first, mut seen) = (number("SKIDWAY_SEED", 0), BTreeSet::new());
    for seed in first..first + number("SKIDWAY_SEEDS", 120) {
        println!("SKIDWAY_SEED={seed}");
        let mut world = World {
            rng: Rng::with_seed(seed),
            desk: Desk::with(|settings| settings.consumer_session_timeout_ms = SESSION_MS as i32),
            classic: [None, Some(false), Some(true)][seed as usize % 3],
            processes: Vec::new(),
            started: 0,
            stragglers: Vec::new(),
            seen,
        };
        (0..STEPS).for_each(|_| world.step(true));

        // One that clings is dropped after a rebalance timeout, and may bring on the next one's.
        world.start();
        let mut calm_steps = 0;
        while calm_steps < 2 * SESSION_MS / STEP_MS + 10 {
            world.step(false);
            let is_stable = world.desk.listed().is_some_and(|(_, state)| state == "Stable");
            calm_steps = if is_stable { calm_steps + 1 } else { 0 };
            assert!(world.desk.ms < STEPS as i64 * STEP_MS + 20 * REBALANCE_MS, "it never settles");
        }
        world.assert_settled();
        seen = world.seen;
    }
    for event in ["a late commit", "a refused commit", "Reconciling"] {
        assert!(seen.contains(event), "no run had {event}");
    }
}
