//! Does random things to one partition, and checks each answer against the model.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;
use skidway_storage::batch::{Builder, Codec, Rules, Validated, validate};
use skidway_storage::{
    AppendError, Durability, LeaderEpoch, Limit, Listed, Log, Offset, ReadError, Result, Runtime,
    Shard,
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
}

pub(crate) async fn read(
    log: &Rc<Log>,
    from: Offset,
    limit: Limit,
) -> Result<(Vec<Bytes>, Offset)> {
    match log.read(from, limit).await {
        Ok(read) => Ok((read.batches, read.next)),
        Err(ReadError::Storage(error)) => Err(error),
        Err(ReadError::OutOfRange) => panic!("offset {from} is out of range"),
    }
}

pub(crate) async fn read_from(log: &Rc<Log>, mut next: Offset) -> Result<Vec<Bytes>> {
    let mut all = Vec::new();
    while next < log.end_offset() {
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
                0..60 => self.append(&log).await?,
                60..75 => self.read(&log).await?,
                75..81 => self.look_up(&log).await?,
                81..87 => self.resend(&log).await?,
                87..90 => self.raise_epoch(&log),
                90..94 => log = self.truncate().await?,
                94..95 => log = self.recreate().await?,
                95..99 => self.machine.runtime.sleep(TIMED_BOUND).await,
                _ => self.machine.runtime.sleep(Duration::from_secs(self.random.u64(..70))).await,
            }
        }
        Ok(())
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
        let found = read_from(&log, Offset(0)).await?;
        self.model.borrow_mut().recovered(&found);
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
        let durability = match self.random.u32(..5) {
            0..3 => Durability::Synced,
            3 => Durability::Timed { within: TIMED_BOUND, max_records: 8 },
            _ => Durability::Timed { within: TIMED_BOUND, max_records: u64::MAX },
        };
        for _ in 0..self.random.u32(1..5) {
            log.room().await;
            let batch = self.next_batch();
            let receipt = log.append(&batch, durability).map_err(storage_error)?;
            let header = self.model.borrow_mut().append(batch, durability == Durability::Synced);
            assert_eq!(
                receipt.base_offset, header.base_offset,
                "a new batch is called a duplicate"
            );
            let stored = self.stored(log, receipt.next_offset);
            self.machine.runtime.spawn(Box::pin(async { drop(stored.await) }));
            self.machine.runtime.sleep(Duration::from_micros(self.random.u64(..300))).await;
        }
        let end = self.model.borrow().end();
        if self.random.bool() { self.stored(log, end).await } else { Ok(()) }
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
        let Some((sent, header)) =
            self.model.borrow().by_producer(producer).nth(age).map(|e| (e.sent.clone(), e.header))
        else {
            return Ok(());
        };
        let receipt = log.append(&sent, Durability::Synced).map_err(storage_error)?;
        assert_eq!(receipt.base_offset, header.base_offset, "a resend is stored twice");
        self.stored(log, receipt.next_offset).await
    }

    async fn read(&mut self, log: &Rc<Log>) -> Result<()> {
        let mut from = Offset(self.random.i64(0..=log.end_offset().0));
        for _ in 0..self.random.u32(1..4) {
            let limit =
                Limit { max_bytes: self.random.usize(..9000), at_least_one: self.random.bool() };
            let is_behind = from < log.end_offset();
            let (batches, next) = read(log, from, limit).await?;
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

    async fn look_up(&mut self, log: &Rc<Log>) -> Result<()> {
        let end = self.model.borrow().end();
        self.stored(log, end).await?;
        let timestamp = self.random.i64(0..log.end_offset().0 * 10 + 200);
        let found = log.first_at_or_after(timestamp).await?;
        let model = self.model.borrow();
        assert_eq!(found, model.first_at_or_after(timestamp));
        let epoch = LeaderEpoch(self.random.i32(0..=model.epoch.0));
        assert_eq!(log.end_of_epoch(epoch).map(|(_, end)| end), Some(model.end_of_epoch(epoch)));
        Ok(())
    }

    fn raise_epoch(&self, log: &Log) {
        let epoch = &mut self.model.borrow_mut().epoch;
        epoch.0 += 1;
        log.raise_epoch(*epoch);
    }

    async fn truncate(&mut self) -> Result<Rc<Log>> {
        let dropped = self.random.i64(0..[5, 30, 200][self.random.clone().usize(..3)]);
        let end = Offset((self.model.borrow().end().0 - dropped).max(0));
        self.model.borrow_mut().begin_truncation(end);
        let log = self.shard.truncate_log(&self.name, end).await?;
        let mut model = self.model.borrow_mut();
        let kept = model.count_before(end);
        model.settle(kept);
        assert_eq!(log.end_offset(), model.end());
        Ok(log)
    }
}

pub(crate) fn storage_error(error: AppendError) -> skidway_storage::Error {
    match error {
        AppendError::Storage(error) => error,
        refusal => panic!("a good batch is refused: {refusal}"),
    }
}
