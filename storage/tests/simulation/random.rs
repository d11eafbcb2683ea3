//! Random operations on several partitions, through one crash after another.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use fastrand::Rng;
use futures_util::future::join_all;
use skidway_storage::disk::Disk;
use skidway_storage::sim::Simulation;
use skidway_storage::{Finding, PartitionId, Result, inspect, partition_dir_name};
use uuid::Uuid;

use crate::client::{Client, Commits};
use crate::machine::{Machine, root};
use crate::model::{Model, Presence};

const PARTITIONS: usize = 3;

/// Two log directories, and a model of each partition in them.
pub(crate) struct World {
    pub(crate) sim: Simulation,
    pub(crate) machine: Machine,
    random: Rng,
    models: [Vec<Rc<RefCell<Model>>>; 2],
    /// Earlier contents of checkpoints and indexes.
    backups: BTreeMap<PathBuf, Vec<u8>>,
}

impl World {
    pub(crate) fn new(seed: u64) -> Self {
        let mut sim = Simulation::new(seed);
        let machine = Machine::new(&mut sim);
        let model = |index| Model::new(PartitionId { topic: Uuid::nil(), index: index as i32 });
        let models = [(); 2].map(|()| (0..PARTITIONS).map(|i| Rc::new(model(i).into())).collect());
        Self { sim, machine, random: Rng::with_seed(seed), models, backups: BTreeMap::new() }
    }

    /// Starts, works and stops cleanly in each directory, unless `steps` run out first.
    pub(crate) fn live(&mut self, operations: usize, steps: u64) -> Option<Vec<Result<()>>> {
        let (random, mut machine) = (&mut self.random, self.machine.clone());
        machine.shard.journal_bytes = [64 << 10, 128 << 10][random.usize(..2)];
        machine.shard.bypass_bytes = [1, 3000, 6000, 1 << 20][random.usize(..4)];
        machine.shard.sync_bytes = [16 << 10, u64::MAX][random.usize(..2)];
        machine.shard.files.open_files = [4, 64][random.usize(..2)];
        machine.shard.checkpoint_bytes = [32 << 10, 1 << 30][random.usize(..2)];
        machine.log.preallocate = random.u32(..4) == 0;
        machine.read_ahead_bytes *= random.u64(..2);
        let cores = random.usize(1..=3);
        let lives = self.models.iter().enumerate().map(|(index, models)| {
            live(machine.clone(), root(index), cores, models.clone(), random.fork(), operations)
        });
        self.sim.run_for(steps, join_all(lives))
    }

    pub(crate) fn cut_power(&mut self) {
        self.sim.cut_power();
        self.lose_unsynced();
    }

    fn lose_unsynced(&self) {
        self.models.iter().flatten().for_each(|model| model.borrow_mut().lose_unsynced());
    }

    /// Ends with a life that checks everything, and changes nothing.
    pub(crate) fn check_survivors(&mut self) {
        self.live(0, u64::MAX).unwrap().into_iter().for_each(|outcome| outcome.unwrap());
        self.cut_power();
        self.check_files();
    }

    fn live_once(&mut self) {
        let has_fault = self.random.u32(..5) == 0;
        if has_fault {
            self.machine.disk.fail_after(&root(0), self.random.u64(..600));
        }
        // Often so few that the crash comes in replay or recovery.
        let most_steps = [150, 500, 1500, 1500, 20_000][self.random.usize(..5)];
        let steps = self.random.u64(..most_steps);
        let outcomes = self.live(25, steps);
        let has_failed = has_fault && !self.machine.disk.cancel_fault();
        if let Some([first, second]) = outcomes.as_deref() {
            assert!(has_failed || first.is_ok(), "{first:?}");
            assert!(second.is_ok(), "a healthy directory failed: {second:?}");
        }
        // A failed sync loses as much as a power cut does.
        if has_failed {
            self.lose_unsynced();
        }
        if self.random.u32(..3) > 0 {
            self.cut_power()
        } else {
            self.sim.kill()
        }
        let was_clean = outcomes.is_some() && !has_failed;
        if was_clean {
            self.check_files();
        }
        // Without a checkpoint a torn tail is kept as corruption, which the model does not describe.
        self.spoil_derived_files(was_clean);
    }

    fn partition_dirs(&self) -> Vec<(PathBuf, Rc<RefCell<Model>>)> {
        let dirs = self.models.iter().enumerate().flat_map(|(index, models)| {
            let dir = move |model: &RefCell<Model>| root(index).join(name(&model.borrow()));
            models.iter().map(move |model| (dir(model), model.clone()))
        });
        dirs.collect()
    }

    fn files(&mut self, dir: PathBuf) -> Vec<PathBuf> {
        let disk = self.machine.disk.clone();
        self.sim.run(async move {
            let mut names = disk.list(&dir).await.unwrap_or_default();
            names.sort();
            names.iter().map(|name| dir.join(name)).collect()
        })
    }

    /// After a clean stop the segments hold the batches and not one byte more.
    fn check_files(&mut self) {
        for (dir, model) in self.partition_dirs() {
            let mut files = self.files(dir.clone());
            files.retain(|path| path.extension().is_some_and(|extension| extension == "log"));
            let stored = files.iter().flat_map(|path| self.machine.disk.contents(path).unwrap());
            let expected: Vec<_> = model.borrow().entries.iter().map(|e| e.bytes.clone()).collect();
            assert!(stored.eq(expected.concat()), "{dir:?} does not hold just its batches");

            let disk = self.machine.disk.clone();
            let report = |finding: Finding| {
                assert!(
                    !matches!(finding, Finding::Damage(_) | Finding::TornTail(_)),
                    "{finding:?}"
                );
            };
            self.sim.run(async move { inspect(disk, &dir, report).await.unwrap() });
        }
    }

    /// Deletes, damages or ages files that follow from the records.
    fn spoil_derived_files(&mut self, checkpoints_too: bool) {
        let dirs = self.partition_dirs();
        for path in dirs.into_iter().flat_map(|(dir, _)| self.files(dir)).collect::<Vec<_>>() {
            let name = path.to_string_lossy();
            if !(name.ends_with("index") || (checkpoints_too && name.contains("checkpoint"))) {
                continue;
            }
            let mut bytes = self.machine.disk.contents(&path).unwrap();
            let aged = self.backups.insert(path.clone(), bytes.clone());
            let spoilt = match self.random.u32(..8) {
                0 => None,
                1 => aged,
                2 if !bytes.is_empty() => {
                    let at = self.random.usize(..bytes.len());
                    bytes[at] ^= 1 << self.random.u32(..8);
                    Some(bytes)
                }
                _ => continue,
            };
            self.machine.disk.tamper(&path, spoilt).unwrap();
        }
    }
}

fn name(model: &Model) -> String {
    partition_dir_name("events", model.id.index)
}

async fn live(
    machine: Machine,
    root: PathBuf,
    cores: usize,
    models: Vec<Rc<RefCell<Model>>>,
    mut random: Rng,
    operations: usize,
) -> Result<()> {
    let directory = machine.start(&root, cores).await?;
    let clients = models.iter().map(|model| {
        let name = name(&model.borrow());
        let listed = directory.replayed.partitions.get(&name).cloned();
        let shard = directory.shards[random.usize(..cores)].clone();
        let (machine, model, random) = (machine.clone(), model.clone(), random.fork());
        Client { machine, shard, name, model, random, commits: Commits::default() }
            .run(listed, operations)
    });
    join_all(clients).await.into_iter().collect::<Result<()>>()?;
    for shard in &directory.shards {
        shard.close().await?;
    }
    for mut model in models.iter().map(|model| model.borrow_mut()) {
        assert_eq!(model.presence, Presence::Present);
        let count = model.entries.len();
        model.settle(count);
    }
    Ok(())
}

fn run(seed: u64, ignored_syncs: fn(&Path) -> bool) {
    let mut world = World::new(seed);
    world.machine.disk.ignore_syncs(ignored_syncs);
    (0..10).for_each(|_| world.live_once());
    world.check_survivors();
}

pub(crate) fn is_named(path: &Path, part: &str) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().contains(part))
}

pub(crate) fn from_environment(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

#[test]
fn nothing_acknowledged_is_lost_whatever_happens() {
    let first = from_environment("SKIDWAY_SEED", 0);
    for seed in first..first + from_environment("SKIDWAY_SEEDS", 40) {
        assert!(catch_unwind(|| run(seed, |_| false)).is_ok(), "failed with SKIDWAY_SEED={seed}");
    }
}

/// Shows that the test above can fail, and that each kind of sync is needed.
#[test]
fn the_simulation_notices_a_missing_sync() {
    type Filter = fn(&Path) -> bool;
    let kinds: [(&str, Filter); 6] = [
        ("journals", |path| is_named(path, "journal")),
        ("segments", |path| is_named(path, ".log")),
        ("checkpoints", |path| is_named(path, "checkpoint")),
        ("identities", |path| is_named(path, "identity")),
        ("partition directories", |path| is_named(path, "events-")),
        ("log directories", |path| is_named(path, "disk")),
    ];
    for (kind, ignored) in kinds {
        let is_noticed = (0..200).any(|seed| catch_unwind(|| run(seed, ignored)).is_err());
        assert!(is_noticed, "nothing went wrong with {kind} unsynced");
    }
}
