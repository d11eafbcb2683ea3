//! Reads a recovered log in every way that a client can, and holds it to its history.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use skidway_storage::batch::{Batch, Builder, Codec};
use skidway_storage::{Durability, Limit, Log, Offset};

use super::damage::Harm;
use super::history::History;
use super::machine::Running;
use crate::batches::records;

const LIMIT: Limit = Limit { max_bytes: 700, at_least_one: true };

pub(super) struct Audit {
    pub(super) history: History,
    pub(super) harm: Harm,
    pub(super) is_compacted: bool,
}

impl Audit {
    pub(super) async fn check(&self, Running { shard, log, host }: Running) {
        self.read_everything(&log).await;
        // Retention and the cleaner get their turn.
        host.runtime.sleep_until(host.runtime.now() + Duration::from_secs(2)).await;
        self.read_everything(&log).await;

        let next = Builder::new(Codec::None).record(0, Some(b"new"), None).build_own();
        let receipt = log.append(&next, Durability::Synced).expect("an open log takes appends");
        log.committed(receipt.next_offset).await.expect("the disk is sound");
        let read = log.read(receipt.base_offset, LIMIT).await.expect("it was acknowledged");
        assert_eq!(records(&read.batches[0]).unwrap()[0].key.as_deref(), Some(&b"new"[..]));
        if self.harm <= Harm::Rebuildable {
            assert_eq!(receipt.base_offset, Offset(self.history.records.len() as i64));
        }
        shard.close().await.expect("the disk is sound");
    }

    async fn read_everything(&self, log: &Rc<Log>) {
        let is_whole = self.harm <= Harm::Rebuildable;
        let mut served = BTreeSet::new();
        let (start, end) = (log.start_offset(), log.high_watermark());
        // Damage may have stretched the log, or moved it.
        let written = self.history.records.keys().copied();
        for from in written.chain([start, end + -1]).filter(|from| (start..end).contains(from)) {
            match log.read(from, LIMIT).await {
                Ok(read) => {
                    assert!(read.next > from, "a reader at {from} is stuck");
                    served.extend(read.batches.iter().flat_map(|batch| self.check_batch(batch)));
                }
                Err(error) => assert!(!is_whole, "{error}"),
            }
        }
        let lost = Vec::from_iter(self.history.kept.iter().filter(|it| !served.contains(it)));
        assert!(lost.is_empty() || !is_whole, "{lost:?} are lost");

        let stable = log.read_stable(start, LIMIT).await;
        stable.iter().flat_map(|(read, _)| &read.batches).for_each(|it| _ = self.check_batch(it));
        for found in [log.first_at_or_after(3).await, log.latest_by_time().await] {
            match found {
                Ok(found) => {
                    found.into_iter().for_each(|it| self.check_place(it.offset, it.timestamp))
                }
                Err(error) => assert!(!is_whole, "{error}"),
            }
        }
    }

    /// Gives its records' offsets.
    fn check_batch(&self, bytes: &Bytes) -> Vec<Offset> {
        let batch = Batch::parse(bytes).expect("only batches are served");
        batch.verify_crc().expect("no damage is served");
        let mut offsets = Vec::new();
        batch.for_each_record(|record| offsets.push(record.offset)).expect("it was written so");
        for (record, &offset) in records(bytes).unwrap().iter().zip(&offsets) {
            assert_eq!(self.history.records.get(&Offset(record.timestamp)), Some(record));
            self.check_place(offset, record.timestamp);
        }
        offsets
    }

    /// No CRC covers a batch's offset. It is known by its neighbours', unless compaction has left
    /// gaps between them or they are damaged too.
    fn check_place(&self, offset: Offset, timestamp: i64) {
        let is_certain = if self.is_compacted { Harm::Rebuildable } else { Harm::Bit };
        assert!(offset.0 == timestamp || self.harm > is_certain, "{timestamp} is at {offset}");
    }
}
