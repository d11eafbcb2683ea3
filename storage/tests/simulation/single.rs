//! One partition and plain calls, for tests that tell a story.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use skidway_storage::batch::{Builder, Codec, Header, Rules, Validated, validate};
use skidway_storage::disk::Disk;
use skidway_storage::sim::{SimDisk, Simulation};
use skidway_storage::{
    Durability, Error, Finding, LeaderEpoch, Limit, Log, LogSettings, Offset, PartitionId,
    ReadError, Result, Runtime, inspect,
};
use uuid::Uuid;

use crate::client;
use crate::machine::{Directory, Machine, root};

pub(crate) const NAME: &str = "events-0";
pub(crate) const EPOCH: LeaderEpoch = LeaderEpoch(5);
pub(crate) const ID: PartitionId = PartitionId { topic: Uuid::from_u128(1), index: 0 };

/// One record of `size` bytes from producer 1, whose sequence is also its timestamp.
pub(crate) fn batch(sequence: i32, size: usize) -> Validated {
    let builder = Builder::new(Codec::None).producer(1, 0, sequence);
    let sent = builder.record(sequence.into(), None, Some(&vec![b'x'; size])).build();
    validate(sent, &Rules::default(), 0).unwrap()
}

pub(crate) fn segment(base: i64, extension: &str) -> PathBuf {
    root(0).join(NAME).join(format!("{base:020}.{extension}"))
}

pub(crate) struct Single {
    pub(crate) sim: Simulation,
    pub(crate) machine: Machine,
    /// What each log is told to commit up to as it opens.
    pub(crate) limit: Offset,
    running: Option<(Directory, Rc<Log>)>,
}

impl Single {
    pub(crate) fn new(seed: u64, adjust: impl FnOnce(&mut Machine)) -> Self {
        let mut sim = Simulation::new(seed);
        let mut machine = Machine::new(&mut sim);
        adjust(&mut machine);
        let mut single = Self { sim, machine, limit: Offset::MAX, running: None };
        single.start().unwrap();
        single
    }

    pub(crate) fn start(&mut self) -> Result<()> {
        let (machine, limit) = (self.machine.clone(), self.limit);
        self.running = Some(self.sim.run(async move {
            let directory = machine.start(&root(0), 1).await?;
            let shard = &directory.shards[0];
            let log = match directory.replayed.partitions.get(NAME) {
                Some(listed) => shard.open_log(NAME, listed.clone()?, EPOCH, machine.log).await?,
                None => shard.create_log(NAME, ID, machine.log).await?,
            };
            log.raise_epoch(EPOCH);
            log.commit_up_to(limit);
            Ok::<_, Error>((directory, log))
        })?);
        Ok(())
    }

    pub(crate) fn stop(&mut self) {
        let (directory, _) = self.running.take().unwrap();
        self.sim.run(async move { directory.shards[0].close().await.unwrap() });
    }

    pub(crate) fn kill(&mut self) {
        self.sim.kill();
        self.running = None;
    }

    pub(crate) fn cut_power(&mut self) {
        self.sim.cut_power();
        self.running = None;
    }

    pub(crate) fn directory(&self) -> &Directory {
        &self.running.as_ref().unwrap().0
    }

    pub(crate) fn log(&self) -> Rc<Log> {
        self.running.as_ref().unwrap().1.clone()
    }

    pub(crate) fn append(&mut self, batch: Validated, durability: Durability) -> Offset {
        let log = self.log();
        let receipt = log.append(&batch, durability).unwrap();
        self.sim.run(async move { log.stored(receipt.next_offset).await.unwrap() });
        receipt.base_offset
    }

    /// Appends one synced batch for each sequence.
    pub(crate) fn fill(&mut self, sequences: std::ops::Range<i32>, size: usize) {
        for sequence in sequences {
            self.append(batch(sequence, size), Durability::Synced);
        }
    }

    pub(crate) fn truncate(&mut self, end: i64) {
        let shard = self.directory().shards[0].clone();
        let log = self.sim.run(async move { shard.truncate_log(NAME, Offset(end)).await.unwrap() });
        log.commit_up_to(self.limit);
        self.running.as_mut().unwrap().1 = log;
    }

    pub(crate) fn commit_up_to(&mut self, limit: i64) {
        self.limit = Offset(limit);
        self.log().commit_up_to(self.limit);
    }

    /// What a follower or a repair would get from this log.
    pub(crate) fn appended_from(&mut self, mut next: Offset) -> Vec<Bytes> {
        let log = self.log();
        self.sim.run(async move {
            let mut all = Vec::new();
            while next < log.appended_offset() {
                let read = log.read_appended(next, 20_000).await.unwrap();
                all.extend(read.batches);
                next = read.next;
            }
            all
        })
    }

    /// Appends what `leader` has and this log lacks.
    pub(crate) fn follow(&mut self, leader: &mut Self) {
        let log = self.log();
        log.raise_epoch(leader.log().epoch());
        let batches = leader.appended_from(log.appended_offset());
        let end = log.append_copies(&batches.concat(), Durability::Synced).unwrap();
        self.sim.run(async move { log.stored(end).await.unwrap() });
    }

    /// Deletes the partition and makes it again, after `meddle` has had its way.
    pub(crate) fn recreate(&mut self, meddle: impl FnOnce(&SimDisk)) {
        let (shard, machine) = (self.directory().shards[0].clone(), self.machine.clone());
        self.sim.run(machine.runtime.sleep_until(machine.runtime.now() + Duration::from_secs(1)));
        meddle(&machine.disk);
        self.running.as_mut().unwrap().1 = self.sim.run(async move {
            shard.delete_log(NAME).await.unwrap();
            shard.create_log(NAME, ID, machine.log).await.unwrap()
        });
        self.log().commit_up_to(Offset::MAX);
    }

    pub(crate) fn wait(&mut self, duration: Duration) {
        let runtime = &self.machine.runtime;
        self.sim.run(runtime.sleep_until(runtime.now() + duration));
    }

    pub(crate) fn now_ms(&self) -> i64 {
        self.machine.runtime.wall_clock_ms()
    }

    /// Changes the log's settings now, and for later starts.
    pub(crate) fn configure(&mut self, change: impl FnOnce(&mut LogSettings)) {
        change(&mut self.machine.log);
        self.log().set_settings(self.machine.log);
    }

    pub(crate) fn delete_before(&mut self, offset: i64) -> Result<Offset, ReadError> {
        let log = self.log();
        self.sim.run(async move { log.delete_before(Offset(offset)).await })
    }

    /// The first offset that may be read, and the one after the last.
    pub(crate) fn range(&self) -> std::ops::Range<i64> {
        self.log().start_offset().0..self.log().high_watermark().0
    }

    /// The names in the partition's directory, in order.
    pub(crate) fn files(&mut self) -> Vec<String> {
        let disk = self.machine.disk.clone();
        let mut names = self.sim.run(async move { disk.list(&root(0).join(NAME)).await.unwrap() });
        names.sort();
        names
    }

    /// The base offsets of the `.log` files.
    pub(crate) fn segments(&mut self) -> Vec<i64> {
        self.files().iter().filter_map(|name| name.strip_suffix(".log")?.parse().ok()).collect()
    }

    pub(crate) fn remove_checkpoints(&self) {
        for name in ["checkpoint-0.skidway", "checkpoint-1.skidway"] {
            let path = root(0).join(NAME).join(name);
            if self.machine.disk.contents(&path).is_some() {
                self.machine.disk.tamper(&path, None).unwrap();
            }
        }
    }

    /// The header of the batch that holds `offset`.
    pub(crate) fn read(&mut self, offset: i64) -> Result<Header> {
        let (log, limit) = (self.log(), Limit { max_bytes: 0, at_least_one: true });
        let (batches, _) =
            self.sim.run(async move { client::read(&log, Offset(offset), limit).await })?;
        Ok(Header::parse(&batches[0]).unwrap())
    }

    pub(crate) fn read_all(&mut self) -> Vec<Bytes> {
        let log = self.log();
        self.sim.run(async move { client::read_from(&log, log.start_offset()).await.unwrap() })
    }

    /// The offsets that cannot be read. All others must give their own batch.
    pub(crate) fn unreadable(&mut self) -> Vec<i64> {
        let offsets = self.log().start_offset().0..self.log().high_watermark().0;
        let is_unreadable = |&offset: &i64| match self.read(offset) {
            Ok(header) => {
                assert_eq!(header.base_offset, Offset(offset));
                false
            }
            Err(error) => {
                assert!(matches!(error, Error::Damaged { .. }), "{error}");
                true
            }
        };
        offsets.filter(is_unreadable).collect()
    }

    pub(crate) fn edit(&self, path: &std::path::Path, edit: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.machine.disk.contents(path).unwrap();
        edit(&mut bytes);
        self.machine.disk.tamper(path, Some(bytes)).unwrap();
    }

    /// How much damage an inspection finds.
    pub(crate) fn damage_found(&mut self) -> usize {
        let disk = self.machine.disk.clone();
        self.sim.run(async move {
            let mut count = 0;
            let report =
                |finding: Finding| count += usize::from(matches!(finding, Finding::Damage(_)));
            inspect(disk, &root(0), report).await.unwrap();
            count
        })
    }
}
