//! Writes a log, stops or crashes, and remembers every record.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use skidway_storage::batch::{Builder, Codec, Marker, Validated};
use skidway_storage::sim::Simulation;
use skidway_storage::{Durability, LeaderEpoch, Log, Offset};

use super::machine::{Machine, Running};
use super::run;
use crate::batches::{Record, records};
use crate::input::Input;

const IDEMPOTENT: i64 = 1;
const TRANSACTIONAL: i64 = 2;

#[derive(Default)]
pub(super) struct History {
    /// All were acknowledged. Each has its offset for a timestamp, so no two are alike.
    pub(super) records: BTreeMap<Offset, Record>,
    /// Those that nothing may have removed.
    pub(super) kept: Vec<Offset>,
}

impl History {
    pub(super) fn write(input: &mut Input, sim: &mut Simulation, machine: &Machine) -> Self {
        let Running { shard, log, .. } = machine.start(sim).expect("the disk is new");
        let mut history = Self::default();
        let mut sequences = BTreeMap::new();
        for _ in 0..=input.below(20) {
            let (end, log) = (log.appended_offset(), log.clone());
            match input.below(16) {
                11 | 12 if log.open_transaction(TRANSACTIONAL).is_some() => {
                    let marker = Marker { commits: input.flag(), coordinator_epoch: 0 };
                    history.append(sim, log, &marker.batch(TRANSACTIONAL, 0, end.0));
                }
                13 => log.raise_epoch(LeaderEpoch(log.epoch().0 + 1)),
                14 => {
                    let start = Offset(input.below(end.0 as usize + 1) as i64);
                    run(sim, async move { log.delete_before(start).await }).unwrap();
                }
                15 => {
                    let runtime = sim.runtime();
                    run(sim, async move { runtime.sleep(Duration::from_secs(2)).await });
                }
                _ => {
                    let batch = batch(input, end, &mut sequences);
                    history.append(sim, log, &batch);
                }
            }
        }
        history.kept.retain(|&offset| offset >= log.start_offset());
        if machine.is_compacted() {
            // Transactions and markers may go for reasons of their own, so they keep no promise.
            let records = &history.records;
            history.kept.retain(|offset| {
                let key = &records[offset].key;
                key.as_ref().is_some_and(|key| key.len() == 1)
                    && records.range(*offset + 1..).all(|(_, later)| later.key != *key)
            });
        }
        match input.below(3) {
            0 => sim.kill(),
            1 => sim.cut_power(),
            _ => {
                run(sim, async move { shard.close().await }).unwrap();
                // The process then ends, perhaps with zeros for the journal still in flight.
                sim.kill();
            }
        }
        history
    }

    fn append(&mut self, sim: &mut Simulation, log: Rc<Log>, batch: &Validated) {
        let receipt = log.append(batch, Durability::Synced).unwrap();
        run(sim, async move { log.stored(receipt.next_offset).await }).unwrap();
        let mut bytes = Vec::new();
        batch.write_to(&mut bytes, receipt.base_offset, LeaderEpoch(0));
        for (record, offset) in records(&bytes).unwrap().into_iter().zip(receipt.base_offset.0..) {
            self.records.insert(Offset(offset), record);
            self.kept.push(Offset(offset));
        }
    }
}

/// A transaction's keys are longer than the others.
fn batch(input: &mut Input, base: Offset, sequences: &mut BTreeMap<i64, i32>) -> Validated {
    let (count, producer) = (input.pick(&[1, 3]), input.pick(&[-1, IDEMPOTENT, TRANSACTIONAL]));
    let mut builder = Builder::new(input.pick(&[Codec::None, Codec::None, Codec::Snappy]));
    if producer >= 0 {
        let sequence = sequences.entry(producer).or_default();
        builder = builder.producer(producer, 0, *sequence);
        *sequence += count;
    }
    let mut key_bytes = 1;
    if producer == TRANSACTIONAL {
        (builder, key_bytes) = (builder.transactional(), 2);
    }
    let value = vec![b'x'; input.pick(&[5, 150, 400])];
    for offset in base.0..base.0 + i64::from(count) {
        let key = vec![input.pick(b"abcd"); key_bytes];
        builder = builder.record(offset, Some(&key), Some(&value));
    }
    builder.build_own()
}
