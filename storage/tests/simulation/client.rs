//! Does random things to one partition, and checks each answer against the model.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;
use skidway_storage::batch::{Builder, Codec, Rules, Validated, validate};
use skidway_storage::{
    AppendError, CopyError, Durability, LeaderEpoch, Limit, Listed, Log, Offset, ReadError, Result,
    Runtime, Shard,
};
use uuid::Uuid;

use crate::machine::Machine;
use crate::model::{Model, Presence, TIMED_BOUND};

const PRODUCERS: i64 = 3;

pub(crate) struct Client {
    pub(crate) machine: Machine,
    pub(crate) shard: Rc<Shard>,
    pub(crate) name: String,
    pub(crate) model: Rc<RefCell<Model>>,
    pub(crate) random: Rng,
    pub(crate) commits: Commits,
}

#[derive(Default)]
pub(crate) struct Commits {
    /// The last limit that the log was given, and its high watermark until then.
    limit: Offset,
    floor: Offset,
    /// The log's marks when it last called its observer.
    observed: Rc<Cell<[Offset; 3]>>,
}

fn marks(log: &Log) -> [Offset; 3] {
    [log.appended_offset(), log.stored_offset(), log.high_watermark()]
}

pub(crate) async fn read(
    log: &Rc<Log>,
    from: Offset,
    limit: Limit,
) -> Result<(Vec<Bytes>, Offset)> {
    log.read(from, limit).await.map(|read| (read.batches, read.next)).map_err(read_error)
}

fn read_error(error: ReadError) -> skidway_storage::Error {
    match error {
        ReadError::Storage(error) => error,
        ReadError::OutOfRange => panic!("an offset in the log is out of range"),
    }
}

pub(crate) async fn read_from(log: &Rc<Log>, mut next: Offset) -> Result<Vec<Bytes>> {
    let mut all = Vec::new();
    while next < log.high_watermark() {
        let batches;
        (batches, next) = read(log, next, Limit { max_bytes: 20_000, at_least_one: true }).await?;
        all.extend(batches);
    }
    Ok(all)
}

impl Client {
    /// `listed` is what the start found of the partition.
    pub(crate) async fn run(
        mut self,
        listed: Option<Result<Listed>>,
        operations: usize,
    ) -> Result<()> {
        let mut log = self.open(listed.transpose()?).await?;
        for _ in 0..operations {
            match self.random.u32(..100) {
                0..38 => self.append(&log).await?,
                38..52 => self.append_copies(&log).await?,
                52..60 => self.move_limit(&log),
                60..70 => self.read(&log).await?,
                70..75 => self.read_appended(&log).await?,
                75..81 => self.look_up(&log).await?,
                81..87 => self.resend(&log).await?,
                87..90 => self.raise_epoch(&log),
                90..93 => log = self.truncate(&log).await?,
                93..94 => log = self.reset().await?,
                94..95 => log = self.recreate().await?,
                95..99 => self.machine.runtime.sleep(TIMED_BOUND).await,
                _ => self.machine.runtime.sleep(Duration::from_secs(self.random.u64(..70))).await,
            }
            let Commits { limit, floor, ref observed } = self.commits;
            assert_eq!(log.high_watermark(), floor.max(limit.min(log.stored_offset())));
            // A log that has ended has let go of its observer.
            log.check()?;
            assert_eq!(observed.get(), marks(&log), "the observer was not told");
            assert_eq!(log.damage(), []);
        }
        Ok(())
    }

    /// Takes on a log that has just been made, opened, truncated or reset.
    fn adopt(&mut self, log: &Rc<Log>) {
        let (observed, weak) = (Rc::new(Cell::new(marks(log))), Rc::downgrade(log));
        let (seen, model) = (observed.clone(), self.model.clone());
        log.observe(Rc::new(move || {
            let Some(log) = weak.upgrade() else { return };
            seen.set(marks(&log));
            let model = &mut *model.borrow_mut();
            model.once_committed = model.once_committed.max(log.high_watermark());
        }));
        self.commits = Commits { limit: Offset(0), floor: log.high_watermark(), observed };
        self.move_limit(log);
    }

    /// To the end of one of the last few batches, which may be a step back, or out of the way.
    fn move_limit(&mut self, log: &Log) {
        let behind = self.random.usize(..12);
        let entry = self.model.borrow().entries.iter().rev().nth(behind).map(|entry| entry.header);
        let limit = entry.map_or(log.start_offset(), |header| header.next_offset());
        let limit = if self.random.bool() { Offset::MAX } else { limit };
        (self.commits.limit, self.commits.floor) = (limit, log.high_watermark());
        log.commit_up_to(limit);
    }

    async fn open(&mut self, listed: Option<Listed>) -> Result<Rc<Log>> {
        let (presence, epoch) = (self.model.borrow().presence, self.model.borrow().epoch);
        let log = match (presence, listed) {
            (Presence::Absent, Some(_)) => panic!("a deleted partition is back"),
            (Presence::Present, None) => panic!("a partition is gone"),
            (Presence::Deleting, Some(_)) => return self.recreate().await,
            (_, None) => return self.create().await,
            (_, Some(listed)) => {
                self.shard.open_log(&self.name, listed, epoch, self.machine.log).await?
            }
        };
        self.model.borrow_mut().presence = Presence::Present;
        let (mut found, mut next) = (Vec::new(), log.start_offset());
        while next < log.appended_offset() {
            let read = log.read_appended(next, 20_000).await.map_err(read_error)?;
            found.extend(read.batches);
            next = read.next;
        }
        {
            let mut model = self.model.borrow_mut();
            if model.resetting.is_some_and(|(_, erased)| erased == log.erased_before()) {
                model.finish_reset();
            }
            model.resetting = None;
            model.recovered(&found);
            assert_eq!(
                (log.start_offset(), log.erased_before()),
                (model.start, model.erased_before)
            );
            assert_eq!(log.last_epoch(), model.entries.last().map(|last| last.header.leader_epoch));
            let possible = model.start..=model.once_committed;
            assert!(
                possible.contains(&log.high_watermark()),
                "{:?}, not {possible:?}",
                marks(&log)
            );
        }
        self.adopt(&log);
        self.raise_epoch(&log);
        Ok(log)
    }

    async fn create(&mut self) -> Result<Rc<Log>> {
        let mut id = self.model.borrow().id;
        id.topic = Uuid::from_u128(self.random.u128(..));
        self.model.replace(Model::new(id));
        self.model.borrow_mut().presence = Presence::Creating;
        let log = self.shard.create_log(&self.name, id, self.machine.log).await?;
        self.model.borrow_mut().presence = Presence::Present;
        self.adopt(&log);
        Ok(log)
    }

    async fn recreate(&mut self) -> Result<Rc<Log>> {
        self.model.borrow_mut().presence = Presence::Deleting;
        self.shard.delete_log(&self.name).await?;
        self.model.borrow_mut().presence = Presence::Absent;
        self.create().await
    }

    /// Several at once, so that journal frames and direct writes overtake each other. Half the
    /// time they are still in flight during the next operation.
    async fn append(&mut self, log: &Rc<Log>) -> Result<()> {
        let durability = self.durability();
        for _ in 0..self.random.u32(1..5) {
            log.room().await;
            let batch = self.next_batch();
            let receipt = log.append(&batch, durability).map_err(storage_error)?;
            let end = self.model.borrow().end();
            assert_eq!(receipt.base_offset, end, "a new batch is called a duplicate");
            self.model.borrow_mut().append(batch, 0, durability == Durability::Synced);
            let stored = self.stored(log, receipt.next_offset);
            self.machine.runtime.spawn(Box::pin(async { drop(stored.await) }));
            self.machine.runtime.sleep(Duration::from_micros(self.random.u64(..300))).await;
        }
        let end = self.model.borrow().end();
        if self.random.bool() { self.stored(log, end).await } else { Ok(()) }
    }

    /// As a follower, from a leader that has compacted some away.
    async fn append_copies(&mut self, log: &Rc<Log>) -> Result<()> {
        let (durability, mut bytes) = (self.durability(), Vec::new());
        log.room().await;
        for _ in 0..self.random.u32(1..5) {
            let (batch, gap) = (self.next_batch(), self.random.i64(-20..10).max(0));
            let is_synced = durability == Durability::Synced;
            bytes.extend(self.model.borrow_mut().append(batch, gap, is_synced));
        }
        let end = match log.append_copies(&bytes, durability) {
            Err(CopyError::Storage(error)) => return Err(error),
            outcome => outcome.unwrap(),
        };
        assert_eq!(end, self.model.borrow().end());
        if self.random.bool() { self.stored(log, end).await } else { Ok(()) }
    }

    fn durability(&mut self) -> Durability {
        match self.random.u32(..5) {
            0..3 => Durability::Synced,
            3 => Durability::Timed { within: TIMED_BOUND, max_records: 8 },
            _ => Durability::Timed { within: TIMED_BOUND, max_records: u64::MAX },
        }
    }

    fn stored(&self, log: &Rc<Log>, end: Offset) -> impl Future<Output = Result<()>> + use<> {
        let (log, model, runtime) = (log.clone(), self.model.clone(), self.machine.runtime.clone());
        async move {
            log.stored(end).await?;
            model.borrow_mut().acknowledge(end, runtime.now());
            Ok(())
        }
    }

    fn next_batch(&mut self) -> Validated {
        let random = &mut self.random;
        let mut builder = Builder::new(Codec::None);
        if let producer @ 0..PRODUCERS = random.i64(0..=PRODUCERS) {
            let last = self.model.borrow().by_producer(producer).next().map(|entry| entry.header);
            let sequence = last.map_or(0, |last| last.base_sequence + last.record_count);
            builder = builder.producer(producer, 0, sequence);
        }
        let largest = [20, 20, 300, 300, 2000, 12_000][random.usize(..6)];
        for _ in 0..random.u32(1..3) {
            let timestamp = self.model.borrow().end().0 * 10 + random.i64(0..100);
            let value = vec![random.u8(1..); random.usize(..largest)];
            builder = builder.record(timestamp, Some(&random.u64(..).to_be_bytes()), Some(&value));
        }
        validate(builder.build(), &Rules::default(), 0).unwrap()
    }

    async fn resend(&mut self, log: &Rc<Log>) -> Result<()> {
        let (producer, age) = (self.random.i64(0..PRODUCERS), self.random.usize(..5));
        let Some((sent, header)) = self
            .model
            .borrow()
            .by_producer(producer)
            .nth(age)
            .map(|e| (e.sent.clone().unwrap(), e.header))
        else {
            return Ok(());
        };
        let receipt = log.append(&sent, Durability::Synced).map_err(storage_error)?;
        assert_eq!(receipt.base_offset, header.base_offset, "a resend is stored twice");
        self.stored(log, receipt.next_offset).await
    }

    async fn read(&mut self, log: &Rc<Log>) -> Result<()> {
        let mut from = Offset(self.random.i64(log.start_offset().0..=log.stored_offset().0));
        for _ in 0..self.random.u32(1..4) {
            let limit =
                Limit { max_bytes: self.random.usize(..9000), at_least_one: self.random.bool() };
            let is_behind = from < log.high_watermark();
            let (batches, next) = read(log, from, limit).await?;
            assert!(
                batches.is_empty() || next <= log.high_watermark(),
                "an uncommitted batch is served"
            );
            let mut model = self.model.borrow_mut();
            model.acknowledge(next, self.machine.runtime.now());
            let expected = &model.entries[model.count_before(from)..];
            let first_fits = |size| limit.at_least_one || size <= limit.max_bytes;
            let has_some = expected.first().is_some_and(|entry| first_fits(entry.header.size));
            assert_eq!(!batches.is_empty(), is_behind && has_some);
            assert!(batches.iter().eq(expected[..batches.len()].iter().map(|entry| &entry.bytes)));
            assert!(batches.len() < 2 || batches.concat().len() <= limit.max_bytes);
            from = next;
        }
        Ok(())
    }

    async fn read_appended(&mut self, log: &Rc<Log>) -> Result<()> {
        let (start, end) = (log.start_offset(), log.appended_offset());
        let behind = if self.random.bool() { 5 } else { end - start };
        let from = start.max(end + -self.random.i64(0..=behind));
        let max_bytes = self.random.usize(..9000);
        let recent = log.read_recent(from, max_bytes);
        assert!(recent.is_some() || from < log.stored_offset() || log.check().is_err());
        let read = log.read_appended(from, max_bytes).await.map_err(read_error)?;
        let model = self.model.borrow();
        let expected = model.entries[model.count_before(from)..].iter().map(|entry| &entry.bytes);
        for read in recent.into_iter().chain([read]) {
            assert_eq!(read.batches.is_empty(), from == end);
            assert!(read.batches.iter().eq(expected.clone().take(read.batches.len())));
        }
        Ok(())
    }

    async fn look_up(&mut self, log: &Rc<Log>) -> Result<()> {
        let end = self.model.borrow().end();
        self.stored(log, end).await?;
        let timestamp = self.random.i64(log.start_offset().0 * 10..end.0 * 10 + 200);
        let (found, latest) =
            (log.first_at_or_after(timestamp).await?, log.latest_by_time().await?);
        let model = self.model.borrow();
        assert_eq!(found, model.first_at_or_after(timestamp, log.high_watermark()));
        assert_eq!(latest, model.latest_by_time(log.high_watermark()));
        let epoch = LeaderEpoch(self.random.i32(0..=model.epoch.0));
        assert_eq!(log.end_of_epoch(epoch).map(|(_, end)| end), Some(model.end_of_epoch(epoch)));
        let epochs = model.entries.iter().map(|entry| entry.header.leader_epoch);
        let held = epochs.filter(|&held| held <= epoch).max().unwrap_or(epoch);
        assert_eq!(log.appended_end_of_epoch(epoch), (held, model.end_of_epoch(epoch)));
        Ok(())
    }

    fn raise_epoch(&self, log: &Log) {
        let epoch = &mut self.model.borrow_mut().epoch;
        epoch.0 += 1;
        log.raise_epoch(*epoch);
    }

    async fn truncate(&mut self, old: &Log) -> Result<Rc<Log>> {
        let dropped = self.random.i64(0..[5, 30, 200][self.random.clone().usize(..3)]);
        let end = Offset((self.model.borrow().end().0 - dropped).max(0));
        self.model.borrow_mut().begin_truncation(end);
        let log = self.shard.truncate_log(&self.name, end).await?;
        let kept = self.model.borrow().count_before(end);
        self.model.borrow_mut().settle(kept);
        let end = self.model.borrow().end();
        assert_eq!(marks(&log), [end, end, end.min(old.high_watermark())]);
        self.adopt(&log);
        Ok(log)
    }

    /// To a start before, among or after the records that it has.
    async fn reset(&mut self) -> Result<Rc<Log>> {
        let starts =
            [0, self.model.borrow().start.0, self.random.i64(0..self.model.borrow().end().0 + 50)];
        let start = Offset(starts[self.random.usize(..4).min(2)]);
        let erased_before = self.model.borrow().erased_before + 1;
        self.model.borrow_mut().resetting = Some((start, erased_before));
        let log = self.shard.reset_log(&self.name, start, erased_before).await?;
        self.model.borrow_mut().finish_reset();
        assert_eq!((marks(&log), log.erased_before()), ([start; 3], erased_before));
        self.adopt(&log);
        Ok(log)
    }
}

pub(crate) fn storage_error(error: AppendError) -> skidway_storage::Error {
    match error {
        AppendError::Storage(error) => error,
        refusal => panic!("a good batch is refused: {refusal}"),
    }
}
