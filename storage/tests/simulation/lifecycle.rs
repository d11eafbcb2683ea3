//! Retention, deletion, compaction and changes of settings at random, behind a high watermark that
//! may lag, through one crash after another.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use skidway_storage::batch::{Builder, Codec, Rules, validate};
use skidway_storage::disk::Disk;
use skidway_storage::sim::Simulation;
use skidway_storage::{
    CleanerSettings, Compaction, Durability, Finding, LeaderEpoch, Limit, Listed, Log, LogSettings,
    Offset, PartitionId, ReadError, Result, Retention, Runtime, Shard, inspect, partition_dir_name,
};
use uuid::Uuid;

use crate::client::storage_error;
use crate::ledger::{Ledger, RETENTION_MS, Record, TOMBSTONE_MS, records_in};
use crate::machine::{Machine, root};
use crate::random::{from_environment, is_named};

const KEYS: u8 = 24;

/// What may remove a partition's records. There is one partition of each kind.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Expiring,
    Compacted,
    /// Has any settings, and is truncated too.
    Fickle,
}

struct Partition {
    kind: Kind,
    ledger: RefCell<Ledger>,
    /// Two producers write, with this id and the next. A truncation replaces them.
    producers: Cell<i64>,
    /// If so, the log may have forgotten the producers of deleted batches.
    has_lost_checkpoint: Cell<bool>,
}

struct Client {
    machine: Machine,
    shard: Rc<Shard>,
    partition: Rc<Partition>,
    random: Rng,
}

impl Partition {
    fn name(&self) -> String {
        partition_dir_name("events", self.kind as i32)
    }
}

impl Client {
    /// With no operations, it waits for the cleaner to finish and checks that it did.
    async fn run(mut self, listed: Option<Result<Listed>>, operations: usize) -> Result<()> {
        let mut log = self.open(listed.transpose()?).await?;
        let kind = self.partition.kind;
        for _ in 0..operations {
            match self.random.u32(..100) {
                0..55 => self.append(&log).await?,
                55..67 => self.read_some(&log).await?,
                67..72 => self.resend(&log)?,
                72..76 => self.look_up(&log).await?,
                76..80 if kind != Kind::Compacted => self.delete(&log).await?,
                80..85 => log.set_settings(self.settings()),
                85..88 if kind == Kind::Fickle => log = self.truncate(&log).await?,
                88..92 => self.move_limit(&log),
                _ => self.pause(1500).await,
            }
        }
        if operations == 0 && kind == Kind::Compacted {
            self.check_fully_compacted(&log).await?;
        }
        Ok(())
    }

    fn now_ms(&self) -> i64 {
        self.machine.runtime.wall_clock_ms()
    }

    async fn pause(&mut self, most_ms: u64) {
        self.machine.runtime.sleep(Duration::from_millis(self.random.u64(..most_ms))).await;
    }

    fn settings(&mut self) -> LogSettings {
        let (random, kind) = (&mut self.random, self.partition.kind);
        let has = |own, random: &mut Rng| kind == own || (kind == Kind::Fickle && random.bool());
        let compaction = has(Kind::Compacted, random).then(|| Compaction {
            min_dirty_ratio: [0.0, 0.5][random.usize(..2)],
            min_lag_ms: [0, 0, 700][random.usize(..3)],
            max_lag_ms: [1000, i64::MAX][random.usize(..2)],
            tombstone_ms: TOMBSTONE_MS,
        });
        let retention = Retention {
            ms: has(Kind::Expiring, random).then_some(RETENTION_MS),
            bytes: (kind == Kind::Fickle && random.u32(..10) == 0).then(|| random.u64(..30_000)),
        };
        let ledger = &mut self.partition.ledger.borrow_mut();
        ledger.compacts |= compaction.is_some();
        ledger.expires_by_time |= retention.ms.is_some();
        ledger.expires_by_size |= retention.bytes.is_some();
        LogSettings {
            segment_bytes: [1500, 4000, 20_000][random.usize(..3)],
            index_interval_bytes: [100, 1000][random.usize(..2)],
            preallocate: random.bool(),
            retention,
            compaction,
            ..self.machine.log
        }
    }

    async fn open(&mut self, listed: Option<Listed>) -> Result<Rc<Log>> {
        let (name, settings) = (self.partition.name(), self.settings());
        let id = PartitionId { topic: Uuid::nil(), index: self.partition.kind as i32 };
        let log = match listed {
            Some(listed) => self.shard.open_log(&name, listed, LeaderEpoch(0), settings).await?,
            None => self.shard.create_log(&name, id, settings).await?,
        };
        self.adopt(log).await
    }

    /// Takes on a log that has just been made, opened or truncated.
    async fn adopt(&mut self, log: Rc<Log>) -> Result<Rc<Log>> {
        self.partition.ledger.borrow_mut().ends_at(log.stored_offset());
        let (committed, weak) =
            (self.partition.ledger.borrow().committed.clone(), Rc::downgrade(&log));
        assert!(log.high_watermark() <= log.start_offset().max(Offset(committed.get() as i64)));
        let note = move || {
            let now = weak.upgrade().map_or(0, |log| log.high_watermark().0 as usize);
            committed.update(|before| before.max(now));
        };
        note();
        log.observe(Rc::new(note));
        self.move_limit(&log);
        self.read_all(&log).await?;
        Ok(log)
    }

    fn move_limit(&mut self, log: &Log) {
        let ledger = self.partition.ledger.borrow();
        let lagging = ledger.batch_end((ledger.end() - self.random.i64(0..40)).max(0));
        log.commit_up_to(if self.random.bool() { lagging } else { Offset::MAX });
    }

    async fn append(&mut self, log: &Rc<Log>) -> Result<()> {
        let (now_ms, partition) = (self.now_ms(), self.partition.clone());
        let is_synced = self.random.bool();
        let timed = Durability::Timed { within: Duration::from_secs(2), max_records: u64::MAX };
        for _ in 0..self.random.u32(1..4) {
            let (random, mut ledger) = (&mut self.random, partition.ledger.borrow_mut());
            let mut builder = Builder::new(Codec::ALL[random.usize(..12).saturating_sub(7)]);
            if let which @ 0..2 = random.i64(0..3) {
                let producer = partition.producers.get() + which;
                let last = ledger.last_batch_of(producer).map(|(_, header)| header);
                let sequence = last.map_or(0, |last| last.base_sequence + last.record_count);
                builder = builder.producer(producer, 0, sequence);
            }
            for _ in 0..random.u32(1..5) {
                let largest = [10, 200, 2500][random.usize(..3)];
                let value =
                    (random.u32(..5) > 0).then(|| vec![random.u8(..); random.usize(..largest)]);
                let timestamp = now_ms - random.i64(0..500);
                builder = builder.record(timestamp, Some(&[random.u8(..KEYS)]), value.as_deref());
            }
            let batch = validate(builder.build(), &Rules::default(), 0).unwrap();
            let durability = if is_synced { Durability::Synced } else { timed };
            let receipt = log.append(&batch, durability).map_err(storage_error)?;
            assert_eq!(receipt.base_offset.0, ledger.end());
            ledger.append(&batch, now_ms);
        }
        let end = partition.ledger.borrow().end();
        log.stored(Offset(end)).await?;
        let mut ledger = partition.ledger.borrow_mut();
        ledger.acknowledged = end as usize;
        ledger.durable = if is_synced { end as usize } else { ledger.durable };
        Ok(())
    }

    fn resend(&mut self, log: &Rc<Log>) -> Result<()> {
        let producer = self.partition.producers.get() + self.random.i64(0..2);
        let last = self.partition.ledger.borrow().last_batch_of(producer);
        if let Some((sent, header)) = last
            && (header.base_offset >= log.start_offset()
                || !self.partition.has_lost_checkpoint.get())
        {
            let receipt = log.append(&sent, Durability::Synced).map_err(storage_error)?;
            assert_eq!(receipt.base_offset, header.base_offset, "a resend is stored twice");
        }
        Ok(())
    }

    /// Gives where to read next, which is the start if that has overtaken the reader.
    async fn read(
        &mut self,
        log: &Rc<Log>,
        from: Offset,
    ) -> Result<(BTreeMap<i64, Record>, Offset)> {
        let limit = Limit { max_bytes: self.random.usize(..9000), at_least_one: true };
        let outcome = log.read(from, limit).await;
        let mut ledger = self.partition.ledger.borrow_mut();
        let read = match outcome {
            Ok(read) => {
                assert!(read.next > from, "a reader is stuck at {from}");
                ledger.saw(from, read.next, &read.batches, log.erased_before(), self.now_ms());
                (records_in(&read.batches).split_off(&from.0), read.next)
            }
            Err(ReadError::OutOfRange) => {
                assert!(from < log.start_offset());
                (BTreeMap::new(), log.start_offset())
            }
            Err(ReadError::Storage(error)) => return Err(error),
        };
        ledger.saw_start(log.start_offset(), self.now_ms());
        Ok(read)
    }

    async fn read_all(&mut self, log: &Rc<Log>) -> Result<BTreeMap<i64, Record>> {
        self.partition.ledger.borrow_mut().saw_start(log.start_offset(), self.now_ms());
        let (mut all, mut next) = (BTreeMap::new(), log.start_offset());
        while next < log.high_watermark() {
            let records;
            (records, next) = self.read(log, next).await?;
            all.extend(records);
        }
        Ok(all)
    }

    /// Slowly, so that the segments change under a parked reader.
    async fn read_some(&mut self, log: &Rc<Log>) -> Result<()> {
        let mut next = Offset(self.random.i64(log.start_offset().0..=log.high_watermark().0));
        for _ in 0..self.random.u32(1..6) {
            if next < log.high_watermark() {
                (_, next) = self.read(log, next).await?;
                self.pause(100).await;
            }
        }
        Ok(())
    }

    /// Records only ever go, so no answer may pass over one that is still there afterwards.
    async fn look_up(&mut self, log: &Rc<Log>) -> Result<()> {
        let wanted = self.now_ms() - self.random.i64(0..2 * RETENTION_MS);
        let start = log.start_offset();
        let (first, latest) = (log.first_at_or_after(wanted).await?, log.latest_by_time().await?);
        let after = self.read_all(log).await?;
        let ledger = self.partition.ledger.borrow();
        for found in first.iter().chain(&latest) {
            assert!(found.offset >= start);
            assert_eq!(found.timestamp, ledger.lines[found.offset.0 as usize].record.timestamp);
        }
        assert!(first.is_none_or(|first| first.timestamp >= wanted));
        if let Some((&offset, _)) = after.iter().find(|(_, record)| record.timestamp >= wanted) {
            assert!(first.is_some_and(|first| first.offset.0 <= offset), "{first:?}, not {offset}");
        }
        let greatest = after.values().map(|record| record.timestamp).max();
        assert!(latest.map(|latest| latest.timestamp) >= greatest, "{latest:?}, not {greatest:?}");
        Ok(())
    }

    async fn delete(&mut self, log: &Rc<Log>) -> Result<()> {
        let (start, end) = (log.start_offset().0, log.high_watermark().0);
        let offset = [end, self.random.i64(start / 2..=end)][self.random.usize(..4).min(1)];
        let asked = self.partition.ledger.borrow().deleted_before.max(offset);
        self.partition.ledger.borrow_mut().deleted_before = asked;
        match log.delete_before(Offset(offset)).await {
            Ok(start) => {
                assert!(start.0 >= offset);
                self.partition.ledger.borrow_mut().saw_start(start, self.now_ms());
                Ok(())
            }
            Err(ReadError::Storage(error)) => Err(error),
            Err(ReadError::OutOfRange) => panic!("offset {offset} is out of range"),
        }
    }

    async fn truncate(&mut self, log: &Rc<Log>) -> Result<Rc<Log>> {
        let end = (log.stored_offset().0 - self.random.i64(0..60)).max(0);
        self.partition.producers.update(|first| first + 2);
        self.partition.ledger.borrow_mut().begin_truncation(end, self.now_ms());
        let log = self.shard.truncate_log(&self.partition.name(), Offset(end)).await?;
        assert!(log.stored_offset() <= log.start_offset().max(Offset(end)));
        self.adopt(log).await
    }

    async fn check_fully_compacted(&mut self, log: &Rc<Log>) -> Result<()> {
        let mut settings = self.settings();
        settings.compaction.as_mut().unwrap().max_lag_ms = 1000;
        log.set_settings(settings);
        log.commit_up_to(Offset::MAX);
        self.machine.runtime.sleep(Duration::from_secs(60)).await;
        let found = self.read_all(log).await?;
        let ledger = self.partition.ledger.borrow();
        let is_live =
            |&at: &usize| ledger.lines[at].record.value.is_some() && !ledger.is_replaced(at);
        let live: Vec<_> = (0..ledger.lines.len()).filter(is_live).map(|at| at as i64).collect();
        assert_eq!(Vec::from_iter(found.into_keys()), live);
        Ok(())
    }
}

struct World {
    sim: Simulation,
    machine: Machine,
    random: Rng,
    partitions: [Rc<Partition>; 3],
    /// Earlier contents of checkpoints and indexes.
    backups: BTreeMap<PathBuf, Vec<u8>>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut sim = Simulation::new(seed);
        let mut machine = Machine::new(&mut sim);
        machine.shard.retention_delay = Duration::from_millis(20);
        machine.shard.retention_interval = Duration::from_millis(700);
        let partitions = [Kind::Expiring, Kind::Compacted, Kind::Fickle].map(|kind| {
            let (ledger, producers, has_lost_checkpoint) = Default::default();
            Rc::new(Partition { kind, ledger, producers, has_lost_checkpoint })
        });
        Self { sim, machine, random: Rng::with_seed(seed), partitions, backups: BTreeMap::new() }
    }

    fn live(&mut self, operations: usize, steps: u64) -> Option<Result<()>> {
        let (mut random, mut machine) = (self.random.fork(), self.machine.clone());
        machine.shard.bypass_bytes = [1, 3000, 1 << 20][random.usize(..3)];
        machine.shard.files.open_files = [4, 64][random.usize(..2)];
        machine.tail_bytes = [0, 1 << 20][random.usize(..2)];
        machine.shard.cleaner = Some(CleanerSettings {
            interval: Duration::from_millis(900),
            key_map_bytes: if operations > 0 && random.bool() { 200 } else { 1 << 20 },
            bytes_per_second: [300_000.0, f64::MAX][random.usize(..2)],
        });
        let partitions = self.partitions.clone();
        self.sim.run_for(steps, async move {
            let directory = machine.start(&root(0), 1).await?;
            let shard = &directory.shards[0];
            let clients = partitions.map(|partition| {
                let listed = directory.replayed.partitions.get(&partition.name()).cloned();
                let (machine, shard, random) = (machine.clone(), shard.clone(), random.fork());
                Client { machine, shard, partition, random }.run(listed, operations)
            });
            join_all(clients).await.into_iter().collect::<Result<()>>()?;
            shard.close().await
        })
    }

    fn live_once(&mut self) {
        let has_fault = self.random.u32(..5) == 0;
        if has_fault {
            self.machine.disk.fail_after(&root(0), self.random.u64(..1500));
        }
        let most_steps = [200, 1500, 1500, 3000, 20_000][self.random.usize(..5)];
        let steps = self.random.u64(..most_steps);
        let outcome = self.live(30, steps);
        let has_failed = has_fault && !self.machine.disk.cancel_fault();
        assert!(has_failed || !matches!(outcome, Some(Err(_))), "{outcome:?}");

        let is_power_cut = self.random.u32(..3) > 0;
        if is_power_cut {
            self.sim.cut_power()
        } else {
            self.sim.kill()
        }
        let was_clean = outcome.is_some() && !has_failed;
        for mut ledger in self.partitions.iter().map(|partition| partition.ledger.borrow_mut()) {
            if !was_clean && (is_power_cut || has_failed) {
                ledger.acknowledged = ledger.durable;
            }
        }
        if was_clean {
            self.check_files();
        }
        self.spoil_derived_files(was_clean);
    }

    fn files(&mut self, partition: &Partition) -> Vec<PathBuf> {
        let (disk, dir) = (self.machine.disk.clone(), root(0).join(partition.name()));
        self.sim.run(async move {
            let mut names = disk.list(&dir).await.unwrap_or_default();
            names.sort();
            names.iter().map(|name| dir.join(name)).collect()
        })
    }

    fn check_files(&mut self) {
        for partition in self.partitions.clone() {
            for path in self.files(&partition) {
                assert!(
                    !["cleaned", "replaced", "next"].iter().any(|part| is_named(&path, part)),
                    "{path:?}"
                );
            }
        }
        let disk = self.machine.disk.clone();
        let report = |finding: Finding| {
            assert!(!matches!(finding, Finding::Damage(_) | Finding::TornTail(_)), "{finding:?}");
        };
        self.sim.run(async move { inspect(disk, &root(0), report).await.unwrap() });
    }

    /// Deletes or ages files that follow from the records.
    fn spoil_derived_files(&mut self, checkpoints_too: bool) {
        for partition in self.partitions.clone() {
            for path in self.files(&partition) {
                let is_checkpoint = checkpoints_too && is_named(&path, "checkpoint");
                if is_checkpoint || is_named(&path, "index") {
                    let bytes = self.machine.disk.contents(&path).unwrap();
                    let aged = self.backups.insert(path.clone(), bytes);
                    if self.random.u32(..4) == 0 {
                        self.machine
                            .disk
                            .tamper(&path, aged.filter(|_| self.random.bool()))
                            .unwrap();
                        partition.has_lost_checkpoint.update(|has| has || is_checkpoint);
                    }
                }
            }
        }
    }
}

fn run(seed: u64, ignored_syncs: fn(&Path) -> bool) {
    let mut world = World::new(seed);
    world.machine.disk.ignore_syncs(ignored_syncs);
    (0..8).for_each(|_| world.live_once());
    world.live(0, u64::MAX).unwrap().unwrap();
    world.sim.cut_power();
    world.check_files();
}

#[test]
fn only_what_the_settings_allow_is_removed_and_none_of_it_comes_back() {
    let first = from_environment("SKIDWAY_SEED", 0);
    for seed in first..first + from_environment("SKIDWAY_SEEDS", 25) {
        assert!(catch_unwind(|| run(seed, |_| false)).is_ok(), "failed with SKIDWAY_SEED={seed}");
    }
}

/// Shows that the test above can fail, and that the syncs of a swap are needed.
#[test]
fn the_simulation_notices_a_missing_sync() {
    type Filter = fn(&Path) -> bool;
    let kinds: [(&str, Filter); 3] = [
        ("cleaned segments", |path| is_named(path, "cleaned")),
        ("bounds", |path| is_named(path, "identity-next")),
        ("checkpoints", |path| is_named(path, "checkpoint")),
    ];
    for (kind, ignored) in kinds {
        let is_noticed = (0..200).any(|seed| catch_unwind(|| run(seed, ignored)).is_err());
        assert!(is_noticed, "nothing went wrong with {kind} unsynced");
    }
}
