//! Consumers that join, stall, lose replies and die, around a coordinator that crashes.
//!
//! `SKIDWAY_SEED` is the first seed, and `SKIDWAY_SEEDS` their number.

use std::collections::BTreeMap;
use std::env;

use bytes::Bytes;
use fastrand::Rng;
use skidway_coordinator::{Caller, Error, Join, Joined, MemberRef, Synced, Ticket};

use crate::desk::{Desk, PARTITIONS, REBALANCE_MS, SESSION_MS, caller, join};

const STEP_MS: i64 = 500;
const STEPS: usize = 600;

/// One process.
struct Consumer {
    serial: usize,
    member: MemberRef,
    generation: i32,
    phase: Phase,
    stalled_until: i64,
}

enum Phase {
    Outside,
    Joining(Ticket),
    Syncing(Ticket),
    /// With its partitions, a byte each.
    Reading(Bytes),
    Dead,
}

struct Commit {
    caller: Caller,
    serial: usize,
    partition: u8,
}

struct World {
    rng: Rng,
    desk: Desk,
    consumers: Vec<Consumer>,
    started: usize,
    is_faulty: bool,
    /// The generation and the process that each partition was last handed to.
    owners: BTreeMap<u8, (i32, usize)>,
    acknowledged: BTreeMap<i32, i64>,
    /// Those that this run of the coordinator owes an answer.
    tickets: Vec<Ticket>,
    /// Commits that are held up on their way.
    stragglers: Vec<Commit>,
    commits: usize,
    fenced: usize,
}

impl World {
    fn chance(&mut self, one_in: u32) -> bool {
        self.is_faulty && self.rng.u32(..one_in) == 0
    }

    fn step(&mut self) {
        if self.chance(25) {
            self.start_consumer();
        }
        if self.chance(60) {
            self.crash();
        }
        if self.chance(10) {
            std::mem::take(&mut self.stragglers)
                .into_iter()
                .for_each(|late| self.commit(late).unwrap_or(()));
        }
        let mut consumers = std::mem::take(&mut self.consumers);
        self.rng.shuffle(&mut consumers);
        consumers.iter_mut().for_each(|consumer| self.act(consumer));
        consumers.retain(|consumer| !matches!(consumer.phase, Phase::Dead));
        self.consumers = consumers;
        self.desk.wait(STEP_MS);
    }

    /// A static one may have the instance id of one that is still running.
    fn start_consumer(&mut self) {
        let instance_id = self.rng.bool().then(|| format!("instance-{}", self.rng.u8(..3)).into());
        let member = MemberRef { id: "".into(), instance_id };
        self.started += 1;
        self.consumers.push(Consumer {
            serial: self.started,
            member,
            generation: -1,
            phase: Phase::Outside,
            stalled_until: 0,
        });
    }

    /// Every connection breaks, so answers on their way are lost.
    fn crash(&mut self) {
        if self.rng.bool() {
            self.desk.compact();
        }
        self.desk.restart();
        self.tickets.clear();
        for consumer in &mut self.consumers {
            if let Phase::Joining(_) | Phase::Syncing(_) = consumer.phase {
                consumer.phase = Phase::Outside;
            }
        }
        let kept: BTreeMap<_, _> =
            self.desk.committed().into_iter().map(|(_, index, offset)| (index, offset)).collect();
        assert_eq!(kept, self.acknowledged);
    }

    fn act(&mut self, consumer: &mut Consumer) {
        if self.chance(150) {
            consumer.stalled_until = self.desk.ms + self.rng.i64(0..2 * SESSION_MS);
        }
        if consumer.stalled_until > self.desk.ms {
            return;
        }
        if self.chance(120) {
            if self.rng.bool() && !consumer.member.id.is_empty() {
                self.desk.leave(&consumer.member).ok();
            }
            consumer.phase = Phase::Dead;
        }
        let outcome = match &consumer.phase {
            Phase::Dead => Ok(()),
            Phase::Outside => {
                let ticket = self
                    .desk
                    .join(Join { takes_id_first: self.rng.bool(), ..join(&consumer.member) });
                self.tickets.push(ticket);
                consumer.phase = Phase::Joining(ticket);
                Ok(())
            }
            Phase::Joining(_) | Phase::Syncing(_) if self.chance(30) => Err(Error::RequestTimedOut),
            &Phase::Joining(ticket) => {
                self.desk.joined(ticket).map_or(Ok(()), |joined| self.sync(consumer, joined))
            }
            &Phase::Syncing(ticket) => self
                .desk
                .synced(ticket)
                .map_or(Ok(()), |synced| synced.map(|synced| self.take(consumer, synced))),
            Phase::Reading(partitions) => self.read(consumer, partitions),
        };
        consumer.phase = match outcome {
            Ok(()) => return,
            Err(Error::FencedInstanceId) => Phase::Dead,
            Err(Error::UnknownMemberId) => {
                consumer.member.id = "".into();
                Phase::Outside
            }
            Err(
                Error::RebalanceInProgress
                | Error::IllegalGeneration
                | Error::MemberIdRequired
                | Error::RequestTimedOut,
            ) => Phase::Outside,
            Err(other) => panic!("no consumer expects {other:?}"),
        };
    }

    fn sync(&mut self, consumer: &mut Consumer, joined: Joined) -> Result<(), Error> {
        if matches!(joined.error, None | Some(Error::MemberIdRequired)) {
            consumer.member.id = joined.member_id;
        }
        joined.error.map_or(Ok(()), Err)?;
        let mut shares = vec![Vec::new(); joined.members.len()];
        for partition in (0..PARTITIONS as u8).filter(|_| !joined.members.is_empty()) {
            shares[self.rng.usize(..joined.members.len())].push(partition);
        }
        let ids = joined.members.into_iter().map(|listed| listed.member.id);
        let assignments = ids.zip(shares.into_iter().map(Bytes::from)).collect();
        let ticket = self.desk.sync(&consumer.member, joined.generation, assignments);
        self.tickets.push(ticket);
        (consumer.generation, consumer.phase) = (joined.generation, Phase::Syncing(ticket));
        Ok(())
    }

    /// An answer that waited for a stalled consumer may have been overtaken.
    fn take(&mut self, consumer: &mut Consumer, synced: Synced) {
        if self.desk.heartbeat(&consumer.member, consumer.generation).is_ok() {
            for &partition in &synced.assignment {
                let before = self.owners.insert(partition, (consumer.generation, consumer.serial));
                let is_heir = consumer.member.instance_id.is_some();
                assert!(
                    before.is_none_or(|(generation, serial)| generation < consumer.generation
                        || (generation == consumer.generation
                            && (serial == consumer.serial || is_heir))),
                    "partition {partition} of generation {} had gone to {before:?}",
                    consumer.generation
                );
            }
            consumer.phase = Phase::Reading(synced.assignment);
        } else {
            consumer.phase = Phase::Outside;
        }
    }

    fn read(&mut self, consumer: &Consumer, partitions: &[u8]) -> Result<(), Error> {
        if let Some(&partition) = self.rng.choice(partitions) {
            let commit = Commit {
                caller: caller(&consumer.member, consumer.generation),
                serial: consumer.serial,
                partition,
            };
            match self.chance(20) {
                true => self.stragglers.push(commit),
                false => self.commit(commit)?,
            }
        }
        self.desk.heartbeat(&consumer.member, consumer.generation)
    }

    fn commit(&mut self, Commit { caller, serial, partition }: Commit) -> Result<(), Error> {
        let is_owner = self.owners[&partition] == (caller.generation, serial);
        self.fenced += usize::from(!is_owner);
        self.desk.commit(caller, "a", partition.into(), self.desk.ms)?;
        assert!(is_owner, "a commit for partition {partition} came from a former owner");
        self.acknowledged.insert(partition.into(), self.desk.ms);
        self.commits += 1;
        Ok(())
    }

    fn assert_settled(&self) {
        let mut partitions = Vec::new();
        for consumer in &self.consumers {
            let Phase::Reading(own) = &consumer.phase else {
                panic!("a consumer is still not reading")
            };
            partitions.extend(own.iter().map(|&partition| i32::from(partition)));
        }
        partitions.sort_unstable();
        assert_eq!(partitions, Vec::from_iter(0..PARTITIONS));
        assert_eq!(self.desk.state(), Some(("Stable", self.consumers.len())));
        assert!(self.tickets.iter().all(|ticket| self.desk.answers.contains_key(ticket)));
    }
}

#[test]
fn only_owners_commit_no_commit_is_lost_and_the_group_settles() {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, mut commits, mut fenced) = (number("SKIDWAY_SEED", 0), 0, 0);
    for seed in first..first + number("SKIDWAY_SEEDS", 200) {
        println!("SKIDWAY_SEED={seed}");
        let desk =
            Desk::with(|settings| settings.initial_rebalance_delay_ms = seed as i64 % 2 * 3000);
        let (consumers, owners, acknowledged, tickets, stragglers) = Default::default();
        let rng = Rng::with_seed(seed);
        let mut world = World {
            rng,
            desk,
            consumers,
            started: 0,
            is_faulty: true,
            owners,
            acknowledged,
            tickets,
            stragglers,
            commits: 0,
            fenced: 0,
        };
        (0..STEPS).for_each(|_| world.step());

        world.is_faulty = false;
        world.start_consumer();
        (0..4 * REBALANCE_MS / STEP_MS).for_each(|_| world.step());
        world.assert_settled();
        (commits, fenced) = (commits + world.commits, fenced + world.fenced);
    }
    assert!(commits > 0 && fenced > 0, "nothing was at stake");
}
